//! The `shadow` level: paper portfolios that trade on a live chain's quotes.

use belay_core::{Seconds, local::WETH};
use rust_decimal::{Decimal, dec};
use serde_json::Value;

use crate::{
    planners::mcp::{build_propose_call, run_mcp_session},
    support::*,
};

/// The planner's paper journal, relative to the strategy directory.
pub const PLANNER_DIRECTORY: &str = "shadow";
/// The baseline's paper journal, relative to the strategy directory.
const BASELINE_DIRECTORY: &str = "shadow/baseline";

/// Returns the balance of `symbol` that `belay status` reports, which is a paper balance at `shadow`.
pub async fn read_reported_balance(strategy: &TestStrategy, symbol: &str) -> Decimal {
    strategy.run_json_command(&["status"]).await["balances"][symbol].as_str().unwrap().parse().unwrap()
}

/// Runs `belay verify` on the paper journal in `directory`, and returns its report.
pub async fn verify_paper_journal(strategy: &TestStrategy, directory: &str) -> Value {
    strategy.run_json_command(&["-C", directory, "verify"]).await
}

async fn wait_for_paper_trade(strategy: &TestStrategy, directory: &str) {
    wait_until(&format!("a committed trade in {directory}"), async || {
        // `log` fails until the agent has created the journal.
        let output = strategy.run_command(&["-C", directory, "log", "-n", "999"]).await;
        output.exit_code == Some(0) && output.stdout.contains("committed")
    })
    .await;
}

async fn create_shadow_strategy(devnet: &Devnet, init_arguments: &[&str]) -> TestStrategy {
    let strategy = TestStrategy::from_devnet(devnet);
    strategy.run_json_command(&[&["init", "--level", "shadow"], init_arguments].concat()).await;
    strategy
}

/// Buys WETH for 1,500 USDC as the MCP client `scout`. An order of that size needs approval, which is simulated.
async fn buy_weth_over_mcp(strategy: &TestStrategy, request_id: &str) {
    let session = run_mcp_session(strategy, "scout", &[build_propose_call(request_id, "1500 USDC")]).await;
    assert_eq!(session["results"][0]["structuredContent"]["outcome"], "committed", "{session}");
}

#[tokio::test]
async fn resumes_paper_run_after_sigkill_and_restarts_it_after_mandate_edit() {
    let devnet = start_devnet().await;
    let strategy = create_shadow_strategy(&devnet, &[DEFAULT_INSTRUCTION]).await;
    let agent = strategy.start_agent().await;
    wait_until("the first trade", async || !read_reported_balance(&strategy, "WETH").await.is_zero()).await;
    agent.stop_with_signal(Signal::KILL).await;

    let agent = strategy.start_agent().await;
    wait_until("a WETH weight of 50%", async || read_reported_balance(&strategy, "USDC").await < dec!(5050)).await;
    wait_for_paper_trade(&strategy, BASELINE_DIRECTORY).await;
    let status = strategy.run_json_command(&["status"]).await;
    assert_eq!(status["on_paper"], true);
    assert_eq!(status["level"], "shadow");
    assert_eq!(status["account"], Value::Null);
    let equity: Decimal = status["equity"].as_str().unwrap().parse().unwrap();
    assert!(equity < dec!(9999), "equity {equity} does not reflect the pool's fee");
    assert!(equity > dec!(9980), "equity {equity} reflects more than one purchase of the position");

    let explanation = strategy.run_command(&["explain", "1"]).await.assert_success();
    assert!(explanation.stderr.contains("paper"), "{}", explanation.stderr);
    strategy.run_command(&["export", "--format", "statement"]).await.assert_failure(2, &["on paper"]);
    strategy.run_command(&["demote"]).await.assert_failure(2, &["at `shadow`"]);
    strategy.run_json_command(&["pause"]).await;
    assert_eq!(strategy.run_json_command(&["resume"]).await["state"], "active");

    // The paper session is renewed automatically after it expires.
    devnet.market().advance_time(Seconds::DAY * 2).await.unwrap();
    wait_until("the session to expire", async || {
        strategy.run_json_command(&["log"]).await.to_string().contains("expired")
    })
    .await;
    strategy.wait_for_state("active").await;
    devnet.market().set_price(dec!(1500)).await.unwrap();
    wait_until("the exit at the risk threshold", async || read_reported_balance(&strategy, "WETH").await.is_zero())
        .await;
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    strategy.replace_in_file("mandate.toml", "8500", "5000");
    let ladder = strategy.run_command(&["ladder"]).await.assert_success().stdout;
    assert!(ladder.contains("no record on paper"), "{ladder}");
    let _agent = strategy.start_agent().await;
    wait_until("a new paper run", async || read_reported_balance(&strategy, "WETH").await > dec!(3)).await;
    let verification = strategy.run_json_command(&["verify"]).await;
    assert_eq!(verification["ok"], true);
    assert_eq!(verification["chain"]["on_paper"], true);
    assert_eq!(verify_paper_journal(&strategy, BASELINE_DIRECTORY).await["ok"], true);
    assert!(!strategy.get_path().join("journal.sqlite").exists());
    assert!(!strategy.get_path().join("keys").exists());
}

