//! The `trend` rule: holds an asset while its fast moving average is above its slow one, with a trailing stop.

use belay_core::{
    Amount, Bps, Seconds, Symbol, Timestamp,
    mandate::{
        DurationRange, InvalidParameterError, LooseningRule, ParameterKind, ParameterSpec, PercentRange, RuleConfig,
    },
    proposal::{Proposal, Side},
    text,
    view::{AssetView, PlannerView},
};
use rust_decimal::Decimal;

use crate::{
    asset_map::AssetMap,
    definition::{RuleDefinition, RulePlanner},
    signal::{Signal, select_proposal},
    weights::{DUST_WEIGHT, WEIGHT, has_reached_target, iter_volatile_assets, split_weight},
};

/// The decimals of the fixed-point averages. Integer arithmetic is several times faster than `Decimal`.
const AVERAGE_DECIMALS: u8 = 12;
/// The ratio of the fast to the slow average that a purchase must exceed, so that a flat market causes no trades.
const MIN_CROSSOVER_RATIO: Bps = Bps(10_020);

const FAST_WINDOW: ParameterSpec = ParameterSpec {
    key: "fast",
    kind: ParameterKind::Duration { range: DurationRange::POSITIVE, default: Seconds::DAY },
    loosening_rule: LooseningRule::Never,
    description: "Window of the fast moving average",
};
const SLOW_WINDOW: ParameterSpec = ParameterSpec {
    key: "slow",
    kind: ParameterKind::Duration { range: DurationRange::POSITIVE, default: Seconds::from_days(7) },
    loosening_rule: LooseningRule::Never,
    description: "Window of the slow moving average; holds while the fast one is higher",
};
const TRAILING_STOP: ParameterSpec = ParameterSpec {
    key: "stop",
    kind: ParameterKind::Percent { range: PercentRange::PROPER_FRACTION, default: Bps::from_percent(10) },
    loosening_rule: LooseningRule::OnIncrease,
    description: "Distance of the trailing stop below the peak price",
};

/// The registry entry.
pub const RULE: RuleDefinition = RuleDefinition {
    name: "trend",
    parameters: &[WEIGHT, FAST_WINDOW, SLOW_WINDOW, TRAILING_STOP],
    requires_lending_market: false,
    validate_parameters: Some(validate_windows),
    compute_history_window: Some(|config| Ok(config.get_parameter::<Seconds>(&SLOW_WINDOW)? * 2)),
    build_planner: |config| {
        Ok(Box::new(TrendPlanner {
            total_weight: config.get_parameter(&WEIGHT)?,
            fast_window: config.get_parameter(&FAST_WINDOW)?,
            slow_window: config.get_parameter(&SLOW_WINDOW)?,
            trailing_stop: config.get_parameter(&TRAILING_STOP)?,
            states: AssetMap::new(),
        }))
    },
};

fn validate_windows(config: &RuleConfig) -> Result<(), InvalidParameterError> {
    if config.get_parameter::<Seconds>(&FAST_WINDOW)? >= config.get_parameter(&SLOW_WINDOW)? {
        return Err(InvalidParameterError { key: FAST_WINDOW.key, requirement: "must be less than `slow`" });
    }
    Ok(())
}

struct TrendPlanner {
    total_weight: Bps,
    fast_window: Seconds,
    slow_window: Seconds,
    trailing_stop: Bps,
    states: AssetMap<TrendState>,
}

#[derive(Default)]
struct TrendState {
    first_sample_at: Timestamp,
    last_sample_at: Timestamp,
    fast_average: Amount,
    slow_average: Amount,
    /// The highest price while the asset was held. After a stop, re-entering the same trend requires this price.
    peak_price: Amount,
    /// Whether the current position has reached its target weight.
    is_filled: bool,
}

impl TrendPlanner {
    fn update_averages(&mut self, asset: Symbol, time: Timestamp, price: Amount) -> &mut TrendState {
        let state = self.states.get_or_insert_with(asset, || TrendState {
            first_sample_at: time,
            last_sample_at: time,
            fast_average: price,
            slow_average: price,
            ..TrendState::default()
        });
        let elapsed = time.saturating_duration_since(state.last_sample_at);
        state.fast_average = compute_moving_average(state.fast_average, price, elapsed, self.fast_window);
        state.slow_average = compute_moving_average(state.slow_average, price, elapsed, self.slow_window);
        state.last_sample_at = state.last_sample_at.max(time);
        state
    }

    fn compute_signal<'a>(&mut self, asset: &'a AssetView, time: Timestamp, target_weight: Bps) -> Option<Signal<'a>> {
        let warm_up_time = self.fast_window;
        let stop_ratio = self.trailing_stop.to_complement();
        let decimal_price = asset.price.get_live_value()?;
        let price = Amount::from_decimal_floor(decimal_price, AVERAGE_DECIMALS)?;
        let state = self.update_averages(asset.symbol, time, price);
        let weight = asset.weight.get_live_value()?;
        let is_warmed_up = state.last_sample_at - state.first_sample_at >= warm_up_time;
        let is_downtrend = is_warmed_up && state.fast_average < state.slow_average;
        let is_uptrend = is_warmed_up && state.fast_average > MIN_CROSSOVER_RATIO.mul_floor(state.slow_average);

        let is_held = weight >= DUST_WEIGHT;
        state.is_filled = is_held && (state.is_filled || has_reached_target(weight, target_weight));
        if is_held {
            state.peak_price = state.peak_price.max(price);
        } else if is_downtrend {
            state.peak_price = Amount::ZERO;
        }

        if is_held && is_downtrend {
            Some(Signal::new(Side::Sell, asset, Bps(0), "the fast average has fallen below the slow one"))
        } else if is_held && price < stop_ratio.mul_floor(state.peak_price) {
            Some(Signal::new(Side::Sell, asset, Bps(0), "the price has fallen through the trailing stop"))
        } else if is_uptrend && !state.is_filled && price >= state.peak_price {
            let mut signal = Signal::new(Side::Buy, asset, target_weight, "the fast average leads the slow one");
            signal.stop_loss =
                (stop_ratio < Bps::ONE).then(|| text::round_amount(decimal_price * stop_ratio.to_fraction()));
            Some(signal)
        } else {
            None
        }
    }
}

/// Updates an exponential moving `average` over `window` with a `price` sampled `elapsed` after the previous one.
///
/// Weighting the sample by `elapsed` makes the average independent of the sampling interval.
fn compute_moving_average(average: Amount, price: Amount, elapsed: Seconds, window: Seconds) -> Amount {
    let elapsed = u128::from(elapsed.0);
    let change = Amount(price.0.abs_diff(average.0)).mul_div(elapsed, elapsed + u128::from(window.0 / 2));
    if price > average { average + change } else { average.saturating_sub(change) }
}

impl RulePlanner for TrendPlanner {
    fn create_proposal(&mut self, view: &PlannerView) -> Proposal {
        let target_weight = split_weight(self.total_weight, view);
        let signals =
            iter_volatile_assets(view).filter_map(|asset| self.compute_signal(asset, view.time, target_weight));
        select_proposal(view, signals, "the trend gives no new signal")
    }

    fn record_price(&mut self, asset: Symbol, time: Timestamp, price: Decimal) {
        if let Some(price) = Amount::from_decimal_floor(price, AVERAGE_DECIMALS) {
            self.update_averages(asset, time, price);
        }
    }
}
