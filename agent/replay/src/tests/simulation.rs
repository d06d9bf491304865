//! The simulated market and sessions.

use belay_core::{
    Bps, Seconds,
    lifecycle::StrategyState,
    mandate::Mandate,
    record::{JournalEntry, JournalRecord},
};
use belay_mandate::testing::build_local_mandate;
use belay_rules::testing::build_rule_config;
use rust_decimal::{Decimal, dec};

use super::fixtures::{
    START_TIME, assert_near, build_hourly_scenario, build_lending_sample, build_mandate, build_scenario,
    record_journal, run_planner, to_price, to_timestamp,
};
use crate::{
    report::PerformanceReport,
    series::{PriceBar, SeriesRows},
    stress::NoiseGenerator,
};

fn build_flat_bar(hour: u64, dollars: u64) -> PriceBar {
    PriceBar::from_price(to_timestamp(hour), to_price(dollars))
}

/// Generates a bar for each of `hours`, starting at `first_price` dollars.
fn generate_random_walk(seed: u64, hours: std::ops::Range<u64>, first_price: u64) -> Vec<PriceBar> {
    let mut noise = NoiseGenerator::from_seed(seed);
    let mut scale_randomly = |price: u64, per_mille| price * noise.sample_range(per_mille).unsigned_abs() / 1000;
    let mut bars = Vec::new();
    let mut open = first_price;
    for hour in hours {
        let close = scale_randomly(open, 960..=1042);
        bars.push(PriceBar {
            time: to_timestamp(hour),
            open: to_price(open),
            high: to_price(scale_randomly(open.max(close), 1000..=1019)),
            low: to_price(scale_randomly(open.min(close), 980..=1000)),
            close: to_price(close),
        });
        open = close;
    }
    bars
}

async fn collect_records(mandate: &Mandate, bars: Vec<PriceBar>) -> Vec<JournalRecord> {
    let recording = record_journal(mandate, &build_scenario(mandate, SeriesRows::Bars(bars))).await;
    recording.journal.list_records_after(0, 100_000).unwrap().into_iter().map(|stored| stored.record).collect()
}

/// Replays three bars that open and close at $2,000. The second ranges from `low` to `high` dollars.
async fn run_with_intrabar_range(mandate: &Mandate, low: u64, high: u64) -> PerformanceReport {
    let volatile_bar = PriceBar { low: to_price(low), high: to_price(high), ..build_flat_bar(1, 2000) };
    let bars = vec![build_flat_bar(0, 2000), volatile_bar, build_flat_bar(2, 2000)];
    run_planner(mandate, &build_scenario(mandate, SeriesRows::Bars(bars))).await
}

#[tokio::test]
async fn keeps_earlier_records_when_later_bars_change() {
    const DIVERGENCE_HOUR: u64 = 60;
    for (seed, planner_name) in [(1, "rebalance"), (2, "trend"), (3, "rebalance")] {
        let mandate = build_mandate("trade $1,000, stop at $100, 10% stop loss", planner_name);
        let partition_records = async |later_seed, later_price| {
            let mut bars = generate_random_walk(seed, 0..DIVERGENCE_HOUR, 2000);
            bars.extend(generate_random_walk(later_seed, DIVERGENCE_HOUR..DIVERGENCE_HOUR + 20, later_price));
            let records = collect_records(&mandate, bars).await;
            records.into_iter().partition::<Vec<_>, _>(|record| record.time <= to_timestamp(DIVERGENCE_HOUR))
        };
        let (before_fall, after_fall) = partition_records(10, 500).await;
        let (before_rise, after_rise) = partition_records(11, 9000).await;
        assert!(before_fall.iter().any(|record| matches!(record.entry, JournalEntry::Signed { .. })), "seed {seed}");
        assert!(before_fall == before_rise, "seed {seed}");
        assert!(after_fall != after_rise, "seed {seed}");
    }
}

