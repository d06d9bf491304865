//! The agent's response to the owner's transactions.

use std::sync::Arc;

use rust_decimal::dec;

use super::harness::*;
use crate::{
    Amount, Bps,
    account::EquityThresholds,
    agent::RunMode,
    chain_log::ChainEvent,
    lifecycle::StrategyState,
    proposal::{Side, StrategyAction},
    risk::CheckKind,
};

/// Returns a harness whose equity has risen from 10,000 to a peak of 12,000.
fn build_peak_equity_harness() -> Harness {
    let mut harness = Harness::with_mandate(|mandate| mandate.guardrails.max_drawdown = Some(Bps::from_percent(10)))
        .with_weth_position(dec!(5000));
    harness.set_price(WETH, dec!(2800));
    harness
}

fn set_base_only_balance(harness: &mut Harness, balance: Amount) {
    let assets = &mut harness.chain.snapshot.assets;
    assets[USDC].balance = Some(balance);
    assets[WETH].balance = Some(Amount::ZERO);
}

#[test]
fn holds_purchases_after_full_withdrawal_until_new_grant() {
    let mut harness = Harness::new();
    harness.chain.snapshot.account.thresholds = EquityThresholds::default();
    harness.mine_empty_blocks(1);
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "500 USDC")), CheckedVerdict::Hold(CheckKind::State));
    harness.grant_session();
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "500 USDC")), CheckedVerdict::Pass);
}

#[test]
fn resets_peak_after_full_withdrawal() {
    for is_withdrawal_observed in [true, false] {
        let mut harness = build_peak_equity_harness();
        if is_withdrawal_observed {
            set_base_only_balance(&mut harness, Amount::ZERO);
            harness.chain.snapshot.account.thresholds = EquityThresholds::default();
            harness.mine_empty_blocks(1);
        } else {
            harness.emit_log(ChainEvent::Revoked);
        }
        set_base_only_balance(&mut harness, to_usdc(dec!(10_000)));
        harness.grant_session();
        assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
    }
}

#[test]
fn resets_peak_when_mandate_capital_changes() {
    let mut harness = build_peak_equity_harness();
    Arc::make_mut(&mut harness.session).mandate.capital = dec!(12_000);
    harness.grant_session();
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
}

#[test]
fn keeps_peak_across_renewal() {
    let mut harness = build_peak_equity_harness();
    harness.set_price(WETH, dec!(2400));
    harness.restart_agent(RunMode::Plan);
    harness.grant_session();
    harness.set_price(WETH, dec!(2310));
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Restricted);
}

#[test]
fn keeps_stop_across_reorg_of_owner_sale() {
    let mut harness = Harness::new();
    harness.submit_action(StrategyAction { stop_loss: Some(dec!(1900)), ..build_action(Side::Buy, "500 USDC") });
    harness.mine_blocks(5);
    let fork_point = harness.chain.clone();
    set_base_only_balance(&mut harness, to_usdc(dec!(10_000)));
    harness.emit_log(ChainEvent::OwnerTraded {
        token_in: harness.session.mandate.assets[WETH].token,
        token_out: harness.session.mandate.assets[USDC].token,
        amount_in: Amount(1),
        amount_out: Amount(1),
    });
    harness.mine_empty_blocks(1);
    harness.reorg_to(fork_point);
    harness.set_price(WETH, dec!(1899));
    harness.mine_blocks(1);
    assert_eq!(harness.get_balance(WETH), dec!(0));
}

#[test]
fn discards_purchase_remainder_on_new_grant() {
    for is_fill_observed in [true, false] {
        let mut harness = Harness::new();
        harness.submit_order(Side::Buy, "target 50%");
        harness.include_mempool();
        harness.chain.snapshot.account.revoked = true;
        if is_fill_observed {
            harness.mine_empty_blocks(1);
        }
        harness.grant_session();
        harness.mine_blocks(5);
        assert_eq!(harness.get_trade_nonce(), 1);
    }
}

#[test]
fn does_not_resend_halt_cleared_between_observations() {
    let mut harness = Harness::new();
    for _ in 0..3 {
        harness.submit_order(Side::Buy, "5000 USDC");
    }
    let halt_operation = harness.mempool.take().unwrap();
    harness.include_operation(&halt_operation);
    harness.chain.snapshot.account.halt = None;
    harness.emit_log(ChainEvent::Resumed);
    harness.mine_blocks(10);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
}
