//! The chain that a mandate applies to.

use alloy_primitives::Address;
use belay_primitives::{Seconds, account::SequencerConfig, local};

/// The chain id of Ethereum's Sepolia testnet.
pub const SEPOLIA_CHAIN_ID: u64 = 11_155_111;
/// The chain id of Base's Sepolia testnet.
pub const BASE_SEPOLIA_CHAIN_ID: u64 = 84_532;

const TEST_CHAIN_IDS: [u64; 7] = [
    local::CHAIN_ID,
    SEPOLIA_CHAIN_ID,
    BASE_SEPOLIA_CHAIN_ID,
    1_337,      // geth in development mode
    560_048,    // Hoodi
    11_155_420, // OP Sepolia
    421_614,    // Arbitrum Sepolia
];

/// A chain and its infrastructure contracts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetworkConfig {
    /// The name of a preset, or the name that a custom network gives itself.
    pub name: String,
    /// The EIP-155 chain id.
    pub chain_id: u64,
    /// The ERC-4337 EntryPoint.
    pub entry_point: Address,
    /// The Uniswap V3 factory.
    pub uniswap_factory: Address,
    /// The USD price feed of the gas token.
    pub native_feed: Address,
    /// The maximum age of a price from `native_feed`.
    pub native_max_age: Seconds,
    /// The sequencer uptime feed of an L2.
    pub sequencer: Option<SequencerConfig>,
    /// The number of blocks that must follow a block before it is treated as final.
    pub confirmations: u64,
    /// The interval between blocks.
    pub block_time: Seconds,
}

impl NetworkConfig {
    /// Returns `true` unless `chain_id` belongs to a known test chain.
    pub fn is_real_money(&self) -> bool {
        !TEST_CHAIN_IDS.contains(&self.chain_id)
    }

    /// Returns whether this is the local development chain.
    pub fn is_local(&self) -> bool {
        self.chain_id == local::CHAIN_ID
    }
}
