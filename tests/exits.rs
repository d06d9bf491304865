//! Protective exits on a devnet.

use std::{fs, time::Duration};

use alloy::primitives::{Address, U64};
use belay_core::{
    Amount, Seconds,
    local::{USDC, WETH},
};
use rust_decimal::{Decimal, dec};
use serde_json::json;
use tokio::net::TcpListener;

use crate::support::*;

/// Buys 0.4 WETH at the devnet's initial price of 2,500, with a stop-loss at 2,300.
const BUY_WITH_STOP_LOSS: &[&str] = &["propose", "buy", "WETH", "--size", "1000 USDC", "--stop-loss", "2300"];

async fn read_block_number(devnet: &Devnet) -> u64 {
    devnet.rpc().call_method::<U64>("eth_blockNumber", json!([])).await.unwrap().to()
}

async fn wait_for_full_exit(devnet: &Devnet, account: Address) {
    wait_until("the sale of all WETH", async || devnet.read_token_balance(WETH, account).await.is_zero()).await;
}

/// The test mines every block itself, so "before the next block" does not depend on timing.
#[tokio::test]
async fn submits_stop_loss_before_next_block_despite_blocked_planner_and_pending_buy() {
    let devnet = start_on_demand_devnet().await;
    let model_listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let strategy = TestStrategy::create_authorised(&devnet, &[DEFAULT_INSTRUCTION, "--model", "unresponsive"]).await;
    let settings = format!("version = 1\n[planner]\nurl = \"http://{}/v1\"\n", model_listener.local_addr().unwrap());
    fs::write(strategy.get_path().join("settings.toml"), settings).unwrap();
    let account = strategy.read_account_address();
    let agent = strategy.start_agent().await;
    // The planner blocks on this connection, which never receives a response.
    let _model_connection = model_listener.accept().await.unwrap();
    strategy.run_json_command(BUY_WITH_STOP_LOSS).await;

    let mempool = MempoolController::pause_mining(&devnet).await;
    let _propose_process = strategy.spawn_command(&["propose", "buy", "WETH", "--size", "500 USDC"]);
    let pending_buy = mempool.wait_for_new_transaction(None).await;

    // Anvil would mine the buy together with the price change, so it is removed from the mempool for that block.
    agent.send_signal(Signal::STOP);
    mempool.drop_transaction(&pending_buy).await;
    mempool.resume_mining().await;
    devnet.market().set_price(dec!(2200)).await.unwrap();
    let mempool = MempoolController::pause_mining(&devnet).await;
    let price_drop_block = read_block_number(&devnet).await;
    mempool.send_transaction(&pending_buy).await;
    agent.send_signal(Signal::CONT);

    mempool.wait_for_new_transaction(Some(&pending_buy)).await;
    assert_eq!(read_block_number(&devnet).await, price_drop_block);
    devnet.market().mine_blocks(1).await.unwrap();
    assert_eq!(devnet.read_token_balance(WETH, account).await, Decimal::ZERO);
    assert_eq!(devnet.read_account_state(account).await.trade_nonce, 2);
}

#[tokio::test]
async fn triggers_stop_loss_with_two_second_blocks() {
    let options = DevnetOptions { mining: MiningMode::Interval(Seconds(2)), ..DevnetOptions::default() };
    let devnet = Devnet::start(options).await.unwrap();
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let _agent = strategy.start_agent().await;
    strategy.run_json_command(BUY_WITH_STOP_LOSS).await;

    devnet.market().set_price(dec!(2200)).await.unwrap();
    wait_for_full_exit(&devnet, strategy.read_account_address()).await;
    let explanation = strategy.run_json_command(&["explain", "2"]).await.to_string();
    assert_contains(&explanation, "stop_loss");
}

#[tokio::test]
async fn retries_blocked_exit_until_feed_matches_pool_price() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let account = strategy.read_account_address();
    let mut agent = strategy.start_agent().await;
    strategy.run_json_command(BUY_WITH_STOP_LOSS).await;

    devnet.market().set_pool_price(dec!(2000)).await.unwrap();
    devnet.market().set_feed_price(dec!(2250)).await.unwrap();
    agent.wait_for_line("blocked exit").await;
    // The devnet mines a block each second, and no retry in these blocks may sell.
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(devnet.read_token_balance(WETH, account).await > dec!(0.39));

    devnet.market().set_feed_price(dec!(2000)).await.unwrap();
    wait_for_full_exit(&devnet, account).await;
}

#[tokio::test]
async fn keeps_raised_stop_loss_across_restart() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, "trade $10,000, 10% stop loss").await;
    let account = strategy.read_account_address();
    let agent = strategy.start_agent().await;
    strategy.buy_weth("1000 USDC").await;
    let initial_balance = devnet.read_token_balance(WETH, account).await;
    strategy.run_json_command(&["propose", "sell", "WETH", "--size", "20%", "--stop-loss", "2450"]).await;
    let remaining_balance = devnet.read_token_balance(WETH, account).await;
    assert_eq!((remaining_balance / initial_balance).round_dp(6), dec!(0.8));
    agent.stop_with_signal(Signal::KILL).await;

    let _agent = strategy.start_agent().await;
    devnet.market().set_price(dec!(2440)).await.unwrap();
    wait_for_full_exit(&devnet, account).await;
}

#[tokio::test]
async fn exits_illiquid_pool_in_slices_after_rpc_outage() {
    /// 150,000 USDC.
    const POOL_RESERVE: Amount = Amount(150_000_000_000);
    let devnet = start_devnet().await;
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    let mut strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    strategy.rpc_url = proxy.url().into();
    let account = strategy.read_account_address();
    let mut agent = strategy.start_agent().await;
    strategy.buy_weth("target 40%").await;
    wait_until("the target weight", async || devnet.read_token_balance(USDC, account).await < dec!(6020)).await;

    proxy.inject_fault(ANY_METHOD, RpcFault::RateLimit);
    agent.wait_for_line("-> restricted").await;
    devnet.market().set_price(dec!(1500)).await.unwrap();
    devnet.market().set_pool_depth(POOL_RESERVE).await.unwrap();
    proxy.clear_faults();

    wait_for_full_exit(&devnet, account).await;
    assert!(devnet.read_account_state(account).await.trade_nonce > 5);
    strategy.wait_for_state("restricted").await;
}
