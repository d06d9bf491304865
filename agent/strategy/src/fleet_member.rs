//! Names the strategy directories of a fleet without opening them.

use std::{collections::BTreeSet, ffi::OsStr, path::PathBuf};

use belay_core::text::sanitize_text;
use eyre::Result;

use crate::{directory::StrategyDirectory, settings::Settings, strategy::Strategy};

/// A strategy directory named on the command line. Nothing in it has been read yet.
#[derive(Clone, Debug)]
pub struct FleetMember {
    /// The directory's name, or its path if another member has the same name.
    pub name: String,
    /// The member's directory.
    pub directory: StrategyDirectory,
    rpc_url_flag: Option<String>,
}

impl FleetMember {
    /// Creates one member for each distinct directory in `paths`. `rpc_url_flag` overrides each member's nodes.
    pub fn from_paths(paths: &[PathBuf], rpc_url_flag: Option<&str>) -> Vec<Self> {
        let mut canonical_paths = BTreeSet::new();
        let distinct_paths: Vec<_> = paths
            .iter()
            .map(|path| (path, path.canonicalize().unwrap_or_else(|_| path.clone())))
            .filter(|(_, canonical_path)| canonical_paths.insert(canonical_path.clone()))
            .collect();
        let is_unique =
            |name: &&OsStr| canonical_paths.iter().filter(|other| other.file_name() == Some(name)).count() == 1;
        let build_member = |(path, canonical_path): (&PathBuf, PathBuf)| {
            let name = canonical_path.file_name().filter(is_unique).unwrap_or(path.as_os_str()).to_string_lossy();
            // The name becomes a label value of every metric.
            let name = sanitize_text(&name).replace(['"', '\\'], "_");
            Self { name, directory: StrategyDirectory::new(path), rpc_url_flag: rpc_url_flag.map(str::to_owned) }
        };
        distinct_paths.into_iter().map(build_member).collect()
    }

    /// Loads the member's settings.
    pub fn load_settings(&self) -> Result<Settings> {
        Settings::load(&self.directory, self.rpc_url_flag.as_deref())
    }

    /// Opens the member's active portfolio: see [`Strategy::open`].
    pub fn open_strategy(&self) -> Result<Strategy> {
        Strategy::open(&self.directory, self.load_settings()?)
    }
}
