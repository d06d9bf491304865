//! Converts a series into timed updates. No value is visible before its time, and gaps are not interpolated.

use std::collections::VecDeque;

use belay_core::{Bps, Timestamp};

use crate::series::{LendingSample, MarketSeries, PriceBar, SeriesRows, UsdPrice};

/// The maximum number of steps in which the price rises from a bar's open to its high.
const MAX_INTRABAR_STEPS: u64 = 32;
/// The open price divided by this is the minimum size of such a step: 0.25%.
const MIN_INTRABAR_STEP_DIVISOR: u64 = 400;

#[derive(Clone, Copy, Debug)]
pub enum MarketUpdate {
    /// A price that the series records for this exact time, so a planner may trade at it.
    Price(UsdPrice),
    /// A price from an unknown time within a bar. Only protective exits trade at it.
    IntrabarPrice(UsdPrice),
    Lending(LendingSample),
}

struct ScheduledUpdate {
    time: Timestamp,
    update: MarketUpdate,
    /// The last time at which the update counts as current data.
    valid_until: Timestamp,
}

pub struct SeriesCursor<'a> {
    series: &'a MarketSeries,
    next_row_index: usize,
    pending_updates: VecDeque<ScheduledUpdate>,
    /// The `valid_until` of the latest update, or `None` before the first.
    valid_until: Option<Timestamp>,
    /// The smallest price move that the agent can observe. Smaller intrabar moves are skipped.
    deviation_threshold: Bps,
}

impl<'a> SeriesCursor<'a> {
    pub fn new(series: &'a MarketSeries, deviation_threshold: Bps) -> Self {
        let mut cursor = Self {
            series,
            next_row_index: 0,
            pending_updates: VecDeque::new(),
            valid_until: None,
            deviation_threshold,
        };
        cursor.load_next_row(UsdPrice(0));
        cursor
    }

    pub fn peek_update_time(&self) -> Option<Timestamp> {
        self.pending_updates.front().map(|scheduled| scheduled.time)
    }

    pub fn valid_until(&self) -> Timestamp {
        self.valid_until.unwrap_or_default()
    }

    /// Returns whether the series consists of a price feed's own rounds.
    pub fn is_feed(&self) -> bool {
        matches!(self.series.rows, SeriesRows::Rounds(_))
    }

    pub fn pop_due_update(&mut self, now: Timestamp) -> Option<MarketUpdate> {
        let scheduled = self.pending_updates.pop_front_if(|scheduled| scheduled.time <= now)?;
        self.valid_until = Some(scheduled.valid_until);
        Some(scheduled.update)
    }

    /// Schedules the next row's updates, unless some of the previous row's are still pending.
    pub fn load_next_row(&mut self, feed_price: UsdPrice) {
        if !self.pending_updates.is_empty() {
            return;
        }
        let row_index = self.next_row_index;
        let Some(time) = self.series.get_row_time(row_index) else { return };
        let gap_start = time + MarketSeries::compute_gap_threshold(self.series.interval);
        match &self.series.rows {
            SeriesRows::Bars(bars) => self.load_bar(bars[row_index], feed_price),
            SeriesRows::Points(points) => {
                self.schedule_update(time, MarketUpdate::Price(points[row_index].close), gap_start);
            }
            SeriesRows::Rounds(rounds) => {
                self.schedule_update(time, MarketUpdate::Price(rounds[row_index].close), time)
            }
            SeriesRows::Lending(samples) => {
                self.schedule_update(time, MarketUpdate::Lending(samples[row_index]), gap_start);
            }
        }
        self.next_row_index += 1;
    }

    fn load_bar(&mut self, bar: PriceBar, feed_price: UsdPrice) {
        let next_bar_time = self.series.get_row_time(self.next_row_index + 1).unwrap_or(Timestamp::MAX);
        let end_time = (bar.time + self.series.interval).min(next_bar_time);
        let is_contiguous = self.valid_until == Some(bar.time);
        if is_contiguous {
            self.valid_until = Some(end_time);
        } else {
            self.schedule_update(bar.time, MarketUpdate::Price(bar.open), end_time);
        }
        if !is_contiguous
            || exceeds_deviation(bar.low, feed_price, self.deviation_threshold)
            || exceeds_deviation(bar.high, feed_price, self.deviation_threshold)
        {
            self.schedule_intrabar_prices(bar, end_time);
        }
        self.schedule_update(end_time, MarketUpdate::Price(bar.close), end_time);
    }

    /// Schedules a single drop to the low, so that a stop-loss sells there. The price then rises to the high in steps,
    /// as a feed would report it, so that a take-profit sells near its own level rather than at the high.
    fn schedule_intrabar_prices(&mut self, bar: PriceBar, end_time: Timestamp) {
        let third_of_bar = (end_time - bar.time) / 3;
        self.schedule_update(bar.time + third_of_bar, MarketUpdate::IntrabarPrice(bar.low), end_time);

        let rise_time = bar.time + 2 * third_of_bar;
        let min_step = (bar.open.0 / MIN_INTRABAR_STEP_DIVISOR).max(1);
        let step = ((bar.high.0 - bar.open.0) / MAX_INTRABAR_STEPS).max(min_step);
        let mut price = UsdPrice(bar.open.0 + step);
        while price < bar.high {
            self.schedule_update(rise_time, MarketUpdate::IntrabarPrice(price), end_time);
            price.0 += step;
        }
        self.schedule_update(rise_time, MarketUpdate::IntrabarPrice(bar.high), end_time);
    }

    fn schedule_update(&mut self, time: Timestamp, update: MarketUpdate, valid_until: Timestamp) {
        self.pending_updates.push_back(ScheduledUpdate { time, update, valid_until });
    }
}

/// Returns whether `price` differs from `reference_price` by at least the fraction `threshold`.
pub fn exceeds_deviation(price: UsdPrice, reference_price: UsdPrice, threshold: Bps) -> bool {
    let deviation = u128::from(price.0.abs_diff(reference_price.0));
    deviation * u128::from(Bps::ONE.0) >= u128::from(reference_price.0) * u128::from(threshold.0)
}
