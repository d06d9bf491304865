//! Builders of realistic records, whose verdicts come from the real risk checks, and shared assertions.

use std::sync::Arc;

use alloy_primitives::{Address, B256};
use belay_core::{
    Amount, DecisionNumber, InvalidInputError, Seconds, Timestamp,
    account::{AccountState, SessionAction, Trade},
    lifecycle::StrategyState,
    local,
    mandate::{AutonomyLevel, GrantInputs},
    portfolio::Portfolio,
    proposal::{Citation, DecisionOutcome, Proposal, Side, StrategyAction, Verdict},
    quote::Quote,
    record::{Decision, Fill, JournalEntry, JournalRecord, OutcomeUpdate},
    request::{AgentCommand, AgentReply, AgentRequest},
    risk::{ProposalOrigin, RULES_VERSION, RiskCheckInput, RiskContext, RiskEvaluation, evaluate_risk},
    session::Session,
    snapshot::{AssetReading, Block, FeedRound, GasReading, SequencerReading, Snapshot},
};
use belay_mandate::testing::build_local_mandate;

use crate::{InboxReply, Journal};

pub const START_TIME: Timestamp = Timestamp(1_800_000_000);
pub const PAUSE_REQUEST: AgentRequest = AgentRequest::Command(AgentCommand::Pause);
/// One USDC in base units.
pub const ONE_USDC: u128 = 1_000_000;
const ONE_ETHER: u128 = 10u128.pow(18);
const WETH_PRICE_USD: u128 = 2_000;
const FEED_DECIMALS: u8 = 8;

/// A session whose account holds 10,000 USDC, with WETH at $2,000.
pub struct RecordFixture {
    pub session: Arc<Session>,
    snapshot: Arc<Snapshot>,
}

impl RecordFixture {
    pub fn new() -> Self {
        let mandate = build_local_mandate("trade my $10,000, but stop at $8,500");
        let equity = Amount(10_000 * ONE_USDC);
        let inputs = GrantInputs { equity, key: Address::repeat_byte(1), now: START_TIME, ..GrantInputs::default() };
        let (mut grant, thresholds) = mandate.build_grant(&inputs).unwrap();
        grant.number = 1;
        for asset in &mut grant.assets {
            asset.feed_decimals = FEED_DECIMALS;
        }
        let usdc = AssetReading { balance: Some(equity), round: Some(build_feed_round(1)), ..AssetReading::default() };
        let weth = AssetReading {
            balance: Some(Amount::ZERO),
            round: Some(build_feed_round(WETH_PRICE_USD)),
            pool_price: Some(Amount(WETH_PRICE_USD * ONE_USDC)),
            ..AssetReading::default()
        };
        let snapshot = Snapshot {
            block: Block { number: 100, hash: B256::repeat_byte(7), time: START_TIME },
            account: AccountState { grant: 1, thresholds, ..AccountState::default() },
            assets: vec![usdc, weth],
            sequencer: grant.sequencer.map(|_| SequencerReading { is_up: true, since: Timestamp(1) }),
            gas: GasReading {
                price: Amount(1_000_000),
                deposit: Amount(ONE_ETHER),
                relay_balance: Amount(ONE_ETHER),
                native_round: Some(build_feed_round(WETH_PRICE_USD)),
            },
        };
        Self { session: Arc::new(Session { mandate, grant }), snapshot: Arc::new(snapshot) }
    }

    pub fn build_session_record(&self) -> JournalRecord {
        let Session { mandate, grant } = self.session.as_ref().clone();
        build_record(JournalEntry::Session { mandate: Box::new(mandate), grant: Box::new(grant), author: local::OWNER })
    }

    pub fn build_decision(&self, number: u64, proposal: Proposal) -> Decision {
        let context = RiskContext {
            state: StrategyState::Active,
            state_reason: None,
            level: AutonomyLevel::Bounded,
            chain_outage: None,
            unreconciled_reason: None,
            exit_reason: None,
            escalation_blocker: None,
            hourly_trade_count: 0,
            median_trade_value: None,
            last_opposite_trade_at: None,
        };
        let input = RiskCheckInput {
            origin: ProposalOrigin::Planner,
            proposal,
            parent_decision: None,
            snapshot: Arc::clone(&self.snapshot),
            context,
            quote: None,
            review: None,
            signed_approval: None,
        };
        self.evaluate_input(DecisionNumber(number), input)
    }

    /// Runs the risk checks on `input`, with a quote at the feed price if they request one.
    pub fn evaluate_input(&self, number: DecisionNumber, mut input: RiskCheckInput) -> Decision {
        loop {
            match evaluate_risk(&self.session, &input) {
                RiskEvaluation::Complete(result) => {
                    let rules_version = Some(RULES_VERSION);
                    return Decision { number, input, result, transcript: None, planner_error: None, rules_version };
                }
                RiskEvaluation::NeedsQuote(order) => {
                    let amount_out = order.amount.mul_div(ONE_ETHER, WETH_PRICE_USD * ONE_USDC);
                    input.quote = Some(Ok(vec![Quote { route: 500, amount_in: order.amount, amount_out }]));
                }
                RiskEvaluation::NeedsReview => unreachable!("the mandate has no reviewer"),
            }
        }
    }

