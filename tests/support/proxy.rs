//! A JSON-RPC proxy on loopback that injects faults and records round trips.

use std::{
    io, mem,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use alloy::primitives::{B256, U64};
use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet, time::sleep};
use url::Url;

/// The pattern that matches every JSON-RPC method.
pub const ANY_METHOD: &str = "*";
/// The method that queries a node's logs.
pub const GET_LOGS: &str = "eth_getLogs";
/// The method that submits a transaction to a node.
pub const SEND_RAW_TRANSACTION: &str = "eth_sendRawTransaction";
/// The method that submits a user operation to a bundler.
pub const SEND_USER_OPERATION: &str = "eth_sendUserOperation";

/// What the proxy does with a matching call, in place of forwarding it unchanged.
#[derive(Clone, Debug)]
pub enum RpcFault {
    /// Forwards the request, then aborts the connection.
    DropResponse,
    /// Aborts the connection without forwarding the request.
    DropRequest,
    /// Forwards the request, and delays the response by this duration.
    Delay(Duration),
    /// Responds with HTTP 429.
    RateLimit,
    /// Forwards the call twice and returns the second response. If its result is an array, each entry is repeated.
    Duplicate,
    /// Responds with a hash without forwarding the call.
    FakeSuccess,
    /// Responds with this JSON-RPC error code and message.
    ErrorResponse(i64, String),
    /// Responds as a node this many blocks behind would, which truncates a log query without an error.
    BlockLag(u64),
    /// Rejects a log query that spans more than this many blocks.
    LogRangeLimit(u64),
}

/// A running proxy. It stops on drop.
pub struct FaultProxy {
    url: Url,
    state: Arc<ProxyState>,
    _server_task: JoinSet<io::Result<()>>,
}

struct ProxyState {
    upstream_url: String,
    http_client: reqwest::Client,
    rules: Mutex<Vec<FaultRule>>,
    round_trips: Mutex<Vec<Vec<String>>>,
    fired_fault_count: AtomicUsize,
}

#[derive(Clone)]
struct FaultRule {
    method: &'static str,
    fault: RpcFault,
    is_persistent: bool,
}

impl FaultRule {
    fn matches_call(&self, call: &Value) -> bool {
        self.method == ANY_METHOD || call["method"] == self.method
    }
}

impl FaultProxy {
    /// Starts a proxy of `upstream_url` on a free port.
    pub async fn start(upstream_url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let state = Arc::new(ProxyState {
            upstream_url: upstream_url.into(),
            http_client: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
            rules: Mutex::default(),
            round_trips: Mutex::default(),
            fired_fault_count: AtomicUsize::default(),
        });
        let router = Router::new().fallback(post(handle_request)).with_state(Arc::clone(&state));
        let mut server_task = JoinSet::new();
        server_task.spawn(axum::serve(listener, router).into_future());
        Self { url, state, _server_task: server_task }
    }

    /// Returns the proxy's URL. The proxy ignores any path or query that is appended.
    pub fn url(&self) -> Url {
        self.url.clone()
    }

    /// Applies `fault` to the next round trip that contains `method`.
    pub fn inject_fault_once(&self, method: &'static str, fault: RpcFault) {
        self.state.rules.lock().unwrap().push(FaultRule { method, fault, is_persistent: false });
    }

    /// Applies `fault` to `method` until [`Self::clear_faults`]. If two faults match a call, the later one responds.
    pub fn inject_fault(&self, method: &'static str, fault: RpcFault) {
        self.state.rules.lock().unwrap().push(FaultRule { method, fault, is_persistent: true });
    }

    /// Removes all faults, whether or not they have fired.
    pub fn clear_faults(&self) {
        self.state.rules.lock().unwrap().clear();
    }

    /// Returns how many times a fault altered a request or response since the last call, and resets the count.
    pub fn take_fired_fault_count(&self) -> usize {
        self.state.fired_fault_count.swap(0, Ordering::Relaxed)
    }

    /// Asserts that a fault has fired since the count was last taken, and resets the count.
    #[track_caller]
    pub fn assert_fault_fired(&self) {
        assert!(self.take_fired_fault_count() > 0, "no injected fault fired");
    }

    /// Returns the methods of each round trip since the last call.
    pub fn take_round_trips(&self) -> Vec<Vec<String>> {
        mem::take(&mut self.state.round_trips.lock().unwrap())
    }
}

async fn handle_request(State(state): State<Arc<ProxyState>>, Json(body): Json<Value>) -> Response {
    let calls = body.as_array().cloned().unwrap_or_else(|| vec![body.clone()]);
    let methods = calls.iter().map(|call| call["method"].as_str().unwrap().into()).collect();
    state.round_trips.lock().unwrap().push(methods);

    let rules = state.take_matching_rules(&calls);
    for rule in &rules {
        let response = match rule.fault {
            RpcFault::RateLimit => StatusCode::TOO_MANY_REQUESTS.into_response(),
            RpcFault::DropRequest => build_aborted_response(),
            _ => continue,
        };
        state.record_fired_fault();
        return response;
    }

    let mut responses = Vec::new();
    for call in calls {
        let fault = rules.iter().rfind(|rule| rule.matches_call(&call)).map(|rule| &rule.fault);
        match state.handle_call(call, fault).await {
            Ok(response) => responses.push(response),
            Err(error) => return (StatusCode::BAD_GATEWAY, error.to_string()).into_response(),
        }
    }

    for rule in &rules {
        match rule.fault {
            RpcFault::DropResponse => {
                state.record_fired_fault();
                return build_aborted_response();
            }
            RpcFault::Delay(delay) => {
                state.record_fired_fault();
                sleep(delay).await;
            }
            _ => {}
        }
    }
    let response_body = if body.is_array() { Value::Array(responses) } else { responses.remove(0) };
    Json(response_body).into_response()
}

