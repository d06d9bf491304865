//! Changes a strategy's autonomy level. A promotion requires evidence and the owner's signature; a demotion requires
//! neither.

use std::time::Duration;

use belay_core::{
    invalid_input,
    mandate::{AutonomyLevel, Mandate},
    portfolio::Portfolio,
    request::{AgentCommand, AgentRequest},
};
use belay_mandate::{parse_mandate, set_top_level_key};
use belay_runtime::{AgentClient, project_state};
use belay_strategy::{
    Strategy,
    directory::StrategyDirectory,
    files::{read_text, write_atomic},
    level_state::LevelState,
    settings::Settings,
};
use eyre::{Result, bail, ensure};
use tokio::time::{sleep, timeout};

use crate::{
    account::AccountClient,
    authorise::{AuthorisationPlan, FundingOrder, LevelCheck, SessionKeySource},
    ladder::LadderStatus,
};

const DEMOTION_POLL_INTERVAL: Duration = Duration::from_millis(200);
const DEMOTION_TIMEOUT: Duration = Duration::from_mins(1);

/// A grant at the next level, and the client for the account that receives it.
pub struct PromotionPlan {
    /// The strategy's account.
    pub account: AccountClient,
    /// The grant. Its notes start with the promotion's evidence.
    pub authorisation: AuthorisationPlan,
}

impl LadderStatus {
    /// Returns the level that a promotion would reach, or an error that lists the unmet criteria.
    ///
    /// `requested_level`, if given, must be that level.
    pub fn check_promotion(&self, requested_level: Option<AutonomyLevel>) -> Result<AutonomyLevel> {
        let level = self.level;
        let Some(next_level) = self.next_level else {
            bail!(invalid_input!("the strategy is already at `{level}`, the highest level"));
        };
        if let Some(requested_level) = requested_level
            && requested_level != next_level
        {
            bail!(invalid_input!(
                "a strategy is promoted one level at a time: the level after `{level}` is `{next_level}`, not \
                 `{requested_level}`"
            ));
        }
        if !self.is_ready {
            let unmet_criteria = self.criteria.iter().filter(|criterion| !criterion.is_met);
            let lines: Vec<_> =
                unmet_criteria.map(|criterion| format!("  {}: {}", criterion.name, criterion.evidence)).collect();
            bail!("these criteria for the `{next_level}` level are not met:\n{}", lines.join("\n"));
        }
        Ok(next_level)
    }

    /// Plans a grant of `mandate.toml` at the next level, if [`Self::check_promotion`] passes.
    pub async fn plan_promotion(
        &self,
        directory: &StrategyDirectory,
        settings: Settings,
        requested_level: Option<AutonomyLevel>,
    ) -> Result<PromotionPlan> {
        let next_level = self.check_promotion(requested_level)?;
        let account = AccountClient::open(directory, settings)?;
        let draft = Mandate { level: next_level, ..account.read_draft_mandate()? };
        // If `write_level` cannot edit the file, the promotion must fail before anything is signed.
        render_mandate_with_level(directory, next_level)?;

        let level_check = LevelCheck::Promotion { evidence_level: self.level };
        let mut authorisation =
            account.plan_grant(&draft, SessionKeySource::Generated, FundingOrder::BeforeGrant, level_check).await?;
        let mut notes = vec![format!("Promotion from `{}` to `{next_level}`, based on this evidence:", self.level)];
        for criterion in &self.criteria {
            notes.push(format!("  {}: {}.", criterion.name, criterion.evidence));
        }
        notes.append(&mut authorisation.plan.notes);
        authorisation.plan.notes = notes;
        Ok(PromotionPlan { account, authorisation })
    }
}

