//! `belay pause`, `belay settle` and `belay deny`: the requests to the agent that need no owner key.

use belay_core::request::{AgentCommand, AgentRequest};
use belay_journal::format_short_id;
use belay_runtime::{AgentClient, fleet::run_for_each_member};
use belay_strategy::{FleetMember, Strategy};
use eyre::{Result, eyre};
use serde_json::{Value, json};

use crate::{
    args::fleet::{FleetArgs, StrategySelection, print_fleet_results},
    commands::status::StatusDisplay,
    context::CommandContext,
};

const PAUSED_MESSAGE: &str = "Paused. Only protective exits run.";

/// Stop new trades immediately. Position stops and the risk threshold stay active.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay pause\n  belay pause fleet/*")]
pub struct PauseArgs {
    #[command(flatten)]
    fleet: FleetArgs,
}

impl PauseArgs {
    /// Pauses each selected strategy.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        match self.fleet.select_strategies(context) {
            StrategySelection::Single(context) => {
                let result = pause_strategy(context.open_strategy()?).await?;
                context.print_result(&result, PAUSED_MESSAGE)?;
                context.print_next_command("resume");
                Ok(())
            }
            StrategySelection::Multiple(members) => {
                let pause_member = async |member: FleetMember| pause_strategy(member.open_strategy()?).await;
                let results = run_for_each_member(&members, pause_member).await;
                print_fleet_results(context, &members, &results, |_| PAUSED_MESSAGE)
            }
        }
    }
}

/// Pauses `strategy` and returns the JSON result.
async fn pause_strategy(strategy: Strategy) -> Result<Value> {
    AgentClient::new(&strategy).send_command(AgentRequest::Command(AgentCommand::Pause)).await?;
    Ok(json!({ "state": strategy.load_agent_state()?.strategy_state(), "paused": true }))
}

/// Sell every position with the session key, subject to the usual checks, and make no more purchases.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay settle")]
pub struct SettleArgs {}

impl SettleArgs {
    /// Starts settling and prints the resulting status.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let strategy = context.open_strategy()?;
        context.require_confirmation("Sell every position, and make no purchases until `belay resume`?")?;
        let status = AgentClient::new(&strategy).settle_positions().await?;
        context.print_result(&status, StatusDisplay(&status))?;

        let has_pending_exits = status.positions.iter().any(|position| position.exit_reason.is_some());
        if !has_pending_exits {
            context.print_next_command("withdraw");
        } else if status.is_agent_running {
            context.print_progress("The agent retries the remaining exits on every block.");
        } else {
            context.print_next_command("run");
        }
        Ok(())
    }
}

/// Deny a proposal that is awaiting approval.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay deny 0x3fa9c1 --note 'not before the Fed meeting'")]
pub struct DenyArgs {
    /// The decision's id or number.
    #[arg(value_name = "ID")]
    decision_reference: String,
    /// The reason. It is recorded in the journal, and a model planner reads it as a preference.
    #[arg(long, default_value = "")]
    note: String,
}

impl DenyArgs {
    /// Sends the denial to the agent and prints the decision's status.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let strategy = context.open_strategy()?;
        let decision = strategy.lock_journal().resolve_decision(&self.decision_reference)?;
        AgentClient::new(&strategy).send_command(AgentRequest::Deny { decision, note: self.note }).await?;
        let status = strategy
            .lock_journal()
            .read_decision_status(decision)?
            .ok_or_else(|| eyre!("decision {decision} is not in the journal"))?;
        context.print_result(&status, format_args!("Denied {}.", format_short_id(status.id)))
    }
}
