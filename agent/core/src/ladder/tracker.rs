//! Measures one live or paper portfolio from its journal's records.

use rust_decimal::Decimal;

use super::evidence::{PerformanceComparison, PerformanceSummary};
use crate::{
    Amount, Seconds, Timestamp,
    account::BASE_ASSET,
    chain_log::ChainEvent,
    holdings::Holdings,
    lifecycle::StrategyState,
    mandate::Mandate,
    record::{JournalEntry, JournalRecord},
    snapshot::{NATIVE_FEED_DECIMALS, NATIVE_TOKEN_DECIMALS},
};

/// The longest gap between valuations that counts as active time. A running agent records two in this time.
const MAX_VALUATION_INTERVAL: Seconds = Seconds::from_minutes(20);
const PERFORMANCE_DECIMALS: u32 = 6;

/// Accumulates a portfolio's active time, return and liquidity from records in journal order.
pub struct PortfolioTracker<'a> {
    mandate: &'a Mandate,
    /// Earlier valuations are excluded from the return and the liquidity.
    start_time: Timestamp,
    /// The time for which the agent ran and was not paused.
    pub active_duration: Seconds,
    /// Whether the time since the latest valuation may count as active.
    is_running: bool,
    latest_valuation: Option<Valuation>,
    window: Option<MeasurementWindow>,
    /// The capital in the latest session's mandate.
    capital: Option<Decimal>,
    /// The gas token's dollar price at the latest decision.
    native_price: Decimal,
}

struct Valuation {
    time: Timestamp,
    holdings: Holdings,
}

/// The period over which return and liquidity are measured.
#[derive(Default)]
struct MeasurementWindow {
    started_at: Timestamp,
    /// Equity divided by capital at `started_at`. Deposits and withdrawals do not change this ratio.
    initial_equity_ratio: Decimal,
    /// The gas spent, as a share of capital.
    gas_share: Decimal,
    /// The elapsed seconds, each weighted by the liquid share of equity.
    liquid_seconds: Decimal,
    total_seconds: Decimal,
}

impl<'a> PortfolioTracker<'a> {
    /// Creates a tracker that measures performance from the first valuation at or after `start_time`.
    pub fn new(mandate: &'a Mandate, start_time: Timestamp) -> Self {
        Self {
            mandate,
            start_time,
            active_duration: Seconds::ZERO,
            is_running: false,
            latest_valuation: None,
            window: None,
            capital: None,
            native_price: Decimal::ZERO,
        }
    }

    /// Updates the measurements with the journal's next `record`.
    pub fn add_record(&mut self, record: &JournalRecord) {
        let is_stopped = matches!(record.state, StrategyState::Authorised | StrategyState::Paused);
        if is_stopped {
            self.is_running = false;
        }
        match &record.entry {
            JournalEntry::Holdings(holdings) => self.add_valuation(record.time, holdings),
            JournalEntry::Session { mandate, .. } => self.set_capital(mandate.capital),
            JournalEntry::Decision(decision) if let Some(round) = decision.input.snapshot.gas.native_round => {
                self.native_price = round.answer.to_decimal(NATIVE_FEED_DECIMALS);
            }
            JournalEntry::Chain(log) if let ChainEvent::OperationExecuted { gas_cost, .. } = log.event => {
                self.add_gas_cost(gas_cost);
            }
            _ => {}
        }
        if !is_stopped && matches!(record.entry, JournalEntry::Holdings(_) | JournalEntry::StateChanged { .. }) {
            self.is_running = true;
        }
    }

    /// A change of capital invalidates the initial equity ratio, so it restarts the window.
    fn set_capital(&mut self, capital: Decimal) {
        if self.capital.replace(capital).is_some_and(|previous| previous != capital) {
            self.window = None;
        }
    }

