//! Compares the fills on the chain with the trades that a test requested.
//!
//! Each request has a unique input amount, and a fill is attributed by that amount alone. The attribution therefore
//! trusts neither the journal nor the decision id in the event, and detects one request that became two decisions.

use std::collections::BTreeSet;

use alloy::{primitives::B256, rpc::types::Log};
use belay_core::{
    Amount, DecisionId,
    account::abi::decode_account_event,
    chain_log::ChainEvent,
    local::USDC,
    proposal::{DecisionOutcome, Side},
    request::AgentReply,
};
use belay_journal::Journal;
use rust_decimal::Decimal;
use serde_json::json;

use super::context::TestContext;
use crate::support::*;

/// A trade of WETH that a test asked for. It may fill at most once.
pub struct TradeRequest {
    /// The id of the proposal in the inbox, or `None` for a protective exit, which the price requests.
    pub request_id: Option<String>,
    pub side: Side,
    /// In the smallest unit of USDC for a purchase, and of WETH for a sale.
    pub amount_in: Amount,
}

/// How many times each invariant was violated.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ViolationCounts {
    /// Fills of a request after its first.
    pub double_fills: usize,
    /// Fills that match no request.
    pub unrequested_fills: usize,
    /// Fills whose decision is not recorded as filled in the journal.
    pub unrecorded_fills: usize,
    /// Requests without a fill that are protective exits, or that the journal records as filled.
    pub missing_fills: usize,
    /// 1 if the USDC balance differs from the capital plus the net proceeds of the requested fills.
    pub balance_mismatches: usize,
    /// 1 if `belay verify` fails.
    pub verify_failures: usize,
}

/// The result of [`audit_fills`].
#[derive(Debug)]
pub struct AuditReport {
    pub fill_count: usize,
    /// Fills in transactions that the relay did not send.
    pub bundled_fill_count: usize,
    pub violations: ViolationCounts,
}

/// A `Traded` event of the account.
struct ChainFill {
    transaction_hash: B256,
    decision_id: DecisionId,
    amount_in: Amount,
    amount_out: Amount,
}

/// Audits the account of `context`, which started with `capital` USDC. No operation may be in flight.
pub async fn audit_fills(context: &TestContext, capital: Decimal, requests: &[TradeRequest]) -> AuditReport {
    let requested_amounts: BTreeSet<Amount> = requests.iter().map(|request| request.amount_in).collect();
    assert_eq!(requested_amounts.len(), requests.len(), "two requests have the same amount_in");
    let fills = fetch_fills(context).await;

    let mut violations = ViolationCounts::default();
    let mut expected_balance = capital;
    for request in requests {
        let own_fills: Vec<_> = fills.iter().filter(|fill| fill.amount_in == request.amount_in).collect();
        violations.double_fills += own_fills.len().saturating_sub(1);
        violations.missing_fills += usize::from(own_fills.is_empty() && is_fill_required(context, request));
        for fill in own_fills {
            match request.side {
                Side::Buy => expected_balance -= fill.amount_in.to_decimal(USDC_DECIMALS),
                Side::Sell => expected_balance += fill.amount_out.to_decimal(USDC_DECIMALS),
            }
        }
    }
    violations.unrequested_fills = fills.iter().filter(|fill| !requested_amounts.contains(&fill.amount_in)).count();
    violations.unrecorded_fills = fills.iter().filter(|fill| !is_recorded(&context.journal, fill)).count();

    let balance = context.devnet.read_token_balance(USDC, context.strategy.read_account_address()).await;
    violations.balance_mismatches = usize::from(balance != expected_balance);

    let verify_output = context.strategy.run_command(&["verify"]).await;
    if verify_output.exit_code != Some(0) {
        eprint!("{}{}", verify_output.stdout, verify_output.stderr);
        violations.verify_failures = 1;
    }

    let bundled_fill_count = count_bundled_fills(context, &fills).await;
    AuditReport { fill_count: fills.len(), bundled_fill_count, violations }
}

/// Returns the outcome of the proposal `request_id`, or `None` while it is queued. A proposal that the agent rejected
/// without a decision, as it does during an outage, is `NotSubmitted`.
pub fn read_request_outcome(context: &TestContext, request_id: &str) -> Option<DecisionOutcome> {
    match context.journal.read_reply(request_id).unwrap()? {
        AgentReply::Decided(number) => Some(context.read_decision_status(number).outcome),
        AgentReply::Rejected(_) => Some(DecisionOutcome::NotSubmitted),
        AgentReply::Done => panic!("proposal `{request_id}` received the reply to a command"),
    }
}

