//! The console's access control, and its page in Chromium. The browser scenarios are in console/scenarios.mjs.

use std::fs;

use belay_core::{
    Seconds,
    local::{OWNER, USDC, WETH},
    record::JournalEntry,
};
use belay_journal::{Journal, RecordKind};
use reqwest::{Method, RequestBuilder, StatusCode};
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};
use tokio::process::Command;
use url::Url;

use crate::{shadow::read_reported_balance, support::*};

/// A rationale that sets `window.ran` if the page renders it as HTML.
const HTML_RATIONALE: &str = r#"<img src=x onerror="window.ran=1"><script>window.ran=1</script> &amp; "so""#;

/// A `belay console` process, which is killed on drop.
pub struct ConsoleProcess {
    _process: ChildProcess,
    /// The link with the full-access token.
    url: String,
    /// The link with the read-only token.
    read_only_url: String,
}

impl ConsoleProcess {
    /// Starts `belay console {arguments}` on a free port.
    pub async fn start(strategy: &TestStrategy, arguments: &[&str]) -> Self {
        let mut process = strategy.spawn_command(&[&["console", "--json", "--port", "0"], arguments].concat());
        let links: Value = serde_json::from_str(&process.wait_for_line("read_only_url").await).unwrap();
        Self {
            _process: process,
            url: links["url"].as_str().unwrap().into(),
            read_only_url: links["read_only_url"].as_str().unwrap().into(),
        }
    }

    /// Returns the JSON body of `path`, requested with the full-access token. Panics on an HTTP error.
    pub async fn fetch_json(&self, path: &str) -> Value {
        let response = self.build_request(Method::GET, path).bearer_auth(parse_token(&self.url)).send().await.unwrap();
        response.error_for_status().unwrap().json().await.unwrap()
    }

    /// Builds a request with no token.
    fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = Url::parse(&self.url).unwrap().join(path).unwrap();
        belay_chain::configure_http_client(&url).build().unwrap().request(method, url)
    }

    fn build_status_request(&self) -> RequestBuilder {
        self.build_request(Method::GET, "/api/strategies/0")
    }

    fn build_pause_request(&self) -> RequestBuilder {
        self.build_request(Method::POST, "/api/strategies/0/tell").json(&json!({ "action": "pause" }))
    }
}

fn parse_token(url: &str) -> &str {
    let (_, token) = url.split_once("#token=").unwrap();
    token
}

async fn fetch_status_code(request: RequestBuilder) -> StatusCode {
    request.send().await.unwrap().status()
}

/// Runs `scenario` on the page at `url`. The object `parameters` holds the values that only this scenario needs.
async fn run_browser_scenario(scenario: &str, devnet: &Devnet, url: &str, mut parameters: Value) {
    parameters["url"] = url.into();
    parameters["rpc_url"] = devnet.rpc_url().into();
    parameters["chain_id"] = devnet.rpc().chain_id().into();
    parameters["owner"] = json!(OWNER);
    let mut node = Command::new("node");
    node.arg(get_repository_root().join("tests/console/scenarios.mjs")).args([scenario, &parameters.to_string()]);
    let output = node.kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "scenario `{scenario}` failed:\n{}", String::from_utf8_lossy(&output.stderr));
}

/// Returns the equity in each holdings record that has a capital, oldest first.
fn list_recorded_equities(strategy: &TestStrategy) -> Vec<Decimal> {
    let journal = Journal::open_read_only(&strategy.get_path().join("journal.sqlite")).unwrap();
    let mut equities = Vec::new();
    for stored in journal.list_latest_records(RecordKind::Holdings, u64::MAX, 100).unwrap().into_iter().rev() {
        let JournalEntry::Holdings(holdings) = stored.record.entry else { panic!("expected a holdings record") };
        if !holdings.thresholds.capital.is_zero() {
            equities.extend(holdings.equity);
        }
    }
    equities
}

