//! The agent's life cycle: trading, approvals, halts, renewals and the operator's commands.

use belay_core::{
    Seconds,
    account::HaltReason,
    local::{ETH_USD_FEED, USDC, WETH},
};
use belay_mandate::EXAMPLE_INSTRUCTION;
use rust_decimal::{Decimal, dec};

use crate::support::*;

#[tokio::test]
async fn trades_example_mandate_then_halts_at_risk_threshold() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, &[EXAMPLE_INSTRUCTION]).await;
    let account = strategy.read_account_address();
    let read_balance = async |token| devnet.read_token_balance(token, account).await;
    let agent = strategy.start_agent().await;
    wait_until("half of the capital to be in WETH", async || read_balance(USDC).await < dec!(5.01)).await;
    assert!(read_balance(WETH).await > dec!(0.00199));
    assert_eq!(strategy.read_state().await, "active");

    devnet.market().set_price(dec!(1000)).await.unwrap();
    wait_until("a rebalancing purchase", async || read_balance(USDC).await < dec!(3.6)).await;

    devnet.market().set_price(dec!(300)).await.unwrap();
    let is_halted = async || devnet.read_account_state(account).await.halt == Some(HaltReason::RiskThreshold);
    wait_until("the risk threshold halt", is_halted).await;
    wait_until("the protective exit", async || read_balance(WETH).await.is_zero()).await;
    assert_eq!(strategy.read_state().await, "restricted");
    strategy.run_command(&["resume", "--yes"]).await.assert_failure(1, &[]);

    agent.stop_with_signal(Signal::TERM).await.assert_success();
    strategy.assert_journal_verifies().await;
}

#[tokio::test]
async fn executes_operator_commands_without_running_agent() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let account = strategy.read_account_address();
    assert_eq!(strategy.read_state().await, "authorised");
    strategy.buy_weth("$0.5k").await;
    strategy.run_command(&["propose", "buy", "WETH", "--size", "500"]).await.assert_failure(2, &["its unit"]);

    assert_eq!(strategy.run_json_command(&["pause"]).await["state"], "paused");
    assert_eq!(strategy.propose_unexecuted_buy("500 USDC").await["verdict"], "hold");
    strategy.run_json_command(&["resume"]).await;

    let escalated_decision = strategy.propose_unexecuted_buy("1500 USDC").await;
    let decision_id = escalated_decision["id"].as_str().unwrap();
    assert_eq!(strategy.run_json_command(&["approve", decision_id]).await["outcome"], "committed");
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(8000));

    assert_eq!(strategy.run_json_command(&["settle"]).await["state"], "settling");
    assert_eq!(devnet.read_token_balance(WETH, account).await, Decimal::ZERO);

    strategy.run_json_command(&["revoke"]).await;
    assert_eq!(strategy.propose_unexecuted_buy("500 USDC").await["verdict"], "reject");
    assert_eq!(devnet.read_account_state(account).await.trade_nonce, 3);
    strategy.assert_journal_verifies().await;
}

#[tokio::test]
async fn keeps_pending_approvals_across_restart() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let agent = strategy.start_agent().await;
    let decision_to_approve = strategy.propose_unexecuted_buy("1500 USDC").await;
    let decision_to_deny = strategy.propose_unexecuted_buy("1900 USDC").await;
    assert_eq!(decision_to_approve["verdict"], "escalate");
    assert_eq!(decision_to_approve["outcome"], "awaiting_approval");
    agent.stop_with_signal(Signal::KILL).await;

    let _agent = strategy.start_agent().await;
    let approved_id = decision_to_approve["id"].as_str().unwrap();
    let denied_id = decision_to_deny["id"].as_str().unwrap();
    let denial_note = "the order is too large";
    strategy.run_json_command(&["deny", denied_id, "--note", denial_note]).await;
    strategy.run_json_command(&["approve", approved_id]).await;
    strategy.run_command(&["approve", denied_id, "--yes"]).await.assert_failure(2, &["not waiting"]);
    assert_eq!(devnet.read_token_balance(USDC, strategy.read_account_address()).await, dec!(8500));

    let explanation = strategy.run_command(&["explain", denied_id]).await.assert_success().stdout;
    assert_contains(&explanation, denial_note);
}

