//! Runs the stress scenarios, and stores their results for the mandate that they ran under.

use std::path::PathBuf;

use alloy::primitives::B256;
use belay_core::{
    ladder::{
        PerformanceSummary, PromotionCriterion, StressScenarioResult, build_paper_run_mandate,
        evaluate_stress_scenarios,
    },
    mandate::{Mandate, PlanningConfig},
};
use belay_replay::{ReplayRunner, report::PerformanceReport};
use belay_runtime::planning::build_replay_planners;
use belay_strategy::{
    directory::StrategyDirectory,
    files::{read_text, write_atomic},
    settings::Settings,
};
use eyre::Result;

const RESULTS_FILE_NAME: &str = "hard-days.json";
const RESULTS_FILE_VERSION: u32 = 1;
const MODEL_CACHE_DIRECTORY_NAME: &str = "model-answers";

/// The contents of `hard-days.json`.
pub(super) struct StressResultsFile {
    pub version: u32,
    /// The [`compute_results_key`] of the mandate that produced `results`.
    pub mandate_hash: B256,
    pub results: Vec<StressScenarioResult>,
}

/// Runs every stress scenario under `draft`, and replaces the stored results.
///
/// Model responses are cached, in the same cache that `belay replay` uses.
pub async fn run_stress_scenarios(directory: &StrategyDirectory, settings: &Settings, draft: &Mandate) -> Result<()> {
    let cache_directory = directory.path().join(MODEL_CACHE_DIRECTORY_NAME);
    let build_planners = |config: &PlanningConfig| build_replay_planners(config, settings, &cache_directory);
    let runner = ReplayRunner { model_factory: &build_planners, ..ReplayRunner::new(draft) };
    let report = runner.run_stress_scenarios().await?;
    let results = report.runs.into_iter().map(|run| StressScenarioResult {
        name: run.scenario,
        planner: summarize_performance(&run.planner),
        baseline: summarize_performance(&run.baseline),
        breach_count: run.planner.breach_count,
        decision_count: run.planner.decision_count,
        failure_count: run.planner.failure_count,
    });
    let file = StressResultsFile {
        version: RESULTS_FILE_VERSION,
        mandate_hash: compute_results_key(draft),
        results: results.collect(),
    };
    write_atomic(&get_results_path(directory), serde_json::to_string_pretty(&file)? + "\n")
}

/// Evaluates the stored results for `draft`. It is the only criterion that a new planner, model or prompt must meet
/// again.
pub fn evaluate_stress_criterion(directory: &StrategyDirectory, draft: &Mandate) -> Result<PromotionCriterion> {
    Ok(evaluate_stress_scenarios(&draft.planning, &read_stress_results(directory, draft)?))
}

/// Reads the stored results for `draft`. Returns none if the file is missing, malformed, of another version or for
/// another mandate, so that the scenarios run again.
pub(super) fn read_stress_results(directory: &StrategyDirectory, draft: &Mandate) -> Result<Vec<StressScenarioResult>> {
    if let Some(text) = read_text(&get_results_path(directory))?
        && let Ok(file) = serde_json::from_str::<StressResultsFile>(&text)
        && file.version == RESULTS_FILE_VERSION
        && file.mandate_hash == compute_results_key(draft)
    {
        return Ok(file.results);
    }
    Ok(Vec::new())
}

/// Returns the hash of the mandate with which `draft` would be paper traded.
fn compute_results_key(draft: &Mandate) -> B256 {
    build_paper_run_mandate(draft).compute_hash()
}

fn get_results_path(directory: &StrategyDirectory) -> PathBuf {
    directory.get_shadow_path().join(RESULTS_FILE_NAME)
}

fn summarize_performance(report: &PerformanceReport) -> PerformanceSummary {
    PerformanceSummary { net_return: report.net_return, liquidity: report.liquidity.average }
}
