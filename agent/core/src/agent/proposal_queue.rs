//! Proposals that have no verdict yet: queued, awaiting a quote, or awaiting a review.

use std::{collections::VecDeque, sync::Arc};

use super::{
    request_error::RequestError,
    state::{approvals::PendingApproval, order::ParentOrder},
};
use crate::{
    DecisionNumber, InboxId, RequestId,
    failure::PlannerErrorKind,
    portfolio::Portfolio,
    proposal::{LlmTranscript, PlannerResponse, Proposal, ReviewResult},
    request::SignedApproval,
    risk::ProposalOrigin,
};

/// A requested proposal is rejected if this many are queued or awaiting a review.
const MAX_QUEUED_PROPOSALS: usize = 32;

/// A proposal, and the inputs that have been collected for its verdict.
#[derive(Debug)]
pub(super) struct PendingProposal {
    pub origin: ProposalOrigin,
    pub proposal: Proposal,
    /// The partly filled decision that this proposal continues.
    pub parent_decision: Option<DecisionNumber>,
    /// The escalated decision that is evaluated again, with `signed_approval`.
    pub approved_decision: Option<DecisionNumber>,
    pub signed_approval: Option<Box<SignedApproval>>,
    pub review: Option<ReviewResult>,
    /// The request that receives the decision's number as its reply.
    pub inbox_id: Option<InboxId>,
    pub transcript: Option<Box<LlmTranscript>>,
    pub planner_error: Option<PlannerErrorKind>,
}

impl PendingProposal {
    pub fn new(origin: ProposalOrigin, proposal: Proposal) -> Self {
        Self {
            origin,
            proposal,
            parent_decision: None,
            approved_decision: None,
            signed_approval: None,
            review: None,
            inbox_id: None,
            transcript: None,
            planner_error: None,
        }
    }

    pub fn from_remainder(remainder: &ParentOrder) -> Self {
        Self {
            parent_decision: Some(remainder.decision),
            ..Self::new(remainder.origin.clone(), remainder.proposal.clone())
        }
    }

    /// `approved` must have its signature.
    pub fn from_approval(approved: &PendingApproval) -> Self {
        let order = &approved.parent_order;
        Self {
            approved_decision: Some(order.decision),
            signed_approval: approved.signed_approval.clone().map(Box::new),
            ..Self::new(order.origin.clone(), order.proposal.clone())
        }
    }

    pub fn is_protective(&self) -> bool {
        matches!(self.origin, ProposalOrigin::ProtectiveExit(_))
    }
}

/// A proposal whose quote is being fetched.
#[derive(Debug)]
pub(super) struct PendingQuote {
    request_id: RequestId,
    pub pending: PendingProposal,
    /// The portfolio that the order was sized on.
    pub portfolio: Arc<Portfolio>,
}

#[derive(Debug)]
struct PendingReview {
    request_id: RequestId,
    pending: PendingProposal,
}

/// Holds undecided proposals. At most one awaits a quote at a time. It is not stored.
#[derive(Debug, Default)]
pub(super) struct ProposalQueue {
    queued: VecDeque<PendingProposal>,
    pending_quote: Option<PendingQuote>,
    pending_reviews: Vec<PendingReview>,
    last_request_id: RequestId,
}

impl ProposalQueue {
    pub fn is_empty(&self) -> bool {
        self.queued.is_empty() && self.pending_quote.is_none() && self.pending_reviews.is_empty()
    }

    pub fn is_awaiting_quote(&self) -> bool {
        self.pending_quote.is_some()
    }

    pub fn is_quoting_protective_exit(&self) -> bool {
        self.pending_quote.as_ref().is_some_and(|quote| quote.pending.is_protective())
    }

    pub fn is_planner_awaiting_review(&self) -> bool {
        self.pending_reviews.iter().any(|review| review.pending.origin == ProposalOrigin::Planner)
    }

    /// Queues a proposal from the inbox, unless the queue is full.
    pub fn enqueue_request(
        &mut self,
        inbox_id: InboxId,
        origin: ProposalOrigin,
        proposal: Proposal,
    ) -> Result<(), RequestError> {
        if self.queued.len() + self.pending_reviews.len() >= MAX_QUEUED_PROPOSALS {
            return Err(RequestError::QueueFull { capacity: MAX_QUEUED_PROPOSALS });
        }
        self.queued.push_back(PendingProposal { inbox_id: Some(inbox_id), ..PendingProposal::new(origin, proposal) });
        Ok(())
    }

    pub fn enqueue_planner_response(&mut self, response: PlannerResponse) {
        self.queued.push_back(PendingProposal {
            transcript: response.transcript,
            planner_error: response.error,
            ..PendingProposal::new(ProposalOrigin::Planner, response.proposal)
        });
    }

    pub fn dequeue_proposal(&mut self) -> Option<PendingProposal> {
        self.queued.pop_front()
    }

    /// Returns `pending` to the front of the queue. Protective exits, remainders and approved decisions are discarded
    /// instead, because the scheduler derives them from the agent's state again.
    pub fn requeue_proposal(&mut self, pending: PendingProposal) {
        if pending.parent_decision.is_none() && pending.approved_decision.is_none() && !pending.is_protective() {
            self.queued.push_front(pending);
        }
    }

    /// Holds `pending` until its quote arrives, and returns the id of the request.
    pub fn begin_quote(&mut self, pending: PendingProposal, portfolio: Arc<Portfolio>) -> RequestId {
        let request_id = self.allocate_request_id();
        self.pending_quote = Some(PendingQuote { request_id, pending, portfolio });
        request_id
    }

    /// Returns the proposal that awaits the quote `request_id`, or `None` if that request was cancelled.
    pub fn complete_quote(&mut self, request_id: RequestId) -> Option<PendingQuote> {
        self.pending_quote.take_if(|quote| quote.request_id == request_id)
    }

    /// Requeues the proposal that awaits a quote, if any.
    pub fn cancel_quote(&mut self) {
        if let Some(quote) = self.pending_quote.take() {
            self.requeue_proposal(quote.pending);
        }
    }

    /// Holds `pending` until its review arrives, and returns the id of the request.
    pub fn begin_review(&mut self, pending: PendingProposal) -> RequestId {
        let request_id = self.allocate_request_id();
        self.pending_reviews.push(PendingReview { request_id, pending });
        request_id
    }

    /// Returns the proposal to the front of the queue with `review` attached. It is evaluated again from the start,
    /// because the review may have taken minutes.
    pub fn complete_review(&mut self, request_id: RequestId, review: ReviewResult) {
        if let Some(index) = self.pending_reviews.iter().position(|candidate| candidate.request_id == request_id) {
            let pending = self.pending_reviews.remove(index).pending;
            self.queued.push_front(PendingProposal { review: Some(review), ..pending });
        }
    }

    fn allocate_request_id(&mut self) -> RequestId {
        self.last_request_id = self.last_request_id.next();
        self.last_request_id
    }
}
