//! Starts devnets and inspects them through the public interfaces of the deployed protocols.

use std::{net::TcpStream, time::Duration};

use alloy::{
    primitives::{
        Address, B256, U64, U160, U256,
        aliases::{U24, U80},
    },
    rpc::types::eth::Header,
    signers::local::PrivateKeySigner,
    sol_types::SolCall,
};
use belay_chain::{RpcProvider, artifacts::SharedContract};
use belay_core::{Amount, Bps, Seconds, Timestamp, local::*};
use belay_devnet::{
    BASE_FEE, Devnet, DevnetLendingMarket, DevnetOptions, EntryPointVersion, FreezeState, MarketController, MiningMode,
    PRICE_RANGE, PauseState, PricePoint,
};
use belay_mandate::NetworkPreset;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};
use tokio::task::JoinSet;

const WAIT_TIMEOUT: Duration = Duration::from_mins(1);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

alloy::sol! {
    struct QuoteExactInputSingleParams {
        address tokenIn;
        address tokenOut;
        uint256 amountIn;
        uint24 fee;
        uint160 sqrtPriceLimitX96;
    }

    function symbol() returns (string);
    function description() returns (string);
    function balanceOf(address holder) returns (uint256);
    function approve(address spender, uint256 amount);
    function latestRoundData()
        returns (uint80 roundId, uint256 answer, uint256 startedAt, uint256 updatedAt, uint80 answeredInRound);
    function getRoundData(uint80 roundId) returns (uint80 returnedRoundId, uint256 answer);
    function publish(int192 answer, uint64 age);
    function createPool(address tokenA, address tokenB, uint24 fee);
    function getPool(address tokenA, address tokenB, uint24 fee) returns (address);
    function quoteExactInputSingle(QuoteExactInputSingleParams params) returns (uint256);
    function senderCreator() returns (address);
    function entryPoint() returns (address);
    function POOL() returns (address);
    function supply(address asset, uint256 amount, address onBehalfOf, uint16 referralCode);
    function withdraw(address asset, uint256 amount, address to);
    function deposit(uint256 assets, address receiver);
    function redeem(uint256 shares, address receiver, address owner);
    function maxWithdraw(address owner) returns (uint256);
    function maxRedeem(address owner) returns (uint256);
    function maxDeposit(address owner) returns (uint256);
    function market(bytes32 id) returns (uint256 supplied, uint256 shares, uint256 borrowed);
}

async fn start_devnet(options: DevnetOptions) -> Devnet {
    Devnet::start(options).await.unwrap()
}

async fn start_lending_devnet() -> Devnet {
    start_devnet(DevnetOptions { has_lending: true, ..DevnetOptions::default() }).await
}

async fn call_contract<C: SolCall>(devnet: &Devnet, to: Address, call: C) -> C::Return {
    devnet.rpc().call_contract(to, &call).await.unwrap()
}

async fn send_as_owner(devnet: &Devnet, to: Address, call: impl SolCall) -> eyre::Result<()> {
    let owner = PrivateKeySigner::from_bytes(&OWNER_KEY)?;
    devnet.rpc().send_transaction(&owner, to, U256::ZERO, call.abi_encode()).await?;
    Ok(())
}

async fn fetch_latest_header(devnet: &Devnet) -> Header {
    devnet.rpc().call_method("eth_getBlockByNumber", json!(["latest", false])).await.unwrap()
}

async fn fetch_feed_age(devnet: &Devnet, feed: Address) -> Seconds {
    let updated_at = Timestamp(call_contract(devnet, feed, latestRoundDataCall {}).await.updatedAt.to());
    Timestamp(fetch_latest_header(devnet).await.timestamp) - updated_at
}

async fn fetch_feed_price(devnet: &Devnet, feed: Address) -> Decimal {
    Amount::from(call_contract(devnet, feed, latestRoundDataCall {}).await.answer).to_decimal(8)
}

