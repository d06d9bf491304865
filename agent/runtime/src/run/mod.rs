//! The event loop that drives an agent: it delivers chain observations, requests and responses as events, commits the
//! resulting records, and then executes the other effects.
//!
//! Every slow operation runs on its own task and returns as an event, so the loop blocks only on the journal.

mod effects;
mod head_poller;
mod inbox;
mod planner_service;
mod runner;
mod session_observation;
mod startup;
mod submission_worker;

pub use head_poller::HeadPoller;
pub use runner::AgentRunner;
pub(crate) use runner::CompanionTask;
