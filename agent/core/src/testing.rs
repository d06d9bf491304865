//! Builders for the tests of this crate and others.

use rust_decimal::{Decimal, dec};

use crate::{
    Seconds, Timestamp,
    facts::{Fact, FactSource, Freshness},
    mandate::AutonomyLevel,
    view::{AssetView, MarketView, PlannerView, StatusFlags},
};

/// The equity of every view that this module builds, in USDC.
const VIEW_EQUITY: Decimal = dec!(1000);

/// Builds the default mandate for `instruction` on the local chain.
#[cfg(test)]
pub fn build_local_mandate(instruction: &str) -> crate::mandate::Mandate {
    convert_through_json(&belay_mandate::testing::build_local_mandate(instruction))
}

/// Builds the default configuration of the rule planner `name`.
#[cfg(test)]
pub fn build_rule_config(name: &str) -> crate::mandate::PlannerConfig {
    convert_through_json(&belay_mandate::parse_planner(name).unwrap())
}

/// Converts a value from the second copy of this crate that `belay-mandate` links in a unit-test build.
#[cfg(test)]
fn convert_through_json<T: serde::de::DeserializeOwned>(value: &impl serde::Serialize) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// Builds a fact for a planner view. No risk check reads a view, so the fact cannot authorize a trade.
pub fn build_fact(value: Option<Decimal>, freshness: Freshness) -> Fact {
    Fact {
        value,
        source: FactSource::Derived,
        observed_at: Timestamp::EPOCH,
        refresh_interval: Seconds::ZERO,
        freshness,
    }
}

/// Builds a live fact with `value`.
pub fn build_live_fact(value: Decimal) -> Fact {
    build_fact(Some(value), Freshness::Live)
}

/// Builds the view of a token position that has `weight` as its fraction of equity.
pub fn build_asset_view(symbol: &str, price: Decimal, weight: Decimal) -> AssetView {
    AssetView {
        symbol: symbol.parse().expect("`symbol` must be a valid symbol"),
        tradable: true,
        price: build_live_fact(price),
        balance: build_live_fact(weight * VIEW_EQUITY / price),
        weight: build_live_fact(weight),
        market: None,
    }
}

/// Builds the view of a fully withdrawable lending position that has `weight` as its fraction of equity.
pub fn build_market_view(symbol: &str, weight: Decimal, supply_rate: Decimal, utilisation: Decimal) -> AssetView {
    let zero = build_live_fact(Decimal::ZERO);
    let market = MarketView {
        supply_rate: build_live_fact(supply_rate),
        utilisation: build_live_fact(utilisation),
        withdrawable: build_live_fact(weight * VIEW_EQUITY),
        market_share: zero,
        paused: zero,
        frozen: zero,
        capped: zero,
        bad_debt: build_fact(None, Freshness::Missing),
    };
    AssetView { market: Some(Box::new(market)), ..build_asset_view(symbol, Decimal::ONE, weight) }
}

/// Builds the view of a 1,000 USDC portfolio that holds `positions` and the remainder in USDC.
pub fn build_planner_view<const N: usize>(positions: [AssetView; N]) -> PlannerView {
    let invested_weight: Decimal = positions.iter().filter_map(|position| position.weight.get_live_value()).sum();
    let cash_weight = Decimal::ONE - invested_weight;
    PlannerView {
        time: Timestamp(1_800_000_000),
        level: AutonomyLevel::Bounded,
        labels: StatusFlags { balance_sufficient: !cash_weight.is_zero(), ..StatusFlags::default() },
        equity: build_live_fact(VIEW_EQUITY),
        gas_cost: build_live_fact(dec!(0.01)),
        assets: [build_asset_view("USDC", Decimal::ONE, cash_weight)].into_iter().chain(positions).collect(),
        recent_decisions: Vec::new(),
    }
}

/// Builds the view of a portfolio that holds `weight` in WETH at a price of 2,000 USDC.
pub fn build_weth_view(weight: Decimal) -> PlannerView {
    build_planner_view([build_asset_view("WETH", dec!(2000), weight)])
}
