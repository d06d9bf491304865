//! Reads a strategy's state, logs and quotes.

mod chain_reader;
mod logs;
mod snapshot_calls;

pub use chain_reader::ChainReader;
pub use snapshot_calls::ChainObservation;
