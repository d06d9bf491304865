//! A strategy directory: the path of each file, and access to the mandate, the deployment and the agent lock.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use belay_core::{invalid_input, mandate::Mandate};
use eyre::{Report, Result, WrapErr};

use crate::files::{format_write_error, read_text, write_if_absent};
pub use crate::{agent_lock::AgentLock, deployment::Deployment};

/// The `settings.toml` that `belay init` writes.
pub(crate) const SETTINGS_TEMPLATE: &str = include_str!("settings.toml");
/// Files that must stay out of version control. The settings are among them because URLs contain API keys.
const GITIGNORE_ENTRIES: [&str; 8] = [
    "/.env",
    "/settings.toml",
    "/keys/",
    "/journal.sqlite*",
    "/agent.lock",
    "/alerts.json",
    "/health.json",
    "/shadow/",
];

/// Which planner a paper portfolio follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PaperRole {
    /// The mandate's planner.
    Planner,
    /// The baseline that the planner is compared with.
    Baseline,
}

/// A strategy directory, addressed either as the live account or as one of its paper portfolios.
///
/// A paper portfolio has its own journal and lock under `shadow/`, and no deployment.
#[derive(Clone, Debug)]
pub struct StrategyDirectory {
    path: PathBuf,
    paper_role: Option<PaperRole>,
}

