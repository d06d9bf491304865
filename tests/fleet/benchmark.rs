//! The memory and CPU time of a fleet's agent and signer, on one devnet with 2 s blocks. It needs Linux's `/proc`.

use std::{
    env, fs,
    time::{Duration, Instant},
};

use belay_core::{Seconds, local::USDC};
use reqwest::StatusCode;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::arguments::build_fleet_arguments;
use crate::support::{
    measurements::{build_measurement, to_json_number, write_report},
    *,
};

const BLOCK_TIME: Seconds = Seconds(2);
const MEASURED_BLOCK_COUNT: u64 = 30;
/// The unit of the CPU times in `/proc/PID/stat`.
const MILLIS_PER_CLOCK_TICK: u64 = 10;

/// The cumulative counters of a running fleet, and its current memory.
struct FleetSample {
    observed_block_count: u64,
    missed_block_count: u64,
    block_number: u64,
    /// Pages that the agent and the signer share count twice.
    resident_bytes: u64,
    cpu_millis: u64,
}

impl FleetSample {
    async fn read(devnet: &Devnet, agent: &ChildProcess, metrics: &MetricsClient) -> Self {
        let mut pids = procfs::list_child_pids(agent.get_pid());
        pids.push(agent.get_pid());
        Self {
            observed_block_count: metrics.sum_counter("blocks_observed_total", "").await,
            missed_block_count: metrics.sum_counter("blocks_missed_total", "").await,
            block_number: devnet.rpc().fetch_block_number().await.unwrap(),
            resident_bytes: pids.iter().map(|&pid| procfs::read_memory_bytes(pid, "VmRSS").unwrap()).sum(),
            cpu_millis: pids.iter().map(|&pid| read_cpu_millis(pid)).sum(),
        }
    }
}

/// The result of one `belay run`.
struct FleetRun {
    strategy_count: usize,
    start: FleetSample,
    end: FleetSample,
    /// The blocks by which the strategies trail the chain at the end, beyond the one in progress. A strategy that has
    /// stopped observing does not count them as missed.
    unobserved_block_count: u64,
    trade_count: u64,
}

impl FleetRun {
    fn count_blocks(&self) -> u64 {
        self.end.block_number - self.start.block_number
    }

    fn compute_cpu_millis_per_strategy_block(&self) -> Decimal {
        let cpu_millis = Decimal::from(self.end.cpu_millis - self.start.cpu_millis);
        cpu_millis / Decimal::from(self.strategy_count) / Decimal::from(self.count_blocks())
    }

    fn build_measurements(&self, name_suffix: &str) -> Vec<Value> {
        let Self { strategy_count, start, end, .. } = self;
        let strategy_count = Decimal::from(*strategy_count);
        let megabytes = Decimal::from(end.resident_bytes) / dec!(1_000_000);
        let missed_block_count = end.missed_block_count - start.missed_block_count + self.unobserved_block_count;
        let build_row = |name, value, unit| build_rounded_measurement(&format!("{name}{name_suffix}"), value, unit);
        vec![
            build_row("strategies", strategy_count, "count"),
            build_row("blocks", self.count_blocks().into(), "count"),
            build_row("blocks_observed", (end.observed_block_count - start.observed_block_count).into(), "count"),
            build_row("missed_blocks", missed_block_count.into(), "count"),
            build_row("missed_blocks_while_all_start_and_trade", start.missed_block_count.into(), "count"),
            build_row("trades", self.trade_count.into(), "count"),
            build_row("memory", megabytes, "MB"),
            build_row("memory_per_strategy", megabytes / strategy_count, "MB"),
            build_row("cpu_per_strategy_per_block", self.compute_cpu_millis_per_strategy_block(), "ms"),
        ]
    }
}

/// Returns the user and system CPU time of `pid`.
fn read_cpu_millis(pid: u32) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    // `utime` and `stime` are the 12th and 13th fields after the command name, which ends with a parenthesis.
    let tick_counts = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
    tick_counts.map(|ticks| ticks.parse::<u64>().unwrap() * MILLIS_PER_CLOCK_TICK).sum()
}

