//! A record as one row of `belay log`.

use std::fmt;

use belay_core::{
    DecisionId, DecisionNumber,
    lifecycle::StrategyState,
    proposal::{DecisionOutcome, Verdict},
    session::Session,
    text::format_timestamp,
};
use eyre::Result;
use serde::Serialize;

use crate::{
    database::Journal,
    formatter::format_short_id,
    kind::RecordKind,
    row::{StoredRecord, as_decision},
    summary::summarize_record,
};

/// A record's main fields and its one-line summary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LogLine {
    /// The record's sequence number.
    pub seq: u64,
    /// The record's time in RFC 3339 format.
    pub time: String,
    /// The strategy's state when the record was written.
    pub state: StrategyState,
    /// The record's kind.
    pub kind: RecordKind,
    /// The number of the decision that the record belongs to.
    pub decision: Option<DecisionNumber>,
    /// The id of that decision.
    pub id: Option<DecisionId>,
    /// The verdict, if this is a decision record.
    pub verdict: Option<Verdict>,
    /// The decision's outcome as of this record, if the record sets one.
    pub outcome: Option<DecisionOutcome>,
    /// A description of the record, sanitized for display.
    pub summary: String,
}

impl LogLine {
    /// Builds the line of `stored`, which belongs to decision `id` and was written under `session`.
    pub(crate) fn new(stored: &StoredRecord, id: Option<DecisionId>, session: Option<&Session>) -> Self {
        let record = &stored.record;
        Self {
            seq: stored.seq,
            time: format_timestamp(record.time).to_string(),
            state: record.state,
            kind: RecordKind::from_entry(&record.entry),
            decision: record.entry.get_decision_number(),
            id,
            verdict: as_decision(&record.entry).map(|decision| decision.result.verdict),
            outcome: record.entry.get_outcome(),
            summary: summarize_record(record, session.map(|session| &session.mandate)),
        }
    }
}

impl fmt::Display for LogLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short_id = self.id.map(format_short_id).unwrap_or_default();
        write!(formatter, "{}  {:<10}  {short_id:<12}  {}", self.time, self.state, self.summary)
    }
}

impl Journal {
    /// Builds the log line of `stored`, looking up its decision id and its session.
    pub fn build_log_line(&self, stored: &StoredRecord) -> Result<LogLine> {
        let decision_id = match stored.record.entry.get_decision_number() {
            Some(number) => self.find_decision_id(number)?,
            None => None,
        };
        let session = self.find_session_at(stored.seq)?;
        Ok(LogLine::new(stored, decision_id, session.as_deref()))
    }
}
