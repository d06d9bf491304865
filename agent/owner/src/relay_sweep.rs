//! Returns the relay key's ETH to the owner.

use alloy::primitives::{Address, B256, U256};
use belay_chain::SubmissionStatus;
use belay_core::{Amount, text::sanitize_text};
use belay_signer::{KeyDirectory, RelayTransactionParams};
use eyre::{Result, bail, ensure};

use crate::{account::AccountClient, plan::TransactionOutcome};

/// A balance of at most this multiple of the fee, such as the remainder of an earlier sweep, does not justify starting
/// the signer.
const DUST_FEE_MULTIPLIER: u128 = 4;
/// The multiples of the fee that successive attempts leave with the relay key. A rollup also charges a data fee, which
/// the gas estimate excludes.
const FEE_RESERVE_MULTIPLIERS: [u128; 3] = [2, 16, 128];

impl AccountClient {
    /// Sends the relay key's ETH to the owner, through the signer.
    ///
    /// Returns `None` if this directory has no relay key or its balance is too small to justify the fee.
    pub async fn sweep_relay(&self) -> Option<TransactionOutcome> {
        let relay = self.read_relay_address()?;
        let description = "return the relay key's ETH";
        match self.send_sweep_transaction(relay).await {
            Ok(None) => None,
            Ok(Some(hash)) => Some(TransactionOutcome::from_hash(description, hash)),
            Err(error) => Some(TransactionOutcome::from_error(description, sanitize_text(&format!("{error:#}")))),
        }
    }

    /// Returns the hash of the included sweep, or `None` if the balance of `relay` is too small to send.
    async fn send_sweep_transaction(&self, relay: Address) -> Result<Option<B256>> {
        let owner = self.fetch_description().await?.owner;
        let balance = self.fetch_eth_balance(relay).await?;
        if balance.is_zero() {
            return Ok(None);
        }
        let bound_owner = KeyDirectory::new(self.directory.path()).read_binding()?.owner;
        ensure!(
            bound_owner == owner,
            "the signer is bound to the previous owner {bound_owner}; run `belay attach {}`",
            self.get_address()
        );
        let params = self.fetch_sweep_params(relay, owner).await?;
        let fee = params.max_fee_per_gas.mul_div(params.gas_limit.into(), 1);
        if balance <= fee.mul_div(DUST_FEE_MULTIPLIER, 1) {
            return Ok(None);
        }

        let signer = self.connect_signer().await?;
        let mut rejection_reason = String::new();
        for multiplier in FEE_RESERVE_MULTIPLIERS {
            let fee_reserve = fee.mul_div(multiplier, 1);
            if fee_reserve >= balance {
                break;
            }
            let transaction = signer.sign_sweep(balance.saturating_sub(fee_reserve), params).await?;
            match self.rpc.send_raw_transaction(&transaction.raw).await {
                SubmissionStatus::Rejected(reason) | SubmissionStatus::Underpriced(reason) => rejection_reason = reason,
                SubmissionStatus::Accepted | SubmissionStatus::Unknown(_) => {
                    let receipt = self.rpc.wait_for_receipt(transaction.hash).await?;
                    ensure!(receipt.status(), "the owner {owner} does not accept ETH");
                    return Ok(Some(transaction.hash));
                }
            }
        }
        bail!(rejection_reason)
    }

    async fn fetch_sweep_params(&self, relay: Address, owner: Address) -> Result<RelayTransactionParams> {
        let gas_limit = self.rpc.estimate_transfer_gas(relay, owner, U256::ONE).await?;
        let nonce = self.rpc.fetch_pending_nonce(relay).await?;
        let fees = self.rpc.estimate_fees().await?;
        Ok(RelayTransactionParams {
            nonce,
            gas_limit,
            max_fee_per_gas: Amount(fees.max_fee),
            max_priority_fee_per_gas: Amount(fees.priority_fee),
        })
    }
}
