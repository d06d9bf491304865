//! Signing time, round trips, start-up time and memory, each compared with viem in the same run.

use std::{path::Path, process::Command, time::Duration};

use alloy::{
    primitives::{B256, U256},
    signers::local::PrivateKeySigner,
};
use belay_core::{
    DecisionId, Timestamp, Urgency,
    account::{Grant, UserOperation},
    agent::SubmissionResult,
    local,
};
use belay_runtime::submit::OperationSubmitter;
use belay_signer::SignerClient;
use belay_strategy::{Strategy, directory::StrategyDirectory, settings::Settings};
use serde::Deserialize;
use serde_json::json;

use super::timing::{measure_median_duration, run_blocking_command, to_megabytes, to_microseconds, to_milliseconds};
use crate::support::{
    measurements::{build_measurement, with_peer_value, write_report},
    *,
};

const SIGNING_RUN_COUNT: usize = 2_000;
const STARTUP_RUN_COUNT: usize = 21;
const PEER_NAME: &str = "viem";

struct RoundTripCounts {
    /// To read the strategy's state and events.
    read: usize,
    /// To sign and submit one operation.
    submit: usize,
}

struct ProcessCost {
    startup_duration: Duration,
    resident_bytes: u64,
}

/// The output of `viem/operation.mjs`.
#[derive(Deserialize)]
struct ViemOperationCost {
    #[serde(rename = "sign_ns")]
    signing_nanos: u64,
    #[serde(rename = "round_trips")]
    round_trip_count: usize,
}

fn run_viem_script(file_name: &str, argument: &str) -> String {
    let mut command = Command::new("node");
    command.arg(get_repository_root().join("tests/speed/viem").join(file_name)).arg(argument);
    run_blocking_command(command)
}

/// Times the encoding, hashing and signing of one operation, including the call to the signer process.
async fn measure_signing(strategy: &TestStrategy, signer: &SignerClient, grant: &Grant) -> Duration {
    let sender = strategy.read_account_address();
    let mut nonce = 0;
    measure_median_duration(SIGNING_RUN_COUNT, async || {
        nonce += 1;
        let call_data = build_purchase_call(nonce, grant.expiry).encode(DecisionId(B256::repeat_byte(2)));
        let operation = UserOperation { sender, nonce: U256::from(nonce), call_data, ..UserOperation::default() };
        signer.sign_operation(grant.key, &operation, None).await.unwrap();
    })
    .await
}

async fn count_round_trips(test_strategy: &TestStrategy, signer: SignerClient, deadline: Timestamp) -> RoundTripCounts {
    let proxy = FaultProxy::start(&test_strategy.rpc_url).await;
    let directory = StrategyDirectory::new(test_strategy.get_path());
    let settings = Settings::from_rpc_url(&directory, proxy.url().as_str()).unwrap();
    let strategy = Strategy::open(&directory, settings).unwrap();
    // The first read also checks the chain id and loads the session.
    let (context, observation) = strategy.read_account(None, None).await.unwrap();
    proxy.take_round_trips();
    let (context, _) = strategy.read_account(Some(context), Some(observation.snapshot.block.number)).await.unwrap();
    let read = proxy.take_round_trips().len();

    let account = test_strategy.read_account_address();
    let mut submitter =
        OperationSubmitter::new(strategy.rpc.clone(), &[], signer, &context.session.mandate, account).unwrap();
    let call = build_purchase_call(0, deadline);
    let signed = submitter.sign_operation(&call, DecisionId::default(), Urgency::Normal).await.unwrap();
    assert_eq!(submitter.send_operation(signed).await, SubmissionResult::Accepted);
    RoundTripCounts { read, submit: proxy.take_round_trips().len() }
}

/// Times `belay status`, and reads the memory of an agent that has made one trade.
async fn measure_belay_process(strategy: &TestStrategy) -> ProcessCost {
    let run_status = async || _ = run_blocking_command(strategy.build_command(&["status", "--json"]));
    let startup_duration = measure_median_duration(STARTUP_RUN_COUNT, run_status).await;
    let agent = strategy.start_agent().await;
    strategy.buy_weth("100 USDC").await;
    let resident_bytes = procfs::read_memory_bytes(agent.get_pid(), "VmRSS").unwrap();
    agent.stop_with_signal(Signal::TERM).await.assert_success();
    ProcessCost { startup_duration, resident_bytes }
}

/// Measures a script that reads one block number.
async fn measure_viem_process(devnet: &Devnet) -> ProcessCost {
    let mut resident_bytes = 0;
    let run_script = async || resident_bytes = run_viem_script("start.mjs", devnet.rpc_url()).trim().parse().unwrap();
    let startup_duration = measure_median_duration(STARTUP_RUN_COUNT, run_script).await;
    ProcessCost { startup_duration, resident_bytes }
}

/// Grants a session of `strategy` to viem, which signs purchases and submits one through the bundler.
async fn measure_viem_operation(devnet: &Devnet, strategy: &TestStrategy, deadline: Timestamp) -> ViemOperationCost {
    let session_key = PrivateKeySigner::random();
    strategy.authorise_external_key(session_key.address()).await;
    let account = strategy.read_account_address();
    let account_state = devnet.read_account_state(account).await;
    let parameters = json!({
        "node": devnet.rpc_url(),
        "bundler": devnet.bundler_url(),
        "entryPoint": local::ENTRY_POINT_V08,
        "account": account,
        "key": session_key.to_bytes(),
        "grant": account_state.grant,
        "count": account_state.trade_nonce,
        "deadline": deadline,
        "operations": SIGNING_RUN_COUNT,
    });
    serde_json::from_str(&run_viem_script("operation.mjs", &parameters.to_string())).unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "a benchmark; `scripts/bench latency` runs it"]
async fn measure_latency() {
    let devnet = Devnet::start(DevnetOptions { has_bundler: true, ..build_on_demand_options() }).await.unwrap();
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let grant = devnet.read_grant(strategy.read_account_address()).await.unwrap();
    let signer =
        SignerClient::connect_or_spawn_program(strategy.get_path(), Path::new(BELAY_BINARY), None).await.unwrap();
    let signing_duration = measure_signing(&strategy, &signer, &grant).await;
    let round_trips = count_round_trips(&strategy, signer, grant.expiry).await;

    // The first strategy's account now has a trade that its journal lacks.
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let belay_process = measure_belay_process(&strategy).await;
    let viem_process = measure_viem_process(&devnet).await;
    let viem_operation = measure_viem_operation(&devnet, &strategy, grant.expiry).await;

    write_report(&[
        with_peer_value(
            build_measurement("sign_us", to_microseconds(signing_duration), "µs"),
            PEER_NAME,
            to_microseconds(Duration::from_nanos(viem_operation.signing_nanos)),
        ),
        build_measurement("round_trips_to_read", round_trips.read, "round trips"),
        with_peer_value(
            build_measurement("round_trips", round_trips.submit, "round trips"),
            PEER_NAME,
            viem_operation.round_trip_count,
        ),
        with_peer_value(
            build_measurement("start_ms", to_milliseconds(belay_process.startup_duration), "ms"),
            PEER_NAME,
            to_milliseconds(viem_process.startup_duration),
        ),
        with_peer_value(
            build_measurement("agent_mb", to_megabytes(belay_process.resident_bytes), "MB"),
            PEER_NAME,
            to_megabytes(viem_process.resident_bytes),
        ),
    ]);
}
