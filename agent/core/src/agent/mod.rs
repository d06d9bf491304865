//! The agent's state machine: [`Agent::step`] takes one event and returns the effects for a driver to execute.
//!
//! It never blocks, reads a clock or performs I/O. An unresponsive planner therefore cannot delay an exit, and live
//! trading, shadow mode and replay run the same code.
//!
//! [`Agent`] composes components that own their state: the persistent ones in [`AgentState`], the proposal queue and
//! the planner schedule. Its own methods only order the calls between them and emit effects.

mod alert_rules;
mod evaluation;
mod execution;
mod messages;
mod outage;
mod planner_schedule;
mod proposal_queue;
mod request_error;
mod requests;
mod schedule;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod unreconciled_reason;

use std::{mem, sync::Arc};

use alloy_primitives::Address;

pub use self::{
    messages::{AgentEffect, AgentEvent, ProcessStatus, RunMode, SignerLocation, SubmissionResult},
    outage::Outage,
    request_error::RequestError,
    state::{
        AgentState,
        approvals::PendingApproval,
        event_cursor::{EventCursor, TradeCountMismatchError},
        operation::TrackedOperation,
        order::{OrderAsset, ParentOrder, PlacedOrder},
        positions::{ExitBlocker, Position},
    },
    unreconciled_reason::UnreconciledReason,
};
use self::{
    planner_schedule::PlannerSchedule,
    proposal_queue::ProposalQueue,
    state::{SessionIdentity, drawdown::DrawdownStatus},
};
use crate::{
    Seconds, Timestamp,
    account::HaltReason,
    chain_log::ChainLog,
    failure::ChainReadError,
    lifecycle::StrategyState,
    mandate::AutonomyLevel,
    portfolio::Portfolio,
    record::{JournalEntry, JournalRecord},
    session::Session,
    snapshot::Snapshot,
};

/// The interval between records of the holdings while nothing else happens.
const HOLDINGS_INTERVAL: Seconds = Seconds::from_minutes(10);

/// Makes every decision for one strategy.
#[derive(Debug)]
pub struct Agent {
    state: AgentState,
    run_mode: RunMode,
    signer_location: SignerLocation,
    session: Option<Arc<Session>>,
    /// The latest snapshot under the current session.
    portfolio: Option<Arc<Portfolio>>,
    chain_outage: Option<Outage<ChainReadError>>,
    proposals: ProposalQueue,
    planner_schedule: PlannerSchedule,
    /// At most one restriction is started per block.
    last_restriction_block: Option<u64>,
    holdings_due_at: Timestamp,
    /// The effects of the event that is being handled.
    effects: Vec<AgentEffect>,
}

impl Agent {
    /// Creates an agent that resumes from `state`. Each signed operation in flight is treated as possibly sent.
    pub fn new(mut state: AgentState, run_mode: RunMode) -> Self {
        state.recover_after_restart();
        Self::from_state(state, run_mode)
    }

    fn from_state(state: AgentState, run_mode: RunMode) -> Self {
        Self {
            state,
            run_mode,
            signer_location: SignerLocation::Local,
            session: None,
            portfolio: None,
            chain_outage: None,
            proposals: ProposalQueue::default(),
            planner_schedule: PlannerSchedule::default(),
            last_restriction_block: None,
            holdings_due_at: Timestamp::EPOCH,
            effects: Vec::new(),
        }
    }

    /// Sets where the session key is used. The default is [`SignerLocation::Local`].
    pub fn with_signer_location(self, signer_location: SignerLocation) -> Self {
        Self { signer_location, ..self }
    }

    /// Applies `snapshot` to a checkpoint without reading logs or emitting effects, for read-only commands.
    pub fn project_state(
        mut state: AgentState,
        process_status: ProcessStatus,
        session: Arc<Session>,
        snapshot: Arc<Snapshot>,
    ) -> Self {
        let run_mode = match process_status {
            ProcessStatus::Running => RunMode::Plan,
            ProcessStatus::Stopped => {
                state.event_cursor.clear_read_outage();
                RunMode::Record
            }
        };
        let mut agent = Self::from_state(state, run_mode);
        agent.load_session(session, Address::ZERO);
        agent.apply_snapshot(snapshot, None);
        if let Some(portfolio) = agent.portfolio.clone() {
            agent.update_strategy_state(&portfolio);
        }
        agent.effects.clear();
        agent
    }

    /// Applies `event`, schedules whatever is then due, and returns the effects in order.
    pub fn step(&mut self, event: AgentEvent) -> Vec<AgentEffect> {
        match event {
            AgentEvent::SessionLoaded { session, author } => self.load_session(session, author),
            AgentEvent::ChainObserved { snapshot, logs } => self.apply_snapshot(snapshot, Some(logs)),
            AgentEvent::ChainUnavailable { error, now } => self.mark_chain_unavailable(error, now),
            AgentEvent::Requested { id, request } => self.handle_request(id, *request),
            AgentEvent::Planned(response) => self.handle_planner_response(response),
            AgentEvent::Quoted { request_id, quote } => self.handle_quote(request_id, quote),
            AgentEvent::Reviewed { request_id, review } => self.proposals.complete_review(request_id, review),
            AgentEvent::Signed { operation, decision, hash } => self.handle_signature(operation, decision, hash),
            AgentEvent::Sent { operation, result } => self.handle_submission_result(operation, result),
            AgentEvent::KeyMissing(reason) => self.raise_missing_key_alert(&reason),
            AgentEvent::Stopping => self.run_mode = RunMode::Record,
        }
        if let Some(portfolio) = self.portfolio.clone() {
            self.update_strategy_state(&portfolio);
            if self.run_mode >= RunMode::Execute {
                self.schedule_work(&portfolio);
            }
            self.update_alerts(&portfolio);
        }
        mem::take(&mut self.effects)
    }

