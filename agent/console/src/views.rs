//! The API's GET handlers. Except for the ladder's evidence, their cost does not grow with the journal.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
};
use belay_core::{DecisionNumber, agent::AgentState, proposal::Verdict};
use belay_journal::{LogLine, RecordFilter};
use belay_owner::{AccountClient, ladder::LadderStatus};
use belay_runtime::{
    clock::read_wall_clock,
    metrics::AgentHealth,
    project_state,
    status::{StrategyStatus, build_status},
};
use eyre::{Result, eyre};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api_error::ApiResult,
    auth::AccessRole,
    chart::EquityChart,
    state::{ConsoleStrategies, ConsoleStrategy},
};

const NODE_TIMEOUT: Duration = Duration::from_secs(5);
const PAGE_SIZE: usize = 10;

pub(crate) async fn get_fleet(State(strategies): State<ConsoleStrategies>) -> Json<Vec<Value>> {
    Json(join_all(strategies.0.iter().map(build_strategy_summary)).await)
}

pub(crate) async fn get_strategy(
    State(strategies): State<ConsoleStrategies>,
    Extension(role): Extension<AccessRole>,
    Path(index): Path<usize>,
) -> ApiResult {
    let mut page = build_strategy_summary(&strategies.get_by_index(index)?).await;
    page["read_only"] = (role == AccessRole::Auditor).into();
    page["fleet"] = strategies.0.iter().map(|entry| entry.member.name.clone()).collect();
    Ok(Json(page))
}

/// Summarises a strategy. If the node is unavailable it still includes the recorded state and the agent's health, so
/// that the page can warn and offer to pause.
async fn build_strategy_summary(entry: &Arc<ConsoleStrategy>) -> Value {
    let live = tokio::time::timeout(NODE_TIMEOUT, read_live_status(entry)).await;
    let live = live.unwrap_or_else(|_| Err(eyre!("the node has not answered for {NODE_TIMEOUT:?}")));
    let mut page = live.unwrap_or_else(|error| json!({ "error": format!("{error:#}") }));
    let recorded = entry
        .read_journal(|journal| Ok((journal.read_head()?.seq, journal.read_checkpoint::<AgentState>()?)))
        .await
        .ok();
    let (record_count, agent_state) = recorded.unwrap_or_default();
    page["name"] = entry.member.name.clone().into();
    page["records"] = record_count.into();
    page["recorded_state"] = json!(agent_state.unwrap_or_default().strategy_state());
    page["health"] = json!(AgentHealth::read(&entry.member.directory).unwrap_or_default());
    page["deployed"] = entry.member.directory.get_deployment_path().exists().into();
    page["clock"] = read_wall_clock().0.into();
    page
}

async fn read_live_status(entry: &ConsoleStrategy) -> Result<Value> {
    let directory = &entry.member.directory;
    if !directory.resolve_active()?.get_journal_path().exists() {
        return Ok(json!({ "status": StrategyStatus::read(directory, entry.member.load_settings()?).await? }));
    }
    let strategy = entry.open_strategy()?;
    let agent = project_state(&strategy).await?;
    let view = agent.build_planner_view();
    let facts: Vec<_> = view.iter().flat_map(|view| view.iter_facts()).collect();
    Ok(json!({ "status": build_status(&strategy, &agent)?, "time": agent.agent_state().time(), "facts": facts }))
}

pub(crate) async fn get_chart(
    State(strategies): State<ConsoleStrategies>,
    Path(index): Path<usize>,
) -> ApiResult<EquityChart> {
    let entry = strategies.get_by_index(index)?;
    let directory = entry.member.directory.clone();
    Ok(Json(entry.read_journal(move |journal| EquityChart::from_journal(&directory, journal)).await?))
}

pub(crate) async fn get_ladder(
    State(strategies): State<ConsoleStrategies>,
    Path(index): Path<usize>,
) -> ApiResult<LadderStatus> {
    let entry = strategies.get_by_index(index)?;
    Ok(Json(tokio::task::spawn_blocking(move || entry.read_ladder_status()).await??))
}

#[derive(Deserialize)]
pub(crate) struct LogQuery {
    before: Option<u64>,
    scope: LogScope,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum LogScope {
    WithoutHolds,
    Decisions,
    Records,
}

pub(crate) async fn get_log(
    State(strategies): State<ConsoleStrategies>,
    Path(index): Path<usize>,
    Query(query): Query<LogQuery>,
) -> ApiResult {
    let verdicts = match query.scope {
        LogScope::WithoutHolds => vec![Verdict::Pass, Verdict::Escalate, Verdict::Reject],
        LogScope::Decisions => vec![Verdict::Pass, Verdict::Escalate, Verdict::Reject, Verdict::Hold],
        LogScope::Records => Vec::new(),
    };
    let filter = RecordFilter { verdicts, before_seq: query.before, ..RecordFilter::default() };
    let entry = strategies.get_by_index(index)?;
    let page = entry.read_journal(move |journal| {
        let records = journal.list_records(&filter, PAGE_SIZE + 1)?;
        let lines = records.iter().rev().take(PAGE_SIZE).map(|stored| {
            let line = journal.build_log_line(stored)?;
            let status = line
                .verdict
                .and(line.decision)
                .map(|number| journal.read_decision_status(number))
                .transpose()?
                .flatten();
            Ok(LogLine { outcome: status.map(|status| status.outcome).or(line.outcome), ..line })
        });
        Ok(json!({ "lines": lines.collect::<Result<Vec<_>>>()?, "more": records.len() > PAGE_SIZE }))
    });
    Ok(Json(page.await?))
}

pub(crate) async fn get_decision(
    State(strategies): State<ConsoleStrategies>,
    Path((index, number)): Path<(usize, DecisionNumber)>,
) -> ApiResult {
    let explanation =
        strategies.get_by_index(index)?.read_journal(move |journal| journal.explain_decision(number)).await?;
    Ok(Json(json!({ "standing": explanation.status, "sections": explanation.sections })))
}

pub(crate) async fn get_approval_request(
    State(strategies): State<ConsoleStrategies>,
    Path((index, number)): Path<(usize, DecisionNumber)>,
) -> ApiResult {
    let request = AccountClient::from_member(&strategies.get_by_index(index)?.member)?
        .build_approval_request(&number.to_string())
        .await?;
    Ok(Json(json!({
        "trade": request.trade_summary,
        "reason": request.reason,
        "escalation": request.escalation_reason,
        "lapses": request.expires_at,
        "approver": request.approver,
        "chain_id": request.message.chain_id,
        "typed_data": request.message.to_typed_data(),
    })))
}
