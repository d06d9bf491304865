//! Everything that a planner, an external agent or an operator can propose, and the verdict and outcome they receive.

mod size;
mod stored;

use std::borrow::Cow;

pub use belay_primitives::amounts::parse_plain_decimal;
use rust_decimal::Decimal;
pub use size::{OrderSize, ParseSizeError};

use crate::{
    Bps, Symbol,
    facts::ResearchResult,
    failure::{PlannerError, PlannerErrorKind},
};

/// A request to trade or to hold, with its justification.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// The trade to make, or `None` to hold.
    pub action: Option<Box<StrategyAction>>,
    /// The proposer's explanation.
    pub reason: Cow<'static, str>,
    /// The facts that the proposal relies on.
    pub citations: Vec<Citation>,
    /// The options that the proposer considered and did not choose.
    pub alternatives: Vec<String>,
}

impl Proposal {
    /// Creates a proposal to make no trade.
    pub fn new_hold(reason: impl Into<Cow<'static, str>>) -> Self {
        Self { action: None, reason: reason.into(), citations: Vec::new(), alternatives: Vec::new() }
    }

    /// Creates a proposal whose reason is the action's rationale.
    pub fn from_action(action: StrategyAction, citations: Vec<Citation>) -> Self {
        let reason = action.rationale.clone().into();
        Self { action: Some(Box::new(action)), reason, citations, alternatives: Vec::new() }
    }

    /// Classifies the proposal by its effect on positions.
    pub fn get_intent(&self) -> ProposalIntent {
        match self.action.as_deref() {
            None => ProposalIntent::Hold,
            Some(StrategyAction { side: Side::Sell, .. }) => ProposalIntent::Reduce,
            Some(action) if action.execution.funding_asset.is_some() => ProposalIntent::Move,
            Some(_) => ProposalIntent::Add,
        }
    }
}

/// A proposal's effect on positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ProposalIntent {
    /// Buys a position with the base asset.
    Add,
    /// Sells a position for the base asset.
    Reduce,
    /// Buys a position with another position.
    Move,
    /// Makes no trade.
    Hold,
}

/// A proposed trade, in symbols and whole tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StrategyAction {
    /// The asset to buy or sell. The base asset is rejected.
    pub asset: Symbol,
    /// The direction of the trade.
    pub side: Side,
    /// The quantity to trade.
    pub size: OrderSize,
    /// The requested leverage. Any value but 1 is rejected.
    pub leverage: Decimal,
    /// The price, in the base asset, at or below which the position is sold.
    pub stop_loss: Option<Decimal>,
    /// The price, in the base asset, at or above which the position is sold.
    pub take_profit: Option<Decimal>,
    /// The proposer's explanation of this trade.
    pub rationale: String,
    /// Options for funding and slippage.
    pub execution: ExecutionOptions,
}

impl StrategyAction {
    /// Creates an action with a leverage of 1, no stops and default execution options.
    pub fn new(side: Side, asset: Symbol, size: OrderSize, rationale: impl Into<String>) -> Self {
        Self {
            asset,
            side,
            size,
            leverage: Decimal::ONE,
            stop_loss: None,
            take_profit: None,
            rationale: rationale.into(),
            execution: ExecutionOptions::default(),
        }
    }
}

/// Optional parameters of a trade's execution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExecutionOptions {
    /// The position that pays for a purchase in place of the base asset, which makes the purchase a move.
    pub funding_asset: Option<Symbol>,
    /// The slippage limit. It applies only if it is lower than the mandate's.
    pub max_slippage: Option<Bps>,
}

/// The direction of a trade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Side {
    /// Increases the position.
    Buy,
    /// Decreases the position.
    Sell,
}

/// A claim that a fact has a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Citation {
    /// The fact's name in the planner's view, such as `equity` or `WETH.price`.
    pub fact: String,
    /// The claimed value.
    pub value: Decimal,
}

/// The result of one request to a planner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannerResponse {
    /// The proposal. A failure becomes a hold whose reason names the layer that failed.
    pub proposal: Proposal,
    /// The layer that failed, if `proposal` is a hold in place of a response.
    pub error: Option<PlannerErrorKind>,
    /// The transcript, if the planner is a model.
    pub transcript: Option<Box<LlmTranscript>>,
}

impl From<Proposal> for PlannerResponse {
    fn from(proposal: Proposal) -> Self {
        Self { proposal, error: None, transcript: None }
    }
}

impl From<PlannerError> for PlannerResponse {
    fn from(error: PlannerError) -> Self {
        Self { proposal: Proposal::new_hold(error.to_string()), error: Some(error.kind), transcript: None }
    }
}

/// One request to a model and its response, complete for the journal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LlmTranscript {
    /// The model's name.
    pub model: String,
    /// The text that was sent.
    pub prompt: String,
    /// The text that was received.
    pub response: String,
    /// The number of tokens that the request consumed.
    pub token_count: u64,
    /// The research results that the prompt included.
    pub research_results: Vec<ResearchResult>,
}

/// The reviewing model's response to a proposal that the earlier checks allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReviewResult {
    /// The model's verdict, or `Hold` if it returned no usable response.
    pub verdict: Verdict,
    /// The model's explanation, or the error.
    pub reason: String,
    /// The transcript, if there is one.
    pub transcript: Option<Box<LlmTranscript>>,
}

/// The result of a check, in increasing order of severity. A decision takes the most severe verdict of its checks.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Verdict {
    /// The trade may run.
    Pass,
    /// The trade may run once the approver signs it.
    Escalate,
    /// No trade runs now. The same proposal may pass later.
    Hold,
    /// The proposal is invalid or exceeds a limit.
    Reject,
}

/// The execution status of a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum DecisionOutcome {
    /// No operation was submitted.
    NotSubmitted,
    /// The decision was escalated, and the approver has not responded.
    AwaitingApproval,
    /// The approval was denied.
    Denied,
    /// The approval timed out, or the session ended first.
    #[strum(serialize = "lapsed")]
    Expired,
    /// The trade was admitted and is not yet included in a block.
    Pending,
    /// The operation may or may not be included. New risk is held until the chain shows which.
    Unknown,
    /// The trade executed in full.
    Committed,
    /// The trade executed in part.
    #[strum(serialize = "partly_filled")]
    PartiallyFilled,
    /// The trade did not execute.
    Failed,
}

impl DecisionOutcome {
    /// Returns whether the trade was admitted and may still execute.
    pub fn is_in_flight(self) -> bool {
        matches!(self, Self::Pending | Self::Unknown)
    }

    /// Returns whether the trade executed, in full or in part.
    pub fn has_fill(self) -> bool {
        matches!(self, Self::Committed | Self::PartiallyFilled)
    }
}
