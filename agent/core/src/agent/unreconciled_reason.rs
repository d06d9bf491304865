//! The reasons for which the agent's records may disagree with the chain.

use super::state::event_cursor::TradeCountMismatchError;
use crate::failure::ChainReadError;

/// Why the agent cannot be certain of its positions. New risk is held while any applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnreconciledReason<'a> {
    /// An operator must resolve the described discrepancy.
    #[error("{0}")]
    ManualIntervention(&'a str),
    /// The logs disagree with the account's trade nonce.
    #[error("{0}")]
    TradeCountMismatch(TradeCountMismatchError),
    /// The account's logs cannot be read.
    #[error("{0}")]
    LogsUnavailable(&'a ChainReadError),
    /// A trade was broadcast and its result is unknown.
    #[error("an earlier operation may still be included")]
    UnknownTrade,
}