async fn fetch_pool_address(devnet: &Devnet, factory: Address) -> Address {
    call_contract(devnet, factory, getPoolCall { tokenA: USDC, tokenB: WETH, fee: U24::from(POOL_FEE) }).await
}

/// Returns Uniswap's quote for selling one WETH, in whole USDC. The fee and price impact put it below the pool price.
async fn fetch_bid_price(devnet: &Devnet) -> Decimal {
    let params = QuoteExactInputSingleParams {
        tokenIn: WETH,
        tokenOut: USDC,
        amountIn: U256::from(10u64.pow(18)),
        fee: U24::from(POOL_FEE),
        sqrtPriceLimitX96: U160::ZERO,
    };
    to_whole_usdc(call_contract(devnet, UNISWAP_QUOTER, quoteExactInputSingleCall { params }).await)
}

/// Returns the balance of `holder` in whole units of `token`, which must have six decimals.
async fn fetch_whole_balance(devnet: &Devnet, token: Address, holder: Address) -> Decimal {
    to_whole_usdc(call_contract(devnet, token, balanceOfCall { holder }).await)
}

async fn fetch_vault_withdrawable(devnet: &Devnet) -> Decimal {
    to_whole_usdc(call_contract(devnet, VAULT, maxWithdrawCall { owner: OWNER }).await)
}

async fn assert_weth_prices(devnet: &Devnet, expected_bid_price: Decimal, expected_feed_price: Decimal) {
    assert_eq!(fetch_bid_price(devnet).await, expected_bid_price);
    assert_eq!(fetch_feed_price(devnet, ETH_USD_FEED).await, expected_feed_price);
}

fn assert_port_closed(url: &str) {
    assert!(TcpStream::connect(url.trim_start_matches("http://")).is_err(), "{url} still accepts connections");
}

fn to_usdc_amount(whole_usdc: u64) -> U256 {
    U256::from(whole_usdc * 1_000_000)
}

fn to_whole_usdc(amount: U256) -> Decimal {
    Amount::from(amount).to_decimal(6).round()
}

