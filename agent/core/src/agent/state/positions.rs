//! Per-asset state: the average cost, stops, triggered exits and their retries.

use std::cmp::Reverse;

use rust_decimal::Decimal;

use super::{
    operation_updates::{FailurePoint, OrderFill, PurchaseLot},
    order::ParentOrder,
};
use crate::{
    Bps, Seconds, Symbol, Timestamp,
    account::{AssetIndex, BASE_ASSET},
    mandate::{AssetConfig, Mandate},
    portfolio::Portfolio,
    proposal::{ProposalIntent, Side, StrategyAction},
    risk::{CheckKind, ExitReason},
};

/// From this many consecutive failures on, an exit's retry delay doubles each time, up to [`MAX_BACKOFF_DELAY`].
const MAX_IMMEDIATE_ATTEMPTS: u32 = 3;
const MAX_BACKOFF_DELAY: Seconds = Seconds(30);
const AVERAGE_COST_SIGNIFICANT_DIGITS: u32 = 12;

/// A risk check that prevents an exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitBlocker {
    /// The check that held or rejected the latest attempt.
    pub check: CheckKind,
    /// When any check first prevented the exit.
    pub since: Timestamp,
}

/// Why an exit has not completed, for deduplicating alerts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockedExitCause {
    Check(CheckKind),
    OperationFailure,
}

/// When a position's exit or remainder may be evaluated next. Not stored.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RetrySchedule {
    last_attempt_block: Option<u64>,
    /// Consecutive protective exits that passed every check and then failed.
    failure_count: u32,
    /// The first block for the next protective exit.
    retry_at_block: u64,
}

/// What the agent tracks for one asset. The balance is in the snapshot.
#[derive(Clone, Debug)]
pub struct Position {
    pub(super) symbol: Symbol,
    /// The average price paid, in whole base tokens.
    pub(super) average_cost: Option<Decimal>,
    /// The highest stop-loss price of the admitted proposals. The mandate's is computed from `average_cost`.
    pub(super) stop_loss: Option<Decimal>,
    /// The lowest take-profit price of the admitted proposals. The mandate's is computed from `average_cost`.
    pub(super) take_profit: Option<Decimal>,
    pub(super) exit_reason: Option<ExitReason>,
    pub(super) exit_blocker: Option<ExitBlocker>,
    /// The causes for which a blocked-exit alert has been recorded.
    pub(super) alerted_causes: Vec<BlockedExitCause>,
    /// The unfilled part of a proposal.
    pub(super) remainder: Option<ParentOrder>,
    /// After a denial, only an operator's proposal for this asset may escalate before this time.
    pub(super) denied_until: Timestamp,
    pub(super) retry_schedule: RetrySchedule,
}

impl Position {
    fn new(symbol: Symbol) -> Self {
        Self {
            symbol,
            average_cost: None,
            stop_loss: None,
            take_profit: None,
            exit_reason: None,
            exit_blocker: None,
            alerted_causes: Vec::new(),
            remainder: None,
            denied_until: Timestamp::EPOCH,
            retry_schedule: RetrySchedule::default(),
        }
    }

    /// Returns the asset's symbol.
    pub fn symbol(&self) -> Symbol {
        self.symbol
    }

    /// Returns the stop or market limit that triggered. It remains until the position is closed, whatever the price.
    pub fn exit_reason(&self) -> Option<ExitReason> {
        self.exit_reason
    }

    /// Returns the risk check that currently prevents an exit.
    pub fn exit_blocker(&self) -> Option<ExitBlocker> {
        self.exit_blocker
    }

    /// Returns the higher of the stop-loss prices from `config` and from admitted proposals.
    pub fn compute_stop_loss_price(&self, config: &AssetConfig) -> Option<Decimal> {
        let mandate_price = config.stop_loss.and_then(|loss| self.scale_cost(loss.to_complement().to_fraction()));
        mandate_price.into_iter().chain(self.stop_loss).max()
    }

