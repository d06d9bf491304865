//! The strategy directory: its paths, atomic files, agent lock, `deployment.json` and settings, what can be read from
//! its journals without a running agent, and the opened [`Strategy`] with its chain reads.
//!
//! This crate runs no agent and sends no transaction. It may depend on the core, mandate, chain, journal, planner and
//! signer crates and those below them, and never on `belay-runtime`, `belay-owner`, `belay-replay` or `belay-devnet`.

mod agent_lock;
mod deployment;
pub mod directory;
pub mod draft_portfolio;
pub mod files;
mod fleet_member;
pub mod journal_follower;
pub mod level_state;
pub mod paper_run;
pub mod settings;
mod strategy;

pub use fleet_member::FleetMember;
pub use strategy::{SessionContext, Strategy};
