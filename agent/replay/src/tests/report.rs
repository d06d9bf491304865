//! The figures, notes and HTML of a report.

use belay_core::Bps;
use belay_mandate::testing::build_local_mandate;
use rust_decimal::dec;

use super::fixtures::{
    assert_near, build_hourly_scenario, build_lending_sample, build_mandate, build_scenario, run_comparison,
    to_timestamp,
};
use crate::{
    report::{PerformanceReport, ReplayReport},
    series::SeriesRows,
};

#[tokio::test]
async fn notes_utilisation_spike_between_two_rows() {
    let mandate = build_local_mandate("earn yield on $5,000");
    let samples = (0..)
        .zip([40, 40, 100, 100])
        .map(|(hour, percent)| build_lending_sample(to_timestamp(hour), Bps(900), Some(Bps::from_percent(percent))));
    let run = run_comparison(&mandate, &build_scenario(&mandate, SeriesRows::Lending(samples.collect()))).await;
    assert!(run.planner.blocked_exits.remaining_value > dec!(4900));
    assert!(run.notes.iter().any(|note| note.contains("from 40% to 100%") && note.contains("no warning")));
}

#[tokio::test]
async fn reports_times_of_drawdown_and_worst_day() {
    let mandate = build_mandate("trade $1,000, stop at $100", "buy-and-hold");
    let prices = [[2000; 24], [3000; 24], [1500; 24], [2500; 24]].concat();
    let run = run_comparison(&mandate, &build_hourly_scenario(&mandate, prices)).await;
    let PerformanceReport { drawdown, worst_day, .. } = run.buy_and_hold;
    assert_near(drawdown.depth, dec!(0.5), dec!(0.0001));
    assert_eq!(drawdown.peak_time.0, to_timestamp(47));
    assert_eq!(drawdown.trough_time.0, to_timestamp(48));
    assert_eq!(worst_day.daily_return, -drawdown.depth);
    assert_eq!(worst_day.day.0, to_timestamp(24));
    assert_near(run.planner.drawdown.depth, dec!(0.3), dec!(0.001));
}

#[tokio::test]
async fn renders_html_without_scripts_or_external_resources() {
    let mandate = build_mandate("trade $1,000, stop at $100", "buy-and-hold");
    let mut run = run_comparison(&mandate, &build_hourly_scenario(&mandate, [2000, 3000, 1500, 2500])).await;
    run.scenario = "<script>alert(1)</script>".into();
    let html = ReplayReport::new(&mandate, vec![run]).render_html();
    assert!(html.contains("<polyline"));
    for forbidden_text in ["<script", "http:", "https:"] {
        assert!(!html.contains(forbidden_text), "the HTML contains {forbidden_text}");
    }
}
