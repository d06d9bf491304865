//! Deposits, withdrawals and the owner's exit.

use std::fs;

use belay_core::{
    Bps, Seconds,
    local::{AAVE_USDC, ENTRY_POINT_V08, ETH_USD_FEED, OWNER, USDC, VAULT, WETH},
};
use belay_devnet::{PauseState, SequencerState};
use rust_decimal::{Decimal, dec};

use super::fixtures::{
    MANUAL_INIT_ARGUMENTS, RoundedThresholds, create_strategy_with_weth, parse_decimal, read_thresholds,
};
use crate::support::*;

/// Creates a strategy with a capital of 1,000 USDC, of which about 100 are in each of Aave, the vault and WETH.
async fn create_strategy_with_three_positions(devnet: &Devnet) -> TestStrategy {
    let strategy = TestStrategy::create_manual(devnet, "trade and lend $1,000").await;
    for symbol in ["aUSDC", "vUSDC", "WETH"] {
        strategy.run_json_command(&["propose", "buy", symbol, "--size", "99.9 USDC"]).await;
    }
    strategy
}

#[tokio::test]
async fn deposits_only_explicit_amount_after_loss_and_scales_thresholds() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_weth(&devnet).await;
    let account = strategy.read_account_address();
    devnet.market().set_price(dec!(1250)).await.unwrap();
    strategy.run_json_command(&["fund"]).await;
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(900));
    let gas_budget = devnet.read_grant(account).await.unwrap().gas_budget.to_decimal(ETHER_DECIMALS);
    assert_eq!(devnet.read_gas_deposit(ENTRY_POINT_V08, account).await, gas_budget);

    // Equity is 950 USDC less the pool's fee, so this deposit doubles it.
    let report = strategy.run_json_command(&["fund", "$949.9750"]).await;
    assert_eq!(devnet.read_token_balance(USDC, account).await, dec!(1849.975));
    let thresholds = read_thresholds(&devnet, account).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 2000, goal: 4000, risk_threshold: 1600 });
    assert_ne!(parse_decimal(&report["bound_before"]["exposed"]), parse_decimal(&report["bound_after"]["exposed"]));
    let status = strategy.run_json_command(&["status"]).await;
    assert_eq!(status["worst_case_loss"], report["bound_after"]["take"].as_str().unwrap());
}

#[tokio::test]
async fn scales_thresholds_and_stays_active_after_partial_withdrawal() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_weth(&devnet).await;
    let account = strategy.read_account_address();
    let _agent = strategy.spawn_command(&["run"]);
    strategy.wait_for_state("active").await;
    let initial_owner_usdc = devnet.read_token_balance(USDC, OWNER).await;

    strategy.run_json_command(&["withdraw", "300 USDC"]).await;
    assert_eq!(devnet.read_token_balance(USDC, OWNER).await, initial_owner_usdc + dec!(300));
    let thresholds = read_thresholds(&devnet, account).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 700, goal: 1400, risk_threshold: 560 });

    strategy.buy_weth("50 USDC").await;
    assert_eq!(strategy.read_state().await, "active");
    assert_eq!(devnet.read_account_state(account).await.halt, None);
}

#[tokio::test]
async fn sells_positions_in_order_of_liquidity_to_cover_withdrawal() {
    let devnet = start_lending_devnet().await;
    let strategy = create_strategy_with_three_positions(&devnet).await;
    let account = strategy.read_account_address();
    let read_balance = async |token| devnet.read_token_balance(token, account).await;
    let initial_owner_usdc = devnet.read_token_balance(USDC, OWNER).await;
    let initial_weth = read_balance(WETH).await;
    let initial_vault_shares = read_balance(VAULT).await;
    devnet.market().set_utilisation(DevnetLendingMarket::Vault, Bps::ONE).await.unwrap();
    strategy.run_command(&["withdraw", "950", "--yes"]).await.assert_failure(1, &["is 50.", "short", "--in-kind"]);

    strategy.run_json_command(&["withdraw", "750"]).await;
    assert_eq!(read_balance(AAVE_USDC).await.round(), dec!(50));
    assert_eq!(read_balance(WETH).await, initial_weth);

    strategy.run_json_command(&["withdraw", "100"]).await;
    assert_eq!(read_balance(AAVE_USDC).await.round(), Decimal::ZERO);
    assert_eq!((read_balance(WETH).await / initial_weth).round_dp(1), dec!(0.5));
    assert_eq!(devnet.read_token_balance(USDC, OWNER).await, initial_owner_usdc + dec!(850));
    let surplus = read_balance(USDC).await;
    assert!(surplus < dec!(0.5), "the sales exceeded the withdrawal by {surplus} USDC");

    strategy.run_json_command(&["withdraw", "--in-kind", "vUSDC"]).await;
    assert!(devnet.read_token_balance(VAULT, OWNER).await > initial_vault_shares * dec!(0.99));
    assert_eq!(read_thresholds(&devnet, account).await.capital, 50);
}

