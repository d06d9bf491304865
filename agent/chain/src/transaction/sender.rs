//! Sends transactions through alloy's filler stack and waits for their receipts.

use std::time::Duration;

use alloy::{
    consensus::Transaction,
    eips::Encodable2718,
    network::{EthereumWallet, TxSigner},
    primitives::{B256, Bytes, Signature, TxKind, U256},
    providers::ProviderBuilder,
    rpc::types::eth::TransactionReceipt,
};
use tokio::time::{Instant, sleep};

use super::{error::TransactionError, filler::GasAndNonceFiller};
use crate::{
    rpc::{RpcProvider, build_transaction_request},
    submission::SubmissionStatus,
};

const RECEIPT_TIMEOUT: Duration = Duration::from_mins(3);
const MIN_RECEIPT_POLL_INTERVAL: Duration = Duration::from_millis(2);
const MAX_RECEIPT_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Any alloy [`TxSigner`] that a wallet can own. Wrap one that is not `Clone`, such as a hardware wallet, in an `Arc`.
pub trait TransactionSigner: TxSigner<Signature> + Clone + Send + Sync + 'static {}

impl<S: TxSigner<Signature> + Clone + Send + Sync + 'static> TransactionSigner for S {}

/// A transaction that a node accepted or may have accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubmittedTransaction {
    /// The transaction's hash.
    pub hash: B256,
    /// The nonce that it was signed with.
    pub nonce: u64,
}

impl RpcProvider {
    /// Sends a transaction and waits until it succeeds. A transaction whose gas estimate reverts is not sent.
    pub async fn send_transaction(
        &self,
        signer: &impl TransactionSigner,
        to: impl Into<TxKind>,
        value: U256,
        data: impl Into<Bytes>,
    ) -> Result<TransactionReceipt, TransactionError> {
        let transaction = self.submit_transaction(signer, to, value, data, 0).await?;
        self.wait_for_success(transaction.hash).await
    }

    /// Signs and sends a transaction in two round trips, without waiting for its receipt.
    ///
    /// To send consecutive transactions, pass the previous nonce plus one as `min_nonce`: the node's pending nonce may
    /// not count the previous transaction yet.
    pub async fn submit_transaction(
        &self,
        signer: &impl TransactionSigner,
        to: impl Into<TxKind>,
        value: U256,
        data: impl Into<Bytes>,
        min_nonce: u64,
    ) -> Result<SubmittedTransaction, TransactionError> {
        let sender = signer.address();
        let provider = ProviderBuilder::default()
            .filler(GasAndNonceFiller { sender, min_nonce })
            .with_chain_id(self.chain_id())
            .wallet(EthereumWallet::new(signer.clone()))
            .connect_provider(self.to_alloy_provider());
        let request = build_transaction_request(sender, to.into(), data.into()).value(value);
        let filled = provider.fill(request).await.map_err(TransactionError::from_filler_error)?;
        let envelope = filled.as_envelope().expect("the fillers set every field, so the wallet signs");

        // alloy's own send method reports a lost response as a failure, although the transaction may be included.
        match self.send_raw_transaction(&envelope.encoded_2718().into()).await {
            SubmissionStatus::Underpriced(reason) | SubmissionStatus::Rejected(reason) => {
                Err(TransactionError::Rejected(reason))
            }
            SubmissionStatus::Accepted | SubmissionStatus::Unknown(_) => {
                Ok(SubmittedTransaction { hash: *envelope.tx_hash(), nonce: envelope.nonce() })
            }
        }
    }

    /// Waits until transaction `hash` is in a block, and fails if it reverted.
    pub async fn wait_for_success(&self, hash: B256) -> Result<TransactionReceipt, TransactionError> {
        let receipt = self.wait_for_receipt(hash).await?;
        if !receipt.status() {
            return Err(TransactionError::Reverted(hash));
        }
        Ok(receipt)
    }

    /// Waits up to three minutes until transaction `hash` is in a block.
    pub async fn wait_for_receipt(&self, hash: B256) -> Result<TransactionReceipt, TransactionError> {
        let started_at = Instant::now();
        let mut poll_interval = MIN_RECEIPT_POLL_INTERVAL;
        while started_at.elapsed() < RECEIPT_TIMEOUT {
            // An RPC error does not indicate the transaction's status, so polling continues.
            if let Ok(Some(receipt)) = self.fetch_receipt(hash).await {
                return Ok(receipt);
            }
            sleep(poll_interval).await;
            poll_interval = (poll_interval * 3 / 2).min(MAX_RECEIPT_POLL_INTERVAL);
        }
        Err(TransactionError::ReceiptTimeout(hash))
    }
}
