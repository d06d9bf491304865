//! Failures of a replay other than invalid input and I/O.

use belay_core::{DecisionNumber, OperationId};

/// Why a replay, or a request to one, cannot continue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("the mandate names a model, but this replay has no model_factory")]
    MissingModelFactory,
    #[error("a review is required, but the mandate's reviewer was not built")]
    MissingReviewer,
    #[error("the agent has no planner view: it has no session or no market snapshot")]
    MissingPlannerView,
    #[error("decision #{0} must be signed, but it is not in the journal")]
    DecisionNotRecorded(DecisionNumber),
    #[error("the agent sent operation {0:?} without signing it")]
    OperationNotSigned(OperationId),
    #[error("the journal records decision #{0} before any session")]
    DecisionBeforeSession(DecisionNumber),
    #[error("the replay has ended: disconnect to write its report")]
    Ended,
}
