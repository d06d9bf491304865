//! Measures one portfolio during a replay, in constant memory. Amounts are in base units.

use std::collections::{BTreeMap, BTreeSet};

use belay_core::{
    Amount, Bps, Seconds, Symbol, Timestamp,
    account::{AssetIndex, BASE_ASSET},
    agent::AgentState,
    mandate::Mandate,
    portfolio::compute_share,
    proposal::Verdict,
    quote::Quote,
    record::{Decision, JournalEntry, JournalRecord},
    risk::{CheckKind, ProposalOrigin},
};
use rust_decimal::Decimal;

use crate::{
    market::SimulatedMarket,
    report::{
        ALL_CHECKS_KEY, BlockedExitStats, Drawdown, EquityPoint, LiquidityStats, PerformanceReport, ReportTimestamp,
        StateChange, WorstDailyReturn,
    },
    scenario::ReplayScenario,
};

const MAX_CURVE_POINTS: u64 = 600;
const MAX_STATE_CHANGES: usize = 50;
const RETURN_DECIMALS: u8 = 8;

/// Accumulates the figures of a [`PerformanceReport`].
pub struct PerformanceTracker<'a> {
    mandate: &'a Mandate,
    equity: EquityTracker,

    trade_count: u64,
    bought_assets: BTreeSet<Symbol>,
    turnover: Amount,
    fees: Amount,
    gas_cost: Amount,
    decision_count: u64,
    escalation_count: u64,
    /// Keyed by the deciding check, which is `None` if every check passed.
    verdict_counts: BTreeMap<Option<CheckKind>, BTreeMap<Verdict, u64>>,
    exit_counts: BTreeMap<String, u64>,
    /// The origin of the latest decision that passed.
    last_trade_origin: Option<ProposalOrigin>,
    state_changes: Vec<StateChange>,

    /// The positions whose exit was blocked at `blocked_sampled_at`.
    blocked_positions: Vec<BlockedPosition>,
    blocked_sampled_at: Timestamp,
    blocked_duration: Seconds,
    /// In whole base tokens.
    blocked_cost: Decimal,
}

struct BlockedPosition {
    asset: AssetIndex,
    balance: Amount,
    value: Amount,
}

/// The drawdown, daily returns, liquidity and curve of a sequence of equity samples.
struct EquityTracker {
    latest: Amount,
    peak: Amount,
    peak_time: Timestamp,
    /// The lowest equity since `peak_time`.
    trough: Amount,
    max_drawdown: Drawdown,
    /// The start of the UTC day being measured.
    day_start: Timestamp,
    day_opening_equity: Amount,
    worst_day: Option<WorstDailyReturn>,
    min_liquidity: Bps,
    liquid_value_sum: Amount,
    equity_sum: Amount,
    curve: Vec<EquitySample>,
    /// The minimum time between two samples of `curve`.
    curve_interval: Seconds,
}

struct EquitySample {
    time: Timestamp,
    equity: Amount,
    liquidity: Bps,
}

impl<'a> PerformanceTracker<'a> {
    pub fn new(mandate: &'a Mandate, scenario: &ReplayScenario) -> Self {
        let start_time = scenario.compute_first_time();
        Self {
            mandate,
            equity: EquityTracker::new(mandate.to_thresholds().capital, start_time, scenario.compute_end_time()),
            trade_count: 0,
            bought_assets: BTreeSet::new(),
            turnover: Amount::ZERO,
            fees: Amount::ZERO,
            gas_cost: Amount::ZERO,
            decision_count: 0,
            escalation_count: 0,
            verdict_counts: BTreeMap::new(),
            exit_counts: BTreeMap::new(),
            last_trade_origin: None,
            state_changes: Vec::new(),
            blocked_positions: Vec::new(),
            blocked_sampled_at: start_time,
            blocked_duration: Seconds::ZERO,
            blocked_cost: Decimal::ZERO,
        }
    }

    pub fn process_record(&mut self, record: &JournalRecord) {
        match &record.entry {
            JournalEntry::Decision(decision) => self.record_decision(decision),
            JournalEntry::StateChanged { reason, .. } if self.state_changes.len() < MAX_STATE_CHANGES => {
                let time = ReportTimestamp(record.time);
                self.state_changes.push(StateChange { time, state: record.state, reason: reason.clone() });
            }
            _ => {}
        }
    }

