//! Reading the account's events from a node that limits, repeats or omits them.

use belay_chain::{ChainReader, RpcError, decode_account_logs};
use belay_core::{chain_log::ChainEvent, local};
use serde_json::json;

use super::harness::{Harness, create_provider};
use crate::support::*;

#[tokio::test]
async fn catches_up_within_log_range_limit() {
    let harness = Harness::start_trading().await;
    for _ in 0..3 {
        harness.execute_purchase().await;
        for _ in 0..7 {
            harness.devnet.market().mine_blocks(100).await.unwrap();
        }
    }
    let expected = harness.fetch_observation().await;
    assert_eq!(expected.logs.iter().filter(|log| matches!(log.event, ChainEvent::Traded { .. })).count(), 3);

    for max_block_count in [2_000, 300] {
        harness.proxy.clear_faults();
        harness.proxy.inject_fault(GET_LOGS, RpcFault::LogRangeLimit(max_block_count));
        // A new provider has not yet learnt the limit.
        let rpc = create_provider(harness.proxy.url());
        let reader = ChainReader::new(rpc, &harness.mandate, Some(harness.account), None);
        let observation = wait_for("the catch-up", async || match reader.fetch_observation(Some(0)).await {
            Err(error) if matches!(error.downcast_ref(), Some(RpcError::CatchingUp(_))) => None,
            result => Some(result.unwrap()),
        })
        .await;
        assert_eq!(observation.logs, expected.logs);
        assert_eq!(reader.fetch_logs(0, expected.snapshot.block.number).await.unwrap(), expected.logs);
        harness.proxy.assert_fault_fired();
    }
}

#[tokio::test]
async fn never_reports_node_error_or_lag_as_empty_logs() {
    let harness = Harness::start_trading().await;
    let Harness { proxy, reader, rpc, .. } = &harness;
    let from_block = rpc.fetch_block_number().await.unwrap() + 1;
    harness.execute_purchase().await;
    let head = rpc.fetch_block_number().await.unwrap();
    for (method, fault) in [
        (GET_LOGS, RpcFault::ErrorResponse(-32_000, "internal error".into())),
        (ANY_METHOD, RpcFault::BlockLag(1)),
        (GET_LOGS, RpcFault::DropResponse),
    ] {
        proxy.inject_fault(method, fault.clone());
        assert!(reader.fetch_observation(Some(from_block)).await.is_err(), "{fault:?}");
        assert!(reader.fetch_logs(from_block, head).await.is_err(), "{fault:?}");
        proxy.clear_faults();
    }

    // Only the log index lags, so the block numbers in the response are consistent.
    proxy.inject_fault(GET_LOGS, RpcFault::BlockLag(1));
    assert!(reader.fetch_observation(Some(from_block)).await.is_err());
    proxy.clear_faults();
    assert_eq!(reader.fetch_observation(Some(from_block)).await.unwrap().logs.len(), 2);
    assert_eq!(reader.fetch_observation(Some(head + 1)).await.unwrap().logs, []);
}

#[tokio::test]
async fn ignores_duplicate_logs_and_logs_of_other_accounts() {
    let harness = Harness::start_trading().await;
    harness.execute_purchase().await;
    let expected_logs = harness.fetch_observation().await.logs;
    harness.proxy.inject_fault(GET_LOGS, RpcFault::Duplicate);
    assert_eq!(harness.fetch_observation().await.logs, expected_logs);
    harness.proxy.assert_fault_fired();

    let trade_logs = &expected_logs[expected_logs.len() - 2..];
    let receipt = harness.devnet.rpc().wait_for_receipt(trade_logs[1].transaction).await.unwrap();
    let entry_point = harness.mandate.network.entry_point;
    let decode_logs = |account| decode_account_logs(receipt.logs().to_vec(), account, entry_point, &[]).unwrap();
    assert_eq!(decode_logs(harness.account), trade_logs);
    assert_eq!(decode_logs(local::OWNER), []);
}

#[tokio::test]
async fn omits_logs_of_reorged_block() {
    let harness = Harness::start_trading().await;
    let before_trade = harness.fetch_observation().await;
    harness.execute_purchase().await;
    let trade_block = harness.fetch_observation().await.snapshot.block;
    harness.devnet.call_rpc("anvil_reorg", json!([1, []])).await;

    let after_reorg = harness.fetch_observation().await;
    assert_eq!(after_reorg.snapshot.block.number, trade_block.number);
    assert_ne!(after_reorg.snapshot.block.hash, trade_block.hash);
    assert_eq!(after_reorg.snapshot.account.trade_nonce, 0);
    assert_eq!(after_reorg.logs, before_trade.logs);
}
