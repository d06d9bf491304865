//! Protective exits: their triggers, retries and precedence.

use rust_decimal::dec;

use super::harness::*;
use crate::{
    Amount, Bps, DecisionNumber, Seconds,
    account::SessionAction,
    agent::{RunMode, SubmissionResult},
    failure::SubmissionStage,
    lifecycle::StrategyState,
    mandate::{ExpiryPolicy, PricingMode},
    proposal::{DecisionOutcome, Side, StrategyAction},
    record::AlertKind,
    request::AgentCommand,
    risk::{CheckKind, ExitReason},
};

/// Returns a harness that holds 2 WETH, with a cost of 2,000 and a stop-loss price of 1,800.
fn build_stop_loss_harness() -> Harness {
    Harness::with_mandate(|mandate| mandate.assets[WETH].stop_loss = Some(Bps::from_percent(10)))
        .with_weth_position(dec!(4000))
}

#[test]
fn sends_stop_loss_in_same_block_despite_pending_plan_and_purchase() {
    let mut harness = build_stop_loss_harness();
    let purchase = harness.submit_order(Side::Buy, "500 USDC");
    harness.set_price(WETH, dec!(1801));
    assert!(matches!(&harness.mempool.as_ref().unwrap().call.action, SessionAction::Trade(trade) if !trade.is_exit()));
    harness.set_price(WETH, dec!(1800));
    assert!(matches!(&harness.mempool.as_ref().unwrap().call.action, SessionAction::Trade(trade) if trade.is_exit()));
    harness.assert_position_sold(ExitReason::StopLoss);
    assert_eq!(harness.plan_request_count, 1);
    assert_eq!(harness.get_trade_nonce(), 1);
    assert_eq!(harness.get_last_outcome(purchase.number), DecisionOutcome::Failed);
}

#[test]
fn sells_replaced_purchase_that_is_included_before_exit() {
    let mut harness = build_stop_loss_harness();
    harness.submit_order(Side::Buy, "500 USDC");
    let purchase = harness.mempool.take().unwrap();
    harness.set_price(WETH, dec!(1700));
    harness.include_operation(&purchase);
    harness.assert_position_sold(ExitReason::StopLoss);
    assert_eq!(harness.get_trade_nonce(), 2);
}

#[test]
fn records_blocked_exit_once_and_completes_it_after_price_recovery() {
    let mut harness = build_stop_loss_harness();
    harness.price_impact_bps = |_| 300;
    harness.set_price(WETH, dec!(1750));
    harness.mine_blocks(20);
    harness.restart_agent(RunMode::Plan);
    assert_eq!(
        harness.iter_decisions().map(get_verdict).collect::<Vec<_>>(),
        [CheckedVerdict::Hold(CheckKind::Liquidity)]
    );
    assert_eq!(harness.count_alerts(AlertKind::BlockedExit), 1);
    harness.price_impact_bps = |_| 5;
    harness.set_price(WETH, dec!(1950));
    harness.assert_position_sold(ExitReason::StopLoss);
}

#[test]
fn slices_exit_when_liquidity_is_low() {
    let mut harness = build_stop_loss_harness();
    harness.price_impact_bps = |value| value.0 / to_usdc(dec!(10)).0;
    harness.set_price(WETH, dec!(1750));
    harness.assert_position_sold(ExitReason::StopLoss);
    assert!(harness.get_trade_nonce() >= 4);
    assert!(harness.list_outcomes(DecisionNumber(1)).contains(&DecisionOutcome::PartiallyFilled));
}

#[test]
fn keeps_highest_proposed_stop_across_restart_and_renewal() {
    let mut harness = build_stop_loss_harness();
    for stop in [dec!(1900), dec!(1850)] {
        let sale = StrategyAction { stop_loss: Some(stop), ..build_action(Side::Sell, "20%") };
        assert_eq!(get_verdict(&harness.submit_action(sale)), CheckedVerdict::Pass);
        harness.mine_blocks(1);
    }
    assert_eq!(harness.get_balance(WETH), dec!(1.28));
    harness.restart_agent(RunMode::Plan);
    harness.grant_session();
    harness.set_price(WETH, dec!(1899));
    harness.assert_position_sold(ExitReason::StopLoss);
    harness.advance_time(Seconds::HOUR);
    harness.submit_order(Side::Buy, "500 USDC");
    harness.mine_blocks(5);
    assert!(harness.get_balance(WETH) > dec!(0), "a closed position's stop must not sell the next one");
}

