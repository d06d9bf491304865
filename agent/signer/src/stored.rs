//! Stored forms of the files in `keys/`: the contents of `binding.json`, and the keystores' file names.
//!
//! A keystore's contents follow the Web3 Secret Storage format, which `eth_keystore` implements.

use alloy::primitives::Address;
use belay_primitives::stored_struct;
use serde::{Deserialize, Serialize};

use crate::binding::AccountBinding;

// The socket protocol's handshake uses this form too.
stored_struct!(AccountBinding {
    "chain_id" => chain_id: u64,
    "entry_point" => entry_point: Address,
    "account" => account: Address,
    "owner" => owner: Address,
});

/// The contents of `binding.json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredBinding {
    #[serde(rename = "version")]
    pub version: u32,
    #[serde(flatten)]
    pub binding: AccountBinding,
}

impl StoredBinding {
    pub const FILE_NAME: &str = "binding.json";
    pub const VERSION: u32 = 1;
}

/// A keystore's parsed file name, which holds its only public metadata.
///
/// The relay key sorts first, followed by the session keys in order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeystoreName {
    pub role: KeyRole,
    pub address: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeyRole {
    Relay,
    Session { serial_number: u32 },
}

impl KeystoreName {
    /// Parses `relay-{address}.json` or `session-{serial_number}-{address}.json`.
    pub fn from_file_name(file_name: &str) -> Option<Self> {
        let (prefix, address) = file_name.strip_suffix(".json")?.rsplit_once('-')?;
        let role = match prefix {
            "relay" => KeyRole::Relay,
            _ => KeyRole::Session { serial_number: prefix.strip_prefix("session-")?.parse().ok()? },
        };
        Some(Self { role, address: address.parse().ok()? })
    }

    pub fn to_file_name(self) -> String {
        match self.role {
            KeyRole::Relay => format!("relay-{}.json", self.address),
            KeyRole::Session { serial_number } => format!("session-{serial_number}-{}.json", self.address),
        }
    }
}