#[tokio::test]
async fn supplies_and_withdraws_on_paper_without_running_agent() {
    let devnet = start_lending_devnet().await;
    let strategy = create_shadow_strategy(&devnet, &["earn yield on my 5,000 USDC", "--planner", "manual"]).await;
    for market in ["aUSDC", "vUSDC"] {
        let supply = strategy.run_json_command(&["propose", "buy", market, "--size", "1000 USDC"]).await;
        assert_eq!(supply["outcome"], "committed", "{market}");
        assert_eq!(supply["on_paper"], true, "{market}");
        assert!(read_reported_balance(&strategy, "USDC").await < dec!(4001), "{market}");

        let withdrawal = strategy.run_json_command(&["propose", "sell", market, "--size", "all"]).await;
        assert_eq!(withdrawal["outcome"], "committed", "{market}");
        assert!(read_reported_balance(&strategy, "USDC").await > dec!(4999.99), "{market}");
    }
}

#[tokio::test]
async fn executes_mcp_proposals_on_paper_before_grant_and_after_demotion() {
    let devnet = start_devnet().await;
    let strategy = create_shadow_strategy(&devnet, &[DEFAULT_INSTRUCTION, "--planner", "manual"]).await;
    strategy.replace_in_file("mandate.toml", "mcp_identities = []", r#"mcp_identities = ["scout"]"#);
    let agent = strategy.start_agent().await;
    buy_weth_over_mcp(&strategy, "first").await;
    assert_eq!(read_reported_balance(&strategy, "USDC").await, dec!(8500));
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    strategy.replace_in_file("mandate.toml", r#"level = "shadow""#, r#"level = "approved""#);
    strategy.deploy_and_authorise().await;
    strategy.run_json_command(&["demote"]).await;
    let mut agent = strategy.start_agent().await;
    agent.wait_for_line("starting a new paper run").await;
    buy_weth_over_mcp(&strategy, "second").await;
    assert_eq!(devnet.read_account_state(strategy.read_account_address()).await.trade_nonce, 0);
}

#[tokio::test]
async fn keeps_on_chain_exits_and_moves_planner_to_paper_after_demotion() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, &[DEFAULT_INSTRUCTION]).await;
    let account = strategy.read_account_address();
    let _agent = strategy.start_agent().await;
    wait_until("a WETH weight of 50%", async || devnet.read_token_balance(WETH, account).await > dec!(1.99)).await;
    assert!(!strategy.get_path().join(PLANNER_DIRECTORY).exists());

    assert_eq!(strategy.run_json_command(&["demote", "shadow"]).await["enforced_on_chain"], true);
    let trade_nonce_at_demotion = devnet.read_account_state(account).await.trade_nonce;
    strategy.run_command(&["propose", "buy", "WETH", "--size", "10 USDC"]).await.assert_failure(3, &[]);
    wait_for_paper_trade(&strategy, PLANNER_DIRECTORY).await;
    wait_for_paper_trade(&strategy, BASELINE_DIRECTORY).await;
    assert_eq!(devnet.read_account_state(account).await.trade_nonce, trade_nonce_at_demotion);
    assert!(strategy.run_json_command(&["ladder"]).await["planner"].is_object());

    devnet.market().set_price(dec!(1500)).await.unwrap();
    wait_until("the on-chain exit", async || devnet.read_token_balance(WETH, account).await.is_zero()).await;
    assert_eq!(strategy.run_json_command(&["verify"]).await["chain"]["on_paper"], false);
}
