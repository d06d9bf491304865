//! The requests that operators and external agents send to the agent's inbox, and the agent's replies.

mod stored;

use alloy_primitives::Address;
use belay_primitives::account::Approval;

use crate::{DecisionNumber, mandate::AutonomyLevel, proposal::Proposal};

/// A request to the agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentRequest {
    /// Submits a proposal for evaluation.
    Propose {
        /// The external agent's identity, or `None` for an operator at the command line.
        identity: Option<String>,
        /// The proposal to evaluate.
        proposal: Proposal,
    },
    /// Approves an escalated decision.
    Approve {
        /// The escalated decision.
        decision: DecisionNumber,
        /// The approver's signature and limits.
        signed_approval: SignedApproval,
    },
    /// Denies an escalated decision.
    Deny {
        /// The escalated decision.
        decision: DecisionNumber,
        /// The operator's explanation.
        note: String,
    },
    /// Changes the agent's state.
    Command(AgentCommand),
}

/// An operator's command that needs no signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentCommand {
    /// Stops all trades except protective exits.
    Pause,
    /// Clears a pause, a settlement and a manual intervention. An on-chain halt also needs the owner's transaction.
    Resume,
    /// Starts to sell all positions.
    Settle,
    /// Lowers the effective autonomy level to this one.
    Demote(AutonomyLevel),
}

/// The approver's signed approval of one escalated decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignedApproval {
    /// The address that signed.
    pub approver: Address,
    /// The signature and the amounts that it covers.
    pub approval: Approval,
}

/// The agent's reply to a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentReply {
    /// The proposal was evaluated as the decision with this number.
    Decided(DecisionNumber),
    /// The request was applied.
    Done,
    /// The request was not applied, for this reason.
    Rejected(String),
}
