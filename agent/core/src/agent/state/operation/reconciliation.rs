//! Derives an operation's state from the chain. It is recomputed at every block, so a reorg needs no special path.

use std::mem;

use super::{OperationState, TrackedOperation};
use crate::{
    Amount, Seconds,
    account::{Restriction, SessionAction},
    agent::state::{
        event_cursor::EventCursor,
        operation_updates::{FailurePoint, OperationUpdate, OrderFill, build_outcome_update},
        submission::OperationError,
    },
    chain_log::{ChainEvent, ChainLog},
    portfolio::Portfolio,
    proposal::Side,
    record::OutcomeUpdate,
};

/// A broadcast operation becomes unknown after this many block times, or [`MIN_INCLUSION_TIMEOUT`] if that is longer.
const INCLUSION_TIMEOUT_BLOCKS: u64 = 5;
const MIN_INCLUSION_TIMEOUT: Seconds = Seconds(10);

/// The latest snapshot and the unconfirmed logs.
#[derive(Clone, Copy)]
struct ChainView<'a> {
    portfolio: &'a Portfolio,
    logs: &'a [ChainLog],
    /// If `false`, a fill may be missing from `logs`.
    has_complete_logs: bool,
}

impl ChainView<'_> {
    fn is_at_confirmation_depth(&self, block: u64) -> bool {
        block + self.portfolio.mandate().network.confirmations <= self.portfolio.snapshot.block.number
    }

    fn is_final(&self, block: u64) -> bool {
        self.has_complete_logs && self.is_at_confirmation_depth(block)
    }
}

/// One execution of a signed copy by the EntryPoint.
struct OperationExecution<'a> {
    block: u64,
    /// `None` if it succeeded.
    revert_reason: Option<&'a str>,
    /// In wei.
    gas_cost: Amount,
}

/// The state of an operation that has no fill, and the reason for it.
struct DerivedState {
    state: OperationState,
    reason: OperationError,
}

impl TrackedOperation {
    /// Updates the state from the chain and appends each change to `updates`. Returns whether the operation must still
    /// be tracked, because it can still be included or reorged.
    pub(in crate::agent::state) fn reconcile_with_chain(
        &mut self,
        portfolio: &Portfolio,
        cursor: &EventCursor,
        updates: &mut Vec<OperationUpdate>,
    ) -> bool {
        let chain = ChainView { portfolio, logs: cursor.unconfirmed_logs(), has_complete_logs: cursor.is_complete() };
        if self.is_restriction_applied(chain) {
            return false;
        }
        self.update_expiry_block(portfolio);

        if let Some(log) = chain.logs.iter().find(|log| self.is_source_of(&log.event)) {
            let is_recorded = matches!(&self.state, OperationState::Included { fill, .. } if **fill == *log);
            if !is_recorded {
                updates.extend(self.apply_fill(log, chain).map(OperationUpdate::Filled));
            }
            return !chain.is_final(log.block);
        }
        if matches!(self.state, OperationState::Included { .. }) {
            self.started_at = portfolio.get_timestamp();
            self.submission.reset_to_submitted();
            updates.extend(self.get_decision_number().map(OperationUpdate::FillReorged));
        }
        self.drop_if_obsolete(portfolio);
        self.record_confirmed_revert(chain);
        if let Some(derived) = self.derive_unfilled_state(chain)
            && derived.state != self.state
        {
            self.apply_transition(derived, chain, updates);
        }

        let can_be_included = self.attempts.is_in_progress || self.submission.get_signatures().is_some();
        let is_expiry_final = chain.has_complete_logs && self.is_expiry_confirmed(chain);
        self.state != OperationState::Failed || (can_be_included && !is_expiry_final)
    }