#[tokio::test]
async fn requires_valid_token_host_and_origin() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let console = ConsoleProcess::start(&strategy, &["--allow-host", "tunnel.example"]).await;
    let token = parse_token(&console.url);
    let read_only_token = parse_token(&console.read_only_url);

    for build_request in [ConsoleProcess::build_status_request, ConsoleProcess::build_pause_request] {
        assert_eq!(fetch_status_code(build_request(&console)).await, StatusCode::UNAUTHORIZED);
        let request = build_request(&console).bearer_auth(&token[1..]);
        assert_eq!(fetch_status_code(request).await, StatusCode::UNAUTHORIZED);
        let request = build_request(&console).bearer_auth(token).header("Host", "other.example");
        assert_eq!(fetch_status_code(request).await, StatusCode::FORBIDDEN);
        for origin in ["https://other.example", "http://127.0.0.1:1", "http://tunnel.example", "null"] {
            let request = build_request(&console).bearer_auth(token).header("Origin", origin);
            assert_eq!(fetch_status_code(request).await, StatusCode::FORBIDDEN, "Origin: {origin}");
        }
    }
    let read_only_status = console.build_status_request().bearer_auth(read_only_token);
    assert_eq!(fetch_status_code(read_only_status).await, StatusCode::OK);
    let read_only_pause = console.build_pause_request().bearer_auth(read_only_token);
    assert_eq!(fetch_status_code(read_only_pause).await, StatusCode::FORBIDDEN);
    let unknown_strategy = console.build_request(Method::GET, "/api/strategies/1").bearer_auth(token);
    assert_eq!(fetch_status_code(unknown_strategy).await, StatusCode::UNPROCESSABLE_ENTITY);
    assert_eq!(strategy.run_json_command(&["status"]).await["state"], "authorised");

    let tunnelled_pause = console
        .build_pause_request()
        .bearer_auth(token)
        .header("Host", "tunnel.example")
        .header("Origin", "https://tunnel.example");
    assert_eq!(fetch_status_code(tunnelled_pause).await, StatusCode::OK);
    assert_eq!(strategy.run_json_command(&["status"]).await["state"], "paused");

    let page = console.build_request(Method::GET, "/").send().await.unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'"), "{policy}");
}

#[tokio::test]
async fn reports_unreachable_node_and_accepts_pause() {
    let strategy = TestStrategy::create_manual(&start_devnet().await, DEFAULT_INSTRUCTION).await;
    let console = ConsoleProcess::start(&strategy, &["--rpc-url", UNREACHABLE_URL]).await;
    let pause_request = console.build_pause_request().bearer_auth(parse_token(&console.url));
    assert_eq!(fetch_status_code(pause_request).await, StatusCode::OK);

    let overview = console.fetch_json("/api/strategies/0").await;
    assert!(overview["status"].is_null(), "{overview}");
    assert!(overview["error"].as_str().unwrap().contains("no response"), "{overview}");
    let log = console.fetch_json("/api/strategies/0/log?scope=records").await;
    assert!(log.to_string().contains("pause requested"), "{log}");
}

#[tokio::test]
async fn rejects_uninitialised_directory_and_short_token() {
    let strategy = TestStrategy::new_offline();
    strategy.run_command(&["console", "--port", "0"]).await.assert_failure(2, &["belay init"]);
    strategy.run_json_command(&["init", "trade $100"]).await;
    fs::write(strategy.get_path().join(".env"), "BELAY_CONSOLE_TOKEN=letmein").unwrap();
    strategy.run_command(&["console", "--port", "0"]).await.assert_failure(2, &["at least 32"]);
}

