//! The duration of every command, console endpoint and MCP tool, with a small journal and with a million decisions.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdin, ChildStdout, Stdio},
    thread,
    time::{Duration, Instant},
};

use belay_core::{
    DecisionNumber,
    agent::AgentState,
    proposal::{Proposal, Verdict},
    record::{JournalEntry, JournalRecord},
    risk::RiskCheckResult,
};
use belay_journal::RecordKind;
use serde_json::{Value, json};

use super::timing::{measure_median_duration, run_blocking_command, to_megabytes, to_milliseconds};
use crate::{
    console::ConsoleProcess,
    planners::mcp::build_propose_call,
    support::{
        measurements::{build_measurement, with_peer_value, write_report},
        *,
    },
};

const LARGE_DECISION_COUNT: u64 = 1_000_000;
/// Enough to fill one page of `belay log`.
const SMALL_DECISION_COUNT: u64 = 100;
const DECISIONS_PER_REJECTION: u64 = 20;
const DECISIONS_PER_COMMIT: u64 = 20_000;
const RUN_COUNT: usize = 11;
const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(2);
const MCP_IDENTITY: &str = "bench";
const PEER_NAME: &str = "a fresh journal";

const TIMED_COMMANDS: [&str; 13] = [
    "status",
    "log",
    "log --verdict reject",
    "explain 1",
    "doctor",
    "ladder",
    "pause",
    "resume",
    "fund",
    "deploy",
    "propose buy WETH --size 1%",
    "withdraw 1",
    "authorise",
];
/// These read the whole journal.
const STREAMING_COMMANDS: [&str; 4] =
    ["verify", "export --format csv", "export --format jsonl", "export --format statement"];
/// The paths below a strategy's URL. The empty path is its status.
const CONSOLE_PATHS: [&str; 7] =
    ["", "/chart", "/log?scope=without_holds", "/log?scope=decisions", "/log?scope=records", "/decisions/1", "/ladder"];

struct NamedDuration {
    name: String,
    duration: Duration,
}

struct CommandCost {
    duration: Duration,
    /// `None` if the process exited before the first sample.
    peak_resident_bytes: Option<u64>,
}

/// A minimal MCP client of `belay mcp`, which blocks so that it adds no polling delay.
struct BlockingMcpClient {
    server: Child,
    server_stdin: ChildStdin,
    responses: Lines<BufReader<ChildStdout>>,
    request_count: u64,
}

