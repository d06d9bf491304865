//! The Anvil process, and a client for its development methods: impersonation, state overrides and mining.

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use alloy::{
    primitives::{Address, B256, Bytes, U64, U256},
    transports::http::reqwest::Url,
};
use belay_chain::RpcProvider;
use belay_core::Seconds;
use eyre::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    options::DevnetOptions,
    process::{self, ServerProcess, SupervisedProcess},
    tools,
};

/// The initial base fee in wei: 0.001 gwei, as on an uncongested L2.
pub const BASE_FEE: u64 = 1_000_000;
/// 10,000 ETH, the balance of Anvil's default accounts.
pub const INITIAL_BALANCE_WEI: u128 = 10u128.pow(22);

/// Covers the largest genesis transaction, and still lets several transactions share a block.
const TRANSACTION_GAS_LIMIT: u64 = 8_000_000;
/// At least any base fee that can be set. The priority fee is zero, so a sender pays only the base fee.
const MAX_FEE_PER_GAS: u64 = u64::MAX;
/// Ten billion ETH, which covers [`TRANSACTION_GAS_LIMIT`] at [`MAX_FEE_PER_GAS`].
const SENDER_BALANCE_WEI: u128 = 10u128.pow(28);
const MINING_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_RECEIPT_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Starts the Anvil binary in `node_modules` on the loopback interface, and waits until it listens.
pub async fn start_anvil(node_modules: &Path, options: &DevnetOptions) -> Result<ServerProcess> {
    let mut command = process::build_isolated_command(tools::get_anvil_path(node_modules));
    command.current_dir(node_modules).args(["--host", "127.0.0.1", "--no-cors", "--hardfork", "prague"]);
    command.args(["--port", &options.port.to_string(), "--chain-id", &options.chain_id.to_string()]);
    command.args(["--block-base-fee-per-gas", &BASE_FEE.to_string()]);
    // The gas limit fits the genesis deployment into one block. Without pruning, Anvil leaves old states on disk.
    command.args(["--gas-limit", "150000000", "--prune-history", "128"]);
    if !options.is_owner_unlocked {
        command.arg("--mnemonic-random");
    }
    let (process, output) = SupervisedProcess::spawn(command)?;
    let url = process::wait_for_server_url("Anvil", output).await?;
    Ok(ServerProcess { process, url })
}

/// An unsigned transaction from an impersonated account.
pub struct UnsignedTransaction {
    /// The sender.
    pub from: Address,
    /// `None` lets Anvil select the sender's next nonce.
    pub nonce: Option<u64>,
    /// `None` creates a contract.
    pub to: Option<Address>,
    /// The calldata or the creation code.
    pub input: Bytes,
}

/// The execution result of a mined transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TransactionStatus {
    /// The receipt's status is 1.
    Succeeded,
    /// The receipt's status is 0.
    Reverted,
}

#[derive(Deserialize)]
struct TransactionReceipt {
    status: U64,
}

/// A JSON-RPC client for Anvil.
#[derive(Clone)]
pub struct AnvilClient {
    rpc: RpcProvider,
    /// Senders with no pending transaction. They are reused because Anvil copies every account into each saved state.
    idle_senders: Arc<Mutex<Vec<Address>>>,
}

impl AnvilClient {
    /// Creates a client with its own connection pool.
    pub fn new(url: Url, chain_id: u64) -> Result<Self> {
        Ok(Self { rpc: RpcProvider::new(&[url], chain_id)?, idle_senders: Arc::default() })
    }

    /// Returns the underlying JSON-RPC client.
    pub fn rpc(&self) -> &RpcProvider {
        &self.rpc
    }

    /// Calls `method` and discards its result.
    pub async fn call_method(&self, method: &'static str, params: Value) -> Result<()> {
        self.rpc.call_method::<Value>(method, params).await?;
        Ok(())
    }

    /// Sets the ETH balance of `account`.
    pub async fn set_balance(&self, account: Address, balance_wei: u128) -> Result<()> {
        self.call_method("anvil_setBalance", json!([account, U256::from(balance_wei)])).await
    }

    /// Sets the base fee of the next block only.
    pub async fn set_next_base_fee(&self, base_fee_wei: u64) -> Result<()> {
        self.call_method("anvil_setNextBlockBaseFeePerGas", json!([U64::from(base_fee_wei)])).await
    }

