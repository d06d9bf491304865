//! Endpoint selection: failover, rate-limit backoff, and rotation away from a node that lags or stalls.

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use alloy::primitives::U64;
use eyre::ensure;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::{
    endpoint::{EndpointError, RpcEndpoint},
    head::{ChainHead, HeadStatus},
    message::{RpcError, RpcRequest, RpcResponse},
};

const INITIAL_BACKOFF_DELAY: Duration = Duration::from_millis(200);
const MAX_BACKOFF_DELAY: Duration = Duration::from_secs(3);
const MAX_RETRIES: u32 = 4;

/// A JSON-RPC client that uses one endpoint until it fails, and then the next.
///
/// Clones share connections and the selected endpoint. It displays as the selected endpoint's origin.
#[derive(Clone)]
pub struct RpcProvider(Arc<ProviderState>);

struct ProviderState {
    endpoints: Vec<RpcEndpoint>,
    chain_id: u64,
    endpoint_index: AtomicUsize,
    head: Mutex<ChainHead>,
}

/// The result of sending requests with failover.
pub(crate) struct FailoverOutcome {
    /// One response for each request, all from the same endpoint.
    pub result: Result<Vec<RpcResponse>, RpcError>,
    /// Some endpoint may have processed the requests without responding.
    pub has_lost_response: bool,
}

/// An endpoint that failed during one pass over the endpoints.
struct EndpointFailure<'a> {
    origin: &'a str,
    error: EndpointError,
}

impl RpcProvider {
    /// Creates a client without connecting. Each URL's chain id is checked against `chain_id` before its first request.
    pub fn new(urls: &[Url], chain_id: u64) -> eyre::Result<Self> {
        ensure!(!urls.is_empty(), "no RPC URL is set; pass --rpc-url or set ETH_RPC_URL");
        Ok(Self(Arc::new(ProviderState {
            endpoints: urls.iter().map(|url| RpcEndpoint::new(url, chain_id)).collect::<Result<_, _>>()?,
            chain_id,
            endpoint_index: AtomicUsize::new(0),
            head: Mutex::new(ChainHead::new()),
        })))
    }

    /// The chain id that every endpoint must report.
    pub fn chain_id(&self) -> u64 {
        self.0.chain_id
    }

    /// Calls `method` with the JSON array `params` and deserializes its result.
    pub async fn call_method<T: DeserializeOwned>(&self, method: &'static str, params: Value) -> Result<T, RpcError> {
        self.send_request(RpcRequest::new(method, params)).await?.parse_result()
    }

    /// Sends `requests` to one endpoint in one round trip. They may be retried, so they must be read-only.
    pub async fn send_batch<const N: usize>(&self, requests: [RpcRequest; N]) -> Result<[RpcResponse; N], RpcError> {
        let responses = self.send_with_failover(&requests).await.result?;
        Ok(responses.try_into().expect("an endpoint returns one response for each request"))
    }

    /// Fetches the latest block number. It never decreases: a lower one is [`RpcError::NodeBehind`].
    pub async fn fetch_block_number(&self) -> Result<u64, RpcError> {
        self.retry_on_next_endpoint(|| async {
            let min_block_number = self.get_highest_block();
            let block_number = self.call_method::<U64>("eth_blockNumber", json!([])).await?.to();
            self.record_head(block_number, min_block_number)?;
            Ok(block_number)
        })
        .await
    }

    pub(crate) async fn send_request(&self, request: RpcRequest) -> Result<RpcResponse, RpcError> {
        let [response] = self.send_batch([request]).await?;
        Ok(response)
    }

    /// Tries each endpoint in turn. If all fail and one is rate-limited, backs off and repeats up to [`MAX_RETRIES`]
    /// times.
    pub(crate) async fn send_with_failover(&self, requests: &[RpcRequest]) -> FailoverOutcome {
        let endpoints = &self.0.endpoints;
        let mut has_lost_response = false;
        let mut retry_count = 0;
        loop {
            let first_index = self.get_endpoint_index();
            let mut failures = Vec::new();
            for index in (first_index..endpoints.len()).chain(0..first_index) {
                let origin = &endpoints[index].origin;
                match endpoints[index].send_requests(requests).await {
                    Ok(responses) => {
                        if index != first_index {
                            tracing::warn!("failed over to {origin}: no response from {}", format_failures(&failures));
                            self.0.endpoint_index.store(index, Ordering::Relaxed);
                        }
                        return FailoverOutcome { result: Ok(responses), has_lost_response };
                    }
                    Err(error) => {
                        has_lost_response |= matches!(error, EndpointError::ResponseLost(_));
                        failures.push(EndpointFailure { origin, error });
                    }
                }
            }
            let Some(delay) = compute_backoff_delay(&failures, retry_count) else {
                return FailoverOutcome { result: Err(build_failover_error(&failures)), has_lost_response };
            };
            tokio::time::sleep(delay).await;
            retry_count += 1;
        }
    }