#[tokio::test]
async fn recovers_from_stale_feed_but_requires_resume_after_probing_halt() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let account = strategy.read_account_address();
    let mut agent = strategy.start_agent().await;
    devnet.market().make_feed_stale(ETH_USD_FEED, Seconds::from_hours(2)).await.unwrap();
    agent.wait_for_line("active -> restricted").await;
    let held_decision = strategy.propose_unexecuted_buy("500 USDC").await;
    assert_contains(held_decision["summary"].as_str().unwrap(), "WETH");
    devnet.market().set_price(dec!(2500)).await.unwrap();
    agent.wait_for_line("restricted -> active").await;

    for _ in 0..3 {
        assert_eq!(strategy.propose_unexecuted_buy("5000 USDC").await["verdict"], "reject");
    }
    let is_halted = async || devnet.read_account_state(account).await.halt == Some(HaltReason::Probing);
    wait_until("the probing halt", is_halted).await;
    strategy.run_json_command(&["resume"]).await;
    strategy.buy_weth("500 USDC").await;
    assert_eq!(devnet.read_account_state(account).await.halt, None);
}

#[tokio::test]
async fn applies_edited_mandate_after_authorisation_without_restart() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let _agent = strategy.start_agent().await;
    strategy.replace_in_file("mandate.toml", r#"order_cap = "20%""#, r#"order_cap = "4%""#);
    strategy.replace_in_file("mandate.toml", r#"autonomous_order = "10%""#, r#"autonomous_order = "4%""#);
    strategy.buy_weth("500 USDC").await;
    assert!(strategy.run_json_command(&["status"]).await["draft"].is_string());

    strategy.run_json_command(&["authorise"]).await;
    assert_eq!(strategy.propose_unexecuted_buy("500 USDC").await["verdict"], "reject");
    strategy.buy_weth("300 USDC").await;
}

#[tokio::test]
async fn does_not_count_withdrawal_as_loss() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let _agent = strategy.start_agent().await;
    strategy.buy_weth("1000 USDC").await;
    strategy.run_json_command(&["withdraw", "3000"]).await;
    strategy.buy_weth("500 USDC").await;

    let account_state = devnet.read_account_state(strategy.read_account_address()).await;
    assert_eq!(account_state.halt, None);
    assert_eq!(account_state.thresholds.risk_threshold.to_decimal(USDC_DECIMALS).round(), dec!(5950));
    assert_eq!(strategy.read_state().await, "active");
}

#[tokio::test]
async fn keeps_position_and_stop_loss_across_thirty_days_of_renewals() {
    const RENEWAL_COUNT: u32 = 32;
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let account = strategy.read_account_address();
    let _agent = strategy.start_agent().await;
    strategy.run_json_command(&["propose", "buy", "WETH", "--size", "1000 USDC", "--stop-loss", "2300"]).await;
    let initial_balance = devnet.read_token_balance(WETH, account).await;
    assert!(initial_balance > Decimal::ZERO);

    for _ in 0..RENEWAL_COUNT {
        devnet.market().advance_time(Seconds::from_hours(23)).await.unwrap();
        strategy.run_json_command(&["authorise"]).await;
    }
    assert_eq!(devnet.read_account_state(account).await.grant, RENEWAL_COUNT + 1);
    assert_eq!(devnet.read_token_balance(WETH, account).await, initial_balance);

    devnet.market().set_price(dec!(2290)).await.unwrap();
    wait_until("the stop-loss exit", async || devnet.read_token_balance(WETH, account).await.is_zero()).await;
}

#[tokio::test]
async fn reports_missing_prerequisites_and_rejects_second_agent() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    strategy.run_command(&["run"]).await.assert_failure(2, &["belay init"]);
    strategy.run_json_command(&["init", DEFAULT_INSTRUCTION, "--planner", "manual"]).await;
    assert_eq!(strategy.read_state().await, "draft");
    strategy.run_command(&["run"]).await.assert_failure(2, &["belay deploy"]);
    strategy.run_json_command(&["deploy"]).await;
    strategy.run_command(&["run"]).await.assert_failure(2, &["belay authorise"]);
    strategy.run_json_command(&["fund"]).await;
    strategy.run_json_command(&["authorise"]).await;
    strategy.run_command(&["run", "--rpc-url", UNREACHABLE_URL]).await.assert_failure(1, &["127.0.0.1"]);

    let agent = strategy.start_agent().await;
    strategy.run_command(&["run"]).await.assert_failure(1, &["already running"]);
    agent.stop_with_signal(Signal::TERM).await.assert_success();
    assert_eq!(strategy.read_state().await, "authorised");
}
