//! Runs one fleet member's agent with its alert delivery and health file, and restarts it after a failure.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use belay_chain::RpcProvider;
use belay_core::{agent::RunMode, lifecycle::StrategyState};
use belay_strategy::{
    FleetMember, Strategy,
    directory::{AgentLock, StrategyDirectory},
    journal_follower::JournalFollower,
};
use eyre::Result;
use tokio::{
    sync::{oneshot, watch},
    task::{JoinSet, spawn_blocking},
    time::{sleep, timeout},
};
use url::Url;

use super::log::{FleetLogger, LogMessage};
use crate::{
    alerts::WebhookSender,
    metrics::MetricsRecorder,
    paper_supervisor::PaperSupervisor,
    run::{AgentRunner, HeadPoller},
};

const RESTART_DELAY: Duration = Duration::from_secs(10);
const HEALTH_SAVE_INTERVAL: Duration = Duration::from_secs(5);
const ALERT_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The state that all supervisors of a fleet share.
pub(super) struct SharedFleetState {
    member_count: usize,
    node_connections: Mutex<BTreeMap<NodeKey, NodeConnection>>,
    /// The indices of the members that have failed and await a restart.
    failed_members: Mutex<BTreeSet<usize>>,
    is_shutting_down: watch::Sender<bool>,
    logger: FleetLogger,
}

/// Members with equal keys share one [`NodeConnection`].
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NodeKey {
    chain_id: u64,
    rpc_urls: Vec<Url>,
}

#[derive(Clone)]
struct NodeConnection {
    rpc: RpcProvider,
    head_poller: HeadPoller,
}

impl SharedFleetState {
    pub fn new(member_count: usize, logger: FleetLogger) -> Self {
        Self {
            member_count,
            node_connections: Mutex::default(),
            failed_members: Mutex::default(),
            is_shutting_down: watch::Sender::new(false),
            logger,
        }
    }

    /// Signals every member to stop.
    pub fn request_shutdown(&self) {
        self.is_shutting_down.send_replace(true);
    }

    async fn wait_for_shutdown(&self) {
        let _ = self.is_shutting_down.subscribe().wait_for(|is_shutting_down| *is_shutting_down).await;
    }

    /// Marks a member as failed, and returns the number of failed members.
    fn mark_failed(&self, member_index: usize) -> usize {
        let mut failed_members = self.lock_failed_members();
        failed_members.insert(member_index);
        failed_members.len()
    }

    fn lock_failed_members(&self) -> MutexGuard<'_, BTreeSet<usize>> {
        self.failed_members.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the shared connection to the nodes of `strategy`. The first strategy to use them provides it.
    fn get_or_create_connection(&self, strategy: &Strategy) -> Result<NodeConnection> {
        let chain_id = strategy.deployment.chain_id;
        let key = NodeKey { chain_id, rpc_urls: strategy.settings.resolve_rpc_urls(chain_id)? };
        let block_time = strategy.load_latest_mandate()?.network.block_time;
        let mut connections = self.node_connections.lock().unwrap_or_else(PoisonError::into_inner);
        let connection = connections.entry(key).or_insert_with(|| NodeConnection {
            rpc: strategy.rpc.clone(),
            head_poller: HeadPoller::start_polling(strategy.rpc.clone(), block_time),
        });
        Ok(connection.clone())
    }
}

/// Supervises the agent of one member.
#[derive(Clone)]
pub(super) struct MemberSupervisor {
    pub member_index: usize,
    pub member: FleetMember,
    pub metrics_recorder: MetricsRecorder,
    pub shared: Arc<SharedFleetState>,
}

