//! One JSON-RPC endpoint. Its URL may contain an API key, so this module exposes only the URL's origin.

use std::{
    cmp::Reverse,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use alloy::{
    primitives::U64,
    rpc::{client::RpcClient, json_rpc::ErrorPayload},
    transports::{
        TransportError, TransportErrorKind,
        http::{Http, HttpTransportSettings},
        utils::guess_local_url,
    },
};
use belay_core::text::sanitize_text;
use eyre::ensure;
use serde_json::{json, value::RawValue};
use url::Url;

use super::message::{RpcError, RpcRequest, RpcResponse};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: usize = 16 << 20;
const MAX_MESSAGE_CHARS: usize = 400;
/// Shorter URL components, such as `v2`, are not secrets, and redacting them would corrupt messages.
const MIN_SECRET_LENGTH: usize = 4;

/// An HTTP JSON-RPC client for one URL.
pub(super) struct RpcEndpoint {
    /// The URL's scheme, host and port.
    pub origin: String,
    client: RpcClient,
    secrets: Vec<String>,
    chain_id: u64,
    is_chain_id_verified: AtomicBool,
}

/// An endpoint returned no usable response.
#[derive(Debug, thiserror::Error)]
pub(super) enum EndpointError {
    #[error("it serves chain {actual}, not {expected}")]
    WrongChain { actual: u64, expected: u64 },
    /// The server did not process the request.
    #[error(transparent)]
    NotDelivered(DeliveryError),
    /// The server may have processed the request.
    #[error(transparent)]
    ResponseLost(DeliveryError),
    #[error("it is rate-limiting requests, or rejects batches of 7 calls")]
    RateLimited { retry_after: Option<Duration> },
}

/// The cause of a failed exchange. It replaces the HTTP library's error, which may quote the URL or the response.
#[derive(Debug, thiserror::Error)]
pub(super) enum DeliveryError {
    #[error("could not connect")]
    ConnectFailed,
    #[error("timed out after {} s", REQUEST_TIMEOUT.as_secs())]
    TimedOut,
    #[error("the connection was interrupted")]
    ConnectionInterrupted,
    #[error("HTTP {0}: the API key was rejected")]
    ApiKeyRejected(u16),
    #[error("HTTP {0}")]
    HttpStatus(u16),
    #[error("the response is not JSON-RPC")]
    NotJsonRpc,
    #[error("the response is over {} MB", MAX_RESPONSE_BYTES >> 20)]
    ResponseTooLarge,
    #[error(transparent)]
    ChainIdUnavailable(RpcError),
}

/// Returns an HTTP client builder with the timeouts and redirect policy for `url`, which may contain an API key.
pub fn configure_http_client(url: &Url) -> reqwest::ClientBuilder {
    // Following a redirect would disclose the URL, including its key, to another host.
    let mut builder = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(REQUEST_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    if guess_local_url(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Loading the system's certificates takes longer than the rest of start-up.
        builder = builder.tls_certs_only([]);
    }
    builder
}

impl RpcEndpoint {
    pub fn new(url: &Url, chain_id: u64) -> eyre::Result<Self> {
        ensure!(matches!(url.scheme(), "http" | "https"), "an RPC or bundler URL must start with http:// or https://");
        let transport = Http::with_client(configure_http_client(url).build()?, url.clone())
            .with_settings(HttpTransportSettings::new().with_max_response_size(MAX_RESPONSE_BYTES));
        Ok(Self {
            origin: url.origin().ascii_serialization(),
            client: RpcClient::new(transport, guess_local_url(url)),
            secrets: extract_url_secrets(url),
            chain_id,
            is_chain_id_verified: AtomicBool::new(false),
        })
    }

    /// Returns one response for each of `requests`. Verifies the chain id on first use and after a failure.
    pub async fn send_requests(&self, requests: &[RpcRequest]) -> Result<Vec<RpcResponse>, EndpointError> {
        if !self.is_chain_id_verified.load(Ordering::Relaxed) {
            self.check_chain_id().await?;
        }
        let result = self.post_requests(requests).await;
        // After an outage, a different node may be behind the same URL.
        let is_same_node = matches!(result, Ok(_) | Err(EndpointError::RateLimited { .. }));
        self.is_chain_id_verified.store(is_same_node, Ordering::Relaxed);
        result
    }

    async fn check_chain_id(&self) -> Result<(), EndpointError> {
        let response = match self.post_requests(&[RpcRequest::new("eth_chainId", json!([]))]).await {
            Ok(mut responses) => responses.remove(0),
            // The caller's requests have not been sent yet.
            Err(EndpointError::ResponseLost(cause)) => return Err(EndpointError::NotDelivered(cause)),
            Err(error) => return Err(error),
        };
        let actual = response
            .parse_result::<U64>()
            .map_err(|error| EndpointError::NotDelivered(DeliveryError::ChainIdUnavailable(error)))?
            .to();
        if actual != self.chain_id {
            return Err(EndpointError::WrongChain { actual, expected: self.chain_id });
        }
        Ok(())
    }

    async fn post_requests(&self, requests: &[RpcRequest]) -> Result<Vec<RpcResponse>, EndpointError> {
        // Some bundlers reject batches, so a single request is sent on its own.
        if let [request] = requests {
            let result = self.client.request(request.method.clone(), request.params.clone()).await;
            return Ok(vec![self.convert_response(request, result)?]);
        }
        let mut batch = self.client.new_batch();
        let waiters = requests
            .iter()
            .map(|request| batch.add_call(request.method.clone(), &request.params))
            .collect::<Result<Vec<_>, _>>()
            .map_err(classify_transport_error)?;
        batch.send().await.map_err(classify_transport_error)?;
        let results = futures::future::join_all(waiters).await;
        requests.iter().zip(results).map(|(request, result)| self.convert_response(request, result)).collect()
    }

    fn convert_response(
        &self,
        request: &RpcRequest,
        result: Result<Box<RawValue>, TransportError>,
    ) -> Result<RpcResponse, EndpointError> {
        let result = match result {
            Ok(value) => Ok(value),
            Err(TransportError::ErrorResp(payload)) if is_rate_limit(&payload) => {
                return Err(EndpointError::RateLimited { retry_after: None });
            }
            Err(TransportError::ErrorResp(payload)) => Err(match payload.as_revert_data() {
                Some(data) => RpcError::Reverted(data),
                None => RpcError::ErrorResponse { code: payload.code, message: self.redact_secrets(&payload.message) },
            }),
            Err(error) => return Err(classify_transport_error(error)),
        };
        Ok(RpcResponse { method: request.method.clone(), result })
    }

    /// Removes the URL's secrets from `message`, because servers quote an API key when they reject it.
    fn redact_secrets(&self, message: &str) -> String {
        let redacted = self.secrets.iter().fold(message.to_owned(), |text, secret| text.replace(secret, "***"));
        sanitize_text(&redacted).chars().take(MAX_MESSAGE_CHARS).collect()
    }
}

/// Lists every component of `url` that may be a key, both decoded and as written, longest first.
fn extract_url_secrets(url: &Url) -> Vec<String> {
    let sections = [url.path(), url.query().unwrap_or_default(), url.username(), url.password().unwrap_or_default()];
    let mut secrets = Vec::new();
    for component in sections.into_iter().flat_map(|section| section.split(['/', '&', '='])) {
        secrets.extend(url::form_urlencoded::parse(component.as_bytes()).map(|(decoded, _)| decoded.into_owned()));
        secrets.push(component.to_owned());
    }
    secrets.retain(|secret| secret.len() >= MIN_SECRET_LENGTH);
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets
}

/// Some providers use the rate limit's error code for an oversize log query or a missing block as well.
fn is_rate_limit(payload: &ErrorPayload) -> bool {
    const OTHER_ERROR_PATTERNS: [&str; 4] = ["range", "results", "size", "not found"];
    payload.is_retry_err() && !OTHER_ERROR_PATTERNS.iter().any(|pattern| payload.message.contains(pattern))
}

fn classify_transport_error(error: TransportError) -> EndpointError {
    use EndpointError::{NotDelivered, RateLimited, ResponseLost};

    let TransportError::Transport(kind) = error else {
        return ResponseLost(DeliveryError::NotJsonRpc);
    };
    if let Some(http_error) = kind.as_http_error() {
        return match http_error.status {
            429 => RateLimited { retry_after: kind.retry_after() },
            status @ (401 | 403) => NotDelivered(DeliveryError::ApiKeyRejected(status)),
            status @ ..500 => NotDelivered(DeliveryError::HttpStatus(status)),
            status => ResponseLost(DeliveryError::HttpStatus(status)),
        };
    }
    match kind.as_custom().and_then(|error| error.downcast_ref::<reqwest::Error>()) {
        Some(error) if error.is_connect() => NotDelivered(DeliveryError::ConnectFailed),
        Some(error) if error.is_timeout() => ResponseLost(DeliveryError::TimedOut),
        Some(_) => ResponseLost(DeliveryError::ConnectionInterrupted),
        // A node that rejects a batch responds with a single error. Batches only read, so retrying is safe.
        None if matches!(kind, TransportErrorKind::MissingBatchResponse(_)) => RateLimited { retry_after: None },
        None => ResponseLost(DeliveryError::ResponseTooLarge),
    }
}
