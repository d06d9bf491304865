//! Escalated decisions that await the approver's signature.

use super::order::ParentOrder;
use crate::{
    Amount, DecisionNumber, Symbol, Timestamp, agent::request_error::RequestError, proposal::ProposalIntent,
    request::SignedApproval, risk::ProposalOrigin,
};

const MAX_PENDING_APPROVALS: usize = 16;

/// An escalated decision. It is pending until it is denied, expires, or is evaluated again with its approval.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PendingApproval {
    /// The decision and its proposal.
    pub parent_order: ParentOrder,
    /// The asset that the proposal buys or sells.
    pub asset: Symbol,
    /// The input limit that the approver signs.
    pub max_amount_in: Amount,
    /// The output limit that the approver signs.
    pub min_amount_out: Amount,
    /// When the request for approval expires.
    pub expires_at: Timestamp,
    /// The approver's signature, once it has arrived.
    pub signed_approval: Option<SignedApproval>,
}

/// The pending approvals, oldest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct ApprovalTracker {
    pub(super) pending_approvals: Vec<PendingApproval>,
}

impl ApprovalTracker {
    pub fn as_slice(&self) -> &[PendingApproval] {
        &self.pending_approvals
    }

    pub fn is_empty(&self) -> bool {
        self.pending_approvals.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.pending_approvals.len() >= MAX_PENDING_APPROVALS
    }

    pub fn is_pending(&self, decision: DecisionNumber) -> bool {
        self.find_index(decision).is_ok()
    }

    /// Returns whether a proposal with the same `asset`, `origin` and `intent` is pending.
    pub fn has_equivalent(&self, asset: Symbol, origin: &ProposalOrigin, intent: ProposalIntent) -> bool {
        self.pending_approvals.iter().any(|pending| {
            pending.asset == asset
                && pending.parent_order.origin == *origin
                && pending.parent_order.proposal.get_intent() == intent
        })
    }

    /// Returns the oldest approved decision whose order satisfies `is_eligible`.
    pub fn find_approved(&self, is_eligible: impl Fn(&ParentOrder) -> bool) -> Option<&PendingApproval> {
        self.pending_approvals
            .iter()
            .find(|pending| is_eligible(&pending.parent_order) && pending.signed_approval.is_some())
    }

    pub fn add_request(&mut self, pending: PendingApproval) {
        self.pending_approvals.push(pending);
    }

    /// Attaches `signed_approval` to `decision` if it covers that decision's amounts.
    ///
    /// The account verifies the signature itself, so an invalid one fails in simulation.
    pub fn attach_signature(
        &mut self,
        decision: DecisionNumber,
        signed_approval: &SignedApproval,
    ) -> Result<(), RequestError> {
        let index = self.find_index(decision)?;
        let pending = &mut self.pending_approvals[index];
        let approval = &signed_approval.approval;
        let has_same_amounts =
            approval.max_amount_in == pending.max_amount_in && approval.min_amount_out == pending.min_amount_out;
        if !has_same_amounts || approval.signature.is_empty() {
            return Err(RequestError::ApprovalMismatch { decision });
        }
        pending.signed_approval = Some(signed_approval.clone());
        Ok(())
    }

    /// Removes and returns the request for `decision`, if it is pending.
    pub fn remove_request(&mut self, decision: DecisionNumber) -> Option<PendingApproval> {
        let index = self.find_index(decision).ok()?;
        Some(self.pending_approvals.remove(index))
    }

    /// Removes the requests that satisfy `is_expired`, and returns their decision numbers, oldest first.
    pub fn remove_expired(&mut self, is_expired: impl Fn(&PendingApproval) -> bool) -> Vec<DecisionNumber> {
        let expired = self.pending_approvals.extract_if(.., |pending| is_expired(pending));
        expired.map(|pending| pending.parent_order.decision).collect()
    }

    fn find_index(&self, decision: DecisionNumber) -> Result<usize, RequestError> {
        self.pending_approvals
            .iter()
            .position(|pending| pending.parent_order.decision == decision)
            .ok_or(RequestError::NotAwaitingApproval { decision })
    }
}
