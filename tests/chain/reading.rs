//! Snapshots of the account, the price feeds and the lending markets.

use std::assert_matches;

use belay_chain::{AssetDecimals, ChainReader};
use belay_core::{
    Amount, Bps, Seconds, Timestamp,
    account::BASE_ASSET,
    chain_log::ChainEvent,
    local,
    snapshot::{AssetReading, MarketReading},
};
use belay_devnet::{BASE_FEE, FreezeState, PauseState};
use rust_decimal::{Decimal, dec};
use serde_json::json;

use super::harness::{CAPITAL, GAS_FUNDING_WEI, Harness, WETH_INDEX, build_trading_mandate, to_usdc_amount};
use crate::support::*;

/// One dollar, in the unit of a feed's answer.
const FEED_UNIT: u128 = 10u128.pow(8);

const EMPTY_CODE: &str = "0x";
const REVERTING_CODE: &str = "0x5f5ffd";
const INFINITE_LOOP_CODE: &str = "0x5b5f56";
const ONE_BYTE_RESULT_CODE: &str = "0x60015ff3";
/// Returns 64 KiB of zeros.
const OVERSIZED_RESULT_CODE: &str = "0x620100005ff3";

async fn fetch_market_reading(harness: &Harness, symbol: &str) -> MarketReading {
    harness.fetch_observation().await.snapshot.assets[harness.get_asset_index(symbol)].market.unwrap()
}

#[tokio::test]
async fn reads_all_state_at_one_block_in_one_round_trip() {
    let harness = Harness::start_lending().await;
    harness.devnet.market().set_pool_price(dec!(2400)).await.unwrap();
    let head = harness.rpc.fetch_block_number().await.unwrap();
    harness.proxy.take_round_trips();
    let observation = harness.reader.fetch_observation(Some(1)).await.unwrap();
    assert_eq!(harness.proxy.take_round_trips().len(), 1);

    assert_eq!(observation.owner, Some(local::OWNER));
    assert_eq!(observation.grant.unwrap().mandate_hash, harness.mandate.compute_hash());
    assert_eq!(observation.decimals[WETH_INDEX], AssetDecimals { token: Some(18), feed: Some(8) });
    assert_matches!(observation.logs.last().unwrap().event, ChainEvent::Granted { number: 1, .. });

    let snapshot = &observation.snapshot;
    assert_eq!(snapshot.block.number, head);
    assert_eq!(snapshot.account.thresholds, harness.mandate.to_thresholds());
    assert!(snapshot.sequencer.unwrap().is_up);

    let weth = &snapshot.assets[WETH_INDEX];
    let vault = &snapshot.assets[harness.get_asset_index("vUSDC")];
    assert_eq!(snapshot.assets[BASE_ASSET].balance, Some(CAPITAL));
    assert_eq!(weth.round.unwrap().answer, Amount(2_500 * FEED_UNIT));
    assert_eq!(weth.pool_price.unwrap().to_decimal(6).round_dp(2), dec!(2400));
    assert_eq!(vault.share_price.unwrap().to_decimal(6).round_dp(2), dec!(1));

    let gas = &snapshot.gas;
    assert_eq!(gas.native_round, weth.round);
    assert_eq!(gas.deposit, GAS_FUNDING_WEI.into());
    assert_eq!(gas.relay_balance, GAS_FUNDING_WEI.into());
    assert!((1..=2 * u128::from(BASE_FEE)).contains(&gas.price.0), "{gas:?}");
}

#[tokio::test]
async fn reads_prices_without_account_and_rejects_undeployed_account() {
    let devnet = start_on_demand_devnet().await;
    let create_reader = |account| ChainReader::new(devnet.rpc().clone(), &build_trading_mandate(), account, None);
    let observation = create_reader(None).fetch_observation(Some(0)).await.unwrap();
    assert_eq!(observation.grant, None);
    assert_eq!(observation.owner, None);
    assert_eq!(observation.snapshot.assets[BASE_ASSET].balance, Some(Amount::ZERO));
    assert!(observation.snapshot.assets[WETH_INDEX].round.is_some());

    let error = create_reader(Some(local::OWNER)).fetch_observation(None).await.unwrap_err();
    assert!(error.to_string().contains("no Belay account"), "{error}");
}

#[tokio::test]
async fn isolates_broken_contracts_as_unknown_readings() {
    let harness = Harness::start_lending().await;
    let vault_index = harness.get_asset_index("vUSDC");
    let aave_index = harness.get_asset_index("aUSDC");
    let original = harness.fetch_observation().await.snapshot;
    for code in [EMPTY_CODE, REVERTING_CODE, INFINITE_LOOP_CODE, ONE_BYTE_RESULT_CODE, OVERSIZED_RESULT_CODE] {
        for address in [local::WETH, local::ETH_USD_FEED, local::UNISWAP_FACTORY, local::VAULT, local::SEQUENCER_FEED] {
            harness.devnet.call_rpc("anvil_setCode", json!([address, code])).await;
        }
        let snapshot = harness.fetch_observation().await.snapshot;
        assert_eq!(snapshot.assets[BASE_ASSET], original.assets[BASE_ASSET], "{code}");
        assert_eq!(snapshot.assets[aave_index], original.assets[aave_index], "{code}");
        assert_eq!(snapshot.account, original.account, "{code}");
        // Zeros decode as valid readings.
        if code != OVERSIZED_RESULT_CODE {
            assert_eq!(snapshot.assets[WETH_INDEX], AssetReading::default(), "{code}");
            assert_eq!(snapshot.assets[vault_index], AssetReading::default(), "{code}");
            assert_eq!(snapshot.sequencer, None, "{code}");
            assert_eq!(snapshot.gas.native_round, None, "{code}");
        }
    }
}

