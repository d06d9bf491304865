//! The I/O driver of the trading agent, for real accounts and for paper runs.
//!
//! [`run::AgentRunner`] passes chain observations and requests to the pure agent in `belay-core`, commits its records
//! to the journal, and then executes its effects. This crate also owns operation submission, fleet supervision, the
//! client that commands use to reach an agent, the MCP backend, status, metrics and alert delivery.
//!
//! It never handles an owner's key. It may depend on `belay-strategy` and the crates below it, and never on
//! `belay-owner`, `belay-replay` or `belay-devnet`.

mod agent_client;
mod alerts;
pub mod clock;
pub mod fleet;
mod mcp_backend;
pub mod metrics;
mod paper_executor;
mod paper_supervisor;
pub mod planning;
mod projection;
pub mod run;
pub mod status;
mod submission_command;
pub mod submit;

pub use agent_client::AgentClient;
pub use mcp_backend::serve_mcp;
pub use projection::project_state;
