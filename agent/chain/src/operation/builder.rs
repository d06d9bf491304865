//! Builds a user operation in one round trip, which simulates it and reads every value that its gas fields depend on.

use alloy::{
    eips::BlockNumberOrTag::{Latest, Pending},
    primitives::{Address, B256, Bytes, U64, address, keccak256},
    sol,
    sol_types::SolCall,
};
use belay_core::{
    DecisionId, Urgency,
    account::{AccountError, SessionCall, UserOperation, abi::IEntryPoint},
    failure::{SubmissionError, SubmissionStage},
    mandate::{AssetConfig, Mandate},
};
use serde_json::json;

use super::{
    gas::{
        BASE_TRANSACTION_GAS, BUNDLER_OVERHEAD_GAS, CALL_GAS_MARGIN, FIRST_NONCE_GAS, RELAY_OVERHEAD_GAS,
        UNSIMULATED_CALL_GAS, URGENT_CALL_GAS_MARGIN, VERIFICATION_GAS, compute_intrinsic_gas,
    },
    pricing::{PricingInputs, UnpricedOperation},
};
use crate::{
    account::AccountCalls,
    fees::FeeEstimate,
    lens::{MARKET_GAS_LIMIT, Multicall, MulticallResults, build_multicall_request},
    revert::explain_revert,
    rpc::{RpcError, RpcProvider, RpcRequest},
};

sol! {
    function getL1Fee(bytes transaction) returns (uint256);
}

/// The predeploy that prices L1 data on OP Stack chains. Other chains have no code at this address.
const L1_FEE_ORACLE: Address = address!("0x420000000000000000000000000000000000000F");

impl From<RpcError> for SubmissionError {
    fn from(error: RpcError) -> Self {
        Self::new(SubmissionStage::Simulate, error)
    }
}

/// The routes by which an account's operations may be submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubmissionRoutes {
    /// Only the relay.
    RelayOnly,
    /// Bundlers as well, which require more pre-verification gas than the relay.
    BundlersAndRelay,
}

/// Builds the user operations of one account.
#[derive(Clone)]
pub struct UserOperationBuilder {
    /// The node that simulates operations.
    pub rpc: RpcProvider,
    /// The operations' sender.
    pub account: Address,
    /// The account's EntryPoint.
    pub entry_point: Address,
    /// The mandate's assets, for formatting revert reasons.
    pub assets: Vec<AssetConfig>,
    relay: Address,
    /// The mandate's `max_fee`, in wei per gas.
    max_fee: u128,
    overhead_gas: u128,
}

/// An operation whose call gas limit is still [`UNSIMULATED_CALL_GAS`], and the node's estimate for its call.
struct OperationSimulation {
    unpriced: UnpricedOperation,
    gas_estimate: Result<U64, RpcError>,
}

impl UserOperationBuilder {
    /// Creates a builder for `account`. `relay` is the address of the relay key.
    pub fn new(
        rpc: RpcProvider,
        mandate: &Mandate,
        account: Address,
        relay: Address,
        routes: SubmissionRoutes,
    ) -> Self {
        Self {
            rpc,
            account,
            entry_point: mandate.network.entry_point,
            assets: mandate.assets.clone(),
            relay,
            max_fee: mandate.guardrails.max_fee.0,
            overhead_gas: match routes {
                SubmissionRoutes::RelayOnly => RELAY_OVERHEAD_GAS,
                SubmissionRoutes::BundlersAndRelay => BUNDLER_OVERHEAD_GAS,
            },
        }
    }

    /// Builds the operation for `call`, with a call gas limit from simulation. Fails if the call would revert.
    pub async fn build_operation(
        &self,
        call: &SessionCall,
        decision: DecisionId,
        urgency: Urgency,
    ) -> Result<UnpricedOperation, SubmissionError> {
        let OperationSimulation { mut unpriced, gas_estimate } =
            self.simulate_operation(call, decision, urgency).await?;
        let gas_estimate = gas_estimate.map_err(|error| match error {
            RpcError::Reverted(data) => {
                SubmissionError::new(SubmissionStage::Simulate, explain_revert(&data, &self.assets))
            }
            error => error.into(),
        })?;
        let operation = &mut unpriced.operation;
        let execution_gas = gas_estimate.to::<u128>().saturating_sub(compute_intrinsic_gas(&operation.call_data));
        let margin = if urgency.is_urgent() { URGENT_CALL_GAS_MARGIN } else { CALL_GAS_MARGIN };
        operation.call_gas_limit = execution_gas + margin;
        Ok(unpriced)
    }

