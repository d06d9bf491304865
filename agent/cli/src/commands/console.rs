//! `belay console`.

use belay_console::{AccessTokens, serve_console};
use belay_core::invalid_input;
use eyre::Result;
use serde_json::json;

use crate::{args::fleet::FleetArgs, context::CommandContext, shutdown::listen_for_shutdown};

/// Serve the web console for one strategy or a fleet.
///
/// The console listens on 127.0.0.1 and prints two links, one of which is read-only. Their tokens change at each start
/// unless BELAY_CONSOLE_TOKEN and BELAY_AUDITOR_TOKEN are set. The owner signs with a browser wallet.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay console\n  belay console fleet/* --allow-host belay.example.ts.net")]
pub struct ConsoleArgs {
    #[command(flatten)]
    fleet: FleetArgs,
    /// The port to listen on; 0 selects a free port.
    #[arg(long, default_value_t = 7117)]
    port: u16,
    /// An additional host name to accept in requests, such as a tunnel's.
    #[arg(long = "allow-host", value_name = "NAME")]
    allowed_hosts: Vec<String>,
}

impl ConsoleArgs {
    /// Serves the console until SIGINT or SIGTERM.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let shutdown = listen_for_shutdown()?;
        let members = self.fleet.list_members(context);
        if self.allowed_hosts.iter().any(|host| host.is_empty() || host.contains(['/', ':', '*'])) {
            return Err(invalid_input!(
                "--allow-host expects a host name with no scheme, port or wildcard, such as belay.example.ts.net"
            )
            .into());
        }
        // Deployed strategies are not checked: an invalid draft mandate must not block access to an existing account.
        for member in members.iter().filter(|member| !member.directory.get_deployment_path().exists()) {
            member.directory.read_mandate()?;
        }

        let tokens = AccessTokens::load_or_generate(&context.directory)?;
        let address = serve_console(self.port, members, tokens.clone(), &self.allowed_hosts).await?;
        let operator_url = format!("http://{address}/#token={}", tokens.operator);
        let auditor_url = format!("http://{address}/#token={}", tokens.auditor);
        context.print_result(
            &json!({ "url": operator_url, "read_only_url": auditor_url }),
            format_args!("The console is ready.\n  Yours       {operator_url}\n  Read-only   {auditor_url}"),
        )?;
        shutdown.await;
        Ok(())
    }
}
