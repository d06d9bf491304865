//! The fixture of the fault tests.

use std::fs;

use belay_core::{
    DecisionNumber,
    local::USDC,
    proposal::{Citation, DecisionOutcome, Proposal, Side, StrategyAction},
    record::{JournalEntry, OutcomeUpdate},
    request::{AgentReply, AgentRequest},
};
use belay_devnet::MarketController;
use belay_journal::{DecisionStatus, Journal};
use rust_decimal::{Decimal, dec};
use serde_json::json;

use crate::support::*;

/// A replacement of text in `mandate.toml`.
pub struct MandateEdit {
    pub old_text: &'static str,
    pub new_text: &'static str,
}

/// An authorised manual strategy whose commands reach the node through `node_proxy`.
pub struct TestContext {
    pub devnet: Devnet,
    pub node_proxy: FaultProxy,
    pub strategy: TestStrategy,
    pub journal: Journal,
}

impl TestContext {
    /// Authorises the mandate of `instruction`, with the EntryPoint of `options` and with `edits` applied.
    pub async fn start(options: DevnetOptions, instruction: &str, edits: &[MandateEdit]) -> Self {
        let network_section = format!("[network]\nentry_point = '{}'", options.entry_point.to_address());
        let devnet = Devnet::start(options).await.unwrap();
        let mut strategy = TestStrategy::from_devnet(&devnet);
        strategy.run_json_command(&["init", instruction, "--planner", "manual"]).await;
        strategy.replace_in_file("mandate.toml", "[network]", &network_section);
        for edit in edits {
            strategy.replace_in_file("mandate.toml", edit.old_text, edit.new_text);
        }
        strategy.deploy_and_authorise().await;
        let node_proxy = FaultProxy::start(devnet.rpc_url()).await;
        strategy.rpc_url = node_proxy.url().into();
        let journal = strategy.open_journal();
        Self { devnet, node_proxy, strategy, journal }
    }

    /// Uses [`DEFAULT_INSTRUCTION`], on a devnet that mines only for a transaction or on request.
    pub async fn start_on_demand() -> Self {
        Self::start(build_on_demand_options(), DEFAULT_INSTRUCTION, &[]).await
    }

    /// Starts a proxy of the devnet's bundler, and configures the strategy to submit through it.
    pub async fn start_bundler_proxy(&self) -> FaultProxy {
        let proxy = FaultProxy::start(self.devnet.bundler_url().unwrap()).await;
        fs::write(self.strategy.get_path().join(".env"), format!("BELAY_BUNDLER_URL={}\n", proxy.url())).unwrap();
        proxy
    }

    /// Enqueues a proposal of `action`, as `belay propose` does, without waiting for the reply.
    pub fn enqueue_proposal(&self, request_id: &str, action: StrategyAction) {
        let citation = Citation { fact: "USDC.price".into(), value: Decimal::ONE };
        let request = AgentRequest::Propose { identity: None, proposal: Proposal::from_action(action, vec![citation]) };
        assert!(self.journal.enqueue_request(request_id, &request).unwrap(), "request id `{request_id}` is in use");
    }

    /// Enqueues a proposal to buy WETH for 100 USDC.
    pub fn enqueue_purchase(&self, request_id: &str) {
        self.enqueue_proposal(request_id, build_weth_action(Side::Buy, "100 USDC"));
    }

    /// Returns the decision that `request_id` became, or `None` while it is queued. Panics on any other reply.
    pub fn read_decision(&self, request_id: &str) -> Option<DecisionStatus> {
        match self.journal.read_reply(request_id).unwrap()? {
            AgentReply::Decided(number) => Some(self.read_decision_status(number)),
            reply => panic!("request `{request_id}` did not become a decision: {reply:?}"),
        }
    }

    pub fn read_decision_status(&self, number: DecisionNumber) -> DecisionStatus {
        self.journal.read_decision_status(number).unwrap().unwrap()
    }

