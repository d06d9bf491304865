//! Backtesting: runs the live agent on a paper account in a simulated market, and reports the results.
//!
//! This crate owns the market data reader, the stress scenarios, the simulation, breach detection, the reports and the
//! re-evaluation of recorded decisions. [`ReplayRunner`] is the entry point. It depends on `belay-core`,
//! `belay-journal`, `belay-planner` and `belay-rules`, and never on a chain, a key or a strategy directory.

pub mod breaches;
mod defaults;
mod error;
mod market;
mod mcp;
mod performance;
pub mod reevaluate;
pub mod report;
mod runner;
mod scenario;
pub mod series;
mod simulation;
mod stress;
#[cfg(test)]
mod tests;

pub use runner::ReplayRunner;
pub use scenario::{NamedSeries, ReplayScenario, SeriesSource};
pub use stress::{DEFAULT_SEED, StressScenario};
