//! `belay revoke`, `belay withdraw` and `belay exit`: the owner's commands that end a session or recover funds.

use belay_core::{Bps, invalid_input, proposal::parse_plain_decimal};
use belay_owner::{
    AccountClient, PartialPlan,
    fleet::{RevocationBatch, RevocationResult},
};
use belay_runtime::{AgentClient, fleet::run_for_each_member};
use belay_strategy::FleetMember;
use eyre::Result;
use rust_decimal::Decimal;

use crate::{
    args::{
        fleet::{FleetArgs, StrategySelection, print_fleet_results},
        wallet::{JOURNAL_SYNC_TIMEOUT, WalletArgs},
    },
    context::CommandContext,
    exit_status::ExitStatus,
};

/// End the session on-chain. It needs only a node and the owner's or the guardian's key.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay revoke --account me\n  belay revoke fleet/* --account me")]
pub struct RevokeArgs {
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    wallet: WalletArgs,
}

impl RevokeArgs {
    /// Revokes the session of each selected strategy.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        match self.fleet.select_strategies(context) {
            StrategySelection::Single(context) => self.revoke_session(&context).await,
            StrategySelection::Multiple(members) => self.revoke_fleet_sessions(context, &members).await,
        }
    }

    async fn revoke_session(&self, context: &CommandContext) -> Result<()> {
        let account = context.open_account()?;
        let plan = account.plan_revocation().await?;
        let execution = self.wallet.execute_plan(context, &account.rpc, &plan).await?;
        execution.print_result(context, "The account now has no valid session key.")?;
        context.print_next_command("withdraw");
        Ok(())
    }

    async fn revoke_fleet_sessions(&self, context: &CommandContext, members: &[FleetMember]) -> Result<()> {
        let batch = RevocationBatch::from_members(members).await;
        if self.wallet.is_unsigned() && !batch.is_single_batch() {
            return Err(invalid_input!("--unsigned requires strategies that have one owner on one chain").into());
        }
        let plan = batch.merge_plans();
        let signer = self.wallet.confirm_plan(context, &plan, None)?;
        let unsent_execution = self.wallet.create_unsent_execution(&plan);
        if unsent_execution.is_unsigned() {
            unsent_execution.print_result(context, "")?;
            return if batch.is_complete() { Ok(()) } else { Err(ExitStatus::Failure.into_silent_error()) };
        }

        let results = batch.send_transactions(signer.as_ref()).await;
        // The journals are updated even if a revocation failed.
        let print_result = print_fleet_results(context, members, &results, format_revocation);
        sync_fleet_journals(members).await;
        print_result
    }
}

fn format_revocation(revocation: &RevocationResult) -> String {
    match revocation.hash {
        Some(transaction_hash) => format!("Revoked ({transaction_hash})."),
        None => "There was no session to revoke.".to_owned(),
    }
}

/// Records each account's new events in its journal. Errors are ignored, because the next command records them too.
async fn sync_fleet_journals(members: &[FleetMember]) {
    let sync_member = async |member: FleetMember| AgentClient::new(&member.open_strategy()?).sync_journal().await;
    let _ = tokio::time::timeout(JOURNAL_SYNC_TIMEOUT, run_for_each_member(members, sync_member)).await;
}

/// Withdraw an amount to the owner. With no amount, revoke the session and withdraw everything.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  belay withdraw\n  belay withdraw '300 USDC'\n  belay withdraw --in-kind aUSDC")]
pub struct WithdrawArgs {
    /// An amount of the base asset. If its balance is too low, the most liquid positions are sold first.
    amount: Option<String>,
    /// Withdraw AMOUNT or all of this asset without selling it. Use an address for a token outside the mandate.
    #[arg(long = "in-kind", value_name = "ASSET")]
    in_kind_asset: Option<String>,
    /// The maximum slippage of a sale from its quote, such as 0.5% [default: the mandate's `max_slippage`]
    #[arg(
        long = "slippage",
        value_name = "PERCENT",
        value_parser = parse_slippage,
        requires = "amount",
        conflicts_with = "in_kind_asset"
    )]
    max_slippage: Option<Bps>,
    #[command(flatten)]
    wallet: WalletArgs,
}

impl WithdrawArgs {
    /// Sends the withdrawal transactions.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let account = context.open_account()?;
        let plan = match (&self.in_kind_asset, self.amount.as_deref()) {
            (Some(asset), amount) => account.plan_in_kind_withdrawal(asset, amount).await?,
            (None, Some(amount)) => account.plan_withdrawal(amount, self.max_slippage).await?,
            (None, None) => return self.withdraw_all_funds(context, &account).await,
        };
        let execution = self.wallet.execute_plan(context, &account.rpc, &plan).await?;
        execution.print_result(context, "Withdrawn.")
    }

    async fn withdraw_all_funds(&self, context: &CommandContext, account: &AccountClient) -> Result<()> {
        let PartialPlan { plan, skipped } = account.plan_full_withdrawal().await?;
        let mut execution = self.wallet.execute_plan(context, &account.rpc, &plan).await?;
        execution.add_outcomes(context, skipped);
        if execution.is_unsigned() {
            // The relay key keeps its ETH until the revocation is on-chain, because an exit may still need it.
            context.print_progress(
                "Once these transactions are on-chain, run this command again to withdraw the relay key's ETH.",
            );
        } else {
            execution.add_outcomes(context, account.sweep_relay().await);
        }
        execution.print_result(context, "All funds have been returned to the owner.")
    }
}

/// Halt the session and sell every position as the owner, at the venue's price and with no oracle check.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay exit --slippage 2%")]
pub struct ExitArgs {
    /// The maximum slippage of a sale from its quote [default: the mandate's `max_slippage`]
    #[arg(long = "slippage", value_name = "PERCENT", value_parser = parse_slippage)]
    max_slippage: Option<Bps>,
    #[command(flatten)]
    wallet: WalletArgs,
}

impl ExitArgs {
    /// Sends the halt and the sales, and reports the positions that cannot be sold.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let account = context.open_account()?;
        let PartialPlan { plan, skipped } = account.plan_exit(self.max_slippage).await?;
        let mut execution = self.wallet.execute_plan(context, &account.rpc, &plan).await?;
        execution.add_outcomes(context, skipped);
        execution.print_result(context, "Every position is closed.")?;
        context.print_next_command("withdraw");
        Ok(())
    }
}

/// The value of `--slippage` is malformed or out of range.
#[derive(Debug, thiserror::Error)]
#[error("expected a percentage below 100%, such as 0.5%")]
struct ParseSlippageError;

/// Parses a percentage below 100%. The `%` sign is required.
fn parse_slippage(text: &str) -> Result<Bps, ParseSlippageError> {
    let number = text.trim().strip_suffix('%').ok_or(ParseSlippageError)?;
    let percent = parse_plain_decimal(number.trim()).map_err(|_| ParseSlippageError)?;
    match Bps::from_fraction(percent / Decimal::ONE_HUNDRED) {
        Some(slippage) if slippage < Bps::ONE => Ok(slippage),
        _ => Err(ParseSlippageError),
    }
}