    /// Returns the lower of the take-profit prices from `config` and from admitted proposals.
    pub fn compute_take_profit_price(&self, config: &AssetConfig) -> Option<Decimal> {
        let to_factor = |gain: Bps| Decimal::ONE + gain.to_fraction();
        let mandate_price = config.take_profit.and_then(|gain| self.scale_cost(to_factor(gain)));
        mandate_price.into_iter().chain(self.take_profit).min()
    }

    fn scale_cost(&self, factor: Decimal) -> Option<Decimal> {
        self.average_cost?.checked_mul(factor)
    }

    pub(crate) fn is_escalation_denied(&self, now: Timestamp) -> bool {
        now < self.denied_until
    }

    pub(crate) fn deny_escalation_until(&mut self, time: Timestamp) {
        self.denied_until = time;
    }

    /// Applies an admitted proposal: discards the remainder of an earlier one and adopts the stops of `action`.
    pub(crate) fn admit_action(&mut self, action: Option<&StrategyAction>) {
        self.remainder = None;
        self.merge_exit_prices(action);
    }

    /// A proposal can tighten a stop and never loosen one.
    fn merge_exit_prices(&mut self, action: Option<&StrategyAction>) {
        let Some(action) = action else { return };
        self.stop_loss = self.stop_loss.max(action.stop_loss);
        self.take_profit = self.take_profit.into_iter().chain(action.take_profit).min();
    }

    /// Stops working on a partly filled proposal.
    pub(crate) fn discard_remainder(&mut self) {
        self.remainder = None;
        self.exit_blocker = None;
    }

    pub(crate) fn clear_exit_blocker(&mut self) {
        self.exit_blocker = None;
    }

    /// Records that `check` prevented the exit. Returns whether the same check prevented the previous attempt.
    pub(crate) fn record_exit_blocker(&mut self, check: CheckKind, now: Timestamp, latest_block: Option<u64>) -> bool {
        // If a quote takes longer than a block, the exit would be due again immediately and starve all other work.
        self.retry_schedule.last_attempt_block = latest_block;
        let previous = self.exit_blocker;
        self.exit_blocker = Some(ExitBlocker { check, since: previous.map_or(now, |blocker| blocker.since) });
        previous == self.exit_blocker
    }

    /// Marks `cause` as alerted. Returns whether it is new.
    pub(crate) fn mark_alerted(&mut self, cause: BlockedExitCause) -> bool {
        let is_new = !self.alerted_causes.contains(&cause);
        if is_new {
            self.alerted_causes.push(cause);
        }
        is_new
    }

    pub(crate) fn clear_alerted_causes(&mut self) {
        self.alerted_causes.clear();
    }

    /// Delays the next protective exit after a failure, because each failure costs a record and possibly gas that the
    /// successful exit will need.
    pub(crate) fn schedule_exit_retry(&mut self, portfolio: &Portfolio, failure_point: FailurePoint) {
        let min_delay_blocks = match failure_point {
            // An immediate retry on a slow node would starve the halt.
            FailurePoint::BeforeBroadcast => 1,
            FailurePoint::InMempool => return,
            FailurePoint::OnChain => 0,
        };
        let schedule = &mut self.retry_schedule;
        schedule.failure_count += 1;
        let backoff_blocks = match schedule.failure_count.checked_sub(MAX_IMMEDIATE_ATTEMPTS) {
            Some(excess_count) => 2u64.saturating_pow(excess_count + 1),
            None => 0,
        };
        let max_delay_blocks = MAX_BACKOFF_DELAY / portfolio.mandate().network.block_time.max(Seconds(1));
        let delay_blocks = backoff_blocks.min(max_delay_blocks).max(min_delay_blocks);
        schedule.retry_at_block = portfolio.snapshot.block.number + delay_blocks;
    }

    /// Averages `lot` into the cost. `portfolio` already contains the purchase.
    fn add_lot(&mut self, portfolio: &Portfolio, lot: PurchaseLot) {
        if let Some(average_cost) = self.compute_average_cost(portfolio, lot) {
            self.average_cost = Some(average_cost);
        }
    }

