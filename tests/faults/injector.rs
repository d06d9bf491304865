//! Injects faults at seeded random points in the trades of a running agent.
//!
//! A round starts one trade, injects one fault, waits for the trade's outcome, and then requires a purchase to commit
//! without manual intervention. A round whose fault did not fire is not counted, and is repeated.

use std::{ops::Range, time::Duration};

use belay_core::{
    Amount, Seconds,
    local::WETH,
    proposal::{DecisionOutcome, Side},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rust_decimal::{Decimal, dec};
use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    audit::{AuditReport, TradeRequest, audit_fills, read_request_outcome},
    context::{MandateEdit, TestContext, build_weth_action},
    plan::{FaultCase, FaultKind, SubmissionRoute, TradeKind},
};
use crate::support::*;

const INSTRUCTION: &str = "trade $1,000,000";
const CAPITAL: Decimal = dec!(1_000_000);
/// Relaxes the limits that hundreds of alternating trades would reach.
const MANDATE_EDITS: [MandateEdit; 3] = [
    MandateEdit { old_text: r#"gas_budget = "0.0021 ETH""#, new_text: r#"gas_budget = "1 ETH""# },
    MandateEdit { old_text: "max_trades_per_hour = 60", new_text: "max_trades_per_hour = 1000" },
    MandateEdit { old_text: r#"reversal_window = "10m""#, new_text: r#"reversal_window = "0s""# },
];

const WETH_DECIMALS: u8 = 18;
/// 100 USDC. Each request adds its index, which makes its amount unique.
const BASE_PURCHASE_AMOUNT: Amount = Amount(100_000_000);
/// 0.01 WETH, a quarter of a purchase. Each request adds its index.
const BASE_SALE_AMOUNT: Amount = Amount(10_000_000_000_000_000);
const NORMAL_PRICE: Decimal = dec!(2500);
/// Every purchase sets this stop-loss.
const STOP_LOSS_PRICE: Decimal = dec!(2300);
const CRASH_PRICE: Decimal = dec!(2200);

/// The confirmation depth of the devnet.
const MAX_REORG_DEPTH: u64 = 2;
/// The time allowed for Anvil to finish a block that it has started.
const MAX_MINING_DURATION: Duration = Duration::from_millis(150);
/// The probability that a connection fault targets the submission, not another call.
const SUBMISSION_FAULT_PROBABILITY: f64 = 0.7;
/// The duration of a rate limit, a lag or a full disk.
const OUTAGE_MILLIS: Range<u64> = 100..400;
const MAX_ROUNDS_PER_CASE: u32 = 20;
const MAX_RECOVERY_ATTEMPTS: u64 = 20;
const RECOVERY_RETRY_DELAY: Duration = Duration::from_millis(150);
/// How long [`FaultInjector::drive_chain_until`] mines blocks before it also advances the chain's clock.
const MINING_PHASE_DURATION: Duration = Duration::from_millis(2_600);

/// The result of [`run_fault_injection`].
#[derive(Debug)]
pub struct InjectionReport {
    pub route: SubmissionRoute,
    /// The cases whose fault fired.
    pub fired_cases: Vec<FaultCase>,
    /// Rounds whose fault had no effect, such as a full disk during which the agent wrote nothing.
    pub unfired_round_count: usize,
    /// Rounds after which no purchase committed. The run stops after the first.
    pub recovery_failure_count: usize,
    pub audit: AuditReport,
}

/// Runs `cases` in order against one agent on a new devnet, and audits the result.
pub async fn run_fault_injection(route: SubmissionRoute, seed: u64, cases: &[FaultCase]) -> InjectionReport {
    let mut injector = FaultInjector::start(route, seed).await;
    let mut fired_cases = Vec::new();
    let mut unfired_round_count = 0;
    let mut recovery_failure_count = 0;
    let mut repeat_count = 0;
    while let Some(&case) = cases.get(fired_cases.len()) {
        assert!(repeat_count < MAX_ROUNDS_PER_CASE, "{case:?} did not fire in {repeat_count} rounds");
        injector.round_label = format!("seed {seed}, case {}, repeat {repeat_count}, {case:?}", fired_cases.len());
        if injector.run_faulted_trade(case, repeat_count).await {
            fired_cases.push(case);
            repeat_count = 0;
        } else {
            unfired_round_count += 1;
            repeat_count += 1;
        }
        if !injector.try_commit_purchase().await {
            eprintln!("no purchase committed after {}", injector.round_label);
            recovery_failure_count += 1;
            break;
        }
    }
    let audit = injector.settle_and_audit().await;
    InjectionReport { route, fired_cases, unfired_round_count, recovery_failure_count, audit }
}

/// A running agent whose file size limit can be lowered.
struct MonitoredAgent {
    process: ChildProcess,
    metrics: MetricsClient,
}

impl MonitoredAgent {
    async fn start(strategy: &TestStrategy) -> Self {
        // With SIGXFSZ ignored, a write beyond the file size limit fails, as on a full disk.
        let command = strategy.build_command_with_setup("trap '' XFSZ", &["run", "--metrics", "0"]);
        let mut process = ChildProcess::spawn(command);
        process.wait_for_line("the agent is running").await;
        let metrics = MetricsClient::from_agent(&mut process).await;
        Self { process, metrics }
    }

    /// `None` removes the limit.
    fn set_file_size_limit(&self, max_bytes: Option<u64>) {
        let pid = procfs::to_system_pid(self.process.get_pid());
        prlimit(Some(pid), Resource::Fsize, Rlimit { current: max_bytes, maximum: None }).unwrap();
    }

    async fn count_journal_failures(&self) -> u64 {
        self.metrics.sum_counter("stage_failures_total", r#"stage="journal""#).await
    }

    /// Returns whether a signer was running.
    fn kill_signer(&self) -> bool {
        let child_pids = procfs::list_child_pids(self.process.get_pid());
        // A child that has exited has an empty command line.
        let signer_pid = child_pids.into_iter().find(|&pid| procfs::has_text_in_file(pid, "cmdline", "signer"));
        if let Some(pid) = signer_pid {
            procfs::send_kill_signal(pid);
        }
        signer_pid.is_some()
    }
}

struct FaultInjector {
    agent: MonitoredAgent,
    /// `None` on the relay route.
    bundler_proxy: Option<FaultProxy>,
    context: TestContext,
    rng: StdRng,
    requests: Vec<TradeRequest>,
    /// Identifies the current round in request ids and failure messages.
    round_label: String,
}

impl FaultInjector {
    /// Starts the devnet and the agent, and opens a position for the first round to sell.
    async fn start(route: SubmissionRoute, seed: u64) -> Self {
        let has_bundler = route == SubmissionRoute::Bundler;
        // The devnet's Alto for EntryPoint v0.8 runs in safe mode. There it never drops an operation whose nonce the
        // relay has used, and bundles no later one, so one fallback would leave every other trade to the relay.
        let entry_point = if has_bundler { EntryPointVersion::V09 } else { EntryPointVersion::V08 };
        let options = DevnetOptions { has_bundler, entry_point, ..DevnetOptions::default() };
        let context = TestContext::start(options, INSTRUCTION, &MANDATE_EDITS).await;
        let bundler_proxy = if has_bundler { Some(context.start_bundler_proxy().await) } else { None };
        let mut injector = Self {
            agent: MonitoredAgent::start(&context.strategy).await,
            bundler_proxy,
            context,
            rng: StdRng::seed_from_u64(seed),
            requests: Vec::new(),
            round_label: "setup".into(),
        };
        injector.confirm_latest_block().await;
        assert!(injector.try_commit_purchase().await, "no purchase committed before the first fault");
        injector
    }

    /// Runs the trade of `case` to its outcome, and returns whether the fault fired.
    async fn run_faulted_trade(&mut self, case: FaultCase, repeat_count: u32) -> bool {
        self.arm_connection_fault(case.fault);
        let request_id = match case.trade {
            TradeKind::Purchase => Some(self.enqueue_proposal(Side::Buy)),
            TradeKind::Sale => Some(self.enqueue_proposal(Side::Sell)),
            TradeKind::ProtectiveExit => {
                self.trigger_stop_loss().await;
                None
            }
        };

        // The delay ranges from before the decision to after the fill. A fault that did not fire probably came after
        // the trade, so each repeat halves the range.
        let max_delay_millis = self.get_max_fault_delay_millis() >> repeat_count;
        sleep(Duration::from_millis(self.rng.random_range(0..=max_delay_millis))).await;
        let has_timed_fault_fired = self.inject_timed_fault(case.fault).await;

        match request_id {
            Some(request_id) => _ = self.wait_for_outcome(&request_id).await,
            None => self.wait_for_protective_exit(case.fault).await,
        }
        let has_proxy_fault_fired = self.clear_proxy_faults() > 0;
        has_timed_fault_fired || has_proxy_fault_fired
    }

    /// Arms `fault` if a particular call triggers it.
    fn arm_connection_fault(&mut self, fault: FaultKind) {
        let targets_submission = self.rng.random_bool(SUBMISSION_FAULT_PROBABILITY);
        let submission_method = if self.bundler_proxy.is_some() { SEND_USER_OPERATION } else { SEND_RAW_TRANSACTION };
        let method = if targets_submission { submission_method } else { ANY_METHOD };
        let proxy = self.get_submission_proxy();
        match fault {
            FaultKind::DroppedResponse => proxy.inject_fault_once(method, RpcFault::DropResponse),
            FaultKind::DroppedRequest => proxy.inject_fault_once(method, RpcFault::DropRequest),
            FaultKind::Duplication if targets_submission => proxy.inject_fault_once(method, RpcFault::Duplicate),
            FaultKind::Duplication => self.context.node_proxy.inject_fault(GET_LOGS, RpcFault::Duplicate),
            FaultKind::DroppedSubmission => proxy.inject_fault_once(submission_method, RpcFault::FakeSuccess),
            FaultKind::Timeout => proxy.inject_fault_once(submission_method, RpcFault::Delay(Duration::from_mins(1))),
            FaultKind::KillAgent
            | FaultKind::KillSigner
            | FaultKind::RateLimit
            | FaultKind::LaggingNode
            | FaultKind::Reorg
            | FaultKind::FullDisk => {}
        }
    }

    /// Injects `fault` if it starts at a point in time, and returns whether it fired.
    async fn inject_timed_fault(&mut self, fault: FaultKind) -> bool {
        let outage_duration = Duration::from_millis(self.rng.random_range(OUTAGE_MILLIS));
        match fault {
            FaultKind::KillAgent => {
                self.agent.process.kill_and_wait();
                self.agent = MonitoredAgent::start(&self.context.strategy).await;
                true
            }
            FaultKind::KillSigner => self.agent.kill_signer(),
            FaultKind::Reorg => self.inject_reorg().await,
            FaultKind::RateLimit => {
                self.get_submission_proxy().inject_fault(ANY_METHOD, RpcFault::RateLimit);
                sleep(outage_duration).await;
                self.clear_proxy_faults() > 0
            }
            FaultKind::LaggingNode => {
                self.context.node_proxy.inject_fault(ANY_METHOD, RpcFault::BlockLag(2));
                sleep(outage_duration).await;
                self.clear_proxy_faults() > 0
            }
            FaultKind::FullDisk => {
                let initial_failure_count = self.agent.count_journal_failures().await;
                self.agent.set_file_size_limit(Some(0));
                sleep(outage_duration).await;
                self.agent.set_file_size_limit(None);
                self.agent.count_journal_failures().await > initial_failure_count
            }
            FaultKind::DroppedResponse
            | FaultKind::DroppedRequest
            | FaultKind::Duplication
            | FaultKind::DroppedSubmission
            | FaultKind::Timeout => false,
        }
    }

    /// Returns whether the block that was the head has been replaced.
    async fn inject_reorg(&mut self) -> bool {
        let devnet = &self.context.devnet;
        // Anvil's logs and state diverge if it mines a block during a rollback.
        devnet.call_rpc("evm_setAutomine", json!([false])).await;
        sleep(MAX_MINING_DURATION).await;
        let old_head = devnet.call_rpc("eth_getBlockByNumber", json!(["latest", false])).await;
        self.context.reorg_chain(self.rng.random_range(1..=MAX_REORG_DEPTH)).await;
        devnet.call_rpc("evm_setAutomine", json!([true])).await;
        // Includes the transactions that arrived in the meantime.
        devnet.call_rpc("evm_mine", json!([])).await;
        let replacement = devnet.call_rpc("eth_getBlockByNumber", json!([old_head["number"], false])).await;
        replacement["hash"] != old_head["hash"]
    }

    /// Removes the faults of both proxies, and returns how many times they fired.
    fn clear_proxy_faults(&self) -> usize {
        let mut fired_count = 0;
        for proxy in self.bundler_proxy.iter().chain([&self.context.node_proxy]) {
            proxy.clear_faults();
            fired_count += proxy.take_fired_fault_count();
        }
        fired_count
    }

    fn get_submission_proxy(&self) -> &FaultProxy {
        self.bundler_proxy.as_ref().unwrap_or(&self.context.node_proxy)
    }

    /// Returns a duration that a trade without faults seldom exceeds.
    fn get_max_fault_delay_millis(&self) -> u64 {
        if self.bundler_proxy.is_some() { 500 } else { 200 }
    }

    /// Enqueues a proposal with a unique amount, and returns its request id.
    fn enqueue_proposal(&mut self, side: Side) -> String {
        let index = self.requests.len();
        let base_amount = if side == Side::Buy { BASE_PURCHASE_AMOUNT } else { BASE_SALE_AMOUNT };
        let amount_in = base_amount + Amount(index as u128);
        let size = match side {
            Side::Buy => format!("{} USDC", amount_in.to_decimal(USDC_DECIMALS)),
            Side::Sell => format!("{} WETH", amount_in.to_decimal(WETH_DECIMALS)),
        };
        let mut action = build_weth_action(side, &size);
        action.stop_loss = (side == Side::Buy).then_some(STOP_LOSS_PRICE);

        let request_id = format!("request {index} ({})", self.round_label);
        self.context.enqueue_proposal(&request_id, action);
        self.requests.push(TradeRequest { request_id: Some(request_id.clone()), side, amount_in });
        request_id
    }

    /// Moves the price below the stop-loss, which requests a sale of the whole position.
    async fn trigger_stop_loss(&mut self) {
        self.confirm_latest_block().await;
        let mut position = self.read_weth_balance().await;
        assert!(!position.is_zero(), "there is no position to exit in {}", self.round_label);
        position.rescale(WETH_DECIMALS.into());
        let amount_in = Amount(position.mantissa().unsigned_abs());
        self.requests.push(TradeRequest { request_id: None, side: Side::Sell, amount_in });
        self.context.devnet.market().set_price(CRASH_PRICE).await.unwrap();
    }

    /// Waits until the position is sold, and then restores the price.
    async fn wait_for_protective_exit(&self, fault: FaultKind) {
        let market = self.context.devnet.market();
        if fault == FaultKind::Reorg {
            // The reorg may have removed the price change.
            market.set_price(CRASH_PRICE).await.unwrap();
        }
        let description = format!("the protective exit of {}", self.round_label);
        self.drive_chain_until(&description, async || self.read_weth_balance().await.is_zero()).await;
        market.set_price(NORMAL_PRICE).await.unwrap();
        self.confirm_latest_block().await;
    }

    /// Waits until the proposal `request_id` is no longer queued or in flight, and returns its outcome.
    async fn wait_for_outcome(&self, request_id: &str) -> DecisionOutcome {
        let mut outcome = None;
        self.drive_chain_until(&format!("the outcome of {request_id}"), async || {
            outcome = read_request_outcome(&self.context, request_id);
            outcome.is_some_and(|outcome| !outcome.is_in_flight())
        })
        .await;
        outcome.unwrap()
    }

    /// Waits until `condition` holds. To shorten the agent's resubmission intervals and deadlines, it mines extra
    /// blocks once a trade is overdue, and later advances the chain's clock. It sends nothing to the agent.
    async fn drive_chain_until(&self, description: &str, mut condition: impl AsyncFnMut() -> bool) {
        let market = self.context.devnet.market();
        let overdue_at = Instant::now() + Duration::from_millis(2 * self.get_max_fault_delay_millis());
        wait_until(description, async || {
            if condition().await {
                return true;
            }
            if Instant::now() >= overdue_at + MINING_PHASE_DURATION {
                market.advance_time(Seconds(3)).await.unwrap();
            } else if Instant::now() >= overdue_at {
                market.mine_blocks(1).await.unwrap();
            }
            false
        })
        .await;
    }

    /// Proposes purchases until one commits, and returns whether one did. The agent correctly holds a purchase until it
    /// has observed the chain again, or until the deadline of a lost operation has passed.
    async fn try_commit_purchase(&mut self) -> bool {
        for attempt in 0..MAX_RECOVERY_ATTEMPTS {
            let request_id = self.enqueue_proposal(Side::Buy);
            if self.wait_for_outcome(&request_id).await.has_fill() {
                return true;
            }
            self.context.devnet.market().advance_time(Seconds(attempt * attempt)).await.unwrap();
            sleep(RECOVERY_RETRY_DELAY).await;
        }
        false
    }

    /// Mines enough blocks that no injected reorg can reach the current head.
    async fn confirm_latest_block(&self) {
        self.context.devnet.market().mine_blocks(MAX_REORG_DEPTH).await.unwrap();
    }

    async fn read_weth_balance(&self) -> Decimal {
        self.context.devnet.read_token_balance(WETH, self.context.strategy.read_account_address()).await
    }

    /// Advances the chain past every operation's deadline, so that nothing more can fill, and runs the audit.
    async fn settle_and_audit(&self) -> AuditReport {
        self.context.devnet.market().advance_time(Seconds(200)).await.unwrap();
        let is_settled = async || self.context.strategy.run_json_command(&["status"]).await["open"] == json!([]);
        self.drive_chain_until("every operation to settle", is_settled).await;
        audit_fills(&self.context, CAPITAL, &self.requests).await
    }
}

#[tokio::test]
async fn reports_fault_as_unfired_when_agent_is_unaffected() {
    let mut injector = FaultInjector::start(SubmissionRoute::Relay, 1).await;
    // A stopped agent sends no request and writes no record.
    injector.agent.process.send_signal(Signal::STOP);
    sleep(Duration::from_millis(200)).await;
    assert!(!injector.inject_timed_fault(FaultKind::RateLimit).await);
    injector.agent.process.send_signal(Signal::CONT);

    // An agent without a proposal submits nothing.
    injector.arm_connection_fault(FaultKind::DroppedSubmission);
    injector.confirm_latest_block().await;
    sleep(Duration::from_millis(200)).await;
    assert_eq!(injector.clear_proxy_faults(), 0);

    assert!(injector.agent.kill_signer());
    wait_until("the signer to exit", async || !injector.agent.kill_signer()).await;

    let case = FaultCase { fault: FaultKind::DroppedSubmission, trade: TradeKind::Purchase };
    assert!(injector.run_faulted_trade(case, 0).await);
}
