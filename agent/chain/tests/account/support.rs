//! Contract artifacts, keys and balances for the tests.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
};

use alloy::{
    hex,
    primitives::{Address, B256, Bytes},
    signers::{SignerSync, local::PrivateKeySigner},
    sol,
};
use belay_chain::RpcProvider;
use belay_core::Amount;
use serde_json::Value;

sol! {
    function balanceOf(address holder) returns (uint256);
}

pub fn get_repository_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn build_forge_command() -> Command {
    let mut command = Command::new(get_repository_root().join("scripts/forge"));
    command.current_dir(get_repository_root());
    command
}

/// Runs `forge build` once per process, so that concurrent tests never write its output at the same time.
pub fn build_contracts() {
    static BUILD: Once = Once::new();
    BUILD.call_once(|| {
        let sources =
            ["contracts/test/gas/GasBaselines.sol", "contracts/test/differential/Stubs.sol", "contracts/script"];
        let status = build_forge_command().args(["build", "--quiet"]).args(sources).status().unwrap();
        assert!(status.success());
    });
}

/// Loads the creation code from a JSON artifact of forge or of an npm package.
pub fn load_creation_code(artifact_path: &str) -> Vec<u8> {
    build_contracts();
    let contents = fs::read(get_repository_root().join(artifact_path)).expect(artifact_path);
    let artifact: Value = serde_json::from_slice(&contents).unwrap();
    let bytecode = artifact["bytecode"].get("object").unwrap_or(&artifact["bytecode"]);
    hex::decode(bytecode.as_str().unwrap()).unwrap()
}

pub fn derive_key(seed: u8) -> PrivateKeySigner {
    PrivateKeySigner::from_bytes(&B256::repeat_byte(seed)).unwrap()
}

pub fn sign_digest(key: &PrivateKeySigner, digest: B256) -> Bytes {
    key.sign_hash_sync(&digest).unwrap().as_bytes().into()
}

pub async fn fetch_token_balance(rpc: &RpcProvider, token: Address, holder: Address) -> Amount {
    rpc.call_contract(token, &balanceOfCall { holder }).await.unwrap().into()
}
