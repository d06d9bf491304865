//! Typed reads of chain state. Each is one round trip.

use alloy::{
    primitives::{Address, B256, Bytes, TxKind, U64, U256},
    providers::Provider,
    rpc::types::eth::{Filter, Log, TransactionInput, TransactionReceipt, TransactionRequest},
    sol_types::SolCall,
};
use serde_json::json;

use super::{
    message::{RpcError, RpcRequest},
    provider::RpcProvider,
};

impl RpcProvider {
    /// Calls `contract` at the latest block and decodes its return value.
    pub async fn call_contract<C: SolCall>(&self, contract: Address, call: &C) -> Result<C::Return, RpcError> {
        self.send_request(RpcRequest::call_contract(contract, call)).await?.decode_return::<C>()
    }

    /// Executes `data` on `to` as `from` at the latest block. A revert is [`RpcError::Reverted`].
    pub async fn simulate_call(&self, from: Address, to: Address, data: Bytes) -> Result<Bytes, RpcError> {
        let request = build_transaction_request(from, to.into(), data);
        let result = self.to_alloy_provider().call(request).latest().await;
        result.map_err(|error| RpcError::from_transport_error("eth_call", error))
    }

    /// Fetches the code at `address` in the latest block. It is empty if no contract is deployed there.
    pub async fn fetch_code(&self, address: Address) -> Result<Bytes, RpcError> {
        let result = self.to_alloy_provider().get_code_at(address).await;
        result.map_err(|error| RpcError::from_transport_error("eth_getCode", error))
    }

    /// Fetches the balance of `address` in the latest block, in wei.
    pub async fn fetch_balance(&self, address: Address) -> Result<U256, RpcError> {
        let result = self.to_alloy_provider().get_balance(address).await;
        result.map_err(|error| RpcError::from_transport_error("eth_getBalance", error))
    }

    /// Fetches the next nonce of `address`, counting its pending transactions.
    pub async fn fetch_pending_nonce(&self, address: Address) -> Result<u64, RpcError> {
        let result = self.to_alloy_provider().get_transaction_count(address).pending().await;
        result.map_err(|error| RpcError::from_transport_error("eth_getTransactionCount", error))
    }

    /// Fetches the logs that match `filter` in one request, without pagination.
    pub async fn fetch_matching_logs(&self, filter: &Filter) -> Result<Vec<Log>, RpcError> {
        let result = self.to_alloy_provider().get_logs(filter).await;
        result.map_err(|error| RpcError::from_transport_error("eth_getLogs", error))
    }

    /// Estimates the gas of a transfer of `value` wei without call data.
    pub async fn estimate_transfer_gas(&self, from: Address, to: Address, value: U256) -> Result<u64, RpcError> {
        let request = TransactionRequest::default().from(from).to(to).value(value);
        Ok(self.call_method::<U64>("eth_estimateGas", json!([request])).await?.to())
    }

    /// Fetches the EntryPoints that this ERC-7769 bundler supports.
    pub async fn fetch_supported_entry_points(&self) -> Result<Vec<Address>, RpcError> {
        self.call_method("eth_supportedEntryPoints", json!([])).await
    }

    /// Fetches the receipt of transaction `hash`, or `None` if it is not in a block yet.
    pub(crate) async fn fetch_receipt(&self, hash: B256) -> Result<Option<TransactionReceipt>, RpcError> {
        let result = self.to_alloy_provider().get_transaction_receipt(hash).await;
        result.map_err(|error| RpcError::from_transport_error("eth_getTransactionReceipt", error))
    }
}

/// Builds a request with its call data under the `data` key, because some nodes ignore the newer `input` key.
pub(crate) fn build_transaction_request(from: Address, to: TxKind, data: Bytes) -> TransactionRequest {
    TransactionRequest {
        from: Some(from),
        to: Some(to),
        input: TransactionInput { input: None, data: Some(data) },
        ..TransactionRequest::default()
    }
}
