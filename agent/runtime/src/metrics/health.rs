//! The health summary that `/health` serves and `health.json` stores.

use std::{collections::BTreeMap, fs, io::Write};

use belay_core::{Seconds, Timestamp};
use belay_strategy::directory::StrategyDirectory;
use eyre::Result;
use tempfile::NamedTempFile;

use crate::clock::read_wall_clock;

const HEALTH_VERSION: u32 = 1;
/// The maximum age of a healthy agent's last observation, and how long a failure to sign or submit affects health.
pub(super) const MAX_STAGE_AGE: Seconds = Seconds::from_minutes(2);

/// A stage of the agent's pipeline. It displays as the value of the `stage` label and log field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum PipelineStage {
    /// Reading the account, the markets and the logs from the chain.
    Observe,
    /// Reading the planner's research sources.
    Research,
    /// Requesting a proposal from the planner.
    Plan,
    /// Requesting a quote from a venue.
    Quote,
    /// Running one step of the agent, which includes the risk checks.
    Validate,
    /// Requesting the reviewer model's verdict.
    Review,
    /// Committing records to the journal.
    Journal,
    /// Simulating and signing an operation.
    Sign,
    /// Sending an operation to a bundler or through the relay.
    Submit,
    /// Posting an alert to the webhook.
    Alert,
}

/// The health of one strategy's agent.
#[derive(Clone, Debug, Default)]
pub struct AgentHealth {
    /// The version of the stored form.
    pub(super) version: u32,
    /// Whether the agent observes the chain and could record, submit and report an exit. Planner failures are ignored.
    pub is_ok: bool,
    /// Whether the agent is running.
    pub is_running: bool,
    /// The error that stopped the agent or prevented its start.
    pub error: Option<String>,
    /// The number of the last block that was observed and checked.
    pub last_block: Option<u64>,
    /// The last run of each stage that has run.
    pub stages: BTreeMap<PipelineStage, StageHealth>,
}

/// The result of a stage's last run.
#[derive(Clone, Debug, Default)]
pub struct StageHealth {
    /// The wall-clock time at which the run finished.
    pub finished_at: Timestamp,
    /// The run's duration in microseconds.
    pub duration_micros: u64,
    /// The run's error message, or `None` if it succeeded.
    pub error: Option<String>,
}

impl AgentHealth {
    /// Reads the health that the agent of `directory` last saved, and evaluates it at the current time.
    ///
    /// The file is ignored if no agent is running, or if it is unreadable or of another version.
    pub fn read(directory: &StrategyDirectory) -> Result<Self> {
        let is_running = directory.resolve_active()?.is_agent_running()?;
        let saved = if is_running { Self::load_file(directory) } else { None };
        Ok(Self { is_running, ..saved.unwrap_or_default() }.evaluate_status())
    }

    /// Replaces `health.json` atomically. It skips `fsync`, because the file is rewritten every few seconds.
    pub(crate) fn save_file(&self, directory: &StrategyDirectory) -> Result<()> {
        let mut temp_file = NamedTempFile::new_in(directory.path())?;
        temp_file.write_all(&serde_json::to_vec(self)?)?;
        temp_file.persist(directory.get_health_path())?;
        Ok(())
    }

    /// Computes `is_ok` from the stages, at the current time.
    pub(super) fn evaluate_status(self) -> Self {
        let now = read_wall_clock();
        let is_observing = self.stages.get(&PipelineStage::Observe).is_some_and(|last_run| last_run.is_recent(now));
        let has_critical_failure =
            self.stages.iter().any(|(&stage, last_run)| last_run.is_critical_failure(stage, now));
        Self { version: HEALTH_VERSION, is_ok: self.is_running && is_observing && !has_critical_failure, ..self }
    }

    fn load_file(directory: &StrategyDirectory) -> Option<Self> {
        let bytes = fs::read(directory.get_health_path()).ok()?;
        let health: Self = serde_json::from_slice(&bytes).ok()?;
        (health.version == HEALTH_VERSION).then_some(health)
    }
}

impl StageHealth {
    fn is_recent(&self, now: Timestamp) -> bool {
        now <= self.finished_at + MAX_STAGE_AGE
    }

    /// Returns whether this run of `stage` failed in a way that makes the agent unhealthy at `now`.
    fn is_critical_failure(&self, stage: PipelineStage, now: Timestamp) -> bool {
        match stage {
            PipelineStage::Observe | PipelineStage::Journal | PipelineStage::Alert => self.error.is_some(),
            // These stages run only for an operation, so their failures expire instead of waiting for the next one.
            PipelineStage::Sign | PipelineStage::Submit => self.error.is_some() && self.is_recent(now),
            PipelineStage::Research
            | PipelineStage::Plan
            | PipelineStage::Quote
            | PipelineStage::Validate
            | PipelineStage::Review => false,
        }
    }
}
