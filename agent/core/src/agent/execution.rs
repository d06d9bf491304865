//! Connects the order tracker to the driver and the chain: submits operations, records the account's logs, and applies
//! fills and failures to the other components.

use alloy_primitives::B256;

use super::{
    Agent,
    messages::{AgentEffect, RunMode, SignerLocation, SubmissionResult},
    state::{
        event_cursor::TradeCountStatus,
        history::RecentTrade,
        operation::{RetryContext, TrackedOperation},
        operation_updates::{OperationUpdate, OrderFill, build_outcome_update},
        order::PlacedOrder,
        positions::BlockedExitCause,
    },
};
use crate::{
    DecisionId, OperationId,
    account::SessionAction,
    chain_log::{ChainEvent, ChainLog},
    failure::{ChainReadError, SubmissionError, SubmissionStage},
    lifecycle::ActionKind,
    portfolio::Portfolio,
    record::{AlertKind, Fill, JournalEntry, OutcomeUpdate},
};

impl Agent {
    /// Starts an operation that replaces any in flight. `order` is `None` for a restriction.
    pub(super) fn start_operation(
        &mut self,
        portfolio: &Portfolio,
        action: SessionAction,
        order: Option<Box<PlacedOrder>>,
    ) {
        self.proposals.cancel_quote();
        self.effects.push(self.state.orders.start_operation(portfolio, action, order));
    }

    pub(super) fn resend_due_operation(&mut self, portfolio: &Portfolio) {
        let Some(operation) = self.state.orders.find_due_resend(portfolio) else { return };
        let id = operation.id();
        if self.is_send_allowed(operation) {
            self.effects.extend(self.state.orders.resend_operation(id, portfolio.snapshot.block.number));
        } else {
            let error = self.build_cancellation_error();
            self.state.orders.drop_operation(id, error.into());
        }
    }

    /// Records the signature, and sends it if the operation is still active and allowed.
    pub(super) fn handle_signature(&mut self, id: OperationId, decision_id: DecisionId, hash: B256) {
        let Some(operation) = self.state.orders.find_operation(id) else { return };
        let should_send = operation.is_active() && self.is_send_allowed(operation);
        let Some(entry) = self.state.orders.add_signature(id, decision_id, hash) else { return };
        self.record_entry(entry);
        if should_send {
            self.effects.push(AgentEffect::Send { operation: id });
        } else {
            self.handle_submission_result(id, SubmissionResult::Rejected(self.build_cancellation_error()));
        }
    }

    pub(super) fn handle_submission_result(&mut self, id: OperationId, result: SubmissionResult) {
        let Some(operation) = self.state.orders.find_operation(id) else { return };
        let context =
            RetryContext { is_send_allowed: self.is_send_allowed(operation), latest_block: self.get_latest_block() };
        if let Some(retry_effect) = self.state.orders.apply_submission_result(id, result, context) {
            self.effects.push(retry_effect);
        } else if let Some(portfolio) = self.portfolio.clone() {
            self.reconcile_operations(&portfolio);
        }
    }

    fn is_send_allowed(&self, operation: &TrackedOperation) -> bool {
        let action_kind = operation.get_action_kind();
        self.run_mode >= RunMode::Execute
            && !self.is_buying_exiting_asset(operation)
            && self.state.strategy_state.is_action_allowed(action_kind)
            && (action_kind == ActionKind::ProtectiveExit || !self.state.is_paused())
    }

    /// Returns whether `operation` buys an asset that a protective exit must sell.
    fn is_buying_exiting_asset(&self, operation: &TrackedOperation) -> bool {
        let Some(portfolio) = self.portfolio() else { return false };
        let Some(trade) = operation.as_trade() else { return false };
        // A trade's asset indices are valid only under its own grant.
        let is_current_grant = operation.call().grant == portfolio.session.grant.number;
        !trade.is_exit() && is_current_grant && self.find_exit_reason(portfolio, trade.asset_out).is_some()
    }

    fn build_cancellation_error(&self) -> SubmissionError {
        SubmissionError::new(
            SubmissionStage::Submit,
            format_args!("it was no longer allowed; the strategy is {}", self.state.strategy_state),
        )
    }

    /// Records how `logs` differ from the previous read, updates the operations, and advances the event cursor.
    pub(super) fn reconcile_logs(&mut self, portfolio: &Portfolio, mut logs: Vec<ChainLog>) {
        self.state.event_cursor.clear_read_outage();
        self.state.drawdown.mark_peak_verified();
        logs.retain(|log| log.block >= self.state.event_cursor.next_block());
        match self.state.event_cursor.check_trade_count(portfolio, &logs) {
            TradeCountStatus::Consistent => {}
            TradeCountStatus::TransientMismatch => {
                self.reconcile_operations(portfolio);
                return;
            }
            TradeCountStatus::PersistentMismatch(error) => self.state.controls.require_manual_intervention(error),
        }
        let previous_logs = self.state.event_cursor.take_unconfirmed_logs();
        if previous_logs != logs {
            self.record_log_changes(&previous_logs, &logs);
        }
        self.state.event_cursor.set_unconfirmed_logs(logs);
        self.reconcile_operations(portfolio);
        self.state.event_cursor.advance_past_confirmed(portfolio);
    }

