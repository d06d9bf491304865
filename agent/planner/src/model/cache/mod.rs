//! A disk cache of model responses, with one file per request.

mod stored;

use std::{fs, io, path::PathBuf};

use alloy_primitives::keccak256;

use self::stored::StoredResponse;
use super::provider::Completion;

/// A directory of responses, each in a file named after the Keccak-256 hash of its key.
pub struct ResponseCache {
    directory: PathBuf,
}

impl ResponseCache {
    /// Creates a cache in `directory`, which need not exist yet.
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// Returns the response cached under `key`. An unreadable or corrupt file, or another version, is a cache miss.
    pub fn read_response(&self, key: &str) -> Option<Completion> {
        let bytes = fs::read(self.build_entry_path(key)).ok()?;
        serde_json::from_slice::<StoredResponse>(&bytes).ok()?.into_completion()
    }

    /// Caches `completion` under `key`. A failure is only logged, because the response is still usable.
    pub fn write_response(&self, key: &str, completion: &Completion) {
        if let Err(error) = self.write_entry(key, completion) {
            tracing::warn!("cannot write the model response to cache directory {}: {error}", self.directory.display());
        }
    }

    fn write_entry(&self, key: &str, completion: &Completion) -> io::Result<()> {
        fs::create_dir_all(&self.directory)?;
        fs::write(self.build_entry_path(key), serde_json::to_vec(&StoredResponse::from(completion))?)
    }

    fn build_entry_path(&self, key: &str) -> PathBuf {
        self.directory.join(format!("{:x}.json", keccak256(key)))
    }
}
