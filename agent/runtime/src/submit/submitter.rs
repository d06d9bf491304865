//! Prices, signs and sends the operations of one account.

use std::slice;

use alloy::primitives::{Address, B256};
use belay_chain::{
    GasFees, PendingFees, PricedOperation, RelayGas, RelayUnderfundedError, RpcError, RpcProvider, SubmissionRoutes,
    SubmissionStatus, UnpricedOperation, UserOperationBuilder, decode_account_logs, explain_revert,
};
use belay_core::{
    Amount, DecisionId, Urgency,
    account::{SessionCall, UserOperation},
    agent::SubmissionResult,
    chain_log::ChainEvent,
    failure::{SubmissionError, SubmissionStage},
    mandate::Mandate,
};
use belay_signer::{RelayTransactionParams, SignedTransaction, SignerClient};
use eyre::bail;
use futures::future::join_all;
use url::Url;

use super::{
    attempt::{SubmissionAttempt, SubmissionNonces},
    route::SubmissionRoute,
};

/// Sends one account's operations to its bundlers in order, with the relay as the fallback.
pub struct OperationSubmitter {
    operation_builder: UserOperationBuilder,
    bundlers: Vec<RpcProvider>,
    signer: SignerClient,
    /// The latest attempt that may be pending, or that a route rejected as underpriced.
    last_attempt: Option<SubmissionAttempt>,
}

/// A signed operation that has not been sent.
#[derive(Clone, Debug)]
pub struct SignedSubmission {
    /// The user operation hash, as the EntryPoint's logs report it.
    pub hash: B256,
    /// The operation, with its signature.
    pub operation: UserOperation,
    /// The relay's transaction that contains `operation`.
    relay_transaction: Result<SignedTransaction, RelayUnavailableError>,
    attempt: SubmissionAttempt,
}

/// The on-chain result of [`OperationSubmitter::send_without_simulation`].
#[derive(Clone, Debug)]
pub struct ForcedSubmissionResult {
    /// The hash of the relay's transaction.
    pub transaction_hash: B256,
    /// The contract's revert reason, or `None` if the operation succeeded.
    pub revert_reason: Option<String>,
}

/// An operation has no relay transaction, so only a bundler can submit it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum RelayUnavailableError {
    #[error(transparent)]
    Underfunded(RelayUnderfundedError),
    #[error("the signer returned no relay transaction")]
    NotSigned,
}

/// The most preferred route that is available, and the minimum fees that it requires.
struct RouteOffer {
    route: SubmissionRoute,
    min_fees: GasFees,
}

impl RouteOffer {
    /// Selects the first bundler that returned its fees, or the relay if none did.
    fn from_bundler_fees(bundler_fees: &[Option<GasFees>]) -> Self {
        for (index, fees) in bundler_fees.iter().enumerate() {
            if let Some(min_fees) = *fees {
                return Self { route: SubmissionRoute::Bundler(index), min_fees };
            }
        }
        Self::new_relay()
    }

    fn new_relay() -> Self {
        Self { route: SubmissionRoute::Relay, min_fees: GasFees::default() }
    }
}

impl OperationSubmitter {
    /// Creates a submitter for `account` without sending a request. With no `bundler_urls`, it uses only the relay.
    pub fn new(
        rpc: RpcProvider,
        bundler_urls: &[Url],
        signer: SignerClient,
        mandate: &Mandate,
        account: Address,
    ) -> eyre::Result<Self> {
        let mut bundlers = Vec::new();
        for url in bundler_urls {
            bundlers.push(RpcProvider::new(slice::from_ref(url), rpc.chain_id())?);
        }
        let routes = if bundlers.is_empty() { SubmissionRoutes::RelayOnly } else { SubmissionRoutes::BundlersAndRelay };
        let operation_builder = UserOperationBuilder::new(rpc, mandate, account, signer.relay(), routes);
        Ok(Self { operation_builder, bundlers, signer, last_attempt: None })
    }

