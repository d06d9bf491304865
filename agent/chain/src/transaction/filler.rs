//! The alloy filler that sets a transaction's fees, gas limit and nonce.

use alloy::{
    eips::BlockNumberOrTag,
    network::{Ethereum, TransactionBuilder},
    primitives::{Address, TxKind, U64, U256},
    providers::{
        Provider, SendableTx,
        fillers::{FillerControlFlow, TxFiller},
    },
    rpc::{
        client::BatchRequest,
        json_rpc::{RpcRecv, RpcSend},
        types::eth::{FeeHistory, TransactionRequest},
    },
    transports::TransportResult,
};

use super::error::TransactionError;
use crate::{
    fees::{FeeEstimate, FeeHistoryParams, GasFees},
    rpc::{RpcError, build_transaction_request},
};

/// The gas limit as a percentage of the estimate. Interest accrual and pool oracles write more storage in a later block
/// than in the estimate's.
const GAS_LIMIT_PERCENT: u64 = 125;

/// Fills gas and nonce from one batch of reads, and checks that the sender can pay.
///
/// It replaces alloy's `GasFiller` and `NonceFiller`, which send one request for each value and add no gas margin.
#[derive(Clone, Copy, Debug)]
pub(super) struct GasAndNonceFiller {
    pub sender: Address,
    /// The lowest nonce to use, even if the node reports a lower one.
    pub min_nonce: u64,
}

/// The values that [`GasAndNonceFiller`] sets.
pub(super) struct GasAndNonce {
    fees: GasFees,
    gas_limit: u64,
    nonce: u64,
}

impl TxFiller<Ethereum> for GasAndNonceFiller {
    type Fillable = GasAndNonce;

    fn status(&self, request: &TransactionRequest) -> FillerControlFlow {
        if request.nonce.is_some() { FillerControlFlow::Finished } else { FillerControlFlow::Ready }
    }

    fn fill_sync(&self, _transaction: &mut SendableTx<Ethereum>) {}

    async fn prepare<P: Provider>(&self, provider: &P, request: &TransactionRequest) -> TransportResult<GasAndNonce> {
        self.fetch_gas_and_nonce(provider, request).await.map_err(TransactionError::into_filler_error)
    }

    async fn fill(
        &self,
        values: GasAndNonce,
        mut transaction: SendableTx<Ethereum>,
    ) -> TransportResult<SendableTx<Ethereum>> {
        if let Some(request) = transaction.as_mut_builder() {
            request.set_max_fee_per_gas(values.fees.max_fee);
            request.set_max_priority_fee_per_gas(values.fees.priority_fee);
            request.set_gas_limit(values.gas_limit);
            request.set_nonce(values.nonce);
        }
        Ok(transaction)
    }
}

impl GasAndNonceFiller {
    async fn fetch_gas_and_nonce(
        &self,
        provider: &impl Provider,
        request: &TransactionRequest,
    ) -> Result<GasAndNonce, TransactionError> {
        use BlockNumberOrTag::{Latest, Pending};

        let value = request.value.unwrap_or_default();
        let data = request.input.input().cloned().unwrap_or_default();
        let call = build_transaction_request(self.sender, request.to.unwrap_or(TxKind::Create), data).value(value);

        let mut batch = BatchRequest::new(provider.client());
        let history = add_read::<_, FeeHistory>(&mut batch, "eth_feeHistory", FeeHistoryParams::new(Latest));
        let nonce = add_read::<_, U64>(&mut batch, "eth_getTransactionCount", (self.sender, Pending));
        let balance = add_read::<_, U256>(&mut batch, "eth_getBalance", (self.sender, Latest));
        let gas_estimate = add_read::<_, U64>(&mut batch, "eth_estimateGas", [call]);
        batch.send().await.map_err(|error| RpcError::from_transport_error("a batch of reads", error))?;

        let fees = FeeEstimate::from_history(history.await?)?.to_transaction_fees();
        let balance = balance.await?;
        // Checked before the estimate, which fails with a less useful message if `value` exceeds the balance.
        self.check_balance(balance, value)?;
        let gas_limit = gas_estimate.await?.to::<u64>().saturating_mul(GAS_LIMIT_PERCENT) / 100;
        self.check_balance(balance, value + U256::from(fees.max_fee) * U256::from(gas_limit))?;
        Ok(GasAndNonce { fees, gas_limit, nonce: nonce.await?.to::<u64>().max(self.min_nonce) })
    }

    fn check_balance(&self, balance: U256, required: U256) -> Result<(), TransactionError> {
        if balance < required {
            return Err(TransactionError::InsufficientBalance { sender: self.sender, balance, required });
        }
        Ok(())
    }
}

/// Adds a request to `batch`. The returned future resolves after the batch is sent.
fn add_read<Params: RpcSend, Output: RpcRecv>(
    batch: &mut BatchRequest,
    method: &'static str,
    params: Params,
) -> impl Future<Output = Result<Output, RpcError>> + use<Params, Output> {
    let waiter = batch.add_call::<Params, Output>(method, &params);
    async move {
        let convert_error = |error| RpcError::from_transport_error(method, error);
        waiter.map_err(convert_error)?.await.map_err(convert_error)
    }
}
