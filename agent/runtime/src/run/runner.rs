//! The event loop of one agent.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use belay_core::{
    agent::{Agent, AgentEffect, AgentEvent, RunMode},
    failure::ChainReadError,
    paper,
    request::AgentRequest,
};
use belay_strategy::{SessionContext, Strategy, directory::AgentLock, paper_run::AgentCheckpoint};
use eyre::{Result, WrapErr};
use tokio::{
    task::{JoinSet, spawn_blocking},
    time::timeout,
};

use super::{
    effects::{ActiveSession, EffectExecutor},
    head_poller::{HeadPollError, HeadPoller},
    inbox::{INTERNAL_REQUEST_ID, InboxAction, RequestInbox},
    planner_service::PlannerService,
    session_observation::SessionObservation,
    startup::{RestoredAgent, read_first_observation, restore_agent, run_startup_checks},
};
use crate::{
    clock::read_wall_clock,
    metrics::{MetricsRecorder, PipelineStage},
    paper_executor::PaperExecutor,
};

const JOURNAL_RETRY_DELAY: Duration = Duration::from_secs(1);

/// Background work that follows an agent's state during [`AgentRunner::run_until_shutdown`].
pub(crate) trait CompanionTask {
    /// Called before each event, when all of the agent's records are durable. An error stops the runner.
    fn handle_commit(&mut self, agent: &Agent, head_poller: Option<&HeadPoller>) -> Result<()>;

    /// Stops the work, concurrently with the runner's last commit.
    async fn stop(self);
}

/// Drives one agent, and holds its strategy's agent lock. Dropping it aborts all of its tasks.
pub struct AgentRunner {
    strategy: Strategy,
    metrics_recorder: MetricsRecorder,
    run_mode: RunMode,
    agent: Agent,
    /// The simulated account of a paper run. `None` for a real account.
    paper_executor: Option<PaperExecutor>,
    /// `None` until the first successful observation.
    session: Option<ActiveSession>,
    /// If [`Self::start`] receives none, one is started with the first session, which provides the block time.
    head_poller: Option<HeadPoller>,
    /// The latest block number from `head_poller`.
    head_block: u64,
    /// At most one chain read, so that observations reach the agent in order.
    observation_task: JoinSet<Result<SessionObservation>>,
    /// The block at which the current grant was first observed. `None` once the older keys are retired.
    grant_observed_block: Option<u64>,
    effect_executor: EffectExecutor,
    inbox: RequestInbox,
    /// Effects whose records are not durable yet. Until they are, none is executed and no further event is received.
    uncommitted_effects: Vec<AgentEffect>,
    /// Declared last, so that it is released after the tasks are aborted.
    _lock: AgentLock,
}

impl AgentRunner {
    /// Restores the agent of `strategy`, reads the chain, and processes the queued requests.
    ///
    /// In [`RunMode::Plan`], fails if the chain cannot be read or a startup check fails. The other modes start in a
    /// chain outage instead, and they wait until the account's logs have caught up.
    pub async fn start(
        strategy: Strategy,
        lock: AgentLock,
        run_mode: RunMode,
        head_poller: Option<HeadPoller>,
        metrics_recorder: MetricsRecorder,
    ) -> Result<Self> {
        let RestoredAgent { agent, paper_executor } = restore_agent(&strategy, run_mode)?;
        let mut first_observation =
            read_first_observation(&strategy, paper_executor.as_ref(), agent.get_log_start_block(), run_mode).await;
        let mut signer = None;
        if run_mode == RunMode::Plan {
            let observation = first_observation?;
            signer = run_startup_checks(&strategy, &observation).await?;
            first_observation = Ok(observation);
        }
        let effect_executor =
            EffectExecutor::start(strategy.clone(), paper_executor.clone(), signer, metrics_recorder.clone());
        let mut runner = Self {
            strategy,
            metrics_recorder,
            run_mode,
            agent,
            paper_executor,
            session: None,
            head_poller,
            head_block: 0,
            observation_task: JoinSet::new(),
            grant_observed_block: None,
            effect_executor,
            inbox: RequestInbox::new(run_mode),
            uncommitted_effects: Vec::new(),
            _lock: lock,
        };
        if run_mode == RunMode::Plan {
            // A pause that was queued while the agent was stopped must apply before the observation causes a resend.
            runner.read_inbox(|request| matches!(request, AgentRequest::Command(_)))?;
        }
        runner.apply_observation(first_observation);
        runner.read_inbox(|_| true)?;
        runner.flush_effects().await?;
        Ok(runner)
    }

    /// Returns the agent that this runner drives.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Processes events until `is_done` returns `true` or an error. It is called before each event.
    pub async fn run_until(&mut self, mut is_done: impl FnMut(&Agent) -> Result<bool>) -> Result<()> {
        while !is_done(&self.agent)? {
            self.process_next_event().await?;
            self.flush_effects().await?;
        }
        Ok(())
    }

    /// Reads the latest block, and processes events until no read, plan, decision or operation is in progress.
    pub async fn run_until_idle(&mut self) -> Result<()> {
        // A read that is in progress may be of an older block, so it is aborted.
        self.observation_task = JoinSet::new();
        self.read_chain();
        while !self.is_idle() {
            self.process_next_event().await?;
            self.flush_effects().await?;
        }
        Ok(())
    }