#[tokio::test]
async fn reads_utilisation_rate_and_withdrawable_amount_of_both_markets() {
    let harness = Harness::start_lending().await;
    for (symbol, market) in [("aUSDC", DevnetLendingMarket::Aave), ("vUSDC", DevnetLendingMarket::Vault)] {
        harness.execute_trade(BASE_ASSET, harness.get_asset_index(symbol), to_usdc_amount(1_000)).await;
        harness.devnet.market().set_utilisation(market, Bps::from_percent(50)).await.unwrap();
        let half_utilised = fetch_market_reading(&harness, symbol).await;
        assert!(half_utilised.utilisation.unwrap().0.abs_diff(5_000) <= 1, "{half_utilised:?}");
        assert!(half_utilised.supply_rate > Some(Bps(0)), "{half_utilised:?}");
        assert_eq!(half_utilised.withdrawable.unwrap().to_decimal(6).round_dp(1), dec!(1000));
        assert_eq!(half_utilised.supply_capacity, Some(Amount::MAX));
        assert_eq!(half_utilised.bad_debt, None);

        harness.devnet.market().set_utilisation(market, Bps::ONE).await.unwrap();
        let fully_utilised = fetch_market_reading(&harness, symbol).await;
        assert!(fully_utilised.supply_rate > half_utilised.supply_rate, "{half_utilised:?} {fully_utilised:?}");
        assert!(fully_utilised.withdrawable.unwrap() < to_usdc_amount(1), "{fully_utilised:?}");
    }

    let aave = fetch_market_reading(&harness, "aUSDC").await;
    assert_eq!(aave.paused, Some(false));
    assert_eq!(aave.frozen, Some(false));
    let vault = fetch_market_reading(&harness, "vUSDC").await;
    assert_eq!(vault.paused, None);
    assert_eq!(vault.frozen, None);
}

#[tokio::test]
async fn reads_reduced_capacity_when_aave_is_capped_frozen_or_paused() {
    let harness = Harness::start_lending().await;
    let market = harness.devnet.market();
    let fetch_reading = async || fetch_market_reading(&harness, "aUSDC").await;
    harness.execute_trade(BASE_ASSET, harness.get_asset_index("aUSDC"), to_usdc_amount(1_000)).await;

    let supplied_usdc = fetch_reading().await.total_supplied.unwrap().0 / to_usdc_amount(1).0;
    market.set_aave_supply_cap(u64::try_from(supplied_usdc).unwrap() + 500).await.unwrap();
    let capped = fetch_reading().await;
    assert!((to_usdc_amount(490)..=to_usdc_amount(500)).contains(&capped.supply_capacity.unwrap()), "{capped:?}");

    market.set_freeze_state(DevnetLendingMarket::Aave, FreezeState::Frozen).await.unwrap();
    let frozen = fetch_reading().await;
    assert_eq!(frozen.frozen, Some(true));
    assert_eq!(frozen.supply_capacity, Some(Amount::ZERO));
    assert!(frozen.withdrawable > Some(Amount::ZERO));

    market.set_pause_state(DevnetLendingMarket::Aave, PauseState::Paused).await.unwrap();
    let paused = fetch_reading().await;
    assert_eq!(paused.paused, Some(true));
    assert_eq!(paused.withdrawable, Some(Amount::ZERO));
}

#[tokio::test]
async fn starts_feed_history_at_round_that_was_current_at_start_time() {
    let devnet = start_on_demand_devnet().await;
    let expected_prices: Vec<u128> = (2_600..2_720).collect();
    for &price in &expected_prices {
        devnet.market().advance_time_and_set_price(Seconds(60), Decimal::from(price)).await.unwrap();
    }
    let all_rounds = devnet.rpc().fetch_feed_history(local::ETH_USD_FEED, Timestamp::EPOCH).await.unwrap();
    let prices: Vec<_> =
        all_rounds.iter().map(|round| round.answer.0 / FEED_UNIT).filter(|&price| price > 2_500).collect();
    assert_eq!(prices, expected_prices);

    let start_time = all_rounds[110].updated_at + Seconds(1);
    let recent_rounds = devnet.rpc().fetch_feed_history(local::ETH_USD_FEED, start_time).await.unwrap();
    assert_eq!(recent_rounds, all_rounds[110..]);
}
