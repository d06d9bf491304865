//! `belay doctor`.

use belay_owner::doctor::run_diagnostics;
use eyre::Result;
use serde_json::json;

use crate::{context::CommandContext, exit_status::ExitStatus};

/// Check the node, contracts, feeds, pools, bundlers, signer, gas and clock.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay doctor")]
pub struct DoctorArgs {}

impl DoctorArgs {
    /// Prints the diagnostics. Ends with exit code 1 if any check failed.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let report = run_diagnostics(&context.directory, context.load_settings()?).await?;
        context.print_result(&json!({ "passed": report.has_passed(), "checks": report.checks }), &report)?;
        if !report.has_passed() {
            return Err(ExitStatus::Failure.into_silent_error());
        }
        Ok(())
    }
}
