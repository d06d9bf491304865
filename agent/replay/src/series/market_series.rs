//! A time series of prices or of lending market samples.

use belay_core::{Amount, Bps, InvalidInputError, Seconds, Timestamp, invalid_input};
use rust_decimal::Decimal;

use super::quality::DataQualityStats;

/// The interval of a series that has only one row.
const DEFAULT_INTERVAL: Seconds = Seconds::MINUTE;

/// A price in US dollars, as a fixed-point number with the eight decimals of a price feed's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UsdPrice(pub u64);

impl UsdPrice {
    /// The number of implied decimals.
    pub const DECIMALS: u8 = 8;
    /// One dollar.
    pub const ONE: Self = Self(100_000_000);

    /// Converts the price to dollars, without trailing zeros.
    pub fn to_decimal(self) -> Decimal {
        Amount(self.0.into()).to_decimal(Self::DECIMALS).normalize()
    }
}

/// The prices of one interval. If a row has a single price, all four are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PriceBar {
    /// The start of the interval.
    pub time: Timestamp,
    /// The first price.
    pub open: UsdPrice,
    /// The highest price.
    pub high: UsdPrice,
    /// The lowest price.
    pub low: UsdPrice,
    /// The last price.
    pub close: UsdPrice,
}

impl PriceBar {
    /// Creates a bar whose four prices all equal `price`.
    pub fn from_price(time: Timestamp, price: UsdPrice) -> Self {
        Self { time, open: price, high: price, low: price, close: price }
    }
}

/// The state of a lending market at one time. A value that the file does not provide is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LendingSample {
    /// The time of the sample.
    pub time: Timestamp,
    /// The annual rate that suppliers earn.
    pub supply_rate: Option<Bps>,
    /// The fraction of the supply that is borrowed.
    pub utilisation: Option<Bps>,
    /// The total supply, in whole dollars.
    pub supplied: Option<u64>,
    /// The amount available for withdrawal, in whole dollars.
    pub cash: Option<u64>,
}

/// The rows of a series. In a [`MarketSeries`] they are non-empty, and their times are strictly increasing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SeriesRows {
    /// OHLC bars. A bar's close is known only at its time plus the series' interval.
    Bars(Vec<PriceBar>),
    /// Price samples. Each is the price at its time.
    Points(Vec<PriceBar>),
    /// The rounds of a price feed. They are irregular, so a long interval is not a gap.
    Rounds(Vec<PriceBar>),
    /// Samples of a lending market.
    Lending(Vec<LendingSample>),
}

/// The content of a market data file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MarketSeries {
    /// The rows, oldest first.
    pub rows: SeriesRows,
    /// The median time between consecutive rows.
    pub interval: Seconds,
    /// The defects that were found in the rows.
    pub quality: DataQualityStats,
}

impl MarketSeries {
    /// Sorts `rows`, drops duplicate times, and computes the interval and the gaps.
    pub fn from_rows(mut rows: SeriesRows) -> Self {
        let mut quality = DataQualityStats::default();
        let mut time_steps = match &mut rows {
            SeriesRows::Bars(bars) | SeriesRows::Points(bars) | SeriesRows::Rounds(bars) => {
                sort_and_deduplicate(bars, |bar| bar.time, &mut quality)
            }
            SeriesRows::Lending(samples) => sort_and_deduplicate(samples, |sample| sample.time, &mut quality),
        };
        let interval = select_median(&mut time_steps).unwrap_or(DEFAULT_INTERVAL);
        if !matches!(rows, SeriesRows::Rounds(_)) {
            let gap_threshold = Self::compute_gap_threshold(interval);
            for gap in time_steps.into_iter().filter(|step| *step > gap_threshold) {
                quality.gap_count += 1;
                quality.longest_gap = quality.longest_gap.max(gap);
            }
        }
        Self { rows, interval, quality }
    }

    /// Returns the longest time between rows that is not a gap: 1.5 times `interval`, to tolerate sampling jitter.
    pub fn compute_gap_threshold(interval: Seconds) -> Seconds {
        interval + interval / 2
    }

    /// Returns the price rows, which are empty for a lending series.
    pub fn as_bars(&self) -> &[PriceBar] {
        match &self.rows {
            SeriesRows::Bars(bars) | SeriesRows::Points(bars) | SeriesRows::Rounds(bars) => bars,
            SeriesRows::Lending(_) => &[],
        }
    }

    /// Returns the lending rows, which are empty for a price series.
    pub fn as_lending_samples(&self) -> &[LendingSample] {
        if let SeriesRows::Lending(samples) = &self.rows { samples } else { &[] }
    }

    /// Returns the number of rows.
    pub fn count_rows(&self) -> usize {
        self.as_bars().len() + self.as_lending_samples().len()
    }

    /// Returns the time of the row at `row_index`, or `None` if the index is out of range.
    pub fn get_row_time(&self, row_index: usize) -> Option<Timestamp> {
        match &self.rows {
            SeriesRows::Lending(samples) => samples.get(row_index).map(|sample| sample.time),
            _ => self.as_bars().get(row_index).map(|bar| bar.time),
        }
    }

    /// Returns the time and the close price of each row. Fails for a lending series.
    pub fn collect_close_prices(&self) -> Result<Vec<(Timestamp, Decimal)>, InvalidInputError> {
        if self.as_bars().is_empty() {
            return Err(invalid_input!("expected a price file, but this file describes a lending market"));
        }
        Ok(self.as_bars().iter().map(|bar| (bar.time, bar.close.to_decimal())).collect())
    }
}

/// Sorts `rows` by time and keeps the first row of each time, counting the others in `quality`.
///
/// Returns the time from each remaining row to the next.
fn sort_and_deduplicate<T: PartialEq>(
    rows: &mut Vec<T>,
    get_time: impl Fn(&T) -> Timestamp,
    quality: &mut DataQualityStats,
) -> Vec<Seconds> {
    rows.sort_by_key(&get_time);
    rows.dedup_by(|row, kept_row| {
        let is_duplicate = get_time(row) == get_time(kept_row);
        quality.duplicate_count += usize::from(is_duplicate);
        quality.conflict_count += usize::from(is_duplicate && row != kept_row);
        is_duplicate
    });
    rows.array_windows().map(|[row, next_row]| get_time(next_row) - get_time(row)).collect()
}

/// Returns the lower median of `durations`, which it reorders, or `None` if there are none.
fn select_median(durations: &mut [Seconds]) -> Option<Seconds> {
    let median_index = durations.len().checked_sub(1)? / 2;
    let (_, median, _) = durations.select_nth_unstable(median_index);
    Some(*median)
}
