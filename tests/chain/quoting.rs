//! Quotes from Uniswap pools and lending markets, compared with the fills that follow.

use alloy::{
    hex,
    primitives::{
        Address, U160,
        aliases::{I24, U24},
    },
    rpc::types::Log,
    sol_types::SolCall,
};
use belay_chain::ChainReader;
use belay_core::{
    Bps,
    account::BASE_ASSET,
    local,
    quote::{Order, Quote},
};
use serde_json::json;

use super::harness::{GAS_FUNDING_WEI, Harness, WETH_INDEX, build_order, build_trading_mandate, to_usdc_amount};
use crate::support::*;

alloy::sol! {
    function getPool(address tokenA, address tokenB, uint24 fee) returns (address);
    function createPool(address tokenA, address tokenB, uint24 fee);
    function slot0() returns (uint160);
    function initialize(uint160 sqrtPrice);
    function mint(address recipient, int24 tickLower, int24 tickUpper, uint128 liquidity, bytes data);
}

async fn fetch_pool_address(harness: &Harness, fee: u32) -> Address {
    let call = getPoolCall { tokenA: local::USDC, tokenB: local::WETH, fee: U24::from(fee) };
    harness.devnet.rpc().call_contract(local::UNISWAP_FACTORY, &call).await.unwrap()
}

/// Creates an empty USDC/WETH pool in the tier `fee`, at the price of the devnet's pool.
async fn create_pool(harness: &Harness, fee: u32) -> Address {
    let default_pool = fetch_pool_address(harness, local::POOL_FEE).await;
    let sqrt_price: U160 = harness.devnet.rpc().call_contract(default_pool, &slot0Call {}).await.unwrap();
    let create_call = createPoolCall { tokenA: local::USDC, tokenB: local::WETH, fee: U24::from(fee) };
    harness.send_owner_call(local::UNISWAP_FACTORY, create_call).await;
    let pool = fetch_pool_address(harness, fee).await;
    harness.send_owner_call(pool, initializeCall { sqrtPrice: sqrt_price }).await;
    pool
}

/// Adds `liquidity` to `pool` over the full price range.
async fn add_liquidity(devnet: &Devnet, pool: Address, liquidity: u128) {
    // The provider's code handles the pool's callback by minting both mock tokens to the caller.
    let provider = Address::repeat_byte(0x11);
    let encode_token_call = |token: Address| format!("5f5f6044601c5f73{token:x}5af150");
    let code = format!(
        "0x6340c10f195f5233602052600160641b604052{}{}",
        encode_token_call(local::USDC),
        encode_token_call(local::WETH)
    );
    devnet.call_rpc("anvil_setCode", json!([provider, code])).await;
    devnet.call_rpc("anvil_setBalance", json!([provider, GAS_FUNDING_WEI])).await;
    devnet.call_rpc("anvil_impersonateAccount", json!([provider])).await;

    let max_tick = I24::try_from(886_800).unwrap();
    let call = mintCall { recipient: provider, tickLower: -max_tick, tickUpper: max_tick, liquidity, data: [].into() };
    let params = json!([{ "from": provider, "to": pool, "data": hex::encode_prefixed(call.abi_encode()) }]);
    let transaction_hash = devnet.rpc().call_method("eth_sendTransaction", params).await.unwrap();
    assert!(devnet.rpc().wait_for_receipt(transaction_hash).await.unwrap().status());
}

/// Returns the aToken that holds the vault's cash: the recipient of the vault's latest transfer of USDC.
async fn find_vault_cash_holder(devnet: &Devnet) -> Address {
    let filter = json!([{ "fromBlock": "0x0", "address": local::USDC, "topics": [null, local::VAULT.into_word()] }]);
    let logs: Vec<Log> = devnet.rpc().call_method(GET_LOGS, filter).await.unwrap();
    Address::from_word(logs.last().unwrap().topics()[2])
}

#[tokio::test]
async fn selects_fee_tier_with_highest_output_for_each_slice() {
    let harness = Harness::start_trading().await;
    harness.devnet.market().set_pool_depth(to_usdc_amount(100_000)).await.unwrap();
    let deep_pool = create_pool(&harness, 3_000).await;
    add_liquidity(&harness.devnet, deep_pool, 10u128.pow(18)).await;
    create_pool(&harness, 10_000).await;

    let small_quotes = harness.fetch_quotes(BASE_ASSET, WETH_INDEX, to_usdc_amount(100)).await;
    assert_eq!(small_quotes[0].route, local::POOL_FEE);
    let large_quotes = harness.fetch_quotes(BASE_ASSET, WETH_INDEX, to_usdc_amount(1_000)).await;
    assert_eq!(large_quotes[0].route, 3_000);
    assert_eq!(large_quotes.last().unwrap().route, local::POOL_FEE, "{large_quotes:?}");
    assert_eq!(harness.execute_trade(BASE_ASSET, WETH_INDEX, to_usdc_amount(1_000)).await, large_quotes[0].into());
}