    pub async fn wait_until_outcome(&self, request_id: &str, outcome: DecisionOutcome) {
        let description = format!("request `{request_id}` to be {outcome}");
        wait_until(&description, async || self.has_outcome(request_id, outcome)).await;
    }

    pub async fn mine_until_outcome(&self, request_id: &str, outcome: DecisionOutcome) {
        let description = format!("request `{request_id}` to be {outcome}");
        mine_until(self.devnet.market(), &description, || self.has_outcome(request_id, outcome)).await;
    }

    fn has_outcome(&self, request_id: &str, outcome: DecisionOutcome) -> bool {
        self.read_decision(request_id).is_some_and(|decision| decision.outcome == outcome)
    }

    /// Mines `block_count` blocks without advancing the chain's clock.
    pub async fn mine_empty_blocks(&self, block_count: u64) {
        /// Small enough that a busy machine responds within the request timeout.
        const BATCH_SIZE: u64 = 100;
        assert!(block_count.is_multiple_of(BATCH_SIZE), "block_count {block_count} is not a multiple of {BATCH_SIZE}");
        for _ in 0..block_count / BATCH_SIZE {
            self.devnet.call_rpc("anvil_mine", json!([BATCH_SIZE, 0])).await;
        }
    }

    /// Replaces the latest `depth` blocks with empty ones.
    pub async fn reorg_chain(&self, depth: u64) {
        self.devnet.call_rpc("anvil_reorg", json!([depth, []])).await;
    }

    pub fn list_outcome_updates(&self, number: DecisionNumber) -> Vec<OutcomeUpdate> {
        let mut updates = Vec::new();
        for stored in self.journal.list_decision_records(number).unwrap() {
            if let JournalEntry::OutcomeUpdate(update) = stored.record.entry {
                updates.push(*update);
            }
        }
        updates
    }

    /// Returns how many operations were signed for decision `number`.
    pub fn count_signatures(&self, number: DecisionNumber) -> usize {
        let records = self.journal.list_decision_records(number).unwrap();
        records.iter().filter(|stored| matches!(stored.record.entry, JournalEntry::Signed { .. })).count()
    }

    pub async fn read_trade_nonce(&self) -> u32 {
        self.devnet.read_account_state(self.strategy.read_account_address()).await.trade_nonce
    }

    /// Asserts that the trade nonce and the USDC balance show `expected_count` fills of [`Self::enqueue_purchase`],
    /// and that the journal verifies.
    pub async fn assert_purchase_count(&self, expected_count: u32) {
        assert_eq!(self.read_trade_nonce().await, expected_count);
        let balance = self.devnet.read_token_balance(USDC, self.strategy.read_account_address()).await;
        assert_eq!(balance, dec!(10_000) - dec!(100) * Decimal::from(expected_count));
        self.strategy.assert_journal_verifies().await;
    }
}

/// Builds an action that buys or sells WETH of `size`, such as `100 USDC`.
pub fn build_weth_action(side: Side, size: &str) -> StrategyAction {
    StrategyAction::new(side, "WETH".parse().unwrap(), size.parse().unwrap(), "a test")
}

/// Mines one block at a time until `condition` holds. Panics if mining fails.
async fn mine_until(market: &MarketController, description: &str, condition: impl Fn() -> bool) {
    wait_until(description, async || {
        let is_met = condition();
        if !is_met {
            market.mine_blocks(1).await.expect("cannot mine a block");
        }
        is_met
    })
    .await;
}

#[tokio::test]
#[should_panic(expected = "cannot mine a block")]
async fn fails_wait_on_mining_error() {
    let devnet = start_on_demand_devnet().await;
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    let market = MarketController::connect(proxy.url().as_str()).await.unwrap();
    proxy.inject_fault("anvil_mine", RpcFault::ErrorResponse(-32_000, "mining is disabled".into()));
    mine_until(&market, "a condition that never holds", || false).await;
}
