//! A synchronous driver that runs an agent against a [`MockChain`].

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use alloy_primitives::{Address, Bytes, U256};
use rust_decimal::{Decimal, dec};

use super::mock_chain::{FEED_DECIMALS, PriceImpact, SignedOperation, to_feed_answer};
pub use super::mock_chain::{MockChain, to_usdc};
use crate::testing::build_local_mandate;
use crate::{
    Amount, DecisionId, DecisionNumber, InboxId, RequestId, Seconds,
    account::{AccountState, Approval, AssetIndex, BASE_ASSET, Grant},
    agent::{Agent, AgentEffect, AgentEvent, AgentState, RunMode, SubmissionResult},
    chain_log::ChainEvent,
    failure::{ChainReadError, SubmissionError, SubmissionStage},
    mandate::{GrantInputs, Mandate},
    proposal::{DecisionOutcome, Proposal, Side, StrategyAction, Verdict},
    quote::Order,
    record::{AlertKind, Decision, JournalEntry, JournalRecord},
    request::{AgentCommand, AgentReply, AgentRequest, SignedApproval},
    risk::{CheckKind, ExitReason, ProposalOrigin, RiskEvaluation, evaluate_risk},
    session::Session,
    snapshot::FeedRound,
};

pub const USDC: AssetIndex = BASE_ASSET;
pub const WETH: AssetIndex = 1;
const DEFAULT_INSTRUCTION: &str = "trade my $10,000 toward $15,000, but stop at $8,500";

/// A verdict, and the check that decided it unless it is a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckedVerdict {
    Pass,
    Escalate(CheckKind),
    Hold(CheckKind),
    Reject(CheckKind),
}

pub fn get_verdict(decision: &Decision) -> CheckedVerdict {
    let get_check = || decision.result.find_deciding_check().expect("no check decided the verdict").kind;
    match decision.result.verdict {
        Verdict::Pass => CheckedVerdict::Pass,
        Verdict::Escalate => CheckedVerdict::Escalate(get_check()),
        Verdict::Hold => CheckedVerdict::Hold(get_check()),
        Verdict::Reject => CheckedVerdict::Reject(get_check()),
    }
}

/// Builds an action on WETH.
pub fn build_action(side: Side, size: &str) -> StrategyAction {
    StrategyAction::new(side, "WETH".parse().unwrap(), size.parse().unwrap(), "a test")
}

pub fn build_rejection(stage: SubmissionStage, reason: &str) -> SubmissionResult {
    SubmissionResult::Rejected(SubmissionError::new(stage, reason))
}

pub fn build_lost_response() -> SubmissionResult {
    SubmissionResult::Unknown(SubmissionError::new(SubmissionStage::Submit, "the response was lost"))
}

/// Returns the id that the harness puts in the call data of decision `number`.
pub fn to_decision_id(number: DecisionNumber) -> DecisionId {
    DecisionId(U256::from(number.0).into())
}

pub struct Harness {
    pub agent: Agent,
    pub session: Arc<Session>,
    pub chain: MockChain,
    pub records: Vec<JournalRecord>,
    /// The agent's state at the last record, which is all that survives a crash.
    checkpoint: String,
    /// It holds one operation, because a later one replaces an earlier one at the same nonce.
    pub mempool: Option<SignedOperation>,
    signed_operation: Option<SignedOperation>,
    /// The result of every send.
    pub submission_result: SubmissionResult,
    pub price_impact_bps: PriceImpact,
    /// While this is `Some`, quotes accumulate here, as on a node whose latency exceeds the block time.
    pub delayed_quotes: Option<Vec<AgentEvent>>,
    pub should_fail_logs: bool,
    pub plan_request_count: usize,
    pub review_requests: Vec<RequestId>,
    replies: HashMap<InboxId, AgentReply>,
    last_unique_number: u64,
}

impl Harness {
    pub fn new() -> Self {
        Self::with_mandate(|_| {})
    }

