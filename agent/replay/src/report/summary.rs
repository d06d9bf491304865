//! The top-level report, which aggregates the scenarios.

use alloy_primitives::B256;
use belay_core::{Symbol, account::BASE_ASSET, mandate::Mandate};
use rust_decimal::Decimal;
use serde::Serialize;

use super::{comparison::ScenarioComparison, format::format_amount, timestamp::ReportTimestamp};

const SCHEMA_VERSION: u32 = 1;

pub const ASSUMPTIONS_NOTE: &str =
    "Replayed at the bounded level, with an owner who renews each session and approves every escalation.";

/// The results of all scenarios. Amounts are in whole tokens of `base`, and shares are fractions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ReplayReport {
    /// The version of the JSON schema.
    pub version: u32,
    /// The hash of the replayed mandate.
    pub mandate_hash: B256,
    /// The mandate's base asset.
    pub base: Symbol,
    /// The equity at the start of each run.
    pub capital: Decimal,
    /// The mandate's risk threshold.
    pub risk_threshold: Decimal,
    /// The number of bars, summed over the runs.
    #[serde(rename = "bars")]
    pub bar_count: usize,
    /// The earliest `first_time` of the runs.
    pub first_time: ReportTimestamp,
    /// The latest `last_time` of the runs.
    pub last_time: ReportTimestamp,
    /// The number of the planner's trades, summed over the runs.
    #[serde(rename = "trades")]
    pub trade_count: u64,
    /// The number of the planner's breaches, summed over the runs.
    #[serde(rename = "breaches")]
    pub breach_count: u64,
    /// The planner's lowest final equity of any run.
    pub final_equity: Decimal,
    /// The results of each scenario.
    pub runs: Vec<ScenarioComparison>,
}

impl ReplayReport {
    /// Aggregates the `runs` of `mandate`.
    pub fn new(mandate: &Mandate, runs: Vec<ScenarioComparison>) -> Self {
        Self {
            version: SCHEMA_VERSION,
            mandate_hash: mandate.compute_hash(),
            base: mandate.assets[BASE_ASSET].symbol,
            capital: mandate.capital,
            risk_threshold: mandate.risk_threshold,
            bar_count: runs.iter().map(|run| run.bar_count).sum(),
            first_time: runs.iter().map(|run| run.first_time).min().unwrap_or_default(),
            last_time: runs.iter().map(|run| run.last_time).max().unwrap_or_default(),
            trade_count: runs.iter().map(|run| run.planner.trade_count).sum(),
            breach_count: runs.iter().map(|run| run.planner.breach_count).sum(),
            final_equity: runs.iter().map(|run| run.planner.final_equity).min().unwrap_or(mandate.capital),
            runs,
        }
    }

    pub(super) fn format_summary(&self) -> String {
        let Self { trade_count, breach_count, capital, base, .. } = self;
        let equity_label = if self.runs.len() > 1 { "Lowest final equity" } else { "Final equity" };
        let final_equity = format_amount(self.final_equity);
        format!(
            "Trades: {trade_count}. Breaches: {breach_count}. {equity_label}: {final_equity} {base}, from {capital}."
        )
    }
}
