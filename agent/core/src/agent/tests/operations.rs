//! An operation's life cycle under rejections, restarts and reorgs.

use rust_decimal::dec;

use super::harness::*;
use crate::{
    DecisionNumber, Seconds,
    account::SessionAction,
    agent::{RunMode, SubmissionResult},
    failure::SubmissionStage,
    lifecycle::StrategyState,
    proposal::{
        DecisionOutcome::{Committed, Failed, Pending, Unknown},
        Side,
    },
    record::{AlertKind, JournalEntry},
    request::AgentCommand,
    risk::CheckKind,
};

#[test]
fn fills_once_after_lost_response_and_restart() {
    let mut harness = Harness::new();
    harness.submission_result = build_lost_response();
    harness.submit_order(Side::Buy, "500 USDC");
    let first_operation = harness.mempool.take().unwrap();
    harness.restart_agent(RunMode::Plan);
    harness.mine_empty_blocks(5);
    assert!(harness.mempool.is_some(), "the operation was not resent");
    harness.include_operation(&first_operation);
    harness.mine_blocks(5);
    assert_eq!(harness.get_trade_nonce(), 1);
    assert_eq!(harness.list_outcomes(DecisionNumber(1)), [Pending, Unknown, Committed]);
}

#[test]
fn fails_rejected_operation_after_two_retries() {
    let mut harness = Harness::new();
    harness.submission_result = build_rejection(SubmissionStage::Submit, "the fee is too low");
    harness.submit_order(Side::Buy, "500 USDC");
    assert_eq!(harness.records.iter().filter(|record| matches!(record.entry, JournalEntry::Signed { .. })).count(), 3);
    assert_eq!(harness.list_outcomes(DecisionNumber(1)), [Pending, Failed]);
}

#[test]
fn holds_new_risk_until_expiry_of_unknown_operation_is_confirmed() {
    let mut harness = Harness::new();
    harness.submit_order(Side::Buy, "500 USDC");
    harness.advance_time(Seconds(20));
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), CheckedVerdict::Hold(CheckKind::State));
    harness.advance_time(harness.session.mandate.timeouts.order);
    harness.mine_empty_blocks(harness.session.mandate.network.confirmations - 1);
    assert_eq!(harness.list_outcomes(DecisionNumber(1)), [Pending, Unknown]);
    harness.mine_empty_blocks(1);
    assert_eq!(harness.list_outcomes(DecisionNumber(1)), [Pending, Unknown, Failed]);
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), CheckedVerdict::Pass);
}

#[test]
fn records_correction_and_fills_once_after_reorg() {
    let mut harness = Harness::new();
    harness.submit_order(Side::Buy, "500 USDC");
    let fork_point = harness.chain.clone();
    harness.mine_blocks(1);
    harness.reorg_to(fork_point);
    harness.mine_blocks(8);
    assert_eq!(harness.get_trade_nonce(), 1);
    assert_eq!(harness.list_outcomes(DecisionNumber(1)), [Pending, Committed, Pending, Committed]);
    assert!(
        harness
            .records
            .iter()
            .any(|record| matches!(&record.entry, JournalEntry::OutcomeUpdate(update) if update.is_correction))
    );
}

#[test]
fn fails_next_decision_when_reorg_fills_reverted_trade() {
    let mut harness = Harness::new();
    harness.submit_order(Side::Buy, "500 USDC");
    let fork_point = harness.chain.clone();
    let first_operation = harness.mempool.take().unwrap();
    harness.price_impact_bps = |_| 200;
    harness.include_operation(&first_operation);
    harness.mine_empty_blocks(1);
    harness.price_impact_bps = |_| 5;
    harness.submit_order(Side::Buy, "500 USDC");
    harness.reorg_to(fork_point);
    harness.include_operation(&first_operation);
    harness.mine_blocks(3);
    assert_eq!(harness.get_trade_nonce(), 1);
    assert_eq!(harness.get_last_outcome(DecisionNumber(1)), Committed);
    assert_eq!(harness.get_last_outcome(DecisionNumber(2)), Failed);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
}

#[test]
fn revokes_session_on_unrecorded_trade_with_known_decision_id() {
    let mut harness = Harness::new();
    harness.submit_order(Side::Buy, "100 USDC");
    let mut forged_operation = harness.mempool.take().unwrap();
    if let SessionAction::Trade(trade) = &mut forged_operation.call.action {
        trade.max_amount_in = to_usdc(dec!(900));
    }
    harness.include_operation(&forged_operation);
    harness.mine_blocks(2);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Expired);
    assert_eq!(harness.count_alerts(AlertKind::UnrecordedTrade), 1);
}

#[test]
fn keeps_outcome_unknown_while_logs_omit_trade() {
    let mut harness = Harness::new();
    harness.submit_order(Side::Buy, "500 USDC");
    harness.include_mempool();
    let logs = std::mem::take(&mut harness.chain.logs);
    harness.mine_empty_blocks(15);
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), CheckedVerdict::Hold(CheckKind::State));
    harness.chain.logs = logs;
    harness.mine_empty_blocks(1);
    assert_eq!(harness.list_outcomes(DecisionNumber(1)), [Pending, Unknown, Committed]);
}

#[test]
fn requires_manual_intervention_after_reorg_beyond_confirmation_depth() {
    let mut harness = Harness::new();
    let fork_point = harness.chain.clone();
    harness.submit_order(Side::Buy, "500 USDC");
    harness.mine_blocks(10);
    harness.reorg_to(fork_point);
    harness.advance_time(Seconds(20));
    harness.advance_time(harness.session.mandate.timeouts.order);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Restricted);
    assert_eq!(harness.count_alerts(AlertKind::ManualIntervention), 1);
}

#[test]
fn resends_reorged_trades_in_nonce_order() {
    let mut harness = Harness::with_mandate(|mandate| mandate.network.confirmations = 15);
    let fork_point = harness.chain.clone();
    for _ in 0..2 {
        harness.submit_order(Side::Buy, "500 USDC");
        harness.mine_blocks(1);
    }
    harness.reorg_to(fork_point);
    harness.mine_blocks(8);
    assert_eq!(harness.get_trade_nonce(), 2);
    assert_eq!(harness.get_last_outcome(DecisionNumber(1)), Committed);
    assert_eq!(harness.get_last_outcome(DecisionNumber(2)), Committed);
}

#[test]
fn sends_exit_before_reorged_purchase() {
    let mut harness =
        Harness::with_mandate(|mandate| mandate.network.confirmations = 15).with_weth_position(dec!(4000));
    let fork_point = harness.chain.clone();
    harness.submit_order(Side::Buy, "500 USDC");
    harness.mine_blocks(1);
    harness.send_command(AgentCommand::Settle);
    harness.reorg_to(fork_point);
    harness.mine_empty_blocks(1);
    harness.mine_blocks(1);
    assert_eq!(harness.get_trade_nonce(), 1);
    assert_eq!(harness.get_balance(WETH), dec!(0));
}

#[test]
fn retries_rejected_resend_while_earlier_copy_is_broadcast() {
    let mut harness = Harness::new();
    harness.submit_order(Side::Buy, "500 USDC");
    harness.mempool = None;
    harness.submission_result = build_rejection(SubmissionStage::Simulate, "the node is down");
    harness.mine_blocks(5);
    harness.submission_result = SubmissionResult::Accepted;
    harness.mine_blocks(20);
    assert_eq!(harness.list_outcomes(DecisionNumber(1)), [Pending, Unknown, Committed]);
}
