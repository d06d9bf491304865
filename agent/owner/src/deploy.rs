//! Plans the deployment of an account and of the contracts that it shares with other accounts.

use alloy::primitives::{Address, B256};
use belay_chain::{
    RpcProvider,
    artifacts::{CREATE2_DEPLOYER, SharedContract, compute_account_address},
    venues::list_venue_contracts,
};
use belay_core::{
    Amount,
    account::abi::IBelayFactory,
    mandate::{Mandate, NetworkConfig},
};
use belay_signer::{AccountBinding, KeyDirectory};
use belay_strategy::{
    directory::{Deployment, StrategyDirectory},
    settings::Settings,
};
use eyre::{Result, ensure};

use crate::{
    account::{AccountClient, ensure_same_network},
    plan::{PlannedTransaction, TransactionPlan},
};

/// The transactions that deploy a strategy's account, and the deployment that results from them.
pub struct AccountDeploymentPlan {
    /// Deploys only the contracts that are missing. Any address may send it.
    pub plan: TransactionPlan,
    deployment: Deployment,
}

impl AccountDeploymentPlan {
    /// Binds `directory` to the account. Call it after the plan's transactions are included.
    pub fn save_deployment(&self, directory: &StrategyDirectory) -> Result<Deployment> {
        bind_deployment(directory, &self.deployment)?;
        Ok(self.deployment)
    }
}

/// Lists the shared contracts that `mandate` requires: the account factory, then its venues.
pub fn list_shared_contracts(mandate: &Mandate) -> Vec<SharedContract> {
    let mut contracts = vec![SharedContract::new_factory(mandate.network.entry_point)];
    contracts.extend(list_venue_contracts(mandate));
    contracts
}

/// Plans the deployment of each missing shared contract, and of an account if `directory` has none.
///
/// `resolve_owner` is called only if an account must be created.
pub async fn plan_deployment(
    directory: &StrategyDirectory,
    rpc: &RpcProvider,
    mandate: &Mandate,
    resolve_owner: impl FnOnce() -> Result<Address>,
) -> Result<AccountDeploymentPlan> {
    let NetworkConfig { chain_id, entry_point, .. } = mandate.network;
    let existing_deployment = directory.read_deployment()?;
    if let Some(deployment) = &existing_deployment {
        ensure_same_network(mandate, deployment)?;
    }
    ensure_deployed(rpc, "EntryPoint", entry_point).await?;
    ensure_deployed(rpc, "CREATE2 deployer", CREATE2_DEPLOYER).await?;

    let transactions = plan_shared_contracts(rpc, mandate).await?;
    let mut plan = TransactionPlan { chain_id, transactions, ..TransactionPlan::default() };
    let deployment = if let Some(deployment) = existing_deployment {
        let client =
            AccountClient { directory: directory.clone(), settings: Settings::default(), deployment, rpc: rpc.clone() };
        let owner = client.fetch_description().await?.owner;
        plan.add_note(format_args!("This strategy already has the account {}, owned by {owner}.", deployment.account));
        Deployment { owner, ..deployment }
    } else {
        let owner = resolve_owner()?;
        let salt = B256::from(rand::random::<[u8; 32]>());
        let account = compute_account_address(entry_point, owner, salt);
        plan.transactions.push(PlannedTransaction::from_call(
            format!("create the account {account} on {}, owned by {owner}", mandate.network.name),
            SharedContract::new_factory(entry_point).address,
            &IBelayFactory::createCall { owner, salt },
        ));
        Deployment { chain_id, account, entry_point, owner, start_block: rpc.fetch_block_number().await? }
    };
    plan.account = deployment.account;
    Ok(AccountDeploymentPlan { plan, deployment })
}

/// Writes `deployment.json`, and the binding that restricts the signer to this account.
pub(crate) fn bind_deployment(directory: &StrategyDirectory, deployment: &Deployment) -> Result<()> {
    let Deployment { chain_id, entry_point, account, owner, .. } = *deployment;
    directory.save_deployment(deployment)?;
    KeyDirectory::new(directory.path()).write_binding(AccountBinding { chain_id, entry_point, account, owner })?;
    Ok(())
}

async fn ensure_deployed(rpc: &RpcProvider, contract_name: &str, address: Address) -> Result<()> {
    ensure!(
        !rpc.fetch_code(address).await?.is_empty(),
        "{rpc} has no {contract_name} at {address}; check the RPC URL and the mandate's network (`belay devnet` starts \
         a local chain that has one)"
    );
    Ok(())
}

/// Plans one transaction for each shared contract of `mandate` that is not deployed.
async fn plan_shared_contracts(rpc: &RpcProvider, mandate: &Mandate) -> Result<Vec<PlannedTransaction>> {
    let mut transactions = Vec::new();
    for contract in list_shared_contracts(mandate) {
        if rpc.fetch_code(contract.address).await?.is_empty() {
            let description = format!("deploy {} at {}, once for this chain", contract.name, contract.address);
            transactions.push(PlannedTransaction {
                data: contract.encode_deploy_data(),
                ..PlannedTransaction::new_transfer(description, CREATE2_DEPLOYER, Amount::ZERO)
            });
        }
    }
    Ok(transactions)
}
