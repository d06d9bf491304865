//! Each risk check, through the agent.

use rust_decimal::dec;

use super::harness::*;
use crate::{
    Amount, Bps, Seconds,
    account::HaltReason,
    agent::AgentEvent,
    lifecycle::StrategyState,
    mandate::{ModelConfig, ModelProvider},
    proposal::{Citation, DecisionOutcome, Proposal, ReviewResult, Side, StrategyAction, Verdict},
    request::AgentRequest,
    risk::CheckKind,
};

#[test]
fn blocks_trade_with_each_guardrail_alone() {
    type Mutation = fn(&mut Harness, &mut StrategyAction);
    let cases: [(Mutation, CheckedVerdict); 15] = [
        (|_, action| action.asset = "DOGE".parse().unwrap(), CheckedVerdict::Reject(CheckKind::Normalise)),
        (|_, action| action.asset = "USDC".parse().unwrap(), CheckedVerdict::Reject(CheckKind::Normalise)),
        (|_, action| action.stop_loss = Some(dec!(2001)), CheckedVerdict::Reject(CheckKind::Normalise)),
        (|harness, _| harness.chain.snapshot.gas.native_round = None, CheckedVerdict::Hold(CheckKind::Freshness)),
        (|_, action| action.size = "10001 USDC".parse().unwrap(), CheckedVerdict::Reject(CheckKind::Balance)),
        (|_, action| action.size = "2000.000001 USDC".parse().unwrap(), CheckedVerdict::Reject(CheckKind::Exposure)),
        (
            |harness, _| harness.chain.snapshot.account.turnover = to_usdc(dec!(9600)),
            CheckedVerdict::Reject(CheckKind::Exposure),
        ),
        (|_, action| action.size = "100.0000001 USDC".parse().unwrap(), CheckedVerdict::Reject(CheckKind::Size)),
        (|_, action| action.size = "0.5 USDC".parse().unwrap(), CheckedVerdict::Reject(CheckKind::Size)),
        (|_, action| action.size = "5 DAI".parse().unwrap(), CheckedVerdict::Reject(CheckKind::Size)),
        (|harness, _| harness.price_impact_bps = |_| 90, CheckedVerdict::Hold(CheckKind::Liquidity)),
        (|harness, _| harness.chain.snapshot.gas.price = Amount(10u128.pow(13)), CheckedVerdict::Hold(CheckKind::Gas)),
        (
            |harness, _| harness.chain.snapshot.account.gas_spent = harness.session.grant.gas_budget,
            CheckedVerdict::Hold(CheckKind::Gas),
        ),
        (|_, action| action.leverage = dec!(1.01), CheckedVerdict::Reject(CheckKind::Leverage)),
        (
            |harness, _| harness.chain.snapshot.account.loss = harness.session.grant.loss_budget,
            CheckedVerdict::Hold(CheckKind::Account),
        ),
    ];
    assert_eq!(get_verdict(&Harness::new().submit_order(Side::Buy, "500 USDC")), CheckedVerdict::Pass);
    for (index, (apply_mutation, expected)) in cases.into_iter().enumerate() {
        let mut harness = Harness::new();
        let mut action = build_action(Side::Buy, "500 USDC");
        apply_mutation(&mut harness, &mut action);
        harness.mine_empty_blocks(1);
        assert_eq!(get_verdict(&harness.submit_action(action)), expected, "case {index}");
        assert!(harness.mempool.is_none());
    }
}

#[test]
fn counts_existing_position_in_concentration_cap_and_reserve() {
    assert_eq!(
        get_verdict(&Harness::new().with_weth_position(dec!(5600)).submit_order(Side::Buy, "500 USDC")),
        CheckedVerdict::Reject(CheckKind::Exposure)
    );
    let mut harness = Harness::with_mandate(|mandate| mandate.guardrails.liquid_reserve = Bps::from_percent(70))
        .with_weth_position(dec!(2600));
    assert!(
        harness.submit_order(Side::Buy, "500 USDC").result.find_deciding_check().unwrap().detail.contains("reserve")
    );
}

#[test]
fn holds_trade_above_hourly_rate_limit() {
    let mut harness = Harness::with_mandate(|mandate| mandate.guardrails.max_trades_per_hour = 2);
    for expected in [CheckedVerdict::Pass, CheckedVerdict::Pass, CheckedVerdict::Hold(CheckKind::Rate)] {
        assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), expected);
        harness.mine_blocks(1);
    }
    harness.advance_time(Seconds::HOUR);
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), CheckedVerdict::Pass);
}

#[test]
fn rejects_external_agent_not_listed_in_mandate() {
    let mut harness = Harness::with_mandate(|mandate| mandate.planning.mcp_identities = vec!["mine".into()]);
    for (identity, expected) in
        [("other", CheckedVerdict::Reject(CheckKind::Authority)), ("mine", CheckedVerdict::Pass)]
    {
        harness.send_request(AgentRequest::Propose {
            identity: Some(identity.into()),
            proposal: harness.build_cited_proposal(build_action(Side::Buy, "100 USDC")),
        });
        assert_eq!(get_verdict(harness.get_last_decision()), expected);
    }
}

