//! Submission through the relay key: gas, fees, replacement and errors.

use std::assert_matches;

use alloy::primitives::{Address, U256, address};
use belay_core::{
    Amount,
    account::{AccountError, BASE_ASSET, SessionCall, abi::IBelayAccount},
    chain_log::ChainEvent,
    failure::SubmissionStage,
    local,
};
use belay_runtime::submit::SubmissionResult;
use rust_decimal::{Decimal, dec};
use serde_json::json;

use super::harness::{Harness, WETH_INDEX, build_trading_mandate, sign_call, sign_urgent_call, to_usdc_amount};
use crate::support::*;

const GWEI: u64 = 1_000_000_000;
/// The OP Stack predeploy that quotes the L1 data fee.
const GAS_PRICE_ORACLE: Address = address!("0x420000000000000000000000000000000000000F");

/// Executes `call`, and returns the relay's refund from the EntryPoint divided by the cost of its transaction.
async fn measure_refund_ratio(harness: &Harness, call: &SessionCall) -> Decimal {
    harness.execute_call(&mut harness.create_relay_submitter(), call).await;
    let log = harness.fetch_observation().await.logs.pop().unwrap();
    let ChainEvent::OperationExecuted { gas_cost, .. } = log.event else { panic!("unexpected last event: {log:?}") };
    let receipt = harness.devnet.rpc().wait_for_receipt(log.transaction).await.unwrap();
    Decimal::from(gas_cost.0) / Decimal::from(receipt.effective_gas_price * u128::from(receipt.gas_used))
}

/// Asserts that a purchase cannot be signed, and returns the reason.
async fn expect_signing_failure(harness: &Harness) -> String {
    let call = harness.build_purchase_call().await;
    sign_call(&mut harness.create_relay_submitter(), &call).await.unwrap_err().reason
}

#[tokio::test]
async fn submits_call_in_two_round_trips() {
    let harness = Harness::start_trading().await;
    let mut submitter = harness.create_relay_submitter();
    let call = harness.build_purchase_call().await;
    harness.proxy.take_round_trips();
    let signed = sign_call(&mut submitter, &call).await.unwrap();
    assert_eq!(submitter.send_operation(signed.clone()).await, SubmissionResult::Accepted);
    assert_eq!(harness.proxy.take_round_trips().len(), 2);
    harness.wait_for_success(signed.hash).await;
    assert_eq!(harness.fetch_observation().await.snapshot.account.gas_spent, signed.operation.compute_prefund());
}

#[tokio::test]
async fn refunds_relay_within_8_percent_of_its_cost_on_both_entry_points() {
    for entry_point in [EntryPointVersion::V08, EntryPointVersion::V09] {
        let options = DevnetOptions { entry_point, ..build_on_demand_options() };
        let harness = Harness::start(options, build_trading_mandate()).await;
        let mut ratios = Vec::new();
        for _ in 0..3 {
            ratios.push(measure_refund_ratio(&harness, &harness.build_purchase_call().await).await);
        }
        ratios.push(measure_refund_ratio(&harness, &harness.build_halt_call().await).await);
        assert!(ratios.iter().all(|ratio| (dec!(1)..dec!(1.08)).contains(ratio)), "{entry_point:?}: {ratios:?}");
    }
}

#[tokio::test]
async fn pays_l1_data_fee_through_pre_verification_gas() {
    const L1_FEE_WEI: u128 = 1 << 40;
    /// Returns `L1_FEE_WEI` for any call.
    const ORACLE_CODE: &str = "0x600160281b5f5260205ff3";
    let harness = Harness::start_trading().await;
    let call = harness.build_purchase_call().await;
    let without_fee = sign_call(&mut harness.create_relay_submitter(), &call).await.unwrap().operation;

    harness.devnet.call_rpc("anvil_setCode", json!([GAS_PRICE_ORACLE, ORACLE_CODE])).await;
    let gas_price = harness.fetch_observation().await.snapshot.gas.price.0;
    let with_fee = harness.execute_call(&mut harness.create_relay_submitter(), &call).await.operation;
    let extra_gas = with_fee.pre_verification_gas - without_fee.pre_verification_gas;
    assert!((L1_FEE_WEI..L1_FEE_WEI * 6 / 5).contains(&(extra_gas * gas_price)), "{extra_gas} gas at {gas_price} wei");
}

