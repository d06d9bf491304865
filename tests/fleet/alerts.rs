//! Delivery of alerts to a webhook, and heartbeats.

use std::{
    fs, future,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use belay_core::{
    account::HaltReason,
    local::{USDC, WETH},
};
use belay_strategy::directory::StrategyDirectory;
use rust_decimal::dec;
use serde_json::Value;
use tokio::net::TcpListener;

use super::arguments::build_fleet_arguments;
use crate::support::*;

/// A secret in the webhook's URL, which must not appear in logs.
const WEBHOOK_TOKEN: &str = "SECRET";
/// A field of the configured body template, which each request must contain.
const CHAT_ID: u32 = 7;

#[derive(Clone, Copy, Default, PartialEq)]
enum WebhookMode {
    #[default]
    Accept,
    ReturnError,
    NeverRespond,
}

#[derive(Default)]
struct AlertServerState {
    webhook_mode: WebhookMode,
    webhook_request_count: usize,
    accepted_alerts: Vec<String>,
    heartbeat_count: usize,
}

/// A mock of a chat service's webhook and of a heartbeat monitor.
#[derive(Clone)]
struct MockAlertServer {
    url: String,
    state: Arc<Mutex<AlertServerState>>,
}

impl MockAlertServer {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let router = Router::new()
            .route(&format!("/hook/{WEBHOOK_TOKEN}"), post(handle_webhook))
            .route("/ping", get(handle_heartbeat))
            .with_state(server.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    /// Replaces the settings of `strategy` with ones that use this server.
    fn configure_strategy(&self, strategy: &TestStrategy) {
        let url = &self.url;
        let settings = format!(
            r#"version = 1
[alerts]
webhook_url = '{url}/hook/{WEBHOOK_TOKEN}'
heartbeat_url = '{url}/ping'
webhook_body = '{{"chat_id": {CHAT_ID}, "text": "{{message}}"}}'
"#
        );
        fs::write(strategy.get_path().join("settings.toml"), settings).unwrap();
    }

    fn set_webhook_mode(&self, mode: WebhookMode) {
        self.state.lock().unwrap().webhook_mode = mode;
    }

    fn count_webhook_requests(&self) -> usize {
        self.state.lock().unwrap().webhook_request_count
    }

    fn count_heartbeats(&self) -> usize {
        self.state.lock().unwrap().heartbeat_count
    }

    /// Returns how many accepted alerts contain `fragment`.
    fn count_alerts(&self, fragment: &str) -> usize {
        self.state.lock().unwrap().accepted_alerts.iter().filter(|alert| alert.contains(fragment)).count()
    }

    /// Returns the mode that applies to the request.
    fn record_webhook_request(&self, body: &Value) -> WebhookMode {
        let mut state = self.state.lock().unwrap();
        state.webhook_request_count += 1;
        if state.webhook_mode == WebhookMode::Accept && body["chat_id"] == CHAT_ID {
            state.accepted_alerts.push(body["text"].as_str().unwrap().into());
        }
        state.webhook_mode
    }
}

async fn handle_webhook(State(server): State<MockAlertServer>, Json(body): Json<Value>) -> StatusCode {
    match server.record_webhook_request(&body) {
        WebhookMode::Accept => StatusCode::OK,
        WebhookMode::ReturnError => StatusCode::INTERNAL_SERVER_ERROR,
        WebhookMode::NeverRespond => future::pending().await,
    }
}

async fn handle_heartbeat(State(server): State<MockAlertServer>) {
    server.state.lock().unwrap().heartbeat_count += 1;
}

#[tokio::test]
async fn enforces_halt_while_webhook_fails_and_delivers_alert_later() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, "trade my $10,000 toward $15,000, but stop at $9,800").await;
    let account = strategy.read_account_address();
    let server = MockAlertServer::start().await;
    server.configure_strategy(&strategy);
    server.set_webhook_mode(WebhookMode::NeverRespond);
    let agent = strategy.start_agent().await;
    strategy.buy_weth("900 USDC").await;
    wait_until("a heartbeat", async || server.count_heartbeats() > 0).await;

    devnet.market().set_price(dec!(1500)).await.unwrap();
    wait_until("a webhook request", async || server.count_webhook_requests() > 0).await;
    let is_halted = async || devnet.read_account_state(account).await.halt == Some(HaltReason::RiskThreshold);
    wait_until("the on-chain halt", is_halted).await;
    wait_until("the exit", async || devnet.read_token_balance(WETH, account).await.is_zero()).await;
    let balance_after_exit = devnet.read_token_balance(USDC, account).await;
    strategy.run_command(&["propose", "buy", "WETH", "--size", "100 USDC"]).await.assert_failure(3, &[]);
    agent.stop_with_signal(Signal::KILL).await;

    server.set_webhook_mode(WebhookMode::ReturnError);
    let mut agent = strategy.start_agent().await;
    assert!(agent.wait_for_line("alert delivery to the webhook failed").await.contains("500"));
    strategy.wait_for_state("restricted").await;

    server.set_webhook_mode(WebhookMode::Accept);
    wait_until("the halt alert", async || server.count_alerts("halted") > 0).await;
    let output = agent.stop_with_signal(Signal::TERM).await.assert_success();
    assert!(!output.stderr.contains(WEBHOOK_TOKEN), "{}", output.stderr);
    assert_eq!(server.count_alerts("halted"), 1);
    assert_eq!(devnet.read_token_balance(USDC, account).await, balance_after_exit);
}

#[tokio::test]
async fn delivers_alert_raised_while_agent_was_stopped_exactly_once() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let server = MockAlertServer::start().await;
    server.configure_strategy(&strategy);
    let count_approval_alerts = || server.count_alerts("approval waiting");
    for expected_count in 1..=2 {
        let output = strategy.run_command(&["propose", "buy", "WETH", "--size", "1500 USDC", "--json"]).await;
        let escalated_decision = output.assert_failure(3, &[]).parse_json();
        strategy.run_json_command(&["deny", escalated_decision["id"].as_str().unwrap()]).await;

        let agent = strategy.start_agent().await;
        wait_until("the approval alert", async || count_approval_alerts() >= expected_count).await;
        agent.stop_with_signal(Signal::TERM).await.assert_success();
        assert_eq!(count_approval_alerts(), expected_count);
    }
}

#[tokio::test]
async fn withholds_shared_heartbeat_until_every_strategy_runs() {
    let devnet = start_devnet().await;
    let fleet = [
        TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await,
        TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await,
    ];
    let server = MockAlertServer::start().await;
    for strategy in &fleet {
        server.configure_strategy(strategy);
    }
    let agent_lock = StrategyDirectory::new(fleet[1].get_path()).try_lock().unwrap().unwrap();
    let mut agent = fleet[0].spawn_command(&build_fleet_arguments(&["run"], &fleet));
    agent.wait_for_line("the agent is running").await;
    agent.wait_for_line("will be tried again").await;
    assert_eq!(server.count_heartbeats(), 0);

    drop(agent_lock);
    wait_until("a heartbeat", async || server.count_heartbeats() > 0).await;
}
