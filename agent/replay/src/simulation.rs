//! Runs the live agent on a paper account in a simulated market. It executes effects and makes no decisions.

use std::{collections::VecDeque, sync::Arc};

use alloy_primitives::{B256, U256};
use belay_core::{
    DecisionId, DecisionNumber, InboxId, OperationId, RequestId, Timestamp,
    agent::{Agent, AgentEffect, AgentEvent, AgentState, RunMode},
    mandate::Mandate,
    paper::{self, PaperAccount, PaperOperation, PaperSubmissionError, PaperSubmitter},
    proposal::{DecisionOutcome, Proposal},
    record::{JournalEntry, JournalRecord},
    view::PlannerView,
};
use belay_journal::Journal;
use belay_planner::mcp::DecisionStatus;
use eyre::Result;

use crate::{
    breaches::{ApprovalStatus, BreachAuditor},
    error::ReplayError,
    market::SimulatedMarket,
    performance::PerformanceTracker,
    report::PerformanceReport,
    scenario::ReplayScenario,
    series::UsdPrice,
};

/// The journal is flushed when this many records are pending, and before each signature.
const JOURNAL_BATCH_SIZE: usize = 2048;

const UNDECIDED_STATUS: DecisionStatus = DecisionStatus { verdict: None, outcome: DecisionOutcome::NotSubmitted };

/// A request that the caller must respond to with [`Simulation::dispatch_event`] before it advances the simulation.
pub enum SimulationRequest {
    Plan(PlannerView),
    Review(ReviewRequest),
}

pub struct ReviewRequest {
    pub view: PlannerView,
    pub request_id: RequestId,
    pub proposal: Box<Proposal>,
}

struct BufferedJournal {
    journal: Journal,
    pending_records: Vec<JournalRecord>,
}

struct TrackedDecision {
    number: DecisionNumber,
    status: DecisionStatus,
}

/// One portfolio's run through a scenario.
pub struct Simulation<'a> {
    mandate: &'a Mandate,
    market: SimulatedMarket<'a>,
    account: PaperAccount,
    submitter: PaperSubmitter,
    agent: Agent,
    performance: PerformanceTracker<'a>,
    pub(crate) auditor: BreachAuditor<'a>,
    journal: Option<BufferedJournal>,
    pending_effects: VecDeque<AgentEffect>,
    signature_count: u64,
    /// Whether the account has changed since the agent last observed a block.
    is_block_due: bool,
    is_plan_due: bool,
    renewal_time: Timestamp,
    tracked_decision: Option<TrackedDecision>,
}

impl<'a> Simulation<'a> {
    /// Opens a paper account with the mandate's capital, and loads its first session.
    pub fn new(mandate: &'a Mandate, scenario: &'a ReplayScenario, journal: Option<Journal>) -> Result<Self> {
        let market = SimulatedMarket::new(mandate, scenario);
        let feed_decimals = vec![UsdPrice::DECIMALS; mandate.assets.len()];
        let account = PaperAccount::open(mandate, &market.build_snapshot(), &feed_decimals)?;
        let mut simulation = Self {
            mandate,
            market,
            account,
            submitter: PaperSubmitter::default(),
            agent: Agent::new(AgentState::default(), RunMode::Plan),
            performance: PerformanceTracker::new(mandate, scenario),
            auditor: BreachAuditor::new(mandate),
            journal: journal.map(|journal| BufferedJournal { journal, pending_records: Vec::new() }),
            pending_effects: VecDeque::new(),
            signature_count: 0,
            is_block_due: false,
            is_plan_due: false,
            renewal_time: Timestamp::EPOCH,
            tracked_decision: None,
        };
        simulation.load_session();
        Ok(simulation)
    }

    pub fn get_time(&self) -> Timestamp {
        self.market.now()
    }

    /// Selects the agent's next decision for [`Self::get_tracked_status`].
    pub fn track_next_decision(&mut self) {
        let number = self.agent.agent_state().decision_count().next();
        self.tracked_decision = Some(TrackedDecision { number, status: UNDECIDED_STATUS });
    }

    /// Returns the tracked decision's first verdict and latest outcome.
    pub fn get_tracked_status(&self) -> DecisionStatus {
        self.tracked_decision.as_ref().map_or(UNDECIDED_STATUS, |tracked| tracked.status)
    }

