//! The conditions that restrict trading until an operator or a new grant clears them.

use std::fmt::Display;

use crate::{account::HaltReason, lifecycle::StateCause, mandate::AutonomyLevel};

/// The pause, settlement, halt, demotion and manual intervention that are in effect.
#[derive(Clone, Debug, Default)]
pub(crate) struct TradingControls {
    pub(super) is_paused: bool,
    /// [`StateCause::SettlementRequested`] or [`StateCause::GoalReached`].
    pub(super) settlement_cause: Option<StateCause>,
    /// Decided by the agent, whether or not it is on-chain yet.
    pub(super) halt_reason: Option<HaltReason>,
    pub(super) demoted_to: Option<AutonomyLevel>,
    /// The session key made a trade that this agent did not sign, so the session must be revoked.
    pub(super) is_key_compromised: bool,
    pub(super) manual_intervention: Option<String>,
}

impl TradingControls {
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn settlement_cause(&self) -> Option<StateCause> {
        self.settlement_cause
    }

    pub fn halt_reason(&self) -> Option<HaltReason> {
        self.halt_reason
    }

    pub fn demoted_to(&self) -> Option<AutonomyLevel> {
        self.demoted_to
    }

    pub fn is_key_compromised(&self) -> bool {
        self.is_key_compromised
    }

    pub fn manual_intervention(&self) -> Option<&str> {
        self.manual_intervention.as_deref()
    }

    pub fn pause_trading(&mut self) {
        self.is_paused = true;
    }

    /// Clears a pause, a settlement, a manual intervention and the agent's own halt.
    pub fn resume_trading(&mut self) {
        self.is_paused = false;
        self.settlement_cause = None;
        self.manual_intervention = None;
        self.halt_reason = None;
    }

    pub fn request_settlement(&mut self) {
        self.settlement_cause = Some(StateCause::SettlementRequested);
    }

    /// Starts a settlement for the goal, unless one is already in progress.
    pub fn mark_goal_reached(&mut self) {
        self.settlement_cause.get_or_insert(StateCause::GoalReached);
    }

    /// Halts for `reason`. The risk threshold replaces any earlier reason, and a drawdown any but the risk threshold.
    pub fn trigger_halt(&mut self, reason: HaltReason) {
        let takes_precedence = match reason {
            HaltReason::RiskThreshold => true,
            HaltReason::Drawdown => self.halt_reason != Some(HaltReason::RiskThreshold),
            _ => self.halt_reason.is_none(),
        };
        if takes_precedence {
            self.halt_reason = Some(reason);
        }
    }

    pub fn clear_halt(&mut self) {
        self.halt_reason = None;
    }

    /// Limits the autonomy level to `level`, unless an earlier demotion is lower.
    pub fn demote_to(&mut self, level: AutonomyLevel) {
        self.demoted_to = Some(self.demoted_to.map_or(level, |previous| previous.min(level)));
    }

    pub fn mark_key_compromised(&mut self) {
        self.is_key_compromised = true;
    }

    /// Restricts trading until an operator has examined `discrepancy`.
    pub fn require_manual_intervention(&mut self, discrepancy: impl Display) {
        self.manual_intervention = Some(format!("{discrepancy}; check with `belay verify`, then `belay resume`"));
    }

    /// Clears everything but a pause.
    pub fn begin_session(&mut self) {
        *self = Self { is_paused: self.is_paused, ..Self::default() };
    }
}
