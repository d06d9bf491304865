//! `belay authorise`.

use alloy::primitives::Address;
use belay_core::mandate::AutonomyLevel;
use belay_owner::{AccountClient, AuthorisationPlan, FundingOrder, SessionKeySource};
use eyre::Result;
use serde_json::{Value, json};

use crate::{
    args::wallet::{WalletArgs, sync_journal},
    context::CommandContext,
};

/// Show the loss bound of mandate.toml, and then grant or renew a session.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  belay authorise
  belay authorise --unsigned safe > grant-batch.json
  belay authorise --no-send")]
pub struct AuthoriseArgs {
    /// Only generate the session key and write grant.json, for the forge scripts or another machine.
    #[arg(long, conflicts_with = "unsigned_format")]
    no_send: bool,
    /// The session key that `authorise --no-send` generated on the agent's machine.
    #[arg(long = "session-key", value_name = "ADDRESS", requires = "relay_address")]
    session_key_address: Option<Address>,
    /// The relay key on the agent's machine.
    #[arg(long = "relay", value_name = "ADDRESS", requires = "session_key_address")]
    relay_address: Option<Address>,
    #[command(flatten)]
    wallet: WalletArgs,
}

impl AuthoriseArgs {
    /// Plans a grant for the draft mandate, and sends it or only saves it.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        if context.directory.read_mandate()?.level == AutonomyLevel::Shadow {
            return self.apply_shadow_level(context).await;
        }
        let account = context.open_account()?;
        let draft = account.read_draft_mandate()?;
        let funding_order = if self.no_send { FundingOrder::AfterGrant } else { FundingOrder::BeforeGrant };
        let authorisation = account.plan_authorisation(&draft, self.get_key_source(), funding_order).await?;
        let grant_file = &authorisation.grant_file;
        let fields = json!({
            "account": grant_file.account,
            "level": draft.level,
            "mandate_hash": grant_file.grant.mandate_hash,
            "session_key": grant_file.grant.key,
            "relay": grant_file.relay,
            "changes": authorisation.changes,
            "worst_case_loss": authorisation.plan.bound_after.as_ref().map(|bound| bound.max_loss),
        });
        if self.no_send {
            return save_unsent_grant(context, &authorisation, &fields);
        }
        self.send_grant(context, &account, &authorisation, fields).await
    }

    fn get_key_source(&self) -> SessionKeySource {
        match (self.session_key_address, self.relay_address) {
            (Some(key), Some(relay)) => SessionKeySource::External { key, relay },
            _ => SessionKeySource::Generated,
        }
    }

    async fn send_grant(
        &self,
        context: &CommandContext,
        account: &AccountClient,
        authorisation: &AuthorisationPlan,
        fields: Value,
    ) -> Result<()> {
        let signer = self.wallet.confirm_plan(context, &authorisation.plan, None)?;
        authorisation.save_grant(&context.directory)?;
        let execution = self.wallet.send_plan(context, &account.rpc, &authorisation.plan, signer).await?;
        if !execution.is_unsigned() {
            sync_journal(context).await;
        }
        execution.print_result_with_fields(context, "The session is granted.", fields)?;

        if self.session_key_address.is_none() {
            return print_step_after_grant(context);
        }
        context.print_progress(
            "The agent adopts the grant once it is on-chain, if the agent's machine has the same mandate.toml.",
        );
        Ok(())
    }

    /// Revokes the current session, if there is one, because the `shadow` level has no session.
    async fn apply_shadow_level(&self, context: &CommandContext) -> Result<()> {
        let fields = json!({ "level": AutonomyLevel::Shadow });
        let message = "No session is granted at the `shadow` level: the strategy trades on paper.";
        if context.directory.read_deployment()?.is_none() || self.no_send {
            context.print_result(&fields, message)?;
        } else {
            let account = context.open_account()?;
            let plan = account.plan_revocation().await?;
            let execution = self.wallet.execute_plan(context, &account.rpc, &plan).await?;
            execution.print_result_with_fields(context, message, fields)?;
        }
        context.print_next_command("run");
        Ok(())
    }
}

/// Writes `grant.json` and prints how to send the grant from another machine.
fn save_unsent_grant(context: &CommandContext, authorisation: &AuthorisationPlan, fields: &Value) -> Result<()> {
    context.print_progress(&authorisation.plan);
    authorisation.save_grant(&context.directory)?;
    let text = format!(
        "Wrote {}, and sent nothing. Send the grant with the forge scripts, or run this on the owner's machine:\n  \
         belay authorise --session-key {} --relay {}",
        context.directory.get_grant_path().display(),
        authorisation.grant_file.grant.key,
        authorisation.grant_file.relay,
    );
    context.print_result(fields, text)
}

/// Suggests `belay run` after a new grant, unless the agent is already running.
pub fn print_step_after_grant(context: &CommandContext) -> Result<()> {
    if context.directory.is_agent_running()? {
        context.print_progress("The running agent adopts the grant once it is on-chain.");
    } else {
        context.print_next_command("run");
    }
    Ok(())
}
