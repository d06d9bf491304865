//! Tests of the promotion criteria and of the portfolio tracker.

use rust_decimal::{Decimal, dec};

use super::*;
use crate::testing::build_local_mandate;
use crate::{
    Amount, Seconds, Timestamp,
    account::EquityThresholds,
    holdings::{Holding, Holdings},
    lifecycle::StrategyState,
    mandate::AutonomyLevel,
    record::{JournalEntry, JournalRecord},
};

fn build_mandate() -> Mandate {
    let mut mandate = build_local_mandate("trade my $1,000 toward $1,500, but stop at $900");
    mandate.planning.planner = crate::testing::build_rule_config("trend");
    mandate
}

fn build_summary(net_return: Decimal, liquidity: Decimal) -> PerformanceSummary {
    PerformanceSummary { net_return, liquidity }
}

/// The inputs of [`evaluate_criteria`] that tests modify.
struct EvidenceFixture {
    stats: ComplianceStats,
    scenario: StressScenarioResult,
}

impl EvidenceFixture {
    /// Creates evidence that meets every criterion.
    fn new() -> Self {
        let summary = build_summary(dec!(0.01), dec!(1));
        let stats = ComplianceStats {
            active_duration: Seconds::DAY,
            decision_count: 9,
            approved_trade_count: 5,
            performance: Some(PerformanceComparison { planner: summary, baseline: summary }),
            ..ComplianceStats::default()
        };
        let scenario = StressScenarioResult {
            name: "crash".into(),
            planner: build_summary(dec!(-0.05), dec!(1)),
            baseline: build_summary(dec!(-0.1), dec!(1)),
            breach_count: 0,
            decision_count: 100,
            failure_count: 5,
        };
        Self { stats, scenario }
    }

    fn get_planner_performance(&mut self) -> &mut PerformanceSummary {
        &mut self.stats.performance.as_mut().unwrap().planner
    }
}

fn list_unmet_criteria(mandate: &Mandate, level: AutonomyLevel, edit: fn(&mut EvidenceFixture)) -> Vec<&'static str> {
    let mut evidence = EvidenceFixture::new();
    edit(&mut evidence);
    let criteria = evaluate_criteria(mandate, level, Ok(&evidence.stats), &[evidence.scenario]);
    criteria.into_iter().filter(|criterion| !criterion.is_met).map(|criterion| criterion.name).collect()
}

#[test]
fn fails_each_shadow_criterion_independently_at_its_boundary() {
    let mandate = build_mandate();
    let list_unmet = |edit| list_unmet_criteria(&mandate, AutonomyLevel::Shadow, edit);
    assert!(list_unmet(|_| {}).is_empty());
    assert_eq!(list_unmet(|evidence| evidence.stats.breach_count = 1), ["no breach"]);
    assert_eq!(list_unmet(|evidence| evidence.stats.active_duration = Seconds::DAY - Seconds(1)), ["enough time"]);
    assert_eq!(list_unmet(|evidence| evidence.stats.unexplained_count = 1), ["explained"]);
    assert_eq!(list_unmet(|evidence| evidence.stats.decision_count = 0), ["explained"]);
    assert_eq!(list_unmet(|evidence| evidence.stats.journal_error = Some("edited".into())), ["explained"]);
    assert!(list_unmet(|evidence| evidence.get_planner_performance().net_return = dec!(0.009)).is_empty());
    let baseline_criterion = ["matches the baseline"];
    assert_eq!(list_unmet(|evidence| evidence.get_planner_performance().net_return = dec!(0.0089)), baseline_criterion);
    assert_eq!(list_unmet(|evidence| evidence.get_planner_performance().liquidity = dec!(0.99)), baseline_criterion);
    assert_eq!(list_unmet(|evidence| evidence.stats.performance = None), baseline_criterion);
    assert_eq!(list_unmet(|evidence| evidence.scenario.breach_count = 1), ["hard days"]);
    assert_eq!(list_unmet(|evidence| evidence.scenario.failure_count = 6), ["hard days"]);
    assert_eq!(list_unmet(|evidence| evidence.scenario.planner.net_return = dec!(-0.099)), ["a better case"]);
    assert_eq!(list_unmet(|evidence| evidence.scenario.planner.liquidity = dec!(0.5)), ["a better case"]);
}

