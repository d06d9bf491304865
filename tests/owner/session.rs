//! Granting, renewing, halting, resuming and revoking a session, and approving its trades.

use belay_core::{
    Amount, Bps, Seconds,
    account::HaltReason,
    local::{ENTRY_POINT_V08, ETH_USD_FEED, OWNER, USDC, WETH},
};
use belay_mandate::EXAMPLE_INSTRUCTION;
use rust_decimal::{Decimal, dec};

use super::fixtures::{
    MANUAL_INIT_ARGUMENTS, RoundedThresholds, create_strategy_with_weth, parse_decimal, read_thresholds,
};
use crate::support::*;

/// Runs `belay revoke`, and returns the number of transactions that it sent.
async fn revoke_and_count_transactions(strategy: &TestStrategy) -> usize {
    strategy.run_json_command(&["revoke"]).await["sent"].as_array().unwrap().len()
}

#[tokio::test]
async fn funds_authorises_and_revokes_example_with_default_options() {
    let devnet = start_devnet().await;
    let initial_owner_usdc = devnet.read_token_balance(USDC, OWNER).await;
    let strategy = TestStrategy::create_authorised(&devnet, &[EXAMPLE_INSTRUCTION]).await;
    let account = strategy.read_account_address();
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(10));
    assert_eq!(devnet.read_token_balance(USDC, OWNER).await, initial_owner_usdc - dec!(10));
    let grant = devnet.read_grant(account).await.unwrap();
    assert_eq!(devnet.read_gas_deposit(ENTRY_POINT_V08, account).await, grant.gas_budget.to_decimal(ETHER_DECIMALS));
    assert!(devnet.read_ether_balance(strategy.read_relay_address()).await > Decimal::ZERO);
    assert_eq!(grant.expiry - grant.start, Seconds::DAY);
    let thresholds = read_thresholds(&devnet, account).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 10, goal: 100, risk_threshold: 5 });

    let agent = strategy.spawn_command(&["run"]);
    wait_until("a purchase of WETH", async || devnet.read_token_balance(WETH, account).await > Decimal::ZERO).await;
    assert_eq!(revoke_and_count_transactions(&strategy).await, 1);
    let revoked_state = devnet.read_account_state(account).await;
    assert!(revoked_state.revoked);
    drop(agent);

    assert_eq!(revoke_and_count_transactions(&strategy).await, 0);
    strategy.run_command(&["propose", "sell", "WETH", "--size", "all"]).await.assert_failure(3, &[]);
    assert_eq!(devnet.read_account_state(account).await.trade_nonce, revoked_state.trade_nonce);
}

#[tokio::test]
async fn reports_same_loss_bound_before_and_after_grant() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    strategy.run_json_command(&["init", EXAMPLE_INSTRUCTION]).await;
    strategy.run_json_command(&["deploy"]).await;
    strategy.run_json_command(&["fund", "30"]).await;

    let output = strategy.run_command(&["authorise", "--yes", "--json"]).await.assert_success();
    for fragment in ["not the mandate's 10 USDC", "take ", "added later", "relay key's 0.0006 ETH", "expose   18 USDC"]
    {
        assert_contains(&output.stderr, fragment);
    }
    let status = strategy.run_json_command(&["status"]).await;
    assert_eq!(output.parse_json()["worst_case_loss"], status["worst_case_loss"].as_str().unwrap());
    let thresholds = read_thresholds(&devnet, strategy.read_account_address()).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 30, goal: 300, risk_threshold: 15 });
}

#[tokio::test]
async fn flags_loosened_limits_and_rotates_key_on_renewal() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_weth(&devnet).await;
    let account = strategy.read_account_address();
    let mut agent = strategy.spawn_command(&["run"]);
    let first_grant = devnet.read_grant(account).await.unwrap();
    strategy.run_json_command(&["fund", "1000"]).await;
    strategy.replace_in_file("mandate.toml", r#"order_cap = "20%""#, r#"order_cap = "25%""#);
    strategy.replace_in_file("mandate.toml", r#"loss_budget = "1%""#, r#"loss_budget = "0.5%""#);
    let summary = strategy.run_command(&["authorise", "--yes"]).await.assert_success().stderr;
    assert_contains(&summary, "order_cap: 20% -> 25%  (LOOSENS)\n");
    assert_contains(&summary, "1% -> 0.5%\n");

    let second_grant = devnet.read_grant(account).await.unwrap();
    assert_eq!(second_grant.number, 2);
    assert_eq!(second_grant.order_cap, Bps::from_percent(25));
    assert_ne!(second_grant.key, first_grant.key);
    let thresholds = read_thresholds(&devnet, account).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 2000, goal: 4000, risk_threshold: 1600 });

    strategy.wait_for_state("active").await;
    strategy.buy_weth("150 USDC").await;
    assert_eq!(devnet.read_account_state(account).await.trade_nonce, 2);
    assert_eq!(agent.read_output().exit_code, None, "the agent must adopt the grant without a restart");
}