    /// Simulates `call` and signs it with fees that replace any operation pending at its nonce.
    ///
    /// The node and the bundlers are queried concurrently, in one round trip.
    pub async fn sign_operation(
        &mut self,
        call: &SessionCall,
        decision_id: DecisionId,
        urgency: Urgency,
    ) -> Result<SignedSubmission, SubmissionError> {
        let (unpriced, bundler_fees) = tokio::join!(
            self.operation_builder.build_operation(call, decision_id, urgency),
            join_all(self.bundlers.iter().map(RpcProvider::fetch_bundler_fees)),
        );
        self.sign_unpriced_operation(unpriced?, RouteOffer::from_bundler_fees(&bundler_fees)).await
    }

    /// Tries each route once, until one accepts `signed`. Takes one round trip if the first route accepts.
    ///
    /// If this future is cancelled, the operation may have been sent, and it is not recorded as the last attempt.
    pub async fn send_operation(&mut self, signed: SignedSubmission) -> SubmissionResult {
        let mut attempt = signed.attempt.clone();
        let bundler_count = self.bundlers.len();
        let mut route = attempt.next_route;
        let mut failure_reasons = Vec::new();
        let mut may_be_pending = false;
        for _ in 0..=bundler_count {
            let status = self.send_via_route(route, &signed).await;
            attempt.record_status(route, &status, bundler_count);
            let reason = match status {
                SubmissionStatus::Accepted => {
                    self.last_attempt = Some(attempt);
                    return SubmissionResult::Accepted;
                }
                SubmissionStatus::Unknown(reason) => {
                    may_be_pending = true;
                    reason
                }
                SubmissionStatus::Underpriced(reason) | SubmissionStatus::Rejected(reason) => reason,
            };
            tracing::warn!("a submission route did not confirm acceptance of the operation: {reason}");
            failure_reasons.push(reason);
            route = route.get_next_route(bundler_count);
        }
        if may_be_pending || attempt.is_underpriced {
            self.last_attempt = Some(attempt);
        }
        let error = SubmissionError::new(SubmissionStage::Submit, failure_reasons.join("; "));
        if may_be_pending { SubmissionResult::Unknown(error) } else { SubmissionResult::Rejected(error) }
    }

    /// Sends `call` through the relay even if it fails in simulation, and waits for the receipt.
    ///
    /// This demonstrates what the contract enforces by itself against a holder of the session key.
    pub async fn send_without_simulation(&mut self, call: &SessionCall) -> eyre::Result<ForcedSubmissionResult> {
        let unpriced = self.operation_builder.build_unchecked_operation(call).await?;
        let signed = self.sign_unpriced_operation(unpriced, RouteOffer::new_relay()).await?;
        let SignedTransaction { hash: transaction_hash, raw } = signed.relay_transaction?;
        let UserOperationBuilder { rpc, account, entry_point, assets, .. } = &self.operation_builder;
        match rpc.send_raw_transaction(&raw).await {
            SubmissionStatus::Underpriced(reason) | SubmissionStatus::Rejected(reason) => bail!(reason),
            SubmissionStatus::Accepted | SubmissionStatus::Unknown(_) => {}
        }
        let receipt = rpc.wait_for_receipt(transaction_hash).await?;
        let last_log = decode_account_logs(receipt.logs().to_vec(), *account, *entry_point, assets)?.pop();
        let revert_reason = match last_log.map(|log| log.event) {
            Some(ChainEvent::OperationExecuted { success: true, .. }) => None,
            Some(ChainEvent::OperationExecuted { revert_reason, .. }) => {
                Some(revert_reason.unwrap_or_else(|| "reverted without a reason".into()))
            }
            _ => Some(self.fetch_validation_error(&signed.operation, transaction_hash).await?),
        };
        Ok(ForcedSubmissionResult { transaction_hash, revert_reason })
    }

