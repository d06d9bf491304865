//! Runs the core's paper account and submitter against the real chain's prices, markets and quotes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use alloy::primitives::B256;
use belay_chain::{ChainObservation, ChainReader};
use belay_core::{
    OperationId,
    account::AssetKind,
    agent::{Agent, AgentEvent, AgentState, RunMode},
    mandate::Mandate,
    paper::{self, PaperAccount, PaperOperation, PaperSubmissionError, PaperSubmitter},
    quote::Quote,
    snapshot::Snapshot,
};
use belay_strategy::{SessionContext, Strategy, directory::PaperRole, level_state::LevelState, paper_run::PaperRun};
use eyre::{Result, ensure};
use tokio::sync::mpsc;

use crate::submission_command::{SignRequest, SubmissionCommand};

/// Replaces the account, the signer and the bundler in a paper run. Clones share one paper account.
#[derive(Clone)]
pub(crate) struct PaperExecutor {
    chain_reader: ChainReader,
    state: Arc<Mutex<PaperExecutorState>>,
}

/// The executor of a paper run, and the agent state that belongs to the same run.
pub(crate) struct OpenedPaperRun {
    pub executor: PaperExecutor,
    pub agent_state: AgentState,
}

struct PaperExecutorState {
    paper_run: PaperRun,
    /// The latest snapshot of the chain, which was read without an account.
    market_snapshot: Snapshot,
}

impl PaperExecutor {
    /// Loads the saved paper run of `strategy` or creates a new one, and writes nothing. Returns `None` if `strategy`
    /// is a real account.
    ///
    /// Only [`RunMode::Plan`] discards a saved run whose mandate or level is out of date.
    pub fn open(strategy: &Strategy, run_mode: RunMode) -> Result<Option<OpenedPaperRun>> {
        let directory = &strategy.directory;
        let Some(role) = directory.get_paper_role() else { return Ok(None) };
        let build_current_run =
            || PaperRun::from_level_state(&LevelState::read(directory)?, || directory.read_mandate(), role);
        let journal = strategy.lock_journal();
        let (saved_run, saved_state, journal_head) = journal.run_read_transaction(|| {
            Ok((PaperRun::load_from_journal(&journal)?, journal.read_checkpoint::<AgentState>()?, journal.read_head()?))
        })?;

        if let Some(paper_run) = saved_run
            && let Some(agent_state) = saved_state
        {
            if run_mode < RunMode::Plan || paper_run.has_same_key(&build_current_run()?) {
                return Ok(Some(OpenedPaperRun { executor: Self::new(strategy, paper_run), agent_state }));
            }
            if role == PaperRole::Planner {
                tracing::warn!("the mandate or the autonomy level has changed; starting a new paper run");
            }
        }
        let paper_run = PaperRun { after_seq: journal_head.seq, ..build_current_run()? };
        let agent_state = AgentState::default().with_decision_count(journal_head.latest_decision);
        Ok(Some(OpenedPaperRun { executor: Self::new(strategy, paper_run), agent_state }))
    }

    fn new(strategy: &Strategy, paper_run: PaperRun) -> Self {
        Self {
            chain_reader: ChainReader::new(strategy.rpc.clone(), &paper_run.mandate, None, None),
            state: Arc::new(Mutex::new(PaperExecutorState { paper_run, market_snapshot: Snapshot::default() })),
        }
    }

    /// Returns a copy of the paper run, for the checkpoint.
    pub fn get_paper_run(&self) -> PaperRun {
        self.lock_state().paper_run.clone()
    }

    /// Reads the markets and adds the paper account, as [`Strategy::read_account`] reads a real account.
    pub async fn read_account(
        &self,
        known_context: Option<SessionContext>,
        log_start_block: Option<u64>,
    ) -> Result<(SessionContext, ChainObservation)> {
        let mut observation = self.chain_reader.fetch_observation(None).await?;
        let block_number = observation.snapshot.block.number;
        let mut state = self.lock_state();
        state.market_snapshot = observation.snapshot.clone();

        let PaperRun { mandate, account, pending_account, .. } = &mut state.paper_run;
        if let Some((_, included)) = pending_account.take_if(|(from_block, _)| *from_block <= block_number) {
            *account = Some(included);
        }
        let account = match account {
            Some(account) => account,
            None => account.insert(open_account(mandate, &observation)?),
        };
        observation.snapshot = account.build_snapshot(observation.snapshot);
        observation.owner = Some(paper::OWNER);
        observation.logs =
            log_start_block.map(|start_block| account.read_logs(start_block, block_number)).unwrap_or_default();

        let context = match known_context {
            Some(context) if context.session.grant.number == observation.snapshot.account.grant => context,
            _ => SessionContext { session: account.build_session(mandate), chain_reader: self.chain_reader.clone() },
        };
        Ok((context, observation))
    }

