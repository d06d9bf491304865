//! A local chain for tests and demos: Anvil with the EntryPoint, Uniswap V3, Aave V3, mock tokens and mock price feeds.
//!
//! This crate owns the Anvil and Alto processes, the genesis deployment and the controls of the simulated market. The
//! deployed addresses are constants in [`belay_core::local`]. It may depend on the pure crates and on `belay-chain`.

mod aave;
mod abi;
mod alto;
mod anvil;
mod deployment;
mod devnet;
mod genesis;
mod maintenance;
mod market;
mod options;
mod price;
mod process;
mod tools;

pub use crate::{
    aave::DevnetLendingMarket,
    anvil::BASE_FEE,
    devnet::Devnet,
    market::{FreezeState, MarketController, PauseState, SequencerState},
    options::{DevnetOptions, EntryPointVersion, MiningMode},
    price::{PRICE_RANGE, PricePoint, check_price},
};
