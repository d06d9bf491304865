//! Connects the MCP server, which external agents call, to a running strategy.
//!
//! The backend only enqueues requests and never runs an embedded agent, so the MCP process has no access to the signer.

use std::time::Duration;

use belay_core::{
    InvalidInputError, invalid_input,
    mandate::AutonomyLevel,
    proposal::{DecisionOutcome, Proposal, Verdict},
    request::{AgentReply, AgentRequest},
    view::PlannerView,
};
use belay_planner::mcp::{self, DecisionStatus, PlannerBackend};
use belay_strategy::{Strategy, directory::PaperRole, level_state::LevelState};
use eyre::{OptionExt, Report, Result, ensure, eyre};
use tokio::time::{Instant, sleep};

use crate::projection::project_state;

const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// Well below the 60-second request timeout of common MCP clients.
const PROPOSAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves MCP on standard input and output, as the external agent `identity`.
///
/// `identity` may be `None` if the mandate's `mcp_identities` has exactly one entry.
pub async fn serve_mcp(mut strategy: Strategy, identity: Option<String>) -> Result<()> {
    // After a demotion to `shadow`, proposals go to the paper run, so that the agent can qualify for promotion again.
    if LevelState::read(&strategy.directory)?.level == AutonomyLevel::Shadow && !strategy.directory.is_paper() {
        strategy = strategy.open_paper_strategy(PaperRole::Planner)?;
    }
    let mandate = strategy.load_latest_mandate()?;
    let identity = resolve_identity(identity, &mandate.planning.mcp_identities)?;
    let symbols: Vec<_> = mandate.assets.iter().map(|asset| asset.symbol).collect();
    mcp::serve_stdio(McpBackend { strategy, identity }, &symbols, &mandate.planning.guidance).await
}

fn resolve_identity(requested: Option<String>, allowed: &[String]) -> Result<String, InvalidInputError> {
    match (requested, allowed) {
        (Some(identity), _) if allowed.contains(&identity) => Ok(identity),
        (None, [identity]) => Ok(identity.clone()),
        (None, [_, _, ..]) => {
            Err(invalid_input!("the mandate lists several external agents: select one with --identity"))
        }
        _ => Err(invalid_input!(
            "the mandate does not list this external agent: add its name to `mcp_identities` in mandate.toml, then run \
             `belay authorise`"
        )),
    }
}

struct McpBackend {
    strategy: Strategy,
    identity: String,
}

impl McpBackend {
    /// Returns the inbox key of the client's `request_id`. The identity separates the ids of different clients.
    fn format_request_key(&self, request_id: &str) -> String {
        format!("mcp {} {request_id}", self.identity)
    }

    fn read_request_status(&self, request_key: &str) -> Result<Option<DecisionStatus>> {
        let journal = self.strategy.lock_journal();
        // A request leaves the queue when its reply is written. Reading the reply first could miss both.
        if journal.list_pending_requests()?.iter().any(|request| request.id == request_key) {
            return Ok(Some(DecisionStatus { verdict: None, outcome: DecisionOutcome::Pending }));
        }
        Ok(match journal.read_reply(request_key)? {
            Some(AgentReply::Decided(decision)) => journal
                .read_decision_status(decision)?
                .map(|status| DecisionStatus { verdict: Some(status.verdict), outcome: status.outcome }),
            Some(_) => Some(DecisionStatus { verdict: Some(Verdict::Hold), outcome: DecisionOutcome::NotSubmitted }),
            None => None,
        })
    }
}

impl PlannerBackend for McpBackend {
    async fn get_view(&self) -> Result<PlannerView> {
        let agent = project_state(&self.strategy).await.map_err(redact_error)?;
        let is_allowed = agent
            .portfolio()
            .is_some_and(|portfolio| portfolio.mandate().planning.mcp_identities.contains(&self.identity));
        let view = agent.build_planner_view().filter(|_| is_allowed);
        view.ok_or_eyre("the granted mandate does not list this external agent")
    }

    async fn submit_proposal(&self, request_id: &str, proposal: Proposal) -> Result<DecisionStatus> {
        ensure!(
            self.strategy.directory.is_agent_running().map_err(redact_error)?,
            "the proposal was not submitted because the agent is not running: the owner must start it with `belay run`"
        );
        let request_key = self.format_request_key(request_id);
        let started_at = Instant::now();
        let request = AgentRequest::Propose { identity: Some(self.identity.clone()), proposal };
        self.strategy.lock_journal().enqueue_request(&request_key, &request).map_err(redact_error)?;
        loop {
            let status = self
                .read_request_status(&request_key)
                .map_err(redact_error)?
                .ok_or_eyre("the proposal is not in the journal")?;
            if status.outcome != DecisionOutcome::Pending || started_at.elapsed() > PROPOSAL_TIMEOUT {
                return Ok(status);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn get_decision_status(&self, request_id: &str) -> Result<Option<DecisionStatus>> {
        self.read_request_status(&self.format_request_key(request_id)).map_err(redact_error)
    }
}

/// Replaces an internal error, which can contain one of the mandate's limits, with a message that reveals none.
fn redact_error(_: Report) -> Report {
    eyre!("the strategy is busy or cannot be read; try again later. The owner can see the cause with `belay status`")
}
