//! Reads the chain for the agent. A failure to read the account's logs must not disable stop-losses.

use belay_chain::{ChainObservation, RpcError};
use belay_core::{Seconds, agent::RunMode, local, text::format_duration};
use belay_strategy::{SessionContext, Strategy};
use eyre::{Report, Result, ensure};

use crate::{clock::read_wall_clock, paper_executor::PaperExecutor};

/// On a public chain, an older latest block means that the node is out of sync.
const MAX_HEAD_AGE: Seconds = Seconds::from_minutes(3);

/// An observation of the chain, and the session that was in effect at its block.
pub(super) struct SessionObservation {
    pub session_context: SessionContext,
    pub chain: ChainObservation,
    /// The error from reading the account's logs. If it is set, `chain` contains no logs.
    pub logs_error: Option<Report>,
}

impl SessionObservation {
    /// Reads the account and its logs from `log_start_block`. If that fails for a real account, reads it without logs.
    pub async fn read_chain(
        strategy: &Strategy,
        paper_executor: Option<&PaperExecutor>,
        known_context: Option<SessionContext>,
        log_start_block: u64,
    ) -> Result<Self> {
        if let Some(paper_executor) = paper_executor {
            let (session_context, chain) = paper_executor.read_account(known_context, Some(log_start_block)).await?;
            return Ok(Self { session_context, chain, logs_error: None });
        }
        let logs_error = match strategy.read_account(known_context.clone(), Some(log_start_block)).await {
            Ok((session_context, chain)) => return Ok(Self { session_context, chain, logs_error: None }),
            Err(error) => error,
        };
        match strategy.read_account(known_context, None).await {
            // A block before those that the journal has recorded would show outdated balances.
            Ok((session_context, chain)) if chain.snapshot.block.number + 1 >= log_start_block => {
                Ok(Self { session_context, chain, logs_error: Some(logs_error) })
            }
            _ => Err(logs_error),
        }
    }

    /// Returns whether the logs are missing only because their block range takes more than one read.
    pub fn is_catching_up(&self) -> bool {
        matches!(self.logs_error.as_ref().and_then(Report::downcast_ref), Some(RpcError::CatchingUp { .. }))
    }

    /// Fails if the block is older than [`MAX_HEAD_AGE`], or if the logs are missing and `run_mode` requires them.
    pub fn validate_for_mode(self, run_mode: RunMode) -> Result<Self> {
        let block_age = read_wall_clock().saturating_duration_since(self.chain.snapshot.block.time);
        // The local chain's clock is independent of the wall clock.
        let is_local_chain = self.session_context.session.mandate.network.chain_id == local::CHAIN_ID;
        ensure!(
            block_age <= MAX_HEAD_AGE || is_local_chain,
            "the node's latest block is {} old: the node is out of sync, or this machine's clock is wrong",
            format_duration(block_age)
        );
        match self.logs_error {
            // Without logs, a command's embedded agent could not determine the outcome of its trade.
            Some(error) if run_mode != RunMode::Plan => Err(error),
            _ => Ok(self),
        }
    }
}