fn build_rounded_measurement(name: &str, value: Decimal, unit: &str) -> Value {
    build_measurement(name, to_json_number(value.round_dp(2).normalize()), unit)
}

/// Waits until each strategy holds its target weight, then measures `MEASURED_BLOCK_COUNT` blocks with a moving price.
async fn run_fleet(devnet: &Devnet, fleet: &[TestStrategy]) -> FleetRun {
    let mut agent = fleet[0].spawn_command(&build_fleet_arguments(&["run", "--metrics", "0"], fleet));
    let metrics = MetricsClient::from_agent(&mut agent).await;
    wait_until("every strategy to be healthy", async || metrics.fetch_health_status().await == StatusCode::OK).await;
    for strategy in fleet {
        let account = strategy.read_account_address();
        wait_until("the target weight", async || devnet.read_token_balance(USDC, account).await < dec!(520)).await;
    }

    let start = FleetSample::read(devnet, &agent, &metrics).await;
    for index in 0..MEASURED_BLOCK_COUNT {
        let block_interval = sleep(Duration::from_secs(BLOCK_TIME.0));
        devnet.market().set_price(dec!(2500) + Decimal::from(index % 5)).await.unwrap();
        block_interval.await;
        if devnet.rpc().fetch_block_number().await.unwrap() >= start.block_number + MEASURED_BLOCK_COUNT {
            break;
        }
    }
    let end = FleetSample::read(devnet, &agent, &metrics).await;
    assert!(end.observed_block_count > start.observed_block_count, "the fleet observed no block");

    let health = metrics.fetch_health_report().await;
    assert_eq!(metrics.fetch_health_status().await, StatusCode::OK, "{health}");
    let mut unobserved_block_count = 0;
    for strategy_health in health["strategies"].as_object().unwrap().values() {
        unobserved_block_count += end.block_number.saturating_sub(strategy_health["block"].as_u64().unwrap() + 1);
    }
    let trade_count = metrics.sum_counter("outcomes_total", "committed").await;
    agent.stop_with_signal(Signal::TERM).await.assert_success();
    FleetRun { strategy_count: fleet.len(), start, end, unobserved_block_count, trade_count }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark; `scripts/bench fleet` runs it"]
async fn measure_fleet_cost() {
    let strategy_count: usize = env::var("STRATEGIES").unwrap().parse().unwrap();
    let options = DevnetOptions { mining: MiningMode::Interval(BLOCK_TIME), ..DevnetOptions::default() };
    let devnet = Devnet::start(options).await.unwrap();
    // The setup transactions need not wait for a block.
    devnet.call_rpc("evm_setAutomine", json!([true])).await;
    let mut fleet = Vec::new();
    for _ in 0..strategy_count {
        fleet.push(TestStrategy::create_authorised(&devnet, &["trade $1,000"]).await);
    }
    devnet.call_rpc("evm_setAutomine", json!([false])).await;

    let full_run = run_fleet(&devnet, &fleet).await;
    let small_count = (strategy_count / 10).max(2);
    let small_run = run_fleet(&devnet, &fleet[..small_count]).await;
    let mut measurements = full_run.build_measurements("");
    measurements.extend(small_run.build_measurements(&format!("_at_{small_count}")));
    let cpu_ratio =
        full_run.compute_cpu_millis_per_strategy_block() / small_run.compute_cpu_millis_per_strategy_block();
    measurements.push(build_rounded_measurement(
        &format!("cpu_per_strategy_against_{small_count}"),
        cpu_ratio,
        "ratio",
    ));

    let started_at = Instant::now();
    fleet[0].run_json_command(&build_fleet_arguments(&["revoke"], &fleet)).await;
    let revoke_seconds = Decimal::from(started_at.elapsed().as_millis()) / dec!(1000);
    measurements.push(build_rounded_measurement("revoke_all", revoke_seconds, "s"));
    write_report(&measurements);
    for strategy in &fleet {
        assert!(devnet.read_account_state(strategy.read_account_address()).await.revoked);
    }
}