#[tokio::test]
async fn fills_stop_loss_at_bar_low_and_take_profit_near_its_level() {
    let mut mandate = build_mandate("trade $1,000, stop at $100", "buy-and-hold");
    mandate.assets[1].stop_loss = Some(Bps::from_percent(10));
    mandate.assets[1].take_profit = Some(Bps::from_percent(10));

    let report = run_with_intrabar_range(&mandate, 1000, 3000).await;
    assert_eq!(report.exit_counts.keys().collect::<Vec<_>>(), ["stop-loss"]);
    assert_near(report.final_equity, dec!(750), dec!(1));

    let report = run_with_intrabar_range(&mandate, 2000, 3000).await;
    assert_near(report.final_equity, dec!(1050), dec!(6));
}

#[tokio::test]
async fn hides_intrabar_prices_from_planner() {
    let mandate = build_local_mandate("trade $1,000, stop at $100");
    let volatile_report = run_with_intrabar_range(&mandate, 1000, 3000).await;
    let flat_report = run_with_intrabar_range(&mandate, 2000, 2000).await;
    assert_eq!(volatile_report.trade_count, flat_report.trade_count);
}

#[tokio::test]
async fn restricts_strategy_and_defers_stop_loss_during_data_gap() {
    let mandate = build_mandate("trade $1,000, stop at $100, 10% stop loss", "buy-and-hold");
    let bars = vec![build_flat_bar(0, 2000), build_flat_bar(1, 2000), build_flat_bar(8, 1000), build_flat_bar(9, 1000)];
    let report = run_planner(&mandate, &build_scenario(&mandate, SeriesRows::Bars(bars))).await;
    let states_by_hour: Vec<_> = report
        .state_changes
        .iter()
        .map(|change| ((change.time.0 - START_TIME) / Seconds::HOUR, change.state))
        .collect();
    assert_eq!(
        states_by_hour,
        [(0, StrategyState::Active), (3, StrategyState::Restricted), (8, StrategyState::Active)]
    );
    assert_near(report.final_equity, dec!(750), dec!(1));
}

#[tokio::test]
async fn renews_sessions_until_halt_goal_or_end_of_term() {
    for (instruction, spike_price, expected_exit, expected_state) in [
        ("trade $1,000", 2000, None, StrategyState::Active),
        ("trade $1,000", 1000, Some("risk-threshold"), StrategyState::Expired),
        ("trade $1,000 toward $1,200", 4000, Some("settling"), StrategyState::Expired),
        ("trade $1,000 for 3 days", 2000, Some("settling"), StrategyState::Expired),
    ] {
        let mandate = build_mandate(instruction, "buy-and-hold");
        let mut prices = [2000; 7 * 24];
        prices[30..32].fill(spike_price);
        let report = run_planner(&mandate, &build_hourly_scenario(&mandate, prices)).await;
        assert_eq!(report.exit_counts.keys().next().map(String::as_str), expected_exit, "{instruction}");
        assert_eq!(report.final_state, Some(expected_state), "{instruction}");
    }
}

#[tokio::test]
async fn charges_pool_fee_price_impact_and_gas() {
    let mandate = build_mandate("trade $200,000", "buy-and-hold");
    let report = run_planner(&mandate, &build_hourly_scenario(&mandate, [2000, 2000])).await;
    // Five slices of 20,000, each with a fee of 0.05% and a price impact of 20,000 / 25,000,000.
    assert_near(report.fees, dec!(130), dec!(1));
    assert_near(report.final_equity, dec!(200_000) - report.fees, dec!(0.01));
    assert!(report.gas_cost > Decimal::ZERO);
}

#[tokio::test]
async fn accrues_interest_at_supply_rate() {
    let mut mandate = build_local_mandate("earn yield on $10");
    mandate.planning.planner = build_rule_config("even", &[]);
    let samples = (0..=365).map(|day| build_lending_sample(START_TIME + Seconds::from_days(day), Bps(400), None));
    let report = run_planner(&mandate, &build_scenario(&mandate, SeriesRows::Lending(samples.collect()))).await;
    assert_near(report.final_equity, dec!(10.408), dec!(0.005));
}
