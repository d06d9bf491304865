//! `belay ladder`, `belay promote` and `belay demote`: the commands that show and change the autonomy level.

use std::fmt::{self, Display};

use belay_core::{
    mandate::{AutonomyLevel, Mandate, PlannerConfig},
    text::sanitize_text,
};
use belay_owner::{
    ladder::{LadderStatus, evaluate_stress_criterion, run_stress_scenarios},
    level_transitions::{PromotionPlan, demote_level, enforce_demotion, write_level},
};
use eyre::{Result, WrapErr};
use serde_json::json;

use crate::{
    args::wallet::{WalletArgs, sync_journal},
    commands::authorise::print_step_after_grant,
    context::CommandContext,
};

/// Show the autonomy level, and each criterion for the next level with its evidence.
///
/// Runs the stress scenarios unless this mandate has passed them, and asks first if they would call a model.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay ladder")]
pub struct LadderArgs {}

impl LadderArgs {
    /// Evaluates and prints the promotion criteria.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let status = evaluate_ladder(context).await?;
        context.print_result(&status, LadderDisplay(&status))?;
        if status.is_ready {
            let is_deployed = context.directory.read_deployment()?.is_some();
            context.print_next_command(if is_deployed { "promote" } else { "deploy" });
        }
        Ok(())
    }
}

/// Runs the stress scenarios if the draft mandate has not passed them, and then reads the ladder's status.
async fn evaluate_ladder(context: &CommandContext) -> Result<LadderStatus> {
    let draft = context.directory.read_mandate()?;
    let has_passed_scenarios = evaluate_stress_criterion(&context.directory, &draft)?.is_met;
    if !has_passed_scenarios && confirm_stress_scenarios(context, &draft) {
        context.print_progress("Running the stress scenarios.");
        run_stress_scenarios(&context.directory, &context.load_settings()?, &draft).await?;
    }
    LadderStatus::read(&context.directory)
}

/// Returns whether the stress scenarios may run. Asks only if `mandate` uses a model, whose requests cost money.
fn confirm_stress_scenarios(context: &CommandContext, mandate: &Mandate) -> bool {
    let uses_model = matches!(mandate.planning.planner, PlannerConfig::Model(_)) || mandate.planning.reviewer.is_some();
    if !uses_model {
        return true;
    }
    context.require_confirmation("Run the stress scenarios, which make up to about 600 model requests?").is_ok()
}

/// The text form of a [`LadderStatus`].
struct LadderDisplay<'a>(&'a LadderStatus);

impl Display for LadderDisplay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LABEL_WIDTH: usize = 9;
        let Self(status) = self;
        let level = status.level;
        match status.next_level {
            Some(next_level) if status.is_ready => writeln!(f, "At `{level}`, and eligible for `{next_level}`.")?,
            Some(next_level) => writeln!(f, "At `{level}`. `{next_level}` needs all of these:")?,
            None => writeln!(f, "At `{level}`, the highest level. With real money, a changed planner needs:")?,
        }
        for criterion in &status.criteria {
            let label = if criterion.is_met { "met" } else { "MISSING" };
            writeln!(f, "\n{label:<LABEL_WIDTH$}{}: {}", criterion.name, sanitize_text(&criterion.evidence))?;
            writeln!(f, "{:<LABEL_WIDTH$}({})", "", criterion.formula)?;
        }
        for change in &status.history {
            write!(f, "\n{}  {}: ", change.time, change.level)?;
            match (change.grant_number, change.signed_by) {
                (Some(grant_number), Some(signer)) => write!(f, "grant {grant_number}, signed by {signer}")?,
                _ => write!(f, "demoted")?,
            }
        }
        Ok(())
    }
}

/// Raise the autonomy level by one with a new grant, if every criterion is met.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay promote --account owner\n  belay promote --unsigned safe > promotion.json")]
pub struct PromoteArgs {
    /// The expected new level. The command fails unless it is the next level.
    #[arg(value_name = "LEVEL")]
    expected_level: Option<AutonomyLevel>,
    #[command(flatten)]
    wallet: WalletArgs,
}

impl PromoteArgs {
    /// Sends a grant at the next level, and writes that level to `mandate.toml`.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let directory = &context.directory;
        if directory.read_deployment()?.is_some() {
            sync_journal(context).await;
        }
        let status = evaluate_ladder(context).await?;
        let new_level = status.check_promotion(self.expected_level)?;
        let PromotionPlan { account, authorisation } =
            status.plan_promotion(directory, context.load_settings()?, self.expected_level).await?;
        let plan = &authorisation.plan;

        let signer = self.wallet.confirm_plan(context, plan, None)?;
        authorisation.save_grant(directory)?;
        let execution = self.wallet.send_plan(context, &account.rpc, plan, signer).await?;
        if execution.count_failures() == 0 {
            write_level(directory, new_level)?;
        }
        if !execution.is_unsigned() {
            sync_journal(context).await;
        }

        let signed_by = if execution.is_unsigned() { None } else { plan.senders.first() };
        let fields = json!({
            "level": new_level,
            "signed_by": signed_by,
            "mandate_hash": authorisation.grant_file.grant.mandate_hash,
            "criteria": status.criteria,
            "changes": authorisation.changes,
            "worst_case_loss": plan.bound_after.as_ref().map(|bound| bound.max_loss),
        });
        execution.print_result_with_fields(context, &format!("Promoted to `{new_level}`."), fields)?;
        print_step_after_grant(context)
    }
}

/// Lower the autonomy level immediately. It needs no owner key, and protective exits stay active.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay demote\n  belay demote shadow")]
pub struct DemoteArgs {
    /// The new level: approved or shadow [default: one level lower]
    #[arg(value_name = "LEVEL")]
    target_level: Option<AutonomyLevel>,
}

impl DemoteArgs {
    /// Records the demotion. A failure to update `mandate.toml` or the account is only a warning.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let strategy = context.open_strategy()?;
        let new_level = demote_level(&strategy, self.target_level).await?;
        if let Err(error) = write_level(&context.directory, new_level) {
            context.print_progress(format_args!("mandate.toml still has the old level: {error:#}"));
        }
        let enforcement_result = enforce_demotion(&strategy).await;

        let effect = if new_level == AutonomyLevel::Shadow {
            "Only protective exits trade on-chain, and the planner returns to paper trading."
        } else {
            "Each proposal now requires approval."
        };
        let result = json!({ "level": new_level, "enforced_on_chain": enforcement_result.is_ok() });
        context.print_result(&result, format_args!("Demoted to `{new_level}`. {effect}"))?;
        if let Err(error) = enforcement_result.wrap_err("the account does not enforce the demotion") {
            context.print_progress(format_args!("Warning: {error:#}"));
        }
        Ok(())
    }
}
