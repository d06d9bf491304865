//! Converts a portfolio to the facts of a planner's view. No other production code creates a verified fact.

use rust_decimal::Decimal;

use super::{Portfolio, compute_share};
use crate::{
    Amount, Bps, Seconds,
    account::{AssetIndex, BASE_ASSET},
    facts::{Fact, FactSource, Freshness},
    mandate::AutonomyLevel,
    view::{AssetView, MarketView, PlannerView, StatusFlags},
};

const WEIGHT_DECIMALS: u8 = 6;

impl Portfolio {
    /// Builds a view with no status flag set, no tradable asset and no recent decision. The agent adds those.
    pub fn build_view(&self, level: AutonomyLevel) -> PlannerView {
        PlannerView {
            time: self.get_timestamp(),
            level,
            labels: StatusFlags::default(),
            equity: self.build_value_fact(self.equity(), FactSource::Derived),
            gas_cost: self.build_value_fact(self.estimate_gas_cost(), FactSource::Derived),
            assets: self.iter_assets().map(|asset| self.build_asset_view(asset)).collect(),
            recent_decisions: Vec::new(),
        }
    }

    /// Builds a fact that was observed at this block.
    fn build_current_fact(&self, value: Option<Decimal>, source: FactSource) -> Fact {
        let freshness = if value.is_some() { Freshness::Live } else { Freshness::Missing };
        Fact { value, source, observed_at: self.get_timestamp(), refresh_interval: Seconds::ZERO, freshness }
    }

    /// Builds a fact from a `value` in base units of the base asset.
    fn build_value_fact(&self, value: Option<Amount>, source: FactSource) -> Fact {
        self.build_current_fact(value.map(|value| self.to_decimal(BASE_ASSET, value)), source)
    }

    fn build_asset_view(&self, asset: AssetIndex) -> AssetView {
        let balance = self.get_balance(asset).map(|balance| self.to_decimal(asset, balance));
        AssetView {
            symbol: self.get_symbol(asset),
            tradable: false,
            price: self.build_price_fact(asset),
            balance: self.build_current_fact(balance, FactSource::Token),
            weight: self.build_current_fact(self.compute_weight(asset), FactSource::Derived),
            market: self.is_lending_asset(asset).then(|| Box::new(self.build_market_view(asset))),
        }
    }

    fn compute_weight(&self, asset: AssetIndex) -> Option<Decimal> {
        let value = self.compute_value(asset)?;
        let equity = self.equity()?;
        Some(value.mul_div(10u128.pow(WEIGHT_DECIMALS.into()), equity.0).to_decimal(WEIGHT_DECIMALS))
    }

    fn build_price_fact(&self, asset: AssetIndex) -> Fact {
        let Some(round) = self.get_feed_round(asset) else {
            return if self.is_lending_asset(asset) {
                self.build_current_fact(self.get_oracle_price(asset), FactSource::Market)
            } else {
                self.build_current_fact(None, FactSource::Feed)
            };
        };
        let live_price = self.get_oracle_price(asset).filter(|_| asset != BASE_ASSET || self.is_base_feed_fresh());
        // A price in the base asset needs two live feeds, so a stale fact holds the feed's own dollar price.
        let price = live_price.unwrap_or_else(|| round.answer.to_decimal(self.get_feed_decimals(asset)));
        Fact {
            value: Some(price),
            source: FactSource::Feed,
            observed_at: round.updated_at,
            refresh_interval: self.get_asset_config(asset).heartbeat,
            freshness: if live_price.is_some() { Freshness::Live } else { Freshness::Stale },
        }
    }

    fn build_market_view(&self, asset: AssetIndex) -> MarketView {
        let market = self.get_market(asset).copied().unwrap_or_default();
        let build_ratio_fact =
            |ratio: Option<Bps>| self.build_current_fact(ratio.map(Bps::to_fraction), FactSource::Market);
        let build_flag_fact =
            |flag: Option<bool>| self.build_current_fact(flag.map(|flag| u8::from(flag).into()), FactSource::Market);
        let market_share = self
            .compute_value(asset)
            .zip(market.total_supplied)
            .map(|(position_value, total_supplied)| compute_share(position_value, total_supplied));
        MarketView {
            supply_rate: build_ratio_fact(market.supply_rate),
            utilisation: build_ratio_fact(market.utilisation),
            withdrawable: self.build_value_fact(market.withdrawable, FactSource::Market),
            market_share: build_ratio_fact(market_share),
            paused: build_flag_fact(market.paused),
            frozen: build_flag_fact(market.frozen),
            capped: build_flag_fact(market.supply_capacity.map(Amount::is_zero)),
            bad_debt: self.build_value_fact(market.bad_debt, FactSource::Market),
        }
    }
}
