//! Tracks each operation from its first signing attempt until it can be neither included nor reorged.

use std::mem;

use alloy_primitives::B256;

use super::{
    event_cursor::EventCursor,
    operation::{OperationState, RetryContext, TrackedOperation},
    operation_updates::{OperationUpdate, PurchaseLot},
    order::PlacedOrder,
    stored::operation::StoredOperation,
    submission::OperationError,
};
use crate::{
    DecisionId, OperationId, Symbol,
    account::{SessionAction, SessionCall},
    agent::messages::{AgentEffect, SubmissionResult},
    chain_log::ChainEvent,
    portfolio::Portfolio,
    record::JournalEntry,
};

/// The checkpoint contains an operation in a state that no release writes.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("operation {id} in the checkpoint has contradictory fields and cannot be tracked")]
pub(super) struct InvalidOperationError {
    id: OperationId,
}

/// The tracked operations, oldest first. Methods that take an id ignore one that is no longer tracked.
#[derive(Clone, Debug, Default)]
pub(crate) struct OrderTracker {
    pub(super) operations: Vec<TrackedOperation>,
    pub(super) last_id: OperationId,
    /// Stored operations that [`TrackedOperation`] cannot represent. They are written back unchanged until
    /// [`Self::recover_after_restart`] reports them.
    pub(super) invalid_operations: Vec<StoredOperation>,
}

impl OrderTracker {
    pub fn as_slice(&self) -> &[TrackedOperation] {
        &self.operations
    }

    pub fn find_operation(&self, id: OperationId) -> Option<&TrackedOperation> {
        self.operations.iter().find(|operation| operation.id == id)
    }

    fn find_operation_mut(&mut self, id: OperationId) -> Option<&mut TrackedOperation> {
        self.operations.iter_mut().find(|operation| operation.id == id)
    }

    /// Returns the newest operation that is being sent and resent.
    pub fn find_active_operation(&self) -> Option<&TrackedOperation> {
        self.operations.iter().rfind(|operation| operation.is_active())
    }

    /// Returns the newest active operation without a nonce gap, if its resend delay has elapsed.
    pub fn find_due_resend(&self, portfolio: &Portfolio) -> Option<&TrackedOperation> {
        self.operations
            .iter()
            .rfind(|operation| operation.is_active() && !operation.has_nonce_gap(portfolio))
            .filter(|operation| operation.is_resend_due(portfolio.snapshot.block.number))
    }

    pub fn has_operation_in_flight(&self) -> bool {
        self.operations.iter().any(TrackedOperation::is_in_flight)
    }

    /// Returns whether the active operation is expected to be included.
    pub fn is_active_operation_pending(&self) -> bool {
        self.find_active_operation().is_some_and(|operation| operation.state == OperationState::Pending)
    }

    pub fn is_protective_exit_active(&self) -> bool {
        self.find_active_operation().is_some_and(|operation| operation.is_protective() && operation.order.is_some())
    }

    pub fn has_unknown_trade(&self) -> bool {
        self.operations.iter().any(|operation| operation.order.is_some() && operation.state == OperationState::Unknown)
    }

    /// Returns whether a trade of the asset `symbol` can still be included or reorged.
    pub fn has_unconfirmed_trade(&self, symbol: Symbol) -> bool {
        self.operations
            .iter()
            .filter(|operation| operation.state != OperationState::Failed)
            .filter_map(TrackedOperation::order)
            .any(|order| order.asset_in.symbol == symbol || order.asset_out.symbol == symbol)
    }

    /// Returns whether `event` is the fill of a tracked operation.
    pub fn is_own_fill(&self, event: &ChainEvent) -> bool {
        self.operations.iter().any(|operation| operation.is_source_of(event))
    }

