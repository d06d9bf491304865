//! The strategies that the console serves, with their caches.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use belay_core::invalid_input;
use belay_journal::Journal;
use belay_owner::ladder::LadderStatus;
use belay_strategy::{FleetMember, Strategy};
use eyre::Result;

use crate::pending_plans::PendingPlans;

/// A ladder status is cached for this many times as long as it took to compute, which bounds its share of a core.
const LADDER_CACHE_TTL_FACTOR: u32 = 100;

/// The served strategies, in the order of the command line.
#[derive(Clone)]
pub(crate) struct ConsoleStrategies(pub Arc<[Arc<ConsoleStrategy>]>);

/// One served strategy, with its caches and pending plans.
pub(crate) struct ConsoleStrategy {
    pub member: FleetMember,
    cached_strategy: Mutex<Option<Strategy>>,
    pub pending_plans: PendingPlans,
    cached_ladder: Mutex<Option<CachedLadder>>,
}

struct CachedLadder {
    status: LadderStatus,
    expires_at: Instant,
}

impl ConsoleStrategies {
    pub fn get_by_index(&self, index: usize) -> Result<Arc<ConsoleStrategy>> {
        Ok(self.0.get(index).cloned().ok_or_else(|| invalid_input!("this console has no strategy at index {index}"))?)
    }
}

impl ConsoleStrategy {
    pub fn new(member: FleetMember) -> Self {
        Self {
            member,
            cached_strategy: Mutex::default(),
            pending_plans: PendingPlans::default(),
            cached_ladder: Mutex::default(),
        }
    }

    /// Returns the opened strategy. It is opened on first use, and again when it changes between paper and live.
    pub fn open_strategy(&self) -> Result<Strategy> {
        let mut cached = self.cached_strategy.lock().unwrap_or_else(PoisonError::into_inner);
        let is_on_paper = self.member.directory.resolve_active()?.is_paper();
        Ok(match cached.as_ref().filter(|strategy| strategy.directory.is_paper() == is_on_paper) {
            Some(strategy) => strategy.clone(),
            None => cached.insert(self.member.open_strategy()?).clone(),
        })
    }

    /// Returns the ladder status. Computing it verifies the whole journal, so it blocks and is cached.
    pub fn read_ladder_status(&self) -> Result<LadderStatus> {
        let mut cached = self.cached_ladder.lock().unwrap_or_else(PoisonError::into_inner);
        let started_at = Instant::now();
        if let Some(cached) = cached.as_ref().filter(|cached| started_at < cached.expires_at) {
            return Ok(cached.status.clone());
        }
        let status = LadderStatus::read(&self.member.directory)?;
        let expires_at = Instant::now() + started_at.elapsed() * LADDER_CACHE_TTL_FACTOR;
        *cached = Some(CachedLadder { status: status.clone(), expires_at });
        Ok(status)
    }

    /// Runs `read` in one read transaction on a blocking thread. A strategy with no journal reads as an empty one.
    pub async fn read_journal<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Journal) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let directory = self.member.directory.clone();
        let run_read = move || {
            let path = directory.resolve_active()?.get_journal_path();
            let journal = if path.exists() { Journal::open_read_only(&path) } else { Journal::open_temporary() }?;
            journal.run_read_transaction(|| read(&journal))
        };
        tokio::task::spawn_blocking(run_read).await?
    }
}
