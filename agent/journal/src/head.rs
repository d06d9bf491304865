//! The position of the journal's last record.

use alloy_primitives::B256;
use belay_core::DecisionNumber;

/// The state of the journal after its last record. The default value describes an empty journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JournalHead {
    /// The sequence number of the last record.
    pub seq: u64,
    /// The hash of the last record, which commits to every record before it.
    pub hash: B256,
    /// The highest decision number in the journal.
    pub latest_decision: DecisionNumber,
}
