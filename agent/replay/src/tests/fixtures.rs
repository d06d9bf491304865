//! Builders and assertions that the tests share.

use belay_core::{Bps, Seconds, Timestamp, mandate::Mandate};
use belay_journal::Journal;
use belay_mandate::testing::build_local_mandate;
use belay_rules::testing::build_rule_config;
use rust_decimal::Decimal;
use tempfile::TempDir;

use crate::{
    NamedSeries, ReplayRunner, ReplayScenario,
    report::{PerformanceReport, ScenarioComparison},
    series::{LendingSample, MarketSeries, PriceBar, SeriesRows, UsdPrice},
};

/// A UTC midnight.
pub const START_TIME: Timestamp = Timestamp(1_700_006_400);

/// A replay's journal in a temporary directory.
pub struct TestJournal {
    pub journal: Journal,
    _directory: TempDir,
}

pub fn to_timestamp(hours_since_start: u64) -> Timestamp {
    START_TIME + Seconds::from_hours(hours_since_start)
}

pub fn to_price(dollars: u64) -> UsdPrice {
    UsdPrice(dollars * UsdPrice::ONE.0)
}

pub fn build_mandate(instruction: &str, planner_name: &str) -> Mandate {
    let mut mandate = build_local_mandate(instruction);
    mandate.planning.planner = belay_mandate::parse_planner(planner_name).unwrap();
    mandate
}

/// Builds a $1,000 mandate that keeps its token within 1% of `weight`.
pub fn build_rebalancing_mandate(weight: Bps) -> Mandate {
    let mut mandate = build_local_mandate("trade $1,000");
    mandate.planning.planner = build_rule_config("rebalance", &[("weight", weight.into()), ("drift", Bps(100).into())]);
    mandate
}

pub fn build_lending_sample(time: Timestamp, supply_rate: Bps, utilisation: Option<Bps>) -> LendingSample {
    LendingSample { time, supply_rate: Some(supply_rate), utilisation, supplied: None, cash: None }
}

pub fn build_scenario(mandate: &Mandate, rows: SeriesRows) -> ReplayScenario {
    let input = NamedSeries { name: "test".into(), asset: None, series: MarketSeries::from_rows(rows) };
    ReplayScenario::from_named_series(mandate, vec![input]).unwrap()
}

pub fn build_hourly_scenario(mandate: &Mandate, prices: impl IntoIterator<Item = u64>) -> ReplayScenario {
    let points = (0..).zip(prices).map(|(hour, price)| PriceBar::from_price(to_timestamp(hour), to_price(price)));
    build_scenario(mandate, SeriesRows::Points(points.collect()))
}

pub async fn run_planner(mandate: &Mandate, scenario: &ReplayScenario) -> PerformanceReport {
    ReplayRunner::new(mandate).run_scenario(scenario, None).await.unwrap()
}

pub async fn run_comparison(mandate: &Mandate, scenario: &ReplayScenario) -> ScenarioComparison {
    ReplayRunner::new(mandate).compare_with_baselines(scenario, None).await.unwrap()
}

pub async fn record_journal(mandate: &Mandate, scenario: &ReplayScenario) -> TestJournal {
    let directory = tempfile::tempdir().unwrap();
    ReplayRunner::new(mandate).run_scenario(scenario, Some(directory.path())).await.unwrap();
    let journal = Journal::open_read_only(&directory.path().join("journal.sqlite")).unwrap();
    TestJournal { journal, _directory: directory }
}

#[track_caller]
pub fn assert_near(actual: Decimal, expected: Decimal, tolerance: Decimal) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}