async fn wait_until(mut condition: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !condition().await {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::time::timeout(WAIT_TIMEOUT, polling).await.unwrap();
}

#[tokio::test]
async fn deploys_contracts_at_fixed_addresses_and_stops_on_drop() {
    let devnet = start_lending_devnet().await;
    for (token, symbol) in [(USDC, "USDC"), (WETH, "WETH"), (AAVE_USDC, "aUSDC"), (VAULT, "vUSDC")] {
        assert_eq!(call_contract(&devnet, token, symbolCall {}).await, symbol);
    }
    for (feed, name) in [(ETH_USD_FEED, "ETH / USD"), (USDC_USD_FEED, "USDC / USD"), (SEQUENCER_FEED, "L2 Sequencer")] {
        assert!(call_contract(&devnet, feed, descriptionCall {}).await.starts_with(name));
    }
    for entry_point in [ENTRY_POINT_V08, ENTRY_POINT_V09] {
        let sender_creator = call_contract(&devnet, entry_point, senderCreatorCall {}).await;
        assert_eq!(call_contract(&devnet, sender_creator, entryPointCall {}).await, entry_point);
        let account_implementation = SharedContract::new_factory(entry_point).address.create(1);
        assert_eq!(call_contract(&devnet, account_implementation, entryPointCall {}).await, entry_point);
    }
    assert_eq!(call_contract(&devnet, AAVE_USDC, POOLCall {}).await, AAVE_POOL);
    let pool = fetch_pool_address(&devnet, UNISWAP_FACTORY).await;
    assert_eq!(fetch_whole_balance(&devnet, USDC, pool).await, dec!(25_000_000));
    assert_eq!(fetch_whole_balance(&devnet, USDC, OWNER).await, dec!(100_000_000));

    let rpc_url = devnet.rpc_url().to_owned();
    drop(devnet);
    assert_port_closed(&rpc_url);
}

#[tokio::test]
async fn sets_pool_and_feed_prices_without_using_owner_nonce() {
    let devnet = start_devnet(DevnetOptions { mining: MiningMode::OnDemand, ..DevnetOptions::default() }).await;
    let market = MarketController::connect(devnet.rpc_url()).await.unwrap();

    market.set_price(dec!(1800.5)).await.unwrap();
    assert_weth_prices(&devnet, dec!(1799), dec!(1800.5)).await;
    market.set_pool_price(dec!(1000)).await.unwrap();
    assert_weth_prices(&devnet, dec!(999), dec!(1800.5)).await;
    market.set_feed_price(dec!(3000)).await.unwrap();
    assert_weth_prices(&devnet, dec!(999), dec!(3000)).await;
    market.set_usdc_price(dec!(0.5)).await.unwrap();
    assert_weth_prices(&devnet, dec!(1999), dec!(3000)).await;
    market.set_pool_depth(Amount(2_000_000_000)).await.unwrap();
    assert_eq!(fetch_bid_price(&devnet).await, dec!(1000));

    assert_eq!(fetch_latest_header(&devnet).await.base_fee_per_gas, Some(BASE_FEE));

    let latest_round_id = call_contract(&devnet, ETH_USD_FEED, latestRoundDataCall {}).await.roundId;
    let previous_round =
        call_contract(&devnet, ETH_USD_FEED, getRoundDataCall { roundId: latest_round_id - U80::ONE }).await;
    assert_eq!(previous_round.answer, U256::from(180_050_000_000u64));

    let owner_nonce: U64 =
        devnet.rpc().call_method("eth_getTransactionCount", json!([OWNER, "pending"])).await.unwrap();
    assert_eq!(owner_nonce, U64::ZERO);

    let error = market.set_utilisation(DevnetLendingMarket::Aave, Bps(1)).await.unwrap_err();
    assert!(error.to_string().contains("without lending"), "{error}");
}

#[tokio::test]
async fn mines_concurrent_calls_from_multiple_connections() {
    let devnet = start_devnet(DevnetOptions::default()).await;
    let second_connection = MarketController::connect(devnet.rpc_url()).await.unwrap();
    let mut tasks = JoinSet::new();
    for market in [devnet.market(), &second_connection] {
        for _ in 0..20 {
            let market = market.clone();
            tasks.spawn(async move { market.mint_tokens(WETH, VAULT, Amount(1)).await.unwrap() });
        }
    }
    tasks.join_all().await;
    assert_eq!(call_contract(&devnet, WETH, balanceOfCall { holder: VAULT }).await, U256::from(40));
}

#[tokio::test]
async fn supports_full_price_range_and_replays_price_path() {
    let min_price = *PRICE_RANGE.start();
    let max_price = *PRICE_RANGE.end();
    let devnet =
        start_devnet(DevnetOptions { has_lending: true, weth_price: max_price, ..DevnetOptions::default() }).await;
    let market = devnet.market();
    for price in [min_price, max_price, min_price] {
        market.set_price(price).await.unwrap();
    }
    market.set_utilisation(DevnetLendingMarket::Aave, Bps::ONE).await.unwrap();
    assert!(market.set_price(Decimal::ZERO).await.is_err());

    let points = [
        PricePoint { time: Timestamp(100), price: dec!(10) },
        PricePoint { time: Timestamp(200), price: dec!(20) },
        PricePoint { time: Timestamp(300), price: dec!(100) },
    ];
    market.replay_price_path(&points, Duration::from_millis(100)).await.unwrap();
    assert_eq!(fetch_bid_price(&devnet).await, dec!(100));
}

#[tokio::test]
async fn restores_base_fee_and_refreshes_all_but_stopped_feeds() {
    let devnet = start_devnet(DevnetOptions::default()).await;
    let market = devnet.market();
    market.make_feed_stale(USDC_USD_FEED, Seconds::from_hours(2)).await.unwrap();
    devnet.rpc().call_method::<Value>("evm_increaseTime", json!([Seconds::HOUR])).await.unwrap();
    market.mine_blocks(1).await.unwrap();
    wait_until(async || fetch_feed_age(&devnet, ETH_USD_FEED).await < Seconds::MINUTE).await;
    assert!(fetch_feed_age(&devnet, USDC_USD_FEED).await >= Seconds::from_hours(3));
    wait_until(async || fetch_latest_header(&devnet).await.base_fee_per_gas == Some(BASE_FEE)).await;

    let block_number = fetch_latest_header(&devnet).await.number;
    wait_until(async || fetch_latest_header(&devnet).await.number > block_number).await;

    market.set_usdc_price(Decimal::ONE).await.unwrap();
    market.advance_time(Seconds::DAY).await.unwrap();
    assert!(fetch_feed_age(&devnet, USDC_USD_FEED).await < Seconds::MINUTE);
}

#[tokio::test]
async fn restores_pool_price_in_background() {
    let devnet = start_devnet(DevnetOptions::default()).await;
    // Publishing directly to the feed bypasses `DevnetMarket`, so only maintenance can move the pool.
    let call = publishCall { answer: 250_000_000.try_into().unwrap(), age: 0 };
    send_as_owner(&devnet, USDC_USD_FEED, call).await.unwrap();
    wait_until(async || fetch_bid_price(&devnet).await == dec!(999)).await;
}

#[tokio::test]
async fn accepts_only_signed_transactions_with_locked_owner_and_interval_mining() {
    let options = DevnetOptions {
        mining: MiningMode::Interval(Seconds(1)),
        is_owner_unlocked: false,
        chain_id: 84532,
        ..DevnetOptions::default()
    };
    let devnet = start_devnet(options).await;
    let unsigned_transaction = json!({ "from": OWNER, "to": OWNER });
    assert!(devnet.rpc().call_method::<String>("eth_sendTransaction", json!([unsigned_transaction])).await.is_err());
    assert!(!devnet.rpc().call_method::<bool>("anvil_getAutomine", json!([])).await.unwrap());
    send_as_owner(&devnet, USDC, approveCall { spender: VAULT, amount: U256::ONE }).await.unwrap();
}

#[tokio::test]
async fn deploys_preset_factory_and_feeds_for_public_chain_id() {
    let preset = NetworkPreset::from_name("base-sepolia").unwrap();
    let devnet = start_devnet(DevnetOptions { chain_id: preset.network.chain_id, ..DevnetOptions::default() }).await;
    devnet.market().set_price(dec!(1800)).await.unwrap();
    for (symbol, expected_price) in [("WETH", dec!(1800)), ("USDC", dec!(1))] {
        assert_eq!(fetch_feed_price(&devnet, preset.find_asset(symbol).unwrap().feed).await, expected_price);
    }
    let factory = preset.network.uniswap_factory;
    let call = createPoolCall { tokenA: USDC, tokenB: WETH, fee: U24::from(POOL_FEE) };
    send_as_owner(&devnet, factory, call).await.unwrap();
    assert_ne!(fetch_pool_address(&devnet, factory).await, Address::ZERO);
}

#[tokio::test]
async fn accrues_aave_interest_and_blocks_withdrawal_when_fully_utilised_or_paused() {
    let devnet = start_lending_devnet().await;
    let market = devnet.market();
    let amount = to_usdc_amount(5_000);
    send_as_owner(&devnet, USDC, approveCall { spender: AAVE_POOL, amount }).await.unwrap();
    let supply_call = supplyCall { asset: USDC, amount, onBehalfOf: OWNER, referralCode: 0 };
    send_as_owner(&devnet, AAVE_POOL, supply_call).await.unwrap();
    market.advance_time(Seconds::YEAR).await.unwrap();
    // At 70% utilisation, the borrow rate is 7% * 70/90, and the supply rate is 70% of that.
    assert_eq!(fetch_whole_balance(&devnet, AAVE_USDC, OWNER).await, dec!(5_190));

    let withdraw = async || send_as_owner(&devnet, AAVE_POOL, withdrawCall { asset: USDC, amount, to: OWNER }).await;
    market.set_utilisation(DevnetLendingMarket::Aave, Bps::ONE).await.unwrap();
    assert!(withdraw().await.is_err());
    market.set_utilisation(DevnetLendingMarket::Aave, Bps::from_percent(50)).await.unwrap();
    market.set_pause_state(DevnetLendingMarket::Aave, PauseState::Paused).await.unwrap();
    assert!(withdraw().await.is_err());
    market.set_pause_state(DevnetLendingMarket::Aave, PauseState::Unpaused).await.unwrap();
    withdraw().await.unwrap();
}

#[tokio::test]
async fn isolates_vault_from_aave_and_limits_withdrawal_to_liquidity() {
    let devnet = start_lending_devnet().await;
    let market = devnet.market();
    let assets = to_usdc_amount(5_000);
    send_as_owner(&devnet, USDC, approveCall { spender: VAULT, amount: assets }).await.unwrap();
    send_as_owner(&devnet, VAULT, depositCall { assets, receiver: OWNER }).await.unwrap();
    market.donate_to_vault(to_usdc_amount(1_000_500).into()).await.unwrap();
    assert_eq!(fetch_vault_withdrawable(&devnet).await, dec!(5_500));

    market.set_utilisation(DevnetLendingMarket::Vault, Bps(9_999)).await.unwrap();
    let totals = call_contract(&devnet, VAULT, marketCall { id: B256::ZERO }).await;
    let utilisation = to_whole_usdc(totals.borrowed) / to_whole_usdc(totals.supplied);
    assert_eq!(utilisation.round_dp(4), dec!(0.9999));
    assert_eq!(fetch_whole_balance(&devnet, USDC, AAVE_USDC).await, dec!(3_000_000));
    assert_eq!(fetch_vault_withdrawable(&devnet).await, dec!(1_101));

    let max_shares = call_contract(&devnet, VAULT, maxRedeemCall { owner: OWNER }).await;
    let shares = max_shares * U256::from(9_999) / U256::from(10_000);
    send_as_owner(&devnet, VAULT, redeemCall { shares, receiver: OWNER, owner: OWNER }).await.unwrap();
    assert_eq!(fetch_vault_withdrawable(&devnet).await, dec!(0));

    market.set_freeze_state(DevnetLendingMarket::Vault, FreezeState::Frozen).await.unwrap();
    assert_eq!(call_contract(&devnet, VAULT, maxDepositCall { owner: OWNER }).await, U256::ZERO);
}

#[tokio::test]
async fn runs_bundler_for_selected_entry_point_on_loopback_until_drop() {
    for entry_point in [EntryPointVersion::V08, EntryPointVersion::V09] {
        let devnet = start_devnet(DevnetOptions { has_bundler: true, entry_point, ..DevnetOptions::default() }).await;
        let bundler_url = devnet.bundler_url().unwrap().to_owned();
        assert!(bundler_url.starts_with("http://127.0.0.1:"));

        let bundler = RpcProvider::new(&[bundler_url.parse().unwrap()], CHAIN_ID).unwrap();
        let entry_points: Vec<Address> = bundler.call_method("eth_supportedEntryPoints", json!([])).await.unwrap();
        assert_eq!(entry_points, [entry_point.to_address()]);
        let fees: Value = bundler.call_method("pimlico_getUserOperationGasPrice", json!([])).await.unwrap();
        let max_fee_per_gas: U64 = fees["fast"]["maxFeePerGas"].as_str().unwrap().parse().unwrap();
        assert!(max_fee_per_gas < U64::from(10 * BASE_FEE));

        drop(devnet);
        assert_port_closed(&bundler_url);
    }
}
