//! The ERC-4337 user operation, restricted to the form that the account accepts: no factory and no paymaster.

use alloy_primitives::{Address, B256, Bytes, U128, U256};
use alloy_sol_types::{SolStruct, eip712_domain, sol};
use serde::{Deserialize, Serialize};
use serde_with::{TryFromInto, serde_as};

use super::abi;
use crate::amounts::Amount;

sol! {
    /// The EIP-712 type that the EntryPoint hashes: its `PackedUserOperation` without the signature.
    struct PackedUserOperation {
        address sender;
        uint256 nonce;
        bytes initCode;
        bytes callData;
        bytes32 accountGasLimits;
        uint256 preVerificationGas;
        bytes32 gasFees;
        bytes paymasterAndData;
    }
}

/// A user operation. It serialises to the JSON that ERC-7769 specifies for bundlers.
#[serde_as]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UserOperation {
    /// The address of the account.
    pub sender: Address,
    /// The account's nonce at the EntryPoint.
    pub nonce: U256,
    /// The call that the EntryPoint makes on the account.
    pub call_data: Bytes,
    /// The gas limit of the execution phase.
    #[serde_as(as = "TryFromInto<U128>")]
    pub call_gas_limit: u128,
    /// The gas limit of the validation phase.
    #[serde_as(as = "TryFromInto<U128>")]
    pub verification_gas_limit: u128,
    /// The gas that compensates the bundler for call data and overhead.
    #[serde_as(as = "TryFromInto<U128>")]
    pub pre_verification_gas: u128,
    /// The EIP-1559 maximum fee, in wei per gas.
    #[serde_as(as = "TryFromInto<U128>")]
    pub max_fee_per_gas: u128,
    /// The EIP-1559 maximum priority fee, in wei per gas.
    #[serde_as(as = "TryFromInto<U128>")]
    pub max_priority_fee_per_gas: u128,
    /// The session key's 65-byte ECDSA signature of [`Self::compute_hash`], with no message prefix.
    pub signature: Bytes,
}

impl UserOperation {
    /// Converts to the struct that `handleOps` takes.
    pub fn to_packed(&self) -> abi::PackedUserOperation {
        abi::PackedUserOperation {
            sender: self.sender,
            nonce: self.nonce,
            initCode: Bytes::new(),
            callData: self.call_data.clone(),
            accountGasLimits: pack_word(self.verification_gas_limit, self.call_gas_limit),
            preVerificationGas: U256::from(self.pre_verification_gas),
            gasFees: pack_word(self.max_priority_fee_per_gas, self.max_fee_per_gas),
            paymasterAndData: Bytes::new(),
            signature: self.signature.clone(),
        }
    }

    /// Computes the `userOpHash` for `entry_point` on chain `chain_id`.
    ///
    /// EntryPoint v0.8 and v0.9 use the same hash function for an operation without a paymaster.
    pub fn compute_hash(&self, entry_point: Address, chain_id: u64) -> B256 {
        let packed = self.to_packed();
        let unsigned = PackedUserOperation {
            sender: packed.sender,
            nonce: packed.nonce,
            initCode: packed.initCode,
            callData: packed.callData,
            accountGasLimits: packed.accountGasLimits,
            preVerificationGas: packed.preVerificationGas,
            gasFees: packed.gasFees,
            paymasterAndData: packed.paymasterAndData,
        };
        let domain = eip712_domain! {
            name: "ERC4337",
            version: "1",
            chain_id: chain_id,
            verifying_contract: entry_point,
        };
        unsigned.eip712_signing_hash(&domain)
    }

    /// Computes the maximum cost in wei, which the account charges to the gas budget regardless of the actual cost.
    pub fn compute_prefund(&self) -> Amount {
        let total_gas =
            self.call_gas_limit.saturating_add(self.verification_gas_limit).saturating_add(self.pre_verification_gas);
        Amount(total_gas.saturating_mul(self.max_fee_per_gas))
    }
}

/// Concatenates `high` and `low` into one big-endian 32-byte word.
fn pack_word(high: u128, low: u128) -> B256 {
    B256::from((U256::from(high) << 128) | U256::from(low))
}