async fn fetch_fills(context: &TestContext) -> Vec<ChainFill> {
    let filter = json!([{ "address": context.strategy.read_account_address(), "fromBlock": "0x0" }]);
    let logs: Vec<Log> = context.devnet.rpc().call_method(GET_LOGS, filter).await.unwrap();
    let mut fills = Vec::new();
    for log in logs {
        let event = decode_account_event(log.topics(), &log.data().data);
        if let Some(ChainEvent::Traded { decision, amount_in, amount_out, .. }) = event {
            let transaction_hash = log.transaction_hash.unwrap();
            fills.push(ChainFill { transaction_hash, decision_id: decision, amount_in, amount_out });
        }
    }
    assert_eq!(fills.len(), context.read_trade_nonce().await as usize, "the Traded events miss a trade");
    fills
}

fn is_fill_required(context: &TestContext, request: &TradeRequest) -> bool {
    match &request.request_id {
        Some(request_id) => read_request_outcome(context, request_id).unwrap().has_fill(),
        None => true,
    }
}

fn is_recorded(journal: &Journal, fill: &ChainFill) -> bool {
    let Some(number) = journal.find_decision_number(fill.decision_id).unwrap() else { return false };
    journal.read_decision_status(number).unwrap().unwrap().outcome.has_fill()
}

async fn count_bundled_fills(context: &TestContext, fills: &[ChainFill]) -> usize {
    let relay = context.strategy.read_relay_address();
    let mut bundled_fill_count = 0;
    for fill in fills {
        let receipt = context.devnet.rpc().wait_for_receipt(fill.transaction_hash).await.unwrap();
        bundled_fill_count += usize::from(receipt.from != relay);
    }
    bundled_fill_count
}

/// Each test causes a real violation on a devnet, and asserts that the audit reports it.
mod tests {
    use rust_decimal::dec;

    use super::*;

    const CAPITAL: Decimal = dec!(10_000);

    fn build_purchase_request(request_id: &str) -> TradeRequest {
        TradeRequest { request_id: Some(request_id.into()), side: Side::Buy, amount_in: Amount(100_000_000) }
    }

    async fn commit_purchase(context: &TestContext, request_id: &str) {
        context.enqueue_purchase(request_id);
        context.wait_until_outcome(request_id, DecisionOutcome::Committed).await;
    }

    #[tokio::test]
    async fn detects_request_filled_under_two_decisions() {
        let context = TestContext::start_on_demand().await;
        let _agent = context.strategy.start_agent().await;
        let requests = [build_purchase_request("purchase")];
        commit_purchase(&context, "purchase").await;
        assert_eq!(audit_fills(&context, CAPITAL, &requests).await.violations, ViolationCounts::default());

        // A second id bypasses the inbox's deduplication.
        commit_purchase(&context, "the same purchase").await;
        let report = audit_fills(&context, CAPITAL, &requests).await;
        assert_eq!(report.violations, ViolationCounts { double_fills: 1, ..ViolationCounts::default() });
        assert_eq!(report.fill_count, 2);
        assert_eq!(report.bundled_fill_count, 0);
    }

    #[tokio::test]
    async fn detects_unrequested_fill_and_missing_exit() {
        let context = TestContext::start_on_demand().await;
        let _agent = context.strategy.start_agent().await;
        commit_purchase(&context, "purchase").await;
        let exit_request = TradeRequest { request_id: None, side: Side::Sell, amount_in: Amount(1) };
        assert_eq!(
            audit_fills(&context, CAPITAL, &[exit_request]).await.violations,
            ViolationCounts { unrequested_fills: 1, missing_fills: 1, balance_mismatches: 1, ..Default::default() }
        );
    }

    #[tokio::test]
    async fn detects_fill_that_journal_lacks() {
        let context = TestContext::start_on_demand().await;
        let agent = context.strategy.start_agent().await;
        let mempool = MempoolController::pause_mining(&context.devnet).await;
        context.enqueue_purchase("purchase");
        mempool.wait_for_new_transaction(None).await;
        agent.stop_with_signal(Signal::KILL).await;
        context.devnet.market().mine_blocks(1).await.unwrap();
        let report = audit_fills(&context, CAPITAL, &[build_purchase_request("purchase")]).await;
        assert_eq!(report.violations.unrecorded_fills, 1);
    }

    #[tokio::test]
    async fn detects_recorded_fill_that_chain_lacks() {
        let context = TestContext::start_on_demand().await;
        let agent = context.strategy.start_agent().await;
        commit_purchase(&context, "purchase").await;
        context.devnet.market().mine_blocks(5).await.unwrap();
        agent.stop_with_signal(Signal::KILL).await;
        context.reorg_chain(6).await;
        assert_eq!(
            audit_fills(&context, CAPITAL, &[build_purchase_request("purchase")]).await.violations,
            ViolationCounts { missing_fills: 1, verify_failures: 1, ..ViolationCounts::default() }
        );
    }
}
