//! Generates the series of a stress scenario. The warm-up has negative steps, and the crisis starts at step 0.

use belay_core::{Amount, Bps, Seconds, Timestamp, account::BASE_ASSET, mandate::Mandate};

use super::{
    noise::NoiseGenerator,
    parameters::{
        CRISIS_BAR_COUNT, LendingCurves, LowLiquidityPeriod, PiecewiseLinearCurve, StressParameters, StressScenario,
    },
};
use crate::{
    defaults::{DEFAULT_PRICE, compute_default_market_size},
    scenario::{AssetSeries, ReplayScenario, StressWindow},
    series::{LendingSample, MarketSeries, PriceBar, SeriesRows, UsdPrice},
};

/// 2030-01-01, so that the data cannot be mistaken for historical data.
const START_TIME: Timestamp = Timestamp(1_893_456_000);
const BAR_INTERVAL: Seconds = Seconds::from_minutes(30);
/// 30 hours: enough for a planner's one-day history window and a session renewal.
const WARM_UP_BAR_COUNT: i64 = 60;
/// The price rise per warm-up bar, so that a trend-following planner has a position when the crisis begins.
const WARM_UP_DRIFT_BPS: i64 = 5;
const BPS_PER_UNIT: i64 = Bps::ONE.0 as i64;

/// The random values of one bar.
#[derive(Clone, Copy)]
struct BarSample {
    open: UsdPrice,
    /// How far the high and the low extend beyond the bar's other prices.
    wick_bps: i64,
}

impl StressScenario {
    /// Generates the scenario for the assets and capital of `mandate`. The same `seed` gives the same noise.
    pub fn build_scenario(self, mandate: &Mandate, seed: u64) -> ReplayScenario {
        let parameters = self.to_parameters();
        let mut noise = NoiseGenerator::from_seed(seed);
        let first_market_index = mandate.assets.iter().position(|config| config.kind.is_lending());
        let mut series = Vec::new();
        for (asset, config) in mandate.assets.iter().enumerate() {
            let rows = if asset == BASE_ASSET {
                let Some(price_factor) = parameters.base_price_factor else { continue };
                SeriesRows::Points(parameters.generate_base_prices(price_factor))
            } else if config.kind.is_lending() {
                let curves =
                    if Some(asset) == first_market_index { parameters.first_market } else { parameters.other_markets };
                let market_size = compute_default_market_size(mandate);
                SeriesRows::Lending(parameters.generate_lending_samples(curves, market_size, &mut noise))
            } else {
                SeriesRows::Bars(parameters.generate_bars(&mut noise))
            };
            series.push(AssetSeries { asset, series: MarketSeries::from_rows(rows) });
        }
        ReplayScenario {
            name: self.to_string(),
            is_synthetic: true,
            notes: vec![format!("synthetic, seed {seed}: after 30 calm hours, {}", parameters.description)],
            series,
            stress_window: parameters.low_liquidity.map(|period| build_stress_window(mandate, period)),
        }
    }
}

impl StressParameters {
    fn iter_steps(&self) -> impl Iterator<Item = i64> {
        (-WARM_UP_BAR_COUNT..CRISIS_BAR_COUNT).filter(|step| !self.missing_steps.contains(step))
    }

    fn generate_base_prices(&self, price_factor: PiecewiseLinearCurve) -> Vec<PriceBar> {
        let build_point = |step| {
            let price = scale_price(UsdPrice::ONE, price_factor.interpolate_value(step));
            PriceBar::from_price(compute_step_time(step), price)
        };
        self.iter_steps().map(build_point).collect()
    }

    fn generate_bars(&self, noise: &mut NoiseGenerator) -> Vec<PriceBar> {
        // Missing steps are sampled too, and one extra step gives the last bar its close.
        let samples: Vec<BarSample> =
            (-WARM_UP_BAR_COUNT..=CRISIS_BAR_COUNT).map(|step| self.sample_bar(step, noise)).collect();
        let build_bar = |step| {
            let bar_index = compute_bar_index(step) as usize;
            let BarSample { open, wick_bps } = samples[bar_index];
            let close = samples[bar_index + 1].open;
            let overshoot = open.0.saturating_sub(close.0) / 4;
            let low = UsdPrice(open.min(close).0 - overshoot);
            PriceBar {
                time: compute_step_time(step),
                open,
                high: scale_price(open.max(close), BPS_PER_UNIT + wick_bps),
                low: scale_price(low, BPS_PER_UNIT - wick_bps),
                close,
            }
        };
        self.iter_steps().map(build_bar).collect()
    }

    fn sample_bar(&self, step: i64, noise: &mut NoiseGenerator) -> BarSample {
        let drift_bps = WARM_UP_DRIFT_BPS * (WARM_UP_BAR_COUNT + step.min(0));
        let unstressed_price = scale_price(DEFAULT_PRICE, BPS_PER_UNIT + drift_bps + noise.sample_range(-20..=20));
        BarSample {
            open: scale_price(unstressed_price, self.price_factor.interpolate_value(step)),
            wick_bps: noise.sample_range(0..=15),
        }
    }

    fn generate_lending_samples(
        &self,
        curves: LendingCurves,
        market_size: u64,
        noise: &mut NoiseGenerator,
    ) -> Vec<LendingSample> {
        let to_bps = |value: i64| Bps(value.try_into().unwrap_or_default());
        let build_sample = |step| LendingSample {
            time: compute_step_time(step),
            supply_rate: Some(to_bps(curves.supply_rate.interpolate_value(step) + noise.sample_range(-10..=10))),
            utilisation: Some(to_bps(curves.utilisation.interpolate_value(step))),
            supplied: Some(market_size),
            cash: None,
        };
        self.iter_steps().map(build_sample).collect()
    }
}

fn build_stress_window(mandate: &Mandate, period: LowLiquidityPeriod) -> StressWindow {
    StressWindow {
        start_time: compute_step_time(0),
        end_time: compute_step_time(period.bar_count),
        gas_price: if period.has_gas_spike { mandate.limits.crash_fee } else { mandate.estimate_typical_fee() },
        pool_depth: Amount(mandate.to_thresholds().capital.0.saturating_mul(period.depth_multiple)),
    }
}

fn compute_bar_index(step: i64) -> u64 {
    (step + WARM_UP_BAR_COUNT).unsigned_abs()
}

fn compute_step_time(step: i64) -> Timestamp {
    START_TIME + compute_bar_index(step) * BAR_INTERVAL
}

fn scale_price(price: UsdPrice, factor_bps: i64) -> UsdPrice {
    UsdPrice(price.0 * factor_bps.unsigned_abs() / BPS_PER_UNIT.unsigned_abs())
}
