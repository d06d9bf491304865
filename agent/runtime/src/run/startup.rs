//! The steps before an agent's first event: restoring its state, reading the chain and checking its configuration.

use std::sync::Arc;

use belay_core::{
    agent::{Agent, RunMode, SignerLocation},
    invalid_input,
    portfolio::Portfolio,
};
use belay_signer::{KeyDirectory, SignerClient};
use belay_strategy::Strategy;
use eyre::Result;

use super::session_observation::SessionObservation;
use crate::{
    paper_executor::{OpenedPaperRun, PaperExecutor},
    planning::{PlannerHandle, PlannerInitialState},
};

/// An agent that was restored from its checkpoint.
pub(super) struct RestoredAgent {
    pub agent: Agent,
    /// `None` for a real account.
    pub paper_executor: Option<PaperExecutor>,
}

pub(super) fn restore_agent(strategy: &Strategy, run_mode: RunMode) -> Result<RestoredAgent> {
    let (agent_state, paper_executor) = match PaperExecutor::open(strategy, run_mode)? {
        Some(OpenedPaperRun { executor, agent_state }) => (agent_state, Some(executor)),
        None => (strategy.load_agent_state()?, None),
    };
    let agent = Agent::new(agent_state, run_mode).with_signer_location(detect_signer_location(strategy, run_mode));
    Ok(RestoredAgent { agent, paper_executor })
}

/// A command in a directory without session keys, such as the owner's copy, expects trades that it did not sign.
fn detect_signer_location(strategy: &Strategy, run_mode: RunMode) -> SignerLocation {
    let key_addresses = KeyDirectory::new(strategy.directory.path()).list_key_addresses();
    let has_no_session_key = key_addresses.is_ok_and(|addresses| addresses.sessions.is_empty());
    if has_no_session_key && run_mode != RunMode::Plan { SignerLocation::External } else { SignerLocation::Local }
}

/// Reads the chain for the first time.
///
/// While the account's logs are catching up, [`RunMode::Plan`] returns without them, so that its stop-losses are
/// active immediately. The other modes repeat the read until the logs are complete.
pub(super) async fn read_first_observation(
    strategy: &Strategy,
    paper_executor: Option<&PaperExecutor>,
    log_start_block: u64,
    run_mode: RunMode,
) -> Result<SessionObservation> {
    let mut known_context = None;
    loop {
        let observation =
            SessionObservation::read_chain(strategy, paper_executor, known_context, log_start_block).await?;
        if run_mode == RunMode::Plan || !observation.is_catching_up() {
            return Ok(observation);
        }
        known_context = Some(observation.session_context);
    }
}

/// Detects configuration errors at startup, while the operator is present, instead of at the first trade.
///
/// Returns the connected signer, or `None` for a paper run.
pub(super) async fn run_startup_checks(
    strategy: &Strategy,
    observation: &SessionObservation,
) -> Result<Option<SignerClient>> {
    let Strategy { directory, settings, .. } = strategy;
    let session = &observation.session_context.session;
    if session.grant.number == 0 && !directory.get_grant_path().exists() {
        return Err(invalid_input!("no session has been authorised: run `belay fund`, then `belay authorise`").into());
    }
    // Building the planner validates its settings.
    PlannerHandle::new(&session.mandate.planning, settings, PlannerInitialState::default())?;
    if directory.is_paper() {
        return Ok(None);
    }
    let signer = SignerClient::connect_or_spawn(directory.path(), settings.password_file.as_deref()).await?;
    let portfolio = Portfolio::new(Arc::clone(session), Arc::new(observation.chain.snapshot.clone()));
    if portfolio.is_session_live() {
        signer.unlock_session_key(session.grant.key).await?;
    }
    Ok(Some(signer))
}
