//! Verification of the journal's internal consistency, in a single pass.

use std::{fmt::Display, sync::Arc};

use alloy_primitives::B256;
use belay_core::{
    DecisionNumber,
    account::{SessionAction, Trade},
    chain_log::{ChainEvent, ChainLog},
    proposal::Verdict,
    record::{Decision, JournalEntry, JournalRecord},
    risk::{RULES_VERSION, RiskEvaluation, evaluate_risk},
    session::Session,
    text::sanitize_text,
};
use eyre::Result;
use rusqlite::Row;
use serde::Serialize;

use crate::{
    database::Journal,
    head::JournalHead,
    row::{IndexColumns, as_decision, compute_record_hash, read_hash},
    sessions::extract_session,
};

/// The rules version of release 0.1.0, whose decisions have no `rules_version`.
const FIRST_RULES_VERSION: u32 = 1;

/// The number of problems that verification found, with the messages of the first 20.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ProblemList {
    /// The total number of problems.
    pub count: u64,
    /// The messages of the first problems, sanitized for display.
    #[serde(rename = "first")]
    pub messages: Vec<String>,
}

impl ProblemList {
    const MAX_MESSAGES: usize = 20;

    /// Counts a problem, and stores `message` unless the list is full.
    pub fn add_problem(&mut self, message: impl Display) {
        self.count += 1;
        if self.messages.len() < Self::MAX_MESSAGES {
            self.messages.push(sanitize_text(&message.to_string()));
        }
    }
}

/// The result of [`Journal::verify`]. The journal is consistent if `problems` is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct VerificationReport {
    /// The number of records.
    #[serde(rename = "records")]
    pub record_count: u64,
    /// The number of decisions, which is the highest decision number.
    #[serde(rename = "decisions")]
    pub decision_count: u64,
    /// The number of verdicts that were re-derived with the same result. An approved decision has two verdicts.
    #[serde(rename = "verdicts")]
    pub reproduced_verdict_count: u64,
    /// The number of verdicts that an older rules version produced. Only the current rules are available to re-derive
    /// a verdict, so these are not problems.
    pub verdicts_not_rederived: u64,
    /// The hash of the last record.
    #[serde(rename = "head")]
    pub head_hash: B256,
    /// The highest block number in any decision, chain event or valuation.
    pub last_block: u64,
    /// The inconsistencies that were found.
    pub problems: ProblemList,
}

impl Journal {
    /// Checks the hash chain, the index columns and the decision numbers, re-derives each verdict of the current
    /// [`RULES_VERSION`], and checks that a verdict admitted every signed trade.
    ///
    /// A journal that was consistently rewritten and rehashed passes. Only a comparison with the chain detects that.
    pub fn verify(&self) -> Result<VerificationReport> {
        self.verify_with_rules_version(RULES_VERSION)
    }

    /// Verifies the journal, treating `rules_version` as the version that [`evaluate_risk`] implements.
    pub(crate) fn verify_with_rules_version(&self, rules_version: u32) -> Result<VerificationReport> {
        self.run_read_transaction(|| {
            let mut verifier = JournalVerifier {
                journal: self,
                rules_version,
                report: VerificationReport::default(),
                head: JournalHead::default(),
                session: None,
                last_admitted_trade: None,
            };
            let sql =
                "SELECT seq, hash, body, time, state, kind, verdict, decision, id_prefix FROM records ORDER BY seq";
            self.visit_rows(sql, [], |row| verifier.verify_row(row))?;
            verifier.verify_head()?;
            Ok(verifier.into_report())
        })
    }
}

/// A trade that a `pass` verdict admitted.
struct AdmittedTrade {
    decision: DecisionNumber,
    trade: Box<Trade>,
}

/// The state of one verification pass.
struct JournalVerifier<'a> {
    journal: &'a Journal,
    rules_version: u32,
    report: VerificationReport,
    /// The head as derived from the rows so far. `head.seq` is the record that is being verified.
    head: JournalHead,
    session: Option<Arc<Session>>,
    /// The trade of the latest decision record. It is almost always the next one signed, which saves a query.
    last_admitted_trade: Option<AdmittedTrade>,
}

