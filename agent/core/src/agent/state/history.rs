//! Recent trades and decisions, for the risk checks and the planner's view.

use std::collections::VecDeque;

use crate::{
    Amount, DecisionNumber, Seconds, Symbol, Timestamp,
    proposal::{DecisionOutcome, Side},
    view::RecentDecision,
};

/// The number of trades that are kept for the median. All trades of the last hour are kept as well.
const RETAINED_TRADE_COUNT: usize = 20;
const MIN_MEDIAN_SAMPLE_COUNT: usize = 5;
const MAX_RECENT_DECISIONS: usize = 10;

/// A filled trade.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RecentTrade {
    pub decision: DecisionNumber,
    pub executed_at: Timestamp,
    pub asset: Symbol,
    pub side: Side,
    /// In base units.
    pub value: Amount,
    pub is_protective: bool,
}

/// Recent fills, oldest first, and recent orders that were rejected as oversize.
#[derive(Clone, Debug, Default)]
pub(crate) struct TradeHistory {
    pub(super) trades: VecDeque<RecentTrade>,
    pub(super) oversize_order_times: Vec<Timestamp>,
}

impl TradeHistory {
    /// Appends `trade`, replacing an earlier fill of the same decision, and evicts trades that are no longer needed.
    pub fn record_trade(&mut self, trade: RecentTrade) {
        self.remove_trade(trade.decision);
        self.trades.push_back(trade);
        while self.trades.len() > RETAINED_TRADE_COUNT
            && self.trades.front().is_some_and(|oldest| !is_within_last_hour(oldest.executed_at, trade.executed_at))
        {
            self.trades.pop_front();
        }
    }

    pub fn remove_trade(&mut self, decision: DecisionNumber) {
        self.trades.retain(|trade| trade.decision != decision);
    }

    pub fn count_hourly_trades(&self, now: Timestamp) -> u32 {
        let trade_count = self.trades.iter().filter(|trade| is_within_last_hour(trade.executed_at, now)).count();
        trade_count.try_into().unwrap_or(u32::MAX)
    }

    /// Returns the median value of the trades that were not protective exits, once there are enough of them.
    pub fn compute_median_value(&self) -> Option<Amount> {
        let mut values: Vec<Amount> =
            self.trades.iter().filter(|trade| !trade.is_protective).map(|trade| trade.value).collect();
        values.sort_unstable();
        (values.len() >= MIN_MEDIAN_SAMPLE_COUNT).then(|| values[values.len() / 2])
    }

    /// Returns the time of the latest trade of `asset`, if its side is the opposite of `side`.
    pub fn find_opposite_trade_time(&self, asset: Symbol, side: Side) -> Option<Timestamp> {
        let latest = self.trades.iter().rfind(|trade| trade.asset == asset)?;
        (latest.side != side).then_some(latest.executed_at)
    }

    /// Records an oversize order at `now`. Returns the number in the last hour, including this one.
    pub fn record_oversize_order(&mut self, now: Timestamp) -> usize {
        self.oversize_order_times.retain(|time| is_within_last_hour(*time, now));
        self.oversize_order_times.push(now);
        self.oversize_order_times.len()
    }

    pub fn clear_oversize_orders(&mut self) {
        self.oversize_order_times.clear();
    }
}

fn is_within_last_hour(time: Timestamp, now: Timestamp) -> bool {
    time + Seconds::HOUR > now
}

/// The decision counter, and the latest decisions that proposed a trade, oldest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct DecisionHistory {
    pub(super) decision_count: DecisionNumber,
    pub(super) recent_decisions: VecDeque<RecentDecision>,
}

impl DecisionHistory {
    pub fn decision_count(&self) -> DecisionNumber {
        self.decision_count
    }

    pub fn list_recent_decisions(&self) -> Vec<RecentDecision> {
        self.recent_decisions.iter().copied().collect()
    }

    /// Raises the counter to `number`. An approved decision keeps its earlier number and leaves the counter unchanged.
    pub fn advance_count(&mut self, number: DecisionNumber) {
        self.decision_count = self.decision_count.max(number);
    }

    /// Appends `decision`, replacing an earlier entry with the same number.
    pub fn record_decision(&mut self, decision: RecentDecision) {
        self.recent_decisions.retain(|earlier| earlier.number != decision.number);
        self.recent_decisions.push_back(decision);
        if self.recent_decisions.len() > MAX_RECENT_DECISIONS {
            self.recent_decisions.pop_front();
        }
    }

    pub fn set_outcome(&mut self, number: DecisionNumber, outcome: DecisionOutcome) {
        if let Some(decision) = self.recent_decisions.iter_mut().find(|decision| decision.number == number) {
            decision.outcome = outcome;
        }
    }
}
