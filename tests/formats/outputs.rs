//! The JSON outputs of commands, the MCP tools and `/health`.

use std::{fs, net::TcpListener};

use serde_json::{Value, json};

use super::{
    copy_fixture,
    json::{assert_json_contains, assert_same_data, assert_same_schema},
    read_json, read_json_fixture, read_json_lines_fixture, restore_directory,
};
use crate::{
    planners::mcp_stdio::StdioMcpClient,
    support::{TestStrategy, start_lending_devnet, wait_until},
};

/// What the current output must share with the recorded output.
#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    /// Key paths and types.
    Schema,
    /// Also every value that is not prose. For commands that read only stored files.
    SchemaAndData,
}

/// Runs the commands in the fixture `name` in order, checks each exit code and output, and returns the outputs.
pub async fn replay_commands(strategy: &TestStrategy, name: &str, comparison: Comparison) -> Vec<Value> {
    let mut outputs = Vec::new();
    for command in read_json_lines_fixture(name) {
        let mut arguments: Vec<_> =
            command["arguments"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()).collect();
        arguments.extend(["--json", "--yes"]);
        let context = format!("{name}: belay {}", arguments.join(" "));
        let outcome = strategy.run_command(&arguments).await;
        assert_eq!(json!(outcome.exit_code), command["exit_code"], "{context}\n{}{}", outcome.stdout, outcome.stderr);
        let output = outcome.parse_json();
        assert_same_schema(&command["output"], &output, &context);
        if comparison == Comparison::SchemaAndData {
            assert_same_data(&command["output"], &output, &context);
        }
        outputs.push(output);
    }
    outputs
}

#[tokio::test]
async fn preserves_replay_report_schema() {
    let strategy = restore_directory("shadow-strategy", TestStrategy::new_offline());
    copy_fixture("prices.csv", &strategy, "prices.csv");
    replay_commands(&strategy, "outputs/replay.jsonl", Comparison::Schema).await;
}

/// Takes a trading strategy `a` and a lending strategy `b` from `init` to `revoke`, singly and as a fleet.
#[tokio::test]
async fn preserves_output_and_file_schemas_of_new_strategies() {
    let devnet = start_lending_devnet().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    replay_commands(&strategy, "outputs/new-strategies.jsonl", Comparison::Schema).await;
    for name in ["deployment.json", "grant.json", "keys/binding.json"] {
        let expected = read_json_fixture(&format!("strategy/{name}"));
        assert_same_schema(&expected, &read_json(&strategy.get_path().join("a").join(name)), name);
    }
}

#[tokio::test]
async fn preserves_devnet_mcp_and_health_output_schemas() {
    let launcher = TestStrategy::new_offline();
    let mut devnet = launcher.spawn_command(&["devnet", "--port", "0", "--json"]);
    let ready: Value = serde_json::from_str(&devnet.wait_for_line(r#""status""#).await).unwrap();
    assert_same_schema(&read_json_fixture("outputs/devnet.json"), &ready, "belay devnet");
    assert_eq!(ready["status"], "ready");

    // `/health` uses the directory's name as a key, and the recorded name is `mcp`.
    let strategy = TestStrategy::from_rpc_url(ready["rpc_url"].as_str().unwrap());
    fs::create_dir(strategy.get_path().join("mcp")).unwrap();
    copy_fixture("strategy/mandate.toml", &strategy, "mcp/mandate.toml");
    for command in ["deploy", "fund", "authorise"] {
        strategy.run_json_command(&["-C", "mcp", command]).await;
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let _agent = strategy.spawn_command(&["-C", "mcp", "run", "--metrics", &port]);
    wait_until("state `active`", async || {
        strategy.run_json_command(&["-C", "mcp", "status"]).await["state"] == "active"
    })
    .await;

    let mut client = StdioMcpClient::connect(&strategy, &["-C", "mcp", "mcp", "--identity", "scout"]).await;
    for call in read_json_lines_fixture("outputs/mcp.jsonl") {
        let result = client.send_request(call["method"].as_str().unwrap(), &call["params"]).await;
        let context = format!("MCP {} {}", call["method"], call["params"]);
        assert_same_schema(&call["result"], &result, &context);
        if call["params"]["arguments"]["request_id"].is_string() {
            assert_json_contains(&call["result"]["structuredContent"], &result["structuredContent"], &context);
        }
    }

    let http_client = reqwest::Client::builder().no_proxy().build().unwrap();
    let response = http_client.get(format!("http://127.0.0.1:{port}/health")).send().await.unwrap();
    assert_same_schema(&read_json_fixture("outputs/health.json"), &response.json().await.unwrap(), "/health");
}