    pub fn with_mandate(edit_mandate: impl FnOnce(&mut Mandate)) -> Self {
        Self::from_instruction(DEFAULT_INSTRUCTION, edit_mandate)
    }

    pub fn from_instruction(instruction: &str, edit_mandate: impl FnOnce(&mut Mandate)) -> Self {
        let mut mandate = build_local_mandate(instruction);
        edit_mandate(&mut mandate);
        let mut harness = Self {
            agent: Agent::new(AgentState::default(), RunMode::Plan),
            chain: MockChain::new(&mandate),
            session: Arc::new(Session { grant: Grant::default(), mandate }),
            records: Vec::new(),
            checkpoint: serde_json::to_string(&AgentState::default()).unwrap(),
            mempool: None,
            signed_operation: None,
            submission_result: SubmissionResult::Accepted,
            price_impact_bps: |_| 5,
            delayed_quotes: None,
            should_fail_logs: false,
            plan_request_count: 0,
            review_requests: Vec::new(),
            replies: HashMap::new(),
            last_unique_number: 0,
        };
        harness.grant_session();
        harness
    }

    /// Converts `value` dollars of the base balance to WETH at 2,000, without a trade.
    pub fn with_weth_position(mut self, value: Decimal) -> Self {
        let assets = &mut self.chain.snapshot.assets;
        assets[USDC].balance = assets[USDC].balance.map(|balance| balance.saturating_sub(to_usdc(value)));
        assets[WETH].balance = Amount::from_decimal_floor(value / dec!(2000), 18);
        self.mine_empty_blocks(1);
        self
    }

    /// Grants or renews the session.
    pub fn grant_session(&mut self) {
        let mandate = self.session.mandate.clone();
        let snapshot = &mut self.chain.snapshot;
        let inputs =
            GrantInputs { equity: mandate.to_thresholds().capital, now: snapshot.block.time, ..GrantInputs::default() };
        let (mut grant, thresholds) = mandate.build_grant(&inputs).unwrap();
        grant.number = snapshot.account.grant + 1;
        for asset in &mut grant.assets {
            asset.feed_decimals = FEED_DECIMALS;
            asset.share_anchor = to_usdc(dec!(1));
        }
        snapshot.account = AccountState {
            grant: grant.number,
            trade_nonce: snapshot.account.trade_nonce,
            thresholds,
            ..AccountState::default()
        };
        self.session = Arc::new(Session { mandate, grant });
        self.load_session();
    }

    pub fn load_session(&mut self) {
        self.dispatch_event(AgentEvent::SessionLoaded { session: Arc::clone(&self.session), author: Address::ZERO });
        self.mine_empty_blocks(1);
    }

    pub fn restart_agent(&mut self, run_mode: RunMode) {
        self.agent = Agent::new(serde_json::from_str(&self.checkpoint).unwrap(), run_mode);
        self.load_session();
    }

