//! The stored forms of this crate: index column values and both export formats.
//!
//! Existing journals and exports contain every string in this file, so none of them may change.

use std::borrow::Cow;

use alloy_primitives::B256;
use belay_core::{
    DecisionId, DecisionNumber, Symbol,
    lifecycle::StrategyState,
    proposal::{DecisionOutcome, Verdict},
    stored_struct,
};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{head::JournalHead, kind::RecordKind};

impl RecordKind {
    /// Returns the kind's name in the `kind` column, in exports and in JSON output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mandate => "mandate",
            Self::Session => "session",
            Self::StateChanged => "state_changed",
            Self::Decision => "decision",
            Self::Approved => "approved",
            Self::Denied => "denied",
            Self::Signed => "signed",
            Self::OutcomeUpdate => "progress",
            Self::Chain => "chain",
            Self::Reorged => "reorged",
            Self::CapitalTransferred => "moved",
            Self::Command => "command",
            Self::Alert => "alert",
            Self::Holdings => "holdings",
        }
    }
}

impl Serialize for RecordKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// Returns the value of the `state` column.
pub(crate) fn encode_state(state: StrategyState) -> &'static str {
    match state {
        StrategyState::Draft => "draft",
        StrategyState::Authorised => "authorised",
        StrategyState::Active => "active",
        StrategyState::Paused => "paused",
        StrategyState::Restricted => "restricted",
        StrategyState::Settling => "settling",
        StrategyState::Expired => "expired",
    }
}

/// Every argument of [`encode_verdict`].
pub(crate) const ALL_VERDICT_VALUES: [Option<Verdict>; 5] =
    [None, Some(Verdict::Pass), Some(Verdict::Escalate), Some(Verdict::Hold), Some(Verdict::Reject)];

/// Returns the value of the `verdict` column. `verdict` is `None` for a record that is not a decision.
pub(crate) fn encode_verdict(verdict: Option<Verdict>) -> &'static str {
    match verdict {
        None => "",
        Some(Verdict::Pass) => "pass",
        Some(Verdict::Escalate) => "escalate",
        Some(Verdict::Hold) => "hold",
        Some(Verdict::Reject) => "reject",
    }
}

stored_struct!(JournalHead {
    "seq" => seq: u64,
    "hash" => hash: B256,
    "decisions" => latest_decision: DecisionNumber,
});

/// The first line of a JSON Lines export.
pub(crate) struct ExportHeader {
    pub format_version: u32,
    pub head: JournalHead,
    /// Identifies the account on-chain, for an auditor. The caller defines its format.
    pub deployment: Option<Box<RawValue>>,
}

stored_struct!(ExportHeader {
    "belay_journal" => format_version: u32,
    "head" => head: JournalHead,
    "deployment" => deployment: Option<Box<RawValue>>,
});

/// A record's line in a JSON Lines export. Import ignores the line's `seq` key and numbers the records in file order.
#[derive(Deserialize)]
pub(crate) struct ExportedRecord<'a> {
    #[serde(rename = "hash")]
    pub hash: B256,
    /// The exact JSON that `hash` covers.
    #[serde(rename = "record", borrow)]
    pub body: &'a RawValue,
}

/// The header of a CSV export: one name for each field of [`CsvRow`], in order.
pub(crate) const CSV_HEADER: &str =
    "seq,time,state,kind,decision,id,verdict,outcome,give,given,get,received,gas_eth,transaction,summary";

/// A record's row in a CSV export. Fields are written by position, under [`CSV_HEADER`].
#[derive(Serialize)]
pub(crate) struct CsvRow<'a> {
    pub seq: u64,
    pub time: &'a str,
    pub state: StrategyState,
    pub kind: RecordKind,
    pub decision: Option<DecisionNumber>,
    pub id: Option<DecisionId>,
    pub verdict: Option<Verdict>,
    pub outcome: Option<DecisionOutcome>,
    pub asset_in: Option<Symbol>,
    pub amount_in: Option<Decimal>,
    pub asset_out: Option<Symbol>,
    pub amount_out: Option<Decimal>,
    pub gas_eth: Option<Decimal>,
    pub transaction: Option<B256>,
    pub summary: Cow<'a, str>,
}