    /// Adds `duration` to the timestamps of all later blocks.
    pub async fn increase_time(&self, duration: Seconds) -> Result<()> {
        self.call_method("evm_increaseTime", json!([duration])).await
    }

    /// Stops Anvil from mining a block for each transaction.
    pub async fn disable_automine(&self) -> Result<()> {
        self.call_method("evm_setAutomine", json!([false])).await
    }

    /// Lets `account` send unsigned transactions, and funds their gas.
    pub async fn impersonate_account(&self, account: Address) -> Result<()> {
        self.call_method("anvil_impersonateAccount", json!([account])).await?;
        self.set_balance(account, SENDER_BALANCE_WEI).await
    }

    /// Submits `transaction` and returns its hash without waiting for a receipt.
    pub async fn submit_transaction(&self, transaction: &UnsignedTransaction) -> Result<B256> {
        let request = json!({
            "from": transaction.from,
            "nonce": transaction.nonce.map(U64::from),
            "to": transaction.to,
            "input": transaction.input,
            "gas": U64::from(TRANSACTION_GAS_LIMIT),
            "maxFeePerGas": U64::from(MAX_FEE_PER_GAS),
            "maxPriorityFeePerGas": "0x0",
        });
        Ok(self.rpc.call_method("eth_sendTransaction", json!([request])).await?)
    }

    /// Sends a transaction to `to` and waits until it is mined. Fails if it reverts.
    ///
    /// Each pending transaction has its own sender, so concurrent callers cannot race for a nonce.
    pub async fn send_transaction(&self, to: Address, input: Vec<u8>) -> Result<()> {
        let sender = self.lock_idle_senders().pop().unwrap_or_else(|| rand::random::<[u8; 20]>().into());
        self.impersonate_account(sender).await?;
        let transaction = UnsignedTransaction { from: sender, nonce: None, to: Some(to), input: input.into() };
        let hash = self.submit_transaction(&transaction).await?;
        let status = self.wait_for_receipt_status(hash).await?;
        self.lock_idle_senders().push(sender);
        if status == TransactionStatus::Reverted {
            // A receipt has no revert reason, but the error of an equivalent `eth_call` does.
            self.call_method("eth_call", json!([{ "to": to, "input": transaction.input }, "latest"])).await?;
            bail!("transaction {hash} reverted");
        }
        Ok(())
    }

    fn lock_idle_senders(&self) -> MutexGuard<'_, Vec<Address>> {
        self.idle_senders.lock().expect("idle_senders cannot be poisoned: the lock covers only a push or a pop")
    }

    /// Polls, with an increasing delay, until transaction `hash` is mined or [`MINING_TIMEOUT`] elapses.
    pub async fn wait_for_receipt_status(&self, hash: B256) -> Result<TransactionStatus> {
        let started_at = Instant::now();
        loop {
            let receipt: Option<TransactionReceipt> =
                self.rpc.call_method("eth_getTransactionReceipt", json!([hash])).await?;
            match receipt {
                Some(receipt) if receipt.status == U64::ONE => return Ok(TransactionStatus::Succeeded),
                Some(_) => return Ok(TransactionStatus::Reverted),
                None => {}
            }
            ensure!(
                started_at.elapsed() < MINING_TIMEOUT,
                "the local chain did not mine transaction {hash} within {} s",
                MINING_TIMEOUT.as_secs()
            );
            sleep((started_at.elapsed() / 4).min(MAX_RECEIPT_POLL_INTERVAL)).await;
        }
    }

    /// Deploys a contract at an arbitrary `address`: runs `creation_code` there, then installs the code it returns.
    pub async fn deploy_at_address(&self, address: Address, creation_code: Vec<u8>) -> Result<()> {
        self.call_method("anvil_setCode", json!([address, Bytes::from(creation_code)])).await?;
        let runtime_code: Bytes = self.rpc.call_method("eth_call", json!([{ "to": address }, "latest"])).await?;
        // `eth_call` discards the constructor's storage writes, so a transaction repeats them.
        self.send_transaction(address, Vec::new()).await?;
        self.call_method("anvil_setCode", json!([address, runtime_code])).await
    }

    /// Returns whether a contract is deployed at `address`.
    pub async fn has_code(&self, address: Address) -> Result<bool> {
        let code: Bytes = self.rpc.call_method("eth_getCode", json!([address, "latest"])).await?;
        Ok(!code.is_empty())
    }
}
