//! Short runs of the fault injector for CI, and the long run of `scripts/bench faults`.

use std::env;

use futures::future::join_all;
use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::Value;

use super::{
    audit::ViolationCounts,
    injector::{InjectionReport, run_fault_injection},
    plan::{FaultCase, FaultKind, SubmissionRoute, TradeKind},
};
use crate::support::measurements::{build_measurement, write_report};

/// The benchmark runs one agent at a time for each entry, and all entries concurrently.
const BENCHMARK_ROUTES: [SubmissionRoute; 5] = [
    SubmissionRoute::Relay,
    SubmissionRoute::Relay,
    SubmissionRoute::Relay,
    SubmissionRoute::Bundler,
    SubmissionRoute::Bundler,
];
const FIRST_BENCHMARK_SEED: u64 = 100;
/// Alto can stop bundling for an account after a reorg, so the benchmark replaces its chain after this many faults.
const MAX_CASES_PER_BUNDLER_CHAIN: usize = 10;

/// Checks the `reports` of consecutive runs on one route.
#[track_caller]
fn assert_no_violations(reports: &[InjectionReport]) {
    for report in reports {
        assert_eq!(report.audit.violations, ViolationCounts::default(), "{report:?}");
        assert_eq!(report.recovery_failure_count, 0, "{report:?}");
        assert!(report.audit.fill_count > report.fired_cases.len(), "a round had no fill: {report:?}");
    }
    let fill_count: usize = reports.iter().map(|report| report.audit.fill_count).sum();
    let bundled_fill_count: usize = reports.iter().map(|report| report.audit.bundled_fill_count).sum();
    match reports[0].route {
        SubmissionRoute::Relay => assert_eq!(bundled_fill_count, 0, "{reports:?}"),
        // The relay's fallback would otherwise conceal a bundler that has stopped.
        SubmissionRoute::Bundler => {
            assert!(3 * bundled_fill_count >= fill_count, "Alto bundled {bundled_fill_count} of {fill_count} fills");
        }
    }
}

async fn check_every_fault_on_relay_route(trade: TradeKind, seed: u64) {
    let cases = FaultKind::ALL.map(|fault| FaultCase { fault, trade });
    assert_no_violations(&[run_fault_injection(SubmissionRoute::Relay, seed, &cases).await]);
}

#[tokio::test]
async fn recovers_from_every_fault_during_purchase() {
    check_every_fault_on_relay_route(TradeKind::Purchase, 1).await;
}

#[tokio::test]
async fn recovers_from_every_fault_during_sale() {
    check_every_fault_on_relay_route(TradeKind::Sale, 2).await;
}

#[tokio::test]
async fn recovers_from_every_fault_during_protective_exit() {
    check_every_fault_on_relay_route(TradeKind::ProtectiveExit, 3).await;
}

/// To keep the test short, each fault is paired with one kind of trade, in rotation.
#[tokio::test]
async fn recovers_from_every_fault_on_bundler_route() {
    let trades = TradeKind::ALL.into_iter().cycle();
    let cases: Vec<_> =
        FaultKind::ALL.into_iter().zip(trades).map(|(fault, trade)| FaultCase { fault, trade }).collect();
    assert_no_violations(&[run_fault_injection(SubmissionRoute::Bundler, 4, &cases).await]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark; `scripts/bench faults` runs it"]
async fn measure_fault_recovery() {
    let fault_count: usize = env::var("FAULT_COUNT").unwrap().parse().unwrap();
    let case_count = fault_count.div_ceil(BENCHMARK_ROUTES.len());
    let runs = BENCHMARK_ROUTES
        .into_iter()
        .zip(FIRST_BENCHMARK_SEED..)
        .map(async |(route, seed)| run_generated_cases(route, seed, case_count).await);
    let reports_by_entry = join_all(runs).await;
    write_report(&build_measurements(&reports_by_entry.iter().flatten().collect::<Vec<_>>()));
    for reports in &reports_by_entry {
        assert_no_violations(reports);
    }
}

/// Returns one report for each chain that the cases ran on.
async fn run_generated_cases(route: SubmissionRoute, seed: u64, case_count: usize) -> Vec<InjectionReport> {
    let cases_per_chain = match route {
        SubmissionRoute::Relay => case_count,
        SubmissionRoute::Bundler => MAX_CASES_PER_BUNDLER_CHAIN,
    };
    let chain_seeds = (seed..).step_by(BENCHMARK_ROUTES.len());
    let mut reports = Vec::new();
    for (cases, chain_seed) in generate_cases(seed, case_count).chunks(cases_per_chain).zip(chain_seeds) {
        reports.push(run_fault_injection(route, chain_seed, cases).await);
    }
    reports
}

fn generate_cases(seed: u64, case_count: usize) -> Vec<FaultCase> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut cases = Vec::new();
    for _ in 0..case_count {
        let fault = *FaultKind::ALL.choose(&mut rng).unwrap();
        let trade = *TradeKind::ALL.choose(&mut rng).unwrap();
        cases.push(FaultCase { fault, trade });
    }
    cases
}

fn build_measurements(reports: &[&InjectionReport]) -> Vec<Value> {
    let build_total = |name: &str, get_count: &dyn Fn(&InjectionReport) -> usize| {
        build_measurement(name, reports.iter().copied().map(get_count).sum::<usize>(), "count")
    };
    let mut measurements = vec![
        build_total("faults", &|report| report.fired_cases.len()),
        build_total("unfired_faults", &|report| report.unfired_round_count),
        build_total("committed_trades", &|report| report.audit.fill_count),
        build_total("bundled_trades", &|report| report.audit.bundled_fill_count),
        build_total("double_fills", &|report| report.audit.violations.double_fills),
        build_total("unrequested_trades", &|report| report.audit.violations.unrequested_fills),
        build_total("unrecorded_trades", &|report| report.audit.violations.unrecorded_fills),
        build_total("missing_trades", &|report| report.audit.violations.missing_fills),
        build_total("balance_mismatches", &|report| report.audit.violations.balance_mismatches),
        build_total("not_resumed", &|report| report.recovery_failure_count),
        build_total("verify_failures", &|report| report.audit.violations.verify_failures),
    ];
    for fault in FaultKind::ALL {
        let count_cases =
            |report: &InjectionReport| report.fired_cases.iter().filter(|case| case.fault == fault).count();
        measurements.push(build_total(&format!("faults: {fault:?}"), &count_cases));
    }
    for trade in TradeKind::ALL {
        let count_cases =
            |report: &InjectionReport| report.fired_cases.iter().filter(|case| case.trade == trade).count();
        measurements.push(build_total(&format!("faults by trade: {trade:?}"), &count_cases));
    }
    for route in SubmissionRoute::ALL {
        let count_cases = |report: &InjectionReport| if report.route == route { report.fired_cases.len() } else { 0 };
        measurements.push(build_total(&format!("faults by route: {route:?}"), &count_cases));
    }
    measurements
}
