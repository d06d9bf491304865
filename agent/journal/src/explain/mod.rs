//! The output of `belay explain`: a decision's history, derived from the journal alone.

mod sections;

use std::fmt;

use belay_core::{
    DecisionNumber,
    proposal::Verdict,
    record::{Decision, JournalEntry, JournalRecord},
    session::Session,
    text::{format_timestamp, sanitize_text},
};
use eyre::{OptionExt, Result};
use serde::Serialize;

use self::sections::{
    describe_checks, describe_final_state, describe_inputs, describe_mandate, describe_outcome_update,
    describe_proposal, describe_transcript,
};
use crate::{
    database::Journal,
    decisions::DecisionStatus,
    formatter::{AssetFormatter, append_detail, format_enum_value},
    row::StoredRecord,
};

/// A decision's history, from its proposal to its outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DecisionExplanation {
    /// The decision's current status.
    #[serde(flatten)]
    pub status: DecisionStatus,
    /// The history in chronological order, sanitized for display.
    pub sections: Vec<ExplanationSection>,
    /// The decision's records as they were written. Their text is not sanitized.
    pub records: Vec<StoredRecord>,
}

/// One stage of a [`DecisionExplanation`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ExplanationSection {
    /// The section's heading.
    pub title: &'static str,
    /// The section's text, which has at least one line.
    pub lines: Vec<String>,
}

impl fmt::Display for DecisionExplanation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DecisionStatus { number, id, verdict, outcome } = self.status;
        write!(formatter, "Decision #{number}: {verdict}, {}\n{id}", format_enum_value(outcome))?;
        for section in &self.sections {
            write!(formatter, "\n\n{}", section.title)?;
            for line in &section.lines {
                write!(formatter, "\n  {line}")?;
            }
        }
        Ok(())
    }
}

impl Journal {
    /// Builds the explanation of decision `number`. Fails if the journal has no such decision.
    pub fn explain_decision(&self, number: DecisionNumber) -> Result<DecisionExplanation> {
        let records = self.list_decision_records(number)?;
        let status =
            DecisionStatus::from_records(&records).ok_or_eyre(format!("the journal has no decision #{number}"))?;
        let mut builder =
            ExplanationBuilder { journal: self, sections: Vec::new(), evaluated_session_seqs: Vec::new() };
        for stored in &records {
            builder.add_record(stored)?;
        }
        if let Some(last) = records.last() {
            builder.add_section("Final state", [describe_final_state(&last.record)]);
        }
        Ok(DecisionExplanation { status, sections: builder.sections, records })
    }
}

/// Converts a decision's records to sections, oldest first.
struct ExplanationBuilder<'a> {
    journal: &'a Journal,
    sections: Vec<ExplanationSection>,
    /// For each evaluation so far, the sequence number of the session record that applied, if there is one.
    evaluated_session_seqs: Vec<Option<u64>>,
}

impl ExplanationBuilder<'_> {
    /// Sanitizes `lines` and appends them, to the last section if it has the same `title`.
    fn add_section(&mut self, title: &'static str, lines: impl IntoIterator<Item = String>) {
        let lines: Vec<_> = lines.into_iter().map(|line| sanitize_text(&line)).collect();
        if lines.is_empty() {
            return;
        }
        match self.sections.last_mut() {
            Some(last) if last.title == title => last.lines.extend(lines),
            _ => self.sections.push(ExplanationSection { title, lines }),
        }
    }

    fn add_record(&mut self, stored: &StoredRecord) -> Result<()> {
        let session = self.journal.find_session_at(stored.seq)?;
        match &stored.record.entry {
            JournalEntry::Decision(decision) => self.add_evaluation(stored, decision, session.as_deref())?,
            _ => self.add_follow_up_record(&stored.record, session.as_deref()),
        }
        Ok(())
    }

    /// Adds the sections of `decision`, which is the entry of `stored`.
    fn add_evaluation(&mut self, stored: &StoredRecord, decision: &Decision, session: Option<&Session>) -> Result<()> {
        let is_first = self.sections.is_empty();
        if is_first {
            self.add_section("Proposal", describe_proposal(stored.record.time, &decision.input));
        }
        self.add_mandate_if_changed(stored.seq)?;
        if let Some(transcript) = &decision.transcript {
            self.add_section("Model", describe_transcript(transcript));
        }
        let inputs_title = if is_first { "Inputs" } else { "Inputs (re-evaluation)" };
        self.add_section(inputs_title, describe_inputs(decision, session));
        let checks_title = if is_first { "Checks" } else { "Checks (re-evaluation)" };
        self.add_section(checks_title, describe_checks(decision));

        let is_escalated = decision.result.verdict == Verdict::Escalate;
        let trade_title = if is_escalated { "Escalated trade" } else { "Admitted trade" };
        let trade_description = match &decision.result.trade {
            Some(trade) => AssetFormatter::from_session(session).format_trade(trade),
            None => "none".into(),
        };
        self.add_section(trade_title, [trade_description]);
        Ok(())
    }

    /// Describes the session that applies to record `seq`, unless the previous evaluation had the same one.
    fn add_mandate_if_changed(&mut self, seq: u64) -> Result<()> {
        let session_seq = self.journal.find_session_seq(seq)?;
        if self.evaluated_session_seqs.last() != Some(&session_seq) {
            let session_record = session_seq.map(|seq| self.journal.read_record(seq)).transpose()?.flatten();
            self.add_section("Mandate", describe_mandate(session_record.as_ref()));
        }
        self.evaluated_session_seqs.push(session_seq);
        Ok(())
    }

    fn add_follow_up_record(&mut self, record: &JournalRecord, session: Option<&Session>) {
        let time = format_timestamp(record.time);
        match &record.entry {
            JournalEntry::Approved { signed_approval, .. } => {
                let approver = signed_approval.approver;
                let expiry = format_timestamp(signed_approval.approval.expiry);
                self.add_section("Approval", [format!("{time}: approved by {approver}, valid until {expiry}")]);
            }
            JournalEntry::Denied { note, .. } => {
                self.add_section("Approval", [append_detail(format!("{time}: denied"), note)]);
            }
            JournalEntry::Signed { operation, action, .. } => {
                let action = AssetFormatter::from_session(session).format_action(action);
                self.add_section(
                    "Execution",
                    [format!("{time}: signed: {action}"), format!("  operation {operation}")],
                );
            }
            JournalEntry::OutcomeUpdate(update) => {
                self.add_section("Execution", describe_outcome_update(record.time, update));
            }
            _ => {}
        }
    }
}
