//! HTTP requests to a model provider: endpoints, the timeout, retries and the classification of failures.

use std::time::Duration;

use belay_core::{
    Seconds,
    failure::{PlannerError, PlannerErrorKind},
    mandate::{ModelConfig, ModelProvider},
};
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatOptions, ChatRequest, ChatResponse, JsonSpec, StopReason},
    resolver::{self, AuthData},
    webc,
};
use reqwest::{StatusCode, Url, header::RETRY_AFTER, redirect::Policy};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};
use zeroize::Zeroizing;

use super::budget::estimate_tokens;
use crate::text::truncate_text;

const OPENAI_BASE_URL: &str = "https://api.openai.com/v1/";
const ANTHROPIC_BASE_URL: &str = "https://api.anthropic.com/v1/";
/// Caps the configured timeout, so that computing the deadline cannot overflow.
const MAX_TIMEOUT: Seconds = Seconds::DAY;
const MAX_ATTEMPTS: u32 = 3;
/// The delay after the first failed attempt. It grows with the square of the attempt number.
const BASE_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RESPONSE_KIBIBYTES: usize = 16;
const MAX_RESPONSE_BYTES: usize = MAX_RESPONSE_KIBIBYTES * 1024;
const MAX_ERROR_CHARS: usize = 300;

/// The URL and API key of a model server. It does not implement `Debug`, because either can be a secret.
#[derive(Clone)]
pub struct LlmEndpoint {
    /// A host, a base URL or a full request URL. `None` selects the provider's public API.
    pub url: Option<Url>,
    /// `None` if the server requires no key.
    pub api_key: Option<Zeroizing<String>>,
}

/// A single-turn request for a JSON response.
pub struct LlmRequest {
    /// The model's role and the owner's guidance.
    pub system_prompt: String,
    /// The data that the model must evaluate.
    pub user_prompt: String,
    /// The JSON schema of the response.
    pub schema: Value,
}

/// The token counts of a request, known before it is sent.
#[derive(Clone, Copy)]
pub struct RequestTokens {
    /// The estimated size of the prompts and the schema.
    pub estimated_input: u64,
    /// The output limit that is sent to the provider.
    pub max_output: u64,
}

/// A model's output and its cost.
#[derive(Default)]
pub struct Completion {
    /// The output, trimmed and limited to [`MAX_RESPONSE_BYTES`].
    pub text: String,
    /// The input and output tokens to charge to the budget.
    pub token_count: u64,
}

/// The outcome of a request. A failed request can still produce text and consume tokens.
pub struct ProviderResponse {
    /// The output that arrived, which is empty if there was none.
    pub completion: Completion,
    /// The reason that `completion` is unusable, or `None` if it is complete.
    pub error: Option<PlannerError>,
}

/// An HTTP client for one model at one endpoint.
pub struct ProviderClient {
    config: ModelConfig,
    endpoint: LlmEndpoint,
    client: genai::Client,
}

impl ProviderClient {
    /// Creates a client without connecting. Fails if the HTTP client cannot be initialised.
    pub fn new(config: ModelConfig, endpoint: LlmEndpoint) -> eyre::Result<Self> {
        // Following a redirect would send Anthropic's `x-api-key` header to the redirect's target.
        // genai buffers the whole body, so gzip is disabled to prevent decompression bombs.
        let http_client = reqwest::Client::builder().redirect(Policy::none()).no_gzip().build()?;
        let client = genai::Client::builder().with_reqwest(http_client).build()?;
        Ok(Self { config, endpoint, client })
    }

    /// Returns the model's configuration.
    pub fn config(&self) -> &ModelConfig {
        &self.config
    }

    /// Sends `request`. The configured timeout covers all attempts together.
    pub async fn send_request(&self, request: &LlmRequest, tokens: RequestTokens) -> ProviderResponse {
        let timeout = Duration::from(self.config.timeout.min(MAX_TIMEOUT));
        let deadline = Instant::now() + timeout;
        match timeout_at(deadline, self.send_with_retries(request, tokens.max_output, deadline)).await {
            Ok(Ok(response)) => parse_chat_response(&response, tokens.estimated_input),
            Ok(Err(error)) => {
                let reason = truncate_text(&self.format_provider_error(error), MAX_ERROR_CHARS);
                let error = PlannerError::new(PlannerErrorKind::Provider, reason);
                ProviderResponse { completion: Completion::default(), error: Some(error) }
            }
            Err(_) => {
                // The provider may bill for a response that never arrived, so charge the maximum.
                let token_count = tokens.estimated_input + tokens.max_output;
                let reason = format!("no response within {} s", timeout.as_secs());
                let error = PlannerError::new(PlannerErrorKind::Model, reason);
                ProviderResponse { completion: Completion { text: String::new(), token_count }, error: Some(error) }
            }
        }
    }

