//! The reasons for which the agent rejects a request.

use crate::{DecisionNumber, failure::ChainReadError};

/// Why a request was rejected. The message is the reply, which an external agent can read, so it names no threshold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    /// The agent has no snapshot yet, or does not execute proposals in its run mode.
    #[error("the agent is not ready to trade")]
    NotReady,
    /// As [`Self::NotReady`], while the chain cannot be read.
    #[error(transparent)]
    ChainUnavailable(ChainReadError),
    /// Too many proposals are undecided.
    #[error("{capacity} proposals are already waiting for a verdict")]
    QueueFull {
        /// The maximum number of undecided proposals.
        capacity: usize,
    },
    /// The decision did not escalate, or is already resolved.
    #[error("decision {decision} is not waiting for approval")]
    NotAwaitingApproval {
        /// The decision in the request.
        decision: DecisionNumber,
    },
    /// The approval has different amounts than the escalated trade, or an empty signature.
    #[error("the approval is not a signature over the trade of decision {decision}")]
    ApprovalMismatch {
        /// The decision in the request.
        decision: DecisionNumber,
    },
    /// The command needs a session, and none has ever been granted.
    #[error("no session has been authorised, so nothing is running")]
    NoSession,
    /// A settlement needs a live session.
    #[error("the session has ended; `belay exit` sells as the owner")]
    SessionEnded,
}
