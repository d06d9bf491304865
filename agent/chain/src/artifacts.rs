//! The contracts that all accounts share, and their CREATE2 addresses.

use std::sync::LazyLock;

use alloy::{
    hex,
    primitives::{Address, B256, Bytes, address, keccak256},
    sol_types::SolValue,
};

/// The deterministic deployment proxy, which Anvil and the public networks provide.
pub const CREATE2_DEPLOYER: Address = address!("0x4e59b44847b379578588920cA78FbF26c0B4956C");

const SHARED_CONTRACT_SALT: B256 = B256::ZERO;

/// An account's runtime code is a minimal proxy: this prefix, the implementation's address, and the suffix.
const PROXY_CODE_PREFIX: &[u8] = &hex!("3d3d3d3d363d3d37363d73");
const PROXY_CODE_SUFFIX: &[u8] = &hex!("5af43d3d93803e602a57fd5bf3");
/// Returns the 44 bytes that follow it as runtime code.
const PROXY_CONSTRUCTOR_CODE: &[u8] = &hex!("602c3d8160093d39f3");

/// A contract's creation code, decoded on first use.
pub(crate) type CreationCode = LazyLock<Vec<u8>>;

/// Embeds the [`CreationCode`] that `scripts/artifacts` wrote for the named contract.
macro_rules! include_creation_code {
    ($name:literal) => {
        std::sync::LazyLock::new(|| {
            alloy::hex::decode(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/artifacts/", $name, ".hex")))
                .expect("scripts/artifacts writes hex")
        })
    };
}
pub(crate) use include_creation_code;

static FACTORY_CODE: CreationCode = include_creation_code!("BelayFactory");

/// A contract whose address depends only on its code and constructor arguments, so anyone can deploy it, once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedContract {
    /// The contract's name in Solidity.
    pub name: &'static str,
    /// The address at which [`CREATE2_DEPLOYER`] deploys it.
    pub address: Address,
    /// The creation code followed by the constructor arguments.
    pub init_code: Bytes,
}

impl SharedContract {
    pub(crate) fn new(name: &'static str, creation_code: &[u8], constructor_arguments: &[u8]) -> Self {
        let init_code = [creation_code, constructor_arguments].concat();
        let address = CREATE2_DEPLOYER.create2_from_code(SHARED_CONTRACT_SALT, &init_code);
        Self { name, address, init_code: init_code.into() }
    }

    /// Describes the account factory for `entry_point`.
    pub fn new_factory(entry_point: Address) -> Self {
        Self::new("BelayFactory", &FACTORY_CODE, &entry_point.abi_encode())
    }

    /// Encodes the call data with which [`CREATE2_DEPLOYER`] deploys this contract.
    pub fn encode_deploy_data(&self) -> Bytes {
        [SHARED_CONTRACT_SALT.as_slice(), &self.init_code].concat().into()
    }
}

/// Builds the runtime code of every account for `entry_point`. A contract with other code is not a Belay account.
pub fn build_account_code(entry_point: Address) -> Bytes {
    // The factory's constructor deploys the implementation, with the factory's first nonce.
    let implementation = SharedContract::new_factory(entry_point).address.create(1);
    [PROXY_CODE_PREFIX, implementation.as_slice(), PROXY_CODE_SUFFIX].concat().into()
}

/// Computes the address at which the factory for `entry_point` deploys the account of `owner` with `salt`.
pub fn compute_account_address(entry_point: Address, owner: Address, salt: B256) -> Address {
    let init_code = [PROXY_CONSTRUCTOR_CODE, &build_account_code(entry_point)].concat();
    SharedContract::new_factory(entry_point).address.create2_from_code(keccak256((owner, salt).abi_encode()), init_code)
}