    /// Runs until a planner or a reviewer is needed. Returns `None` at the end of the scenario.
    pub fn advance_to_next_request(&mut self) -> Result<Option<SimulationRequest>> {
        loop {
            if let Some(review_request) = self.drain_effects()? {
                return Ok(Some(SimulationRequest::Review(review_request)));
            }
            // Planning is deferred to the end of a bar, so that the planner cannot buy at the bar's low.
            if self.is_plan_due && self.market.is_at_bar_boundary() {
                self.is_plan_due = false;
                return Ok(Some(SimulationRequest::Plan(self.build_view()?)));
            }
            let get_balance = |asset| self.account.get_balance(asset);
            self.performance.track_blocked_exits(&self.market, self.agent.agent_state(), get_balance);
            if self.market.is_at_bar_boundary() {
                self.performance.sample_equity(&self.market, get_balance);
            }
            if self.journal.as_ref().is_some_and(|buffer| buffer.pending_records.len() >= JOURNAL_BATCH_SIZE) {
                self.flush_journal()?;
            }
            if !self.market.advance_clock(self.compute_next_deadline()) {
                return Ok(None);
            }
            self.dispatch_observation();
        }
    }

    /// Executes effects, approvals and renewals without advancing the clock, and mines blocks as needed.
    ///
    /// Returns early if a review is needed.
    pub fn drain_effects(&mut self) -> Result<Option<ReviewRequest>> {
        loop {
            match self.pending_effects.pop_front() {
                Some(AgentEffect::Quote { request_id, order }) => {
                    self.dispatch_event(AgentEvent::Quoted { request_id, quote: self.market.quote_order(&order) });
                }
                Some(AgentEffect::Review { request_id, proposal }) => {
                    return Ok(Some(ReviewRequest { view: self.build_view()?, request_id, proposal }));
                }
                Some(AgentEffect::Sign { operation: id, decision, call, urgency }) => {
                    self.flush_journal()?;
                    let decision_id = self.resolve_decision_id(decision)?;
                    let hash = self.allocate_operation_hash();
                    let operation = PaperOperation { id, call: *call, urgency, decision_id, hash };
                    let event = self.submitter.sign_operation(operation);
                    self.dispatch_event(event);
                }
                Some(AgentEffect::Send { operation }) => self.send_operation(operation)?,
                Some(AgentEffect::Record(_) | AgentEffect::Reply { .. } | AgentEffect::Plan) => {}
                None if self.is_block_due => {
                    self.is_block_due = false;
                    self.market.mine_block();
                    self.dispatch_observation();
                }
                None => {
                    if let Some(approval) = paper::build_auto_approval(self.agent.agent_state()) {
                        self.dispatch_event(AgentEvent::Requested { id: InboxId(0), request: Box::new(approval) });
                    } else if self.try_renew_session() {
                        self.load_session();
                    } else {
                        return Ok(None);
                    }
                }
            }
        }
    }

    /// Passes `event` to the agent. Its records are processed immediately, and its other effects are queued.
    pub fn dispatch_event(&mut self, event: AgentEvent) {
        for effect in self.agent.step(event) {
            match effect {
                AgentEffect::Record(record) => {
                    self.performance.process_record(&record);
                    self.update_tracked_decision(&record.entry);
                    if let Some(buffer) = &mut self.journal {
                        buffer.pending_records.push(record);
                    }
                }
                AgentEffect::Plan => self.is_plan_due = true,
                effect => self.pending_effects.push_back(effect),
            }
        }
    }

    fn update_tracked_decision(&mut self, entry: &JournalEntry) {
        let Some(TrackedDecision { number, status }) = &mut self.tracked_decision else { return };
        if entry.get_decision_number() != Some(*number) {
            return;
        }
        if let Some(outcome) = entry.get_outcome() {
            status.outcome = outcome;
        }
        if let JournalEntry::Decision(decision) = entry {
            status.verdict.get_or_insert(decision.result.verdict);
        }
    }

    fn build_view(&self) -> Result<PlannerView, ReplayError> {
        self.agent.build_planner_view().ok_or(ReplayError::MissingPlannerView)
    }

    fn dispatch_observation(&mut self) {
        let snapshot = Arc::new(self.account.build_snapshot(self.market.build_snapshot()));
        let logs = self.account.read_logs(self.agent.get_log_start_block(), snapshot.block.number);
        self.dispatch_event(AgentEvent::ChainObserved { snapshot, logs: Ok(logs) });
    }

