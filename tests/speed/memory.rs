//! The resident memory of a running agent over 100,000 blocks.

use belay_core::Seconds;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use super::timing::to_megabytes;
use crate::support::{
    measurements::{build_measurement, write_report},
    *,
};

const BLOCK_COUNT: u64 = 100_000;
const BLOCKS_PER_SAMPLE: u64 = BLOCK_COUNT / 5;
/// Anvil mines faster than the agent polls, so blocks are mined in batches, each with a new price.
const BLOCKS_PER_BATCH: u64 = 50;
const BATCH_COUNT: u64 = BLOCK_COUNT / BLOCKS_PER_BATCH;

/// One observation for every two batches. docs/benchmarks.md reports more than three for each batch.
const MIN_OBSERVATION_COUNT: u64 = BATCH_COUNT / 2;
/// The limit on growth after the first sample, about 60 bytes a block. docs/benchmarks.md reports 2 MB.
const MAX_GROWTH_BYTES: u64 = 5_000_000;

struct MemoryRun {
    /// The resident memory after each `BLOCKS_PER_SAMPLE` blocks.
    resident_byte_samples: Vec<u64>,
    observation_count: u64,
    decision_count: u64,
    trade_count: u32,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum MemoryRunError {
    #[error("the agent observed {observation_count} blocks, fewer than {MIN_OBSERVATION_COUNT}")]
    TooFewObservations { observation_count: u64 },
    #[error("the agent made no trade")]
    NoTrades,
    #[error("resident memory grew by {growth_bytes} bytes, more than {MAX_GROWTH_BYTES}")]
    ExcessiveGrowth { growth_bytes: u64 },
}

impl MemoryRun {
    /// Checks that the agent did its work, and that its memory stayed bounded.
    fn check_limits(&self) -> Result<(), MemoryRunError> {
        if self.observation_count < MIN_OBSERVATION_COUNT {
            return Err(MemoryRunError::TooFewObservations { observation_count: self.observation_count });
        }
        if self.trade_count == 0 {
            return Err(MemoryRunError::NoTrades);
        }
        let growth_bytes = self.resident_byte_samples.iter().max().unwrap() - self.resident_byte_samples[0];
        if growth_bytes > MAX_GROWTH_BYTES {
            return Err(MemoryRunError::ExcessiveGrowth { growth_bytes });
        }
        Ok(())
    }

    fn build_measurements(&self) -> Vec<Value> {
        let mut measurements = Vec::new();
        for (sample_number, &resident_bytes) in (1..).zip(&self.resident_byte_samples) {
            let name = format!("agent_mb_after_{}_blocks", sample_number * BLOCKS_PER_SAMPLE);
            measurements.push(build_measurement(&name, to_megabytes(resident_bytes), "MB"));
        }
        measurements.push(build_measurement("observations", self.observation_count, "count"));
        measurements.push(build_measurement("decisions", self.decision_count, "count"));
        measurements.push(build_measurement("trades", self.trade_count, "count"));
        measurements
    }
}

/// Returns a triangle wave between 2,200 and 2,800 dollars, with a period of 400 batches.
fn compute_batch_price(batch_number: u64) -> Decimal {
    dec!(2200) + dec!(3) * Decimal::from((batch_number % 400).abs_diff(200))
}

#[tokio::test]
#[ignore = "a benchmark; `scripts/bench memory` runs it"]
async fn measure_memory_growth() {
    let devnet = start_on_demand_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, &[DEFAULT_INSTRUCTION]).await;
    let mut agent = strategy.spawn_command(&["run", "--metrics", "0"]);
    let metrics = MetricsClient::from_agent(&mut agent).await;
    let mut resident_byte_samples = Vec::new();
    for batch_number in 1..=BATCH_COUNT {
        devnet.market().advance_time_and_set_price(Seconds(30), compute_batch_price(batch_number)).await.unwrap();
        devnet.call_rpc("anvil_mine", json!([BLOCKS_PER_BATCH - 1, 0])).await;
        if (batch_number * BLOCKS_PER_BATCH).is_multiple_of(BLOCKS_PER_SAMPLE) {
            resident_byte_samples.push(procfs::read_memory_bytes(agent.get_pid(), "VmRSS").unwrap());
        }
    }

    let run = MemoryRun {
        resident_byte_samples,
        observation_count: metrics.sum_counter("blocks_observed_total", "").await,
        decision_count: strategy.open_journal().read_head().unwrap().latest_decision.0,
        trade_count: devnet.read_account_state(strategy.read_account_address()).await.trade_nonce,
    };
    write_report(&run.build_measurements());
    run.check_limits().unwrap_or_else(|error| panic!("{error}"));

    // An agent that stopped observing partway would also stop growing.
    let head = devnet.rpc().fetch_block_number().await.unwrap();
    wait_until("the agent to observe the last block", async || {
        let health = metrics.fetch_health_report().await;
        let strategy_health = health["strategies"].as_object().unwrap().values().next().unwrap();
        strategy_health["block"].as_u64().unwrap() >= head
    })
    .await;
}

#[test]
fn rejects_run_that_is_idle_or_leaks() {
    let build_valid_run = || MemoryRun {
        resident_byte_samples: vec![27_800_000, 28_500_000, 29_400_000, 29_800_000, 29_800_000],
        observation_count: 7_309,
        decision_count: 2_000,
        trade_count: 10,
    };
    assert_eq!(build_valid_run().check_limits(), Ok(()));

    let without_observations = MemoryRun { observation_count: 0, ..build_valid_run() };
    assert_eq!(without_observations.check_limits(), Err(MemoryRunError::TooFewObservations { observation_count: 0 }));
    let without_trades = MemoryRun { trade_count: 0, ..build_valid_run() };
    assert_eq!(without_trades.check_limits(), Err(MemoryRunError::NoTrades));

    // A leak of 100 bytes a block.
    let resident_byte_samples = vec![28_000_000, 30_000_000, 32_000_000, 34_000_000, 36_000_000];
    let with_leak = MemoryRun { resident_byte_samples, ..build_valid_run() };
    assert_eq!(with_leak.check_limits(), Err(MemoryRunError::ExcessiveGrowth { growth_bytes: 8_000_000 }));
}