    async fn send_with_retries(
        &self,
        request: &LlmRequest,
        max_output_tokens: u64,
        deadline: Instant,
    ) -> genai::Result<ChatResponse> {
        let chat_request = ChatRequest::from_user(request.user_prompt.as_str()).with_system(&request.system_prompt);
        let options = ChatOptions::default()
            .with_response_format(JsonSpec::new("answer", request.schema.clone()))
            .with_max_tokens(max_output_tokens.try_into().unwrap_or(u32::MAX))
            .with_normalize_reasoning_content(true)
            .with_capture_raw_body(true);
        let mut attempt_number = 1;
        loop {
            let result = self.client.exec_chat(self.build_service_target(), chat_request.clone(), Some(&options)).await;
            let retry_delay = result.as_ref().err().and_then(|error| compute_retry_delay(error, attempt_number));
            match retry_delay {
                Some(delay) if attempt_number < MAX_ATTEMPTS && delay < deadline - Instant::now() => sleep(delay).await,
                _ => return result,
            }
            attempt_number += 1;
        }
    }

    fn build_service_target(&self) -> ServiceTarget {
        let (adapter_kind, default_base_url) = match self.config.provider {
            ModelProvider::OpenAi => (AdapterKind::OpenAI, OPENAI_BASE_URL),
            ModelProvider::Anthropic => (AdapterKind::Anthropic, ANTHROPIC_BASE_URL),
        };
        let base_url = self.endpoint.url.as_ref().map_or_else(|| default_base_url.into(), normalize_base_url);
        ServiceTarget {
            endpoint: resolver::Endpoint::from_owned(base_url),
            auth: AuthData::from_single(self.endpoint.api_key.as_deref().map_or("none", String::as_str)),
            model: ModelIden::new(adapter_kind, self.config.model.as_str()),
        }
    }

    /// Describes `error` without genai's own message, which includes the URL and the body. Either can contain a key.
    fn format_provider_error(&self, error: genai::Error) -> String {
        match error {
            genai::Error::WebModelCall {
                webc_error: webc::Error::ResponseFailedStatus { status, body, .. }, ..
            } => self.format_status_error(status, &body),
            genai::Error::WebModelCall { webc_error: webc::Error::Reqwest(error), .. } => {
                format!("{:#}", eyre::Report::new(error.without_url()))
            }
            _ => "the response is not in this provider's format; check the provider and its URL".into(),
        }
    }

    fn format_status_error(&self, status: StatusCode, body: &str) -> String {
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        let mut message = body["error"]["message"].as_str().unwrap_or_default().to_owned();
        if let Some(api_key) = &self.endpoint.api_key {
            message = message.replace(api_key.as_str(), "(redacted)");
        }
        match status {
            StatusCode::UNAUTHORIZED => "the API key was rejected (HTTP 401); check it in .env".into(),
            StatusCode::TOO_MANY_REQUESTS => format!("rate-limited. {message}"),
            _ => format!("HTTP {}. {message}", status.as_u16()),
        }
    }
}

/// Converts a bare host, a base URL or a full request URL to a base URL with a trailing slash.
///
/// Local servers print the first form at startup, and providers' documentation uses the other two.
fn normalize_base_url(url: &Url) -> String {
    let base_path = match url.path().trim_end_matches('/') {
        "" => "/v1",
        path => path.trim_end_matches("/chat/completions").trim_end_matches("/messages"),
    };
    let mut base_url = url.clone();
    base_url.set_path(&format!("{base_path}/"));
    base_url.into()
}

/// Returns the delay before the next attempt, or `None` if a retry cannot succeed or could be billed twice.
fn compute_retry_delay(error: &genai::Error, attempt_number: u32) -> Option<Duration> {
    let is_transient = match error {
        genai::Error::WebModelCall { webc_error: webc::Error::Reqwest(error), .. } => error.is_connect(),
        _ => error.status().is_some_and(|status| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS),
    };
    if !is_transient {
        return None;
    }
    Some(parse_retry_after(error).unwrap_or(BASE_RETRY_DELAY * attempt_number.pow(2)))
}

fn parse_retry_after(error: &genai::Error) -> Option<Duration> {
    let seconds = error.headers()?.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

/// Extracts the output and its cost, and detects a refused, truncated or oversize response.
fn parse_chat_response(response: &ChatResponse, estimated_input_tokens: u64) -> ProviderResponse {
    let refusal = find_refusal(response);
    let text = refusal.map_or_else(|| response.texts().concat(), str::to_owned);
    let token_count = match response.usage.total_tokens.map(u64::try_from) {
        Some(Ok(reported_count @ 1..)) => reported_count,
        _ => estimated_input_tokens + estimate_tokens(&text),
    };

    let failure_reason = if refusal.is_some() || matches!(response.stop_reason, Some(StopReason::ContentFilter(_))) {
        Some("the request was refused".into())
    } else if matches!(response.stop_reason, Some(StopReason::MaxTokens(_))) {
        Some("the response was truncated at the output token limit".into())
    } else if text.len() > MAX_RESPONSE_BYTES {
        Some(format!("the response exceeds {MAX_RESPONSE_KIBIBYTES} KiB"))
    } else {
        None
    };
    let text = text[..text.floor_char_boundary(MAX_RESPONSE_BYTES)].trim().into();
    ProviderResponse {
        completion: Completion { text, token_count },
        error: failure_reason.map(|reason| PlannerError::new(PlannerErrorKind::Model, reason)),
    }
}

/// Returns OpenAI's `refusal` field from the raw body, if it is not empty.
fn find_refusal(response: &ChatResponse) -> Option<&str> {
    let body = response.captured_raw_body.as_ref()?;
    body["choices"][0]["message"]["refusal"].as_str().filter(|refusal| !refusal.is_empty())
}