impl ProxyState {
    /// Returns the rules that match any of `calls`, and removes those that apply only once.
    fn take_matching_rules(&self, calls: &[Value]) -> Vec<FaultRule> {
        let is_matching = |rule: &FaultRule| calls.iter().any(|call| rule.matches_call(call));
        let mut rules = self.rules.lock().unwrap();
        let matching_rules = rules.iter().filter(|rule| is_matching(rule)).cloned().collect();
        rules.retain(|rule| rule.is_persistent || !is_matching(rule));
        matching_rules
    }

    fn record_fired_fault(&self) {
        self.fired_fault_count.fetch_add(1, Ordering::Relaxed);
    }

    /// Applies the faults that concern one call of a batch, not the whole HTTP request.
    async fn handle_call(&self, call: Value, fault: Option<&RpcFault>) -> reqwest::Result<Value> {
        let response = match fault {
            Some(RpcFault::FakeSuccess) => build_result_response(&call, json!(B256::repeat_byte(1))),
            Some(RpcFault::ErrorResponse(code, message)) => build_error_response(&call, *code, message),
            Some(RpcFault::Duplicate) => {
                self.forward_call(&call).await?;
                let mut response = self.forward_call(&call).await?;
                match response.get_mut("result") {
                    // With no entry to repeat, the fault has no effect.
                    Some(Value::Array(entries)) if entries.is_empty() => return Ok(response),
                    Some(Value::Array(entries)) => entries.extend_from_within(..),
                    _ => {}
                }
                response
            }
            Some(RpcFault::BlockLag(block_count)) => {
                let head = self.fetch_block_number().await?.saturating_sub(*block_count);
                self.handle_call_at_block(call, head).await?
            }
            Some(RpcFault::LogRangeLimit(max_block_count))
                if call["method"] == GET_LOGS && self.count_queried_blocks(&call).await? > *max_block_count =>
            {
                build_error_response(&call, -32_005, &format!("block range is over the limit of {max_block_count}"))
            }
            _ => return self.forward_call(&call).await,
        };
        self.record_fired_fault();
        Ok(response)
    }

    /// Responds to `call` as a node whose latest block is `head`.
    async fn handle_call_at_block(&self, mut call: Value, head: u64) -> reqwest::Result<Value> {
        let head_tag = json!(U64::from(head));
        let is_after_head = |block_tag: &Value| parse_block_number(block_tag).is_some_and(|number| number > head);
        match call["method"].as_str().unwrap() {
            "eth_blockNumber" => return Ok(build_result_response(&call, head_tag)),
            "eth_getBlockByNumber" if is_after_head(&call["params"][0]) => {
                return Ok(build_result_response(&call, Value::Null));
            }
            GET_LOGS if is_after_head(&call["params"][0]["fromBlock"]) => {
                return Ok(build_result_response(&call, json!([])));
            }
            GET_LOGS => {
                let to_block = &mut call["params"][0]["toBlock"];
                *to_block = json!(U64::from(parse_block_number(to_block).unwrap_or(head).min(head)));
            }
            _ => {
                for param in call["params"].as_array_mut().into_iter().flatten() {
                    if *param == "latest" {
                        *param = head_tag.clone();
                    }
                }
            }
        }
        self.forward_call(&call).await
    }

    /// Returns the number of blocks in the range of the log query `call`.
    async fn count_queried_blocks(&self, call: &Value) -> reqwest::Result<u64> {
        let head = self.fetch_block_number().await?;
        let filter = &call["params"][0];
        let from_block = parse_block_number(&filter["fromBlock"]).unwrap_or(head);
        let to_block = parse_block_number(&filter["toBlock"]).unwrap_or(head);
        Ok(to_block.saturating_sub(from_block) + 1)
    }

    async fn fetch_block_number(&self) -> reqwest::Result<u64> {
        let call = json!({ "jsonrpc": "2.0", "id": 0, "method": "eth_blockNumber", "params": [] });
        let response = self.forward_call(&call).await?;
        Ok(parse_block_number(&response["result"]).unwrap())
    }

    async fn forward_call(&self, call: &Value) -> reqwest::Result<Value> {
        self.http_client.post(&self.upstream_url).json(call).send().await?.json().await
    }
}

/// Returns `None` for a named tag, such as `latest`.
fn parse_block_number(block_tag: &Value) -> Option<u64> {
    block_tag.as_str()?.parse::<U64>().ok().map(|number| number.to())
}

fn build_result_response(call: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": call["id"], "result": result })
}

fn build_error_response(call: &Value, code: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": call["id"], "error": { "code": code, "message": message } })
}

/// Builds a response whose body fails, so that the server aborts the connection.
fn build_aborted_response() -> Response {
    let chunks = [Err::<Vec<u8>, _>(io::Error::other("injected connection failure"))];
    Body::from_stream(futures::stream::iter(chunks)).into_response()
}
