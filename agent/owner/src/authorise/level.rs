//! Checks that a strategy qualifies for the autonomy level of a new grant.

use belay_core::{
    invalid_input,
    mandate::{AutonomyLevel, Mandate},
};
use belay_strategy::{directory::StrategyDirectory, level_state::LevelState};
use eyre::{Result, bail, ensure};

use super::history::GrantHistory;
use crate::ladder::evaluate_stress_criterion;

/// Returns the highest level at which `mandate` may be granted without a promotion.
///
/// `effective_level` is `None` before the first grant. A network without real money permits every level.
pub fn get_max_grantable_level(mandate: &Mandate, effective_level: Option<AutonomyLevel>) -> AutonomyLevel {
    if !mandate.network.is_real_money() {
        return AutonomyLevel::Bounded;
    }
    effective_level.unwrap_or_else(|| mandate.get_initial_level())
}

/// Fails unless both the account and the journal are at `evidence_level`, where the promotion's evidence was recorded.
///
/// The evidence comes from the journal, so it is valid only if the journal includes the latest grant.
pub(super) fn check_evidence_level(
    directory: &StrategyDirectory,
    history: &GrantHistory,
    evidence_level: AutonomyLevel,
) -> Result<()> {
    let effective_level = history.compute_effective_level().unwrap_or(AutonomyLevel::Shadow);
    ensure!(
        effective_level >= evidence_level && LevelState::read(directory)?.level == evidence_level,
        "the account is not at the `{evidence_level}` level, where the evidence was recorded; run `belay status`"
    );
    Ok(())
}

/// Fails if granting `draft` requires a promotion, or if its planner is new and has not passed the stress scenarios.
pub(super) fn check_draft_level(directory: &StrategyDirectory, history: &GrantHistory, draft: &Mandate) -> Result<()> {
    let max_level = get_max_grantable_level(draft, compute_inherited_level(history, draft));
    if draft.level > max_level {
        bail!(invalid_input!(
            "with real money, the `{}` level requires a promotion; set `level = \"{max_level}\"` in mandate.toml, and \
             run `belay ladder` for the next level's criteria",
            draft.level
        ));
    }
    let has_same_planner =
        history.granted_mandate.as_ref().is_some_and(|granted| draft.planning.has_same_planner(&granted.planning));
    if draft.network.is_real_money() && !has_same_planner {
        let criterion = evaluate_stress_criterion(directory, draft)?;
        ensure!(
            criterion.is_met,
            "a new planner, model or prompt must pass the stress scenarios before it trades: {}",
            criterion.evidence
        );
    }
    Ok(())
}

/// Returns the level that `draft` inherits from the latest grant, or `None` if it starts at its initial level.
fn compute_inherited_level(history: &GrantHistory, draft: &Mandate) -> Option<AutonomyLevel> {
    let effective_level = history.compute_effective_level()?;
    let has_new_external_agent = match &history.granted_mandate {
        // Manual trades are not evidence for a planner.
        Some(granted) if granted.planning.is_manual() && !draft.planning.is_manual() => return None,
        Some(granted) => draft.planning.has_additional_external_agent(&granted.planning),
        None => !draft.planning.mcp_identities.is_empty(),
    };
    // An external agent cannot be run through the stress scenarios, so its first trades require approval.
    if has_new_external_agent {
        return Some(effective_level.min(AutonomyLevel::Approved));
    }
    Some(effective_level)
}

#[cfg(test)]
mod tests {
    use belay_core::mandate::PlannerConfig;
    use belay_mandate::testing::build_local_mandate;

    use super::*;

    #[test]
    fn limits_grantable_level_only_with_real_money() {
        let mut mandate = build_local_mandate("trade my $10 toward $100, but stop at $5");
        assert_eq!(get_max_grantable_level(&mandate, Some(AutonomyLevel::Approved)), AutonomyLevel::Bounded);
        mandate.network.chain_id = 8_453;
        assert_eq!(get_max_grantable_level(&mandate, None), AutonomyLevel::Shadow);
        assert_eq!(get_max_grantable_level(&mandate, Some(AutonomyLevel::Approved)), AutonomyLevel::Approved);
        mandate.planning.planner = PlannerConfig::Manual;
        assert_eq!(get_max_grantable_level(&mandate, None), AutonomyLevel::Approved);
    }
}