impl JournalVerifier<'_> {
    fn report_problem(&mut self, message: impl Display) {
        self.report.problems.add_problem(format_args!("record {} {message}", self.head.seq));
    }

    fn verify_row(&mut self, row: &Row) -> Result<()> {
        let seq = row.get(0)?;
        let hash = read_hash(row, 1).unwrap_or_default();
        let body = row.get_ref(2)?.as_bytes().unwrap_or_default();
        self.report.record_count += 1;
        self.verify_hash_chain(seq, hash, body);

        // Validating UTF-8 once is faster than `from_slice`, which validates each string separately.
        let record: JournalRecord = match serde_json::from_str(str::from_utf8(body).unwrap_or_default()) {
            Ok(record) => record,
            Err(error) => {
                self.report_problem(format_args!("cannot be decoded: {error}"));
                return Ok(());
            }
        };
        let expected_columns = IndexColumns::from_record(&record, hash, self.head.latest_decision);
        if IndexColumns::from_row(row, 3).ok() != Some(expected_columns) {
            self.report_problem("has index columns that do not match its body");
        }
        self.verify_entry(record.entry)
    }

    /// Checks that record `seq` follows the head, and advances the head to it.
    fn verify_hash_chain(&mut self, seq: u64, hash: B256, body: &[u8]) {
        let expected_seq = self.head.seq + 1;
        let previous_hash = self.head.hash;
        self.head.seq = seq;
        self.head.hash = hash;
        if seq != expected_seq {
            self.report_problem(format_args!(
                "was found where record {expected_seq} was expected: records were removed"
            ));
        } else if compute_record_hash(previous_hash, body) != hash {
            self.report_problem("does not match its hash: it was edited or moved, or the previous record was removed");
        }
    }

    fn verify_entry(&mut self, entry: JournalEntry) -> Result<()> {
        match entry {
            JournalEntry::Session { ref mandate, ref grant, .. } => {
                if grant.number != 0 && grant.mandate_hash != mandate.compute_hash() {
                    self.report_problem("contains a mandate that does not match its grant's mandate hash");
                }
                self.session = extract_session(&entry);
            }
            JournalEntry::Decision(decision) => {
                self.update_last_block(decision.input.snapshot.block.number);
                self.verify_decision(*decision);
            }
            JournalEntry::Signed { decision, action, .. } => {
                if let SessionAction::Trade(trade) = *action
                    && !decision.is_some_and(|number| self.is_trade_admitted(number, &trade))
                {
                    self.report_problem("signs a trade that no verdict admitted");
                }
            }
            JournalEntry::Chain(log) => {
                self.update_last_block(log.block);
                self.verify_chain_log(&log)?;
            }
            JournalEntry::Holdings(holdings) => self.update_last_block(holdings.block),
            _ => {}
        }
        Ok(())
    }

    fn update_last_block(&mut self, block: u64) {
        self.report.last_block = self.report.last_block.max(block);
    }

    fn verify_chain_log(&mut self, log: &ChainLog) -> Result<()> {
        if let ChainEvent::Traded { decision, .. } = log.event
            && self.journal.find_decision_number(decision)?.is_none()
        {
            self.report_problem(format_args!("reports a trade with no matching decision, in {}", log.transaction));
        }
        Ok(())
    }

    fn verify_decision(&mut self, decision: Decision) {
        let number = decision.number;
        let previous_number = self.head.latest_decision;
        if number > previous_number.next() {
            self.report_problem(format_args!("is decision #{number}, but the previous decision is #{previous_number}"));
        }
        self.head.latest_decision = previous_number.max(number);

        self.verify_verdict(&decision);
        self.last_admitted_trade = match decision.result.trade {
            Some(trade) if decision.result.verdict == Verdict::Pass => Some(AdmittedTrade { decision: number, trade }),
            _ => None,
        };
    }

    /// Re-derives the result of `decision` if it has the current rules version, and counts it if it has an older one.
    fn verify_verdict(&mut self, decision: &Decision) {
        let number = decision.number;
        let recorded_version = decision.rules_version.unwrap_or(FIRST_RULES_VERSION);
        let current_version = self.rules_version;
        if !(FIRST_RULES_VERSION..=current_version).contains(&recorded_version) {
            self.report_problem(format_args!(
                "has unknown rules version {recorded_version} for decision #{number} \
                 (the current version is {current_version}): upgrade Belay to verify it"
            ));
            return;
        }
        let Some(session) = &self.session else {
            self.report_problem("is a decision with no mandate recorded before it");
            return;
        };
        if recorded_version < current_version {
            self.report.verdicts_not_rederived += 1;
            return;
        }
        match evaluate_risk(session, &decision.input) {
            RiskEvaluation::Complete(derived) if derived.is_equivalent_to(&decision.result) => {
                self.report.reproduced_verdict_count += 1;
            }
            RiskEvaluation::Complete(derived) => self.report_problem(format_args!(
                "has a result for decision #{number} ({}) that differs from the re-derived result ({})",
                decision.result.verdict, derived.verdict
            )),
            RiskEvaluation::NeedsQuote(_) | RiskEvaluation::NeedsReview => {
                self.report_problem(format_args!("lacks an input that is required to re-derive decision #{number}"));
            }
        }
    }

    /// Returns whether an earlier record of decision `number` has a `pass` verdict for exactly `signed_trade`.
    fn is_trade_admitted(&self, number: DecisionNumber, signed_trade: &Trade) -> bool {
        if let Some(admitted) = &self.last_admitted_trade
            && admitted.decision == number
            && *admitted.trade == *signed_trade
        {
            return true;
        }
        let records = self.journal.list_decision_records(number).unwrap_or_default();
        records
            .iter()
            .filter(|stored| stored.seq < self.head.seq)
            .filter_map(|stored| as_decision(&stored.record.entry))
            .any(|Decision { result, .. }| {
                result.verdict == Verdict::Pass && result.trade.as_deref() == Some(signed_trade)
            })
    }

    /// Compares the derived head with the stored head and the checkpoint, which detects truncation.
    fn verify_head(&mut self) -> Result<()> {
        let stored_head = self.journal.read_head()?;
        let checkpoint_seq = self.journal.query_scalar("SELECT seq FROM checkpoint", [])?.unwrap_or(0);
        let written_count = stored_head.seq.max(checkpoint_seq);
        let last_seq = self.head.seq;
        let problems = &mut self.report.problems;
        if written_count > last_seq {
            problems
                .add_problem(format_args!("the journal ends at record {last_seq}, but {written_count} were written"));
        } else if stored_head != self.head {
            problems.add_problem("the journal's head does not match its last record");
        }
        Ok(())
    }

    fn into_report(self) -> VerificationReport {
        VerificationReport { decision_count: self.head.latest_decision.0, head_hash: self.head.hash, ..self.report }
    }
}
