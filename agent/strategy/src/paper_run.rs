//! Selects the paper run that is due in shadow mode, and defines its checkpoint.
//!
//! Each paper portfolio has its own journal, so that a paper trade cannot be mistaken for a live one.

use std::fs;

use alloy::primitives::{Address, B256, keccak256};
use belay_core::{
    agent::AgentState,
    ladder::build_paper_run_mandate,
    mandate::{AutonomyLevel, Mandate, NetworkConfig},
    paper::{self, PaperAccount},
    stored_struct,
};
use belay_journal::Journal;
use eyre::{Result, WrapErr};
use serde::{Deserialize, Serialize};

use crate::{
    directory::{Deployment, PaperRole, StrategyDirectory},
    level_state::LevelState,
};

/// One paper portfolio's run under one mandate, during one period at one autonomy level.
#[derive(Clone, Debug)]
pub struct PaperRun {
    /// Identifies the mandate and the period. A stored run continues only while its key is the one due.
    pub key: B256,
    /// The mandate as it runs on paper.
    pub mandate: Mandate,
    /// The journal's records up to this one belong to earlier runs.
    pub after_seq: u64,
    /// The paper account, or `None` until the market is first read.
    pub account: Option<PaperAccount>,
    /// A block number, and the account's state from that block on. As on a chain, an operation takes effect in the block
    /// after the one in which it was sent.
    pub pending_account: Option<(u64, PaperAccount)>,
}

stored_struct!(PaperRun {
    "key" => key: B256,
    "mandate" => mandate: Mandate,
    "after_seq" => after_seq: u64,
    #[serde(deserialize_with = "Option::deserialize")]
    "account" => account: Option<PaperAccount>,
    #[serde(deserialize_with = "Option::deserialize")]
    "next" => pending_account: Option<(u64, PaperAccount)>,
});

/// The stored form of a checkpoint. A paper run shares the agent state's row, so that a crash cannot separate them.
#[derive(Serialize)]
pub struct AgentCheckpoint {
    /// The agent's state, whose keys are at the top level.
    #[serde(flatten)]
    pub agent_state: AgentState,
    /// The paper run, or `None` for a live account.
    #[serde(rename = "trial", skip_serializing_if = "Option::is_none")]
    pub paper_run: Option<PaperRun>,
}

impl PaperRun {
    /// Returns the run that is due for `role` at `level_state`, not yet started. `read_draft` is called only when no
    /// granted mandate applies.
    pub fn from_level_state(
        level_state: &LevelState,
        read_draft: impl FnOnce() -> Result<Mandate>,
        role: PaperRole,
    ) -> Result<Self> {
        let granted = level_state.granted_mandate.clone().filter(|_| level_state.level > AutonomyLevel::Shadow);
        let mut mandate = build_paper_run_mandate(&granted.map_or_else(read_draft, Ok)?);
        let key = keccak256(serde_json::to_vec(&(mandate.compute_hash(), level_state.level, level_state.after_seq))?);
        if role == PaperRole::Baseline {
            mandate.planning.planner = mandate.planning.baseline.clone();
            mandate.planning.reviewer = None;
        }
        Ok(Self { key, mandate, after_seq: 0, account: None, pending_account: None })
    }

    /// Reads the run stored in the checkpoint of `journal`, if there is one.
    pub fn load_from_journal(journal: &Journal) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct PaperRunCheckpoint {
            #[serde(rename = "trial")]
            paper_run: Option<PaperRun>,
        }
        Ok(journal.read_checkpoint::<PaperRunCheckpoint>()?.and_then(|checkpoint| checkpoint.paper_run))
    }

    /// Returns whether both runs are for the same mandate and period.
    pub fn has_same_key(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

/// Creates a paper portfolio's directory, and returns a placeholder deployment with no account address.
pub(crate) fn prepare_paper_directory(directory: &StrategyDirectory) -> Result<Deployment> {
    let NetworkConfig { chain_id, entry_point, .. } = directory.read_mandate()?.network;
    let path = directory.get_state_path();
    fs::create_dir_all(&path).wrap_err_with(|| format!("cannot create {}", path.display()))?;
    Ok(Deployment { chain_id, account: Address::ZERO, entry_point, owner: paper::OWNER, start_block: 0 })
}

impl StrategyDirectory {
    /// Returns the portfolio that commands address: the planner's paper portfolio while the strategy is at `shadow` and
    /// has never had a grant, and otherwise the live account.
    pub fn resolve_active(&self) -> Result<Self> {
        if self.is_paper() || self.get_grant_path().exists() {
            return Ok(self.clone());
        }
        let paper = self.with_paper_role(PaperRole::Planner);
        let is_at_shadow_level =
            self.read_mandate().map_or(paper.get_journal_path().exists(), |draft| draft.level == AutonomyLevel::Shadow);
        Ok(if is_at_shadow_level && LevelState::read(self)?.granted_mandate.is_none() { paper } else { self.clone() })
    }
}