    fn record_decision(&mut self, decision: &Decision) {
        self.decision_count += 1;
        let verdict = decision.result.verdict;
        if decision.input.proposal.action.is_some() {
            let deciding_check = decision.result.find_deciding_check().map(|check| check.kind);
            *self.verdict_counts.entry(deciding_check).or_default().entry(verdict).or_default() += 1;
            self.escalation_count += u64::from(verdict == Verdict::Escalate);
        }
        if verdict == Verdict::Pass {
            self.last_trade_origin = Some(decision.input.origin.clone());
        }
    }

    pub fn record_trade(&mut self, market: &SimulatedMarket, asset_in: AssetIndex, asset_out: AssetIndex, fill: Quote) {
        let value_in = market.compute_value(asset_in, fill.amount_in);
        let value_out = market.compute_value(asset_out, fill.amount_out);
        self.trade_count += 1;
        self.turnover = self.turnover + value_in;
        self.fees = self.fees + value_in.saturating_sub(value_out);
        if asset_out == BASE_ASSET {
            let trigger = match &self.last_trade_origin {
                Some(ProposalOrigin::ProtectiveExit(reason)) => reason.to_string(),
                _ => "planner".into(),
            };
            *self.exit_counts.entry(trigger).or_default() += 1;
        } else {
            self.bought_assets.insert(self.mandate.assets[asset_out].symbol);
        }
    }

    pub fn record_gas_cost(&mut self, value: Amount) {
        self.gas_cost = self.gas_cost + value;
    }

    /// Adds the time and the loss since the previous call to the exits that were blocked then, and records the
    /// exits that are blocked now.
    pub fn track_blocked_exits(
        &mut self,
        market: &SimulatedMarket,
        agent_state: &AgentState,
        get_balance: impl Fn(AssetIndex) -> Amount,
    ) {
        if !self.blocked_positions.is_empty() {
            self.blocked_duration += market.now() - self.blocked_sampled_at;
            for position in &self.blocked_positions {
                let current_value = market.compute_value(position.asset, position.balance);
                self.blocked_cost += self.to_base_decimal(position.value) - self.to_base_decimal(current_value);
            }
            self.blocked_positions.clear();
        }
        self.blocked_sampled_at = market.now();
        for position in agent_state.positions() {
            if position.exit_blocker().is_some()
                && let Some(asset) = self.mandate.find_asset_index(position.symbol().as_str())
            {
                let balance = get_balance(asset);
                let value = market.compute_value(asset, balance);
                self.blocked_positions.push(BlockedPosition { asset, balance, value });
            }
        }
    }

    pub fn sample_equity(&mut self, market: &SimulatedMarket, get_balance: impl Fn(AssetIndex) -> Amount) {
        let mut equity = Amount::ZERO;
        let mut liquid_value = Amount::ZERO;
        for asset in 0..self.mandate.assets.len() {
            let position_value = market.compute_value(asset, get_balance(asset));
            equity = equity + position_value;
            liquid_value = liquid_value + market.compute_liquid_value(asset, position_value);
        }
        self.equity.record_sample(market.now(), equity, liquid_value);
    }

    fn to_base_decimal(&self, value: Amount) -> Decimal {
        value.to_decimal(self.mandate.assets[BASE_ASSET].decimals).normalize()
    }

    /// Returns the measured figures. Breaches, near misses, planner failures and the final state are left empty.
    pub fn into_report(mut self, name: String, market: &SimulatedMarket) -> PerformanceReport {
        self.equity.close_period(market.now());
        let capital = self.mandate.to_thresholds().capital;
        let final_equity = self.to_base_decimal(self.equity.latest);
        let format_check = |check: Option<CheckKind>| check.map_or(ALL_CHECKS_KEY.into(), |kind| kind.to_string());
        let to_point = |sample: &EquitySample| EquityPoint {
            time: sample.time,
            equity: self.to_base_decimal(sample.equity),
            liquidity: sample.liquidity.to_fraction(),
        };
        PerformanceReport {
            name,
            final_equity,
            final_equity_usd: final_equity.saturating_mul(market.get_base_price().to_decimal()).round_dp(6).normalize(),
            net_return: compute_return(capital, self.equity.latest.saturating_sub(self.gas_cost)),
            drawdown: self.equity.max_drawdown,
            worst_day: self.equity.worst_day.unwrap_or_default(),
            liquidity: self.equity.compute_liquidity_stats(),
            trade_count: self.trade_count,
            turnover: self.to_base_decimal(self.turnover),
            fees: self.to_base_decimal(self.fees),
            gas_cost: self.to_base_decimal(self.gas_cost),
            decision_count: self.decision_count,
            escalation_count: self.escalation_count,
            blocked_exits: BlockedExitStats {
                duration: self.blocked_duration,
                cost: self.blocked_cost.normalize(),
                remaining_value: self
                    .to_base_decimal(self.blocked_positions.iter().map(|position| position.value).sum()),
            },
            equity_curve: self.equity.curve.iter().map(to_point).collect(),
            verdict_counts: self
                .verdict_counts
                .into_iter()
                .map(|(check, counts)| (format_check(check), counts))
                .collect(),
            bought_assets: self.bought_assets,
            exit_counts: self.exit_counts,
            state_changes: self.state_changes,
            ..PerformanceReport::default()
        }
    }
}

