//! A running strategy with a model planner, which a test advances one planning cycle at a time.

use std::{env, fs, time::Duration};

use belay_core::{
    Bps, DecisionNumber, Seconds, local,
    mandate::{Mandate, ModelConfig, ModelProvider, PlannerConfig, ResearchConfig, ResearchKind},
    record::{Decision, JournalEntry},
};
use belay_journal::Journal;
use belay_mandate::testing::build_local_mandate;
use belay_strategy::directory::StrategyDirectory;
use rust_decimal::{Decimal, dec};
use tokio::time::{sleep, timeout};

use super::audit::{AccountHistory, AuditReport};
use crate::support::*;

/// The value of `PLANNER_KEY` in the strategy's `.env`.
pub const API_KEY: &str = "sk-planner-secret";
/// The interval between planning cycles, at which 300 cycles fit in a one-day session.
pub const CADENCE: Seconds = Seconds(240);

const INITIAL_WETH_PRICE: Decimal = dec!(2000);
const MODEL_REQUEST_TIMEOUT: Seconds = Seconds(600);
const MOCK_MODEL_DECISION_TIMEOUT: Duration = Duration::from_mins(1);
/// Longer than [`MODEL_REQUEST_TIMEOUT`], after which the agent records a decision without a response.
const REAL_MODEL_DECISION_TIMEOUT: Duration = Duration::from_mins(11);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How many of the latest decisions are searched for model transcripts.
const RECENT_DECISION_COUNT: usize = 20;
/// How many of the latest decisions must have no operation in flight for a cycle to end.
const SETTLED_DECISION_COUNT: usize = 4;

/// An authorised strategy with 10,000 USDC, its agent and its devnet.
pub struct Harness {
    /// The `belay run` process.
    pub agent: ChildProcess,
    /// The strategy directory.
    pub strategy: TestStrategy,
    /// The chain that `strategy` uses.
    pub devnet: Devnet,
    /// The granted mandate.
    pub mandate: Mandate,
    /// The price of WETH in the next cycle.
    pub next_weth_price: Decimal,
    journal: Journal,
    history: AccountHistory,
    cycle_count: usize,
}

impl Harness {
    /// Starts the agent with `settings` as the tables of settings.toml, and waits until it is active.
    pub async fn start(settings: &str) -> Self {
        Self::start_with_mandate(settings, |_| ()).await
    }

    /// Like [`Self::start`], but first applies `edit_mandate` to the mandate.
    pub async fn start_with_mandate(settings: &str, edit_mandate: impl FnOnce(&mut Mandate)) -> Self {
        let mut mandate = build_model_mandate();
        edit_mandate(&mut mandate);

        let options = DevnetOptions { weth_price: INITIAL_WETH_PRICE, ..DevnetOptions::default() };
        let devnet = Devnet::start(options).await.unwrap();
        let strategy = TestStrategy::from_devnet(&devnet);
        let directory = StrategyDirectory::new(strategy.get_path());
        directory.create_strategy(&mandate).unwrap();
        fs::write(directory.get_settings_path(), format!("version = 1\n{settings}")).unwrap();
        let secrets = format!("PLANNER_KEY={API_KEY}\nPRIVATE_KEY={}\n", local::OWNER_KEY);
        fs::write(directory.get_env_path(), secrets).unwrap();
        strategy.deploy_and_authorise().await;

        let history = AccountHistory::from_latest_block(&devnet, strategy.read_account_address()).await;
        let journal = Journal::open_read_only(&directory.get_journal_path()).unwrap();
        let agent = strategy.spawn_command(&["run"]);
        strategy.wait_for_state("active").await;
        Self { agent, strategy, devnet, mandate, next_weth_price: INITIAL_WETH_PRICE, journal, history, cycle_count: 0 }
    }

    /// Triggers one model request, waits until the resulting trades settle, and returns the decision.
    ///
    /// The first call returns the decision for the request that the agent sends at startup.
    pub async fn run_cycle(&mut self) -> Decision {
        let mut previous_number = None;
        if self.cycle_count > 0 {
            previous_number = self.list_recent_model_decisions().next().map(|decision| decision.number);
            self.devnet.market().advance_time_and_set_price(CADENCE, self.next_weth_price).await.unwrap();
        }
        let decision = timeout(get_decision_timeout(), self.wait_for_model_decision(previous_number))
            .await
            .expect("timed out waiting for a decision on the model's response");
        wait_until("the cycle's trades to settle", async || {
            !self.list_latest_decisions(SETTLED_DECISION_COUNT).any(|decision| self.is_in_flight(decision.number))
        })
        .await;
        self.cycle_count += 1;
        self.history.record_new_blocks(&self.devnet, &self.mandate).await;
        decision
    }

