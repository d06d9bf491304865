//! A strategy's seven states: which cause leads to which state, and which actions each state allows.
//!
//! The state is derived from the causes that currently hold, never from the previous state, so no order of events can
//! leave a strategy in a state that its causes do not justify.

mod stored;

/// The state of a strategy, which determines the actions that it may take.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum StrategyState {
    /// No session has been granted.
    #[default]
    Draft,
    /// The session is live, and the agent is not running its planner.
    Authorised,
    /// The session is live, and the agent is running.
    Active,
    /// An operator paused it. Only protective exits run.
    Paused,
    /// A halt, a discrepancy or an external fault allows only exits.
    Restricted,
    /// Positions are being closed. Only exits run.
    Settling,
    /// The session expired or was revoked.
    Expired,
}

/// A condition that determines the [`StrategyState`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StateCause {
    /// The account has never had a grant.
    #[default]
    NeverGranted,
    /// The session was revoked.
    Revoked,
    /// The session's expiry has passed.
    SessionExpired,
    /// A halt is on-chain, or about to be. Only the owner can clear it.
    Halted,
    /// The journal and the chain disagree in a way that only an operator can resolve.
    ManualIntervention,
    /// The owner requested a settlement.
    SettlementRequested,
    /// Equity reached the mandate's goal.
    GoalReached,
    /// The mandate's term ends within the settlement lead time.
    TermEnding,
    /// The session expires within the settlement lead time, and the mandate settles at expiry.
    SessionEnding,
    /// An operator paused the strategy.
    OperatorPaused,
    /// The chain, a price or a balance is unusable. It clears without an operator.
    ExternalFault,
    /// No agent is running the planner.
    AgentDown,
    /// No other cause holds.
    Running,
}

/// Every cause, in order of precedence.
const CAUSE_PRECEDENCE: [StateCause; 13] = [
    StateCause::NeverGranted,
    StateCause::Revoked,
    StateCause::SessionExpired,
    StateCause::Halted,
    StateCause::ManualIntervention,
    StateCause::SettlementRequested,
    StateCause::GoalReached,
    StateCause::TermEnding,
    StateCause::SessionEnding,
    StateCause::OperatorPaused,
    StateCause::ExternalFault,
    StateCause::AgentDown,
    StateCause::Running,
];

/// Returns the cause of highest precedence that satisfies `is_active`, or [`StateCause::ExternalFault`] if none does.
pub fn find_deciding_cause(is_active: impl Fn(StateCause) -> bool) -> StateCause {
    CAUSE_PRECEDENCE.into_iter().find(|cause| is_active(*cause)).unwrap_or(StateCause::ExternalFault)
}

impl StateCause {
    /// Returns the state of a strategy for which this is the deciding cause.
    pub fn to_state(self) -> StrategyState {
        match self {
            Self::NeverGranted => StrategyState::Draft,
            Self::Revoked | Self::SessionExpired => StrategyState::Expired,
            Self::Halted | Self::ManualIntervention | Self::ExternalFault => StrategyState::Restricted,
            Self::SettlementRequested | Self::GoalReached | Self::TermEnding | Self::SessionEnding => {
                StrategyState::Settling
            }
            Self::OperatorPaused => StrategyState::Paused,
            Self::AgentDown => StrategyState::Authorised,
            Self::Running => StrategyState::Active,
        }
    }
}

/// The classes of action that a state allows or forbids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    /// A purchase, or a move between positions.
    NewRisk,
    /// A sale that a planner, an external agent or an operator proposed.
    Exit,
    /// A sale that the agent itself started.
    ProtectiveExit,
}

impl StrategyState {
    /// Returns whether this state allows `action`.
    pub fn is_action_allowed(self, action: ActionKind) -> bool {
        match self {
            Self::Draft | Self::Expired => false,
            Self::Authorised | Self::Active => true,
            Self::Paused => action == ActionKind::ProtectiveExit,
            Self::Restricted | Self::Settling => action != ActionKind::NewRisk,
        }
    }

    /// Returns whether a strategy in this state has a live session.
    pub fn has_session(self) -> bool {
        !matches!(self, Self::Draft | Self::Expired)
    }

    /// Describes the actions that this state allows, for the owner.
    pub fn describe_allowed_actions(self) -> &'static str {
        match self {
            Self::Draft | Self::Expired => "nothing runs until the owner authorises a session",
            Self::Authorised => "checked trades may begin",
            Self::Active => "checked trades run",
            Self::Paused => "only protective exits run",
            Self::Restricted | Self::Settling => "only exits run",
        }
    }
}
