//! Typed failures that a driver reports to the agent. Health, metrics and promotion branch on these types, never on
//! message text.

mod stored;

use std::fmt::Display;

/// The chain's state or the account's logs could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ChainReadError {
    /// The cause that the driver reported.
    pub message: String,
}

impl ChainReadError {
    /// Captures `cause` with its chain of sources.
    pub fn new(cause: impl Display) -> Self {
        Self { message: format!("{cause:#}") }
    }
}

/// A venue could not be queried for a quote. A venue with no liquidity returns an empty list instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct QuoteError {
    /// The cause that the driver reported.
    pub message: String,
}

impl QuoteError {
    /// Captures `cause`.
    pub fn new(cause: impl Display) -> Self {
        Self { message: cause.to_string() }
    }
}

/// An attempt to submit an operation failed, or its result is unknown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{stage}: {reason}")]
pub struct SubmissionError {
    /// The stage that failed.
    pub stage: SubmissionStage,
    /// The cause that the stage reported.
    pub reason: String,
}

impl SubmissionError {
    /// Captures `reason` as a failure of `stage`.
    pub fn new(stage: SubmissionStage, reason: impl Display) -> Self {
        Self { stage, reason: reason.to_string() }
    }
}

/// The stages of submitting an operation, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum SubmissionStage {
    /// Reading the decision's id from the journal.
    Journal,
    /// Simulating the call against the latest block.
    Simulate,
    /// Requesting the session key's signature.
    Sign,
    /// Sending to a bundler or through the relay.
    Submit,
}

/// A planner or a reviewer returned no usable response. The agent records a hold with this message as its reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}: {reason}")]
pub struct PlannerError {
    /// The layer that failed.
    pub kind: PlannerErrorKind,
    /// The cause that the layer reported.
    pub reason: String,
}

impl PlannerError {
    /// Captures `reason` as a failure of the layer `kind`.
    pub fn new(kind: PlannerErrorKind, reason: impl Display) -> Self {
        Self { kind, reason: reason.to_string() }
    }
}

/// The layers in which planning can fail. Each displays as the prefix of the recorded reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum PlannerErrorKind {
    /// The planner could not be constructed from the settings.
    #[strum(to_string = "plan")]
    Construction,
    /// The planner panicked.
    #[strum(to_string = "planner")]
    Panic,
    /// The model's endpoint returned an error or was unreachable.
    #[strum(to_string = "provider")]
    Provider,
    /// The model timed out, refused, or returned a truncated or oversize response.
    #[strum(to_string = "model")]
    Model,
    /// The response does not parse as a valid proposal or review.
    #[strum(to_string = "extractor")]
    Extractor,
    /// The remaining daily token budget does not cover another request.
    #[strum(to_string = "token budget")]
    TokenBudget,
}
