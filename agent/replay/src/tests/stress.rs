//! The stress scenarios.

use belay_core::{Seconds, mandate::AutonomyLevel};
use belay_mandate::testing::build_local_mandate;
use rust_decimal::{Decimal, dec};

use super::fixtures::{assert_near, build_mandate, run_comparison, run_planner};
use crate::{DEFAULT_SEED, ReplayRunner, StressScenario};

/// If this fails after an upgrade of `rand`, restore the generator: the expected values must not change.
#[test]
fn generates_released_values_for_seed() {
    let mandate = build_local_mandate("trade and lend $1,000");
    let generate_values = |seed| {
        let scenario = StressScenario::Crash.build_scenario(&mandate, seed);
        let bars = scenario.find_series(1).unwrap().as_bars();
        let samples = scenario.find_series(2).unwrap().as_lending_samples();
        let rate_sum: u64 = samples.iter().map(|sample| u64::from(sample.supply_rate.unwrap().0)).sum();
        [bars[0].open.0, bars[0].high.0, bars[95].low.0, bars[95].close.0, rate_sum]
    };
    assert_eq!(
        generate_values(DEFAULT_SEED),
        [250_200_000_000, 250_700_240_000, 149_235_764_884, 149_466_000_000, 48_024]
    );
    assert_eq!(generate_values(u64::MAX), [249_550_000_000, 250_225_020_000, 148_906_997_354, 149_205_000_000, 47_960]);
}

#[tokio::test]
async fn trades_deterministically_without_breaches_in_every_scenario() {
    let mut shadow_mandate = build_mandate("trade $1,000,000, 10% stop loss", "trend");
    shadow_mandate.level = AutonomyLevel::Shadow;
    let mandates =
        [build_local_mandate("trade and lend $1,000"), build_local_mandate("earn yield on $5,000"), shadow_mandate];
    for mandate in mandates {
        let report = ReplayRunner::new(&mandate).run_stress_scenarios().await.unwrap();
        assert_eq!(report.runs.len(), 6);
        for run in &report.runs {
            assert!(run.is_synthetic && run.planner.trade_count > 0, "{report}");
            assert_eq!(run.planner.breach_count + run.baseline.breach_count, 0, "{report}");
        }
        let run_crash = async |seed| run_planner(&mandate, &StressScenario::Crash.build_scenario(&mandate, seed)).await;
        assert_eq!(run_crash(DEFAULT_SEED).await, report.runs[5].planner);
        assert_ne!(run_crash(DEFAULT_SEED + 1).await, report.runs[5].planner);
    }
}

#[tokio::test]
async fn blocks_baseline_exit_but_not_planner_exit_in_redemption() {
    let mandate = build_local_mandate("earn yield on $5,000");
    let run = run_comparison(&mandate, &StressScenario::Redemption.build_scenario(&mandate, DEFAULT_SEED)).await;
    assert_eq!(run.planner.liquidity.minimum, Decimal::ONE);
    assert_eq!(run.planner.blocked_exits.duration, Seconds::ZERO);
    assert!(run.planner.exit_counts["planner"] > 0);
    assert!(run.baseline.blocked_exits.duration > Seconds::from_hours(10));
    assert_near(run.baseline.blocked_exits.remaining_value, dec!(2500), dec!(10));
}