impl StrategyDirectory {
    /// Addresses the live account of the directory at `path`, which need not exist.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), paper_role: None }
    }

    /// Addresses the paper portfolio `role` of the same directory.
    pub fn with_paper_role(&self, role: PaperRole) -> Self {
        Self { path: self.path.clone(), paper_role: Some(role) }
    }

    /// Addresses the live account of the same directory.
    pub fn to_live(&self) -> Self {
        Self::new(&self.path)
    }

    /// Returns the paper portfolio addressed, or `None` for the live account.
    pub fn get_paper_role(&self) -> Option<PaperRole> {
        self.paper_role
    }

    /// Returns whether a paper portfolio is addressed.
    pub fn is_paper(&self) -> bool {
        self.paper_role.is_some()
    }

    /// Returns the directory's own path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the path of `shadow/`, which holds the paper journals and the stress scenario results.
    pub fn get_shadow_path(&self) -> PathBuf {
        self.path.join("shadow")
    }

    /// Returns the directory that holds the journal and the lock of the portfolio addressed.
    pub(crate) fn get_state_path(&self) -> PathBuf {
        match self.paper_role {
            None => self.path.clone(),
            Some(PaperRole::Planner) => self.get_shadow_path(),
            Some(PaperRole::Baseline) => self.get_shadow_path().join("baseline"),
        }
    }

    /// Returns the path of `mandate.toml`.
    pub fn get_mandate_path(&self) -> PathBuf {
        self.path.join("mandate.toml")
    }

    /// Returns the path of `settings.toml`.
    pub fn get_settings_path(&self) -> PathBuf {
        self.path.join("settings.toml")
    }

    /// Returns the path of `.env`.
    pub fn get_env_path(&self) -> PathBuf {
        self.path.join(".env")
    }

    /// Returns the path of `deployment.json`.
    pub fn get_deployment_path(&self) -> PathBuf {
        self.path.join("deployment.json")
    }

    /// Returns the path of `grant.json`.
    pub fn get_grant_path(&self) -> PathBuf {
        self.path.join("grant.json")
    }

    /// Returns the path of `keys`.
    pub fn get_keys_path(&self) -> PathBuf {
        self.path.join("keys")
    }

    /// Returns the path of `alerts.json`.
    pub fn get_alerts_path(&self) -> PathBuf {
        self.path.join("alerts.json")
    }

    /// Returns the path of `health.json`.
    pub fn get_health_path(&self) -> PathBuf {
        self.path.join("health.json")
    }

    /// Returns the path of the journal of the portfolio addressed.
    pub fn get_journal_path(&self) -> PathBuf {
        self.get_state_path().join("journal.sqlite")
    }

    fn get_lock_path(&self) -> PathBuf {
        self.get_state_path().join("agent.lock")
    }

    /// Parses `mandate.toml`. This is the draft, which may differ from the granted mandate.
    pub fn read_mandate(&self) -> Result<Mandate> {
        let path = self.get_mandate_path();
        let text = read_text(&path)?.ok_or_else(|| {
            invalid_input!("there is no {}: run `belay init`, or name the strategy directory with -C", path.display())
        })?;
        Ok(belay_mandate::parse_mandate(&text).map_err(|error| invalid_input!("{}: {error}", path.display()))?)
    }

    /// Fails if `mandate.toml` exists.
    pub fn ensure_no_mandate(&self) -> Result<()> {
        if self.get_mandate_path().exists() { Err(self.build_mandate_exists_error()) } else { Ok(()) }
    }

    fn build_mandate_exists_error(&self) -> Report {
        let path = self.get_mandate_path();
        invalid_input!("{} exists already: edit it, or name another directory with -C", path.display()).into()
    }

    /// Writes `mandate`, the settings template and `.gitignore` entries. No existing file is overwritten.
    pub fn create_strategy(&self, mandate: &Mandate) -> Result<()> {
        self.ensure_no_mandate()?;
        self.append_gitignore_entries()?;
        write_if_absent(&self.get_settings_path(), SETTINGS_TEMPLATE)?;
        let was_written = write_if_absent(&self.get_mandate_path(), belay_mandate::render_mandate(mandate))?;
        if was_written { Ok(()) } else { Err(self.build_mandate_exists_error()) }
    }

    fn append_gitignore_entries(&self) -> Result<()> {
        let path = self.path.join(".gitignore");
        let existing_text = read_text(&path)?.unwrap_or_default();
        let is_missing = |entry: &&str| !existing_text.lines().any(|line| line == *entry);
        let missing_entries: Vec<_> = GITIGNORE_ENTRIES.into_iter().filter(is_missing).collect();
        if missing_entries.is_empty() {
            return Ok(());
        }
        let separator = if existing_text.is_empty() { "" } else { "\n" };
        let text = format!("{separator}# Belay's secrets and state\n{}\n", missing_entries.join("\n"));
        fs::create_dir_all(&self.path)
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .wrap_err_with(|| format_write_error(&path))
    }

    /// Reads the deployment, or fails with the command that creates one.
    pub fn require_deployment(&self) -> Result<Deployment> {
        if !self.get_deployment_path().exists() && !self.get_mandate_path().exists() {
            let path = self.path.display();
            return Err(invalid_input!(
                "there is no strategy in {path}: run `belay init`, or name its directory with -C"
            )
            .into());
        }
        Ok(self.read_deployment()?.ok_or_else(|| {
            invalid_input!(
                "this strategy has no account yet: run `belay deploy`, or `belay attach ADDRESS` to adopt one"
            )
        })?)
    }

    /// Reads `deployment.json`. Returns `None` if there is none, and for a paper portfolio.
    pub fn read_deployment(&self) -> Result<Option<Deployment>> {
        if self.is_paper() {
            return Ok(None);
        }
        Deployment::read_file(&self.get_deployment_path())
    }

    /// Replaces `deployment.json` atomically.
    pub fn save_deployment(&self, deployment: &Deployment) -> Result<()> {
        deployment.write_file(&self.get_deployment_path())
    }

    /// Takes the agent lock, or returns `None` while another agent holds it.
    pub fn try_lock(&self) -> Result<Option<AgentLock>> {
        AgentLock::try_acquire(&self.get_lock_path())
    }

    /// Returns whether an agent holds the lock. Calling this never prevents an agent from starting.
    pub fn is_agent_running(&self) -> Result<bool> {
        AgentLock::is_held(&self.get_lock_path())
    }
}

#[cfg(test)]
mod tests {
    use alloy::primitives::Address;

    use super::*;

    #[test]
    fn round_trips_deployment_and_rejects_unknown_version() {
        let temp_directory = tempfile::tempdir().unwrap();
        let directory = StrategyDirectory::new(temp_directory.path());
        assert!(directory.require_deployment().unwrap_err().to_string().contains("belay init"));

        let deployment = Deployment {
            chain_id: 1,
            account: Address::repeat_byte(1),
            entry_point: Address::repeat_byte(2),
            owner: Address::repeat_byte(3),
            start_block: 7,
        };
        directory.save_deployment(&deployment).unwrap();
        assert_eq!(directory.require_deployment().unwrap(), deployment);

        fs::write(directory.get_deployment_path(), r#"{"version": 2}"#).unwrap();
        assert!(directory.require_deployment().unwrap_err().to_string().contains("upgrade"));
    }
}
