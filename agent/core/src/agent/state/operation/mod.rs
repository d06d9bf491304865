//! The life cycle of one operation: a trade or a restriction, across all of its signing attempts.
//!
//! It has two independent parts. [`SubmissionState`] follows the driver's reports: unsigned, signed, submitted,
//! unknown. [`OperationState`] follows the chain: pending, unknown, included, failed. They are separate because a fill
//! can be observed before the driver reports, and a reorg can reverse an inclusion or a failure.
//!
//! Every copy of a trade has the same trade nonce, so the account fills at most one.

mod reconciliation;

use alloy_primitives::B256;

use super::{
    order::{FillExtent, PlacedOrder},
    submission::{OperationError, SubmissionState},
};
use crate::{
    DecisionId, DecisionNumber, OperationId, Timestamp, Urgency,
    account::{SessionAction, SessionCall, Trade},
    agent::messages::{AgentEffect, SubmissionResult},
    chain_log::{ChainEvent, ChainLog},
    lifecycle::ActionKind,
    portfolio::Portfolio,
    proposal::DecisionOutcome,
    record::JournalEntry,
    risk::ProposalOrigin,
};

/// The number of rejections after which an operation is signed again immediately.
const MAX_SUBMISSION_RETRIES: u8 = 2;
const URGENT_RESEND_DELAY_BLOCKS: u64 = 1;
const NORMAL_RESEND_DELAY_BLOCKS: u64 = 2;
/// Each resend outbids the previous one, so the delay doubles with each signature, at most this many times.
const MAX_RESEND_DELAY_DOUBLINGS: usize = 3;

/// An operation's result on the chain, as last recorded. Any state can change until it is at confirmation depth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum OperationState {
    /// It is expected to be included. Proposals wait for it.
    Pending,
    /// It was broadcast and may or may not be included. New risk is held until the chain shows which.
    Unknown,
    /// Its trade emitted `fill`. A reorg can move the fill to another transaction, at another price.
    Included { fill: Box<ChainLog>, extent: FillExtent },
    /// It will not be included on the current chain.
    Failed,
}

/// The progress of signing attempts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SubmissionAttempts {
    pub latest_block: u64,
    /// The driver has not yet reported the result of the latest attempt. Not stored.
    pub is_in_progress: bool,
    /// Not stored.
    pub retry_count: u8,
}

/// The agent's circumstances when a submission result arrives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryContext {
    /// The strategy's state still permits the operation.
    pub is_send_allowed: bool,
    /// `None` until a snapshot has been read under the current session.
    pub latest_block: Option<u64>,
}

/// An operation that can still be included or reorged.
#[derive(Clone, Debug)]
pub struct TrackedOperation {
    pub(super) id: OperationId,
    pub(super) call: SessionCall,
    pub(super) order: Option<Box<PlacedOrder>>,
    pub(super) state: OperationState,
    pub(super) submission: SubmissionState,
    pub(super) attempts: SubmissionAttempts,
    /// Why it is no longer resent. A copy that was broadcast can still be included.
    pub(super) drop_reason: Option<OperationError>,
    /// The reason for a revert that is at confirmation depth, whose log the event cursor no longer holds.
    pub(super) confirmed_revert: Option<String>,
    /// The fill that a reorg removed. The checkpoint format retains it.
    pub(super) reorged_fill: Option<Box<ChainLog>>,
    /// A purchase is included in its position's average cost.
    pub(super) is_cost_recorded: bool,
    /// The start of the inclusion timeout.
    pub(super) started_at: Timestamp,
    /// The first observed block whose timestamp is past the call's deadline.
    pub(super) expired_at_block: Option<u64>,
}

impl TrackedOperation {
    pub(super) fn new(id: OperationId, call: SessionCall, order: Option<Box<PlacedOrder>>, now: Timestamp) -> Self {
        Self {
            id,
            call,
            order,
            state: OperationState::Pending,
            submission: SubmissionState::Unsigned,
            attempts: SubmissionAttempts::default(),
            drop_reason: None,
            confirmed_revert: None,
            reorged_fill: None,
            is_cost_recorded: false,
            started_at: now,
            expired_at_block: None,
        }
    }

    /// Returns the identifier that the operation's effects and events carry.
    pub fn id(&self) -> OperationId {
        self.id
    }

    /// Returns the call that the session key signs.
    pub fn call(&self) -> &SessionCall {
        &self.call
    }

    /// Returns the order of a trade, or `None` for a restriction.
    pub fn order(&self) -> Option<&PlacedOrder> {
        self.order.as_deref()
    }

    /// Returns the outcome that was last recorded.
    pub fn get_outcome(&self) -> DecisionOutcome {
        match self.state {
            OperationState::Pending => DecisionOutcome::Pending,
            OperationState::Unknown => DecisionOutcome::Unknown,
            OperationState::Included { extent, .. } => extent.to_outcome(),
            OperationState::Failed => DecisionOutcome::Failed,
        }
    }

    /// Returns whether the operation is neither included nor failed.
    pub fn is_in_flight(&self) -> bool {
        matches!(self.state, OperationState::Pending | OperationState::Unknown)
    }

