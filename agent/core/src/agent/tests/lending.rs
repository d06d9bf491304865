//! Exits from lending markets with limited liquidity.

use rust_decimal::{Decimal, dec};

use super::harness::*;
use crate::{
    Amount, Bps, DecisionNumber,
    account::AssetIndex,
    proposal::{DecisionOutcome, Side, StrategyAction},
    record::AlertKind,
};

const INSTRUCTION: &str = "earn yield on my 5,000 USDC, stop at 4,900";
const AAVE_MARKET: AssetIndex = 1;
const VAULT_MARKET: AssetIndex = 2;
/// At this gas price a trade costs 50 cents.
const GWEI: Amount = Amount(1_000_000_000);

/// Returns a harness that holds 3,000 in Aave and 1,000 in the vault.
fn build_lending_harness() -> Harness {
    let mut harness = Harness::from_instruction(INSTRUCTION, |_| {});
    harness.price_impact_bps = |_| 0;
    for (asset, balance) in [dec!(1000), dec!(3000), dec!(1000)].into_iter().enumerate() {
        harness.chain.snapshot.assets[asset].balance =
            Amount::from_decimal_floor(balance, harness.session.mandate.assets[asset].decimals);
    }
    harness.mine_empty_blocks(1);
    harness
}

fn set_market(harness: &mut Harness, asset: AssetIndex, utilisation_percent: u32, liquidity: Decimal) {
    let market = harness.chain.snapshot.assets[asset].market.as_mut().unwrap();
    market.utilisation = Some(Bps::from_percent(utilisation_percent));
    market.withdrawable = Some(to_usdc(liquidity));
}

#[test]
fn exits_market_at_utilisation_limit_despite_stale_feeds() {
    let mut harness = Harness::from_instruction(INSTRUCTION, |_| {});
    let symbol = harness.session.mandate.assets[AAVE_MARKET].symbol;
    harness.price_impact_bps = |_| 0;
    harness.submit_action(StrategyAction { asset: symbol, ..build_action(Side::Buy, "3000 USDC") });
    harness.mine_blocks(1);
    harness.chain.snapshot.gas.native_round = None;
    harness.make_feed_stale(USDC);
    for (liquidity, expected_balance) in [(dec!(1000), dec!(3000)), (dec!(0), dec!(3000)), (dec!(9000), dec!(5000))] {
        set_market(&mut harness, AAVE_MARKET, 99, liquidity);
        harness.mine_empty_blocks(1);
        harness.include_mempool();
        assert_eq!(harness.get_balance(USDC), expected_balance);
    }
    assert_eq!(harness.get_last_outcome(DecisionNumber(2)), DecisionOutcome::PartiallyFilled);
}

#[test]
fn exits_liquid_market_while_illiquid_exit_continues() {
    let mut harness = build_lending_harness();
    set_market(&mut harness, AAVE_MARKET, 99, dec!(10));
    set_market(&mut harness, VAULT_MARKET, 99, dec!(9000));
    harness.mine_blocks(3);
    assert_eq!(harness.get_balance(VAULT_MARKET), dec!(0));
}

#[test]
fn skips_exit_when_liquidity_is_below_gas_cost() {
    let mut harness = build_lending_harness();
    harness.chain.snapshot.gas.price = GWEI;
    set_market(&mut harness, AAVE_MARKET, 99, dec!(0.05));
    harness.mine_blocks(10);
    assert_eq!(harness.get_trade_nonce(), 0);
    set_market(&mut harness, AAVE_MARKET, 99, dec!(5));
    harness.mine_blocks(2);
    assert_eq!(harness.get_balance(AAVE_MARKET), dec!(2995));
}

#[test]
fn resumes_partial_withdrawal_when_liquidity_returns() {
    let mut harness = build_lending_harness();
    harness.chain.snapshot.gas.price = GWEI;
    set_market(&mut harness, AAVE_MARKET, 90, dec!(500));
    let asset = harness.session.mandate.assets[AAVE_MARKET].symbol;
    harness.submit_action(StrategyAction { asset, ..build_action(Side::Sell, "2000 USDC") });
    harness.include_mempool();
    for liquidity in [dec!(10), dec!(9000)] {
        set_market(&mut harness, AAVE_MARKET, 90, liquidity);
        harness.mine_blocks(3);
    }
    assert_eq!(harness.get_balance(AAVE_MARKET), dec!(1000));
}

#[test]
fn raises_alert_when_required_utilisation_is_missing() {
    let mut harness = build_lending_harness();
    // The mandate does not list utilisation among the vault's required facts.
    for (asset, expected_alert_count) in [(VAULT_MARKET, 0), (AAVE_MARKET, 1)] {
        harness.chain.snapshot.assets[asset].market.as_mut().unwrap().utilisation = None;
        harness.mine_blocks(2);
        assert_eq!(harness.count_alerts(AlertKind::Unpriced), expected_alert_count);
    }
}
