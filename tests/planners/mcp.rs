//! `belay mcp`, with the official TypeScript SDK as its client.

use std::process::Command;

use belay_core::mandate::PlannerConfig;
use rust_decimal::dec;
use serde_json::{Value, json};

use super::{harness::Harness, leaks::find_leaks, mock::build_buy_draft};
use crate::support::*;

/// Connects as `identity` and makes `calls`, each a `[tool, arguments]` pair. Returns `{ tools, results }`.
pub async fn run_mcp_session(strategy: &TestStrategy, identity: &str, calls: &[Value]) -> Value {
    let mut node = Command::new("node");
    node.arg(get_repository_root().join("tests/planners/mcp_client.mjs")).arg(json!(calls).to_string());
    node.arg(BELAY_BINARY).arg("-C").arg(strategy.get_path());
    node.args(["--rpc-url", &strategy.rpc_url, "mcp", "--identity", identity]);
    ChildProcess::spawn(node).wait_for_exit().await.assert_success().parse_json()
}

/// Builds the `[tool, arguments]` pair that proposes a purchase of WETH of `size`.
pub fn build_propose_call(request_id: &str, size: &str) -> Value {
    let mut arguments = build_buy_draft(size);
    arguments["request_id"] = request_id.into();
    json!(["propose", arguments])
}

#[tokio::test]
async fn lists_tools_and_trades_once_per_request_id() {
    let harness = Harness::start_with_mandate("", |mandate| {
        mandate.planning.planner = PlannerConfig::Manual;
        mandate.planning.mcp_identities = vec!["other".into(), "scout".into()];
    })
    .await;
    let strategy = &harness.strategy;
    let calls = [
        json!(["view", {}]),
        build_propose_call("a", "100 USDC"),
        build_propose_call("a", "200 USDC"),
        build_propose_call("b", "5000 USDC"),
        build_propose_call("c", "1e18 USDC"),
        json!(["approve", {}]),
    ];
    let session = run_mcp_session(strategy, "scout", &calls).await;
    let tool_names: Vec<_> = session["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(tool_names, ["view", "propose", "outcome"]);

    let committed = json!({ "verdict": "pass", "outcome": "committed" });
    let [view, purchase, duplicate, oversize, malformed, unknown_tool] =
        session["results"].as_array().unwrap().as_array().unwrap();
    assert_eq!(view["structuredContent"]["assets"][1]["tradable"], true);
    assert_eq!(purchase["structuredContent"], committed);
    assert_eq!(duplicate["structuredContent"], committed);
    assert_eq!(oversize["structuredContent"], json!({ "verdict": "reject", "outcome": "not_submitted" }));
    assert_eq!(malformed["isError"], true, "{malformed}");
    assert!(unknown_tool["refused"].is_string(), "{unknown_tool}");
    let leaks = find_leaks(&session.to_string(), &harness.mandate);
    assert!(leaks.is_empty(), "MCP responses contain {leaks:?}");

    // A request id outlives the connection, and is visible only to the identity that used it.
    let outcome_call = json!(["outcome", { "request_id": "a" }]);
    let retry_calls = [build_propose_call("a", "100 USDC"), outcome_call.clone()];
    let retry_session = run_mcp_session(strategy, "scout", &retry_calls).await;
    assert_eq!(retry_session["results"][0]["structuredContent"], committed);
    assert_eq!(retry_session["results"][1]["structuredContent"], committed);
    let other_session = run_mcp_session(strategy, "other", &[outcome_call]).await;
    assert_eq!(other_session["results"][0]["isError"], true, "{other_session}");

    assert_eq!(harness.read_usdc_balance().await, dec!(9900));
    let explanation = strategy.run_json_command(&["explain", "1"]).await;
    assert!(explanation.to_string().contains("external agent scout"), "{explanation}");
    strategy.run_command(&["mcp", "--identity", "stranger"]).await.assert_failure(2, &["mcp_identities"]);
}
