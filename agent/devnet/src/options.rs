//! The configuration of a devnet.

use alloy::primitives::Address;
use belay_core::{Seconds, local};
use rust_decimal::{Decimal, dec};

/// The parameters of [`Devnet::start`](crate::Devnet::start).
#[derive(Clone, Debug)]
pub struct DevnetOptions {
    /// The JSON-RPC port on the loopback interface. 0 selects a free port.
    pub port: u16,
    /// The chain id. With a public preset's id, that preset's Uniswap factory and feed addresses are deployed too.
    pub chain_id: u64,
    /// When blocks are mined.
    pub mining: MiningMode,
    /// The EntryPoint that the bundler serves. Both versions are always deployed.
    pub entry_point: EntryPointVersion,
    /// Whether to start the Alto bundler.
    pub has_bundler: bool,
    /// Whether to deploy Aave and the ERC-4626 vault.
    pub has_lending: bool,
    /// Whether Anvil signs `eth_sendTransaction` for the owner, which a public node does not.
    pub is_owner_unlocked: bool,
    /// The initial price of WETH, in US dollars.
    pub weth_price: Decimal,
}

impl Default for DevnetOptions {
    fn default() -> Self {
        Self {
            port: 0,
            chain_id: local::CHAIN_ID,
            mining: MiningMode::Instant,
            entry_point: EntryPointVersion::V08,
            has_bundler: false,
            has_lending: false,
            is_owner_unlocked: true,
            weth_price: dec!(2500),
        }
    }
}

/// The schedule on which a devnet mines blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MiningMode {
    /// Mines one block per transaction, and one more every second.
    Instant,
    /// Mines one block per interval. Transactions stay pending until then.
    Interval(Seconds),
    /// Mines one block per transaction, and runs no background task. The caller drives the chain through
    /// [`MarketController`](crate::MarketController).
    OnDemand,
}

/// A version of the ERC-4337 EntryPoint contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryPointVersion {
    /// Version 0.8.
    V08,
    /// The release candidate of version 0.9, the only build of it on npm.
    V09,
}

impl EntryPointVersion {
    /// Returns the contract's address, which is the same as on public networks.
    pub fn to_address(self) -> Address {
        match self {
            Self::V08 => local::ENTRY_POINT_V08,
            Self::V09 => local::ENTRY_POINT_V09,
        }
    }
}