    /// Returns the state that a driver saves with each batch of records.
    pub fn agent_state(&self) -> &AgentState {
        &self.state
    }

    /// Returns the strategy's current state.
    pub fn get_strategy_state(&self) -> StrategyState {
        self.state.strategy_state
    }

    /// Returns the session that was last loaded.
    pub fn session(&self) -> Option<&Arc<Session>> {
        self.session.as_ref()
    }

    /// Returns the latest snapshot under the current session.
    pub fn portfolio(&self) -> Option<&Portfolio> {
        self.portfolio.as_deref()
    }

    /// Returns the first block whose logs the next observation must contain.
    pub fn get_log_start_block(&self) -> u64 {
        self.state.event_cursor.next_block()
    }

    /// Returns the lower of the granted level and any demotion since the grant.
    pub fn get_effective_level(&self) -> AutonomyLevel {
        let granted = self.session.as_ref().map_or(AutonomyLevel::Shadow, |session| session.mandate.level);
        self.state.demoted_to().map_or(granted, |demoted| demoted.min(granted))
    }

    /// Returns the current failure to read the chain. Its start time is from the driver's clock.
    pub fn chain_outage(&self) -> Option<&Outage<ChainReadError>> {
        self.chain_outage.as_ref()
    }

    /// Returns whether no proposal is being evaluated and no operation is in flight.
    pub fn is_idle(&self) -> bool {
        self.proposals.is_empty() && !self.state.orders.has_operation_in_flight()
    }

    fn load_session(&mut self, session: Arc<Session>, author: Address) {
        self.proposals.cancel_quote();
        self.portfolio = None;
        let grant = &session.grant;
        if !self.state.is_session_recorded(grant) {
            self.state.time = self.state.time.max(grant.start);
            self.state.recorded_session = Some(SessionIdentity::from(grant));
            self.record_entry(JournalEntry::Session {
                mandate: Box::new(session.mandate.clone()),
                grant: Box::new(grant.clone()),
                author,
            });
            if grant.number > 0 {
                self.expire_approvals(|_| true, "a new grant invalidates approvals under the previous one");
                self.state.begin_session(&session);
            }
        }
        self.session = Some(session);
    }

    /// `logs` is `None` for a projection, which leaves operations and the event cursor unchanged.
    fn apply_snapshot(&mut self, snapshot: Arc<Snapshot>, logs: Option<Result<Vec<ChainLog>, ChainReadError>>) {
        let Some(session) = self.session.clone() else { return };
        let portfolio = Arc::new(Portfolio::new(session, snapshot));
        let now = portfolio.get_timestamp();
        self.state.time = now;
        self.chain_outage = None;
        self.portfolio = Some(Arc::clone(&portfolio));
        match logs {
            Some(Ok(logs)) => self.reconcile_logs(&portfolio, logs),
            Some(Err(error)) => self.reconcile_without_logs(&portfolio, error),
            None => {}
        }
        self.state.positions.update_positions(&portfolio, |symbol| {
            self.state.orders.has_unconfirmed_trade(symbol) || self.state.event_cursor.has_unconfirmed_owner_transfer()
        });
        self.check_equity_thresholds(&portfolio);
        self.expire_approvals(|pending| now >= pending.expires_at, "no approval arrived before the timeout");
        if now >= self.holdings_due_at {
            self.holdings_due_at = now + HOLDINGS_INTERVAL;
            self.record_entry(JournalEntry::Holdings(Box::new(portfolio.to_holdings())));
        }
    }

    /// Compares equity with the risk threshold, the goal and the drawdown limit.
    fn check_equity_thresholds(&mut self, portfolio: &Portfolio) {
        let thresholds = portfolio.snapshot.account.thresholds;
        if thresholds.capital.is_zero() {
            self.state.drawdown.reset_peak();
            return;
        }
        let Some(equity) = portfolio.compute_mark_equity() else { return };
        if !portfolio.is_session_live() || equity.is_zero() {
            return;
        }
        if equity <= thresholds.risk_threshold {
            self.state.controls.trigger_halt(HaltReason::RiskThreshold);
        }
        // If the base asset loses its peg, every other asset appears to gain.
        if portfolio.detect_depeg().is_some() {
            return;
        }
        if !thresholds.goal.is_zero() && equity >= thresholds.goal {
            self.state.controls.mark_goal_reached();
        }
        let Some(max_drawdown) = portfolio.mandate().guardrails.max_drawdown else { return };
        match self.state.drawdown.track_equity(equity, thresholds.capital, max_drawdown) {
            DrawdownStatus::LimitReached => self.state.controls.trigger_halt(HaltReason::Drawdown),
            DrawdownStatus::NewPeak => self.request_holdings_record(),
            DrawdownStatus::Unchanged => {}
        }
    }

    fn mark_chain_unavailable(&mut self, error: ChainReadError, now: Timestamp) {
        self.state.time = self.state.time.max(now);
        let outage = Outage::from_previous(self.chain_outage.as_ref(), error, now);
        self.raise_chain_outage_alert(&outage, now);
        self.chain_outage = Some(outage);
    }

    /// Makes a record of the holdings due with the current or the next snapshot.
    fn request_holdings_record(&mut self) {
        self.holdings_due_at = Timestamp::EPOCH;
    }

    fn record_entry(&mut self, entry: JournalEntry) {
        let record = JournalRecord { time: self.state.time, state: self.state.strategy_state, entry };
        self.effects.push(AgentEffect::Record(record));
    }

    fn get_latest_block(&self) -> Option<u64> {
        self.portfolio.as_ref().map(|portfolio| portfolio.snapshot.block.number)
    }
}
