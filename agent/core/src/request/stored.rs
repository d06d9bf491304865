//! Stored forms of the inbox's requests and replies.

use alloy_primitives::Address;

use belay_primitives::account::Approval;

use super::{AgentCommand, AgentReply, AgentRequest, SignedApproval};
use crate::{DecisionNumber, mandate::AutonomyLevel, proposal::Proposal, stored_enum, stored_struct};

stored_enum!(AgentRequest {
    "propose" => Propose {
        "identity" => identity: Option<String>,
        "proposal" => proposal: Proposal,
    },
    "approve" => Approve {
        "decision" => decision: DecisionNumber,
        "consent" => signed_approval: SignedApproval,
    },
    "deny" => Deny {
        "decision" => decision: DecisionNumber,
        "note" => note: String,
    },
    "command" => Command(AgentCommand),
});

stored_enum!(AgentCommand {
    "pause" => Pause,
    "resume" => Resume,
    "settle" => Settle,
    "demote" => Demote(AutonomyLevel),
});

stored_struct!(SignedApproval {
    "by" => approver: Address,
    "approval" => approval: Approval,
});

stored_enum!(AgentReply {
    "decided" => Decided(DecisionNumber),
    "done" => Done,
    "refused" => Rejected(String),
});