    /// Delivers `event`, and then the responses to its effects, until none remain.
    pub fn dispatch_event(&mut self, event: AgentEvent) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for effect in self.agent.step(event) {
                events.extend(self.execute_effect(effect));
            }
        }
    }

    fn execute_effect(&mut self, effect: AgentEffect) -> Option<AgentEvent> {
        match effect {
            AgentEffect::Record(record) => self.save_record(&record),
            AgentEffect::Reply { request, reply } => {
                assert_eq!(self.replies.insert(request, reply), None, "request {request} received two replies");
            }
            AgentEffect::Plan => self.plan_request_count += 1,
            AgentEffect::Review { request_id, .. } => self.review_requests.push(request_id),
            AgentEffect::Quote { request_id, order } => {
                let quotes = order.iter_slices().filter_map(|amount| {
                    self.chain.quote_order(&self.session.grant, self.price_impact_bps, &Order { amount, ..order })
                });
                let response = AgentEvent::Quoted { request_id, quote: Ok(quotes.collect()) };
                let Some(delayed_quotes) = &mut self.delayed_quotes else { return Some(response) };
                delayed_quotes.push(response);
            }
            AgentEffect::Sign { operation, decision, call, .. } => {
                let decision_id = to_decision_id(decision.unwrap_or_default());
                let hash = U256::from(self.allocate_unique_number()).into();
                self.signed_operation = Some(SignedOperation { call: *call, decision_id, hash });
                return Some(AgentEvent::Signed { operation, decision: decision_id, hash });
            }
            AgentEffect::Send { operation } => {
                if !matches!(self.submission_result, SubmissionResult::Rejected(_)) {
                    self.mempool = self.signed_operation.take();
                }
                return Some(AgentEvent::Sent { operation, result: self.submission_result.clone() });
            }
        }
        None
    }

    /// Saves `record` and the checkpoint. Asserts that each decision is reproducible from its stored form alone.
    fn save_record(&mut self, record: &JournalRecord) {
        let stored: JournalRecord = serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap();
        if let JournalEntry::Decision(decision) = &stored.entry {
            let evaluation = evaluate_risk(&self.session, &decision.input);
            assert_eq!(evaluation, RiskEvaluation::Complete(decision.result.clone()));
        }
        self.checkpoint = serde_json::to_string(self.agent.agent_state()).unwrap();
        self.records.push(stored);
    }

    fn allocate_unique_number(&mut self) -> u64 {
        self.last_unique_number += 1;
        self.last_unique_number
    }

    /// Adds a log to the next block.
    pub fn emit_log(&mut self, event: ChainEvent) {
        let unique_number = self.allocate_unique_number();
        self.chain.emit_log(unique_number, event);
    }

    /// Executes `operation` in the next block.
    pub fn include_operation(&mut self, operation: &SignedOperation) {
        for event in self.chain.execute_operation(&self.session.grant, self.price_impact_bps, operation) {
            self.emit_log(event);
        }
    }

    /// Executes the operation in the mempool, if any, in the next block.
    pub fn include_mempool(&mut self) {
        if let Some(operation) = self.mempool.take() {
            self.include_operation(&operation);
        }
    }

    /// Mines one block `duration` after the previous one, without the mempool, and delivers it to the agent.
    pub fn advance_time(&mut self, duration: Seconds) {
        self.chain.advance_block(duration);
        let start_block = self.agent.get_log_start_block();
        let logs = if self.should_fail_logs {
            Err(ChainReadError::new("the log index is unavailable"))
        } else {
            Ok(self.chain.logs.iter().filter(|log| log.block >= start_block).cloned().collect())
        };
        self.dispatch_event(AgentEvent::ChainObserved { snapshot: Arc::new(self.chain.snapshot.clone()), logs });
    }

    /// Mines blocks one second apart, without the mempool.
    pub fn mine_empty_blocks(&mut self, block_count: u64) {
        for _ in 0..block_count {
            self.advance_time(Seconds(1));
        }
    }

    /// Mines blocks one second apart, each of which includes the mempool.
    pub fn mine_blocks(&mut self, block_count: u64) {
        for _ in 0..block_count {
            self.include_mempool();
            self.mine_empty_blocks(1);
        }
    }

    /// Replaces the blocks after `fork_point` with empty ones.
    pub fn reorg_to(&mut self, fork_point: MockChain) {
        let block_number = self.chain.snapshot.block.number;
        self.chain = fork_point;
        self.chain.snapshot.block.number = block_number;
    }

    pub fn set_price(&mut self, asset: AssetIndex, usd_price: Decimal) {
        let updated_at = self.chain.snapshot.block.time;
        self.chain.snapshot.assets[asset].round = Some(FeedRound { answer: to_feed_answer(usd_price), updated_at });
        self.mine_empty_blocks(1);
    }

    pub fn make_feed_stale(&mut self, asset: AssetIndex) {
        self.chain.snapshot.assets[asset].round.as_mut().unwrap().updated_at -= Seconds(200_000);
        self.mine_empty_blocks(1);
    }

    /// Returns the reply, or `None` if there is none yet.
    pub fn send_request(&mut self, request: AgentRequest) -> Option<AgentReply> {
        let id = InboxId(self.allocate_unique_number());
        self.dispatch_event(AgentEvent::Requested { id, request: Box::new(request) });
        self.replies.get(&id).cloned()
    }

    pub fn send_command(&mut self, command: AgentCommand) {
        assert_eq!(self.send_request(AgentRequest::Command(command)), Some(AgentReply::Done));
    }

    pub fn send_planner_response(&mut self, proposal: Proposal) {
        self.dispatch_event(AgentEvent::Planned(proposal.into()));
    }

    /// Builds a proposal whose citation passes the evidence check.
    pub fn build_cited_proposal(&self, action: StrategyAction) -> Proposal {
        let citation = self.agent.build_planner_view().unwrap().cite_fact("USDC.balance".into());
        Proposal::from_action(action, citation.into_iter().collect())
    }

    /// Submits `proposal` as the operator. Panics unless it is decided immediately.
    pub fn submit_proposal(&mut self, proposal: Proposal) -> Decision {
        match self.send_request(AgentRequest::Propose { identity: None, proposal }) {
            Some(AgentReply::Decided(number)) => {
                self.iter_decisions().rfind(|decision| decision.number == number).unwrap().clone()
            }
            reply => panic!("expected a decision, received {reply:?}"),
        }
    }

    pub fn submit_action(&mut self, action: StrategyAction) -> Decision {
        self.submit_proposal(self.build_cited_proposal(action))
    }

    pub fn submit_order(&mut self, side: Side, size: &str) -> Decision {
        self.submit_action(build_action(side, size))
    }

    pub fn approve_decision(&mut self, decision: &Decision) -> Option<AgentReply> {
        let trade = decision.result.trade.as_ref().unwrap();
        let approval = Approval {
            max_amount_in: trade.max_amount_in,
            min_amount_out: trade.min_amount_out,
            expiry: self.session.grant.expiry,
            signature: Bytes::from_static(&[1]),
        };
        self.send_request(AgentRequest::Approve {
            decision: decision.number,
            signed_approval: SignedApproval { approver: Address::repeat_byte(7), approval },
        })
    }

    pub fn iter_decisions(&self) -> impl DoubleEndedIterator<Item = &Decision> {
        self.records.iter().filter_map(|record| match &record.entry {
            JournalEntry::Decision(decision) => Some(&**decision),
            _ => None,
        })
    }

    pub fn get_last_decision(&self) -> &Decision {
        self.iter_decisions().next_back().unwrap()
    }

    /// Lists every outcome that was recorded for `decision`, in order.
    pub fn list_outcomes(&self, decision: DecisionNumber) -> Vec<DecisionOutcome> {
        self.records
            .iter()
            .map(|record| &record.entry)
            .filter(|entry| entry.get_decision_number() == Some(decision))
            .filter_map(JournalEntry::get_outcome)
            .collect()
    }

    pub fn get_last_outcome(&self, decision: DecisionNumber) -> DecisionOutcome {
        self.list_outcomes(decision).pop().unwrap()
    }

    pub fn count_alerts(&self, expected_kind: AlertKind) -> usize {
        self.records
            .iter()
            .filter(|record| matches!(record.entry, JournalEntry::Alert { kind, .. } if kind == expected_kind))
            .count()
    }

    pub fn get_balance(&self, asset: AssetIndex) -> Decimal {
        self.chain.snapshot.assets[asset].balance.unwrap().to_decimal(self.session.mandate.assets[asset].decimals)
    }

    pub fn get_trade_nonce(&self) -> u32 {
        self.chain.snapshot.account.trade_nonce
    }

    /// Mines 12 blocks, and asserts that a protective exit for `reason` has sold all WETH.
    #[track_caller]
    pub fn assert_position_sold(&mut self, reason: ExitReason) {
        self.mine_blocks(12);
        assert_eq!(self.get_balance(WETH), dec!(0));
        assert_eq!(self.get_last_decision().input.origin, ProposalOrigin::ProtectiveExit(reason));
    }
}
