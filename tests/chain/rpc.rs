//! The RPC provider: failover, retries, limits and error messages.

use std::assert_matches;

use alloy::{
    primitives::{TxKind, U256},
    signers::local::PrivateKeySigner,
    sol_types::SolCall,
};
use belay_chain::{RpcError, RpcProvider};
use belay_core::{
    account::{AccountError, abi::IBelayAccount},
    local,
};
use rust_decimal::dec;

use super::harness::{GAS_FUNDING_WEI, Harness, create_owner_signer, create_provider};
use crate::support::*;

const BLOCK_NUMBER_METHOD: &str = "eth_blockNumber";

/// Asserts that `rpc` cannot fetch the block number, and returns the error message.
async fn expect_error_message(rpc: &RpcProvider) -> String {
    rpc.fetch_block_number().await.unwrap_err().to_string()
}

#[tokio::test]
async fn suggests_remedy_for_unreachable_url_and_wrong_chain() {
    let message = expect_error_message(&create_provider(UNREACHABLE_URL.parse().unwrap())).await;
    assert!(message.contains("could not connect") && message.contains("check that it is running"), "{message}");

    let devnet = start_on_demand_devnet().await;
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    let message = expect_error_message(&RpcProvider::new(&[proxy.url()], 8_453).unwrap()).await;
    assert!(message.contains("serves chain 31337") && message.contains("use a URL of chain 8453"), "{message}");
    assert_eq!(proxy.take_round_trips(), [["eth_chainId"]]);
}

#[tokio::test]
async fn redacts_api_keys_from_every_error() {
    let devnet = start_on_demand_devnet().await;
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    let assert_redacted = async |origin: &str| {
        let url = origin.replace("://", "://apikey1:apikey2@") + "/v2/apikey3?key=apikey4%2Fx";
        let rpc = create_provider(url.parse().unwrap());
        let error = rpc.fetch_block_number().await.unwrap_err();
        let output = format!("{error} {error:?} {rpc} {rpc:?}");
        assert!(!output.contains("apikey") && !output.contains('\x1b'), "{output}");
    };

    assert_redacted(UNREACHABLE_URL).await;
    let message_with_keys = "bad key apikey1 apikey2 apikey3 apikey4/x apikey4%2Fx\x1b[2J";
    for fault in [RpcFault::ErrorResponse(-32_000, message_with_keys.into()), RpcFault::DropResponse] {
        proxy.inject_fault(BLOCK_NUMBER_METHOD, fault);
        assert_redacted(&proxy.url().origin().ascii_serialization()).await;
        proxy.assert_fault_fired();
        proxy.clear_faults();
    }
}

#[tokio::test]
async fn fails_over_from_unreachable_wrong_chain_and_lagging_endpoints() {
    let devnet = start_on_demand_devnet().await;
    devnet.market().mine_blocks(9).await.unwrap();
    let other_devnet = Devnet::start(DevnetOptions { chain_id: 5, ..build_on_demand_options() }).await.unwrap();
    let first_proxy = FaultProxy::start(devnet.rpc_url()).await;
    let second_proxy = FaultProxy::start(devnet.rpc_url()).await;
    let urls = [
        UNREACHABLE_URL.parse().unwrap(),
        other_devnet.rpc_url().parse().unwrap(),
        first_proxy.url(),
        second_proxy.url(),
    ];
    let rpc = RpcProvider::new(&urls, local::CHAIN_ID).unwrap();
    let head = devnet.rpc().fetch_block_number().await.unwrap();
    assert_eq!(rpc.fetch_block_number().await.unwrap(), head);

    first_proxy.inject_fault(ANY_METHOD, RpcFault::BlockLag(3));
    assert_eq!(rpc.fetch_block_number().await.unwrap(), head);
    first_proxy.assert_fault_fired();
    first_proxy.take_round_trips();
    rpc.fetch_block_number().await.unwrap();
    assert!(first_proxy.take_round_trips().is_empty(), "the provider returned to the lagging endpoint");

    second_proxy.inject_fault(ANY_METHOD, RpcFault::BlockLag(3));
    assert_matches!(rpc.fetch_block_number().await, Err(RpcError::NodeBehind { block, .. }) if block == head);
}

#[tokio::test]
async fn fails_over_from_endpoint_that_starts_rejecting_every_call() {
    let devnet = start_on_demand_devnet().await;
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    let rpc = RpcProvider::new(&[proxy.url(), devnet.rpc_url().parse().unwrap()], local::CHAIN_ID).unwrap();
    let head = rpc.fetch_block_number().await.unwrap();
    proxy.inject_fault(ANY_METHOD, RpcFault::ErrorResponse(-32_000, "monthly quota exceeded".into()));
    assert_eq!(rpc.fetch_block_number().await.unwrap(), head);
    proxy.assert_fault_fired();
}

#[tokio::test]
async fn retries_after_rate_limit() {
    let devnet = start_on_demand_devnet().await;
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    let rpc = create_provider(proxy.url());
    let head = rpc.fetch_block_number().await.unwrap();
    for fault in [RpcFault::RateLimit, RpcFault::ErrorResponse(-32_005, "project rate limit exceeded".into())] {
        proxy.take_round_trips();
        proxy.inject_fault_once(ANY_METHOD, fault);
        assert_eq!(rpc.fetch_block_number().await.unwrap(), head);
        assert_eq!(proxy.take_round_trips().len(), 2);
    }
}

#[tokio::test]
async fn rejects_oversized_response() {
    let devnet = start_on_demand_devnet().await;
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    proxy.inject_fault(BLOCK_NUMBER_METHOD, RpcFault::ErrorResponse(1, "x".repeat(17 << 20)));
    let message = expect_error_message(&create_provider(proxy.url())).await;
    assert!(message.contains("over 16 MB"), "{message}");
}

#[tokio::test]
async fn sends_transaction_once_despite_lost_response_and_explains_failures() {
    let harness = Harness::start_trading().await;
    let non_owner = PrivateKeySigner::random();
    let error = harness.rpc.send_transaction(&non_owner, TxKind::Create, U256::ZERO, []).await.unwrap_err();
    assert!(error.to_string().contains("send it ETH"), "{error}");

    harness.proxy.inject_fault_once(SEND_RAW_TRANSACTION, RpcFault::DropResponse);
    harness.rpc.send_transaction(&create_owner_signer(), non_owner.address(), GAS_FUNDING_WEI, []).await.unwrap();
    harness.proxy.assert_fault_fired();
    assert_eq!(harness.devnet.read_ether_balance(non_owner.address()).await, dec!(0.1));

    let revoke_data = IBelayAccount::revokeCall {}.abi_encode();
    let error = harness.rpc.send_transaction(&non_owner, harness.account, U256::ZERO, revoke_data).await.unwrap_err();
    assert_eq!(error.to_string(), AccountError::Unauthorised { caller: non_owner.address() }.to_string());
}
