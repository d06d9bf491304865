//! Price history for prompts, with precomputed indicators so that the model need not do arithmetic.

use std::collections::{BTreeMap, VecDeque};

use belay_core::{
    Seconds, Symbol, Timestamp,
    text::{format_duration, round_amount},
};
use rust_decimal::Decimal;

use super::prompt::{format_age, format_section};

const INDICATOR_WINDOWS: [Seconds; 4] = [Seconds::HOUR, Seconds::DAY, Seconds::from_days(7), Seconds::from_days(30)];
const MIN_SAMPLE_INTERVAL: Seconds = Seconds::from_minutes(5);
/// Covers the longest indicator window at [`MIN_SAMPLE_INTERVAL`].
const MAX_SAMPLES: usize = 9000;
const MAX_PROMPT_SAMPLES: usize = 8;

/// The recent prices of each asset.
#[derive(Default)]
pub struct PriceHistory {
    series_by_asset: BTreeMap<Symbol, PriceSeries>,
}

#[derive(Default)]
struct PriceSeries {
    /// Oldest first, at least [`MIN_SAMPLE_INTERVAL`] apart.
    samples: VecDeque<PriceSample>,
    /// The most recent price, which may be newer than the last sample.
    latest_price: Decimal,
}

struct PriceSample {
    time: Timestamp,
    price: Decimal,
}

impl PriceHistory {
    /// Records a price. Each asset's prices must arrive oldest first.
    pub fn record_price(&mut self, asset: Symbol, time: Timestamp, price: Decimal) {
        let series = self.series_by_asset.entry(asset).or_default();
        series.latest_price = price;
        if series.samples.back().is_none_or(|last_sample| time >= last_sample.time + MIN_SAMPLE_INTERVAL) {
            series.samples.push_back(PriceSample { time, price });
        }
        if series.samples.len() > MAX_SAMPLES {
            series.samples.pop_front();
        }
    }

    /// Formats each asset's samples, and its indicators for every window that the history covers.
    pub fn format_prompt_section(&self, now: Timestamp) -> String {
        let mut lines = Vec::new();
        for (asset, series) in &self.series_by_asset {
            lines.push(format!("{asset}: {}", series.format_samples(now)));
            for window in INDICATOR_WINDOWS {
                if now - Timestamp::EPOCH >= window
                    && let Some(indicators) = series.format_indicators(now - window)
                {
                    lines.push(format!("{asset} over {}: {indicators}", format_duration(window)));
                }
            }
        }
        format_section("Price history", lines)
    }
}

impl PriceSeries {
    /// Formats at most [`MAX_PROMPT_SAMPLES`] evenly spaced samples, oldest first and ending with the newest.
    fn format_samples(&self, now: Timestamp) -> String {
        let stride = self.samples.len().div_ceil(MAX_PROMPT_SAMPLES);
        let samples = self.samples.iter().rev().step_by(stride).rev();
        let entries: Vec<_> = samples
            .map(|sample| format!("{} ({})", round_amount(sample.price), format_age(sample.time, now)))
            .collect();
        entries.join(", ")
    }

    /// Formats the change, low, high and mean since `window_start`.
    ///
    /// Returns `None` if the series starts after `window_start`, or if the arithmetic overflows or divides by zero.
    fn format_indicators(&self, window_start: Timestamp) -> Option<String> {
        let first_index = self.samples.partition_point(|sample| sample.time <= window_start).checked_sub(1)?;
        let mut prices: Vec<_> = self.samples.range(first_index..).map(|sample| sample.price).collect();
        prices.push(self.latest_price);

        let change = self.latest_price.checked_div(prices[0])? - Decimal::ONE;
        let change_percent = change.checked_mul(Decimal::ONE_HUNDRED)?.round_dp(2).normalize();
        let sum = prices.iter().try_fold(Decimal::ZERO, |sum, price| sum.checked_add(*price))?;
        let low = round_amount(*prices.iter().min()?);
        let high = round_amount(*prices.iter().max()?);
        let mean = round_amount(sum / Decimal::from(prices.len()));
        Some(format!("change {change_percent:+}%, low {low}, high {high}, mean {mean}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_indicators_only_for_covered_windows() {
        let start = Timestamp(1_800_000_000);
        let mut history = PriceHistory::default();
        for (hours, price) in [(0, 2000), (12, 1800), (23, 2500), (24, 2200)] {
            history.record_price("WETH".parse().unwrap(), start + Seconds::from_hours(hours), price.into());
        }
        let section = history.format_prompt_section(start + Seconds::DAY);
        assert!(section.contains("WETH over 1h: change -12%, low 2200, high 2500"), "{section}");
        assert!(section.contains("WETH over 1day: change +10%, low 1800, high 2500"), "{section}");
        assert!(!section.contains("7days"), "{section}");
    }
}
