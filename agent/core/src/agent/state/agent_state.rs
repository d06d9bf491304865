//! The composition of the persistent components, and read access for other crates.

use alloy_primitives::B256;

use super::{
    alerts::AlertTracker,
    approvals::{ApprovalTracker, PendingApproval},
    controls::TradingControls,
    drawdown::DrawdownTracker,
    event_cursor::EventCursor,
    history::{DecisionHistory, TradeHistory},
    operation::TrackedOperation,
    order_tracker::OrderTracker,
    positions::{Position, PositionTracker},
};
use crate::{
    DecisionNumber, Symbol, Timestamp,
    account::{Grant, HaltReason},
    lifecycle::{StateCause, StrategyState},
    mandate::AutonomyLevel,
    record::AlertKind,
    session::Session,
};

/// Everything that the agent keeps across a restart. It serializes as the journal's checkpoint.
///
/// It is saved with every batch of records, so it must stay small.
#[derive(Clone, Debug, Default)]
pub struct AgentState {
    pub(in crate::agent) strategy_state: StrategyState,
    pub(in crate::agent) state_cause: StateCause,
    pub(in crate::agent) time: Timestamp,
    /// The session that was last recorded in the journal.
    pub(in crate::agent) recorded_session: Option<SessionIdentity>,
    pub(in crate::agent) term_start: Option<Timestamp>,
    pub(in crate::agent) controls: TradingControls,
    pub(in crate::agent) drawdown: DrawdownTracker,
    pub(in crate::agent) positions: PositionTracker,
    pub(in crate::agent) approvals: ApprovalTracker,
    pub(in crate::agent) orders: OrderTracker,
    pub(in crate::agent) event_cursor: EventCursor,
    pub(in crate::agent) trades: TradeHistory,
    pub(in crate::agent) decisions: DecisionHistory,
    pub(in crate::agent) alerts: AlertTracker,
}

/// The values that distinguish one session from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SessionIdentity {
    /// 0 for a draft.
    pub grant_number: u32,
    pub mandate_hash: B256,
}

impl From<&Grant> for SessionIdentity {
    fn from(grant: &Grant) -> Self {
        Self { grant_number: grant.number, mandate_hash: grant.mandate_hash }
    }
}

impl AgentState {
    /// Returns the initial state for an account that has no logs before `start_block`.
    pub fn from_start_block(start_block: u64) -> Self {
        Self { event_cursor: EventCursor::new(start_block), ..Self::default() }
    }

    /// Continues the numbering of a journal that already contains `decision_count` decisions.
    pub fn with_decision_count(mut self, decision_count: DecisionNumber) -> Self {
        self.decisions.advance_count(decision_count);
        self
    }

    /// Returns the strategy state that was last recorded.
    pub fn strategy_state(&self) -> StrategyState {
        self.strategy_state
    }

    /// Returns the cause of [`Self::strategy_state`].
    pub fn state_cause(&self) -> StateCause {
        self.state_cause
    }

    /// Returns the timestamp for new records: the latest block's, or the driver's clock during a chain outage.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// Returns whether the session that was last recorded in the journal is the one of `grant`.
    pub fn is_session_recorded(&self, grant: &Grant) -> bool {
        self.recorded_session == Some(grant.into())
    }

    /// Returns when the mandate's current term started, or `None` before the first grant.
    pub fn term_start(&self) -> Option<Timestamp> {
        self.term_start
    }

    /// Returns the lowest level that the strategy was demoted to in this session.
    pub fn demoted_to(&self) -> Option<AutonomyLevel> {
        self.controls.demoted_to()
    }

    /// Returns whether an operator has paused the strategy.
    pub fn is_paused(&self) -> bool {
        self.controls.is_paused()
    }

    /// Returns the cause of a settlement that the owner requested or that the goal triggered.
    pub fn settlement_cause(&self) -> Option<StateCause> {
        self.controls.settlement_cause()
    }

    /// Returns the reason for a halt that the agent decided, whether or not it is on-chain yet.
    pub fn halt_reason(&self) -> Option<HaltReason> {
        self.controls.halt_reason()
    }

    /// Returns whether the session key made a trade that this agent did not sign.
    pub fn is_key_compromised(&self) -> bool {
        self.controls.is_key_compromised()
    }

    /// Returns the description of a discrepancy that an operator must resolve.
    pub fn manual_intervention(&self) -> Option<&str> {
        self.controls.manual_intervention()
    }

    /// Returns the tracked state of each asset but the base asset, whether or not it is held.
    pub fn positions(&self) -> &[Position] {
        self.positions.as_slice()
    }

    /// Returns the tracked state of the asset `symbol`.
    pub fn find_position(&self, symbol: Symbol) -> Option<&Position> {
        self.positions.find_position(symbol)
    }

    /// Returns the escalated decisions that are not resolved yet, oldest first.
    pub fn pending_approvals(&self) -> &[PendingApproval] {
        self.approvals.as_slice()
    }

    /// Returns the operations that can still be included or reorged, oldest first.
    pub fn operations(&self) -> &[TrackedOperation] {
        self.orders.as_slice()
    }

    /// Returns how far the account's logs have been recorded.
    pub fn event_cursor(&self) -> &EventCursor {
        &self.event_cursor
    }

    /// Returns the number of the latest decision, or 0 before the first.
    pub fn decision_count(&self) -> DecisionNumber {
        self.decisions.decision_count()
    }

    /// Returns the alerts whose cause still holds.
    pub fn active_alerts(&self) -> &[AlertKind] {
        self.alerts.as_slice()
    }

    /// Resets per-session state for a new grant, which clears whatever stopped the previous session. Keeps positions,
    /// their stops and a pause.
    pub(in crate::agent) fn begin_session(&mut self, session: &Session) {
        let mandate = &session.mandate;
        let session_start = session.grant.start;
        let is_term_over = |term_start| mandate.term.is_some_and(|term| session_start >= term_start + term);
        if self.term_start.is_none_or(is_term_over) {
            self.term_start = Some(session_start);
        }
        if self.controls.halt_reason().is_some() {
            self.drawdown.reset_peak();
        }
        self.drawdown.begin_session(mandate.capital);
        self.controls.begin_session();
        self.trades.clear_oversize_orders();
        self.positions.begin_session(mandate);
    }

    /// Adjusts a loaded checkpoint for whatever happened after it was written.
    pub(in crate::agent) fn recover_after_restart(&mut self) {
        if let Err(error) = self.orders.recover_after_restart() {
            self.controls.require_manual_intervention(error);
        }
    }
}
