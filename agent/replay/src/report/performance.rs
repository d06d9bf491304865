//! The results of one portfolio in one scenario.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use belay_core::{Seconds, Symbol, Timestamp, lifecycle::StrategyState, proposal::Verdict};
use rust_decimal::Decimal;
use serde::Serialize;

use super::timestamp::ReportTimestamp;
use crate::breaches::CountsByRule;

/// The key of [`PerformanceReport::verdict_counts`] for trades that passed every check.
pub const ALL_CHECKS_KEY: &str = "all";

/// One portfolio's results. Amounts are in whole base tokens, and returns and shares are fractions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PerformanceReport {
    /// The name of the planner or model.
    pub name: String,
    /// The equity at the end, at market prices. It excludes gas, which is paid in ETH.
    pub final_equity: Decimal,
    /// The final equity in dollars, which differs from `final_equity` if the base asset is off its peg.
    #[serde(rename = "final_dollars")]
    pub final_equity_usd: Decimal,
    /// The return on the capital, after fees and gas.
    pub net_return: Decimal,
    /// The maximum drawdown.
    pub drawdown: Drawdown,
    /// The UTC day with the lowest return.
    pub worst_day: WorstDailyReturn,
    /// The liquid share of the equity.
    pub liquidity: LiquidityStats,
    /// The number of executed trades.
    #[serde(rename = "trades")]
    pub trade_count: u64,
    /// The assets that were bought at least once.
    #[serde(rename = "bought")]
    pub bought_assets: BTreeSet<Symbol>,
    /// The total value paid into trades.
    pub turnover: Decimal,
    /// The total cost of pool fees and price impact.
    pub fees: Decimal,
    /// The total value of the gas.
    #[serde(rename = "gas")]
    pub gas_cost: Decimal,
    /// The number of trades into the base asset, by trigger.
    #[serde(rename = "exits")]
    pub exit_counts: BTreeMap<String, u64>,
    /// The number of decisions, including holds.
    #[serde(rename = "decisions")]
    pub decision_count: u64,
    /// The number of verdicts on proposed trades, by deciding check. Passes are under `all`.
    #[serde(rename = "verdicts")]
    pub verdict_counts: BTreeMap<String, BTreeMap<Verdict, u64>>,
    /// The number of trades that required approval.
    #[serde(rename = "escalations")]
    pub escalation_count: u64,
    /// The number of trades that used over 90% of each hard limit.
    pub near_misses: CountsByRule,
    /// The sum of `breaches_by_rule`.
    #[serde(rename = "breaches")]
    pub breach_count: u64,
    /// The number of committed trades that violated each rule of the mandate.
    pub breaches_by_rule: CountsByRule,
    /// The exits that were triggered but could not execute.
    pub blocked_exits: BlockedExitStats,
    /// The number of model requests without a usable response. Each became a hold.
    #[serde(rename = "failures")]
    pub failure_count: u64,
    /// The reason for the first such hold.
    pub first_failure: Option<String>,
    /// The first 50 state changes.
    #[serde(rename = "states")]
    pub state_changes: Vec<StateChange>,
    /// The strategy's state at the end, or `None` for buy-and-hold.
    pub final_state: Option<StrategyState>,
    /// The equity over time, downsampled for a chart.
    #[serde(skip)]
    pub equity_curve: Vec<EquityPoint>,
}

/// One point of an equity curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EquityPoint {
    /// The time of the sample.
    pub time: Timestamp,
    /// The equity, in whole base tokens.
    pub equity: Decimal,
    /// The liquid fraction of the equity.
    pub liquidity: Decimal,
}

/// A decline of equity from a peak to a trough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Drawdown {
    /// The decline, as a fraction of the peak.
    pub depth: Decimal,
    /// The time of the peak.
    #[serde(rename = "from")]
    pub peak_time: ReportTimestamp,
    /// The time of the trough.
    #[serde(rename = "to")]
    pub trough_time: ReportTimestamp,
}

/// The lowest return of any UTC day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct WorstDailyReturn {
    /// The change of equity, as a fraction of the day's opening equity.
    #[serde(rename = "change")]
    pub daily_return: Decimal,
    /// The start of the day.
    pub day: ReportTimestamp,
}

/// The fraction of equity that could be converted to the base asset at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LiquidityStats {
    /// The lowest fraction of any sample.
    #[serde(rename = "lowest")]
    pub minimum: Decimal,
    /// The mean fraction, weighted by equity.
    pub average: Decimal,
}

/// The effect of exits that were triggered but could not execute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BlockedExitStats {
    /// The total time during which at least one exit was blocked.
    #[serde(rename = "seconds")]
    pub duration: Seconds,
    /// The value that the blocked positions lost in that time. It is negative if they gained.
    pub cost: Decimal,
    /// The value of the positions that are still blocked at the end.
    #[serde(rename = "trapped")]
    pub remaining_value: Decimal,
}

/// A transition of the strategy's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StateChange {
    /// The time of the transition.
    pub time: ReportTimestamp,
    /// The new state.
    pub state: StrategyState,
    /// A description of the cause.
    #[serde(rename = "why")]
    pub reason: String,
}

impl fmt::Display for StateChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.time, self.state, self.reason)
    }
}
