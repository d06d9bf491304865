//! Shared fixtures: they run `belay` as a user would, and read the results from the chain.

mod assertions;
mod chain;
mod foundry;
pub mod measurements;
mod mempool;
mod metrics;
mod paths;
mod process;
pub mod procfs;
mod proxy;
mod real_money;
mod strategy;
mod wait;

pub use assertions::assert_contains;
pub use belay_devnet::{Devnet, DevnetLendingMarket, DevnetOptions, EntryPointVersion, MiningMode};
pub use chain::{
    ChainQueries, ETHER_DECIMALS, USDC_DECIMALS, build_on_demand_options, build_purchase_call, start_devnet,
    start_lending_devnet, start_on_demand_devnet,
};
pub use foundry::{FORGE_LOCK, TestShell};
pub use mempool::MempoolController;
pub use metrics::MetricsClient;
pub use paths::{BELAY_BINARY, get_repository_root};
pub use process::{ChildProcess, ProcessOutput, Signal};
pub use proxy::{ANY_METHOD, FaultProxy, GET_LOGS, RpcFault, SEND_RAW_TRANSACTION, SEND_USER_OPERATION};
pub use real_money::RealMoneyFixture;
pub use strategy::{DEFAULT_INSTRUCTION, TestStrategy, UNREACHABLE_URL};
pub use wait::{wait_for, wait_until};
