//! Delivers a command's requests to a strategy's agent through the journal's inbox.

use std::time::Duration;

use belay_core::{
    DecisionNumber, Seconds,
    agent::{Agent, RunMode},
    invalid_input,
    record::AlertKind,
    request::{AgentCommand, AgentReply, AgentRequest},
};
use belay_journal::DecisionStatus;
use belay_strategy::{Strategy, directory::AgentLock};
use eyre::{OptionExt, Result, bail, eyre};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    clock::read_wall_clock,
    metrics::MetricsRecorder,
    projection::project_state,
    run::AgentRunner,
    status::{StrategyStatus, read_status},
};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
const SETTLE_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Exceeds the reviewer's timeout, and the time that an operation can stay unknown, under any practical mandate.
const REQUEST_TIMEOUT: Duration = Duration::from_mins(15);
/// How long an embedded agent tolerates a chain outage before the command fails.
const CHAIN_OUTAGE_TIMEOUT: Seconds = Seconds(10);
/// How long to wait for a running agent, which polls the chain head ten times per block, to record the latest logs.
const SYNC_TIMEOUT: Duration = Duration::from_secs(3);

/// Sends requests to the agent of a strategy. If no agent is running, it runs an embedded one in this process.
#[derive(Clone, Copy)]
pub struct AgentClient<'a> {
    strategy: &'a Strategy,
}

impl<'a> AgentClient<'a> {
    /// Creates a client for `strategy`. Performs no I/O.
    pub fn new(strategy: &'a Strategy) -> Self {
        Self { strategy }
    }

    /// Records the account's latest logs in the journal, so that the next proposal is checked against them.
    ///
    /// If an agent is running, waits up to 3 seconds for it to record them. Does nothing for a paper run.
    pub async fn sync_journal(&self) -> Result<()> {
        if self.strategy.directory.is_paper() {
            return Ok(());
        }
        match self.strategy.directory.try_lock()? {
            Some(lock) => self.start_embedded_agent(lock, RunMode::Record).await?.stop().await,
            None => timeout(SYNC_TIMEOUT, self.wait_for_agent_sync()).await.unwrap_or(Ok(())),
        }
    }

    /// Enqueues `request` and waits up to 15 minutes for the agent's reply.
    pub async fn send_request(&self, request: AgentRequest) -> Result<AgentReply> {
        let request_key = format!("{:x}", rand::random::<u128>());
        let may_trade = matches!(request, AgentRequest::Propose { .. } | AgentRequest::Approve { .. });
        let run_mode = if may_trade { RunMode::Execute } else { RunMode::Record };
        self.strategy.lock_journal().enqueue_request(&request_key, &request)?;
        let reply = self.wait_for_result(run_mode, || self.strategy.lock_journal().read_reply(&request_key)).await?;
        reply.ok_or_eyre("timed out waiting for the agent's reply: see `belay log`")
    }

    /// Sends `request` as [`Self::send_request`] does, and converts a rejection to an invalid-input error.
    pub async fn send_command(&self, request: AgentRequest) -> Result<()> {
        match self.send_request(request).await? {
            AgentReply::Rejected(reason) => Err(invalid_input!("{reason}").into()),
            AgentReply::Done | AgentReply::Decided(_) => Ok(()),
        }
    }

    /// Resumes the agent. Call it before the owner clears a halt on chain.
    ///
    /// Fails if the cause of the halt or settlement persists, because the agent would trigger the halt again.
    pub async fn resume_trading(&self) -> Result<()> {
        self.send_command(AgentRequest::Command(AgentCommand::Resume)).await?;
        let agent = project_state(self.strategy).await?;
        let agent_state = agent.agent_state();
        if agent_state.halt_reason().is_some() || agent_state.settlement_cause().is_some() {
            bail!("cannot resume while {}: run `belay authorise` to start a new session", agent.format_state_reason());
        }
        Ok(())
    }

    /// Starts settlement, and waits up to 15 minutes until all positions are closed or their exits are blocked.
    pub async fn settle_positions(&self) -> Result<StrategyStatus> {
        self.send_command(AgentRequest::Command(AgentCommand::Settle)).await?;
        let started_at = Instant::now();
        loop {
            self.execute_pending_actions().await?;
            let status = read_status(self.strategy).await?;
            let has_pending_exit = status.positions.iter().any(|position| position.exit_reason.is_some());
            let is_blocked = status.alerts.contains(&AlertKind::BlockedExit) || !status.state.has_session();
            if !has_pending_exit || is_blocked || started_at.elapsed() > REQUEST_TIMEOUT {
                return Ok(status);
            }
            sleep(SETTLE_POLL_INTERVAL).await;
        }
    }

