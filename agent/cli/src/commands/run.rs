//! `belay run`.

use belay_core::lifecycle::StrategyState;
use belay_runtime::fleet::Fleet;
use eyre::Result;
use serde::Serialize;

use crate::{
    args::fleet::{FleetArgs, print_fleet_results},
    context::CommandContext,
    shutdown::listen_for_shutdown,
};

/// Run the agent for one strategy or a fleet, until Ctrl-C or SIGTERM.
///
/// The agent starts the signer unless one is running, and applies renewals, pauses and approvals without a restart.
/// No stop-loss can trigger while the agent is stopped.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay run\n  belay run fleet/* --metrics 9464")]
pub struct RunArgs {
    #[command(flatten)]
    fleet: FleetArgs,
    /// Serve /metrics and /health on this port of 127.0.0.1; 0 selects a free port.
    #[arg(long = "metrics", value_name = "PORT", env = "BELAY_METRICS_PORT")]
    metrics_port: Option<u16>,
}

/// The result of an agent that has stopped without an error.
#[derive(Serialize)]
struct ShutdownReport {
    state: StrategyState,
}

impl ShutdownReport {
    fn format_message(&self) -> String {
        format!("Stopped. The strategy is {}.", self.state)
    }
}

impl RunArgs {
    /// Runs the agents, and prints each strategy's final state when they have stopped.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let shutdown = listen_for_shutdown()?;
        let members = self.fleet.list_members(context);
        let fleet = Fleet::new(members.clone());
        if let Some(port) = self.metrics_port {
            let address = belay_console::serve_metrics(port, fleet.metrics.clone()).await?;
            tracing::info!("serving /metrics and /health at http://{address}");
        }

        let final_states = fleet.run(shutdown).await;
        let mut results: Vec<_> =
            final_states.into_iter().map(|result| result.map(|state| ShutdownReport { state })).collect();
        if results.len() != 1 {
            return print_fleet_results(context, &members, &results, ShutdownReport::format_message);
        }
        let report = results.remove(0)?;
        context.print_result(&report, report.format_message())
    }
}