impl BlockingMcpClient {
    fn start(strategy: &TestStrategy) -> Self {
        let mut command = strategy.build_command(&["mcp", "--identity", MCP_IDENTITY]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let server_stdin = server.stdin.take().unwrap();
        let responses = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Self { server, server_stdin, responses, request_count: 0 };
        let client_info = json!({ "name": MCP_IDENTITY, "version": "1" });
        let params = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info });
        client.send_request("initialize", params);
        client.write_message(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn write_message(&mut self, message: Value) {
        writeln!(self.server_stdin, "{message}").unwrap();
    }

    /// Waits for the response, and asserts that it is not an error.
    fn send_request(&mut self, method: &str, params: Value) {
        self.request_count += 1;
        self.write_message(json!({ "jsonrpc": "2.0", "id": self.request_count, "method": method, "params": params }));
        let response: Value = serde_json::from_str(&self.responses.next().unwrap().unwrap()).unwrap();
        assert!(response["result"].is_object() && response["result"]["isError"] != true, "{response}");
    }

    /// Times calls of `tool`. `build_arguments` receives the index of the call.
    async fn measure_tool(&mut self, tool: &str, build_arguments: impl Fn(usize) -> Value) -> NamedDuration {
        let mut call_index = 0;
        let duration = measure_median_duration(RUN_COUNT, async || {
            self.send_request("tools/call", json!({ "name": tool, "arguments": build_arguments(call_index) }));
            call_index += 1;
        })
        .await;
        NamedDuration { name: format!("mcp {tool}"), duration }
    }

    fn stop(mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

/// Creates a strategy with one trade, and with a journal of `decision_count` decisions.
async fn create_strategy(devnet: &Devnet, decision_count: u64) -> TestStrategy {
    let strategy = TestStrategy::from_devnet(devnet);
    strategy.run_json_command(&["init", DEFAULT_INSTRUCTION, "--planner", "manual"]).await;
    strategy.replace_in_file("mandate.toml", "mcp_identities = []", &format!("mcp_identities = ['{MCP_IDENTITY}']"));
    strategy.deploy_and_authorise().await;
    strategy.buy_weth("100 USDC").await;
    strategy.run_command(&["propose", "buy", "WETH", "--size", "0.01 USDC"]).await.assert_failure(3, &[]);
    extend_journal(&strategy, decision_count);
    strategy
}

/// Appends copies of the last decision, a rejection, until there are `decision_count`. One in
/// `DECISIONS_PER_REJECTION` stays a rejection and is followed by a holdings record. The others become holds.
fn extend_journal(strategy: &TestStrategy, decision_count: u64) {
    let journal = strategy.open_journal();
    let mut agent_state: AgentState = journal.read_checkpoint().unwrap().unwrap();
    let rejection = journal.list_decision_records(agent_state.decision_count()).unwrap().remove(0).record;
    let holdings = journal.list_latest_records(RecordKind::Holdings, u64::MAX, 1).unwrap().remove(0).record;
    let mut records: Vec<JournalRecord> = Vec::new();
    for number in agent_state.decision_count().0 + 1..=decision_count {
        let mut record = rejection.clone();
        let JournalEntry::Decision(decision) = &mut record.entry else { panic!("not a decision: {record:?}") };
        decision.number = DecisionNumber(number);
        if number.is_multiple_of(DECISIONS_PER_REJECTION) {
            records.extend([record, holdings.clone()]);
        } else {
            decision.input.proposal = Proposal::new_hold("every asset is near its target weight");
            decision.result = RiskCheckResult { verdict: Verdict::Hold, checks: Vec::new(), order: None, trade: None };
            records.push(record);
        }
        if number.is_multiple_of(DECISIONS_PER_COMMIT) || number == decision_count {
            agent_state = agent_state.with_decision_count(DecisionNumber(number));
            journal.commit(&records, Some(&agent_state), &[]).unwrap();
            records.clear();
        }
    }
}

/// Times `belay run` until it logs that it has reconciled with the chain.
async fn measure_agent_startup(strategy: &TestStrategy) -> NamedDuration {
    let duration = measure_median_duration(RUN_COUNT, async || {
        let mut agent = strategy.build_command(&["run"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log_lines = BufReader::new(agent.stderr.take().unwrap()).lines();
        assert!(log_lines.any(|line| line.unwrap().contains("is running")), "the agent exited during start-up");
        agent.kill().unwrap();
        agent.wait().unwrap();
    })
    .await;
    NamedDuration { name: "run, until reconciled".into(), duration }
}

async fn measure_cli_commands(strategy: &TestStrategy) -> Vec<NamedDuration> {
    let mut durations = Vec::new();
    for command_line in TIMED_COMMANDS {
        let arguments: Vec<_> = command_line.split(' ').chain(["--yes"]).collect();
        let run_command = async || _ = run_blocking_command(strategy.build_command(&arguments));
        let duration = measure_median_duration(RUN_COUNT, run_command).await;
        durations.push(NamedDuration { name: command_line.into(), duration });
    }
    durations
}

async fn measure_mcp_tools(strategy: &TestStrategy) -> Vec<NamedDuration> {
    let mut client = BlockingMcpClient::start(strategy);
    let durations = vec![
        client.measure_tool("view", |_| json!({})).await,
        client.measure_tool("propose", |index| build_propose_call(&format!("r{index}"), "100 USDC")[1].take()).await,
        client.measure_tool("outcome", |_| json!({ "request_id": "r0" })).await,
    ];
    client.stop();
    durations
}

async fn measure_console_endpoints(strategy: &TestStrategy) -> Vec<NamedDuration> {
    let console = ConsoleProcess::start(strategy, &[]).await;
    let mut durations = Vec::new();
    for path in CONSOLE_PATHS {
        let fetch_endpoint = async || _ = console.fetch_json(&format!("/api/strategies/0{path}")).await;
        let duration = measure_median_duration(RUN_COUNT, fetch_endpoint).await;
        let name = format!("console {}", path.strip_prefix('/').unwrap_or("status"));
        durations.push(NamedDuration { name, duration });
    }
    durations
}

async fn measure_all_interfaces(strategy: &TestStrategy) -> Vec<NamedDuration> {
    let mut durations = vec![measure_agent_startup(strategy).await];
    durations.extend(measure_cli_commands(strategy).await);
    let _agent = strategy.start_agent().await;
    durations.extend(measure_mcp_tools(strategy).await);
    durations.extend(measure_console_endpoints(strategy).await);
    durations
}

/// Runs `command_line` once, and samples its memory.
fn measure_command_cost(strategy: &TestStrategy, command_line: &str) -> CommandCost {
    let arguments: Vec<_> = command_line.split(' ').collect();
    let started_at = Instant::now();
    let mut child = strategy.build_command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    let mut peak_resident_bytes = None;
    while child.try_wait().unwrap().is_none() {
        peak_resident_bytes = procfs::read_memory_bytes(child.id(), "VmHWM").or(peak_resident_bytes);
        thread::sleep(MEMORY_SAMPLE_INTERVAL);
    }
    assert!(child.wait().unwrap().success(), "`belay {command_line}` failed");
    CommandCost { duration: started_at.elapsed(), peak_resident_bytes }
}

/// Times `belay ladder` after a demotion. The evidence for a promotion includes a verification of the whole journal.
fn measure_ladder_below_bounded(strategy: &TestStrategy) -> Duration {
    run_blocking_command(strategy.build_command(&["demote", "--yes"]));
    measure_command_cost(strategy, "ladder").duration
}

fn build_comparison(name: &str, large_journal_duration: Duration, small_journal_duration: Duration) -> Value {
    let measurement = build_measurement(name, to_milliseconds(large_journal_duration), "ms");
    with_peer_value(measurement, PEER_NAME, to_milliseconds(small_journal_duration))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark; `scripts/bench commands` runs it"]
async fn measure_command_durations() {
    let devnet = start_on_demand_devnet().await;
    let small_strategy = create_strategy(&devnet, SMALL_DECISION_COUNT).await;
    let large_strategy = create_strategy(&devnet, LARGE_DECISION_COUNT).await;

    let mut measurements = Vec::new();
    for command_line in STREAMING_COMMANDS {
        let cost = measure_command_cost(&large_strategy, command_line);
        let decisions_per_second = LARGE_DECISION_COUNT * 1_000 / u64::try_from(cost.duration.as_millis()).unwrap();
        measurements.push(build_measurement(command_line, decisions_per_second, "decisions/s"));
        let peak_megabytes = to_megabytes(cost.peak_resident_bytes.unwrap());
        measurements.push(build_measurement(&format!("{command_line}, peak memory"), peak_megabytes, "MB"));
    }

    let small_durations = measure_all_interfaces(&small_strategy).await;
    let large_durations = measure_all_interfaces(&large_strategy).await;
    for (large, small) in large_durations.into_iter().zip(small_durations) {
        measurements.push(build_comparison(&large.name, large.duration, small.duration));
    }

    let small_ladder_duration = measure_ladder_below_bounded(&small_strategy);
    let large_ladder_duration = measure_ladder_below_bounded(&large_strategy);
    measurements.push(build_comparison("ladder, below bounded", large_ladder_duration, small_ladder_duration));
    write_report(&measurements);
}