impl MemberSupervisor {
    /// Runs the agent until the fleet shuts down, restarting it [`RESTART_DELAY`] after each failure.
    ///
    /// Shuts the fleet down if this member fails while all others are failed.
    pub async fn run(self) -> Result<StrategyState> {
        loop {
            // The separate task confines a panic to this member.
            let error = match tokio::spawn(self.clone().run_member()).await {
                Ok(Ok(last_state)) => {
                    self.metrics_recorder.record_stop(None);
                    return Ok(last_state);
                }
                Ok(Err(error)) => error,
                Err(join_error) => join_error.into(),
            };
            let error_message = format!("{error:#}");
            self.metrics_recorder.record_stop(Some(error_message.clone()));
            if self.shared.mark_failed(self.member_index) == self.shared.member_count {
                self.shared.request_shutdown();
            } else {
                self.send_log_message(LogMessage::Failed { error_message });
            }
            if timeout(RESTART_DELAY, self.shared.wait_for_shutdown()).await.is_ok() {
                return Err(error);
            }
            self.shared.lock_failed_members().remove(&self.member_index);
        }
    }

    /// Opens the strategy, and runs its agent and its alert delivery once.
    async fn run_member(self) -> Result<StrategyState> {
        let member = self.member.clone();
        let mut strategy = spawn_blocking(move || member.open_strategy()).await??;
        let NodeConnection { rpc, head_poller } = self.shared.get_or_create_connection(&strategy)?;
        strategy.rpc = rpc;
        let lock = strategy.acquire_lock().await?;
        self.send_log_message(LogMessage::FollowJournal(Box::new(JournalFollower::new(&strategy.directory)?)));

        let webhook = self.open_webhook(&strategy)?;
        let (agent_running_sender, agent_stopped) = oneshot::channel();
        let alert_task = tokio::spawn(deliver_alerts(webhook, self.metrics_recorder.clone(), agent_stopped));
        let agent_result = self.run_agent(&strategy, lock, head_poller).await;
        drop(agent_running_sender);
        alert_task.await?;
        agent_result?;
        Ok(strategy.load_agent_state()?.strategy_state())
    }

    async fn run_agent(&self, strategy: &Strategy, lock: AgentLock, head_poller: HeadPoller) -> Result<()> {
        let recorder = &self.metrics_recorder;
        let runner =
            AgentRunner::start(strategy.clone(), lock, RunMode::Plan, Some(head_poller), recorder.clone()).await?;
        recorder.record_start();
        self.send_log_message(LogMessage::Running {
            account: (!strategy.directory.is_paper()).then_some(strategy.deployment.account),
            state: runner.agent().get_strategy_state(),
        });
        // Dropping the set aborts the task when the agent stops.
        let mut health_task = JoinSet::new();
        health_task.spawn(save_health_periodically(self.member.directory.clone(), recorder.clone()));
        runner.run_until_shutdown(self.shared.wait_for_shutdown(), PaperSupervisor::new(strategy)).await
    }

    /// Returns `None` if no webhook is configured, and for a paper run, whose alerts are not delivered.
    fn open_webhook(&self, strategy: &Strategy) -> Result<Option<WebhookSender>> {
        if strategy.directory.is_paper() {
            return Ok(None);
        }
        WebhookSender::open(&self.member.directory, &self.member.name, &strategy.settings.alerts)
    }

    fn send_log_message(&self, message: LogMessage) {
        self.shared.logger.send_message(self.member_index, message);
    }
}

/// Delivers alerts until `agent_stopped` closes, and then once more, because the last records may include an alert.
async fn deliver_alerts(
    webhook: Option<WebhookSender>,
    recorder: MetricsRecorder,
    agent_stopped: oneshot::Receiver<()>,
) {
    let Some(mut webhook) = webhook else { return };
    tokio::select! {
        _ = webhook.run_delivery_loop(&recorder) => {}
        _ = agent_stopped => {}
    }
    let _ = timeout(ALERT_FLUSH_TIMEOUT, webhook.deliver_pending_alerts(&recorder)).await;
}

/// Writes `health.json` for the console, which runs in another process.
async fn save_health_periodically(directory: StrategyDirectory, recorder: MetricsRecorder) -> Infallible {
    loop {
        let directory = directory.clone();
        let health = recorder.get_health();
        // A write error needs no handling: readers evaluate an outdated file as unhealthy.
        let _ = spawn_blocking(move || health.save_file(&directory)).await;
        sleep(HEALTH_SAVE_INTERVAL).await;
    }
}