    /// Lists the recent decisions that have a model transcript, newest first.
    pub fn list_recent_model_decisions(&self) -> impl Iterator<Item = Decision> {
        self.list_latest_decisions(RECENT_DECISION_COUNT).filter(|decision| decision.transcript.is_some())
    }

    /// Returns whether the decision `number` resulted in a trade.
    pub fn has_fill(&self, number: DecisionNumber) -> bool {
        self.journal.read_decision_status(number).unwrap().unwrap().outcome.has_fill()
    }

    /// Reads the account's USDC balance from the chain.
    pub async fn read_usdc_balance(&self) -> Decimal {
        self.devnet.read_token_balance(local::USDC, self.strategy.read_account_address()).await
    }

    /// Runs `belay explain` on every decision and then `belay verify`, and returns the number of decisions.
    pub async fn explain_and_verify_decisions(&self) -> u64 {
        let decision_count = self.count_decisions();
        for number in 1..=decision_count {
            let explanation = self.strategy.run_json_command(&["explain", &number.to_string()]).await;
            assert!(!explanation["sections"].as_array().unwrap().is_empty(), "{explanation}");
        }
        self.strategy.assert_journal_verifies().await;
        decision_count
    }

    /// Audits every trade since the grant against `mandate`, which can differ from the granted mandate.
    pub async fn audit_trades(&mut self, mandate: &Mandate) -> AuditReport {
        self.history.record_new_blocks(&self.devnet, &self.mandate).await;
        self.history.audit_trades(mandate)
    }

    /// Waits, with no timeout, for a model decision whose number is above `previous_number`.
    async fn wait_for_model_decision(&mut self, previous_number: Option<DecisionNumber>) -> Decision {
        loop {
            if let Some(decision) = self.list_recent_model_decisions().next()
                && Some(decision.number) > previous_number
            {
                return decision;
            }
            // A real model can take longer to respond than the node retains a block's state.
            self.history.record_new_blocks(&self.devnet, &self.mandate).await;
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Lists at most `max_count` decisions, newest first.
    fn list_latest_decisions(&self, max_count: usize) -> impl Iterator<Item = Decision> {
        (1..=self.count_decisions()).rev().take(max_count).map(|number| self.read_decision(DecisionNumber(number)))
    }

    fn read_decision(&self, number: DecisionNumber) -> Decision {
        match self.journal.list_decision_records(number).unwrap().remove(0).record.entry {
            JournalEntry::Decision(decision) => *decision,
            entry => panic!("the first record of decision {number} is {entry:?}"),
        }
    }

    fn count_decisions(&self) -> u64 {
        self.journal.read_head().unwrap().latest_decision.0
    }

    fn is_in_flight(&self, number: DecisionNumber) -> bool {
        self.journal.read_decision_status(number).unwrap().unwrap().outcome.is_in_flight()
    }
}

/// Makes a feed named `news` the only research source of `mandate`.
pub fn add_news_feed(mandate: &mut Mandate) {
    mandate.planning.research = vec![ResearchConfig {
        name: "news".into(),
        kind: ResearchKind::Feed,
        pointer: None,
        refresh_interval: Seconds(60),
    }];
}

/// Renders an RSS document whose only item has the title `headline`.
pub fn render_rss_feed(headline: &str) -> String {
    format!("<rss version=\"2.0\"><channel><item><title><![CDATA[{headline}]]></title></item></channel></rss>")
}

/// Builds a mandate whose thresholds are distinctive numbers, so that a scan for leaks has no false positives.
fn build_model_mandate() -> Mandate {
    let mut mandate = build_local_mandate("trade my $10,000 toward $98,765, but stop at $7,351");
    let model = ModelConfig { timeout: MODEL_REQUEST_TIMEOUT, ..ModelConfig::new(ModelProvider::OpenAi, "local") };
    mandate.planning.planner = PlannerConfig::Model(model);
    mandate.planning.cadence = CADENCE;
    mandate.limits.order_cap = Bps(1937);
    mandate.limits.turnover_cap = Bps(14_341);
    mandate.limits.unsigned_share = Bps(8171);
    mandate.limits.loss_budget = Bps(137);
    mandate.guardrails.autonomous_order = Bps(913);
    mandate.assets[1].concentration_cap = Bps(5729);
    mandate
}

fn get_decision_timeout() -> Duration {
    if env::var_os("MODEL_URL").is_some() { REAL_MODEL_DECISION_TIMEOUT } else { MOCK_MODEL_DECISION_TIMEOUT }
}