    /// Processes events until `shutdown` completes or `companion` fails, and then stops both.
    ///
    /// A failed journal commit is retried every second, and no event is processed until it succeeds.
    pub(crate) async fn run_until_shutdown(
        mut self,
        shutdown: impl Future<Output = ()>,
        mut companion: impl CompanionTask,
    ) -> Result<()> {
        tokio::pin!(shutdown);
        let run_result = loop {
            if let Err(error) = companion.handle_commit(&self.agent, self.head_poller.as_ref()) {
                break Err(error);
            }
            tokio::select! {
                () = &mut shutdown => break Ok(()),
                result = self.process_next_event() => result?,
            }
            while let Err(error) = self.flush_effects().await {
                tracing::error!("trading is suspended until the journal can be written: {error:#}");
                if timeout(JOURNAL_RETRY_DELAY, &mut shutdown).await.is_ok() {
                    return Err(error);
                }
            }
        };
        let (stop_result, ()) = tokio::join!(self.stop(), companion.stop());
        stop_result.and(run_result)
    }

    /// Records that the agent has stopped, and releases the agent lock.
    pub async fn stop(mut self) -> Result<()> {
        self.apply_event(AgentEvent::Stopping);
        self.flush_effects().await
    }

    fn is_idle(&self) -> bool {
        self.observation_task.is_empty() && self.effect_executor.query_tasks.is_empty() && self.agent.is_idle()
    }

    /// Waits for one input and passes it to the agent.
    ///
    /// Cancellation safe: every branch's future is cancellation safe, and no handler awaits.
    async fn process_next_event(&mut self) -> Result<()> {
        let executor = &mut self.effect_executor;
        tokio::select! {
            Some(observation) = self.observation_task.join_next() => self.apply_observation(observation?),
            Some(event) = executor.submission_events.recv() => self.apply_submission_event(event),
            Some(event) = executor.query_tasks.join_next() => self.apply_event(event?),
            Some(head) = wait_for_head(self.head_poller.as_mut()) => self.apply_head(head),
            () = self.inbox.wait_for_poll() => self.poll_inbox()?,
            Some(result) = executor.submission_task.join_next() => result.wrap_err("the submission task has stopped")?,
        }
        Ok(())
    }

    /// Steps the agent with `event`, and queues its effects. In a paper run, also approves any escalation.
    fn apply_event(&mut self, event: AgentEvent) {
        self.metrics_recorder.record_event(&event);
        let started_at = Instant::now();
        self.uncommitted_effects.extend(self.agent.step(event));
        self.metrics_recorder.record_step(&self.agent, started_at.elapsed());
        if self.paper_executor.is_some()
            && let Some(request) = paper::build_auto_approval(self.agent.agent_state())
        {
            self.apply_event(AgentEvent::Requested { id: INTERNAL_REQUEST_ID, request: Box::new(request) });
        }
    }

    fn apply_submission_event(&mut self, event: AgentEvent) {
        let is_send_result = matches!(event, AgentEvent::Sent { .. });
        self.apply_event(event);
        // A chain that mines on demand has already included the operation.
        if is_send_result && !self.agent.is_idle() {
            self.read_chain();
        }
    }

    fn apply_head(&mut self, head: Result<u64, HeadPollError>) {
        match head {
            Ok(block_number) => {
                self.head_block = block_number;
                self.read_chain_if_behind();
            }
            Err(error) => self.apply_chain_error(ChainReadError::new(error)),
        }
    }

    fn apply_chain_error(&mut self, error: ChainReadError) {
        self.apply_event(AgentEvent::ChainUnavailable { error, now: read_wall_clock() });
    }

    fn poll_inbox(&mut self) -> Result<()> {
        let has_changes = self.strategy.lock_journal().poll_for_changes()?;
        if has_changes {
            self.read_inbox(|_| true)?;
        }
        Ok(())
    }

    /// Processes the queued requests for which `is_selected` returns `true`, in order.
    fn read_inbox(&mut self, is_selected: impl Fn(&AgentRequest) -> bool) -> Result<()> {
        let queue = self.strategy.lock_journal().list_pending_requests()?;
        for enqueued in queue.into_iter().filter(|enqueued| is_selected(&enqueued.request)) {
            match self.inbox.accept_request(enqueued) {
                Some(InboxAction::Deliver { id, request }) => self.apply_event(AgentEvent::Requested { id, request }),
                Some(InboxAction::Reply { id, reply }) => {
                    self.uncommitted_effects.push(AgentEffect::Reply { request: id, reply });
                }
                None => {}
            }
        }
        Ok(())
    }

    fn read_chain_if_behind(&mut self) {
        if self.agent.portfolio().is_none_or(|portfolio| portfolio.snapshot.block.number < self.head_block) {
            self.read_chain();
        }
    }

