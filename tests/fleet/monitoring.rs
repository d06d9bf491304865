//! The metrics, the health endpoint and the structured logs of a running agent.

use std::fs;

use belay_core::{
    DecisionNumber,
    local::USDC,
    mandate::{ModelConfig, ModelProvider, PlannerConfig},
};
use belay_journal::format_short_id;
use belay_mandate::testing::build_local_mandate;
use belay_strategy::directory::StrategyDirectory;
use reqwest::StatusCode;
use rust_decimal::dec;
use serde_json::{Value, json};

use crate::{
    planners::{
        harness::add_news_feed,
        mock::{MockServer, build_openai_response},
    },
    support::*,
};

fn format_stage_label(stage: &str) -> String {
    format!(r#"stage="{stage}""#)
}

async fn count_stage_runs(metrics: &MetricsClient, stage: &str) -> u64 {
    metrics.sum_counter("stage_seconds_count", &format_stage_label(stage)).await
}

async fn is_stage_up(metrics: &MetricsClient, stage: &str) -> bool {
    metrics.read_gauge("stage_up", &format_stage_label(stage)).await == 1
}

async fn wait_for_health_status(metrics: &MetricsClient, expected_status: StatusCode) {
    let description = format!("/health to return {expected_status}");
    wait_until(&description, async || metrics.fetch_health_status().await == expected_status).await;
}

#[tokio::test]
async fn reports_each_stage_in_metrics_and_logs_it_with_decision_id() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, &["trade $100"]).await;
    let proxy = FaultProxy::start(devnet.rpc_url()).await;
    let mut agent = strategy.spawn_command(&["run", "--log-json", "--metrics", "0", "--rpc-url", proxy.url().as_str()]);
    let metrics = MetricsClient::from_agent(&mut agent).await;
    let commit_entry: Value = serde_json::from_str(&agent.wait_for_line("#1 committed").await).unwrap();
    let decision_id = strategy.open_journal().find_decision_id(DecisionNumber(1)).unwrap().unwrap();
    assert_eq!(commit_entry["decision"], format_short_id(decision_id));

    let mut logged_stages = Vec::new();
    // The agent may be writing the last line.
    for line in agent.read_output().stderr.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let entry: Value = serde_json::from_str(line).unwrap_or_else(|error| panic!("not JSON ({error}): {line}"));
        if entry["decision"] == commit_entry["decision"] {
            logged_stages.push(entry["stage"].clone());
        }
    }
    logged_stages.dedup();
    assert_eq!(logged_stages[..5], ["observe", "plan", "quote", "validate", "sign"]);
    for stage in ["submit", "reconcile"] {
        assert!(logged_stages.contains(&stage.into()), "{logged_stages:?}");
    }

    for stage in ["observe", "plan", "quote", "validate", "journal", "sign", "submit"] {
        wait_until(&format!("a run of stage `{stage}`"), async || count_stage_runs(&metrics, stage).await > 0).await;
    }
    assert!(metrics.sum_counter("decisions_total", "pass").await > 0);
    assert_eq!(metrics.fetch_health_status().await, StatusCode::OK);

    // An outage during a purchase would also fail the `sign` stage, which keeps the agent unhealthy after the outage.
    let account = strategy.read_account_address();
    wait_until("the target weight", async || devnet.read_token_balance(USDC, account).await < dec!(51)).await;
    wait_until("the last fill", async || strategy.run_json_command(&["status"]).await["open"] == json!([])).await;
    proxy.inject_fault(ANY_METHOD, RpcFault::DropRequest);
    wait_for_health_status(&metrics, StatusCode::SERVICE_UNAVAILABLE).await;
    assert!(!is_stage_up(&metrics, "observe").await);
    assert!(is_stage_up(&metrics, "validate").await);
    proxy.clear_faults();
    wait_for_health_status(&metrics, StatusCode::OK).await;
}

#[tokio::test]
async fn reports_failed_research_source_without_marking_strategy_unhealthy() {
    let devnet = start_devnet().await;
    let hold_json = r#"{"report": "Quiet.", "strategy": {"action": "hold"}}"#;
    let model = MockServer::start(|_, _| build_openai_response(hold_json, "stop")).await;
    let mut mandate = build_local_mandate(DEFAULT_INSTRUCTION);
    mandate.planning.planner = PlannerConfig::Model(ModelConfig::new(ModelProvider::OpenAi, "local"));
    add_news_feed(&mut mandate);
    let strategy = TestStrategy::from_devnet(&devnet);
    let directory = StrategyDirectory::new(strategy.get_path());
    directory.create_strategy(&mandate).unwrap();
    let settings = format!("version = 1\n[planner]\nurl = '{}'\n[research]\nnews = 'absent.xml'", model.url);
    fs::write(directory.get_settings_path(), settings).unwrap();
    strategy.deploy_and_authorise().await;

    let mut agent = strategy.spawn_command(&["run", "--metrics", "0"]);
    let metrics = MetricsClient::from_agent(&mut agent).await;
    assert!(agent.wait_for_line("failing").await.contains("`news` is missing"));
    assert!(!is_stage_up(&metrics, "research").await);
    assert!(is_stage_up(&metrics, "plan").await);
    assert!(count_stage_runs(&metrics, "research").await > 0);
    assert_eq!(metrics.fetch_health_status().await, StatusCode::OK);
}
