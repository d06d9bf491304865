//! `belay deploy` and `belay attach`.

use alloy::primitives::Address;
use belay_chain::RpcProvider;
use belay_core::{invalid_input, mandate::Mandate};
use belay_owner::{attach_account, plan_deployment};
use eyre::Result;
use serde_json::json;

use crate::{args::wallet::WalletArgs, context::CommandContext};

/// Deploy the strategy's account, and Belay's shared contracts if the chain does not have them.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  belay deploy
  belay deploy --account me
  belay deploy --owner SAFE_ADDRESS --account payer")]
pub struct DeployArgs {
    /// The account's owner, such as a Safe or a Ledger [default: the key that pays for the deployment]
    #[arg(long, value_name = "ADDRESS")]
    owner: Option<Address>,
    #[command(flatten)]
    wallet: WalletArgs,
}

impl DeployArgs {
    /// Sends the deployment transactions and writes `deployment.json`.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let mandate = context.directory.read_mandate()?;
        let rpc = create_rpc_provider(context, &mandate)?;

        // A key that is loaded to find the owner's address is reused for signing, so its password is asked for once.
        let mut loaded_signer = None;
        let resolve_owner = || {
            if let Some(owner) = self.owner {
                return Ok(owner);
            }
            if self.wallet.is_unsigned() {
                return Err(invalid_input!("--unsigned requires the account's owner: pass --owner ADDRESS").into());
            }
            let signer = self.wallet.load_signer(rpc.chain_id())?;
            Ok(loaded_signer.insert(signer).address())
        };
        let deployment_plan = plan_deployment(&context.directory, &rpc, &mandate, resolve_owner).await?;
        let plan = &deployment_plan.plan;

        let signer = self.wallet.confirm_plan(context, plan, loaded_signer)?;
        let execution = self.wallet.send_plan(context, &rpc, plan, signer).await?;
        if execution.is_unsigned() {
            execution.print_result(context, "")?;
            context.print_next_command(format_args!("attach {}", plan.account));
            return Ok(());
        }
        let owner = deployment_plan.save_deployment(&context.directory)?.owner;
        execution.print_result_with_fields(
            context,
            &format_ownership(plan.account, owner),
            json!({ "owner": owner }),
        )?;
        context.print_next_command("fund");
        Ok(())
    }
}

/// Use an account that was deployed with forge, from a Safe or on another machine.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay attach ACCOUNT_ADDRESS")]
pub struct AttachArgs {
    /// The account's address.
    #[arg(value_name = "ADDRESS")]
    account_address: Address,
    /// The block in which the account was deployed, if the node cannot search that far back.
    #[arg(long = "block", value_name = "NUMBER")]
    deployment_block: Option<u64>,
}

impl AttachArgs {
    /// Checks the account and writes `deployment.json`.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let mandate = context.directory.read_mandate()?;
        let rpc = create_rpc_provider(context, &mandate)?;
        let deployment =
            attach_account(&context.directory, &rpc, &mandate, self.account_address, self.deployment_block).await?;
        context.print_result(&deployment, format_ownership(self.account_address, deployment.owner))?;
        context.print_next_command("status");
        Ok(())
    }
}

fn create_rpc_provider(context: &CommandContext, mandate: &Mandate) -> Result<RpcProvider> {
    let chain_id = mandate.network.chain_id;
    let rpc_urls = context.load_settings()?.resolve_rpc_urls(chain_id)?;
    RpcProvider::new(&rpc_urls, chain_id)
}

fn format_ownership(account: Address, owner: Address) -> String {
    format!("The account is {account}, owned by {owner}.")
}