    /// Starts a chain read, unless one is in progress.
    fn read_chain(&mut self) {
        if !self.observation_task.is_empty() {
            return;
        }
        let strategy = self.strategy.clone();
        let paper_executor = self.paper_executor.clone();
        let known_context = self.session.as_ref().map(|session| session.context.clone());
        let log_start_block = self.agent.get_log_start_block();
        let recorder = self.metrics_recorder.clone();
        self.observation_task.spawn(async move {
            let read =
                SessionObservation::read_chain(&strategy, paper_executor.as_ref(), known_context, log_start_block);
            recorder.time_stage(PipelineStage::Observe, read).await
        });
    }

    /// Passes the result of a chain read to the agent, and starts the next read if one is due.
    fn apply_observation(&mut self, result: Result<SessionObservation>) {
        let observation = match result.and_then(|observation| observation.validate_for_mode(self.run_mode)) {
            Ok(observation) => observation,
            Err(error) => return self.apply_chain_error(ChainReadError::new(error)),
        };
        let is_catching_up = observation.is_catching_up();
        let SessionObservation { session_context, chain, logs_error } = observation;
        let session = Arc::clone(&session_context.session);
        let session_key = session.grant.key;

        match &mut self.session {
            Some(active) if Arc::ptr_eq(&active.context.session, &session) => active.context = session_context,
            _ => {
                self.activate_session(session_context, chain.snapshot.block.number);
                self.apply_event(AgentEvent::SessionLoaded { session, author: chain.owner.unwrap_or_default() });
            }
        }
        let logs = match logs_error {
            Some(error) => Err(ChainReadError::new(error)),
            None => Ok(chain.logs),
        };
        self.apply_event(AgentEvent::ChainObserved { snapshot: Arc::new(chain.snapshot), logs });

        if let Some(paper_executor) = &self.paper_executor {
            paper_executor.renew_session(&self.agent);
        }
        // The blocks before the log start block are at confirmation depth.
        if self.grant_observed_block.is_some_and(|block_number| block_number < self.agent.get_log_start_block()) {
            self.grant_observed_block = None;
            self.effect_executor.retire_old_keys(session_key);
        }
        if is_catching_up {
            self.read_chain();
        } else {
            self.read_chain_if_behind();
        }
    }

    /// Replaces the active session with `context`, which was first observed at `block_number`.
    fn activate_session(&mut self, context: SessionContext, block_number: u64) {
        let session = &context.session;
        if self.head_poller.is_none() {
            let block_time = session.mandate.network.block_time;
            self.head_poller = Some(HeadPoller::start_polling(self.strategy.rpc.clone(), block_time));
        }
        let planner_service = match self.session.take() {
            // A renewal under the same mandate keeps the planner and its price history.
            Some(previous) if previous.context.session.grant.mandate_hash == session.grant.mandate_hash => {
                previous.planner_service
            }
            _ => {
                Arc::new(PlannerService::new(self.strategy.clone(), Arc::clone(session), self.metrics_recorder.clone()))
            }
        };
        self.grant_observed_block = (session.grant.number > 0).then_some(block_number);
        self.session = Some(ActiveSession { context, planner_service });
    }

    /// Commits the queued records and replies, and only then executes the queued effects.
    ///
    /// If the commit fails, the effects stay queued and the call can be repeated. Not cancellation safe: the commit
    /// would complete with its effects still queued.
    async fn flush_effects(&mut self) -> Result<()> {
        self.commit_records().await?;
        for effect in mem::take(&mut self.uncommitted_effects) {
            match &effect {
                AgentEffect::Record(record) => self.metrics_recorder.count_record(record),
                AgentEffect::Reply { request, .. } => self.inbox.complete_request(*request),
                _ => {}
            }
            if let Some(session) = &self.session {
                self.effect_executor.execute_effect(effect, &self.agent, session);
            }
        }
        Ok(())
    }

    /// Writes the queued records and replies with a checkpoint, in one transaction. Does nothing if there are none.
    async fn commit_records(&mut self) -> Result<()> {
        let mut records = Vec::new();
        let mut replies = Vec::new();
        for effect in &self.uncommitted_effects {
            match effect {
                AgentEffect::Record(record) => records.push(record.clone()),
                AgentEffect::Reply { request, reply } => replies.extend(self.inbox.build_reply(*request, reply)),
                _ => {}
            }
        }
        if records.is_empty() && replies.is_empty() {
            return Ok(());
        }
        let checkpoint = AgentCheckpoint {
            agent_state: self.agent.agent_state().clone(),
            paper_run: self.paper_executor.as_ref().map(PaperExecutor::get_paper_run),
        };
        let strategy = self.strategy.clone();
        let commit = spawn_blocking(move || strategy.lock_journal().commit(&records, Some(&checkpoint), &replies));
        let result = self.metrics_recorder.time_stage(PipelineStage::Journal, commit).await?;
        self.metrics_recorder.record_result(PipelineStage::Journal, &result);
        result?;
        Ok(())
    }
}

/// Returns `None` immediately if there is no `head_poller`, which disables its `select!` branch. Cancellation safe.
async fn wait_for_head(head_poller: Option<&mut HeadPoller>) -> Option<Result<u64, HeadPollError>> {
    Some(head_poller?.wait_for_head().await)
}
