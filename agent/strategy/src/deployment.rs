//! `deployment.json`: the on-chain account of a strategy directory.

use std::path::Path;

use alloy::primitives::Address;
use belay_core::{invalid_input, stored_struct};
use eyre::Result;
use serde::{Deserialize, Serialize};

use crate::files::{read_text, write_atomic};

const FORMAT_VERSION: u32 = 1;

/// The account that a strategy trades through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deployment {
    /// The chain that the account is on.
    pub chain_id: u64,
    /// The account's address.
    pub account: Address,
    /// The ERC-4337 EntryPoint that the account accepts operations from.
    pub entry_point: Address,
    /// The account's owner when the file was written.
    pub owner: Address,
    /// The account has no event before this block.
    pub start_block: u64,
}

stored_struct!(Deployment {
    "chain_id" => chain_id: u64,
    "account" => account: Address,
    "entry_point" => entry_point: Address,
    "owner" => owner: Address,
    "block" => start_block: u64,
});

#[derive(Serialize, Deserialize)]
struct VersionedFile<T> {
    #[serde(rename = "version")]
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl Deployment {
    /// Reads the file at `path`, or returns `None` if there is none.
    pub(crate) fn read_file(path: &Path) -> Result<Option<Self>> {
        let Some(text) = read_text(path)? else { return Ok(None) };
        let to_corrupt_file_error = |error| {
            invalid_input!("{} is damaged ({error}): move it away and run `belay attach ADDRESS`", path.display())
        };
        // The version is read first, because another version may have other keys.
        let VersionedFile { version, content } = serde_json::from_str(&text).map_err(to_corrupt_file_error)?;
        if version != FORMAT_VERSION {
            return Err(invalid_input!("{} is of version {version}: upgrade Belay to read it", path.display()).into());
        }
        Ok(Some(serde_json::from_value(content).map_err(to_corrupt_file_error)?))
    }

    /// Replaces the file at `path` atomically.
    pub(crate) fn write_file(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(&VersionedFile { version: FORMAT_VERSION, content: self })?;
        write_atomic(path, text + "\n")
    }
}
