//! Sources of proposals: the language-model planner and reviewer, their research sources, and the MCP server.
//!
//! This crate turns a [`PlannerView`](belay_core::view::PlannerView) into a proposal, and builds the planner that a
//! mandate configures. It may depend on the pure crates and on HTTP and MCP libraries. It must not depend on the
//! signer, the chain or the journal, so that code which handles untrusted text can neither sign nor submit.

mod builder;
pub mod draft;
pub mod mcp;
pub mod model;
mod planner;
pub mod research;
mod text;

pub use builder::{EndpointResolver, PlannerBuilder, PlannerSet, PlanningMode, TokenUsage};
pub use planner::Planner;