#[test]
fn ignores_stop_of_rejected_proposal() {
    let mut harness = Harness::new().with_weth_position(dec!(4000));
    harness.submit_action(StrategyAction { stop_loss: Some(dec!(1999)), ..build_action(Side::Buy, "3000 USDC") });
    harness.set_price(WETH, dec!(1990));
    assert!(harness.mempool.is_none());
}

#[test]
fn computes_take_profit_from_average_cost() {
    let mut harness = Harness::with_mandate(|mandate| mandate.assets[WETH].take_profit = Some(Bps::from_percent(20)))
        .with_weth_position(dec!(1000));
    harness.set_price(WETH, dec!(1000));
    harness.submit_order(Side::Buy, "500 USDC");
    harness.mine_blocks(1);
    harness.set_price(WETH, dec!(1799));
    assert!(harness.mempool.is_none());
    harness.set_price(WETH, dec!(1801));
    harness.assert_position_sold(ExitReason::TakeProfit);
}

#[test]
fn triggers_stop_on_pool_price_only_in_pool_pricing_mode() {
    for (pricing, should_trigger) in [(PricingMode::Oracle, false), (PricingMode::LowerOfOracleAndPool, true)] {
        let mut harness = Harness::with_mandate(|mandate| {
            mandate.pricing = pricing;
            mandate.assets[WETH].stop_loss = Some(Bps::from_percent(10));
        })
        .with_weth_position(dec!(4000));
        harness.chain.snapshot.assets[WETH].pool_price = Some(to_usdc(dec!(1700)));
        harness.mine_empty_blocks(1);
        assert_eq!(harness.mempool.is_some(), should_trigger);
    }
}

#[test]
fn ignores_goal_and_escalates_exit_during_depeg() {
    let mut harness = build_stop_loss_harness();
    harness.set_price(USDC, dec!(0.4));
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Restricted);
    harness.set_price(USDC, dec!(0.9));
    harness.set_price(WETH, dec!(1500));
    harness.mine_blocks(5);
    let escalated = harness.iter_decisions().next().unwrap().clone();
    assert_eq!(get_verdict(&escalated), CheckedVerdict::Escalate(CheckKind::Depeg));
    assert_eq!(harness.get_trade_nonce(), 0);
    harness.approve_decision(&escalated);
    harness.assert_position_sold(ExitReason::StopLoss);
}

#[test]
fn alerts_and_sells_before_expiry_unless_renewed_or_policy_is_hold() {
    for (at_expiry, should_renew, should_sell) in
        [(ExpiryPolicy::Settle, false, true), (ExpiryPolicy::Settle, true, false), (ExpiryPolicy::Hold, false, false)]
    {
        let mut harness =
            Harness::with_mandate(|mandate| mandate.timeouts.at_expiry = at_expiry).with_weth_position(dec!(4000));
        harness.advance_time(Seconds::from_hours(23) + Seconds::MINUTE);
        assert_eq!((harness.count_alerts(AlertKind::SessionExpiring), harness.get_trade_nonce()), (1, 0));
        if should_renew {
            harness.grant_session();
        }
        harness.advance_time(Seconds::from_minutes(45));
        harness.mine_blocks(2);
        assert_eq!(harness.get_balance(WETH).is_zero(), should_sell);
    }
}

#[test]
fn replaces_expired_exit_in_first_block_after_restart() {
    let mut harness = build_stop_loss_harness();
    harness.set_price(WETH, dec!(1750));
    harness.mempool = None;
    harness.chain.snapshot.block.time += harness.session.mandate.timeouts.order;
    harness.restart_agent(RunMode::Plan);
    assert!(harness.mempool.is_some());
}

#[test]
fn restores_stop_when_reorg_fills_reverted_purchase() {
    let mut harness = Harness::new();
    harness.submit_action(StrategyAction { stop_loss: Some(dec!(1900)), ..build_action(Side::Buy, "500 USDC") });
    let fork_point = harness.chain.clone();
    let purchase = harness.mempool.take().unwrap();
    harness.price_impact_bps = |_| 200;
    harness.include_operation(&purchase);
    harness.mine_empty_blocks(1);
    harness.price_impact_bps = |_| 5;
    harness.reorg_to(fork_point);
    harness.include_operation(&purchase);
    harness.set_price(WETH, dec!(1899));
    harness.assert_position_sold(ExitReason::StopLoss);
}

