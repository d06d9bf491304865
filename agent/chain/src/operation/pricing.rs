//! Sets a user operation's fees within the mandate's fee cap, the gas budget, the deposit and the relay's balance.

use alloy::primitives::Address;
use belay_core::{
    Amount, Urgency,
    account::UserOperation,
    failure::{SubmissionError, SubmissionStage},
    text::{format_ether, format_gwei},
};

use super::gas::compute_relay_gas_limit;
use crate::fees::{FeeEstimate, GasFees, PendingFees, compute_fee_bid};

/// An operation that lacks only its fees and its signature.
pub struct UnpricedOperation {
    /// The session key of the latest grant.
    pub session_key: Address,
    /// The relay's nonce at the latest block, which is also the block of the operation's nonce.
    pub relay_nonce: u64,
    /// Whether a transaction from the relay is in the mempool.
    pub has_pending_relay_transaction: bool,
    /// The operation, with placeholder fees and signature.
    pub operation: UserOperation,
    pub(super) inputs: PricingInputs,
}

/// The values that an operation's fees depend on. Amounts are in wei.
pub(super) struct PricingInputs {
    pub urgency: Urgency,
    pub fee_estimate: FeeEstimate,
    /// The mandate's `max_fee`, in wei per gas.
    pub max_fee: u128,
    /// The L1 data fee of the relay transaction; zero except on OP Stack chains.
    pub l1_fee: u128,
    /// The part of the session's gas budget that this operation may use.
    pub remaining_gas_budget: Amount,
    /// The account's deposit in the EntryPoint.
    pub deposit: Amount,
    pub relay_balance: Amount,
}

/// An operation that lacks only its signature.
pub struct PricedOperation {
    /// The operation, with a placeholder signature.
    pub operation: UserOperation,
    /// The fees that a replacement at the same nonce must exceed.
    pub fee_bid: GasFees,
    /// The gas fields of the relay transaction, if the relay can pay for one.
    pub relay_gas: Result<RelayGas, RelayUnderfundedError>,
    /// The account cannot pay the current gas price, so only the relay will submit the operation, at a loss.
    pub is_underpaid: bool,
}

/// The gas fields of the relay transaction that carries an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RelayGas {
    /// The transaction's gas limit.
    pub gas_limit: u64,
    /// The transaction's fees.
    pub fees: GasFees,
}

/// The relay cannot pay for the transaction that would carry an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the relay holds {} and needs {} to send the operation; run `belay fund`",
    format_ether(*.balance),
    format_ether(*.required)
)]
pub struct RelayUnderfundedError {
    /// The relay's balance, in wei.
    pub balance: Amount,
    /// The transaction's cost at the current gas price, in wei.
    pub required: Amount,
}

/// An operation of normal urgency is too expensive at the current gas price.
#[derive(Debug, thiserror::Error)]
enum GasCostError {
    #[error(
        "the gas price of {} exceeds the mandate's max_fee of {}; wait for lower fees or raise max_fee",
        format_gwei(*.gas_price),
        format_gwei(*.max_fee)
    )]
    PriceAboveMaxFee { gas_price: Amount, max_fee: Amount },
    #[error(
        "gas costs {} and the session's gas budget has {} left for this operation; run `belay authorise` to start a \
         new session",
        format_ether(*.cost),
        format_ether(*.remaining)
    )]
    InsufficientGasBudget { cost: Amount, remaining: Amount },
    #[error("gas costs {} and the gas deposit holds {}; run `belay fund`", format_ether(*.cost), format_ether(*.deposit))]
    InsufficientDeposit { cost: Amount, deposit: Amount },
}

impl UnpricedOperation {
    /// Sets fees that replace `pending` and meet `bundler_fees`, the latter only up to the mandate's `max_fee`.
    ///
    /// An operation of normal urgency fails unless it fits `max_fee`, the gas budget and the deposit. An urgent one
    /// never fails: it offers what the account can pay, and the relay pays the rest.
    pub fn apply_fees(
        self,
        pending: Option<PendingFees>,
        bundler_fees: GasFees,
    ) -> Result<PricedOperation, SubmissionError> {
        let Self { mut operation, inputs, .. } = self;
        let gas_price = inputs.fee_estimate.compute_gas_price();
        // The L1 data fee follows Ethereum's base fee, so it gets a margin of 10%.
        operation.pre_verification_gas += (inputs.l1_fee + inputs.l1_fee / 10).div_ceil(gas_price);
        let total_gas = operation.call_gas_limit + operation.verification_gas_limit + operation.pre_verification_gas;
        let affordable_fee = inputs.remaining_gas_budget.min(inputs.deposit).0 / total_gas;

        let mut fee_bid =
            compute_fee_bid(inputs.fee_estimate, bundler_fees.with_cap(inputs.max_fee), inputs.urgency, pending);
        if !inputs.urgency.is_urgent() {
            inputs.check_gas_cost(total_gas).map_err(|error| SubmissionError::new(SubmissionStage::Submit, error))?;
            fee_bid = fee_bid.with_cap(inputs.max_fee.min(affordable_fee));
        }
        let fees = fee_bid.with_cap(affordable_fee);
        operation.max_fee_per_gas = fees.max_fee;
        operation.max_priority_fee_per_gas = fees.priority_fee;

        let relay_gas = inputs.compute_relay_gas(&operation, fee_bid);
        Ok(PricedOperation { operation, fee_bid, relay_gas, is_underpaid: fees.max_fee < gas_price })
    }
}

impl PricingInputs {
    fn check_gas_cost(&self, total_gas: u128) -> Result<(), GasCostError> {
        let gas_price = self.fee_estimate.compute_gas_price();
        let cost = Amount(total_gas.saturating_mul(gas_price));
        if gas_price > self.max_fee {
            return Err(GasCostError::PriceAboveMaxFee { gas_price: Amount(gas_price), max_fee: Amount(self.max_fee) });
        }
        if self.remaining_gas_budget.0 / total_gas < gas_price {
            return Err(GasCostError::InsufficientGasBudget { cost, remaining: self.remaining_gas_budget });
        }
        if self.deposit.0 / total_gas < gas_price {
            return Err(GasCostError::InsufficientDeposit { cost, deposit: self.deposit });
        }
        Ok(())
    }

    /// Caps `fee_bid` at what the relay can pay after reserving twice the L1 data fee.
    fn compute_relay_gas(
        &self,
        operation: &UserOperation,
        fee_bid: GasFees,
    ) -> Result<RelayGas, RelayUnderfundedError> {
        let gas_price = self.fee_estimate.compute_gas_price();
        let required_gas = compute_relay_gas_limit(operation);
        let l1_fee_reserve = 2 * self.l1_fee;
        let affordable_fee = self.relay_balance.0.saturating_sub(l1_fee_reserve) / required_gas;
        if let Ok(gas_limit) = u64::try_from(required_gas)
            && affordable_fee >= gas_price
        {
            return Ok(RelayGas { gas_limit, fees: fee_bid.with_cap(affordable_fee) });
        }
        Err(RelayUnderfundedError {
            balance: self.relay_balance,
            required: Amount(required_gas.saturating_mul(gas_price) + l1_fee_reserve),
        })
    }
}
