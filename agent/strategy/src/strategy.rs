//! An opened strategy: its directory, node and journal, and reads of its account under the granted mandate.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use alloy::primitives::{Address, B256};
use belay_chain::{ChainObservation, ChainReader, RpcProvider};
use belay_core::{account::Grant, agent::AgentState, invalid_input, mandate::Mandate, session::Session};
use belay_journal::Journal;
use belay_signer::KeyDirectory;
use eyre::{Result, bail, ensure, eyre};
use tokio::time::{self, Instant};

use crate::{
    directory::{AgentLock, Deployment, PaperRole, StrategyDirectory},
    draft_portfolio::build_draft_portfolio,
    paper_run::prepare_paper_directory,
    settings::Settings,
};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Long enough for a command that runs an embedded agent to finish.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// A strategy with its journal open. Clones share the journal connection and the RPC client.
#[derive(Clone)]
pub struct Strategy {
    /// The directory, addressed as the live account or as a paper portfolio.
    pub directory: StrategyDirectory,
    /// URLs and credentials.
    pub settings: Arc<Settings>,
    /// The account. For a paper portfolio its address is zero.
    pub deployment: Deployment,
    /// The client of the account's chain.
    pub rpc: RpcProvider,
    journal: Arc<Mutex<Journal>>,
}

/// A session, with the chain reader for its assets.
#[derive(Clone)]
pub struct SessionContext {
    /// The mandate and its grant.
    pub session: Arc<Session>,
    /// Reads the account and the mandate's assets.
    pub chain_reader: ChainReader,
}

impl Strategy {
    /// Opens the portfolio that [`StrategyDirectory::resolve_active`] selects, which may be a paper one.
    pub fn open(directory: &StrategyDirectory, settings: Settings) -> Result<Self> {
        Self::open_directory(&directory.resolve_active()?, settings)
    }

    /// Opens exactly the portfolio that `directory` addresses. Deposits use this to reach the live account at any level.
    pub fn open_directory(directory: &StrategyDirectory, settings: Settings) -> Result<Self> {
        let deployment =
            if directory.is_paper() { prepare_paper_directory(directory)? } else { directory.require_deployment()? };
        let rpc = RpcProvider::new(&settings.resolve_rpc_urls(deployment.chain_id)?, deployment.chain_id)?;
        let journal = Arc::new(Mutex::new(Journal::open(&directory.get_journal_path())?));
        Ok(Self { directory: directory.clone(), settings: Arc::new(settings), deployment, rpc, journal })
    }

    /// Opens the paper portfolio `role` of this strategy, on the same node.
    pub fn open_paper_strategy(&self, role: PaperRole) -> Result<Self> {
        let directory = self.directory.with_paper_role(role);
        let deployment = prepare_paper_directory(&directory)?;
        let journal = Arc::new(Mutex::new(Journal::open(&directory.get_journal_path())?));
        Ok(Self { directory, deployment, journal, ..self.clone() })
    }

    /// Takes the agent lock, waiting up to `LOCK_TIMEOUT` for its holder to release it.
    pub async fn acquire_lock(&self) -> Result<AgentLock> {
        let started = Instant::now();
        loop {
            match self.directory.try_lock()? {
                Some(lock) => return Ok(lock),
                None if started.elapsed() < LOCK_TIMEOUT => time::sleep(LOCK_POLL_INTERVAL).await,
                None => bail!("an agent is already running in {}: stop it first", self.directory.path().display()),
            }
        }
    }

    /// Locks the shared journal connection.
    pub fn lock_journal(&self) -> MutexGuard<'_, Journal> {
        // A panic cannot leave a transaction half done: SQLite rolls it back.
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads the checkpoint, or returns the initial state if the journal has none.
    pub fn load_agent_state(&self) -> Result<AgentState> {
        Ok(self
            .lock_journal()
            .read_checkpoint()?
            .unwrap_or_else(|| AgentState::from_start_block(self.deployment.start_block)))
    }

