//! The chain id, accounts and contract addresses of the local network that `belay devnet` runs.
//!
//! Each deployed address derives from a deployer and a nonce, never from bytecode, so it is stable across releases.

use alloy_primitives::{Address, B256, address, b256};

/// The local network's chain id.
pub const CHAIN_ID: u64 = 31_337;
/// The default JSON-RPC port.
pub const PORT: u16 = 8545;

/// Anvil's first account, which is prefunded with ETH and USDC.
pub const OWNER: Address = address!("0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266");
/// The private key of [`OWNER`]. It is public: Anvil prints it at startup.
pub const OWNER_KEY: B256 = b256!("0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80");

/// EntryPoint v0.8, at the same address as on public networks.
pub const ENTRY_POINT_V08: Address = address!("0x4337084D9E255Ff0702461CF8895CE9E3b5Ff108");
/// EntryPoint v0.9, at the same address as on public networks.
pub const ENTRY_POINT_V09: Address = address!("0x433709009B8330FDa32311DF1C2AFA402eD8D009");

/// The mock USDC token.
pub const USDC: Address = address!("0x0bBc6f5D88F5b3d834C460418320C5AF23caDb57");
/// The mock WETH token.
pub const WETH: Address = address!("0x2cFBdC3247817CC2468B7067cFD8568ED2b4AbF9");

/// The "ETH / USD" price feed, with 8 decimals.
pub const ETH_USD_FEED: Address = address!("0x9B43839f857E60dF7EaD35FB63bA21FDc36F40A0");
/// The "USDC / USD" price feed, with 8 decimals.
pub const USDC_USD_FEED: Address = address!("0x19e15845A2265b2e4DaaAE5b62df2808De5a07D2");
/// The sequencer uptime feed. It initially reports a sequencer that is up and past any grace period.
pub const SEQUENCER_FEED: Address = address!("0x57cC5C41732849F759c0Cf91D840F67d74AF4d31");

/// The Uniswap V3 factory.
pub const UNISWAP_FACTORY: Address = address!("0x318c213AE0F91c8BB10AEbD7F8D21DA0E473b8ee");
/// The Uniswap V3 quoter.
pub const UNISWAP_QUOTER: Address = address!("0x6b61E80f4b91EB0b71C64811079C9fE5Bd3b28FC");
/// The fee tier of the only USDC/WETH pool: 0.05%.
pub const POOL_FEE: u32 = 500;

/// The Aave V3 pool.
pub const AAVE_POOL: Address = address!("0xE2e215769eD0cfccECf5Fa9c1E0FC3B858Ea5baB");
/// Aave's aToken for USDC.
pub const AAVE_USDC: Address = address!("0x91AC143266991f50C6Fe8ce71B4282E6fE2c5351");
/// An ERC-4626 vault of USDC that lends through a second Aave pool.
pub const VAULT: Address = address!("0x4D8A98DCb3F9C9ed8E69dCAc589651546164d2C5");
