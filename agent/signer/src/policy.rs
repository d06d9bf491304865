//! The signing policy: every message that the signer will sign.
//!
//! Each hash is computed here, with the chain id and the addresses of the keyring's binding.

use alloy::{
    consensus::{SignableTransaction, TxEip1559, TxEnvelope},
    eips::Encodable2718,
    primitives::{Address, Bytes, keccak256},
    sol_types::SolCall,
};
use belay_primitives::{
    Amount,
    account::{SessionCall, UserOperation, abi::IEntryPoint::handleOpsCall},
};

use crate::{
    error::ServerError,
    keyring::Keyring,
    protocol::{RelayTransactionParams, SignedOperation, SignedTransaction},
};

/// Signs `operation` with the session key `key`, provided that it is a session call of the bound account.
///
/// With `relay_params`, also signs a `handleOps` transaction that contains only this operation. [`UserOperation`] has
/// no paymaster or init code field, so a request can specify neither.
pub(crate) fn sign_operation(
    keyring: &mut Keyring,
    key: Address,
    mut operation: UserOperation,
    relay_params: Option<RelayTransactionParams>,
) -> Result<SignedOperation, ServerError> {
    let binding = keyring.binding;
    if operation.sender != binding.account {
        return Err(ServerError::SenderMismatch { bound_account: binding.account, sender: operation.sender });
    }
    if SessionCall::decode(&operation.call_data).is_none() {
        return Err(ServerError::NotSessionCall);
    }
    let hash = operation.compute_hash(binding.entry_point, binding.chain_id);
    let session_key = keyring.unlock_session_key(key).map_err(ServerError::Keyring)?;
    operation.signature = session_key.sign_hash(hash).map_err(ServerError::Keyring)?.as_bytes().into();
    let transaction = relay_params.map(|params| sign_bundle(keyring, &operation, params)).transpose()?;
    Ok(SignedOperation { hash, signature: operation.signature, transaction })
}

/// Signs a transfer of `value` wei from the relay to the bound owner.
pub(crate) fn sign_sweep(
    keyring: &Keyring,
    value: Amount,
    params: RelayTransactionParams,
) -> Result<SignedTransaction, ServerError> {
    sign_transaction(keyring, params, keyring.binding.owner, value, Bytes::new())
}

fn sign_bundle(
    keyring: &Keyring,
    operation: &UserOperation,
    params: RelayTransactionParams,
) -> Result<SignedTransaction, ServerError> {
    let call = handleOpsCall { ops: vec![operation.to_packed()], beneficiary: keyring.relay_key.address };
    sign_transaction(keyring, params, keyring.binding.entry_point, Amount::ZERO, call.abi_encode().into())
}

fn sign_transaction(
    keyring: &Keyring,
    params: RelayTransactionParams,
    recipient: Address,
    value: Amount,
    input: Bytes,
) -> Result<SignedTransaction, ServerError> {
    let transaction = TxEip1559 {
        chain_id: keyring.binding.chain_id,
        nonce: params.nonce,
        gas_limit: params.gas_limit,
        max_fee_per_gas: params.max_fee_per_gas.0,
        max_priority_fee_per_gas: params.max_priority_fee_per_gas.0,
        to: recipient.into(),
        value: value.into(),
        input,
        access_list: Default::default(),
    };
    let signature = keyring.relay_key.sign_hash(transaction.signature_hash()).map_err(ServerError::Keyring)?;
    let raw = TxEnvelope::from(transaction.into_signed(signature)).encoded_2718();
    Ok(SignedTransaction { hash: keccak256(&raw), raw: raw.into() })
}
