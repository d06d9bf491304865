//! Signs user operations and sends them to bundlers or through the relay.
//!
//! The relay is the agent's own key for calling the EntryPoint directly. Every attempt uses the account's nonce at the
//! latest block, so at most one of several competing attempts can execute.

mod attempt;
mod route;
mod submitter;

pub use belay_core::agent::SubmissionResult;
pub use submitter::{ForcedSubmissionResult, OperationSubmitter, SignedSubmission};