    /// Builds an urgent operation for `call` with a fixed call gas limit, even if the call would revert.
    pub async fn build_unchecked_operation(&self, call: &SessionCall) -> Result<UnpricedOperation, SubmissionError> {
        Ok(self.simulate_operation(call, DecisionId(B256::ZERO), Urgency::Urgent).await?.unpriced)
    }

    /// Builds the EntryPoint call of the relay transaction that carries `operation`.
    pub fn build_handle_ops_call(&self, operation: &UserOperation) -> IEntryPoint::handleOpsCall {
        IEntryPoint::handleOpsCall { ops: vec![operation.to_packed()], beneficiary: self.relay }
    }

    async fn simulate_operation(
        &self,
        call: &SessionCall,
        decision: DecisionId,
        urgency: Urgency,
    ) -> Result<OperationSimulation, SubmissionError> {
        let mut operation = self.build_placeholder_operation(call.encode(decision));
        let bundle = self.build_handle_ops_call(&operation).abi_encode();
        operation.pre_verification_gas = compute_intrinsic_gas(&bundle) + self.overhead_gas;

        let mut multicall = Multicall::default().with_balance_holder(self.relay);
        let account_calls = AccountCalls::register_calls(&mut multicall, self.account, self.entry_point);
        let l1_fee_call = getL1FeeCall { transaction: bundle.into() };
        let l1_fee_handle = multicall.add_call_with_gas_limit(MARKET_GAS_LIMIT, L1_FEE_ORACLE, l1_fee_call);
        let execution = json!({ "from": self.entry_point, "to": self.account, "data": operation.call_data });
        let requests = [
            RpcRequest::get_nonce(self.relay, Latest),
            RpcRequest::get_nonce(self.relay, Pending),
            build_multicall_request(&multicall.encode_call_data(), Latest),
            RpcRequest::new("eth_estimateGas", json!([execution, Latest])),
            FeeEstimate::build_request(Latest),
        ];
        let highest_block = self.rpc.get_highest_block();
        let [latest_nonce, pending_nonce, results, gas_estimate, fee_history] = self.rpc.send_batch(requests).await?;

        let results = MulticallResults::from_response(results)?;
        self.rpc.record_head(results.block_number, highest_block)?;
        let account = account_calls
            .require_reading(&results, &self.rpc)
            .map_err(|error| SubmissionError::new(SubmissionStage::Simulate, error))?;
        let grant =
            account.grant.ok_or_else(|| SubmissionError::new(SubmissionStage::Simulate, AccountError::NoSession))?;

        operation.nonce = account.nonce;
        if account.nonce.is_zero() {
            operation.verification_gas_limit += FIRST_NONCE_GAS;
        }
        let relay_nonce = latest_nonce.parse_result::<U64>()?;
        let unpriced = UnpricedOperation {
            session_key: grant.key,
            relay_nonce: relay_nonce.to(),
            has_pending_relay_transaction: pending_nonce.parse_result::<U64>().is_ok_and(|nonce| nonce > relay_nonce),
            operation,
            inputs: PricingInputs {
                urgency,
                fee_estimate: FeeEstimate::from_response(fee_history)?,
                max_fee: self.max_fee,
                l1_fee: results.decode_return(&l1_fee_handle).map_or(0, |fee| fee.saturating_to::<u64>().into()),
                remaining_gas_budget: account.state.compute_available_gas_budget(&grant, call.get_purpose()),
                deposit: account.deposit,
                relay_balance: results.holder_balance,
            },
        };
        Ok(OperationSimulation { unpriced, gas_estimate: gas_estimate.parse_result() })
    }

    /// Builds an operation whose encoding has about the same calldata cost and compressed size as the signed one's.
    fn build_placeholder_operation(&self, call_data: Bytes) -> UserOperation {
        let signature_r = keccak256(&call_data);
        let signature_s = keccak256(signature_r);
        UserOperation {
            sender: self.account,
            call_data,
            call_gas_limit: UNSIMULATED_CALL_GAS,
            verification_gas_limit: VERIFICATION_GAS,
            pre_verification_gas: BASE_TRANSACTION_GAS,
            max_fee_per_gas: u32::MAX.into(),
            max_priority_fee_per_gas: u32::MAX.into(),
            signature: [signature_r.as_slice(), signature_s.as_slice(), &[27]].concat().into(),
            ..UserOperation::default()
        }
    }
}