#[test]
fn triggers_stop_and_holds_purchases_during_log_outage() {
    let mut harness = build_stop_loss_harness();
    harness.should_fail_logs = true;
    harness.mine_empty_blocks(1);
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "500 USDC")), CheckedVerdict::Hold(CheckKind::State));
    harness.set_price(WETH, dec!(1750));
    harness.assert_position_sold(ExitReason::StopLoss);
    harness.advance_time(Seconds::HOUR);
    assert_eq!(harness.get_last_outcome(DecisionNumber(2)), DecisionOutcome::Unknown);
    assert_eq!(harness.count_alerts(AlertKind::LogsUnavailable), 1);
    harness.should_fail_logs = false;
    harness.mine_empty_blocks(1);
    assert_eq!(harness.get_last_outcome(DecisionNumber(2)), DecisionOutcome::Committed);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
    assert_eq!(harness.get_trade_nonce(), 1);
}

#[test]
fn retries_rejected_exit_with_backoff() {
    let mut harness = build_stop_loss_harness();
    harness.submission_result = build_rejection(SubmissionStage::Sign, "the signer is down");
    harness.set_price(WETH, dec!(1750));
    harness.mine_blocks(2);
    assert_eq!(harness.iter_decisions().count(), 3);
    harness.mine_blocks(300);
    assert!((10..30).contains(&harness.iter_decisions().count()), "{}", harness.iter_decisions().count());
    assert_eq!(harness.count_alerts(AlertKind::BlockedExit), 1);
    harness.submission_result = SubmissionResult::Accepted;
    harness.mine_blocks(20);
    harness.assert_position_sold(ExitReason::StopLoss);
}

#[test]
fn retries_reverting_exit_with_backoff() {
    let mut harness = build_stop_loss_harness();
    let mut revert_count = 0;
    harness.set_price(WETH, dec!(1750));
    for _ in 0..100 {
        // The pool price moves between each quote and its inclusion.
        harness.price_impact_bps = |_| 300;
        revert_count += usize::from(harness.mempool.is_some());
        harness.include_mempool();
        harness.price_impact_bps = |_| 5;
        harness.mine_empty_blocks(1);
    }
    assert!((5..15).contains(&revert_count), "{revert_count}");
    harness.mine_blocks(20);
    harness.assert_position_sold(ExitReason::StopLoss);
}

#[test]
fn drops_purchase_and_alerts_for_each_cause_of_blocked_exit() {
    let mut harness = build_stop_loss_harness();
    harness.submit_order(Side::Buy, "500 USDC");
    harness.mempool = None;
    harness.price_impact_bps = |_| 300;
    harness.set_price(WETH, dec!(1750));
    harness.mine_empty_blocks(20);
    assert!(harness.mempool.is_none());
    assert_eq!(harness.count_alerts(AlertKind::BlockedExit), 1);
    harness.submission_result = build_rejection(SubmissionStage::Sign, "the signer is down");
    harness.price_impact_bps = |_| 5;
    harness.mine_blocks(20);
    assert_eq!(harness.count_alerts(AlertKind::BlockedExit), 2);
}

#[test]
fn skips_exit_of_dust_below_gas_cost() {
    let mut harness = Harness::new().with_weth_position(dec!(0.02));
    harness.chain.snapshot.gas.price = Amount(1_000_000_000);
    harness.mine_empty_blocks(1);
    harness.send_command(AgentCommand::Settle);
    assert_eq!(harness.iter_decisions().count(), 0);
    assert_eq!(harness.count_alerts(AlertKind::BlockedExit), 0);
    harness.chain.snapshot.gas.price = Amount(1_000_000);
    harness.assert_position_sold(ExitReason::Settling);
}

/// Returns a harness that holds WETH at 2,450, with a cost of 2,000 and a take-profit price of 2,500.
fn build_take_profit_harness() -> Harness {
    let mut harness = Harness::with_mandate(|mandate| mandate.assets[WETH].take_profit = Some(Bps::from_percent(25)))
        .with_weth_position(dec!(200));
    harness.set_price(WETH, dec!(2450));
    harness
}

#[test]
fn resumes_target_order_after_log_outage() {
    let mut harness = build_take_profit_harness();
    harness.submit_order(Side::Buy, "target 50%");
    harness.mine_blocks(1);
    harness.should_fail_logs = true;
    harness.mine_blocks(3);
    harness.should_fail_logs = false;
    harness.mine_blocks(10);
    assert!(harness.get_balance(WETH) > dec!(2), "{}", harness.get_balance(WETH));
}

#[test]
fn includes_unlogged_purchase_in_average_cost() {
    let mut harness = build_take_profit_harness();
    harness.submit_order(Side::Buy, "980 USDC");
    harness.should_fail_logs = true;
    harness.mine_blocks(1);
    harness.set_price(WETH, dec!(2900));
    assert!(harness.mempool.is_none());
    harness.should_fail_logs = false;
    harness.set_price(WETH, dec!(2970));
    harness.assert_position_sold(ExitReason::TakeProfit);
}
