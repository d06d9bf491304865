//! Binds a strategy directory to an account that is already deployed.

use alloy::{primitives::Address, rpc::types::eth::Filter, sol_types::SolEvent};
use belay_chain::{
    RpcProvider,
    artifacts::{SharedContract, build_account_code},
};
use belay_core::{
    account::abi::{IBelayAccount, IBelayFactory},
    invalid_input,
    mandate::{Mandate, NetworkConfig},
};
use belay_strategy::directory::{Deployment, StrategyDirectory};
use eyre::{Result, WrapErr, bail};

use crate::{account::ensure_same_network, deploy::bind_deployment};

/// Every node serves a log query that starts this many blocks before its head.
const RECENT_BLOCK_COUNT: u64 = 499;

/// Binds `directory` to `account`, after verifying that Belay's factory created it.
///
/// `creation_block` is required if the node rejects long log queries or the account's owner has changed.
pub async fn attach_account(
    directory: &StrategyDirectory,
    rpc: &RpcProvider,
    mandate: &Mandate,
    account: Address,
    creation_block: Option<u64>,
) -> Result<Deployment> {
    let NetworkConfig { chain_id, entry_point, .. } = mandate.network;
    let existing_deployment = directory.read_deployment()?;
    if let Some(deployment) = &existing_deployment {
        if deployment.account != account {
            bail!(invalid_input!(
                "this directory is bound to the account {}; attach {account} in a new directory",
                deployment.account
            ));
        }
        ensure_same_network(mandate, deployment)?;
    }
    verify_account_code(rpc, &mandate.network, account).await?;

    let owner = rpc.call_contract(account, &IBelayAccount::ownerCall {}).await?;
    let start_block = match existing_deployment {
        Some(deployment) => deployment.start_block,
        None => {
            let factory = SharedContract::new_factory(entry_point).address;
            find_creation_block(rpc, factory, account, owner, creation_block).await?
        }
    };
    let deployment = Deployment { chain_id, account, entry_point, owner, start_block };
    bind_deployment(directory, &deployment)?;
    Ok(deployment)
}

async fn verify_account_code(rpc: &RpcProvider, network: &NetworkConfig, account: Address) -> Result<()> {
    let NetworkConfig { chain_id, entry_point, .. } = *network;
    let code = rpc.fetch_code(account).await?;
    if code.is_empty() {
        bail!(invalid_input!(
            "there is no contract at {account} on chain {chain_id}; check the address and the network, or wait until \
             its deployment is included"
        ));
    }
    if code != build_account_code(entry_point) {
        bail!(invalid_input!(
            "{account} is not an account of this version of Belay for EntryPoint {entry_point}; check the address, and \
             `entry_point` in mandate.toml"
        ));
    }
    Ok(())
}

/// Returns the block of the factory's `Created` log for `account`. With `expected_block`, searches only that block.
///
/// Matching code is not sufficient, because whoever deploys a copy of it also chooses its storage and allowances.
async fn find_creation_block(
    rpc: &RpcProvider,
    factory: Address,
    account: Address,
    owner: Address,
    expected_block: Option<u64>,
) -> Result<u64> {
    let head = rpc.fetch_block_number().await?;
    let event_filter = Filter::new().address(factory).event_signature(IBelayFactory::Created::SIGNATURE_HASH);
    let filters = match expected_block {
        Some(block) => vec![event_filter.from_block(block).to_block(block)],
        None => {
            // Only some nodes serve a query from block 0, so recent blocks are searched first.
            let owner_filter = event_filter.topic1(owner.into_word()).to_block(head);
            vec![owner_filter.clone().from_block(head.saturating_sub(RECENT_BLOCK_COUNT)), owner_filter.from_block(0)]
        }
    };
    let remedy = "pass the number of the block that created the account with --block";
    for filter in filters {
        let logs = rpc.fetch_matching_logs(&filter).await.wrap_err(remedy)?;
        if let Some(log) = logs.iter().find(|log| log.data().data[..] == account.into_word()[..])
            && let Some(block) = log.block_number
        {
            return Ok(block);
        }
    }
    bail!(invalid_input!(
        "no log shows that Belay's factory created {account} for {owner}; if its owner has changed, {remedy}"
    ))
}