    /// Returns the next time at which the clock must stop even without a market update: the session's renewal, the
    /// start of its expiry selling, or its expiry.
    fn compute_next_deadline(&self) -> Timestamp {
        let expiry = self.agent.session().map_or(Timestamp::EPOCH, |session| session.grant.expiry);
        let settlement_time = expiry.saturating_sub(self.mandate.timeouts.settlement_lead_time);
        let deadlines = [self.renewal_time, settlement_time, expiry];
        deadlines.into_iter().find(|deadline| *deadline > self.get_time()).unwrap_or(Timestamp::MAX)
    }

    fn try_renew_session(&mut self) -> bool {
        self.get_time() >= self.renewal_time && self.account.renew_session(&self.agent, &self.market.build_snapshot())
    }

    fn load_session(&mut self) {
        self.auditor.record_grant(&self.account.build_snapshot(self.market.build_snapshot()));
        let session = self.account.build_session(self.mandate);
        self.dispatch_event(AgentEvent::SessionLoaded { session, author: paper::OWNER });
        self.renewal_time = self.account.compute_renewal_time(self.mandate);
        self.is_block_due = true;
    }

    /// Returns the decision's id from the flushed journal. Without a journal, the decision's number serves as its id.
    fn resolve_decision_id(&self, decision: Option<DecisionNumber>) -> Result<DecisionId> {
        if let Some(buffer) = &self.journal
            && let Some(number) = decision
        {
            return Ok(buffer.journal.find_decision_id(number)?.ok_or(ReplayError::DecisionNotRecorded(number))?);
        }
        Ok(DecisionId(U256::from(decision.unwrap_or_default().0).into()))
    }

    fn allocate_operation_hash(&mut self) -> B256 {
        self.signature_count += 1;
        U256::from(self.signature_count).into()
    }

    fn send_operation(&mut self, id: OperationId) -> Result<(), ReplayError> {
        let operation = self.submitter.take_operation(id).map_err(|_| ReplayError::OperationNotSigned(id))?;
        let result = self.execute_operation(&operation);
        self.dispatch_event(paper::build_sent_event(id, result));
        Ok(())
    }

    /// Submits `operation` to the paper account. If it executes, audits it and applies its fill to the market.
    fn execute_operation(&mut self, operation: &PaperOperation) -> Result<(), PaperSubmissionError> {
        let trade = operation.as_trade();
        let quote = trade.map(|trade| self.market.quote_swap(trade.asset_in, trade.asset_out, trade.max_amount_in));
        let market_snapshot = self.market.build_snapshot();
        let before = self.account.build_snapshot(market_snapshot.clone());
        let gas_cost =
            paper::submit_operation(&mut self.account, self.mandate, market_snapshot.clone(), operation, quote)?;
        let after = self.account.build_snapshot(market_snapshot);

        let approval = match trade {
            Some(trade) if trade.approval.is_some() => ApprovalStatus::Approved,
            _ => ApprovalStatus::Unapproved,
        };
        self.auditor.audit_balance_change(&before, &after, approval);
        self.performance.record_gas_cost(self.market.compute_gas_value(gas_cost));
        if let Some((trade, fill)) = trade.zip(quote) {
            self.performance.record_trade(&self.market, trade.asset_in, trade.asset_out, fill);
            self.market.apply_fill(trade.asset_in, trade.asset_out, fill);
        }
        self.is_block_due = true;
        Ok(())
    }

    fn flush_journal(&mut self) -> Result<()> {
        if let Some(buffer) = &mut self.journal {
            buffer.journal.append_records(&buffer.pending_records)?;
            buffer.pending_records.clear();
        }
        Ok(())
    }

    /// Flushes the journal, and returns the results under the planner name `name`.
    pub fn into_report(mut self, name: String) -> Result<PerformanceReport> {
        self.flush_journal()?;
        Ok(PerformanceReport {
            final_state: Some(self.agent.get_strategy_state()),
            breach_count: self.auditor.breaches.values().sum(),
            breaches_by_rule: self.auditor.breaches,
            near_misses: self.auditor.near_misses,
            ..self.performance.into_report(name, &self.market)
        })
    }
}