    /// Reads the live account under the session that the chain now names, with its logs from block `logs_from`.
    ///
    /// `known_context` is returned unchanged unless a new grant has been included.
    pub async fn read_account(
        &self,
        known_context: Option<SessionContext>,
        logs_from: Option<u64>,
    ) -> Result<(SessionContext, ChainObservation)> {
        let mut mandate;
        let mut chain_reader;
        let mut observation;
        if let Some(context) = known_context {
            observation = context.chain_reader.fetch_observation(logs_from).await?;
            let known_grant = &context.session.grant;
            if observation.grant.as_ref().map_or(known_grant.number == 0, |grant| grant == known_grant) {
                return Ok((context, observation));
            }
            mandate = context.session.mandate.clone();
            chain_reader = context.chain_reader;
        } else {
            mandate = self.load_latest_mandate()?;
            chain_reader = self.create_chain_reader(&mandate)?;
            observation = chain_reader.fetch_observation(logs_from).await?;
        }
        // Another mandate may list other assets, so the account is read again under it.
        while let Some(grant) = observation.grant.as_ref().filter(|grant| grant.mandate_hash != mandate.compute_hash())
        {
            mandate = self.find_mandate(grant.mandate_hash)?;
            chain_reader = self.create_chain_reader(&mandate)?;
            observation = chain_reader.fetch_observation(logs_from).await?;
        }
        let grant = match &observation.grant {
            Some(grant) => validate_grant(&mandate, grant, &observation)?,
            None => build_draft_portfolio(&mandate, &observation)?.session.grant.clone(),
        };
        Ok((SessionContext { session: Arc::new(Session { mandate, grant }), chain_reader }, observation))
    }

    /// Returns the mandate of the latest recorded grant, or else the draft.
    pub fn load_latest_mandate(&self) -> Result<Mandate> {
        let granted = self.lock_journal().find_session_at(u64::MAX)?.filter(|session| session.grant.number > 0);
        granted.map_or_else(|| self.directory.read_mandate(), |session| Ok(session.mandate.clone()))
    }

    fn find_mandate(&self, hash: B256) -> Result<Mandate> {
        let recorded = self.lock_journal().find_mandate(hash)?;
        let read_matching_draft = || self.directory.read_mandate().ok().filter(|draft| draft.compute_hash() == hash);
        recorded.or_else(read_matching_draft).ok_or_else(|| {
            eyre!(
                "the account was granted under a mandate that this directory does not have ({hash}): copy in the \
                 mandate.toml that was authorised, or run `belay authorise`"
            )
        })
    }

    fn create_chain_reader(&self, mandate: &Mandate) -> Result<ChainReader> {
        let mandate_chain_id = mandate.network.chain_id;
        let account_chain_id = self.deployment.chain_id;
        if mandate_chain_id != account_chain_id {
            return Err(invalid_input!(
                "mandate.toml is for chain {mandate_chain_id}, and the account is on chain {account_chain_id}"
            )
            .into());
        }
        let relay = KeyDirectory::new(self.directory.path()).list_key_addresses().ok().and_then(|keys| keys.relay);
        Ok(ChainReader::new(self.rpc.clone(), mandate, Some(self.deployment.account), relay))
    }
}

/// Checks that the limits in `grant` are those of `mandate`. The account stores the mandate's hash but cannot check
/// that the limits derive from it. A mismatch is tolerated once the session has ended.
fn validate_grant(mandate: &Mandate, grant: &Grant, observation: &ChainObservation) -> Result<Grant> {
    let account = &observation.snapshot.account;
    let owner = observation.owner.unwrap_or(Address::ZERO);
    let has_ended = !account.is_session_live(grant, observation.snapshot.block.time);
    let mismatches = mandate.find_grant_mismatches(
        grant,
        &account.thresholds,
        owner,
        &belay_chain::venues::compute_venue_addresses(&mandate.network),
    );
    ensure!(
        mismatches.is_empty() || (has_ended && grant.assets.len() == mandate.assets.len()),
        "the grant does not follow its mandate, so nothing will trade under it ({}): run `belay authorise`",
        mismatches.join("; ")
    );
    Ok(grant.clone())
}
