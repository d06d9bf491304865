//! Projects an agent's saved state to the latest block, without running the agent.

use std::sync::Arc;

use belay_core::{
    agent::{Agent, AgentState, ProcessStatus, RunMode},
    lifecycle::StateCause,
};
use belay_strategy::Strategy;
use eyre::Result;

use crate::paper_executor::{OpenedPaperRun, PaperExecutor};

/// Returns the agent of `strategy` as it would be after observing the latest block. Records and sends nothing.
pub async fn project_state(strategy: &Strategy) -> Result<Agent> {
    let agent_state;
    let (context, observation) = match PaperExecutor::open(strategy, RunMode::Record)? {
        Some(OpenedPaperRun { executor, agent_state: saved_state }) => {
            agent_state = saved_state;
            executor.read_account(None, None).await?
        }
        None => {
            let reading = strategy.read_account(None, None).await?;
            agent_state = strategy.load_agent_state()?;
            reading
        }
    };
    let process_status = read_process_status(strategy, &agent_state)?;
    Ok(Agent::project_state(agent_state, process_status, context.session, Arc::new(observation.snapshot)))
}

fn read_process_status(strategy: &Strategy, agent_state: &AgentState) -> Result<ProcessStatus> {
    // A command's embedded agent also holds the agent lock, but it leaves the cause at `AgentDown`.
    let is_running = strategy.directory.is_agent_running()? && agent_state.state_cause() != StateCause::AgentDown;
    Ok(if is_running { ProcessStatus::Running } else { ProcessStatus::Stopped })
}
