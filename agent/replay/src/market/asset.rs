//! One asset of the simulated market: its price, its feed and its venue's state.

use belay_core::{
    Amount, Bps, Seconds, Timestamp,
    account::{AssetIndex, BASE_ASSET},
    mandate::{AssetConfig, Mandate, PricingMode},
    snapshot::FeedRound,
};

use super::{
    cursor::{MarketUpdate, SeriesCursor, exceeds_deviation},
    lending::SimulatedLendingMarket,
};
use crate::{
    defaults::DEFAULT_PRICE,
    series::{MarketSeries, UsdPrice},
};

pub struct SimulatedAsset<'a> {
    pub config: &'a AssetConfig,
    /// The number of units in one whole token.
    pub unit_scale: u128,
    /// `None` if the asset has no series, in which case its data is constant.
    cursor: Option<SeriesCursor<'a>>,
    /// The market price, which the feed may lag.
    pub price: UsdPrice,
    /// Whether `price` is from within a bar.
    pub is_intrabar: bool,
    feed_price: UsdPrice,
    feed_updated_at: Timestamp,
    /// The net base units that the strategy has paid into the pool since arbitrage last restored its price.
    pub pool_imbalance: i128,
    pub lending_market: Option<SimulatedLendingMarket>,
}

impl<'a> SimulatedAsset<'a> {
    pub fn new(mandate: &'a Mandate, asset: AssetIndex, series: Option<&'a MarketSeries>) -> Self {
        let config = &mandate.assets[asset];
        let deviation_threshold = if mandate.pricing == PricingMode::Oracle { config.feed_lag } else { Bps(0) };
        Self {
            config,
            unit_scale: 10u128.saturating_pow(config.decimals.into()),
            cursor: series.map(|series| SeriesCursor::new(series, deviation_threshold)),
            price: if asset == BASE_ASSET { UsdPrice::ONE } else { DEFAULT_PRICE },
            is_intrabar: false,
            feed_price: UsdPrice(0),
            feed_updated_at: Timestamp::EPOCH,
            pool_imbalance: 0,
            lending_market: config.kind.is_lending().then(|| SimulatedLendingMarket::new(mandate)),
        }
    }

    pub fn to_round(&self) -> FeedRound {
        FeedRound { answer: Amount(self.feed_price.0.into()), updated_at: self.feed_updated_at }
    }

    /// Returns whether the asset has current data at `now`, which is false in a gap of its series.
    pub fn has_data(&self, now: Timestamp) -> bool {
        let Some(cursor) = &self.cursor else { return true };
        now <= cursor.valid_until() || (cursor.is_feed() && now < self.compute_stale_time())
    }

    fn compute_stale_time(&self) -> Timestamp {
        self.feed_updated_at + self.config.max_age + Seconds(1)
    }

    /// Returns the time of the next update, or in a gap the time at which the data becomes stale, if that is earlier.
    pub fn compute_next_update_time(&self, now: Timestamp) -> Option<Timestamp> {
        let cursor = self.cursor.as_ref()?;
        let update_time = cursor.peek_update_time()?;
        let stale_time = self.compute_stale_time().max(cursor.valid_until() + Seconds(1));
        let has_started = now > Timestamp::EPOCH && cursor.valid_until() > Timestamp::EPOCH;
        Some(if has_started && now < stale_time { update_time.min(stale_time) } else { update_time })
    }

    /// Accrues interest for `elapsed`, applies at most one due update, and publishes a feed round if one is due.
    pub fn advance_to_time(&mut self, now: Timestamp, elapsed: Seconds) {
        self.pool_imbalance = 0;
        if let Some(lending_market) = &mut self.lending_market {
            lending_market.accrue_interest(elapsed);
        }
        let update = self.cursor.as_mut().and_then(|cursor| cursor.pop_due_update(now));
        if let Some(update) = update {
            self.apply_update(update);
        }
        let is_recorded_feed = self.cursor.as_ref().is_some_and(SeriesCursor::is_feed);
        let has_new_round = if is_recorded_feed { update.is_some() } else { self.is_simulated_round_due(now) };
        if has_new_round && self.lending_market.is_none() {
            self.feed_price = self.price;
            self.feed_updated_at = now;
        }
        if let Some(cursor) = &mut self.cursor {
            cursor.load_next_row(self.feed_price);
        }
    }

    fn apply_update(&mut self, update: MarketUpdate) {
        match update {
            MarketUpdate::Price(price) => {
                self.price = price;
                self.is_intrabar = false;
            }
            MarketUpdate::IntrabarPrice(price) => {
                self.price = price;
                self.is_intrabar = true;
            }
            MarketUpdate::Lending(sample) => {
                if let Some(lending_market) = &mut self.lending_market {
                    lending_market.apply_sample(sample);
                }
            }
        }
    }

    fn is_simulated_round_due(&self, now: Timestamp) -> bool {
        let is_heartbeat_due = now >= self.feed_updated_at + self.config.heartbeat;
        self.has_data(now) && (is_heartbeat_due || exceeds_deviation(self.price, self.feed_price, self.config.feed_lag))
    }
}