    /// Runs `read`, which any healthy node can serve. If the node's response is unusable, runs it once more on the next
    /// endpoint, which is the same one if there is no other.
    pub(crate) async fn retry_on_next_endpoint<T, F>(&self, read: impl Fn() -> F) -> Result<T, RpcError>
    where
        F: Future<Output = Result<T, RpcError>>,
    {
        let endpoint_index = self.get_endpoint_index();
        match read().await {
            Err(RpcError::NodeBehind { .. } | RpcError::ErrorResponse { .. } | RpcError::MalformedResponse(_)) => {
                self.select_endpoint_after(endpoint_index);
                read().await
            }
            result => result,
        }
    }

    /// Returns the highest block number that any endpoint has reported.
    pub(crate) fn get_highest_block(&self) -> Option<u64> {
        self.lock_head().block_number
    }

    /// Records the head that a node reported, and fails if it is below `min_block_number`.
    ///
    /// Read `min_block_number` from [`Self::get_highest_block`] before sending the request, because concurrent
    /// responses can arrive out of order.
    pub(crate) fn record_head(&self, block_number: u64, min_block_number: Option<u64>) -> Result<(), RpcError> {
        if let Some(min_block_number) = min_block_number
            && block_number < min_block_number
        {
            return Err(self.build_node_behind_error(min_block_number));
        }
        let mut head = self.lock_head();
        if head.record_block(block_number) == HeadStatus::Stalled {
            self.select_endpoint_after(self.get_endpoint_index());
        }
        Ok(())
    }

    pub(crate) fn build_node_behind_error(&self, block: u64) -> RpcError {
        RpcError::NodeBehind { origin: self.to_string(), block }
    }

    fn lock_head(&self) -> MutexGuard<'_, ChainHead> {
        self.0.head.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get_endpoint_index(&self) -> usize {
        self.0.endpoint_index.load(Ordering::Relaxed)
    }

    fn select_endpoint_after(&self, index: usize) {
        self.0.endpoint_index.store((index + 1) % self.0.endpoints.len(), Ordering::Relaxed);
    }
}

/// Returns the delay before another pass, or `None` if no endpoint was rate-limited or the retries are used up.
fn compute_backoff_delay(failures: &[EndpointFailure], retry_count: u32) -> Option<Duration> {
    if retry_count >= MAX_RETRIES {
        return None;
    }
    let requested_delay = failures.iter().rev().find_map(|failure| match failure.error {
        EndpointError::RateLimited { retry_after } => Some(retry_after.unwrap_or_default()),
        _ => None,
    })?;
    Some(requested_delay.max(INITIAL_BACKOFF_DELAY * (1 << retry_count)).min(MAX_BACKOFF_DELAY))
}

/// `failures` has one entry for each endpoint.
fn build_failover_error(failures: &[EndpointFailure]) -> RpcError {
    match failures {
        &[EndpointFailure { origin, error: EndpointError::WrongChain { actual, expected } }] => {
            RpcError::WrongChain { origin: origin.to_owned(), actual, expected }
        }
        _ => RpcError::Unreachable(format_failures(failures)),
    }
}

fn format_failures(failures: &[EndpointFailure]) -> String {
    failures.iter().map(|failure| format!("{} ({})", failure.origin, failure.error)).collect::<Vec<_>>().join(" or ")
}

impl fmt::Display for RpcProvider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.endpoints[self.get_endpoint_index()].origin)
    }
}

impl fmt::Debug for RpcProvider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "RpcProvider({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rpc::head::STALL_TIMEOUT;

    #[test]
    fn rotates_endpoint_once_after_stall() {
        let urls = ["http://127.0.0.1:0", "http://[::1]:0"].map(|url| url.parse().unwrap());
        let rpc = RpcProvider::new(&urls, 1).unwrap();
        let assert_index_after_same_head = |expected_index| {
            for _ in 0..2 {
                rpc.record_head(5, rpc.get_highest_block()).unwrap();
                assert_eq!(rpc.get_endpoint_index(), expected_index);
            }
        };
        assert_index_after_same_head(0);
        rpc.lock_head().updated_at -= STALL_TIMEOUT + Duration::from_secs(1);
        assert_index_after_same_head(1);
    }
}
