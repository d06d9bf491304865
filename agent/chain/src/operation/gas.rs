//! The gas model of a user operation and of the relay transaction that carries it.

use belay_core::account::UserOperation;

pub(super) const BASE_TRANSACTION_GAS: u128 = 21_000;
const ZERO_BYTE_GAS: u128 = 4;
const NONZERO_BYTE_GAS: u128 = 16;
/// Validation costs the same for every action and signature, because approvals are checked during execution.
pub(super) const VERIFICATION_GAS: u128 = 45_000;
/// The additional verification gas of the first operation, which initialises the nonce's storage slot.
pub(super) const FIRST_NONCE_GAS: u128 = 17_100;
/// Covers changes between simulation and execution: a crossed tick, or an update of a pool's oracle or a market's
/// index. The EntryPoint charges a penalty if more than 40,000 gas is unused.
pub(super) const CALL_GAS_MARGIN: u128 = 30_000;
/// A protective exit runs when the market is most volatile, and the penalty costs less than a failed exit.
pub(super) const URGENT_CALL_GAS_MARGIN: u128 = 100_000;
/// The call gas limit when no estimate is used.
pub(super) const UNSIMULATED_CALL_GAS: u128 = 600_000;
/// The gas that `handleOps` spends on one operation without charging it to the operation.
pub(super) const RELAY_OVERHEAD_GAS: u128 = 18_000;
/// Bundlers require more than the relay: Alto requires 18,300, and prices numeric fields as if no byte were zero.
pub(super) const BUNDLER_OVERHEAD_GAS: u128 = 23_000;
/// Before it runs the call, the EntryPoint requires this much gas beyond the operation's limits, plus 1/63 of the call
/// gas limit.
const RELAY_GAS_MARGIN: u128 = 40_000;

/// Computes the gas that a transaction with `data` costs before execution.
pub(super) fn compute_intrinsic_gas(data: &[u8]) -> u128 {
    let data_gas: u128 = data.iter().map(|&byte| if byte == 0 { ZERO_BYTE_GAS } else { NONZERO_BYTE_GAS }).sum();
    BASE_TRANSACTION_GAS + data_gas
}

/// Computes the gas limit of the relay transaction that carries `operation`.
pub(super) fn compute_relay_gas_limit(operation: &UserOperation) -> u128 {
    operation.call_gas_limit * 64 / 63
        + operation.verification_gas_limit
        + compute_intrinsic_gas(&operation.call_data)
        + RELAY_OVERHEAD_GAS
        + RELAY_GAS_MARGIN
}
