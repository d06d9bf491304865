//! The risk threshold, the drawdown limit and the goal.

use rust_decimal::dec;

use super::harness::*;
use crate::{
    Amount, Bps, account::HaltReason, agent::RunMode, chain_log::ChainEvent, lifecycle::StrategyState,
    record::AlertKind, risk::ExitReason,
};

#[test]
fn exits_and_halts_at_risk_threshold_until_owner_resumes() {
    let mut harness = Harness::new().with_weth_position(dec!(5000));
    harness.set_price(WETH, dec!(1401));
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
    harness.set_price(WETH, dec!(1400));
    harness.assert_position_sold(ExitReason::RiskThreshold);
    assert_eq!(harness.chain.snapshot.account.halt, Some(HaltReason::RiskThreshold));
    assert_eq!(harness.count_alerts(AlertKind::Halt), 1);
    harness.chain.snapshot.assets[USDC].balance = Some(to_usdc(dec!(9500)));
    harness.mine_empty_blocks(1);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Restricted);
    harness.chain.snapshot.account.halt = None;
    harness.emit_log(ChainEvent::Resumed);
    harness.mine_empty_blocks(1);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
}

#[test]
fn measures_drawdown_from_peak_adjusted_for_withdrawal() {
    let mut harness = Harness::with_mandate(|mandate| mandate.guardrails.max_drawdown = Some(Bps::from_percent(10)))
        .with_weth_position(dec!(5000));
    harness.set_price(WETH, dec!(2800));
    // The owner withdraws half, which scales the thresholds.
    let halve_amount = |amount: Amount| amount.mul_div(1, 2);
    for asset in &mut harness.chain.snapshot.assets {
        asset.balance = asset.balance.map(halve_amount);
    }
    let thresholds = &mut harness.chain.snapshot.account.thresholds;
    thresholds.capital = halve_amount(thresholds.capital);
    thresholds.goal = halve_amount(thresholds.goal);
    thresholds.risk_threshold = halve_amount(thresholds.risk_threshold);
    harness.restart_agent(RunMode::Plan);
    harness.set_price(WETH, dec!(2330));
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
    harness.set_price(WETH, dec!(2310));
    harness.assert_position_sold(ExitReason::Drawdown);
}

#[test]
fn settles_when_equity_reaches_goal() {
    let mut harness = Harness::new().with_weth_position(dec!(5000));
    harness.set_price(WETH, dec!(4000));
    harness.assert_position_sold(ExitReason::Settling);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Settling);
}

#[test]
fn checks_risk_threshold_despite_unpriced_dust() {
    let mut harness = Harness::new();
    harness.chain.snapshot.assets[WETH].balance = Some(Amount(1));
    harness.chain.snapshot.assets[USDC].balance = Some(to_usdc(dec!(8000)));
    harness.make_feed_stale(WETH);
    harness.mine_blocks(1);
    assert_eq!(harness.chain.snapshot.account.halt, Some(HaltReason::RiskThreshold));
}

#[test]
fn sends_halt_despite_blocked_exit_on_slow_node() {
    let mut harness = Harness::new().with_weth_position(dec!(5000));
    harness.price_impact_bps = |_| 300;
    harness.delayed_quotes = Some(Vec::new());
    harness.set_price(WETH, dec!(1400));
    for _ in 0..5 {
        harness.mine_blocks(1);
        for quote in harness.delayed_quotes.replace(Vec::new()).unwrap() {
            harness.dispatch_event(quote);
        }
    }
    assert_eq!(harness.chain.snapshot.account.halt, Some(HaltReason::RiskThreshold));
}

#[test]
fn ignores_unverified_peak_during_log_outage() {
    let mut harness = Harness::with_mandate(|mandate| mandate.guardrails.max_drawdown = Some(Bps::from_percent(5)))
        .with_weth_position(dec!(4000));
    harness.emit_log(ChainEvent::Revoked);
    harness.chain.snapshot.assets[WETH].round.as_mut().unwrap().answer = Amount(1_600 * 100_000_000);
    harness.should_fail_logs = true;
    harness.grant_session();
    harness.should_fail_logs = false;
    harness.mine_blocks(3);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
    assert_eq!(harness.get_trade_nonce(), 0);
    harness.set_price(WETH, dec!(1350));
    harness.assert_position_sold(ExitReason::Drawdown);
}