#[test]
fn rejects_missing_unknown_and_incorrect_citations() {
    let cases = [vec![], vec![("news.price", dec!(2000))], vec![("WETH.price", dec!(2000)), ("equity", dec!(12000))]];
    for claims in cases {
        let citations = claims.iter().map(|(fact, value)| Citation { fact: fact.to_string(), value: *value }).collect();
        let decision =
            Harness::new().submit_proposal(Proposal::from_action(build_action(Side::Buy, "500 USDC"), citations));
        assert_eq!(get_verdict(&decision), CheckedVerdict::Reject(CheckKind::Evidence), "{claims:?}");
    }
}

#[test]
fn applies_model_review_only_after_other_checks_pass() {
    for verdict in [Verdict::Pass, Verdict::Escalate, Verdict::Hold, Verdict::Reject] {
        let mut harness = Harness::with_mandate(|mandate| {
            mandate.planning.reviewer = Some(ModelConfig::new(ModelProvider::OpenAi, "second"))
        });
        harness.submit_order(Side::Buy, "5000 USDC");
        assert_eq!(
            harness.send_request(AgentRequest::Propose {
                identity: None,
                proposal: harness.build_cited_proposal(build_action(Side::Buy, "500 USDC"))
            }),
            None
        );
        let [request_id] = harness.review_requests[..] else {
            panic!("expected 1 review request, received {}", harness.review_requests.len())
        };
        harness.dispatch_event(AgentEvent::Reviewed {
            request_id,
            review: ReviewResult { verdict, reason: "because".into(), transcript: None },
        });
        assert_eq!(harness.get_last_decision().result.verdict, verdict);
        assert_eq!(harness.mempool.is_some(), verdict == Verdict::Pass);
    }
}

#[test]
fn records_failure_when_contract_reverts_on_slippage() {
    let mut harness = Harness::new();
    let decision = harness.submit_order(Side::Buy, "500 USDC");
    harness.price_impact_bps = |_| 150;
    harness.mine_blocks(1);
    assert_eq!(harness.list_outcomes(decision.number), [DecisionOutcome::Pending, DecisionOutcome::Failed]);
    assert_eq!(harness.get_trade_nonce(), 0);
}

#[test]
fn escalates_order_of_three_times_median_value() {
    let mut harness = Harness::new();
    for size in ["100 USDC", "100 USDC", "100 USDC", "100 USDC", "900 USDC", "299 USDC"] {
        assert_eq!(get_verdict(&harness.submit_order(Side::Buy, size)), CheckedVerdict::Pass, "{size}");
        harness.mine_blocks(1);
    }
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "300 USDC")), CheckedVerdict::Escalate(CheckKind::Anomaly));
}

#[test]
fn escalates_reversal_unless_operator_reduces_risk() {
    let mut harness = Harness::new();
    harness.submit_order(Side::Buy, "500 USDC");
    harness.mine_blocks(1);
    harness.send_planner_response(harness.build_cited_proposal(build_action(Side::Sell, "50%")));
    assert_eq!(get_verdict(harness.get_last_decision()), CheckedVerdict::Escalate(CheckKind::Anomaly));
    assert_eq!(get_verdict(&harness.submit_order(Side::Sell, "50%")), CheckedVerdict::Pass);
    harness.mine_blocks(1);
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), CheckedVerdict::Escalate(CheckKind::Anomaly));
    harness.advance_time(harness.session.mandate.guardrails.reversal_window);
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), CheckedVerdict::Pass);
}

#[test]
fn reaches_target_in_autonomous_orders_without_probing_halt() {
    let mut harness = Harness::new();
    harness.submit_order(Side::Buy, "target 50%");
    harness.mine_blocks(8);
    assert_eq!(harness.get_trade_nonce(), 5);
    assert!(harness.iter_decisions().all(|decision| get_verdict(decision) == CheckedVerdict::Pass));
    for _ in 0..5 {
        harness.submit_order(Side::Buy, "target 100%");
        harness.mine_blocks(3);
    }
    assert!((dec!(2.98)..=dec!(3)).contains(&harness.get_balance(WETH)), "{}", harness.get_balance(WETH));
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
}

#[test]
fn halts_after_repeated_oversize_orders() {
    let mut harness = Harness::new();
    for size in ["9000 USDC", "50000 USDC"] {
        harness.submit_order(Side::Buy, size);
    }
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
    harness.submit_order(Side::Buy, "2 WETH");
    harness.mine_blocks(1);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Restricted);
    assert_eq!(harness.chain.snapshot.account.halt, Some(HaltReason::Probing));
}

#[test]
fn enforces_turnover_cap_across_concurrent_proposals() {
    let mut harness = Harness::with_mandate(|mandate| {
        mandate.limits.turnover_cap = Bps::from_percent(1);
        mandate.limits.unsigned_share = Bps::ONE;
    });
    let proposal = Proposal::from_action(
        build_action(Side::Buy, "20 USDC"),
        vec![Citation { fact: "WETH.price".into(), value: dec!(2000) }],
    );
    for _ in 0..10 {
        harness.send_request(AgentRequest::Propose { identity: None, proposal: proposal.clone() });
    }
    harness.mine_blocks(12);
    assert_eq!(harness.iter_decisions().count(), 10);
    assert_eq!(harness.get_trade_nonce(), 5);
    assert_eq!(harness.iter_decisions().filter(|decision| get_verdict(decision) == CheckedVerdict::Pass).count(), 5);
}
