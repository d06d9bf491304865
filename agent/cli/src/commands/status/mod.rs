//! `belay status`.

mod display;

use belay_core::{lifecycle::StrategyState, proposal::DecisionOutcome};
use belay_journal::format_short_id;
use belay_runtime::{fleet::run_for_each_member, status::StrategyStatus};
use belay_strategy::FleetMember;
pub use display::{StatusDisplay, format_optional_amount};
use eyre::Result;
use rust_decimal::Decimal;

use crate::{
    args::fleet::{FleetArgs, StrategySelection, print_fleet_results},
    context::CommandContext,
};

/// Show the state, the holdings, the usage of each limit, and the most that a stolen key could take.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay status --json\n  belay status fleet/*")]
pub struct StatusArgs {
    #[command(flatten)]
    fleet: FleetArgs,
}

impl StatusArgs {
    /// Prints the full status of one strategy, or one line for each strategy of a fleet.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        match self.fleet.select_strategies(context) {
            StrategySelection::Single(context) => {
                let status = StrategyStatus::read(&context.directory, context.load_settings()?).await?;
                context.print_result(&status, StatusDisplay(&status))?;
                suggest_next_command(&context, &status);
                Ok(())
            }
            StrategySelection::Multiple(members) => {
                let read_status =
                    async |member: FleetMember| StrategyStatus::read(&member.directory, member.load_settings()?).await;
                let results = run_for_each_member(&members, read_status).await;
                print_fleet_results(context, &members, &results, display::format_status_line)
            }
        }
    }
}

/// Suggests approving a pending decision, or else the next setup step, if there is one.
fn suggest_next_command(context: &CommandContext, status: &StrategyStatus) {
    let pending_approval =
        status.open_decisions.iter().find(|decision| decision.outcome == DecisionOutcome::AwaitingApproval);
    if let Some(decision) = pending_approval {
        context.print_next_command(format_args!("approve {}", format_short_id(decision.id)));
        return;
    }
    let subcommand = match status.state {
        StrategyState::Draft if status.is_paper => "run",
        StrategyState::Draft if status.account.is_none() => "deploy",
        StrategyState::Draft if status.equity == Some(Decimal::ZERO) => "fund",
        StrategyState::Draft => "authorise",
        StrategyState::Authorised => "run",
        _ => return,
    };
    context.print_next_command(subcommand);
}