    /// Returns whether the operation is in flight and still being resent.
    pub(crate) fn is_active(&self) -> bool {
        self.is_in_flight() && self.drop_reason.is_none()
    }

    pub(crate) fn as_trade(&self) -> Option<&Trade> {
        match &self.call.action {
            SessionAction::Trade(trade) => Some(trade),
            SessionAction::Restrict(_) => None,
        }
    }

    /// Classifies the operation. A restriction is permitted wherever a protective exit is.
    pub(crate) fn get_action_kind(&self) -> ActionKind {
        if let Some(order) = self.order()
            && let Some(trade) = self.as_trade()
            && !matches!(order.parent_order.origin, ProposalOrigin::ProtectiveExit(_))
        {
            return if trade.is_exit() { ActionKind::Exit } else { ActionKind::NewRisk };
        }
        ActionKind::ProtectiveExit
    }

    /// Returns whether the operation is a protective exit or a restriction.
    pub(super) fn is_protective(&self) -> bool {
        self.get_action_kind() == ActionKind::ProtectiveExit
    }

    fn get_decision_number(&self) -> Option<DecisionNumber> {
        self.order().map(|order| order.parent_order.decision)
    }

    /// Returns whether a reorg removed the preceding trade, so that the account would reject this trade's nonce.
    pub(super) fn has_nonce_gap(&self, portfolio: &Portfolio) -> bool {
        self.as_trade().is_some_and(|trade| trade.trade_nonce > portfolio.snapshot.account.trade_nonce)
    }

    /// Returns whether `event` is this operation's fill. The amounts must match, because anyone with the session key
    /// can reuse a decision id.
    pub(super) fn is_source_of(&self, event: &ChainEvent) -> bool {
        let ChainEvent::Traded { decision, trade_nonce, amount_in, amount_out } = *event else { return false };
        self.submission.get_signatures().is_some_and(|signatures| signatures.decision_id == decision)
            && self.as_trade().is_some_and(|trade| trade.is_filled_by(trade_nonce, amount_in, amount_out))
    }

    pub(super) fn is_resend_due(&self, latest_block: u64) -> bool {
        let base_delay = if self.is_protective() { URGENT_RESEND_DELAY_BLOCKS } else { NORMAL_RESEND_DELAY_BLOCKS };
        let delay = base_delay << self.submission.get_hashes().len().min(MAX_RESEND_DELAY_DOUBLINGS);
        !self.attempts.is_in_progress && latest_block >= self.attempts.latest_block + delay
    }

    /// Starts an attempt at `latest_block`, and returns its [`AgentEffect::Sign`].
    pub(super) fn begin_attempt(&mut self, latest_block: u64) -> AgentEffect {
        self.attempts.is_in_progress = true;
        self.attempts.latest_block = latest_block;
        AgentEffect::Sign {
            operation: self.id,
            decision: self.get_decision_number(),
            call: Box::new(self.call.clone()),
            urgency: if self.is_protective() { Urgency::Urgent } else { Urgency::Normal },
        }
    }

    /// Adds a signature, and returns the entry that must be durable before the signature is sent.
    pub(super) fn add_signature(&mut self, decision_id: DecisionId, hash: B256) -> JournalEntry {
        self.submission.add_signature(decision_id, hash);
        JournalEntry::Signed {
            decision: self.get_decision_number(),
            operation: hash,
            action: Box::new(self.call.action.clone()),
        }
    }

    /// Ends the attempt in progress with `result`. Returns the [`AgentEffect::Sign`] of an immediate retry, if any.
    pub(super) fn end_attempt(&mut self, result: SubmissionResult, context: RetryContext) -> Option<AgentEffect> {
        self.attempts.is_in_progress = false;
        match result {
            SubmissionResult::Accepted => self.submission.mark_accepted(),
            SubmissionResult::Unknown(error) => self.submission.mark_unknown(error.into()),
            SubmissionResult::Rejected(error) => return self.handle_rejection(error.into(), context),
        }
        None
    }

    fn handle_rejection(&mut self, error: OperationError, context: RetryContext) -> Option<AgentEffect> {
        // Most rejections are transient: a fee change, a dropped connection or a restarting signer.
        if let Some(latest_block) = context.latest_block
            && self.attempts.retry_count < MAX_SUBMISSION_RETRIES
            && self.is_active()
            && context.is_send_allowed
        {
            self.attempts.retry_count += 1;
            return Some(self.begin_attempt(latest_block));
        }
        // An earlier copy blocks new risk whether or not it is resent, so resending continues. A protective exit is
        // dropped instead, and evaluated again at the current price.
        if self.submission.is_broadcast() && context.is_send_allowed && !self.is_protective() {
            self.submission.mark_unknown(error);
        } else {
            self.stop_resending(error);
        }
        None
    }

    /// Drops the operation. The first `reason` is kept.
    pub(super) fn stop_resending(&mut self, reason: OperationError) {
        self.drop_reason.get_or_insert(reason);
    }

    /// A signature is recorded before it is sent, so any signature in the checkpoint may have been sent.
    pub(super) fn recover_after_restart(&mut self) {
        if self.is_in_flight() {
            self.submission.mark_unknown(OperationError::Interrupted);
        }
    }
}
