//! Lending on Aave V3's contracts, and on an ERC-4626 vault that supplies a second Aave pool.

use std::assert_matches;

use belay_core::{
    Amount, Bps, Seconds,
    local::{AAVE_USDC, USDC, VAULT},
};
use belay_devnet::PauseState;
use rust_decimal::{Decimal, dec};
use serde_json::Value;

use crate::support::*;

const YIELD_INSTRUCTION: &str = "earn yield on my 5,000 USDC, stop at 4,900";
/// Each lending market of the devnet, with the symbol of its asset.
const MARKETS: [(&str, DevnetLendingMarket); 2] =
    [("aUSDC", DevnetLendingMarket::Aave), ("vUSDC", DevnetLendingMarket::Vault)];

/// Runs `belay propose {arguments}` and returns the decision, whatever its verdict.
async fn propose_trade(strategy: &TestStrategy, arguments: &[&str]) -> Value {
    strategy.run_command(&[&["propose", "--json"], arguments].concat()).await.parse_json()
}

/// Runs `belay propose {arguments}` and asserts that the trade commits.
async fn execute_trade(strategy: &TestStrategy, arguments: &[&str]) {
    let decision = propose_trade(strategy, arguments).await;
    assert_eq!(decision["outcome"], "committed", "{decision}");
}

#[tokio::test]
async fn accrues_interest_across_both_markets_and_leaves_no_dust() {
    for (first_symbol, second_symbol) in [("aUSDC", "vUSDC"), ("vUSDC", "aUSDC")] {
        let devnet = start_lending_devnet().await;
        let strategy = TestStrategy::create_manual(&devnet, YIELD_INSTRUCTION).await;
        let account = strategy.read_account_address();
        let read_balance = async |token| devnet.read_token_balance(token, account).await;
        execute_trade(&strategy, &["buy", first_symbol, "--size", "5000 USDC"]).await;
        assert_eq!(read_balance(USDC).await, Decimal::ZERO);

        devnet.market().advance_time(Seconds::DAY).await.unwrap();
        execute_trade(&strategy, &["buy", second_symbol, "--from", first_symbol, "--size", "all"]).await;
        devnet.market().advance_time(Seconds::DAY).await.unwrap();
        execute_trade(&strategy, &["sell", second_symbol, "--size", "all"]).await;

        assert!(read_balance(USDC).await > dec!(5000.5));
        assert!(read_balance(AAVE_USDC).await + read_balance(VAULT).await < dec!(0.001));
        strategy.assert_journal_verifies().await;
    }
}

#[tokio::test]
async fn exits_fully_utilised_market_as_liquidity_returns() {
    for (symbol, market) in MARKETS {
        let devnet = start_lending_devnet().await;
        let strategy = TestStrategy::create_manual(&devnet, "earn yield on my 50,000 USDC").await;
        let account = strategy.read_account_address();
        execute_trade(&strategy, &["buy", symbol, "--size", "50000 USDC"]).await;
        devnet.market().set_utilisation(market, Bps::ONE).await.unwrap();
        let mut agent = strategy.start_agent().await;
        agent.wait_for_line("blocked exit").await;

        devnet.market().set_utilisation(market, Bps(9_995)).await.unwrap();
        agent.wait_for_line("partly filled").await;
        let usdc_balance = devnet.read_token_balance(USDC, account).await;
        assert!(usdc_balance > Decimal::ZERO);
        assert!(usdc_balance < dec!(49_000), "expected a partial withdrawal, but received {usdc_balance} USDC");

        devnet.market().set_utilisation(market, Bps::from_percent(80)).await.unwrap();
        let is_fully_withdrawn = async || devnet.read_token_balance(USDC, account).await > dec!(49_999.9);
        wait_until("the withdrawal of the remainder", is_fully_withdrawn).await;
    }
}

#[tokio::test]
async fn executes_no_trade_while_market_is_paused() {
    for (symbol, market) in MARKETS {
        let devnet = start_lending_devnet().await;
        let strategy = TestStrategy::create_manual(&devnet, YIELD_INSTRUCTION).await;
        execute_trade(&strategy, &["buy", symbol, "--size", "2000 USDC"]).await;

        devnet.market().set_pause_state(market, PauseState::Paused).await.unwrap();
        for side in ["buy", "sell"] {
            let decision = propose_trade(&strategy, &[side, symbol, "--size", "1000 USDC"]).await;
            // A vault does not report that it is paused, so its trade passes the checks and fails in simulation.
            assert_matches!(decision["outcome"].as_str(), Some("not_submitted" | "failed"), "{decision}");
        }

        devnet.market().set_pause_state(market, PauseState::Unpaused).await.unwrap();
        execute_trade(&strategy, &["sell", symbol, "--size", "all"]).await;
        assert_eq!(devnet.read_account_state(strategy.read_account_address()).await.trade_nonce, 2);
    }
}

#[tokio::test]
async fn holds_trades_but_allows_owner_exit_when_share_price_exceeds_band() {
    /// 1,000,000 USDC.
    const DONATION: Amount = Amount(1_000_000_000_000);
    let devnet = start_lending_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, YIELD_INSTRUCTION).await;
    let account = strategy.read_account_address();
    let mut agent = strategy.start_agent().await;
    execute_trade(&strategy, &["buy", "vUSDC", "--size", "3000 USDC"]).await;

    devnet.market().donate_to_vault(DONATION).await.unwrap();
    agent.wait_for_line("no usable price").await;
    strategy.wait_for_state("restricted").await;
    for side in ["buy", "sell"] {
        assert_eq!(propose_trade(&strategy, &[side, "vUSDC", "--size", "1000 USDC"]).await["verdict"], "hold");
    }
    assert_eq!(devnet.read_account_state(account).await.halt, None);

    strategy.run_json_command(&["exit"]).await;
    assert_eq!(devnet.read_token_balance(VAULT, account).await, Decimal::ZERO);
    assert!(devnet.read_token_balance(USDC, account).await > dec!(5015));
}

#[tokio::test]
async fn combines_swaps_and_lending_in_one_mandate() {
    let devnet = start_lending_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, "trade and lend $10,000").await;
    execute_trade(&strategy, &["buy", "aUSDC", "--size", "1000 USDC"]).await;
    execute_trade(&strategy, &["buy", "WETH", "--size", "900 USDC"]).await;
    let decision = propose_trade(&strategy, &["buy", "WETH", "--from", "aUSDC", "--size", "50%"]).await;
    assert_eq!(decision["verdict"], "reject");
    assert_eq!(devnet.read_token_balance(USDC, strategy.read_account_address()).await, dec!(8100));
}

#[tokio::test]
async fn exits_market_before_utilisation_limit_in_demo() {
    let strategy = TestStrategy::new_offline();
    let output = strategy.run_command(&["demo", "--instruction", YIELD_INSTRUCTION]).await.assert_success().stdout;
    let (output_before_limit, _) = output.split_once("utilisation 96%").unwrap();
    let (_, borrowing_section) = output_before_limit.split_once("Synthetic borrowing").unwrap();
    assert_contains(borrowing_section, "the planner");
    assert_contains(borrowing_section, "committed");
    assert!(!output.contains("market-limit"), "the utilisation limit triggered a protective exit:\n{output}");
}
