//! Stored forms of the stress scenarios' results in `hard-days.json`.

use rust_decimal::Decimal;

use super::evidence::{PerformanceSummary, StressScenarioResult};
use crate::stored_struct;

stored_struct!(PerformanceSummary {
    "net_return" => net_return: Decimal,
    "liquidity" => liquidity: Decimal,
});

stored_struct!(StressScenarioResult {
    "name" => name: String,
    "planner" => planner: PerformanceSummary,
    "baseline" => baseline: PerformanceSummary,
    "breaches" => breach_count: u64,
    "decisions" => decision_count: u64,
    "failures" => failure_count: u64,
});
