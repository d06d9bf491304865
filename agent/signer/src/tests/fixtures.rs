//! Fixtures and assertions that the tests share.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use alloy::primitives::{Address, B256, Signature};
use belay_primitives::{
    Amount, DecisionId, Timestamp,
    account::{SessionAction, SessionCall, Trade, UserOperation},
    local,
};
use tempfile::TempDir;
use tokio::task::JoinHandle;

use crate::{AccountBinding, KeyDirectory, RelayTransactionParams, SignedOperation, SignerClient, SignerServer};

pub const BINDING: AccountBinding = AccountBinding {
    chain_id: local::CHAIN_ID,
    entry_point: local::ENTRY_POINT_V08,
    account: Address::repeat_byte(0xac),
    owner: local::OWNER,
};
pub const RELAY_PARAMS: RelayTransactionParams = RelayTransactionParams {
    nonce: 7,
    gas_limit: 500_000,
    max_fee_per_gas: Amount(9),
    max_priority_fee_per_gas: Amount(2),
};

pub fn create_bound_directory(binding: AccountBinding) -> TempDir {
    let strategy_directory = tempfile::tempdir().unwrap();
    KeyDirectory::new(strategy_directory.path()).write_binding(binding).unwrap();
    strategy_directory
}

pub fn spawn_server(strategy_directories: &[&Path]) -> JoinHandle<()> {
    let strategy_directories: Vec<_> = strategy_directories.iter().map(PathBuf::from).collect();
    tokio::spawn(SignerServer::bind(&strategy_directories, None, None).unwrap().run())
}

/// Starts a server in a new strategy directory, and connects a client to it.
pub async fn start_signer() -> (TempDir, SignerClient) {
    let strategy_directory = create_bound_directory(BINDING);
    spawn_server(&[strategy_directory.path()]);
    let client = SignerClient::connect(strategy_directory.path()).await.unwrap();
    (strategy_directory, client)
}

pub fn build_operation(action: SessionAction) -> UserOperation {
    let call = SessionCall { grant: 1, deadline: Timestamp(2), action };
    let call_data = call.encode(DecisionId(B256::repeat_byte(3)));
    UserOperation { sender: BINDING.account, call_data, call_gas_limit: 200_000, ..UserOperation::default() }
}

pub fn build_trade_operation() -> UserOperation {
    build_operation(SessionAction::Trade(Trade {
        asset_in: 0,
        asset_out: 1,
        venue_index: 0,
        route: 500,
        max_amount_in: Amount(5),
        min_amount_out: Amount(4),
        trade_nonce: 0,
        approval: None,
    }))
}

/// Asserts that `signed` has the hash of `operation`, and returns the address that signed it.
pub fn recover_signer_address(operation: &UserOperation, signed: &SignedOperation) -> Address {
    assert_eq!(signed.hash, operation.compute_hash(BINDING.entry_point, BINDING.chain_id));
    Signature::from_raw(&signed.signature).unwrap().recover_address_from_prehash(&signed.hash).unwrap()
}

#[track_caller]
pub fn assert_error_contains<T, E: Display>(result: Result<T, E>, expected: &str) {
    let message = format!("{:#}", result.err().expect("expected an error"));
    assert!(message.contains(expected), "{message}");
}