    /// Waits up to 15 minutes while `decision` is in flight, and returns its latest status.
    pub async fn wait_for_outcome(&self, decision: DecisionNumber) -> Result<DecisionStatus> {
        let find_final_status = || {
            let status = self.read_decision_status(decision)?;
            Ok((!status.outcome.is_in_flight()).then_some(status))
        };
        match self.wait_for_result(RunMode::Execute, find_final_status).await? {
            Some(status) => Ok(status),
            None => self.read_decision_status(decision),
        }
    }

    /// Executes the exits, halt or demotion that are due now. Does nothing if an agent is running.
    pub async fn execute_pending_actions(&self) -> Result<()> {
        let Some(lock) = self.strategy.directory.try_lock()? else { return Ok(()) };
        self.run_embedded_agent(lock, RunMode::Execute, || Ok(true)).await
    }

    fn read_decision_status(&self, decision: DecisionNumber) -> Result<DecisionStatus> {
        let status = self.strategy.lock_journal().read_decision_status(decision)?;
        status.ok_or_else(|| eyre!("decision {decision} is not in the journal"))
    }

    /// Waits until the running agent has recorded the account's latest log. A failed chain read ends the wait.
    async fn wait_for_agent_sync(&self) -> Result<()> {
        let log_start_block = self.strategy.load_agent_state()?.event_cursor().next_block();
        let Ok((_, observation)) = self.strategy.read_account(None, Some(log_start_block)).await else {
            return Ok(());
        };
        let Some(latest_log) = observation.logs.last() else { return Ok(()) };
        while !self.strategy.load_agent_state()?.event_cursor().has_recorded(latest_log) {
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// Polls `find_result`, running an embedded agent whenever the agent lock is free. Returns `None` on timeout.
    async fn wait_for_result<T>(
        &self,
        run_mode: RunMode,
        find_result: impl Fn() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let started_at = Instant::now();
        while find_result()?.is_none() && started_at.elapsed() < REQUEST_TIMEOUT {
            match self.strategy.directory.try_lock()? {
                Some(lock) => self.run_embedded_agent(lock, run_mode, || Ok(find_result()?.is_some())).await?,
                None => sleep(POLL_INTERVAL).await,
            }
        }
        find_result()
    }

    async fn start_embedded_agent(&self, lock: AgentLock, run_mode: RunMode) -> Result<AgentRunner> {
        AgentRunner::start(self.strategy.clone(), lock, run_mode, None, MetricsRecorder::default()).await
    }

    /// Runs an agent until `is_done` returns `true` and no operation is in flight, or until [`REQUEST_TIMEOUT`].
    async fn run_embedded_agent(
        &self,
        lock: AgentLock,
        run_mode: RunMode,
        is_done: impl Fn() -> Result<bool>,
    ) -> Result<()> {
        let mut runner = self.start_embedded_agent(lock, run_mode).await?;
        let started_at = Instant::now();
        let can_stop = |agent: &Agent| {
            if (is_done()? && !has_pending_work(agent, run_mode)) || started_at.elapsed() > REQUEST_TIMEOUT {
                return Ok(true);
            }
            check_chain_outage(agent)?;
            Ok(false)
        };
        runner.run_until(can_stop).await?;
        runner.stop().await
    }
}

/// Returns whether `agent` has work in progress that it can complete in `run_mode`.
fn has_pending_work(agent: &Agent, run_mode: RunMode) -> bool {
    run_mode != RunMode::Record && !agent.is_idle() && agent.portfolio().is_some()
}

/// Fails if the chain has been unavailable for longer than [`CHAIN_OUTAGE_TIMEOUT`].
fn check_chain_outage(agent: &Agent) -> Result<()> {
    if let Some(outage) = agent.chain_outage()
        && read_wall_clock() > outage.since + CHAIN_OUTAGE_TIMEOUT
    {
        bail!(
            "{}. A submitted operation may still be included, at most once; the next command records its outcome",
            outage.error
        );
    }
    Ok(())
}