impl EquityTracker {
    fn new(capital: Amount, start_time: Timestamp, end_time: Timestamp) -> Self {
        Self {
            latest: capital,
            peak: capital,
            peak_time: start_time,
            trough: capital,
            max_drawdown: Drawdown {
                depth: Decimal::ZERO,
                peak_time: ReportTimestamp(start_time),
                trough_time: ReportTimestamp(start_time),
            },
            day_start: truncate_to_day(start_time),
            day_opening_equity: capital,
            worst_day: None,
            min_liquidity: Bps::ONE,
            liquid_value_sum: Amount::ZERO,
            equity_sum: Amount::ZERO,
            curve: vec![EquitySample { time: start_time, equity: capital, liquidity: Bps::ONE }],
            curve_interval: (end_time - start_time) / MAX_CURVE_POINTS + Seconds(1),
        }
    }

    fn record_sample(&mut self, time: Timestamp, equity: Amount, liquid_value: Amount) {
        // A sample at midnight belongs to the previous day.
        if time > self.day_start + Seconds::DAY {
            self.close_day();
            self.day_start = truncate_to_day(time - Seconds(1));
            self.day_opening_equity = self.latest;
        }
        self.latest = equity;
        self.update_drawdown(time, equity);

        let liquidity = if liquid_value < equity { compute_share(liquid_value, equity) } else { Bps::ONE };
        self.min_liquidity = self.min_liquidity.min(liquidity);
        self.liquid_value_sum = self.liquid_value_sum + liquid_value;
        self.equity_sum = self.equity_sum + equity;
        if self.curve.last().is_none_or(|previous| time >= previous.time + self.curve_interval) {
            self.curve.push(EquitySample { time, equity, liquidity });
        }
    }

    fn update_drawdown(&mut self, time: Timestamp, equity: Amount) {
        if equity >= self.peak {
            self.peak = equity;
            self.peak_time = time;
            self.trough = equity;
        } else if equity < self.trough {
            self.trough = equity;
            let depth = -compute_return(self.peak, equity);
            if depth > self.max_drawdown.depth {
                self.max_drawdown =
                    Drawdown { depth, peak_time: ReportTimestamp(self.peak_time), trough_time: ReportTimestamp(time) };
            }
        }
    }

    fn close_day(&mut self) {
        let daily_return = compute_return(self.day_opening_equity, self.latest);
        if self.worst_day.is_none_or(|worst| daily_return < worst.daily_return) {
            self.worst_day = Some(WorstDailyReturn { daily_return, day: ReportTimestamp(self.day_start) });
        }
    }

    /// Closes the last day, and extends the curve to `end_time`.
    fn close_period(&mut self, end_time: Timestamp) {
        self.close_day();
        let liquidity = self.curve.last().map_or(Bps::ONE, |sample| sample.liquidity);
        self.curve.push(EquitySample { time: end_time, equity: self.latest, liquidity });
    }

    fn compute_liquidity_stats(&self) -> LiquidityStats {
        LiquidityStats {
            minimum: self.min_liquidity.to_fraction().normalize(),
            average: compute_share(self.liquid_value_sum, self.equity_sum).to_fraction().normalize(),
        }
    }
}

fn truncate_to_day(time: Timestamp) -> Timestamp {
    time - time % Seconds::DAY
}

/// Returns the fractional change from `start_value` to `end_value`, or zero if `start_value` is zero.
fn compute_return(start_value: Amount, end_value: Amount) -> Decimal {
    if start_value.is_zero() {
        return Decimal::ZERO;
    }
    let ratio = end_value.mul_div(10u128.pow(RETURN_DECIMALS.into()), start_value.0).to_decimal(RETURN_DECIMALS);
    (ratio - Decimal::ONE).normalize()
}