    fn iter_executions<'a>(&self, logs: &'a [ChainLog]) -> impl Iterator<Item = OperationExecution<'a>> {
        logs.iter().filter_map(|log| match &log.event {
            ChainEvent::OperationExecuted { hash, success, gas_cost, revert_reason }
                if self.submission.get_hashes().contains(hash) =>
            {
                Some(OperationExecution {
                    block: log.block,
                    revert_reason: (!success).then(|| revert_reason.as_deref().unwrap_or("it reverted")),
                    gas_cost: *gas_cost,
                })
            }
            _ => None,
        })
    }

    /// Returns the gas cost of all executions in wei, or `None` if there are none.
    fn sum_gas_costs(&self, logs: &[ChainLog]) -> Option<Amount> {
        self.iter_executions(logs).map(|execution| execution.gas_cost).reduce(|total, cost| total + cost)
    }

    fn is_restriction_applied(&self, chain: ChainView<'_>) -> bool {
        let SessionAction::Restrict(restriction) = self.call.action else { return false };
        // The owner may already have lifted a restriction that succeeded, and a resend would override that.
        if self.iter_executions(chain.logs).any(|execution| execution.revert_reason.is_none()) {
            return true;
        }
        let account = &chain.portfolio.snapshot.account;
        match restriction {
            Restriction::Halt(_) => account.halt.is_some(),
            Restriction::RequireSignature => account.signature_required,
            Restriction::Revoke => account.revoked,
        }
    }

    fn update_expiry_block(&mut self, portfolio: &Portfolio) {
        if portfolio.get_timestamp() > self.call.deadline {
            self.expired_at_block.get_or_insert(portfolio.snapshot.block.number);
        } else {
            self.expired_at_block = None;
        }
    }

    /// Returns whether a block past the deadline is at confirmation depth.
    fn is_expiry_confirmed(&self, chain: ChainView<'_>) -> bool {
        self.expired_at_block.is_some_and(|block| chain.is_at_confirmation_depth(block))
    }

    /// Moves to [`OperationState::Included`] with `log`, a `Traded` event.
    fn apply_fill(&mut self, log: &ChainLog, chain: ChainView<'_>) -> Option<Box<OrderFill>> {
        let is_cost_recorded = mem::replace(&mut self.is_cost_recorded, true);
        let ChainEvent::Traded { amount_in, amount_out, .. } = log.event else { return None };
        let order = self.order()?;
        let trade = self.as_trade()?;
        let fill = Box::new(OrderFill {
            order: order.clone(),
            grant_number: self.call.grant,
            side: if trade.is_exit() { Side::Sell } else { Side::Buy },
            is_protective: self.is_protective(),
            amount_in,
            amount_out,
            value: order.value.mul_div(amount_in.0, trade.max_amount_in.0),
            extent: order.classify_fill(amount_in),
            block: log.block,
            transaction: log.transaction,
            gas_cost: self.sum_gas_costs(chain.logs),
            is_cost_recorded,
            is_correction: !self.is_in_flight(),
        });
        self.state = OperationState::Included { fill: Box::new(log.clone()), extent: fill.extent };
        self.reorged_fill = None;
        Some(fill)
    }

    /// Stops resending at the deadline. A protective exit with a nonce gap is dropped too, so that it is replaced.
    fn drop_if_obsolete(&mut self, portfolio: &Portfolio) {
        if portfolio.get_timestamp() >= self.call.deadline {
            self.stop_resending(OperationError::DeadlinePassed);
        } else if self.has_nonce_gap(portfolio) && self.is_protective() {
            self.stop_resending(OperationError::NonceGap);
        }
    }

    fn record_confirmed_revert(&mut self, chain: ChainView<'_>) {
        let final_revert = self
            .iter_executions(chain.logs)
            .find_map(|execution| execution.revert_reason.filter(|_| chain.is_final(execution.block)));
        if let Some(reason) = final_revert {
            self.confirmed_revert = Some(reason.to_owned());
        }
    }

    /// Returns `None` if the operation has failed and the logs are too incomplete to reverse that.
    fn derive_unfilled_state(&self, chain: ChainView<'_>) -> Option<DerivedState> {
        if let Some(reason) = self.find_failure_reason(chain) {
            return Some(DerivedState { state: OperationState::Failed, reason });
        }
        if self.state == OperationState::Failed && !chain.has_complete_logs {
            return None;
        }
        if let Some(reason) = self.find_unknown_reason(chain.portfolio) {
            return Some(DerivedState { state: OperationState::Unknown, reason });
        }
        Some(DerivedState { state: OperationState::Pending, reason: OperationError::Reorged })
    }

    /// Returns why the operation will not be included on the current chain.
    fn find_failure_reason(&self, chain: ChainView<'_>) -> Option<OperationError> {
        let find_unconfirmed_revert = || self.iter_executions(chain.logs).find_map(|execution| execution.revert_reason);
        if let Some(reason) = self.confirmed_revert.as_deref().or_else(find_unconfirmed_revert) {
            return Some(OperationError::Reverted { reason: reason.to_owned() });
        }
        if let Some(reason) = &self.drop_reason
            && !self.submission.is_broadcast()
            && !self.attempts.is_in_progress
        {
            return Some(reason.clone());
        }
        // The remaining reasons assume that the operation has no fill.
        if !chain.has_complete_logs {
            return None;
        }
        let account = &chain.portfolio.snapshot.account;
        if self.as_trade().is_some_and(|trade| account.trade_nonce > trade.trade_nonce) {
            return Some(OperationError::NonceUsed);
        }
        if account.revoked || account.grant != self.call.grant {
            return Some(OperationError::SessionEnded);
        }
        self.is_expiry_confirmed(chain).then_some(OperationError::Expired)
    }

    /// Returns why a broadcast operation is no longer expected to be included promptly.
    fn find_unknown_reason(&self, portfolio: &Portfolio) -> Option<OperationError> {
        if !self.submission.is_broadcast() {
            return None;
        }
        if let Some(reason) = self.drop_reason.as_ref().or(self.submission.get_unknown_reason()) {
            return Some(reason.clone());
        }
        let timeout = MIN_INCLUSION_TIMEOUT.max(INCLUSION_TIMEOUT_BLOCKS * portfolio.mandate().network.block_time);
        (portfolio.get_timestamp() > self.started_at + timeout).then_some(OperationError::InclusionTimeout)
    }

    fn apply_transition(&mut self, derived: DerivedState, chain: ChainView<'_>, updates: &mut Vec<OperationUpdate>) {
        let DerivedState { state, reason } = derived;
        let is_correction = !self.is_in_flight();
        let has_failed = state == OperationState::Failed;
        if let OperationState::Included { fill, .. } = mem::replace(&mut self.state, state) {
            self.reorged_fill = Some(fill);
        }
        let Some(order) = self.order() else {
            if has_failed {
                updates.push(OperationUpdate::RestrictionFailed(reason));
            }
            return;
        };
        updates.push(OperationUpdate::OutcomeChanged(Box::new(OutcomeUpdate {
            is_correction,
            gas_cost: self.sum_gas_costs(chain.logs),
            ..build_outcome_update(order.parent_order.decision, self.get_outcome(), reason.to_string())
        })));
        if has_failed && self.is_protective() {
            updates.push(OperationUpdate::ProtectiveExitFailed {
                asset: order.asset_in.symbol,
                failure_point: self.find_failure_point(chain.logs),
                error: reason,
            });
        }
    }

    fn find_failure_point(&self, logs: &[ChainLog]) -> FailurePoint {
        if !self.submission.is_broadcast() {
            FailurePoint::BeforeBroadcast
        } else if self.iter_executions(logs).next().is_some() {
            FailurePoint::OnChain
        } else {
            FailurePoint::InMempool
        }
    }
}
