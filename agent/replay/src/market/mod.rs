//! The simulated market: a clock, price feeds, gas, constant-product pools and lending markets.

mod asset;
mod cursor;
mod lending;
mod state;
mod trading;

pub use state::SimulatedMarket;
