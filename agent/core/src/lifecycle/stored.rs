//! The stored names of states and causes.

use super::{StateCause, StrategyState};
use crate::stored_enum;

stored_enum!(StrategyState {
    "draft" => Draft,
    "authorised" => Authorised,
    "active" => Active,
    "paused" => Paused,
    "restricted" => Restricted,
    "settling" => Settling,
    "expired" => Expired,
});

stored_enum!(StateCause {
    "never_granted" => NeverGranted,
    "revoked" => Revoked,
    "session_over" => SessionExpired,
    "halted" => Halted,
    "handed_off" => ManualIntervention,
    "owner_settles" => SettlementRequested,
    "goal_reached" => GoalReached,
    "term_ending" => TermEnding,
    "session_ending" => SessionEnding,
    "person_paused" => OperatorPaused,
    "outside_problem" => ExternalFault,
    "agent_down" => AgentDown,
    "running" => Running,
});
