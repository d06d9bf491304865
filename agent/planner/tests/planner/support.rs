//! Model clients and mock servers that several test modules use.

use axum::response::IntoResponse;
use belay_core::{
    Seconds,
    mandate::{ModelConfig, ModelProvider},
};
use belay_planner::model::{LlmClient, LlmEndpoint};

use crate::mock::{MockServer, build_buy_draft, build_openai_response};

pub const API_KEY: &str = "sk-test-0123456789";
pub const DAILY_TOKENS: u64 = 100_000;

pub fn build_model_config(provider: ModelProvider) -> ModelConfig {
    ModelConfig {
        provider,
        model: "mock".into(),
        prompt: "Be brief.".into(),
        timeout: Seconds(2),
        daily_tokens: DAILY_TOKENS,
    }
}

pub fn build_endpoint(url: &str) -> LlmEndpoint {
    LlmEndpoint { url: Some(url.parse().unwrap()), api_key: Some(API_KEY.to_owned().into()) }
}

pub fn build_client(provider: ModelProvider, url: &str, spent_token_count: u64) -> LlmClient {
    LlmClient::new(build_model_config(provider), build_endpoint(url), spent_token_count).unwrap()
}

/// Starts an OpenAI mock that always proposes to buy 100 USDC of WETH.
pub async fn start_buying_provider() -> MockServer {
    MockServer::start(|_, _| build_openai_response(&build_buy_draft("100 USDC").to_string(), "stop")).await
}

/// Starts a server that responds to every request with `body`.
pub async fn start_static_server(body: impl Into<String>) -> MockServer {
    let body = body.into();
    MockServer::start(move |_, _| Some(body.clone().into_response())).await
}
