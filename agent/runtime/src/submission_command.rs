//! The commands that the runner sends to the submission worker or the paper executor.

use std::sync::Arc;

use alloy::primitives::Address;
use belay_core::{DecisionId, OperationId, Urgency, account::SessionCall, session::Session};

/// A command for the task that signs and sends operations.
pub(crate) enum SubmissionCommand {
    /// Simulates and signs a call. A signed operation replaces any that has not been sent.
    Sign(SignRequest),
    /// Sends the operation that was signed last, if it is `operation_id`.
    Send { operation_id: OperationId },
    /// Verifies that `current_key` unlocks, and deletes older session keys. Its grant must be at confirmation depth.
    RetireKeys { current_key: Address },
}

/// The parameters of [`SubmissionCommand::Sign`].
pub(crate) struct SignRequest {
    pub operation_id: OperationId,
    pub session: Arc<Session>,
    pub call: Box<SessionCall>,
    /// The id to include in the call data. It is zero for a restriction.
    pub decision_id: DecisionId,
    pub urgency: Urgency,
}