#[tokio::test]
async fn explains_simulated_revert_and_submits_it_only_when_forced() {
    let harness = Harness::start_trading().await;
    let mut submitter = harness.create_relay_submitter();
    let order_value = to_usdc_amount(5_000);
    let oversized_call = harness.build_trade_call(BASE_ASSET, WETH_INDEX, order_value).await;
    let expected_reason = AccountError::OrderCapExceeded { value: order_value, cap: to_usdc_amount(2_000) }
        .format_message(&harness.mandate.assets);
    let error = sign_call(&mut submitter, &oversized_call).await.unwrap_err();
    assert_eq!(error.to_string(), format!("simulate: {expected_reason}"));

    let mut force_call =
        async |call: SessionCall| submitter.send_without_simulation(&call).await.unwrap().revert_reason;
    assert_eq!(force_call(oversized_call).await.as_ref(), Some(&expected_reason));
    assert_matches!(
        &harness.fetch_observation().await.logs.last().unwrap().event,
        ChainEvent::OperationExecuted { success: false, revert_reason: Some(reason), gas_cost, .. }
            if *reason == expected_reason && !gas_cost.is_zero()
    );

    assert_eq!(force_call(harness.build_purchase_call().await).await, None);
    harness.revoke_session().await;
    assert_eq!(force_call(harness.build_purchase_call().await).await, Some(AccountError::NoSession.to_string()));
    assert_eq!(harness.fetch_trade_nonce().await, 1);
}

