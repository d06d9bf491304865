//! The output of `belay ladder`.

use belay_core::{
    ladder::{
        PerformanceSummary, PromotionCriterion, StressScenarioResult, evaluate_criteria, evaluate_stress_scenarios,
    },
    mandate::AutonomyLevel,
};
use belay_strategy::{
    directory::StrategyDirectory,
    level_state::{LevelChange, LevelState},
};
use eyre::Result;
use serde::Serialize;

use super::{compliance::read_compliance_stats, stress_scenarios::read_stress_results};

/// A strategy's level and its progress toward the next one, evaluated for the current `mandate.toml`.
#[derive(Clone, Debug, Serialize)]
pub struct LadderStatus {
    /// The effective level.
    pub level: AutonomyLevel,
    /// The level that a promotion would reach. `None` at the highest level.
    #[serde(rename = "next")]
    pub next_level: Option<AutonomyLevel>,
    /// Whether there is a next level and every criterion is met.
    #[serde(rename = "ready")]
    pub is_ready: bool,
    /// The promotion criteria. At the highest level, only the stress scenarios, which a new planner must pass.
    pub criteria: Vec<PromotionCriterion>,
    /// The planner's performance at this level, if it can be compared with the baseline's.
    #[serde(rename = "planner")]
    pub planner_performance: Option<PerformanceSummary>,
    /// The baseline's performance over the same period.
    #[serde(rename = "baseline")]
    pub baseline_performance: Option<PerformanceSummary>,
    /// The result of each stress scenario. It is empty if they have not been run under this mandate.
    #[serde(rename = "hard_days")]
    pub stress_results: Vec<StressScenarioResult>,
    /// The strategy's past level changes.
    pub history: Vec<LevelChange>,
}

impl LadderStatus {
    /// Reads the status from `directory`, without calling a node or a model.
    ///
    /// Below the `bounded` level, it reads and verifies an entire journal.
    pub fn read(directory: &StrategyDirectory) -> Result<Self> {
        let draft = directory.read_mandate()?;
        let level_state = LevelState::read(directory)?;
        let level = level_state.level;
        let next_level = level.get_next_level();
        let stress_results = read_stress_results(directory, &draft)?;

        let mut performance = None;
        let criteria = if next_level.is_some() {
            let evidence = read_compliance_stats(directory, &level_state, &draft)?;
            let stats = evidence.as_ref().map_err(|reason| *reason);
            performance = stats.ok().and_then(|stats| stats.performance);
            evaluate_criteria(&draft, level, stats, &stress_results)
        } else {
            vec![evaluate_stress_scenarios(&draft.planning, &stress_results)]
        };
        Ok(Self {
            level,
            next_level,
            is_ready: next_level.is_some() && criteria.iter().all(|criterion| criterion.is_met),
            criteria,
            planner_performance: performance.map(|comparison| comparison.planner),
            baseline_performance: performance.map(|comparison| comparison.baseline),
            stress_results,
            history: level_state.history,
        })
    }
}
