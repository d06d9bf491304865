//! The sequence of ETH prices that the demo's market follows.

use std::iter;

use belay_core::{InvalidInputError, Seconds, Timestamp, invalid_input};
use belay_devnet::{PRICE_RANGE, PricePoint};
use rust_decimal::{Decimal, dec};

/// Longer paths are downsampled, because each sample costs a block, a chain read and possibly a trade.
const MAX_SAMPLE_COUNT: usize = 750;
/// The minimum chain time between two samples.
const MIN_SAMPLE_INTERVAL: Seconds = Seconds(10);

/// A sequence of ETH prices.
pub struct PricePath {
    /// A description of the prices' source, for the narration.
    pub label: String,
    /// The prices, in chronological order.
    pub samples: Vec<PriceSample>,
}

/// One price of a [`PricePath`].
#[derive(Clone, Copy)]
pub struct PriceSample {
    /// The time in the source file, or `None` for a synthetic price.
    pub time: Option<Timestamp>,
    /// The price in dollars.
    pub price: Decimal,
}

impl PricePath {
    /// Generates a rally, followed by a fall that is deep enough to reach any realistic risk threshold.
    pub fn generate_synthetic() -> Self {
        let rally_factors = iter::repeat_n(dec!(1.04), 8);
        let flat_factors = iter::repeat_n(dec!(1), 2);
        let crash_factors = iter::repeat_n(dec!(0.95), 90);

        let mut price = dec!(2500);
        let mut samples = Vec::new();
        for factor in rally_factors.chain(flat_factors).chain(crash_factors) {
            samples.push(PriceSample { time: None, price });
            price = (price * factor).round_dp(2);
        }
        Self { label: "a synthetic path: a rally, then a crash".into(), samples }
    }

    /// Builds a path from the `close_prices` of `file_name`. Fails if a price is outside [`PRICE_RANGE`].
    pub fn from_close_prices(file_name: &str, close_prices: &[PricePoint]) -> Result<Self, InvalidInputError> {
        if let Some(point) = close_prices.iter().find(|point| !PRICE_RANGE.contains(&point.price)) {
            return Err(invalid_input!(
                "{file_name} has the price {}, but the demo's pool supports only {} to {}",
                point.price,
                PRICE_RANGE.start(),
                PRICE_RANGE.end()
            ));
        }
        let samples = close_prices.iter().map(|point| PriceSample { time: Some(point.time), price: point.price });
        Ok(Self { label: file_name.into(), samples: samples.collect() })
    }

    /// Keeps every nth sample, so that the path fits in `duration` and has at most [`MAX_SAMPLE_COUNT`] samples.
    pub(super) fn downsample_to_duration(&mut self, duration: Seconds) {
        let interval_count = usize::try_from(duration / MIN_SAMPLE_INTERVAL).unwrap_or(MAX_SAMPLE_COUNT);
        let stride = self.samples.len().div_ceil(interval_count.clamp(1, MAX_SAMPLE_COUNT));
        if stride > 1 {
            self.label = format!("one in every {stride} prices of {}", self.label);
            self.samples = self.samples.iter().copied().step_by(stride).collect();
        }
    }
}
