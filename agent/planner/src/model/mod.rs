//! The language-model planner and reviewer. Every failure becomes a hold whose reason names the layer that failed.

mod budget;
mod cache;
mod client;
mod history;
mod planner;
mod prompt;
mod provider;
mod reviewer;
mod structured_output;

pub use client::LlmClient;
pub use planner::ModelPlanner;
pub use provider::LlmEndpoint;
pub use reviewer::ModelReviewer;
