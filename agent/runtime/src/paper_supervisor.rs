//! Runs the paper agent that accompanies a primary agent.
//!
//! | Primary agent | Paper agent |
//! | --- | --- |
//! | Real account at `shadow` | The planner, which in turn is a primary agent |
//! | Real account at `approved`, if promotion requires a comparison | The baseline |
//! | The planner's paper run | The baseline |
//! | Any other | None |

use std::time::Duration;

use alloy::primitives::B256;
use belay_core::{
    agent::{Agent, RunMode},
    mandate::AutonomyLevel,
    text::sanitize_text,
};
use belay_strategy::{Strategy, directory::PaperRole, level_state::LevelState};
use eyre::{Result, bail};
use tokio::{sync::watch, task::JoinSet, time::timeout};

use crate::{
    metrics::MetricsRecorder,
    run::{AgentRunner, CompanionTask, HeadPoller},
};

const RESTART_DELAY: Duration = Duration::from_secs(10);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Starts, replaces and stops the paper agent of one primary agent.
pub(crate) struct PaperSupervisor {
    primary_strategy: Strategy,
    /// Whether the primary agent trades on paper because the strategy has never had a grant.
    is_awaiting_grant: bool,
    /// The block of the last update.
    last_block: u64,
    selection_key: Option<SelectionKey>,
    /// Dropping this sender stops the current paper agent.
    shutdown_sender: Option<watch::Sender<()>>,
    tasks: JoinSet<()>,
}

/// The properties of the primary agent that determine its paper run. A change restarts the paper agent.
#[derive(Clone, Copy, PartialEq, Eq)]
struct SelectionKey {
    level: AutonomyLevel,
    mandate_hash: B256,
    has_session: bool,
}

impl PaperSupervisor {
    /// Creates a supervisor that starts its paper agent on the first update.
    pub fn new(primary_strategy: &Strategy) -> Self {
        let directory = &primary_strategy.directory;
        let is_planner_paper_run = directory.get_paper_role() == Some(PaperRole::Planner);
        Self {
            primary_strategy: primary_strategy.clone(),
            is_awaiting_grant: is_planner_paper_run && !directory.get_grant_path().exists(),
            last_block: 0,
            selection_key: None,
            shutdown_sender: None,
            tasks: JoinSet::new(),
        }
    }

    fn restart_paper_agent(&mut self, head_poller: Option<HeadPoller>) {
        let (shutdown_sender, shutdown_receiver) = watch::channel(());
        self.shutdown_sender = Some(shutdown_sender);
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(supervise_paper_agent(self.primary_strategy.clone(), head_poller, shutdown_receiver));
    }
}

impl CompanionTask for PaperSupervisor {
    /// Selects the paper agent, at most once per block. Fails if the primary agent is a paper run of a strategy that
    /// has since received its first grant.
    fn handle_commit(&mut self, agent: &Agent, head_poller: Option<&HeadPoller>) -> Result<()> {
        let Some(portfolio) = agent.portfolio() else { return Ok(()) };
        if portfolio.snapshot.block.number == self.last_block {
            return Ok(());
        }
        self.last_block = portfolio.snapshot.block.number;
        if self.is_awaiting_grant && self.primary_strategy.directory.get_grant_path().exists() {
            bail!(
                "the paper run has ended because the strategy has left the `shadow` level: `belay run` now trades \
                 through the real account"
            );
        }
        let selection_key = SelectionKey {
            level: agent.get_effective_level(),
            mandate_hash: portfolio.session.grant.mandate_hash,
            has_session: agent.get_strategy_state().has_session(),
        };
        if self.selection_key != Some(selection_key) {
            self.selection_key = Some(selection_key);
            self.restart_paper_agent(head_poller.cloned());
        }
        Ok(())
    }

    /// Stops the paper agent, and aborts it after [`SHUTDOWN_TIMEOUT`].
    async fn stop(mut self) {
        self.shutdown_sender = None;
        let _ = timeout(SHUTDOWN_TIMEOUT, async { while self.tasks.join_next().await.is_some() {} }).await;
    }
}

/// Restarts the paper agent after each failure until `shutdown` closes. Its failures never reach the primary agent.
async fn supervise_paper_agent(
    primary_strategy: Strategy,
    head_poller: Option<HeadPoller>,
    mut shutdown: watch::Receiver<()>,
) {
    while let Err(error) = run_paper_agent(&primary_strategy, head_poller.clone(), shutdown.clone()).await {
        tracing::warn!("a paper agent failed and will be restarted: {}", sanitize_text(&format!("{error:#}")));
        if timeout(RESTART_DELAY, shutdown.changed()).await.is_ok() {
            return;
        }
    }
}

async fn run_paper_agent(
    primary_strategy: &Strategy,
    head_poller: Option<HeadPoller>,
    mut shutdown: watch::Receiver<()>,
) -> Result<()> {
    let Some(role) = select_paper_role(primary_strategy)? else { return Ok(()) };
    let strategy = primary_strategy.open_paper_strategy(role)?;
    let lock = strategy.acquire_lock().await?;
    let runner =
        AgentRunner::start(strategy.clone(), lock, RunMode::Plan, head_poller, MetricsRecorder::default()).await?;
    let wait_for_shutdown = async move {
        let _ = shutdown.changed().await;
    };
    runner.run_until_shutdown(wait_for_shutdown, PaperSupervisor::new(&strategy)).await
}

fn select_paper_role(primary_strategy: &Strategy) -> Result<Option<PaperRole>> {
    match primary_strategy.directory.get_paper_role() {
        Some(PaperRole::Planner) => return Ok(Some(PaperRole::Baseline)),
        Some(PaperRole::Baseline) => return Ok(None),
        None => {}
    }
    let LevelState { level, granted_mandate, .. } = LevelState::read(&primary_strategy.directory)?;
    let requires_comparison =
        granted_mandate.is_some_and(|mandate| mandate.planning.find_comparison_exemption().is_none());
    Ok(match level {
        AutonomyLevel::Shadow => Some(PaperRole::Planner),
        AutonomyLevel::Approved if requires_comparison => Some(PaperRole::Baseline),
        _ => None,
    })
}
