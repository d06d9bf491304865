//! Deterministic deployment: a sequence of transactions from one account, and the bytecode that they deploy.

use std::{collections::HashMap, fs, path::Path};

use alloy::{
    hex,
    primitives::{Address, address},
    sol_types::{SolCall, SolType, SolValue, abi::TokenSeq},
};
use belay_chain::artifacts::CREATE2_DEPLOYER;
use eyre::{Result, WrapErr, ensure};
use serde::Deserialize;

use crate::anvil::{AnvilClient, TransactionStatus, UnsignedTransaction};

/// The sender of every genesis transaction. It has no known key, and makes USDC sort before WETH, as on Ethereum.
pub const DEPLOYER: Address = address!("0x00000000000000000000000000000000be1a0004");

/// Transactions from [`DEPLOYER`]. Each one's index is its nonce, so contract addresses are known before execution.
#[derive(Default)]
pub struct DeploymentPlan {
    transactions: Vec<UnsignedTransaction>,
}

impl DeploymentPlan {
    /// Adds the creation of a contract with the constructor's `arguments`, and returns its future address.
    pub fn add_deployment<A: SolValue>(&mut self, creation_code: &[u8], arguments: A) -> Address
    where
        for<'a> <A::SolType as SolType>::Token<'a>: TokenSeq<'a>,
    {
        let nonce = self.add_transaction(None, [creation_code, &arguments.abi_encode_params()].concat());
        DEPLOYER.create(nonce)
    }

    /// Adds a deployment through the CREATE2 deployer. `calldata` is the salt followed by the creation code.
    pub fn add_create2_deployment(&mut self, calldata: Vec<u8>) {
        self.add_transaction(Some(CREATE2_DEPLOYER), calldata);
    }

    /// Adds a call to the contract at `to`.
    pub fn add_call(&mut self, to: Address, call: impl SolCall) {
        self.add_transaction(Some(to), call.abi_encode());
    }

    /// Appends a transaction and returns its nonce.
    fn add_transaction(&mut self, to: Option<Address>, input: Vec<u8>) -> u64 {
        let nonce = self.transactions.len() as u64;
        self.transactions.push(UnsignedTransaction { from: DEPLOYER, nonce: Some(nonce), to, input: input.into() });
        nonce
    }

    /// Submits every transaction and waits for the receipts. Fails if one reverts.
    pub async fn execute_transactions(self, client: &AnvilClient) -> Result<()> {
        client.impersonate_account(DEPLOYER).await?;
        // In descending nonce order, Anvil queues all transactions and then mines them together, which is faster.
        let mut hashes = Vec::new();
        for transaction in self.transactions.iter().rev() {
            hashes.push(client.submit_transaction(transaction).await?);
        }
        for (nonce, hash) in hashes.into_iter().rev().enumerate() {
            let status = client.wait_for_receipt_status(hash).await?;
            ensure!(status == TransactionStatus::Succeeded, "the genesis transaction with nonce {nonce} reverted");
        }
        Ok(())
    }
}

/// The addresses of deployed Solidity libraries, by library name.
pub type LibraryAddresses = HashMap<&'static str, Address>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HardhatArtifact {
    bytecode: String,
    /// Keyed by source file, then by library name.
    link_references: HashMap<String, HashMap<String, Vec<LinkReference>>>,
}

#[derive(Deserialize)]
struct LinkReference {
    /// The offset of an address placeholder in the decoded bytecode.
    #[serde(rename = "start")]
    byte_offset: usize,
}

/// Reads the creation code from the Hardhat artifact at `path` and links it against `libraries`.
pub fn load_linked_bytecode(path: &Path, libraries: &LibraryAddresses) -> Result<Vec<u8>> {
    link_artifact(path, libraries).wrap_err_with(|| {
        format!("cannot load artifact {}: delete Belay's cache directory to download it again", path.display())
    })
}

fn link_artifact(path: &Path, libraries: &LibraryAddresses) -> Result<Vec<u8>> {
    let HardhatArtifact { mut bytecode, link_references } = serde_json::from_slice(&fs::read(path)?)?;
    for (library_name, references) in link_references.into_values().flatten() {
        let address_hex = hex::encode(libraries[library_name.as_str()]);
        for reference in references {
            let hex_offset = "0x".len() + 2 * reference.byte_offset;
            bytecode.replace_range(hex_offset..hex_offset + address_hex.len(), &address_hex);
        }
    }
    Ok(hex::decode(bytecode)?)
}

/// Decodes the embedded creation code of the named contract in contracts/devnet. Evaluates to a `Result`.
macro_rules! load_devnet_bytecode {
    ($name:literal) => {
        alloy::hex::decode(include_str!(concat!("../../chain/artifacts/", $name, ".hex")))
    };
}
pub(crate) use load_devnet_bytecode;