    fn compute_average_cost(&self, portfolio: &Portfolio, lot: PurchaseLot) -> Option<Decimal> {
        let asset = portfolio.mandate().find_asset_index(self.symbol.as_str())?;
        let earlier_balance = portfolio.get_balance(asset)?.saturating_sub(lot.quantity);
        // A balance without a known cost does not count in the average.
        let earlier_quantity =
            if self.average_cost.is_some() { portfolio.to_decimal(asset, earlier_balance) } else { Decimal::ZERO };
        let earlier_cost = earlier_quantity.checked_mul(self.average_cost.unwrap_or(Decimal::ZERO))?;
        let total_cost = earlier_cost.checked_add(portfolio.to_decimal(BASE_ASSET, lot.cost))?;
        let total_quantity = earlier_quantity.checked_add(portfolio.to_decimal(asset, lot.quantity))?;
        total_cost.checked_div(total_quantity)?.round_sf(AVERAGE_COST_SIGNIFICANT_DIGITS)
    }

    fn find_exit_trigger(&self, portfolio: &Portfolio, asset: AssetIndex) -> Option<ExitReason> {
        if is_at_utilisation_limit(portfolio, asset) {
            return Some(ExitReason::MarketLimit);
        }
        let config = portfolio.get_asset_config(asset);
        let stop_loss = self.compute_stop_loss_price(config);
        let take_profit = self.compute_take_profit_price(config);
        if stop_loss.is_none() && take_profit.is_none() {
            return None;
        }
        let mark_price = portfolio.compute_mark_price(asset)?;
        if stop_loss.is_some_and(|stop_loss| mark_price <= stop_loss) {
            return Some(ExitReason::StopLoss);
        }
        take_profit.is_some_and(|take_profit| mark_price >= take_profit).then_some(ExitReason::TakeProfit)
    }
}

/// Returns whether the lending market of `asset` has reached the mandate's `max_utilisation`.
pub(crate) fn is_at_utilisation_limit(portfolio: &Portfolio, asset: AssetIndex) -> bool {
    let Some(config) = &portfolio.get_asset_config(asset).market else { return false };
    let utilisation = portfolio.get_market(asset).and_then(|market| market.utilisation);
    utilisation.is_some_and(|utilisation| utilisation >= config.max_utilisation)
}

/// A position that must be sold now.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DueExit {
    pub asset: AssetIndex,
    pub reason: ExitReason,
}

/// The positions, keyed by symbol because a later grant may list its assets differently.
#[derive(Clone, Debug, Default)]
pub(crate) struct PositionTracker {
    pub(super) positions: Vec<Position>,
}

impl PositionTracker {
    pub fn as_slice(&self) -> &[Position] {
        &self.positions
    }

    pub fn find_position(&self, symbol: Symbol) -> Option<&Position> {
        self.positions.iter().find(|position| position.symbol == symbol)
    }

    pub fn get_or_insert_position(&mut self, symbol: Symbol) -> &mut Position {
        let index = self.positions.iter().position(|position| position.symbol == symbol).unwrap_or_else(|| {
            self.positions.push(Position::new(symbol));
            self.positions.len() - 1
        });
        &mut self.positions[index]
    }

    /// Discards assets that `mandate` does not list, the remainders of purchases, and the state of exit retries.
    pub fn begin_session(&mut self, mandate: &Mandate) {
        self.positions.retain(|position| mandate.find_asset_index(position.symbol.as_str()).is_some());
        for position in &mut self.positions {
            // An exit that only the previous session's expiry required is over. Any other is recorded as blocked again.
            position.exit_blocker = None;
            position.retry_schedule.failure_count = 0;
            position.retry_schedule.retry_at_block = 0;
            position.remainder.take_if(|remainder| remainder.proposal.get_intent() != ProposalIntent::Reduce);
        }
    }

