//! Sends a signed user operation to a bundler, or a signed transaction to a node, and classifies the response.

use std::time::Duration;

use alloy::primitives::{Address, B256, Bytes, U64};
use belay_core::account::UserOperation;
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use crate::{
    fees::GasFees,
    rpc::{RpcError, RpcProvider, RpcRequest},
};

// Nodes have no error codes for these conditions, and each client words them differently. Patterns are lower-case.
const ALREADY_KNOWN_PATTERNS: [&str; 4] = ["already known", "alreadyknown", "already imported", "known transaction"];
const UNDERPRICED_PATTERNS: [&str; 8] = [
    "underpriced",
    "bump the gas price",
    "fee too low",
    "feetoolow",
    "price too low",
    "base fee",
    "replacementnotallowed",
    "feepergas must be at least",
];
/// These do not prove a rejection: an earlier send of the same operation may have used the nonce.
const NONCE_USED_PATTERNS: [&str; 3] = ["nonce too low", "oldnonce", "aa25"];
const INVALID_TRANSACTION_PATTERNS: [&str; 4] =
    ["insufficient funds", "insufficientfunds", "intrinsic gas", "gas limit"];

/// Waiting longer for a bundler's fees would delay a protective exit.
const BUNDLER_FEES_TIMEOUT: Duration = Duration::from_secs(1);

/// The result of one submission attempt on one route. Each failure carries its reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubmissionStatus {
    /// Accepted, now or earlier.
    Accepted,
    /// Definitely rejected, because its fees are too low.
    Underpriced(String),
    /// Definitely rejected, for another reason.
    Rejected(String),
    /// Possibly accepted, so it may still be included.
    Unknown(String),
}

/// The result of `pimlico_getUserOperationGasPrice`.
#[derive(Deserialize)]
struct BundlerFeeTiers {
    standard: BundlerFees,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BundlerFees {
    max_fee_per_gas: U64,
    max_priority_fee_per_gas: U64,
}

impl RpcProvider {
    /// Fetches this bundler's minimum fees, or `None` if it does not respond within one second.
    ///
    /// ERC-7769 has no method for them, so this uses Alto's. A bundler without that method yields zero fees.
    pub async fn fetch_bundler_fees(&self) -> Option<GasFees> {
        let request = RpcRequest::new("pimlico_getUserOperationGasPrice", json!([]));
        let response = timeout(BUNDLER_FEES_TIMEOUT, self.send_request(request)).await.ok()?.ok()?;
        let Ok(BundlerFeeTiers { standard }) = response.parse_result() else {
            return Some(GasFees::default());
        };
        Some(GasFees { max_fee: standard.max_fee_per_gas.to(), priority_fee: standard.max_priority_fee_per_gas.to() })
    }

    /// Sends `operation` to this ERC-7769 bundler.
    pub async fn send_operation(&self, operation: &UserOperation, entry_point: Address) -> SubmissionStatus {
        self.send_submission(RpcRequest::new("eth_sendUserOperation", json!([operation, entry_point]))).await
    }

    /// Sends a signed, EIP-2718-encoded transaction to this node.
    pub async fn send_raw_transaction(&self, transaction: &Bytes) -> SubmissionStatus {
        self.send_submission(RpcRequest::new("eth_sendRawTransaction", json!([transaction]))).await
    }

    async fn send_submission(&self, request: RpcRequest) -> SubmissionStatus {
        let outcome = self.send_with_failover(&[request]).await;
        let status = match outcome.result {
            Ok(mut responses) => match responses.remove(0).parse_result::<B256>() {
                Ok(_) => SubmissionStatus::Accepted,
                Err(RpcError::ErrorResponse { code, message }) => {
                    classify_submission_error(code, format!("{self} returned: {message}"))
                }
                Err(error @ RpcError::Reverted(_)) => SubmissionStatus::Rejected(format!("{self} returned: {error}")),
                Err(error) => SubmissionStatus::Unknown(error.to_string()),
            },
            Err(error) => SubmissionStatus::Rejected(error.to_string()),
        };
        match status {
            // The endpoint whose response was lost may have accepted it.
            SubmissionStatus::Underpriced(reason) | SubmissionStatus::Rejected(reason) if outcome.has_lost_response => {
                SubmissionStatus::Unknown(reason)
            }
            status => status,
        }
    }
}

/// An unrecognised error is [`SubmissionStatus::Unknown`], because a node may fail after forwarding the request.
fn classify_submission_error(code: i64, message: String) -> SubmissionStatus {
    let lowercase_message = message.to_lowercase();
    let contains_any = |patterns: &[&str]| patterns.iter().any(|pattern| lowercase_message.contains(pattern));
    // Invalid parameters, an unknown method, and ERC-7769's rejection codes.
    let is_bundler_rejection = matches!(code, -32_602 | -32_601 | -32_521 | -32_508..=-32_500);
    if contains_any(&ALREADY_KNOWN_PATTERNS) {
        SubmissionStatus::Accepted
    } else if contains_any(&UNDERPRICED_PATTERNS) {
        SubmissionStatus::Underpriced(message)
    } else if contains_any(&NONCE_USED_PATTERNS) {
        SubmissionStatus::Unknown(message)
    } else if is_bundler_rejection || contains_any(&INVALID_TRANSACTION_PATTERNS) {
        SubmissionStatus::Rejected(message)
    } else {
        SubmissionStatus::Unknown(message)
    }
}

#[cfg(test)]
mod tests {
    use super::{SubmissionStatus::*, *};

    #[test]
    fn classifies_only_recognised_errors_as_rejections() {
        type StatusConstructor = fn(String) -> SubmissionStatus;
        let cases: [(i64, &str, StatusConstructor); 8] = [
            (-32_602, "Already known", |_| Accepted),
            (-32_000, "replacement transaction underpriced", Underpriced),
            (-32_602, "AA25 invalid account nonce: already present, bump the gas price by 10%", Underpriced),
            (-32_602, "AA25 invalid account nonce", Unknown),
            (-32_000, "nonce too low", Unknown),
            (-32_000, "context deadline exceeded", Unknown),
            (-32_500, "AA21 didn't pay prefund", Rejected),
            (-32_000, "insufficient funds for gas * price + value", Rejected),
        ];
        for (code, message, build_expected) in cases {
            assert_eq!(classify_submission_error(code, message.into()), build_expected(message.into()));
        }
    }
}
