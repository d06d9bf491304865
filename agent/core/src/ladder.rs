//! The criteria for promotion to the next autonomy level, and their evidence. `docs/ladder.md` gives each formula.

mod criteria;
mod evidence;
mod stored;
#[cfg(test)]
mod tests;
mod tracker;

pub use criteria::{PromotionCriterion, evaluate_criteria, evaluate_stress_scenarios};
pub use evidence::{ComplianceStats, MissingEvidence, PerformanceComparison, PerformanceSummary, StressScenarioResult};
pub use tracker::PortfolioTracker;

use crate::{
    mandate::{LadderConfig, Mandate},
    paper::with_bounded_level,
};

/// Returns `mandate` as a paper run uses it. Settings with no effect on paper are reset, so that editing them does not
/// invalidate the evidence.
pub fn build_paper_run_mandate(mandate: &Mandate) -> Mandate {
    Mandate {
        trial_capital: mandate.capital,
        ladder: LadderConfig::default(),
        approver: None,
        guardian: None,
        ..with_bounded_level(mandate)
    }
}