    /// Updates the operations from a snapshot whose logs could not be read.
    pub(super) fn reconcile_without_logs(&mut self, portfolio: &Portfolio, error: ChainReadError) {
        self.state.event_cursor.record_read_failure(error, portfolio.get_timestamp());
        for lot in self.state.orders.infer_unlogged_purchases(portfolio.snapshot.account.trade_nonce) {
            self.state.positions.add_lot(portfolio, lot);
        }
        self.reconcile_operations(portfolio);
    }

    fn record_log_changes(&mut self, previous_logs: &[ChainLog], logs: &[ChainLog]) {
        for reorged in previous_logs.iter().filter(|log| !logs.contains(log)) {
            self.record_entry(JournalEntry::Reorged(Box::new(reorged.clone())));
        }
        let last_grant_index = logs.iter().rposition(|log| matches!(log.event, ChainEvent::Granted { .. }));
        for (index, log) in logs.iter().enumerate().filter(|(_, log)| !previous_logs.contains(log)) {
            self.record_entry(JournalEntry::Chain(Box::new(log.clone())));
            match log.event {
                ChainEvent::Traded { .. } if self.is_unrecorded_trade(&log.event) => {
                    // A trade that precedes the latest grant used the previous session's key.
                    if last_grant_index.is_none_or(|grant_index| grant_index < index) {
                        self.state.controls.mark_key_compromised();
                    }
                    self.record_unrecorded_trade_alert(log.transaction);
                }
                ChainEvent::Resumed => {
                    self.state.controls.clear_halt();
                    self.state.drawdown.reset_peak();
                    self.state.trades.clear_oversize_orders();
                }
                // The owner may have withdrawn everything since, and the next grant starts from the balance then.
                ChainEvent::Revoked => self.state.drawdown.reset_peak(),
                _ => {}
            }
        }
        self.request_holdings_record();
    }

    fn is_unrecorded_trade(&self, event: &ChainEvent) -> bool {
        self.signer_location == SignerLocation::Local && !self.state.orders.is_own_fill(event)
    }

    fn reconcile_operations(&mut self, portfolio: &Portfolio) {
        for update in self.state.orders.reconcile_operations(portfolio, &self.state.event_cursor) {
            match update {
                OperationUpdate::Filled(fill) => self.record_fill(portfolio, &fill),
                OperationUpdate::FillReorged(decision) => self.state.trades.remove_trade(decision),
                OperationUpdate::OutcomeChanged(update) => self.record_outcome(update),
                OperationUpdate::ProtectiveExitFailed { asset, failure_point, error } => {
                    self.state.positions.get_or_insert_position(asset).schedule_exit_retry(portfolio, failure_point);
                    self.raise_blocked_exit_alert(
                        asset,
                        BlockedExitCause::OperationFailure,
                        format_args!("failed and will be tried again: {error}"),
                    );
                }
                OperationUpdate::RestrictionFailed(error) => self.raise_alert(
                    AlertKind::ManualIntervention,
                    format_args!("the session could not be restricted on-chain: {error}"),
                ),
            }
        }
    }

    fn record_fill(&mut self, portfolio: &Portfolio, fill: &OrderFill) {
        let order = &fill.order;
        let decision = order.parent_order.decision;
        self.state.trades.record_trade(RecentTrade {
            decision,
            executed_at: portfolio.get_timestamp(),
            asset: fill.get_position_asset().symbol,
            side: fill.side,
            value: fill.value,
            is_protective: fill.is_protective,
        });
        self.state.positions.apply_fill(portfolio, fill);
        self.record_outcome(Box::new(OutcomeUpdate {
            is_correction: fill.is_correction,
            gas_cost: fill.gas_cost,
            fill: Some(Fill {
                block: fill.block,
                transaction: fill.transaction,
                asset_in: order.asset_in.symbol,
                amount_in: order.asset_in.to_decimal(fill.amount_in).normalize(),
                asset_out: order.asset_out.symbol,
                amount_out: order.asset_out.to_decimal(fill.amount_out).normalize(),
                holdings_after: portfolio.to_holdings(),
            }),
            ..build_outcome_update(decision, fill.extent.to_outcome(), String::new())
        }));
    }

    pub(super) fn record_outcome(&mut self, update: Box<OutcomeUpdate>) {
        self.state.decisions.set_outcome(update.decision, update.outcome);
        self.record_entry(JournalEntry::OutcomeUpdate(update));
    }
}
