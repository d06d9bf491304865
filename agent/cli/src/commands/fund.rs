//! `belay fund`.

use alloy::primitives::Address;
use eyre::Result;

use crate::{args::wallet::WalletArgs, context::CommandContext};

/// Deposit the capital, and top up the gas deposit and the relay key.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay fund\n  belay fund '500 USDC' --account me")]
pub struct FundArgs {
    /// The capital to add. After the first grant, capital is added only if this is given.
    amount: Option<String>,
    /// The relay key's address, if the signer is on another machine.
    #[arg(long = "relay", value_name = "ADDRESS")]
    relay_address: Option<Address>,
    #[command(flatten)]
    wallet: WalletArgs,
}

impl FundArgs {
    /// Sends the funding transactions.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let account = context.open_account()?;
        let plan = account.plan_funding(self.amount.as_deref(), self.relay_address).await?;
        let execution = self.wallet.execute_plan(context, &account.rpc, &plan).await?;
        execution.print_result(context, "The account is funded.")?;
        context.print_next_command(if account.is_granted().await? { "status" } else { "authorise" });
        Ok(())
    }
}
