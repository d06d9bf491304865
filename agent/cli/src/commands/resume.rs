//! `belay resume`.

use belay_core::request::{AgentCommand, AgentRequest};
use belay_runtime::{AgentClient, project_state};
use eyre::Result;
use serde_json::json;

use crate::{
    args::wallet::{WalletArgs, sync_journal},
    context::CommandContext,
};

/// Undo a pause or a settlement, and clear a halt whose cause has ended. Only a halt needs the owner's key.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay resume")]
pub struct ResumeArgs {
    #[command(flatten)]
    wallet: WalletArgs,
}

impl ResumeArgs {
    /// Resumes the agent, clears any on-chain halt, and prints the resulting state.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        if context.directory.resolve_active()?.is_paper() {
            return resume_paper_trading(context).await;
        }
        let account = context.open_account()?;
        let plan = account.plan_resume().await?;
        let signer = self.wallet.confirm_plan(context, &plan, None)?;
        let strategy = context.open_strategy()?;
        AgentClient::new(&strategy).resume_trading().await?;
        let execution = self.wallet.send_plan(context, &account.rpc, &plan, signer).await?;
        sync_journal(context).await;

        let agent = project_state(&strategy).await?;
        let state = agent.get_strategy_state();
        let message = format!("The strategy is {state}: {}.", agent.format_state_reason());
        execution.print_result_with_fields(context, &message, json!({ "state": state }))
    }
}

async fn resume_paper_trading(context: &CommandContext) -> Result<()> {
    let strategy = context.open_strategy()?;
    AgentClient::new(&strategy).send_command(AgentRequest::Command(AgentCommand::Resume)).await?;
    let state = strategy.load_agent_state()?.strategy_state();
    context.print_result(&json!({ "state": state }), format_args!("The strategy is {state}, on paper."))
}
