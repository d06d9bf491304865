//! A model client that enforces the daily token budget, consults the response cache and records transcripts.

use std::path::PathBuf;

use belay_core::{
    Timestamp,
    failure::{PlannerError, PlannerErrorKind},
    mandate::ModelConfig,
    proposal::LlmTranscript,
};

use super::{
    budget::{TokenBudget, estimate_tokens},
    cache::ResponseCache,
    provider::{LlmEndpoint, LlmRequest, ProviderClient, ProviderResponse, RequestTokens},
};

/// Providers count a model's hidden reasoning tokens against this limit too.
const MAX_OUTPUT_TOKENS: u64 = 8192;
/// No request is sent unless the budget covers its input and this much output.
const MIN_OUTPUT_TOKENS: u64 = 256;

/// The outcome of [`LlmClient::request_completion`].
pub(super) struct LlmResponse {
    /// The complete response text, or the reason that there is none.
    pub text: Result<String, PlannerError>,
    /// The record of the request and the response. `None` if the token budget prevented the request.
    pub transcript: Option<Box<LlmTranscript>>,
}

/// A client for one model, with a timeout, bounded retries and a daily token budget.
pub struct LlmClient {
    provider: ProviderClient,
    budget: TokenBudget,
    cache: Option<ResponseCache>,
}

impl LlmClient {
    /// Creates a client that has already spent `spent_token_count` tokens in the current UTC day.
    pub fn new(config: ModelConfig, endpoint: LlmEndpoint, spent_token_count: u64) -> eyre::Result<Self> {
        let budget = TokenBudget::new(config.daily_tokens, spent_token_count);
        Ok(Self { provider: ProviderClient::new(config, endpoint)?, budget, cache: None })
    }

    /// Caches each complete response in `directory` and reuses it for identical requests, so replays are reproducible.
    pub fn with_cache_directory(self, directory: PathBuf) -> Self {
        Self { cache: Some(ResponseCache::new(directory)), ..self }
    }

    /// Returns the model's configuration.
    pub(super) fn config(&self) -> &ModelConfig {
        self.provider.config()
    }

    /// Returns the response to `request` and charges it, cached or not, to the budget of the UTC day of `now`.
    pub(super) async fn request_completion(&mut self, request: &LlmRequest, now: Timestamp) -> LlmResponse {
        self.budget.advance_day(now);

        let model = self.config().model.clone();
        let prompt = format!("{}\n{}", request.system_prompt, request.user_prompt);
        let cache_key = format!("{model}\n{prompt}\n{}", request.schema);
        let estimated_input = estimate_tokens(&cache_key);
        let available_output = self.budget.get_remaining_tokens().saturating_sub(estimated_input);
        if available_output < MIN_OUTPUT_TOKENS {
            let reason = "the rest of `daily_tokens` for this UTC day does not cover another request";
            return LlmResponse {
                text: Err(PlannerError::new(PlannerErrorKind::TokenBudget, reason)),
                transcript: None,
            };
        }

        let tokens = RequestTokens { estimated_input, max_output: available_output.min(MAX_OUTPUT_TOKENS) };
        let ProviderResponse { completion, error } = self.fetch_response(request, &cache_key, tokens).await;
        self.budget.record_usage(completion.token_count);

        let text = match error {
            Some(error) => Err(error),
            None => Ok(completion.text.clone()),
        };
        let transcript = LlmTranscript {
            model,
            prompt,
            response: completion.text,
            token_count: completion.token_count,
            ..LlmTranscript::default()
        };
        LlmResponse { text, transcript: Some(Box::new(transcript)) }
    }

    /// Returns the cached response, or sends `request` and caches the response if it is complete.
    async fn fetch_response(&self, request: &LlmRequest, cache_key: &str, tokens: RequestTokens) -> ProviderResponse {
        if let Some(cache) = &self.cache
            && let Some(completion) = cache.read_response(cache_key)
        {
            return ProviderResponse { completion, error: None };
        }
        let response = self.provider.send_request(request, tokens).await;
        if let Some(cache) = &self.cache
            && response.error.is_none()
        {
            cache.write_response(cache_key, &response.completion);
        }
        response
    }
}
