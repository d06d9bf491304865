//! The kinds of journal records.

use belay_core::record::JournalEntry;

/// The variant of a [`JournalEntry`], without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// A mandate version, stored before it is granted.
    Mandate,
    /// The mandate and grant that apply to subsequent decisions.
    Session,
    /// A transition of the strategy's state.
    StateChanged,
    /// A proposal with the inputs and the result of its risk checks.
    Decision,
    /// The approval of an escalated decision.
    Approved,
    /// The denial of an escalated decision.
    Denied,
    /// An operation that the session key signed.
    Signed,
    /// A change of a decision's outcome.
    OutcomeUpdate,
    /// An on-chain event of the account.
    Chain,
    /// An on-chain event that a reorg removed.
    Reorged,
    /// A transfer by the owner from one account to another.
    CapitalTransferred,
    /// An operator's command to the agent.
    Command,
    /// A condition that needs the operator's attention.
    Alert,
    /// A valuation of the portfolio.
    Holdings,
}

impl RecordKind {
    /// Returns the kind of `entry`.
    pub fn from_entry(entry: &JournalEntry) -> Self {
        match entry {
            JournalEntry::Mandate(_) => Self::Mandate,
            JournalEntry::Session { .. } => Self::Session,
            JournalEntry::StateChanged { .. } => Self::StateChanged,
            JournalEntry::Decision(_) => Self::Decision,
            JournalEntry::Approved { .. } => Self::Approved,
            JournalEntry::Denied { .. } => Self::Denied,
            JournalEntry::Signed { .. } => Self::Signed,
            JournalEntry::OutcomeUpdate(_) => Self::OutcomeUpdate,
            JournalEntry::Chain(_) => Self::Chain,
            JournalEntry::Reorged(_) => Self::Reorged,
            JournalEntry::CapitalTransferred { .. } => Self::CapitalTransferred,
            JournalEntry::Command(_) => Self::Command,
            JournalEntry::Alert { .. } => Self::Alert,
            JournalEntry::Holdings(_) => Self::Holdings,
        }
    }
}
