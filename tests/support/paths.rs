//! Locations of the binary under test and of the repository.

use std::path::{Path, PathBuf};

/// The path of the `belay` binary that Cargo built for these tests.
pub const BELAY_BINARY: &str = env!("CARGO_BIN_EXE_belay");

/// Returns the root directory of the repository.
pub fn get_repository_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
