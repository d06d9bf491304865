//! The input of a risk evaluation. The journal stores all of it.

use std::{fmt, sync::Arc};

use crate::{
    Amount, DecisionNumber, Timestamp,
    lifecycle::{ActionKind, StrategyState},
    mandate::AutonomyLevel,
    proposal::{Proposal, ProposalIntent, ReviewResult},
    quote::QuoteResult,
    request::SignedApproval,
    snapshot::Snapshot,
};

/// Everything that a verdict depends on, apart from the session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RiskCheckInput {
    /// The source of the proposal.
    pub origin: ProposalOrigin,
    /// The proposal to evaluate.
    pub proposal: Proposal,
    /// The earlier decision whose order this one continues. That decision reviewed the evidence.
    pub parent_decision: Option<DecisionNumber>,
    /// The chain's state.
    pub snapshot: Arc<Snapshot>,
    /// The relevant part of the agent's state.
    pub context: RiskContext,
    /// The venue's response, once it has been requested.
    pub quote: Option<QuoteResult>,
    /// The reviewing model's response, once it has been requested.
    pub review: Option<ReviewResult>,
    /// The approval, when an escalated decision is evaluated again.
    pub signed_approval: Option<Box<SignedApproval>>,
}

impl RiskCheckInput {
    /// Classifies the proposal by its origin and its intent.
    pub fn get_action_kind(&self) -> ActionKind {
        if self.is_protective_exit() {
            ActionKind::ProtectiveExit
        } else if self.proposal.get_intent() == ProposalIntent::Reduce {
            ActionKind::Exit
        } else {
            ActionKind::NewRisk
        }
    }

    pub(super) fn is_protective_exit(&self) -> bool {
        matches!(self.origin, ProposalOrigin::ProtectiveExit(_))
    }

    /// Returns whether the proposal neither continues an earlier decision nor returns with an approval.
    pub(super) fn is_first_review(&self) -> bool {
        self.parent_decision.is_none() && self.signed_approval.is_none()
    }

    /// Returns the minimum output that the approver signed, or zero without an approval.
    pub(super) fn get_approved_min_amount_out(&self) -> Amount {
        self.signed_approval.as_ref().map_or(Amount::ZERO, |signed| signed.approval.min_amount_out)
    }
}

/// The source of a proposal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProposalOrigin {
    /// The mandate's planner.
    Planner,
    /// A human at the command line.
    Operator,
    /// An MCP client, by its identity in the mandate.
    ExternalAgent(String),
    /// The agent itself, to enforce a stop or a limit.
    ProtectiveExit(ExitReason),
}

impl fmt::Display for ProposalOrigin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Planner => formatter.write_str("the planner"),
            Self::Operator => formatter.write_str("an operator"),
            Self::ExternalAgent(identity) => write!(formatter, "external agent {identity}"),
            Self::ProtectiveExit(reason) => write!(formatter, "protective exit ({reason})"),
        }
    }
}

/// The trigger of a protective exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum ExitReason {
    /// Equity fell to the risk threshold.
    RiskThreshold,
    /// Equity fell too far from its peak.
    Drawdown,
    /// The price fell to the position's stop-loss.
    StopLoss,
    /// The price rose to the position's take-profit.
    TakeProfit,
    /// A lending market's utilisation reached the mandate's hard limit.
    MarketLimit,
    /// The strategy is settling.
    Settling,
    /// The session is about to expire.
    Expiry,
}

/// The part of the agent's state that affects one proposal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RiskContext {
    /// The state that applies to the proposal.
    pub state: StrategyState,
    /// The reason for `state`, if that state restricts actions.
    pub state_reason: Option<String>,
    /// The effective autonomy level.
    pub level: AutonomyLevel,
    /// The reason that the chain cannot be read. If set, the snapshot is old.
    pub chain_outage: Option<String>,
    /// The reason that the agent's record of its positions may differ from the chain.
    pub unreconciled_reason: Option<String>,
    /// The trigger of a protective exit from the proposal's asset that is in progress.
    pub exit_reason: Option<ExitReason>,
    /// The reason that no further approval may be requested.
    pub escalation_blocker: Option<String>,
    /// The number of trades in the last hour.
    pub hourly_trade_count: u32,
    /// The median value of recent trades, excluding protective exits. `None` until there are five.
    pub median_trade_value: Option<Amount>,
    /// The time of the latest trade in the proposal's asset, if it was in the opposite direction.
    pub last_opposite_trade_at: Option<Timestamp>,
}

#[cfg(test)]
impl RiskContext {
    /// Returns the context of an active strategy with no history and no outage.
    pub(crate) fn new_active(level: AutonomyLevel) -> Self {
        Self {
            state: StrategyState::Active,
            state_reason: None,
            level,
            chain_outage: None,
            unreconciled_reason: None,
            exit_reason: None,
            escalation_blocker: None,
            hourly_trade_count: 0,
            median_trade_value: None,
            last_opposite_trade_at: None,
        }
    }
}
