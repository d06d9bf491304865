//! Owner actions that involve several strategies.

mod revocation;
mod transfer;

pub use revocation::{RevocationBatch, RevocationResult};
pub use transfer::CapitalTransfer;
