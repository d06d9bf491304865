//! The simulated owner's choices: the autonomy level, and approvals.

use alloy_primitives::Bytes;

use super::account::OWNER;
use crate::{
    account::Approval,
    agent::AgentState,
    mandate::{AutonomyLevel, Mandate},
    request::{AgentRequest, SignedApproval},
};

/// Returns `mandate` at the bounded level, so that a paper run shows what it would do with full autonomy.
pub fn with_bounded_level(mandate: &Mandate) -> Mandate {
    Mandate { level: AutonomyLevel::Bounded, ..mandate.clone() }
}

/// Returns a request that approves the oldest unsigned escalation, if any.
///
/// Every escalation is approved immediately on paper, which leaves the limits as the only protection.
pub fn build_auto_approval(state: &AgentState) -> Option<AgentRequest> {
    let pending = state.pending_approvals().iter().find(|pending| pending.signed_approval.is_none())?;
    let approval = Approval {
        max_amount_in: pending.max_amount_in,
        min_amount_out: pending.min_amount_out,
        expiry: pending.expires_at,
        signature: Bytes::from_static(b"paper"),
    };
    Some(AgentRequest::Approve {
        decision: pending.parent_order.decision,
        signed_approval: SignedApproval { approver: OWNER, approval },
    })
}
