//! The journal's records. Existing journals must stay readable, so these types may only be extended.

mod stored;

use alloy_primitives::{Address, B256};
use rust_decimal::Decimal;

pub use crate::holdings::{Holding, Holdings};
use crate::{
    Amount, DecisionNumber, Symbol, Timestamp,
    account::{Grant, SessionAction},
    chain_log::ChainLog,
    failure::PlannerErrorKind,
    lifecycle::{StateCause, StrategyState},
    mandate::Mandate,
    proposal::{DecisionOutcome, LlmTranscript, Verdict},
    request::{AgentCommand, SignedApproval},
    risk::{RiskCheckInput, RiskCheckResult},
};

/// One record of the journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JournalRecord {
    /// The time of the record.
    pub time: Timestamp,
    /// The strategy's state at that time.
    pub state: StrategyState,
    /// The record's content.
    pub entry: JournalEntry,
}

/// The content of a journal record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JournalEntry {
    /// A version of the mandate, stored before it is granted so that the agent can find it by its hash.
    Mandate(Box<Mandate>),
    /// The session that all decisions are evaluated under until the next such entry.
    Session {
        /// The session's mandate.
        mandate: Box<Mandate>,
        /// The session's grant. Number 0 is that of a draft mandate.
        grant: Box<Grant>,
        /// The account's owner when the agent loaded the session, or the zero address if there was none.
        author: Address,
    },
    /// The strategy changed to the record's `state`.
    StateChanged {
        /// The previous state.
        from: StrategyState,
        /// The cause of the new state.
        cause: StateCause,
        /// A description of the cause.
        reason: String,
    },
    /// A proposal was evaluated. An approved decision is evaluated again, and appears twice under one number.
    Decision(Box<Decision>),
    /// An escalated decision was approved.
    Approved {
        /// The escalated decision.
        decision: DecisionNumber,
        /// The approver's signature and limits.
        signed_approval: Box<SignedApproval>,
    },
    /// An escalated decision was denied.
    Denied {
        /// The escalated decision.
        decision: DecisionNumber,
        /// The operator's explanation.
        note: String,
    },
    /// The session key signed a user operation. This is written before the operation is sent.
    Signed {
        /// The decision to execute, or `None` for a halt or a revocation.
        decision: Option<DecisionNumber>,
        /// The user operation's hash.
        operation: B256,
        /// The call that was signed.
        action: Box<SessionAction>,
    },
    /// A decision's outcome changed.
    OutcomeUpdate(Box<OutcomeUpdate>),
    /// The account emitted an event. All are recorded, including the owner's actions.
    Chain(Box<ChainLog>),
    /// A reorg removed an event that was recorded earlier.
    Reorged(Box<ChainLog>),
    /// The owner transferred capital between two accounts. Each account's `Chain` entry records its own side.
    CapitalTransferred {
        /// The source account.
        from: Address,
        /// The destination account.
        to: Address,
        /// The amount in whole tokens.
        amount: Decimal,
        /// The asset that was transferred.
        asset: Symbol,
    },
    /// The agent applied an operator's command.
    Command(AgentCommand),
    /// The agent raised an alert.
    Alert {
        /// The condition that was detected.
        kind: AlertKind,
        /// The message for the operator.
        detail: String,
    },
    /// A valuation, written after each on-chain event and every few minutes.
    Holdings(Box<Holdings>),
}

impl JournalEntry {
    /// Returns the number of the decision that this entry belongs to, if any.
    pub fn get_decision_number(&self) -> Option<DecisionNumber> {
        match self {
            Self::Decision(decision) => Some(decision.number),
            Self::OutcomeUpdate(update) => Some(update.decision),
            Self::Approved { decision, .. } | Self::Denied { decision, .. } => Some(*decision),
            Self::Signed { decision, .. } => *decision,
            _ => None,
        }
    }

    /// Returns the outcome that this entry sets for its decision, if it sets one.
    pub fn get_outcome(&self) -> Option<DecisionOutcome> {
        match self {
            Self::Decision(decision) => Some(match decision.result.verdict {
                Verdict::Pass => DecisionOutcome::Pending,
                Verdict::Escalate => DecisionOutcome::AwaitingApproval,
                Verdict::Hold | Verdict::Reject => DecisionOutcome::NotSubmitted,
            }),
            Self::Approved { .. } => Some(DecisionOutcome::Pending),
            Self::Denied { .. } => Some(DecisionOutcome::Denied),
            Self::OutcomeUpdate(update) => Some(update.outcome),
            _ => None,
        }
    }
}

/// One evaluation of a proposal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// The sequence number, from 1. The id that users and the chain see is the hash of the decision's first record.
    pub number: DecisionNumber,
    /// The input of the checks.
    pub input: RiskCheckInput,
    /// The result of [`crate::risk::evaluate_risk`] for `input`, under the latest [`JournalEntry::Session`].
    pub result: RiskCheckResult,
    /// The planner's transcript, if the planner is a model.
    pub transcript: Option<Box<LlmTranscript>>,
    /// The layer that failed, if the proposal is a hold in place of a planner's response. Release 0.1.0 did not store
    /// it, so read it with [`Self::get_planner_error`].
    pub planner_error: Option<PlannerErrorKind>,
    /// The [`crate::risk::RULES_VERSION`] that produced the result. Release 0.1.0 applied version 1 and stored none.
    pub rules_version: Option<u32>,
}

/// A change in a decision's execution status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutcomeUpdate {
    /// The decision that changed.
    pub decision: DecisionNumber,
    /// The new status.
    pub outcome: DecisionOutcome,
    /// A description. That of a failure starts with the stage that failed.
    pub detail: String,
    /// Whether this replaces an outcome that was recorded as final, which only a reorg or a late fill can cause.
    pub is_correction: bool,
    /// The executed amounts, if the trade executed.
    pub fill: Option<Fill>,
    /// The fee in wei, once the operation has run, whether or not it traded.
    pub gas_cost: Option<Amount>,
}

/// The executed amounts of a trade, in whole tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fill {
    /// The number of the block that included the trade.
    pub block: u64,
    /// The transaction's hash.
    pub transaction: B256,
    /// The asset sold.
    pub asset_in: Symbol,
    /// The amount sold.
    pub amount_in: Decimal,
    /// The asset bought.
    pub asset_out: Symbol,
    /// The amount bought.
    pub amount_out: Decimal,
    /// The valuation at the block in which the agent observed the trade.
    pub holdings_after: Holdings,
}

/// A condition that the operator should be notified of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum AlertKind {
    /// A decision awaits approval.
    #[strum(serialize = "approval_waiting")]
    ApprovalPending,
    /// New risk is halted until the owner resumes.
    Halt,
    /// A protective exit cannot execute.
    BlockedExit,
    /// The agent cannot resolve a problem by itself.
    #[strum(serialize = "hand_off")]
    ManualIntervention,
    /// The session expires soon.
    #[strum(serialize = "expiry_coming")]
    SessionExpiring,
    /// The funds or the budget for gas are low.
    LowGas,
    /// The chain shows a trade that the journal has no decision for.
    UnrecordedTrade,
    /// A position has no usable price, or its market no utilisation, so no stop protects it.
    Unpriced,
    /// The node returns state and prices, but not the account's logs.
    #[strum(serialize = "events_unread")]
    LogsUnavailable,
}
