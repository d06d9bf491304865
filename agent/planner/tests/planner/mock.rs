//! A loopback HTTP server that mocks a model provider or a research source and records its requests.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{HeaderMap, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// A request that a [`MockServer`] received.
#[derive(Clone, Debug)]
pub struct RecordedRequest {
    /// The path and the query.
    pub path: String,
    /// The HTTP headers.
    pub headers: HeaderMap,
    /// The JSON body, or `null` if the body is not JSON.
    pub body: Value,
}

/// A running mock server. It stops with the test's runtime.
pub struct MockServer {
    /// The base URL, without a trailing slash.
    pub url: String,
    requests: Arc<Mutex<Vec<RecordedRequest>>>,
}

impl MockServer {
    /// Starts a server that calls `respond` with each request's zero-based index. On `None`, the request hangs.
    pub async fn start(respond: impl Fn(usize, &RecordedRequest) -> Option<Response> + Send + Sync + 'static) -> Self {
        let respond = Arc::new(respond);
        let requests = Arc::<Mutex<Vec<RecordedRequest>>>::default();
        let handler_requests = requests.clone();
        let handler = move |uri: Uri, headers: HeaderMap, body: String| {
            let body = serde_json::from_str(&body).unwrap_or_default();
            let request = RecordedRequest { path: uri.to_string(), headers, body };
            let mut requests = handler_requests.lock().unwrap();
            let response = respond(requests.len(), &request);
            requests.push(request);
            async move {
                match response {
                    Some(response) => response,
                    None => std::future::pending().await,
                }
            }
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        Self { url, requests }
    }

    /// Returns the requests received so far, oldest first.
    pub fn requests(&self) -> Vec<RecordedRequest> {
        self.requests.lock().unwrap().clone()
    }
}

/// Builds an OpenAI chat completion that reports a usage of 1,000 tokens.
pub fn build_openai_response(content: &str, finish_reason: &str) -> Option<Response> {
    let message = json!({ "role": "assistant", "content": content, "refusal": null });
    let body = json!({
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": "mock",
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": { "prompt_tokens": 900, "completion_tokens": 100, "total_tokens": 1000 },
    });
    Some(Json(body).into_response())
}

/// Builds a draft proposal that buys `size` of WETH and cites its price.
pub fn build_buy_draft(size: &str) -> Value {
    let strategy = json!({
        "action": "add", "asset": "WETH", "size": size, "stop_loss": null, "take_profit": null, "cited": ["WETH.price"],
    });
    json!({ "report": "The price is steady.", "alternatives": ["hold"], "strategy": strategy })
}