    /// Returns the record of `decision` and, if it admitted a trade, the records of the signature and the fill.
    pub fn build_execution_records(&self, decision: Decision) -> Vec<JournalRecord> {
        let number = decision.number;
        let admitted_trade = decision.result.trade.clone().filter(|_| decision.result.verdict == Verdict::Pass);
        let mut entries = vec![JournalEntry::Decision(Box::new(decision))];
        if let Some(trade) = admitted_trade {
            let update = self.build_committed_update(number, &trade);
            let action = Box::new(SessionAction::Trade(*trade));
            entries.push(JournalEntry::Signed { decision: Some(number), operation: B256::repeat_byte(8), action });
            entries.push(JournalEntry::OutcomeUpdate(Box::new(update)));
        }
        entries.into_iter().map(build_record).collect()
    }

    /// Evaluates `proposal` as decision `number`, and returns its execution records.
    pub fn build_proposal_records(&self, number: u64, proposal: Proposal) -> Vec<JournalRecord> {
        self.build_execution_records(self.build_decision(number, proposal))
    }

    fn build_committed_update(&self, decision: DecisionNumber, trade: &Trade) -> OutcomeUpdate {
        let portfolio = Portfolio::new(Arc::clone(&self.session), Arc::clone(&self.snapshot));
        let fill = Fill {
            block: 101,
            transaction: B256::repeat_byte(9),
            asset_in: portfolio.get_symbol(trade.asset_in),
            amount_in: portfolio.to_decimal(trade.asset_in, trade.max_amount_in),
            asset_out: portfolio.get_symbol(trade.asset_out),
            amount_out: portfolio.to_decimal(trade.asset_out, trade.min_amount_out),
            holdings_after: portfolio.to_holdings(),
        };
        OutcomeUpdate {
            decision,
            outcome: DecisionOutcome::Committed,
            detail: String::new(),
            is_correction: false,
            fill: Some(fill),
            gas_cost: Some(Amount(180_000_000_000)),
        }
    }
}

fn build_feed_round(price_usd: u128) -> FeedRound {
    FeedRound { answer: Amount(price_usd * 10u128.pow(FEED_DECIMALS.into())), updated_at: START_TIME - Seconds(5) }
}

pub fn build_record(entry: JournalEntry) -> JournalRecord {
    JournalRecord { time: START_TIME, state: StrategyState::Active, entry }
}

pub fn build_pause_record() -> JournalRecord {
    build_record(JournalEntry::Command(AgentCommand::Pause))
}

pub fn build_reply(id: &str, reply: AgentReply) -> InboxReply {
    InboxReply { id: id.to_owned(), reply }
}

pub fn build_buy_proposal(usdc_amount: u32) -> Proposal {
    let size = format!("{usdc_amount} USDC").parse().unwrap();
    let action = StrategyAction::new(Side::Buy, "WETH".parse().unwrap(), size, "WETH is below its target weight");
    let citations = vec![Citation { fact: "WETH.price".into(), value: WETH_PRICE_USD.into() }];
    Proposal { alternatives: vec!["wait for a better price".into()], ..Proposal::from_action(action, citations) }
}

/// Returns seven records: a session, a hold, a filled trade (records 3 to 5), a rejection and an escalation.
pub fn build_sample_records() -> Vec<JournalRecord> {
    let fixture = RecordFixture::new();
    let mut records = vec![fixture.build_session_record()];
    records.extend(fixture.build_proposal_records(1, Proposal::new_hold("nothing to do")));
    records.extend(fixture.build_proposal_records(2, build_buy_proposal(500)));
    records.extend(fixture.build_proposal_records(3, build_buy_proposal(5_000)));
    records.extend(fixture.build_proposal_records(4, build_buy_proposal(1_500)));
    records
}

pub fn create_journal(records: &[JournalRecord]) -> Journal {
    let journal = Journal::open_temporary().unwrap();
    journal.append_records(records).unwrap();
    journal
}

pub fn create_sample_journal() -> Journal {
    create_journal(&build_sample_records())
}

#[track_caller]
pub fn assert_error_contains<T>(result: eyre::Result<T>, expected_fragment: &str) {
    let message = format!("{:#}", result.err().expect("expected an error"));
    assert!(message.contains(expected_fragment), "expected `{expected_fragment}` in: {message}");
}

/// Also requires an [`InvalidInputError`], which determines the exit code of `belay`.
#[track_caller]
pub fn assert_invalid_input<T>(result: eyre::Result<T>, expected_fragment: &str) {
    let error = result.err().expect("expected an error");
    assert!(error.chain().any(|cause| cause.is::<InvalidInputError>()), "expected an InvalidInputError: {error:#}");
    assert_error_contains::<T>(Err(error), expected_fragment);
}