    /// Starts an operation and returns its [`AgentEffect::Sign`]. It takes the account nonce of every operation that
    /// is not included, so those are dropped.
    pub fn start_operation(
        &mut self,
        portfolio: &Portfolio,
        action: SessionAction,
        order: Option<Box<PlacedOrder>>,
    ) -> AgentEffect {
        for earlier in &mut self.operations {
            if !matches!(earlier.state, OperationState::Included { .. }) {
                earlier.stop_resending(OperationError::Replaced);
            }
        }
        let grant = &portfolio.session.grant;
        let now = portfolio.get_timestamp();
        let deadline = (now + portfolio.mandate().timeouts.order).min(grant.expiry);
        let call = SessionCall { grant: grant.number, deadline, action };
        self.last_id = self.last_id.next();
        let mut operation = TrackedOperation::new(self.last_id, call, order, now);
        let sign_effect = operation.begin_attempt(portfolio.snapshot.block.number);
        self.operations.push(operation);
        sign_effect
    }

    /// Starts another attempt at `latest_block`, and returns its [`AgentEffect::Sign`].
    pub fn resend_operation(&mut self, id: OperationId, latest_block: u64) -> Option<AgentEffect> {
        Some(self.find_operation_mut(id)?.begin_attempt(latest_block))
    }

    /// Stops resending an operation. It remains tracked while a broadcast copy can be included.
    pub fn drop_operation(&mut self, id: OperationId, reason: OperationError) {
        if let Some(operation) = self.find_operation_mut(id) {
            operation.stop_resending(reason);
        }
    }

    /// Adds a signature, and returns the entry that must be durable before the signature is sent.
    pub fn add_signature(&mut self, id: OperationId, decision_id: DecisionId, hash: B256) -> Option<JournalEntry> {
        Some(self.find_operation_mut(id)?.add_signature(decision_id, hash))
    }

    /// Applies the driver's `result`. Returns the [`AgentEffect::Sign`] of an immediate retry, if any.
    pub fn apply_submission_result(
        &mut self,
        id: OperationId,
        result: SubmissionResult,
        context: RetryContext,
    ) -> Option<AgentEffect> {
        self.find_operation_mut(id)?.end_attempt(result, context)
    }

    /// Updates every operation from the chain, discards those that are final, and returns the changes in order.
    pub fn reconcile_operations(&mut self, portfolio: &Portfolio, cursor: &EventCursor) -> Vec<OperationUpdate> {
        let mut updates = Vec::new();
        self.operations.retain_mut(|operation| operation.reconcile_with_chain(portfolio, cursor, &mut updates));
        updates
    }

    /// Infers purchases while logs are unavailable, because stops are computed from the average cost.
    ///
    /// A purchase is assumed to have filled at its limits if the account has used its trade nonce, and no other
    /// broadcast operation has that nonce. Each is returned once.
    pub fn infer_unlogged_purchases(&mut self, account_trade_nonce: u32) -> Vec<PurchaseLot> {
        let broadcast_nonces: Vec<u32> = self
            .operations
            .iter()
            .filter(|operation| operation.submission.is_broadcast())
            .filter_map(|operation| Some(operation.as_trade()?.trade_nonce))
            .collect();
        let mut lots = Vec::new();
        for operation in &mut self.operations {
            if operation.submission.is_broadcast()
                && !operation.is_cost_recorded
                && let Some(order) = operation.order()
                && let Some(trade) = operation.as_trade()
                && !trade.is_exit()
                && trade.trade_nonce < account_trade_nonce
                && broadcast_nonces.iter().filter(|nonce| **nonce == trade.trade_nonce).count() == 1
            {
                lots.push(PurchaseLot {
                    asset: order.asset_out.symbol,
                    cost: order.value,
                    quantity: trade.min_amount_out,
                });
                operation.is_cost_recorded = true;
            }
        }
        lots
    }

    /// Marks the result of each signed operation in flight as unknown. Discards invalid stored operations, and returns
    /// an error for the first.
    pub(super) fn recover_after_restart(&mut self) -> Result<(), InvalidOperationError> {
        self.operations.iter_mut().for_each(TrackedOperation::recover_after_restart);
        match mem::take(&mut self.invalid_operations).first() {
            Some(invalid) => Err(InvalidOperationError { id: invalid.id }),
            None => Ok(()),
        }
    }
}
