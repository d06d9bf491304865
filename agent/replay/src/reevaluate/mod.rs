//! Re-evaluates a journal's decisions under a draft mandate or another planner, each with its recorded facts.
//!
//! Every decision is evaluated in isolation: a changed decision does not affect the balances of later ones.

mod evaluation;
mod report;
mod session_pair;

pub use report::{DecisionChange, ReevaluationReport, RegressionKind};
