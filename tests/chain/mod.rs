//! Reading, quoting and submission through the library crates, against a devnet behind a fault-injecting proxy.

mod bundlers;
mod harness;
mod logs;
mod quoting;
mod reading;
mod relay;
mod rpc;
