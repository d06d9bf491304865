//! Controls which transactions Anvil mines, and when.

use belay_devnet::Devnet;
use serde_json::{Value, json};

use super::{chain::ChainQueries, wait::wait_for};

/// Access to the mempool of a devnet whose automatic mining is paused. Use it with `MiningMode::OnDemand`.
pub struct MempoolController<'a> {
    devnet: &'a Devnet,
}

/// A signed transaction that was read from the mempool.
#[derive(Debug, PartialEq)]
pub struct PendingTransaction {
    hash: Value,
    raw_transaction: Value,
}

impl<'a> MempoolController<'a> {
    /// Leaves new transactions pending until a block is mined explicitly.
    pub async fn pause_mining(devnet: &'a Devnet) -> Self {
        devnet.call_rpc("evm_setAutomine", json!([false])).await;
        Self { devnet }
    }

    /// Mines a block for each transaction again.
    pub async fn resume_mining(self) {
        self.devnet.call_rpc("evm_setAutomine", json!([true])).await;
    }

    /// Waits until the mempool holds exactly one transaction, which is not `previous`, and returns it.
    pub async fn wait_for_new_transaction(&self, previous: Option<&PendingTransaction>) -> PendingTransaction {
        let hash = wait_for("a new pending transaction", async || {
            let block = self.devnet.call_rpc("eth_getBlockByNumber", json!(["pending", false])).await;
            let [hash] = &block["transactions"].as_array()?[..] else { return None };
            previous.is_none_or(|previous| previous.hash != *hash).then(|| hash.clone())
        })
        .await;
        let raw_transaction = self.devnet.call_rpc("eth_getRawTransactionByHash", json!([hash])).await;
        PendingTransaction { hash, raw_transaction }
    }

    /// Removes `transaction` from the mempool.
    pub async fn drop_transaction(&self, transaction: &PendingTransaction) {
        self.devnet.call_rpc("anvil_dropTransaction", json!([transaction.hash])).await;
    }

    /// Adds `transaction` to the mempool.
    pub async fn send_transaction(&self, transaction: &PendingTransaction) {
        self.devnet.call_rpc("eth_sendRawTransaction", json!([transaction.raw_transaction])).await;
    }
}