#[tokio::test]
async fn rejects_withdrawal_that_sells_below_feed_price_or_with_stale_feed() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_weth(&devnet).await;
    devnet.market().set_pool_price(dec!(2000)).await.unwrap();
    strategy.run_command(&["withdraw", "920", "--yes"]).await.assert_failure(1, &["fair price", "belay exit"]);
    devnet.market().make_feed_stale(ETH_USD_FEED, Seconds::DAY).await.unwrap();
    strategy.run_command(&["withdraw", "920", "--yes"]).await.assert_failure(1, &["fair price"]);
    assert_eq!(devnet.read_token_balance(USDC, strategy.read_account_address()).await, dec!(900));
}

#[tokio::test]
async fn withdraws_other_assets_when_one_transfer_reverts() {
    let devnet = start_lending_devnet().await;
    let strategy = create_strategy_with_three_positions(&devnet).await;
    let account = strategy.read_account_address();
    let initial_owner_ether = devnet.read_ether_balance(OWNER).await;
    let gas_deposit = devnet.read_gas_deposit(ENTRY_POINT_V08, account).await;
    let relay_ether = devnet.read_ether_balance(strategy.read_relay_address()).await;

    devnet.market().set_pause_state(DevnetLendingMarket::Aave, PauseState::Paused).await.unwrap();
    strategy.run_command(&["withdraw", "--yes"]).await.assert_failure(1, &["the token transfer reverts"]);
    assert!(devnet.read_account_state(account).await.revoked);
    for token in [USDC, WETH, VAULT] {
        assert_eq!(devnet.read_token_balance(token, account).await, Decimal::ZERO, "token {token}");
    }
    let recovered_ether = devnet.read_ether_balance(OWNER).await - initial_owner_ether;
    assert!(recovered_ether > (gas_deposit + relay_ether) * dec!(0.99), "recovered only {recovered_ether} ETH");

    devnet.market().set_pause_state(DevnetLendingMarket::Aave, PauseState::Unpaused).await.unwrap();
    strategy.run_json_command(&["withdraw"]).await;
    assert_eq!(devnet.read_token_balance(AAVE_USDC, OWNER).await.round(), dec!(100));

    // After a full withdrawal, the next session starts from the mandate's own thresholds.
    strategy.run_json_command(&["fund"]).await;
    strategy.run_json_command(&["authorise"]).await;
    let thresholds = read_thresholds(&devnet, account).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 1000, goal: 0, risk_threshold: 800 });
}

#[tokio::test]
async fn exits_liquid_positions_and_reports_paused_market() {
    let devnet = start_lending_devnet().await;
    let strategy = create_strategy_with_three_positions(&devnet).await;
    let account = strategy.read_account_address();
    devnet.market().set_pause_state(DevnetLendingMarket::Vault, PauseState::Paused).await.unwrap();
    strategy.run_command(&["exit", "--yes"]).await.assert_failure(1, &["--in-kind vUSDC"]);
    assert_eq!(devnet.read_token_balance(USDC, account).await.round(), dec!(900));

    devnet.market().set_pause_state(DevnetLendingMarket::Vault, PauseState::Unpaused).await.unwrap();
    strategy.run_json_command(&["exit"]).await;
    assert_eq!(devnet.read_token_balance(USDC, account).await.round(), dec!(1000));
}

#[tokio::test]
async fn withdraws_and_revokes_without_valid_mandate_journal_feeds_or_keys() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_weth(&devnet).await;
    let account = strategy.read_account_address();
    let initial_owner_usdc = devnet.read_token_balance(USDC, OWNER).await;
    devnet.market().make_feed_stale(ETH_USD_FEED, Seconds::DAY).await.unwrap();
    devnet.market().set_sequencer_state(SequencerState::Down, Seconds::ZERO).await.unwrap();
    fs::write(strategy.get_path().join("mandate.toml"), "[[[").unwrap();
    fs::remove_dir_all(strategy.get_path().join("keys")).unwrap();
    strategy.run_json_command(&["withdraw", "500"]).await;
    let thresholds = read_thresholds(&devnet, account).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 500, goal: 1000, risk_threshold: 400 });

    for file_name in ["journal.sqlite", "journal.sqlite-wal"] {
        fs::write(strategy.get_path().join(file_name), "not a database").unwrap();
    }
    strategy.run_json_command(&["revoke"]).await;
    assert!(devnet.read_account_state(account).await.revoked);
    strategy.run_json_command(&["withdraw"]).await;
    assert_eq!(devnet.read_token_balance(USDC, OWNER).await, initial_owner_usdc + dec!(900));
    assert_eq!(devnet.read_token_balance(WETH, account).await, Decimal::ZERO);
    assert_eq!(devnet.read_gas_deposit(ENTRY_POINT_V08, account).await, Decimal::ZERO);
}

#[tokio::test]
async fn does_not_scale_thresholds_to_dust() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, MANUAL_INIT_ARGUMENTS).await;
    strategy.run_command(&["withdraw", "999.999991", "--yes"]).await.assert_failure(1, &["no amount"]);

    strategy.run_json_command(&["revoke"]).await;
    strategy.run_json_command(&["withdraw", "999.999991"]).await;
    strategy.run_json_command(&["fund"]).await;
    strategy.run_json_command(&["authorise"]).await;
    let thresholds = read_thresholds(&devnet, strategy.read_account_address()).await;
    assert_eq!(thresholds, RoundedThresholds { capital: 1000, goal: 2000, risk_threshold: 800 });
}
