//! Simulates an attacker's trades against the precheck, and compares the loss at market prices with the bound.

use alloy_primitives::Address;
use belay_primitives::account::{
    AccountState, AssetIndex, AssetKind, BASE_ASSET, Grant, GrantedAsset, HaltReason, SessionAction, SessionCall,
    TURNOVER_WINDOW, Trade,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde::Deserialize;

use super::{LossBound, compute_loss_bound};
use crate::{
    Amount, Bps, Seconds, Timestamp,
    account::{precheck::precheck_call, prices::OraclePrices},
    quote::Quote,
    snapshot::{AssetReading, Block, FeedRound, Snapshot},
};

const USDC: u128 = 1_000_000;
const WETH: AssetIndex = 1;
const NOW: Timestamp = Timestamp(1_800_000_000);
/// The market price of each asset, in USD. The last asset is a vault share.
const MARKET_PRICES: [u128; 4] = [1, 2500, 50_000, 1];
const ZERO_LAGS: [Bps; 4] = [Bps(0); 4];
const TYPICAL_LAGS: [Bps; 4] = [Bps(25), Bps(50), Bps(100), Bps(0)];

/// An oracle price's position within its feed's lag or its vault's band.
#[derive(Clone, Copy)]
enum PriceSkew {
    Minimum,
    Market,
    Maximum,
}

impl PriceSkew {
    /// Returns the ratio of the oracle price to the market price, in basis points.
    fn compute_ratio(self, max_deviation: Bps) -> u128 {
        let ratio = match self {
            Self::Minimum => Bps::ONE.0 - max_deviation.0,
            Self::Market => Bps::ONE.0,
            Self::Maximum => Bps::ONE.0 + max_deviation.0,
        };
        ratio.into()
    }
}

struct AttackFixture {
    grant: Grant,
    snapshot: Snapshot,
    feed_lags: [Bps; 4],
}

impl AttackFixture {
    /// Builds an account that holds `usd_values` of the assets, under the default limits with all turnover unsigned.
    fn new(usd_values: &[u128], feed_lags: [Bps; 4]) -> Self {
        let assets = [
            build_asset(AssetKind::Token, 6, Bps(30)),
            build_asset(AssetKind::Token, 18, Bps(100)),
            build_asset(AssetKind::Token, 8, Bps(200)),
            build_asset(AssetKind::Vault, 18, Bps(10)),
        ];
        let equity = Amount(usd_values.iter().sum::<u128>() * USDC);
        let grant = Grant {
            number: 1,
            start: NOW,
            expiry: NOW + TURNOVER_WINDOW,
            reference_equity: equity,
            turnover_cap: equity,
            unsigned_cap: equity,
            loss_budget: Bps::from_percent(1).mul_floor(equity),
            order_cap: Bps::from_percent(20),
            gas_budget: Amount(1000),
            assets: assets[..usd_values.len()].into(),
            venues: vec![Address::ZERO],
            ..Grant::default()
        };
        let build_reading = |asset: AssetIndex| AssetReading {
            balance: Some(Amount(usd_values[asset] * 10u128.pow(assets[asset].decimals.into()) / MARKET_PRICES[asset])),
            ..AssetReading::default()
        };
        let snapshot = Snapshot {
            block: Block { time: NOW, ..Block::default() },
            account: AccountState { grant: 1, ..AccountState::default() },
            assets: (0..usd_values.len()).map(build_reading).collect(),
            ..Snapshot::default()
        };
        let mut fixture = Self { grant, snapshot, feed_lags };
        fixture.set_oracle_prices(|_| PriceSkew::Market);
        fixture
    }

    fn compute_bound(&self) -> LossBound {
        compute_loss_bound(&self.grant, &self.snapshot, &self.feed_lags)
    }

    fn set_oracle_prices(&mut self, select_skew: impl Fn(AssetIndex) -> PriceSkew) {
        for (asset, reading) in self.snapshot.assets.iter_mut().enumerate() {
            let skew = select_skew(asset);
            let answer = Amount(MARKET_PRICES[asset] * 10_000 * skew.compute_ratio(self.feed_lags[asset]));
            reading.round = Some(FeedRound { answer, updated_at: NOW });
            reading.share_price = Some(Amount(100 * skew.compute_ratio(self.grant.assets[asset].band)));
        }
    }

    fn get_balance(&self, asset: AssetIndex) -> Amount {
        self.snapshot.assets[asset].balance.unwrap()
    }

    fn compute_market_value(&self) -> Amount {
        let compute_value = |(index, asset): (AssetIndex, &GrantedAsset)| {
            self.get_balance(index).mul_div(MARKET_PRICES[index] * USDC, 10u128.pow(asset.decimals.into()))
        };
        self.grant.assets.iter().enumerate().map(compute_value).sum()
    }

    /// Trades at the worst oracle prices, with a shortfall of `tolerance_usage` times the tolerance.
    ///
    /// Returns whether the precheck accepted the trade.
    fn try_trade(
        &mut self,
        asset_in: AssetIndex,
        asset_out: AssetIndex,
        amount_in: Amount,
        tolerance_usage: Bps,
    ) -> bool {
        self.set_oracle_prices(|asset| if asset == asset_in { PriceSkew::Minimum } else { PriceSkew::Maximum });
        let prices = OraclePrices::from_snapshot(&self.grant, &self.snapshot);
        let tolerance = self.grant.assets[asset_in].tolerance.max(self.grant.assets[asset_out].tolerance);
        let value_in = prices.convert_to_base(asset_in, amount_in).unwrap();
        let shortfall = tolerance_usage.mul_floor(tolerance.mul_floor(value_in));
        // The extra units offset the precheck's rounding.
        let value_out = (value_in + Amount(2)).saturating_sub(shortfall);
        let amount_out = prices.convert_from_base(asset_out, value_out).unwrap() + Amount(1);
        let trade = Trade {
            asset_in,
            asset_out,
            venue_index: 0,
            route: 0,
            max_amount_in: amount_in,
            min_amount_out: amount_out,
            trade_nonce: self.snapshot.account.trade_nonce,
            approval: None,
        };
        let call = SessionCall { grant: 1, deadline: Timestamp::MAX, action: SessionAction::Trade(trade) };
        let quote = Quote { route: 0, amount_in, amount_out };
        let Ok(state) = precheck_call(&self.grant, &self.snapshot, &call, &quote) else { return false };
        self.snapshot.account = state;
        self.snapshot.assets[asset_in].balance = Some(self.get_balance(asset_in).saturating_sub(amount_in));
        self.snapshot.assets[asset_out].balance = Some(self.get_balance(asset_out) + amount_out);
        true
    }

    fn try_sell_position(&mut self, asset: AssetIndex, tolerance_usage: Bps) -> bool {
        self.try_trade(asset, BASE_ASSET, self.get_balance(asset), tolerance_usage)
    }

    fn try_buy_weth(&mut self, tolerance_usage: Bps) -> bool {
        self.try_trade(BASE_ASSET, WETH, Amount(1900 * USDC), tolerance_usage)
    }
}

fn build_asset(kind: AssetKind, decimals: u8, tolerance: Bps) -> GrantedAsset {
    GrantedAsset {
        kind,
        decimals,
        tolerance,
        feed_decimals: 8,
        max_age: 3 * TURNOVER_WINDOW,
        concentration_cap: Bps::from_percent(60),
        band: Bps(50),
        share_anchor: Amount(USDC),
        ..GrantedAsset::default()
    }
}

#[test]
fn computes_small_and_tight_bound_for_default_limits() {
    for (feed_lags, max_bound_usd) in [(ZERO_LAGS, 225), (TYPICAL_LAGS, 450)] {
        let mut fixture = AttackFixture::new(&[0, 10_000], feed_lags);
        let max_loss = fixture.compute_bound().max_loss;
        let initial_value = fixture.compute_market_value();

        // Spend almost the whole loss budget, then the turnover, and finish with one purchase and one exit.
        assert!(fixture.try_sell_position(WETH, Bps(9990)));
        for _ in 0..2 {
            assert!(fixture.try_buy_weth(Bps(0)));
            assert!(fixture.try_sell_position(WETH, Bps(0)));
        }
        for tolerance_usage in [Bps(0), Bps(0), Bps::ONE] {
            assert!(fixture.try_buy_weth(tolerance_usage));
        }
        assert_eq!(fixture.snapshot.account.halt, Some(HaltReason::LossBudget));
        assert!(fixture.try_sell_position(WETH, Bps::ONE));

        let loss = initial_value.saturating_sub(fixture.compute_market_value());
        println!("bound {max_loss}, loss {loss}");
        assert!(max_loss <= Amount(max_bound_usd * USDC), "{max_loss}");
        assert!((Bps::from_percent(85).mul_floor(max_loss)..=max_loss).contains(&loss), "{loss} of {max_loss}");
    }
}

/// The contracts' invariant tests check the account against a Solidity model that is tested with the same vectors.
#[test]
fn matches_shared_test_vectors() {
    #[derive(Deserialize)]
    struct TestVector {
        #[serde(rename = "dollars")]
        usd_values: Vec<u128>,
        #[serde(rename = "lagging")]
        has_feed_lag: bool,
        #[serde(rename = "unsigned")]
        unsigned_cap_usd: u128,
        #[serde(rename = "hours")]
        session_hours: u64,
        #[serde(rename = "take")]
        max_loss: u128,
        #[serde(rename = "rate")]
        deposit_loss_rate: Bps,
    }
    let json = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../contracts/test/invariant/bound.json"));
    for vector in serde_json::from_str::<Vec<TestVector>>(json).unwrap() {
        let feed_lags = if vector.has_feed_lag { TYPICAL_LAGS } else { ZERO_LAGS };
        let mut fixture = AttackFixture::new(&vector.usd_values, feed_lags);
        fixture.grant.unsigned_cap = Amount(vector.unsigned_cap_usd * USDC);
        fixture.grant.expiry = NOW + Seconds::from_hours(vector.session_hours);
        let bound = fixture.compute_bound();
        assert_eq!(bound.max_loss, Amount(vector.max_loss), "{:?}", vector.usd_values);
        assert_eq!(bound.deposit_loss_rate, vector.deposit_loss_rate, "{:?}", vector.usd_values);
    }
}

#[test]
fn counts_only_exits_without_unsigned_allowance() {
    let mut fixture = AttackFixture::new(&[7000, 3000], ZERO_LAGS);
    fixture.snapshot.account.signature_required = true;
    let bound = fixture.compute_bound();
    assert_eq!(bound.max_loss, Amount(30 * USDC));
    assert_eq!(bound.max_exposure, Amount(3000 * USDC));
    assert_eq!(bound.deposit_loss_rate, Bps(100));
}

#[test]
fn bounds_loss_on_deposit_that_raises_other_concentration_caps() {
    let compute_bound = |usd_values: &[u128]| {
        let mut fixture = AttackFixture::new(usd_values, ZERO_LAGS);
        fixture.grant.loss_budget = Amount(100 * USDC);
        fixture.grant.order_cap = Bps(100);
        for asset in &mut fixture.grant.assets {
            asset.tolerance = Bps(100);
            asset.concentration_cap = Bps::from_percent(30);
        }
        fixture.compute_bound()
    };
    let deposit = Amount(1000 * USDC);
    let before = compute_bound(&[6000, 4000, 0]);
    let after = compute_bound(&[6000, 5000, 0]);
    assert!(after.max_loss > before.max_loss + Bps(101).mul_floor(deposit));
    assert!(after.max_loss <= before.max_loss + before.deposit_loss_rate.mul_floor(deposit));
}

#[test]
fn bounds_loss_on_deposit_into_empty_account_with_live_session() {
    let mut fixture = AttackFixture::new(&[10_000, 0], TYPICAL_LAGS);
    let funded_bound = fixture.compute_bound();
    fixture.snapshot.assets[BASE_ASSET].balance = Some(Amount::ZERO);
    let empty_bound = fixture.compute_bound();
    assert_eq!(empty_bound.max_loss, Amount::ZERO);
    assert!(funded_bound.max_loss <= empty_bound.deposit_loss_rate.mul_floor(funded_bound.equity));
}

#[test]
fn reports_zero_loss_and_current_exposure_after_expiry() {
    let mut fixture = AttackFixture::new(&[7000, 3000], TYPICAL_LAGS);
    fixture.snapshot.block.time = fixture.grant.expiry;
    let bound = fixture.compute_bound();
    assert_eq!(bound.max_loss, Amount::ZERO);
    assert_eq!(bound.remaining_gas_budget, Amount::ZERO);
    assert_eq!(bound.max_exposure, Amount(3000 * USDC));
}

#[test]
fn evaluates_unsubmitted_grant_with_default_state_and_reference_equity() {
    let mut fixture = AttackFixture::new(&[10_000, 0], TYPICAL_LAGS);
    let live_bound = fixture.compute_bound();
    fixture.grant.number = 0;
    fixture.grant.start = NOW + 3 * TURNOVER_WINDOW;
    fixture.grant.expiry = NOW + 4 * TURNOVER_WINDOW;
    fixture.snapshot.account.revoked = true;
    fixture.snapshot.assets[BASE_ASSET].balance = Some(Amount::ZERO);
    assert_eq!(fixture.compute_bound(), live_bound);
    assert_eq!(live_bound.max_exposure, Amount(6000 * USDC));
}

#[test]
fn uses_stale_price_and_lists_asset_without_price() {
    let mut fixture = AttackFixture::new(&[0, 10_000], TYPICAL_LAGS);
    let fresh_bound = fixture.compute_bound();
    fixture.grant.assets[WETH].max_age = Seconds::MINUTE;
    fixture.snapshot.block.time = NOW + Seconds::HOUR;
    assert_eq!(fixture.compute_bound(), fresh_bound);
    fixture.snapshot.assets[WETH].round = None;
    assert_eq!(fixture.compute_bound().unpriced_assets, [WETH]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn bounds_loss_of_any_trade_sequence(
        usd_values in prop::collection::vec(prop_oneof![Just(0u128), 1u128..10_000], 2..=4),
        feed_lags in prop_oneof![Just(ZERO_LAGS), Just(TYPICAL_LAGS)],
        unsigned_bps in 0u32..=10_000,
        day_count in 1u64..=2,
        steps in prop::collection::vec((0usize..4, 0usize..4, 0u32..6, prop_oneof![Just(0u32), Just(10_000)]), 60),
    ) {
        let asset_count = usd_values.len();
        let session_length = day_count * TURNOVER_WINDOW;
        let mut fixture = AttackFixture::new(&usd_values, feed_lags);
        fixture.grant.unsigned_cap = Bps(unsigned_bps).mul_floor(fixture.grant.turnover_cap);
        fixture.grant.expiry = NOW + session_length;
        let bound = fixture.compute_bound();
        let initial_value = fixture.compute_market_value();

        for (step_index, (index_in, index_out, halving_count, tolerance_usage)) in (0..).zip(steps) {
            fixture.snapshot.block.time = NOW + session_length * step_index / 60;
            let asset_in = index_in % asset_count;
            let amount_in = Amount(fixture.get_balance(asset_in).0 >> halving_count);
            fixture.try_trade(asset_in, index_out % asset_count, amount_in, Bps(tolerance_usage));
        }
        for asset in 1..asset_count {
            fixture.try_sell_position(asset, Bps::ONE);
        }

        let final_value = fixture.compute_market_value();
        prop_assert!(initial_value.saturating_sub(final_value) <= bound.max_loss, "{bound:?} {final_value}");
    }
}
