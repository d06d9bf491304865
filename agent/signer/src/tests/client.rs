//! Signing and key management through a client and a server.

use std::assert_matches;

use alloy::{
    consensus::{Transaction, TxEnvelope, transaction::SignerRecoverable},
    eips::Decodable2718,
    primitives::{Address, U256},
    sol_types::SolCall,
};
use belay_primitives::{
    Amount,
    account::{Restriction, SessionAction, UserOperation, abi::IEntryPoint::handleOpsCall},
    local,
};
use futures::FutureExt;

use super::fixtures::*;
use crate::{
    AccountBinding, KeyAddresses, KeyDirectory, SignedTransaction, SignerClient, SignerError, SignerServer,
    keyring::Keyring,
};

/// Decodes `signed`, and asserts that `relay` signed it for the bound chain.
fn decode_transaction(signed: &SignedTransaction, relay: Address) -> TxEnvelope {
    let transaction = TxEnvelope::decode_2718_exact(&signed.raw).unwrap();
    assert_eq!(transaction.recover_signer().unwrap(), relay);
    assert_eq!(*transaction.hash(), signed.hash);
    assert_eq!(transaction.chain_id(), Some(BINDING.chain_id));
    transaction
}

async fn assert_signs_with_key(client: &SignerClient, key: Address) {
    let operation = build_trade_operation();
    let signed = client.sign_operation(key, &operation, None).await.unwrap();
    assert_eq!(recover_signer_address(&operation, &signed), key);
}

#[tokio::test]
async fn signs_relay_transaction_containing_only_signed_operation() {
    let (_strategy_directory, client) = start_signer().await;
    let key = client.create_session_key().await.unwrap();
    for operation in [build_trade_operation(), build_operation(SessionAction::Restrict(Restriction::Revoke))] {
        let signed = client.sign_operation(key, &operation, Some(RELAY_PARAMS)).await.unwrap();
        assert_eq!(recover_signer_address(&operation, &signed), key);

        let transaction = decode_transaction(&signed.transaction.unwrap(), client.relay());
        assert_eq!(transaction.to(), Some(BINDING.entry_point));
        assert_eq!(transaction.value(), U256::ZERO);
        assert_eq!(transaction.nonce(), 7);
        assert_eq!(transaction.gas_limit(), 500_000);
        assert_eq!(transaction.max_fee_per_gas(), 9);
        let packed_operation = UserOperation { signature: signed.signature, ..operation }.to_packed();
        let expected_call = handleOpsCall { ops: vec![packed_operation], beneficiary: client.relay() };
        assert_eq!(**transaction.input(), expected_call.abi_encode());
    }
}

#[tokio::test]
async fn sweeps_to_owner_bound_at_startup() {
    let (strategy_directory, client) = start_signer().await;
    let changed_binding = AccountBinding { owner: Address::repeat_byte(0xee), ..BINDING };
    KeyDirectory::new(strategy_directory.path()).write_binding(changed_binding).unwrap();

    let signed = client.sign_sweep(Amount(11), RELAY_PARAMS).await.unwrap();
    let transaction = decode_transaction(&signed, client.relay());
    assert_eq!(transaction.to(), Some(BINDING.owner));
    assert_eq!(transaction.value(), U256::from(11));
    assert!(transaction.input().is_empty());
    assert_error_contains(SignerClient::connect(strategy_directory.path()).await, "restart `belay signer`");
}

#[tokio::test]
async fn rejects_unbound_sender_non_session_call_and_relay_key() {
    let (_strategy_directory, client) = start_signer().await;
    let key = client.create_session_key().await.unwrap();

    let unbound_operation = UserOperation { sender: local::OWNER, ..build_trade_operation() };
    assert_error_contains(client.sign_operation(key, &unbound_operation, None).await, "keys are bound to account");

    let transfer_selector = [0xa9, 0x05, 0x9c, 0xbb];
    let call_data = [transfer_selector.as_slice(), &[0; 64]].concat().into();
    let transfer_operation = UserOperation { call_data, ..build_trade_operation() };
    assert_error_contains(client.sign_operation(key, &transfer_operation, None).await, "not a session call");

    let result = client.sign_operation(client.relay(), &build_trade_operation(), None).await;
    assert_error_contains(result, "no session key");
}

#[tokio::test]
async fn deletes_older_keys_and_keeps_pending_key_of_another_signer() {
    let (strategy_directory, client) = start_signer().await;
    let directory = KeyDirectory::new(strategy_directory.path());
    let old_key = client.create_session_key().await.unwrap();
    let confirmed_key = client.create_session_key().await.unwrap();
    let pending_key = Keyring::unlock(directory.clone(), None).unwrap().create_session_key().unwrap();

    assert_error_contains(client.delete_keys_before(Address::ZERO).await, "no session key");
    assert_eq!(client.delete_keys_before(confirmed_key).await.unwrap(), [old_key]);

    let expected = KeyAddresses { relay: Some(client.relay()), sessions: vec![confirmed_key, pending_key] };
    assert_eq!(directory.list_key_addresses().unwrap(), expected);
    assert_error_contains(client.sign_operation(old_key, &build_trade_operation(), None).await, "no session key");
    assert_signs_with_key(&client, pending_key).await;
}

#[tokio::test]
async fn isolates_keys_of_strategies_with_short_and_long_paths() {
    let short_directory = create_bound_directory(BINDING);
    let long_path = short_directory.path().join("d".repeat(200));
    KeyDirectory::new(&long_path).write_binding(BINDING).unwrap();
    spawn_server(&[short_directory.path(), &long_path]);
    let first_client = SignerClient::connect(short_directory.path()).await.unwrap();
    let second_client = SignerClient::connect(&long_path).await.unwrap();

    let key = second_client.create_session_key().await.unwrap();
    assert_signs_with_key(&second_client, key).await;
    assert_error_contains(first_client.sign_operation(key, &build_trade_operation(), None).await, "no session key");
    assert_error_contains(SignerServer::bind(&[long_path], None, None), "already listening");
}

#[tokio::test]
async fn reconnects_after_signer_restart() {
    let strategy_directory = create_bound_directory(BINDING);
    let server = spawn_server(&[strategy_directory.path()]);
    let client = SignerClient::connect(strategy_directory.path()).await.unwrap();
    let key = client.create_session_key().await.unwrap();

    server.abort();
    assert!(server.await.is_err());
    let result = client.sign_operation(key, &build_trade_operation(), None).await;
    assert_matches!(result, Err(SignerError::Unavailable(_)));

    spawn_server(&[strategy_directory.path()]);
    assert_signs_with_key(&client, key).await;
}

#[tokio::test]
async fn discards_response_to_cancelled_request() {
    let (_strategy_directory, client) = start_signer().await;
    let key = client.create_session_key().await.unwrap();
    assert!(client.sign_operation(key, &build_trade_operation(), None).now_or_never().is_none());

    let next_operation = UserOperation { nonce: U256::from(1), ..build_trade_operation() };
    let signed = client.sign_operation(key, &next_operation, None).await.unwrap();
    assert_eq!(recover_signer_address(&next_operation, &signed), key);
}
