//! A replay whose planner is an MCP client. Simulated time advances only with a proposal, including a hold.

use std::{collections::HashMap, path::Path, pin::pin};

use belay_core::{
    agent::AgentEvent,
    mandate::{ModelConfig, ModelProvider, PlannerConfig},
    paper::with_bounded_level,
    proposal::Proposal,
    view::PlannerView,
};
use belay_planner::{
    mcp::{self, DecisionStatus, PlannerBackend},
    model::ModelReviewer,
};
use eyre::Result;
use tokio::sync::{mpsc, oneshot};

use crate::{
    error::ReplayError,
    report::ScenarioComparison,
    runner::{ReplayRunner, create_journal, request_review},
    scenario::ReplayScenario,
    simulation::{ReviewRequest, Simulation, SimulationRequest},
};

const PLANNER_NAME: &str = "MCP client";
const GUIDANCE_PREFIX: &str = "This is a replay. The clock waits for you, and each proposal, a hold too, moves it on.";

type ReplySender<T> = oneshot::Sender<Option<T>>;

enum BackendRequest {
    GetView { reply: ReplySender<PlannerView> },
    SubmitProposal { request_id: String, proposal: Proposal, reply: ReplySender<DecisionStatus> },
    GetDecisionStatus { request_id: String, reply: ReplySender<DecisionStatus> },
}

/// Forwards the MCP server's calls to an [`InteractiveReplay`].
struct ReplayBackend {
    request_sender: mpsc::Sender<BackendRequest>,
}

impl ReplayBackend {
    async fn send_request<T>(&self, build_request: impl FnOnce(ReplySender<T>) -> BackendRequest) -> Result<Option<T>> {
        let (reply_sender, reply_receiver) = oneshot::channel();
        self.request_sender.send(build_request(reply_sender)).await.map_err(|_| ReplayError::Ended)?;
        Ok(reply_receiver.await?)
    }
}

impl PlannerBackend for ReplayBackend {
    async fn get_view(&self) -> Result<PlannerView> {
        let view = self.send_request(|reply| BackendRequest::GetView { reply }).await?;
        Ok(view.ok_or(ReplayError::Ended)?)
    }

    async fn submit_proposal(&self, request_id: &str, proposal: Proposal) -> Result<DecisionStatus> {
        let request_id = request_id.to_owned();
        let status = self.send_request(|reply| BackendRequest::SubmitProposal { request_id, proposal, reply }).await?;
        Ok(status.ok_or(ReplayError::Ended)?)
    }

    async fn get_decision_status(&self, request_id: &str) -> Result<Option<DecisionStatus>> {
        let request_id = request_id.to_owned();
        self.send_request(|reply| BackendRequest::GetDecisionStatus { request_id, reply }).await
    }
}

/// A simulation that is paused at each planning request until the client proposes.
struct InteractiveReplay<'a> {
    simulation: Simulation<'a>,
    reviewer: Option<ModelReviewer>,
    /// The view of the pending planning request, or `None` after the end of the scenario.
    view: Option<PlannerView>,
    statuses_by_request_id: HashMap<String, DecisionStatus>,
}

impl InteractiveReplay<'_> {
    async fn advance_to_next_view(&mut self) -> Result<()> {
        self.view = loop {
            match self.simulation.advance_to_next_request()? {
                Some(SimulationRequest::Review(request)) => self.process_review(request).await?,
                Some(SimulationRequest::Plan(view)) => break Some(view),
                None => break None,
            }
        };
        Ok(())
    }

    async fn process_review(&mut self, request: ReviewRequest) -> Result<()> {
        let event = request_review(self.reviewer.as_mut(), request).await?;
        self.simulation.dispatch_event(event);
        Ok(())
    }

    async fn process_proposal(&mut self, proposal: Proposal) -> Result<DecisionStatus> {
        self.simulation.track_next_decision();
        self.simulation.dispatch_event(AgentEvent::Planned(proposal.into()));
        while let Some(request) = self.simulation.drain_effects()? {
            self.process_review(request).await?;
        }
        let status = self.simulation.get_tracked_status();
        self.advance_to_next_view().await?;
        Ok(status)
    }

    /// Responds to `request`. An undeliverable reply is dropped, because the client can query the status again.
    async fn handle_request(&mut self, request: BackendRequest) -> Result<()> {
        match request {
            BackendRequest::GetView { reply } => {
                reply.send(self.view.clone()).ok();
            }
            BackendRequest::SubmitProposal { request_id, proposal, reply } => {
                if self.view.is_some() && !self.statuses_by_request_id.contains_key(&request_id) {
                    let status = self.process_proposal(proposal).await?;
                    self.statuses_by_request_id.insert(request_id.clone(), status);
                }
                self.send_status(&request_id, reply);
            }
            BackendRequest::GetDecisionStatus { request_id, reply } => self.send_status(&request_id, reply),
        }
        Ok(())
    }

    fn send_status(&self, request_id: &str, reply: ReplySender<DecisionStatus>) {
        reply.send(self.statuses_by_request_id.get(request_id).copied()).ok();
    }
}

impl ReplayRunner<'_> {
    /// Like [`Self::compare_with_baselines`], with an MCP client on standard input and output as the planner.
    ///
    /// If the client disconnects early, the rest of the scenario is replayed as holds.
    pub async fn compare_mcp_client(
        &self,
        scenario: &ReplayScenario,
        journal_directory: Option<&Path>,
    ) -> Result<ScenarioComparison> {
        let mut mandate = with_bounded_level(self.mandate);
        // Only the reviewer is needed, and a manual planner requires no model endpoint.
        mandate.planning.planner = PlannerConfig::Manual;
        let reviewer = ReplayRunner { mandate: &mandate, ..*self }.build_planners()?.reviewer;
        // The agent treats the client as a model. The provider is never contacted.
        mandate.planning.planner = PlannerConfig::Model(ModelConfig::new(ModelProvider::OpenAi, PLANNER_NAME));

        let journal = journal_directory.map(create_journal).transpose()?;
        let simulation = Simulation::new(&mandate, scenario, journal)?;
        let mut replay = InteractiveReplay { simulation, reviewer, view: None, statuses_by_request_id: HashMap::new() };
        replay.advance_to_next_view().await?;

        let (request_sender, mut request_receiver) = mpsc::channel(1);
        let symbols: Vec<_> = mandate.assets.iter().map(|asset| asset.symbol).collect();
        let guidance = format!("{GUIDANCE_PREFIX}\n{}", mandate.planning.guidance);
        let mut server = pin!(mcp::serve_stdio(ReplayBackend { request_sender }, &symbols, &guidance));
        loop {
            tokio::select! {
                result = &mut server => break result?,
                Some(request) = request_receiver.recv() => replay.handle_request(request).await?,
            }
        }
        while replay.view.is_some() {
            replay.process_proposal(Proposal::new_hold("the MCP client disconnected")).await?;
        }
        self.add_baselines(replay.simulation.into_report(PLANNER_NAME.into())?, scenario).await
    }
}
