//! `belay verify`.

use belay_owner::audit::{AuditReport, match_chain};
use eyre::Result;

use crate::{
    args::journal_source::{JournalSourceArgs, LoadedJournal},
    context::CommandContext,
    exit_status::ExitStatus,
};

/// Check the journal's hashes, re-derive each verdict, and match the journal's trades with the chain's.
///
/// Exits with code 1 if a check fails or the chain cannot be read.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  belay verify\n  belay verify --file journal.jsonl --rpc-url https://sepolia.base.org"
)]
pub struct VerifyArgs {
    /// Do not read the chain. This cannot detect a fully rewritten journal or an unrecorded trade.
    #[arg(long = "offline")]
    is_offline: bool,
    #[command(flatten)]
    source: JournalSourceArgs,
}

impl VerifyArgs {
    /// Audits the journal and prints the report.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let LoadedJournal { journal, exported_deployment } = self.source.load_journal(context)?;
        let verification = journal.verify()?;

        // An error in this step becomes part of the report, so that the offline results are still printed.
        let compare_with_chain = async || {
            if self.source.export_path.is_some() {
                // An export cannot contain the trades that followed its last block.
                let last_block = verification.last_block;
                return match_chain(&journal, exported_deployment, &context.load_settings()?, last_block).await;
            }
            let deployment = context.directory.resolve_active()?.read_deployment()?;
            match_chain(&journal, deployment, &context.load_settings()?, u64::MAX).await
        };
        let chain_result = if self.is_offline { None } else { Some(compare_with_chain().await) };

        let report = AuditReport::new(verification, chain_result);
        context.print_result(&report, &report)?;
        if !report.is_ok {
            return Err(ExitStatus::Failure.into_silent_error());
        }
        Ok(())
    }
}