#[tokio::test]
#[ignore = "needs Chromium; scripts/test runs it"]
async fn charts_equity_escapes_html_approves_and_revokes_in_chromium() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    strategy.buy_weth("500 USDC").await;
    for price in [dec!(2550), dec!(2450)] {
        devnet.market().set_price(price).await.unwrap();
        // With no agent running, the command runs an embedded agent, which records the holdings.
        strategy.run_json_command(&["resume"]).await;
    }
    strategy.run_command(&["propose", "buy", "WETH", "--size", "1200 USDC"]).await.assert_failure(3, &[]);
    strategy
        .run_command(&["propose", "buy", "WETH", "--size", "1500 USDC", "--reason", HTML_RATIONALE])
        .await
        .assert_failure(3, &[]);
    let _agent = strategy.start_agent().await;
    let equities = list_recorded_equities(&strategy);
    let equity_range = equities.iter().max().unwrap() - equities.iter().min().unwrap();
    assert!(equity_range > dec!(15), "{equities:?}");

    let console = ConsoleProcess::start(&strategy, &[]).await;
    let parameters = json!({ "equities": equities, "rationale": HTML_RATIONALE });
    run_browser_scenario("supervise", &devnet, &console.url, parameters).await;

    let account = strategy.read_account_address();
    let account_state = devnet.read_account_state(account).await;
    assert_eq!(account_state.trade_nonce, 2);
    assert_eq!(account_state.halt, None);
    assert!(account_state.revoked);
    assert_eq!(devnet.read_token_balance(WETH, account).await, Decimal::ZERO);
}

#[tokio::test]
#[ignore = "needs Chromium; scripts/test runs it"]
async fn deploys_transfers_capital_and_withdraws_in_chromium() {
    let devnet = start_devnet().await;
    let new_strategy = TestStrategy::from_devnet(&devnet);
    let other_strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    new_strategy.run_json_command(&["init", "trade $1,000", "--planner", "manual"]).await;
    let initial_owner_balance = devnet.read_token_balance(USDC, OWNER).await;
    let console = ConsoleProcess::start(&new_strategy, &[".", other_strategy.get_path().to_str().unwrap()]).await;
    run_browser_scenario("own", &devnet, &console.url, json!({})).await;

    assert!(devnet.read_account_state(new_strategy.read_account_address()).await.revoked);
    assert_eq!(devnet.read_token_balance(USDC, other_strategy.read_account_address()).await, dec!(10300));
    assert_eq!(devnet.read_token_balance(USDC, OWNER).await, initial_owner_balance - dec!(300));
    let log = other_strategy.run_command(&["log"]).await.assert_success().stdout;
    assert!(log.contains("moved 300 USDC"), "{log}");
}

#[tokio::test]
#[ignore = "needs Chromium; scripts/test runs it"]
async fn hides_controls_when_read_only_and_blocks_other_origins_in_chromium() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let console = ConsoleProcess::start(&strategy, &[]).await;
    let parameters = json!({ "token": parse_token(&console.url) });
    run_browser_scenario("audit", &devnet, &console.read_only_url, parameters).await;
    assert_eq!(strategy.run_json_command(&["status"]).await["state"], "authorised");
}

#[tokio::test]
#[ignore = "needs Chromium; scripts/test runs it"]
async fn shows_paper_evidence_promotes_and_demotes_in_chromium() {
    let mut fixture = RealMoneyFixture::init_strategy(&["trade my $1,000 toward $1,500, but stop at $800"]).await;
    let agent = fixture.strategy.start_agent().await;
    wait_until("paper trades", async || read_reported_balance(&fixture.strategy, "WETH").await > dec!(0.19)).await;
    fixture.devnet.market().advance_time(Seconds::DAY).await.unwrap();
    wait_until("the promotion criteria to be met", async || {
        fixture.strategy.run_json_command(&["ladder"]).await["ready"] == true
    })
    .await;
    agent.stop_with_signal(Signal::TERM).await.assert_success();
    let _old_devnet = fixture.restart_chain().await;
    for command in ["deploy", "fund"] {
        fixture.strategy.run_command(&fixture.build_signing_arguments(&[command])).await.assert_success();
    }

    let RealMoneyFixture { strategy, devnet, .. } = &fixture;
    let console = ConsoleProcess::start(strategy, &[]).await;
    run_browser_scenario("climb", devnet, &console.url, json!({})).await;
    assert_eq!(devnet.read_grant(strategy.read_account_address()).await.unwrap().number, 1);
    let ladder = strategy.run_json_command(&["ladder"]).await;
    assert_eq!(ladder["history"][0]["level"], "approved");
    assert_eq!(ladder["history"][1]["level"], "shadow");
}
