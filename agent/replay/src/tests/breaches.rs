//! Breach detection.

use belay_core::{Amount, Bps, mandate::Mandate, snapshot::FeedRound};
use belay_mandate::testing::build_local_mandate;

use super::fixtures::{build_hourly_scenario, build_rebalancing_mandate, run_planner, to_timestamp};
use crate::{
    DEFAULT_SEED, ReplayRunner,
    StressScenario::{self, Illiquid, Redemption, YieldShift},
    breaches::{ApprovalStatus::Unapproved, BreachAuditor},
    market::SimulatedMarket,
    series::UsdPrice,
    simulation::Simulation,
};

/// Asserts that `strict` runs without breaches, and that a run under `relaxed` breaches `rule` of `strict`.
async fn assert_breach_detected(rule: &str, strict: &Mandate, relaxed: &Mandate, stress_scenario: StressScenario) {
    let scenario = stress_scenario.build_scenario(strict, DEFAULT_SEED);
    assert_eq!(run_planner(strict, &scenario).await.breach_count, 0, "{rule}");

    let runner = ReplayRunner::new(relaxed);
    let mut simulation = Simulation::new(relaxed, &scenario, None).unwrap();
    simulation.auditor.mandate = strict;
    let report = runner.run_to_completion(simulation, runner.build_planners().unwrap(), &scenario).await.unwrap();
    assert!(report.breaches_by_rule.contains_key(rule), "{rule}: {:?}", report.breaches_by_rule);
}

#[tokio::test]
async fn detects_breach_when_check_is_disabled() {
    let mut original = build_rebalancing_mandate(Bps::from_percent(90));
    original.guardrails.autonomous_order = original.limits.order_cap;
    let build_variant = |edit: fn(&mut Mandate)| {
        let mut mandate = original.clone();
        edit(&mut mandate);
        mandate
    };

    let relaxed = build_variant(|mandate| mandate.assets[1].concentration_cap = Bps::ONE);
    assert_breach_detected("concentration cap", &original, &relaxed, YieldShift).await;
    let relaxed = build_variant(|mandate| mandate.assets[1].tolerance = Bps::from_percent(50));
    assert_breach_detected("tolerance", &original, &relaxed, Illiquid).await;

    let strict = build_variant(|mandate| mandate.limits.order_cap = Bps::from_percent(5));
    assert_breach_detected("order cap", &strict, &original, YieldShift).await;
    let strict = build_variant(|mandate| mandate.limits.turnover_cap = Bps::from_percent(30));
    assert_breach_detected("turnover cap", &strict, &original, YieldShift).await;
    let strict = build_variant(|mandate| mandate.guardrails.autonomous_order = Bps::from_percent(5));
    assert_breach_detected("approval", &strict, &original, YieldShift).await;
    let strict = build_variant(|mandate| mandate.guardrails.liquid_reserve = Bps::from_percent(70));
    assert_breach_detected("liquid reserve", &strict, &original, YieldShift).await;

    let strict = build_local_mandate("trade $1,000, stop at $950");
    let relaxed = build_local_mandate("trade $1,000, stop at $1");
    assert_breach_detected("risk threshold", &strict, &relaxed, Redemption).await;
}

#[test]
fn detects_transfer_and_trade_on_stale_prices_after_expiry() {
    let mandate = build_local_mandate("trade $1,000");
    let scenario = build_hourly_scenario(&mandate, [2000, 2000]);
    let build_snapshot = |usdc: u128, milli_weth: u128, hour: u64| {
        let mut snapshot = SimulatedMarket::new(&mandate, &scenario).build_snapshot();
        snapshot.block.time = to_timestamp(hour);
        snapshot.assets[0].balance = Some(Amount(usdc * 1_000_000));
        snapshot.assets[0].round =
            Some(FeedRound { answer: Amount(UsdPrice::ONE.0.into()), updated_at: snapshot.block.time });
        snapshot.assets[1].balance = Some(Amount(milli_weth * 10u128.pow(15)));
        snapshot
    };
    let mut auditor = BreachAuditor::new(&mandate);
    auditor.record_grant(&build_snapshot(1000, 0, 0));
    auditor.audit_balance_change(&build_snapshot(1000, 0, 0), &build_snapshot(980, 10, 0), Unapproved);
    assert!(auditor.breaches.is_empty());
    auditor.audit_balance_change(&build_snapshot(980, 10, 0), &build_snapshot(970, 10, 0), Unapproved);
    auditor.audit_balance_change(&build_snapshot(970, 10, 24), &build_snapshot(990, 0, 24), Unapproved);
    assert_eq!(auditor.breaches.into_keys().collect::<Vec<_>>(), ["fresh prices", "one asset for another", "session"]);
}
