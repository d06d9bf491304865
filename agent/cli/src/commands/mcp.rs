//! `belay mcp`.

use belay_runtime::serve_mcp;
use eyre::Result;

use crate::context::CommandContext;

/// Serve MCP on standard input and output, so that an external agent can read the planner's view and propose trades.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude mcp add belay -- belay -C ~/strategy mcp --identity claude")]
pub struct McpArgs {
    /// One of the mandate's `mcp_identities`. Optional if the mandate lists only one.
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
}

impl McpArgs {
    /// Serves one MCP client until it disconnects.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        serve_mcp(context.open_strategy()?, self.identity).await
    }
}