    /// Grants a new session in the next block if the current one is about to expire, as the owner would.
    pub fn renew_session(&self, agent: &Agent) {
        let mut state = self.lock_state();
        if let Some(mut account) = state.clone_latest_account()
            && account.renew_session(agent, &state.market_snapshot)
        {
            state.set_pending_account(account);
        }
    }

    /// Executes `commands` in order and sends their results to `events`, until either channel closes.
    pub async fn process_commands(
        self,
        mut commands: mpsc::UnboundedReceiver<SubmissionCommand>,
        events: mpsc::UnboundedSender<AgentEvent>,
    ) {
        let mut submitter = PaperSubmitter::default();
        while let Some(command) = commands.recv().await {
            let event = match command {
                SubmissionCommand::Sign(request) => submitter.sign_operation(build_paper_operation(request)),
                SubmissionCommand::Send { operation_id } => {
                    paper::build_sent_event(operation_id, self.send_operation(&mut submitter, operation_id).await)
                }
                SubmissionCommand::RetireKeys { .. } => continue,
            };
            if events.send(event).is_err() {
                return;
            }
        }
    }

    async fn send_operation(
        &self,
        submitter: &mut PaperSubmitter,
        operation_id: OperationId,
    ) -> Result<(), PaperSubmissionError> {
        let operation = submitter.take_operation(operation_id)?;
        // The order is quoted again, so that a price change since the decision affects the fill.
        let quote = match operation.to_order() {
            Some(order) => self.chain_reader.quote_order(&order).await?.first().copied(),
            None => None,
        };
        self.lock_state().execute_operation(&operation, quote)
    }

    fn lock_state(&self) -> MutexGuard<'_, PaperExecutorState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PaperExecutorState {
    /// Executes `operation` with effect from the next block. A failure leaves the account unchanged.
    fn execute_operation(
        &mut self,
        operation: &PaperOperation,
        quote: Option<Quote>,
    ) -> Result<(), PaperSubmissionError> {
        let mut account = self.clone_latest_account().ok_or(PaperSubmissionError::MarketUnavailable)?;
        paper::submit_operation(&mut account, &self.paper_run.mandate, self.market_snapshot.clone(), operation, quote)?;
        self.set_pending_account(account);
        Ok(())
    }

    /// Returns a copy of the account that includes pending changes, or `None` before the first market read.
    fn clone_latest_account(&self) -> Option<PaperAccount> {
        match &self.paper_run.pending_account {
            Some((_, account)) => Some(account.clone()),
            None => self.paper_run.account.clone(),
        }
    }

    /// Makes `account` visible from the next block, as a transaction that is sent now would be.
    fn set_pending_account(&mut self, account: PaperAccount) {
        self.paper_run.pending_account = Some((self.market_snapshot.block.number + 1, account));
    }
}

fn build_paper_operation(request: SignRequest) -> PaperOperation {
    PaperOperation {
        id: request.operation_id,
        call: *request.call,
        urgency: request.urgency,
        decision_id: request.decision_id,
        hash: B256::from(rand::random::<[u8; 32]>()),
    }
}

/// Opens a paper account that holds the mandate's capital.
///
/// Fails if an asset's contracts do not match the mandate, because the grant keeps the values that are read now.
fn open_account(mandate: &Mandate, observation: &ChainObservation) -> Result<PaperAccount> {
    let assets = mandate.assets.iter().zip(&observation.decimals).zip(&observation.snapshot.assets);
    for ((config, decimals), reading) in assets {
        let has_price = match config.kind {
            AssetKind::Token => decimals.feed.is_some(),
            AssetKind::Vault => reading.share_price.is_some(),
            AssetKind::Aave => true,
        };
        ensure!(
            has_price && decimals.token == Some(config.decimals),
            "the contracts of {} on this chain do not match mandate.toml: run `belay doctor`",
            config.symbol
        );
    }
    let feed_decimals: Vec<_> = observation.decimals.iter().map(|decimals| decimals.feed.unwrap_or_default()).collect();
    Ok(PaperAccount::open(mandate, &observation.snapshot, &feed_decimals)?)
}