#[tokio::test]
async fn reports_lost_response_as_unknown_and_fills_once_on_resubmission() {
    let harness = Harness::start_trading().await;
    let mut submitter = harness.create_relay_submitter();
    let call = harness.build_purchase_call().await;
    let signed = sign_call(&mut submitter, &call).await.unwrap();
    harness.proxy.inject_fault_once(SEND_RAW_TRANSACTION, RpcFault::DropResponse);
    assert_matches!(submitter.send_operation(signed.clone()).await, SubmissionResult::Unknown(_));
    harness.wait_for_success(signed.hash).await;

    assert_matches!(submitter.send_operation(signed).await, SubmissionResult::Unknown(_));
    let error = sign_call(&mut harness.create_relay_submitter(), &call).await.unwrap_err();
    assert_eq!(error.stage, SubmissionStage::Simulate);
    assert_eq!(harness.fetch_trade_nonce().await, 1);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SubmitterState {
    /// The submitter knows the fees of the pending transaction.
    Retained,
    /// A new submitter must discover those fees from "underpriced" errors.
    Restarted,
}

async fn check_exit_replaces_pending_purchase(submitter_state: SubmitterState) {
    let harness = Harness::start_trading().await;
    let position = harness.execute_purchase().await;
    let purchase_call = harness.build_purchase_call().await;
    let exit_call = harness.build_trade_call(WETH_INDEX, BASE_ASSET, position).await;
    MempoolController::pause_mining(&harness.devnet).await;
    let mut submitter = harness.create_relay_submitter();
    // Each resubmission raises the fees that the exit must outbid.
    for _ in 0..12 {
        let signed = sign_call(&mut submitter, &purchase_call).await.unwrap();
        assert_eq!(submitter.send_operation(signed).await, SubmissionResult::Accepted);
    }

    let mut remaining_retry_count = 0;
    if submitter_state == SubmitterState::Restarted {
        submitter = harness.create_relay_submitter();
        remaining_retry_count = 2;
    }
    let exit_hash = loop {
        let signed = sign_urgent_call(&mut submitter, &exit_call).await;
        match submitter.send_operation(signed.clone()).await {
            SubmissionResult::Accepted => break signed.hash,
            SubmissionResult::Rejected(error) if remaining_retry_count > 0 && error.reason.contains("underpriced") => {
                remaining_retry_count -= 1;
            }
            result => panic!("the exit was not accepted: {result:?}"),
        }
    };

    harness.devnet.market().mine_blocks(1).await.unwrap();
    harness.wait_for_success(exit_hash).await;
    let snapshot = harness.fetch_observation().await.snapshot;
    assert_eq!(snapshot.account.trade_nonce, 2);
    assert_eq!(snapshot.assets[WETH_INDEX].balance, Some(Amount::ZERO));
}

#[tokio::test]
async fn replaces_pending_purchase_with_exit() {
    check_exit_replaces_pending_purchase(SubmitterState::Retained).await;
}

#[tokio::test]
async fn replaces_pending_purchase_with_exit_after_restart() {
    check_exit_replaces_pending_purchase(SubmitterState::Restarted).await;
}

#[tokio::test]
async fn rejects_purchase_but_submits_exits_during_fee_spike() {
    let harness = Harness::start_trading().await;
    let position = harness.execute_purchase().await;
    harness.devnet.market().set_base_fee(50 * GWEI).await.unwrap();
    harness.devnet.market().mine_blocks(1).await.unwrap();
    let reason = expect_signing_failure(&harness).await;
    assert!(reason.contains("max_fee of 0.1 gwei"), "{reason}");

    // At this base fee, one exit would cost more than the whole gas budget.
    let mut submitter = harness.create_relay_submitter();
    for _ in 0..2 {
        let exit_call = harness.build_trade_call(WETH_INDEX, BASE_ASSET, Amount(position.0 / 2)).await;
        let signed = sign_urgent_call(&mut submitter, &exit_call).await;
        assert!(signed.operation.max_fee_per_gas < u128::from(30 * GWEI));
        assert_eq!(submitter.send_operation(signed.clone()).await, SubmissionResult::Accepted);
        harness.wait_for_success(signed.hash).await;
    }
}

#[tokio::test]
async fn reports_empty_relay_and_empty_gas_deposit() {
    let harness = Harness::start_trading().await;
    harness.drain_relay().await;
    let reason = expect_signing_failure(&harness).await;
    assert!(reason.starts_with("the relay holds 0 ETH"), "{reason}");

    let withdraw_call = IBelayAccount::withdrawGasCall { amount: U256::MAX, to: local::OWNER };
    harness.send_owner_call(harness.account, withdraw_call).await;
    let reason = expect_signing_failure(&harness).await;
    assert!(reason.ends_with("the gas deposit holds 0 ETH; run `belay fund`"), "{reason}");
}

#[tokio::test]
async fn rejects_purchase_but_submits_halt_when_only_exit_gas_reserve_remains() {
    let mut mandate = build_trading_mandate();
    mandate.limits.gas_budget = mandate.compute_exit_gas_reserve();
    let harness = Harness::start(build_on_demand_options(), mandate).await;
    let reason = expect_signing_failure(&harness).await;
    assert!(reason.contains("gas budget has 0 ETH left"), "{reason}");
    harness.execute_call(&mut harness.create_relay_submitter(), &harness.build_halt_call().await).await;
}

#[tokio::test]
async fn raises_call_gas_limit_for_expensive_contract_approver() {
    /// Loops for 200,000 gas, then returns ERC-1271's magic value.
    const APPROVER_CODE: &str = "0x6120005b6001900380600357631626ba7e60e01b5f5260205ff3";
    let approver = Address::repeat_byte(0x5a);
    let mut mandate = build_trading_mandate();
    mandate.approver = Some(approver);
    let harness = Harness::start(build_on_demand_options(), mandate).await;
    harness.devnet.call_rpc("anvil_setCode", json!([approver, APPROVER_CODE])).await;

    let call = harness.build_approved_purchase_call(|_| vec![1; 5 * 65]).await;
    let signed = harness.execute_call(&mut harness.create_relay_submitter(), &call).await;
    assert!(signed.operation.call_gas_limit > 350_000);
}
