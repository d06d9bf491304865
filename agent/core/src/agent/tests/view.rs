//! The planner's view and schedule.

use proptest::{prelude::*, test_runner::RngSeed};
use rust_decimal::{Decimal, dec};

use super::harness::*;
use crate::{
    Bps, Seconds,
    facts::Freshness,
    proposal::{Proposal, Side},
    view::{PlannerView, StatusFlags},
};

/// The fractional part of each secret threshold, which makes it recognisable if it leaks.
const MARKER_DIGITS: &str = "137731";

fn add_marker_digits(whole_amount: u32) -> Decimal {
    format!("{whole_amount}.{MARKER_DIGITS}").parse().unwrap()
}

/// Builds the planner's view of a WETH position, without the parts that may depend on thresholds.
fn build_view_without_flags(harness: Harness, position_value: u32, price: u32) -> PlannerView {
    let mut harness = harness.with_weth_position(position_value.into());
    harness.set_price(WETH, price.into());
    let mut view = harness.agent.build_planner_view().unwrap();
    assert!(!serde_json::to_string(&view).unwrap().contains(MARKER_DIGITS));
    view.labels = StatusFlags::default();
    // Protective exits appear among the recent decisions, as verdicts without amounts.
    view.recent_decisions.clear();
    for asset in &mut view.assets {
        asset.tradable = false;
    }
    view
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn exposes_thresholds_only_through_flags(
        shares in prop::array::uniform8((101..9_999u32).prop_map(Bps)),
        risk_threshold in 1..9_999u32,
        goal in 10_001..50_000u32,
        price in 500..5_000u32,
        position_value in 0..9_000u32,
    ) {
        let edited_harness = Harness::with_mandate(|mandate| {
            mandate.risk_threshold = add_marker_digits(risk_threshold);
            mandate.goal = Some(add_marker_digits(goal));
            mandate.limits.order_cap = shares[0];
            mandate.limits.turnover_cap = shares[1];
            mandate.limits.unsigned_share = shares[2];
            mandate.limits.loss_budget = shares[3];
            mandate.assets[WETH].concentration_cap = shares[4];
            mandate.assets[WETH].stop_loss = Some(shares[5]);
            mandate.guardrails.max_drawdown = Some(shares[6]);
            mandate.guardrails.autonomous_order = shares[7];
        });
        let default_view = build_view_without_flags(Harness::new(), position_value, price);
        let edited_view = build_view_without_flags(edited_harness, position_value, price);
        prop_assert_eq!(default_view, edited_view);
    }
}

#[test]
fn exposes_rejection_without_its_detail() {
    let mut harness = Harness::new();
    let decision = harness.submit_order(Side::Buy, "2500 USDC");
    assert!(decision.result.find_deciding_check().unwrap().detail.contains("order cap allows 2000 USDC"));
    let recent = serde_json::to_value(&harness.agent.build_planner_view().unwrap().recent_decisions).unwrap();
    let time = harness.chain.snapshot.block.time;
    let expected = serde_json::json!([{
        "number": 1,
        "time": time,
        "intent": "add",
        "asset": "WETH",
        "verdict": "reject",
        "outcome": "not_submitted",
    }]);
    assert_eq!(recent, expected);
}

#[test]
fn marks_stale_price_and_prevents_its_citation() {
    let mut harness = Harness::new().with_weth_position(dec!(4000));
    harness.make_feed_stale(WETH);
    let view = harness.agent.build_planner_view().unwrap();
    assert_eq!(view.assets[WETH].price.freshness(), Freshness::Stale);
    assert_eq!(view.equity.freshness(), Freshness::Missing);
    assert_eq!(view.cite_fact("WETH.price".into()), None);
}

#[test]
fn reruns_rule_planner_only_when_readings_change() {
    let mut harness = Harness::new();
    harness.send_planner_response(Proposal::new_hold("nothing to do"));
    // A round that is older than its block is not refreshed, so the readings stay unchanged.
    for round in harness.chain.snapshot.assets.iter_mut().filter_map(|asset| asset.round.as_mut()) {
        round.updated_at -= Seconds(1);
    }
    harness.advance_time(Seconds(5));
    harness.send_planner_response(Proposal::new_hold("nothing to do"));
    let previous_request_count = harness.plan_request_count;
    harness.advance_time(Seconds(100));
    assert_eq!(harness.plan_request_count, previous_request_count);
    harness.set_price(WETH, dec!(2010));
    assert_eq!(harness.plan_request_count, previous_request_count + 1);
}
