//! Stored forms of a risk evaluation's input and result. That of [`CheckKind`] is beside its definition.

use std::sync::Arc;

use super::{
    input::{ExitReason, ProposalOrigin, RiskCheckInput, RiskContext},
    result::{CheckOutcome, RiskCheckResult},
    violation::CheckKind,
};
use crate::{
    Amount, DecisionNumber, Timestamp,
    account::Trade,
    lifecycle::StrategyState,
    mandate::AutonomyLevel,
    proposal::{Proposal, ReviewResult, Verdict},
    quote::{Order, QuoteResult},
    request::SignedApproval,
    snapshot::Snapshot,
    stored_enum, stored_struct,
};

stored_struct!(RiskCheckInput {
    "origin" => origin: ProposalOrigin,
    "proposal" => proposal: Proposal,
    #[serde(skip_serializing_if = "Option::is_none")]
    "follows" => parent_decision: Option<DecisionNumber>,
    "snapshot" => snapshot: Arc<Snapshot>,
    "context" => context: RiskContext,
    #[serde(skip_serializing_if = "Option::is_none")]
    "quote" => quote: Option<QuoteResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "opinion" => review: Option<ReviewResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "consent" => signed_approval: Option<Box<SignedApproval>>,
});

stored_enum!(ProposalOrigin {
    "planner" => Planner,
    "person" => Operator,
    "outside" => ExternalAgent(String),
    "protection" => ProtectiveExit(ExitReason),
});

stored_enum!(ExitReason {
    "risk_threshold" => RiskThreshold,
    "drawdown" => Drawdown,
    "stop_loss" => StopLoss,
    "take_profit" => TakeProfit,
    "market_limit" => MarketLimit,
    "settling" => Settling,
    "expiry" => Expiry,
});

stored_struct!(RiskContext {
    "state" => state: StrategyState,
    #[serde(skip_serializing_if = "Option::is_none")]
    "why" => state_reason: Option<String>,
    "level" => level: AutonomyLevel,
    #[serde(skip_serializing_if = "Option::is_none")]
    "blind" => chain_outage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "unreconciled" => unreconciled_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "exiting" => exit_reason: Option<ExitReason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "person_busy" => escalation_blocker: Option<String>,
    "trades_last_hour" => hourly_trade_count: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    "usual_value" => median_trade_value: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "reversed_at" => last_opposite_trade_at: Option<Timestamp>,
});

stored_struct!(RiskCheckResult {
    "verdict" => verdict: Verdict,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    "checks" => checks: Vec<CheckOutcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "order" => order: Option<Order>,
    #[serde(skip_serializing_if = "Option::is_none")]
    "trade" => trade: Option<Box<Trade>>,
});

stored_struct!(CheckOutcome {
    "rule" => kind: CheckKind,
    "verdict" => verdict: Verdict,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    "detail" => detail: String,
});
