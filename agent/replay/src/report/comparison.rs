//! The results of the three portfolios in one scenario, with explanatory notes.

use belay_core::{
    Bps, Seconds,
    mandate::{AssetConfig, Mandate},
    risk::ExitReason,
    text,
};
use serde::Serialize;

use super::{performance::PerformanceReport, timestamp::ReportTimestamp};
use crate::{scenario::ReplayScenario, series::LendingSample};

/// The names of the portfolios, in the order of [`ScenarioComparison::list_portfolios`].
pub const PORTFOLIO_ROLES: [&str; 3] = ["planner", "baseline", "buy-and-hold"];

/// The results of the planner, its baseline and buy-and-hold in one scenario.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ScenarioComparison {
    /// The scenario's name.
    pub scenario: String,
    /// Whether the market data was generated rather than read.
    #[serde(rename = "synthetic")]
    pub is_synthetic: bool,
    /// The number of replayed rows, summed over the series.
    #[serde(rename = "bars")]
    pub bar_count: usize,
    /// The time of the first replayed row.
    pub first_time: ReportTimestamp,
    /// The time of the last replayed row.
    pub last_time: ReportTimestamp,
    /// Descriptions of what was read and assumed, and caveats about the results.
    pub notes: Vec<String>,
    /// The results of the mandate's planner.
    pub planner: PerformanceReport,
    /// The results of the mandate's baseline, under the same limits.
    pub baseline: PerformanceReport,
    /// The results of one purchase at the start, under no mandate.
    pub buy_and_hold: PerformanceReport,
}

impl ScenarioComparison {
    pub(crate) fn new(
        mandate: &Mandate,
        scenario: &ReplayScenario,
        planner: PerformanceReport,
        baseline: PerformanceReport,
        buy_and_hold: PerformanceReport,
    ) -> Self {
        Self {
            scenario: scenario.name.clone(),
            is_synthetic: scenario.is_synthetic,
            bar_count: scenario.count_bars(),
            first_time: ReportTimestamp(scenario.compute_first_time()),
            last_time: ReportTimestamp(scenario.compute_last_time()),
            notes: build_notes(mandate, scenario, &planner, &baseline),
            planner,
            baseline,
            buy_and_hold,
        }
    }

    pub(super) fn list_portfolios(&self) -> [&PerformanceReport; 3] {
        [&self.planner, &self.baseline, &self.buy_and_hold]
    }

    pub(super) fn format_title(&self) -> String {
        let Self { scenario, bar_count, first_time, last_time, .. } = self;
        let suffix = if self.is_synthetic { " (synthetic)" } else { "" };
        format!("{scenario}{suffix}: {bar_count} bars, {first_time} to {last_time} UTC")
    }
}

fn build_notes(
    mandate: &Mandate,
    scenario: &ReplayScenario,
    planner: &PerformanceReport,
    baseline: &PerformanceReport,
) -> Vec<String> {
    let mut notes = scenario.notes.clone();
    let has_market_limit_exit = planner.exit_counts.contains_key(&ExitReason::MarketLimit.to_string());
    if (has_market_limit_exit || planner.blocked_exits.duration > Seconds::ZERO)
        && let Some(unwind_utilisation) = belay_rules::find_unwind_utilisation(&mandate.planning.planner)
    {
        for entry in &scenario.series {
            let samples = entry.series.as_lending_samples();
            notes.extend(describe_utilisation_spike(&mandate.assets[entry.asset], samples, unwind_utilisation));
        }
    }
    for symbol in baseline.bought_assets.difference(&planner.bought_assets) {
        notes.push(format!("the planner never held {symbol}, so this run does not test its exit from {symbol}"));
    }
    if !planner.blocked_exits.remaining_value.is_zero() || !baseline.blocked_exits.remaining_value.is_zero() {
        notes.push("a position whose exit is still blocked at the end counts at full value, including interest".into());
    }
    if let Some(first_failure) = &planner.first_failure {
        notes.push(format!(
            "{} model requests had no usable response and became holds; the first reason was \"{}\"",
            planner.failure_count,
            text::sanitize_text(first_failure)
        ));
    }
    if planner.final_equity < mandate.risk_threshold {
        notes.push(
            "equity ended below the risk threshold, which triggers an exit but cannot prevent a price gap".into(),
        );
    }
    notes
}

/// Returns a note if the market first reached `max_utilisation` directly from below `unwind_utilisation`, the level at
/// which the planner starts to withdraw.
fn describe_utilisation_spike(
    config: &AssetConfig,
    samples: &[LendingSample],
    unwind_utilisation: Bps,
) -> Option<String> {
    let max_utilisation = config.market.as_ref()?.max_utilisation;
    let spike_index = samples.iter().position(|sample| sample.utilisation >= Some(max_utilisation))?;
    let previous_utilisation = samples[spike_index.checked_sub(1)?].utilisation?;
    if previous_utilisation >= unwind_utilisation {
        return None;
    }
    let spike = samples[spike_index];
    Some(format!(
        "{} went from {previous_utilisation} to {} utilisation between two rows, at {}: the planner starts to withdraw \
         at {unwind_utilisation}, so it had no warning and could not exit before max_utilisation was reached",
        config.symbol,
        spike.utilisation?,
        ReportTimestamp(spike.time)
    ))
}
