//! Escalation, approval, denial and expiry.

use std::assert_matches;

use rust_decimal::dec;

use super::harness::*;
use crate::{
    DecisionNumber,
    agent::RunMode,
    mandate::AutonomyLevel,
    proposal::{DecisionOutcome, Side, Verdict},
    record::AlertKind,
    request::{AgentReply, AgentRequest},
    risk::CheckKind,
};

#[test]
fn requires_approval_for_large_order_across_restart() {
    let mut harness = Harness::new();
    let decision = harness.submit_order(Side::Buy, "1500 USDC");
    assert_eq!(get_verdict(&decision), CheckedVerdict::Escalate(CheckKind::Approval));
    harness.restart_agent(RunMode::Plan);
    harness.mine_blocks(3);
    assert_eq!(harness.get_trade_nonce(), 0);
    assert_eq!(harness.count_alerts(AlertKind::ApprovalPending), 1);
    assert_eq!(harness.approve_decision(&decision), Some(AgentReply::Done));
    harness.mine_blocks(3);
    assert_eq!(harness.get_balance(USDC), dec!(8500));
    assert_eq!(harness.get_last_outcome(decision.number), DecisionOutcome::Committed);
    assert_matches!(harness.approve_decision(&decision), Some(AgentReply::Rejected(_)));
}

#[test]
fn reevaluates_approved_trade_on_latest_snapshot() {
    type MarketChange = fn(&mut Harness);
    let changes: [(MarketChange, CheckKind); 2] = [
        (|harness| harness.set_price(WETH, dec!(2100)), CheckKind::Liquidity),
        (|harness| harness.make_feed_stale(WETH), CheckKind::State),
    ];
    for (apply_change, expected_check) in changes {
        let mut harness = Harness::new();
        let decision = harness.submit_order(Side::Buy, "1500 USDC");
        apply_change(&mut harness);
        harness.approve_decision(&decision);
        assert_eq!(get_verdict(harness.get_last_decision()), CheckedVerdict::Hold(expected_check));
        assert!(harness.mempool.is_none());
        assert!(harness.agent.agent_state().pending_approvals().is_empty());
    }
}

#[test]
fn rejects_approval_of_different_trade() {
    let mut harness = Harness::new();
    let mut small_decision = harness.submit_order(Side::Buy, "1100 USDC");
    let large_decision = harness.submit_order(Side::Buy, "1900 USDC");
    small_decision.number = large_decision.number;
    assert_matches!(harness.approve_decision(&small_decision), Some(AgentReply::Rejected(_)));
}

#[test]
fn expires_pending_approval_on_timeout_or_new_grant() {
    let expiry_triggers: [fn(&mut Harness); 2] =
        [|harness| harness.advance_time(harness.session.mandate.timeouts.approval), Harness::grant_session];
    for trigger_expiry in expiry_triggers {
        let mut harness = Harness::new();
        let decision = harness.submit_order(Side::Buy, "1500 USDC");
        trigger_expiry(&mut harness);
        assert_eq!(
            harness.list_outcomes(decision.number),
            [DecisionOutcome::AwaitingApproval, DecisionOutcome::Expired]
        );
        assert_matches!(harness.approve_decision(&decision), Some(AgentReply::Rejected(_)));
    }
}

#[test]
fn holds_repeated_escalations_from_planner() {
    let mut harness = Harness::with_mandate(|mandate| mandate.level = AutonomyLevel::Approved);
    let propose_purchase = |harness: &mut Harness| {
        harness.send_planner_response(harness.build_cited_proposal(build_action(Side::Buy, "100 USDC")));
        harness.get_last_decision().result.verdict
    };
    assert_eq!(propose_purchase(&mut harness), Verdict::Escalate);
    assert_eq!(propose_purchase(&mut harness), Verdict::Hold);
    harness.send_request(AgentRequest::Deny { decision: DecisionNumber(1), note: "not today".into() });
    assert_eq!(harness.get_last_outcome(DecisionNumber(1)), DecisionOutcome::Denied);
    assert_eq!(propose_purchase(&mut harness), Verdict::Hold);
    harness.advance_time(harness.session.mandate.timeouts.approval);
    assert_eq!(propose_purchase(&mut harness), Verdict::Escalate);
}

#[test]
fn holds_trade_at_approved_level_above_trial_capital() {
    let mut harness = Harness::with_mandate(|mandate| {
        mandate.level = AutonomyLevel::Approved;
        mandate.trial_capital = dec!(9999);
    });
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), CheckedVerdict::Hold(CheckKind::Authority));
}
