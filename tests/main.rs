//! End-to-end tests of the `belay` binary. All modules share one test binary, so that Cargo links only once.

mod agent;
mod chain;
mod console;
mod demo;
mod devnet;
mod docs;
mod exits;
mod faults;
mod fleet;
mod forge;
mod formats;
mod fuzz;
mod init;
mod journal;
mod ladder;
mod lending;
mod limits;
mod owner;
mod planners;
mod replay;
mod shadow;
mod signer;
mod speed;
pub mod support;
mod testnet;