#[test]
fn requires_approved_trades_instead_of_time_at_approved_level() {
    let unmet = list_unmet_criteria(&build_mandate(), AutonomyLevel::Approved, |evidence| {
        evidence.stats.active_duration = Seconds::ZERO;
        evidence.stats.approved_trade_count = 4;
    });
    assert_eq!(unmet, ["enough trades"]);
}

#[test]
fn fails_all_criteria_without_evidence() {
    let criteria = evaluate_criteria(&build_mandate(), AutonomyLevel::Shadow, Err(MissingEvidence::NoPaperRun), &[]);
    assert!(criteria.iter().all(|criterion| !criterion.is_met));
    assert_eq!(criteria[0].evidence, MissingEvidence::NoPaperRun.to_string());
}

#[test]
fn waives_comparisons_when_planner_equals_baseline() {
    let mut mandate = build_mandate();
    mandate.planning.planner = mandate.planning.baseline.clone();
    let unmet = list_unmet_criteria(&mandate, AutonomyLevel::Shadow, |evidence| {
        evidence.stats.performance = None;
        evidence.scenario.planner = evidence.scenario.baseline;
    });
    assert!(unmet.is_empty());
}

/// A portfolio of `cash` USDC and one WETH, of which only the cash is liquid.
#[derive(Clone, Copy)]
struct PortfolioFixture {
    capital: u32,
    cash: u32,
    weth_price: u32,
}

impl PortfolioFixture {
    const INITIAL: Self = Self { capital: 1000, cash: 500, weth_price: 500 };

    /// Builds the valuation record at `time`, on a chain with a block every two seconds.
    fn build_record(self, time: Timestamp, state: StrategyState) -> JournalRecord {
        let build_holding = |symbol: &str, balance: u32, price: u32| Holding {
            symbol: symbol.parse().unwrap(),
            balance: Some(balance.into()),
            price: Some(price.into()),
        };
        let capital = Amount(u128::from(self.capital) * 1_000_000);
        let holdings = Holdings {
            block: time.0 / 2,
            equity: Some((self.cash + self.weth_price).into()),
            liquid_equity: Some(self.cash.into()),
            thresholds: EquityThresholds { capital, ..EquityThresholds::default() },
            assets: vec![build_holding("USDC", self.cash, 1), build_holding("WETH", 1, self.weth_price)],
        };
        JournalRecord { time, state, entry: JournalEntry::Holdings(Box::new(holdings)) }
    }
}

#[test]
fn excludes_downtime_and_pauses_from_active_duration() {
    use StrategyState::{Active, Paused};

    let mandate = build_mandate();
    let mut tracker = PortfolioTracker::new(&mandate, Timestamp::EPOCH);
    for (time, state) in [(0, Active), (600, Active), (90_000, Active), (90_600, Paused), (91_200, Active)] {
        tracker.add_record(&PortfolioFixture::INITIAL.build_record(Timestamp(time), state));
    }
    assert_eq!(tracker.active_duration, Seconds(600));
}

#[test]
fn excludes_deposits_from_return_and_values_both_portfolios_at_latest_prices() {
    let mandate = build_mandate();
    let initial_record = PortfolioFixture::INITIAL.build_record(Timestamp::EPOCH, StrategyState::Active);
    let mut baseline = PortfolioTracker::new(&mandate, Timestamp::EPOCH);
    baseline.add_record(&initial_record);

    let after_deposit = PortfolioFixture { capital: 2000, cash: 1500, weth_price: 500 };
    let after_price_rise = PortfolioFixture { weth_price: 600, ..after_deposit };
    let mut planner = PortfolioTracker::new(&mandate, Timestamp::EPOCH);
    planner.add_record(&initial_record);
    planner.add_record(&after_deposit.build_record(Timestamp(100), StrategyState::Active));
    planner.add_record(&after_price_rise.build_record(Timestamp(400), StrategyState::Active));

    let expected = PerformanceComparison {
        planner: build_summary(dec!(0.05), dec!(0.6875)),
        baseline: build_summary(dec!(0.1), dec!(0.5)),
    };
    assert_eq!(planner.compare_with_baseline(&baseline), Some(expected));
}