    /// Repeats the relay's call with `eth_call` to obtain the revert reason, because a failed validation emits no log.
    async fn fetch_validation_error(&self, operation: &UserOperation, transaction_hash: B256) -> eyre::Result<String> {
        let builder = &self.operation_builder;
        match builder.rpc.call_contract(builder.entry_point, &builder.build_handle_ops_call(operation)).await {
            Err(RpcError::Reverted(revert_data)) => Ok(explain_revert(&revert_data, &builder.assets)),
            _ => bail!("transaction {transaction_hash} reverted, and repeating its call did not reproduce the revert"),
        }
    }

    async fn send_via_route(&self, route: SubmissionRoute, signed: &SignedSubmission) -> SubmissionStatus {
        let builder = &self.operation_builder;
        match route {
            SubmissionRoute::Bundler(index) => {
                self.bundlers[index].send_operation(&signed.operation, builder.entry_point).await
            }
            SubmissionRoute::Relay => match &signed.relay_transaction {
                Ok(transaction) => builder.rpc.send_raw_transaction(&transaction.raw).await,
                Err(error) => SubmissionStatus::Rejected(error.to_string()),
            },
        }
    }

    /// Sets the fees of `unpriced`, signs it with its relay transaction, and selects its first route.
    async fn sign_unpriced_operation(
        &self,
        unpriced: UnpricedOperation,
        offer: RouteOffer,
    ) -> Result<SignedSubmission, SubmissionError> {
        let session_key = unpriced.session_key;
        let nonces = SubmissionNonces { operation: unpriced.operation.nonce, relay: unpriced.relay_nonce };
        let conflict =
            self.last_attempt.as_ref().and_then(|attempt| attempt.find_conflict(nonces, &unpriced.operation.call_data));
        let pending_fees = match &conflict {
            Some(conflict) => Some(conflict.pending_fees),
            None => unpriced.has_pending_relay_transaction.then_some(PendingFees::Unknown),
        };
        let PricedOperation { mut operation, fee_bid, relay_gas, is_underpaid } =
            unpriced.apply_fees(pending_fees, offer.min_fees)?;
        let requires_relay = is_underpaid || self.bundlers.is_empty();
        if requires_relay && let Err(error) = relay_gas {
            return Err(SubmissionError::new(SubmissionStage::Submit, error));
        }

        let relay_params = relay_gas.ok().map(|gas| build_relay_params(nonces.relay, gas));
        let signed = self
            .signer
            .sign_operation(session_key, &operation, relay_params)
            .await
            .map_err(|error| SubmissionError::new(SubmissionStage::Sign, error))?;
        operation.signature = signed.signature;
        let relay_transaction = signed.transaction.ok_or(match relay_gas {
            Err(error) => RelayUnavailableError::Underfunded(error),
            Ok(_) => RelayUnavailableError::NotSigned,
        });

        let next_route = match conflict.as_ref().and_then(|conflict| conflict.min_route) {
            _ if is_underpaid => SubmissionRoute::Relay,
            Some(min_route) => min_route.max(offer.route),
            None => offer.route,
        };
        let attempt = SubmissionAttempt {
            call_data: operation.call_data.clone(),
            nonces,
            fee_bid,
            next_route,
            has_relay_transaction: conflict.is_some_and(|conflict| conflict.has_relay_transaction),
            is_underpriced: false,
        };
        Ok(SignedSubmission { hash: signed.hash, operation, relay_transaction, attempt })
    }
}

fn build_relay_params(relay_nonce: u64, relay_gas: RelayGas) -> RelayTransactionParams {
    RelayTransactionParams {
        nonce: relay_nonce,
        gas_limit: relay_gas.gas_limit,
        max_fee_per_gas: Amount(relay_gas.fees.max_fee),
        max_priority_fee_per_gas: Amount(relay_gas.fees.priority_fee),
    }
}