    fn add_valuation(&mut self, time: Timestamp, holdings: &Holdings) {
        if let Some(previous) = self.latest_valuation.replace(Valuation { time, holdings: holdings.clone() }) {
            let elapsed = time.saturating_duration_since(previous.time);
            let block_count = holdings.block.saturating_sub(previous.holdings.block);
            // A long gap is not downtime if the chain produced few blocks in it.
            let unobserved_duration = elapsed.min(block_count * self.mandate.network.block_time);
            if self.is_running && unobserved_duration <= MAX_VALUATION_INTERVAL {
                self.active_duration += elapsed;
            }
            if let Some(window) = &mut self.window
                && let Some(liquid_share) = compute_liquid_share(&previous.holdings)
            {
                let elapsed_seconds = Decimal::from(elapsed.0);
                window.liquid_seconds += liquid_share * elapsed_seconds;
                window.total_seconds += elapsed_seconds;
            }
        }
        if self.window.is_none()
            && time >= self.start_time
            && let Some(initial_equity_ratio) = holdings.equity.and_then(|equity| self.compute_capital_share(equity))
        {
            self.window = Some(MeasurementWindow { started_at: time, initial_equity_ratio, ..Default::default() });
        }
    }

    fn add_gas_cost(&mut self, wei: Amount) {
        let dollars = wei.to_decimal(NATIVE_TOKEN_DECIMALS).saturating_mul(self.native_price);
        if let Some(share) = self.compute_capital_share(dollars)
            && let Some(window) = &mut self.window
        {
            window.gas_share += share;
        }
    }

    /// Divides `value`, in whole base tokens, by the account's capital at the latest valuation.
    fn compute_capital_share(&self, value: Decimal) -> Option<Decimal> {
        let capital = self.latest_valuation.as_ref()?.holdings.thresholds.capital;
        value.checked_div(capital.to_decimal(self.mandate.assets[BASE_ASSET].decimals))
    }

    /// Returns the time of the first valuation that counts toward performance.
    pub fn get_window_start(&self) -> Option<Timestamp> {
        self.window.as_ref().map(|window| window.started_at)
    }

    /// Compares this portfolio with `baseline`, or returns `None` if either cannot be valued.
    ///
    /// Both are valued at the prices of the later valuation, so that a price change between the two has no effect.
    pub fn compare_with_baseline(&self, baseline: &Self) -> Option<PerformanceComparison> {
        let planner_valuation = self.latest_valuation.as_ref()?;
        let baseline_valuation = baseline.latest_valuation.as_ref()?;
        let latest =
            if planner_valuation.time >= baseline_valuation.time { planner_valuation } else { baseline_valuation };
        Some(PerformanceComparison {
            planner: self.compute_performance(&latest.holdings)?,
            baseline: baseline.compute_performance(&latest.holdings)?,
        })
    }

    /// Computes performance with the latest balances valued at the prices in `price_source`.
    fn compute_performance(&self, price_source: &Holdings) -> Option<PerformanceSummary> {
        let window = self.window.as_ref()?;
        let holdings = &self.latest_valuation.as_ref()?.holdings;
        let mut equity = Decimal::ZERO;
        for holding in holdings.assets.iter().filter(|holding| holding.balance != Some(Decimal::ZERO)) {
            let price = price_source.assets.iter().find(|priced| priced.symbol == holding.symbol)?.price?;
            equity = equity.checked_add(holding.balance?.checked_mul(price)?)?;
        }
        let net_equity_ratio = self.compute_capital_share(equity)? - window.gas_share;
        let net_return = net_equity_ratio.checked_div(window.initial_equity_ratio)? - Decimal::ONE;
        let liquidity =
            window.liquid_seconds.checked_div(window.total_seconds).or_else(|| compute_liquid_share(holdings))?;
        Some(PerformanceSummary {
            net_return: net_return.round_dp(PERFORMANCE_DECIMALS).normalize(),
            liquidity: liquidity.round_dp(PERFORMANCE_DECIMALS).normalize(),
        })
    }
}

fn compute_liquid_share(holdings: &Holdings) -> Option<Decimal> {
    holdings.liquid_equity?.checked_div(holdings.equity?)
}
