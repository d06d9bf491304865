//! `belay move`.

use std::path::PathBuf;

use belay_core::invalid_input;
use belay_owner::fleet::CapitalTransfer;
use belay_strategy::FleetMember;
use eyre::{Result, WrapErr};

use crate::{args::wallet::WalletArgs, context::CommandContext};

/// Move capital to another strategy with the same owner, and record the transfer in both journals.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay -C trend move '500 USDC' --to lending")]
pub struct MoveArgs {
    /// An amount of the base asset. If its balance is too low, the most liquid positions are sold first.
    amount: String,
    /// The directory of the strategy that receives the capital.
    #[arg(long = "to", value_name = "DIR")]
    destination_directory: PathBuf,
    #[command(flatten)]
    wallet: WalletArgs,
}

impl MoveArgs {
    /// Withdraws the amount from this strategy and deposits it in the destination.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let paths = [context.directory.path().to_path_buf(), self.destination_directory];
        let distinct_members = FleetMember::from_paths(&paths, context.rpc_url.as_deref());
        let [source, destination] = distinct_members.as_slice() else {
            return Err(invalid_input!("--to is the same strategy as the source: pass another directory").into());
        };

        let transfer = CapitalTransfer::plan_transfer(source, destination, &self.amount).await?;
        let signer = self.wallet.confirm_plan(context, &transfer.plan, None)?;
        let execution =
            self.wallet.send_plan(context, &transfer.rpc, &transfer.plan, signer).await.wrap_err(
                "the transfer did not finish; any withdrawn funds are in the owner's wallet: use `belay fund`",
            )?;
        if !execution.is_unsigned() {
            transfer
                .record_in_journals()
                .await
                .wrap_err("the capital has moved, so do not repeat the command; cannot record the transfer")?;
        }
        execution.print_result(context, &format!("Moved from {} to {}.", source.name, destination.name))
    }
}
