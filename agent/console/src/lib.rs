//! The web console (its page and API) and the `/metrics` and `/health` endpoints. Both servers listen on loopback only.
//!
//! This crate owns HTTP and authentication, and holds no key and no trading logic. It may depend on `belay-owner`,
//! `belay-runtime` and the crates below them, and never on `belay-devnet` or the CLI.

mod actions;
mod api_error;
mod auth;
mod chart;
mod listener;
mod metrics;
mod pending_plans;
mod server;
mod state;
mod views;

pub use auth::AccessTokens;
pub use metrics::serve_metrics;
pub use server::serve_console;
