//! Loads the owner's key from a Foundry keystore. The key is never read from `.env` or passed to another process.

use std::path::{Path, PathBuf};

use alloy::signers::local::PrivateKeySigner;
use belay_core::{invalid_input, local};
use belay_strategy::files::read_text;
use eyre::{OptionExt, Result, bail};
use zeroize::Zeroizing;

/// The path of an encrypted keystore file.
#[derive(Clone, Debug)]
pub struct Keystore(PathBuf);

impl Keystore {
    /// Selects the keystore at `path`, and fails if that is not a file.
    pub fn from_path(path: &Path) -> Result<Self> {
        if !path.is_file() {
            bail!(invalid_input!("there is no keystore at {}; `cast wallet list` lists yours", path.display()));
        }
        Ok(Self(path.into()))
    }

    /// Selects the keystore that `cast wallet import` or `cast wallet new` saved under `name`.
    pub fn from_name(name: &str) -> Result<Self> {
        let home_directory = std::env::home_dir()
            .ok_or_eyre("the home directory is unknown; pass the keystore's path with --keystore")?;
        Self::from_path(&home_directory.join(".foundry/keystores").join(name))
    }

    /// Returns the key of Anvil's first account if `chain_id` is the local chain's, where no keystore is required.
    pub fn get_devnet_key(chain_id: u64) -> Option<PrivateKeySigner> {
        if chain_id != local::CHAIN_ID {
            return None;
        }
        PrivateKeySigner::from_bytes(&local::OWNER_KEY).ok()
    }

    /// The keystore file's path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Decrypts the key with `password`.
    pub fn decrypt_key(&self, password: &str) -> Result<PrivateKeySigner> {
        PrivateKeySigner::decrypt_keystore(self.path(), password).map_err(|error| {
            let path = self.path().display();
            invalid_input!("cannot decrypt {path} ({error}); check the password and that the file is a keystore").into()
        })
    }

    /// Decrypts the key with the contents of `password_file`. Like Foundry, it ignores trailing whitespace.
    pub fn decrypt_key_with_password_file(&self, password_file: &Path) -> Result<PrivateKeySigner> {
        let Some(password) = read_text(password_file)?.map(Zeroizing::new) else {
            bail!(invalid_input!("the password file {} does not exist", password_file.display()));
        };
        self.decrypt_key(password.trim_end())
    }
}

#[cfg(test)]
mod tests {
    use belay_core::InvalidInputError;

    use super::*;

    #[test]
    fn reports_missing_keystore_as_invalid_input() {
        let directory = tempfile::tempdir().unwrap();
        let error = Keystore::from_path(&directory.path().join("missing")).unwrap_err();
        assert!(error.is::<InvalidInputError>(), "{error}");
    }
}