/// Lowers the effective level to `target_level`, or by one level, and returns the new level.
///
/// The demotion restricts the agent as soon as it is recorded. [`enforce_demotion`] then applies it on the chain.
pub async fn demote_level(strategy: &Strategy, target_level: Option<AutonomyLevel>) -> Result<AutonomyLevel> {
    let agent_client = AgentClient::new(strategy);
    let mut level = LevelState::read(&strategy.directory)?.level;
    // Before rejecting the demotion, check for a grant from another wallet that the journal has not recorded yet.
    if target_level.unwrap_or(AutonomyLevel::Shadow) >= level {
        agent_client.sync_journal().await?;
        level = LevelState::read(&strategy.directory)?.level;
    }
    let Some(new_level) = target_level.or(level.get_previous_level()).filter(|new_level| *new_level < level) else {
        bail!(invalid_input!("the strategy is at `{level}`, and a demotion requires a lower level"));
    };
    agent_client.send_command(AgentRequest::Command(AgentCommand::Demote(new_level))).await?;
    Ok(new_level)
}

/// Waits up to one minute until the account itself requires the approver's signature on every purchase.
pub async fn enforce_demotion(strategy: &Strategy) -> Result<()> {
    let Ok(result) = timeout(DEMOTION_TIMEOUT, wait_for_restriction(strategy)).await else {
        bail!(
            "the restricting operation was not included within {} seconds; a running agent keeps retrying it",
            DEMOTION_TIMEOUT.as_secs()
        );
    };
    result
}

async fn wait_for_restriction(strategy: &Strategy) -> Result<()> {
    AgentClient::new(strategy).execute_pending_actions().await?;
    loop {
        let agent = project_state(strategy).await?;
        if agent.portfolio().is_some_and(is_signature_always_required) {
            return Ok(());
        }
        ensure!(
            agent.get_strategy_state().has_session(),
            "the session has ended, so a renewal from another machine would reverse the demotion"
        );
        ensure!(strategy.directory.is_agent_running()?, "the restricting operation failed; run `belay log`");
        sleep(DEMOTION_POLL_INTERVAL).await;
    }
}

fn is_signature_always_required(portfolio: &Portfolio) -> bool {
    portfolio.snapshot.account.signature_required || portfolio.session.grant.unsigned_cap.is_zero()
}

/// Sets `level` in `mandate.toml`, so that a renewal uses it. The rest of the file is unchanged.
pub fn write_level(directory: &StrategyDirectory, level: AutonomyLevel) -> Result<()> {
    write_atomic(&directory.get_mandate_path(), render_mandate_with_level(directory, level)?)
}

/// Returns the text of `mandate.toml` with `level` set, after verifying that no other value changed.
fn render_mandate_with_level(directory: &StrategyDirectory, level: AutonomyLevel) -> Result<String> {
    let expected_mandate = Mandate { level, ..directory.read_mandate()? };
    let original_text = read_text(&directory.get_mandate_path())?.unwrap_or_default();
    let edited_text = set_top_level_key(&original_text, "level", &level.to_string())?;
    ensure!(
        parse_mandate(&edited_text) == Ok(expected_mandate),
        "cannot set `level = \"{level}\"` in mandate.toml without changing other values; write `level` on its own line"
    );
    Ok(edited_text)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use belay_mandate::{render_mandate, testing::build_local_mandate};

    use super::*;

    #[test]
    fn writes_level_and_preserves_other_lines() {
        let mandate = build_local_mandate("trade my $10 toward $100, but stop at $5");
        let demoted_mandate = Mandate { level: AutonomyLevel::Approved, ..mandate.clone() };
        for line_ending in ["\n", "\r\n"] {
            let render_file = |mandate| format!("# comment\n{}", render_mandate(mandate)).replace('\n', line_ending);
            let temp_directory = tempfile::tempdir().unwrap();
            let directory = StrategyDirectory::new(temp_directory.path());
            fs::write(directory.get_mandate_path(), render_file(&mandate)).unwrap();
            write_level(&directory, AutonomyLevel::Approved).unwrap();
            assert_eq!(fs::read_to_string(directory.get_mandate_path()).unwrap(), render_file(&demoted_mandate));
        }
    }
}