#[tokio::test]
async fn quotes_exact_fill_in_one_round_trip() {
    let harness = Harness::start_trading().await;
    let mut amount = to_usdc_amount(500);
    for (asset_in, asset_out) in [(BASE_ASSET, WETH_INDEX), (WETH_INDEX, BASE_ASSET)] {
        harness.fetch_observation().await;
        harness.proxy.take_round_trips();
        let quotes = harness.fetch_quotes(asset_in, asset_out, amount).await;
        assert_eq!(harness.proxy.take_round_trips().len(), 1);
        let [quote] = quotes[..] else { panic!("expected one quote from a deep pool: {quotes:?}") };
        assert_eq!(quote.route, local::POOL_FEE);
        assert_eq!(harness.execute_trade(asset_in, asset_out, amount).await, quote.into());
        amount = quote.amount_out;
    }
}

#[tokio::test]
async fn quotes_shallow_pool_in_slices_with_improving_prices_without_account() {
    let devnet = start_on_demand_devnet().await;
    devnet.market().set_pool_depth(to_usdc_amount(10_000)).await.unwrap();
    let mandate = build_trading_mandate();
    let reader = ChainReader::new(devnet.rpc().clone(), &mandate, None, None);
    let order = build_order(&mandate, BASE_ASSET, WETH_INDEX, to_usdc_amount(16_000));

    let quotes = reader.quote_order(&order).await.unwrap();
    assert!(quotes.len() > 5 && quotes[0].amount_in < order.amount, "{quotes:?}");
    let compute_output_per_usdc = |quote: &Quote| quote.amount_out.mul_div(to_usdc_amount(1).0, quote.amount_in.0);
    for [larger, smaller] in quotes.array_windows() {
        assert!(smaller.amount_in < larger.amount_in, "{quotes:?}");
        assert!(compute_output_per_usdc(smaller) > compute_output_per_usdc(larger), "{quotes:?}");
    }
    assert_eq!(reader.quote_order(&Order { is_divisible: false, ..order }).await.unwrap(), quotes[..1]);

    devnet.call_rpc("anvil_setCode", json!([local::UNISWAP_FACTORY, "0x"])).await;
    assert!(reader.quote_order(&order).await.is_err());
}

#[tokio::test]
async fn quotes_lending_supply_move_and_partial_withdrawal() {
    let harness = Harness::start_lending().await;
    let aave_index = harness.get_asset_index("aUSDC");
    let vault_index = harness.get_asset_index("vUSDC");
    let supply = harness.execute_trade(BASE_ASSET, aave_index, to_usdc_amount(1_000)).await;
    harness.execute_trade(aave_index, vault_index, supply.amount_out).await;
    harness.execute_trade(BASE_ASSET, aave_index, to_usdc_amount(1_000)).await;

    for (asset, market) in [(aave_index, DevnetLendingMarket::Aave), (vault_index, DevnetLendingMarket::Vault)] {
        harness.devnet.market().set_utilisation(market, Bps::ONE).await.unwrap();
        let balance = harness.fetch_observation().await.snapshot.assets[asset].balance.unwrap();
        // A fully utilised market quotes either nothing or a rounding remainder.
        let quotes = harness.fetch_quotes(asset, BASE_ASSET, balance).await;
        assert!(quotes.iter().all(|quote| quote.amount_out < to_usdc_amount(1)), "{quotes:?}");

        let cash_holder = match market {
            DevnetLendingMarket::Aave => local::AAVE_USDC,
            DevnetLendingMarket::Vault => find_vault_cash_holder(&harness.devnet).await,
        };
        let cash = to_usdc_amount(300);
        harness.devnet.market().mint_tokens(local::USDC, cash_holder, cash).await.unwrap();
        let withdrawal = harness.execute_trade(asset, BASE_ASSET, balance).await;
        assert!(withdrawal.amount_in < balance, "{withdrawal:?} from a balance of {balance}");
        assert!(withdrawal.amount_out.0.abs_diff(cash.0) < to_usdc_amount(1).0, "{withdrawal:?}");
    }
}