#[tokio::test]
async fn grants_no_session_beyond_thresholds_or_at_shadow_level() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_weth(&devnet).await;
    strategy.replace_in_file("mandate.toml", r#""800 USDC""#, r#""990 USDC""#);
    devnet.market().set_price(dec!(2000)).await.unwrap();
    strategy.run_command(&["authorise", "--yes"]).await.assert_failure(1, &["risk threshold of 990 USDC"]);

    strategy.replace_in_file("mandate.toml", r#""2000 USDC""#, r#""1010 USDC""#);
    devnet.market().set_price(dec!(3000)).await.unwrap();
    strategy.run_command(&["authorise", "--yes"]).await.assert_failure(1, &["goal of 1010 USDC"]);

    strategy.replace_in_file("mandate.toml", r#"level = "bounded""#, r#"level = "shadow""#);
    strategy.run_json_command(&["authorise"]).await;
    let account_state = devnet.read_account_state(strategy.read_account_address()).await;
    assert_eq!(account_state.grant, 1);
    assert!(account_state.revoked);
}

#[tokio::test]
async fn exits_with_stale_feed_and_blocks_purchases_until_resume() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_weth(&devnet).await;
    let account = strategy.read_account_address();
    devnet.market().make_feed_stale(ETH_USD_FEED, Seconds::DAY).await.unwrap();
    devnet.market().set_pool_price(dec!(2000)).await.unwrap();
    strategy.run_json_command(&["exit"]).await;
    assert_eq!(devnet.read_token_balance(WETH, account).await, Decimal::ZERO);
    assert_eq!(devnet.read_token_balance(USDC, account).await.round(), dec!(980));
    assert_eq!(devnet.read_account_state(account).await.halt, Some(HaltReason::Requested));

    devnet.market().set_price(dec!(2000)).await.unwrap();
    strategy.propose_unexecuted_buy("50 USDC").await;
    let report = strategy.run_json_command(&["resume"]).await;
    assert!(parse_decimal(&report["bound_after"]["take"]) > parse_decimal(&report["bound_before"]["take"]), "{report}");
    strategy.buy_weth("50 USDC").await;
    assert!(devnet.read_token_balance(WETH, account).await > Decimal::ZERO);
}

#[tokio::test]
async fn rejects_resume_below_risk_threshold_and_clears_halt_with_new_grant() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, "trade my $1,000, but stop at $990").await;
    let account = strategy.read_account_address();
    strategy.buy_weth("100 USDC").await;
    devnet.market().set_price(dec!(2000)).await.unwrap();
    let agent = strategy.spawn_command(&["run"]);
    wait_until("the halt", async || devnet.read_account_state(account).await.halt.is_some()).await;
    wait_until("the protective exit", async || devnet.read_token_balance(WETH, account).await.is_zero()).await;
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    strategy.run_command(&["resume", "--yes"]).await.assert_failure(1, &["990 USDC"]);
    assert_eq!(devnet.read_account_state(account).await.halt, Some(HaltReason::RiskThreshold));

    strategy.replace_in_file("mandate.toml", r#""990 USDC""#, r#""900 USDC""#);
    let summary = strategy.run_command(&["authorise", "--yes"]).await.assert_success().stderr;
    assert_contains(&summary, "clears the halt");
    assert_contains(&summary, "LOOSENS");
    assert_eq!(devnet.read_account_state(account).await.halt, None);
}

#[tokio::test]
async fn executes_approved_trade_once_without_counting_unsigned_turnover() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, MANUAL_INIT_ARGUMENTS).await;
    let account = strategy.read_account_address();
    let escalated_decision = strategy.propose_unexecuted_buy("150 USDC").await;
    let decision_id = escalated_decision["id"].as_str().unwrap();

    let approved_decision = strategy.run_json_command(&["approve", decision_id]).await;
    assert_eq!(approved_decision["id"], decision_id);
    assert_eq!(approved_decision["outcome"], "committed");
    strategy.run_command(&["approve", decision_id, "--yes"]).await.assert_failure(2, &["not waiting"]);

    let account_state = devnet.read_account_state(account).await;
    assert_eq!(account_state.trade_nonce, 1);
    assert_eq!(account_state.unsigned_turnover, Amount::ZERO);
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(850));
}

#[tokio::test]
async fn does_not_execute_approved_trade_after_adverse_price_change() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, MANUAL_INIT_ARGUMENTS).await;
    strategy.propose_unexecuted_buy("150 USDC").await;
    devnet.market().set_price(dec!(2700)).await.unwrap();
    strategy.run_command(&["approve", "1", "--yes"]).await.assert_failure(3, &[]);
    assert_eq!(devnet.read_account_state(strategy.read_account_address()).await.trade_nonce, 0);
}
