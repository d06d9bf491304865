//! Submission through bundlers, and the fallback to the relay.

use std::assert_matches;

use alloy::signers::SignerSync;
use belay_core::account::HaltReason;
use belay_runtime::submit::SubmissionResult;

use super::harness::{Harness, build_trading_mandate, create_owner_signer, sign_call};
use crate::support::*;

async fn start_harness_with_bundler(entry_point: EntryPointVersion) -> Harness {
    let options = DevnetOptions { has_bundler: true, entry_point, ..DevnetOptions::default() };
    Harness::start(options, build_trading_mandate()).await
}

async fn check_alto_includes_every_action(entry_point: EntryPointVersion) {
    let harness = start_harness_with_bundler(entry_point).await;
    // Without ETH the relay cannot submit, so every executed operation came through Alto.
    harness.drain_relay().await;
    let mut submitter = harness.create_submitter(&[harness.devnet.bundler_url().unwrap().parse().unwrap()]);
    harness.execute_call(&mut submitter, &harness.build_purchase_call().await).await;

    let sign_as_owner = |digest| create_owner_signer().sign_hash_sync(&digest).unwrap().as_bytes().into();
    harness.execute_call(&mut submitter, &harness.build_approved_purchase_call(sign_as_owner).await).await;
    harness.execute_call(&mut submitter, &harness.build_halt_call().await).await;

    let account_state = harness.fetch_observation().await.snapshot.account;
    assert_eq!(account_state.trade_nonce, 2);
    assert_eq!(account_state.halt, Some(HaltReason::Drawdown));
}

#[tokio::test]
async fn submits_every_action_through_alto_in_safe_mode_on_v08() {
    check_alto_includes_every_action(EntryPointVersion::V08).await;
}

#[tokio::test]
async fn submits_every_action_through_alto_on_v09() {
    check_alto_includes_every_action(EntryPointVersion::V09).await;
}

#[tokio::test]
async fn falls_back_to_relay_and_fills_once_when_bundler_response_is_lost() {
    let harness = start_harness_with_bundler(EntryPointVersion::V08).await;
    let bundler_proxy = FaultProxy::start(harness.devnet.bundler_url().unwrap()).await;
    let mut submitter = harness.create_submitter(&[bundler_proxy.url()]);
    bundler_proxy.inject_fault_once(SEND_USER_OPERATION, RpcFault::DropResponse);
    harness.execute_call(&mut submitter, &harness.build_purchase_call().await).await;
    bundler_proxy.assert_fault_fired();

    // After the relay has used the nonce, Alto may accept the next operation and never bundle it. The loop resubmits
    // it, as the agent does.
    let next_call = harness.build_purchase_call().await;
    wait_until("the second trade", async || {
        match sign_call(&mut submitter, &next_call).await {
            Ok(signed) => _ = submitter.send_operation(signed).await,
            Err(error) => assert_eq!(harness.fetch_trade_nonce().await, 2, "signing failed before the fill: {error}"),
        }
        harness.fetch_trade_nonce().await > 1
    })
    .await;
    assert_eq!(harness.fetch_trade_nonce().await, 2);
}

#[tokio::test]
async fn skips_bundlers_that_are_unreachable_reject_or_discard() {
    let harness = Harness::start_trading().await;
    let rejecting_bundler = FaultProxy::start(harness.devnet.rpc_url()).await;
    rejecting_bundler.inject_fault(SEND_USER_OPERATION, RpcFault::ErrorResponse(-32_502, "banned opcode".into()));
    let discarding_bundler = FaultProxy::start(harness.devnet.rpc_url()).await;
    discarding_bundler.inject_fault(SEND_USER_OPERATION, RpcFault::FakeSuccess);
    let bundler_urls = [UNREACHABLE_URL.parse().unwrap(), rejecting_bundler.url(), discarding_bundler.url()];
    let mut submitter = harness.create_submitter(&bundler_urls);

    let call = harness.build_purchase_call().await;
    let original = sign_call(&mut submitter, &call).await.unwrap();
    assert_eq!(submitter.send_operation(original.clone()).await, SubmissionResult::Accepted);
    rejecting_bundler.assert_fault_fired();
    discarding_bundler.assert_fault_fired();
    assert_eq!(harness.fetch_trade_nonce().await, 0);

    let replacement = harness.execute_call(&mut submitter, &call).await;
    assert_eq!(replacement.operation.nonce, original.operation.nonce);
    assert!(replacement.operation.max_fee_per_gas * 10 > original.operation.max_fee_per_gas * 11);
}

#[tokio::test]
async fn reports_rejection_only_when_every_route_rejects() {
    let harness = Harness::start_trading().await;
    let relay_error = RpcFault::ErrorResponse(-32_000, "insufficient funds for gas".into());
    harness.proxy.inject_fault(SEND_RAW_TRANSACTION, relay_error);
    let bundler_proxy = FaultProxy::start(harness.devnet.rpc_url()).await;
    let mut submitter = harness.create_submitter(&[bundler_proxy.url()]);
    let call = harness.build_purchase_call().await;
    let mut submit_with_bundler_fault = async |fault| {
        bundler_proxy.inject_fault_once(SEND_USER_OPERATION, fault);
        let signed = sign_call(&mut submitter, &call).await.unwrap();
        submitter.send_operation(signed).await
    };

    assert_matches!(
        submit_with_bundler_fault(RpcFault::ErrorResponse(-32_500, "AA21".into())).await,
        SubmissionResult::Rejected(error) if error.reason.contains("AA21") && error.reason.contains("funds")
    );
    assert_matches!(submit_with_bundler_fault(RpcFault::DropRequest).await, SubmissionResult::Unknown(_));
}