    /// Checks the exit triggers of each held position, and resets each closed one.
    ///
    /// A closed position is kept while `has_unconfirmed_change` is true for it: its stops must survive a late purchase
    /// and the reorg of a sale.
    pub fn update_positions(&mut self, portfolio: &Portfolio, has_unconfirmed_change: impl Fn(Symbol) -> bool) {
        for asset in portfolio.iter_positions() {
            let symbol = portfolio.get_symbol(asset);
            if portfolio.has_position(asset) {
                let position = self.get_or_insert_position(symbol);
                // A balance that arrived by transfer has no cost, so its stops use the price at first observation.
                position.average_cost = position.average_cost.or_else(|| portfolio.get_oracle_price(asset));
                position.exit_reason = position.exit_reason.or_else(|| position.find_exit_trigger(portfolio, asset));
            } else if !has_unconfirmed_change(symbol) {
                let position = self.get_or_insert_position(symbol);
                *position = Position { denied_until: position.denied_until, ..Position::new(symbol) };
            }
        }
    }

    /// Averages `lot` into its position's cost. `portfolio` already contains the purchase.
    pub fn add_lot(&mut self, portfolio: &Portfolio, lot: PurchaseLot) {
        self.get_or_insert_position(lot.asset).add_lot(portfolio, lot);
    }

    /// Updates the cost, the stops and the remainder of the position that `fill` changed.
    pub fn apply_fill(&mut self, portfolio: &Portfolio, fill: &OrderFill) {
        let asset = fill.get_position_asset().symbol;
        let position = self.get_or_insert_position(asset);
        position.retry_schedule.failure_count = 0;
        if fill.side == Side::Buy && !fill.is_cost_recorded {
            position.add_lot(portfolio, PurchaseLot { asset, cost: fill.value, quantity: fill.amount_out });
            // If the purchase was recorded as failed before a reorg, its stops were reset with the position.
            position.merge_exit_prices(fill.order.parent_order.proposal.action.as_deref());
        }
        if !fill.is_protective && fill.grant_number == portfolio.session.grant.number {
            position.remainder = fill.order.compute_remainder(fill.amount_in);
        }
    }

    /// Selects the next position to sell, among those for which `find_exit_reason` returns a reason.
    ///
    /// Each position is attempted at most once per block, the least recently attempted and then the largest first, so
    /// that a blocked or sliced exit does not starve the others.
    pub fn select_due_exit(
        &self,
        portfolio: &Portfolio,
        find_exit_reason: impl Fn(AssetIndex) -> Option<ExitReason>,
    ) -> Option<DueExit> {
        let block = portfolio.snapshot.block.number;
        let get_schedule = |asset| {
            let position = self.find_position(portfolio.get_symbol(asset));
            position.map_or_else(RetrySchedule::default, |position| position.retry_schedule)
        };
        portfolio
            .iter_positions()
            .filter_map(|asset| Some(DueExit { asset, reason: find_exit_reason(asset)? }))
            .filter(|exit| {
                let schedule = get_schedule(exit.asset);
                portfolio.has_position(exit.asset)
                    && schedule.last_attempt_block != Some(block)
                    && schedule.retry_at_block <= block
            })
            .min_by_key(|exit| {
                (get_schedule(exit.asset).last_attempt_block, Reverse(portfolio.compute_value(exit.asset)))
            })
    }

    pub fn record_exit_attempt(&mut self, symbol: Symbol, block: u64) {
        self.get_or_insert_position(symbol).retry_schedule.last_attempt_block = Some(block);
    }

    /// Returns the first remainder that satisfies `is_eligible` and whose position has had no attempt at `block`, and
    /// records the attempt.
    pub fn begin_remainder_attempt(
        &mut self,
        block: u64,
        is_eligible: impl Fn(&ParentOrder) -> bool,
    ) -> Option<&ParentOrder> {
        let position = self.positions.iter_mut().find(|position| {
            position.retry_schedule.last_attempt_block != Some(block)
                && position.remainder.as_ref().is_some_and(&is_eligible)
        })?;
        position.retry_schedule.last_attempt_block = Some(block);
        position.remainder.as_ref()
    }
}
