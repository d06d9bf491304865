//! The options that select and decrypt the key of an owner, a guardian or an approver.

use std::path::PathBuf;

use alloy::signers::local::PrivateKeySigner;
use belay_core::invalid_input;
use belay_owner::Keystore;
use eyre::Result;
use zeroize::Zeroizing;

/// The keystore with which a command signs.
#[derive(clap::Args)]
#[command(next_help_heading = "Signing")]
pub struct KeystoreArgs {
    /// The name of a keystore in ~/.foundry/keystores. Not needed on the local chain.
    #[arg(long = "account", value_name = "NAME", env = "ETH_KEYSTORE_ACCOUNT")]
    keystore_name: Option<String>,
    /// The path of a keystore file.
    #[arg(long = "keystore", value_name = "FILE", env = "ETH_KEYSTORE")]
    keystore_path: Option<PathBuf>,
    /// A file that contains the keystore's password.
    #[arg(long, value_name = "FILE", env = "ETH_PASSWORD")]
    password_file: Option<PathBuf>,
}

impl KeystoreArgs {
    /// Decrypts the selected keystore. If none is selected, returns the devnet key of `chain_id`.
    ///
    /// If there is no such key either, the error suggests `alternative`, a way to proceed without a local key.
    pub fn load_signer(&self, chain_id: u64, alternative: &str) -> Result<PrivateKeySigner> {
        if let Some(keystore) = self.find_keystore()? {
            return self.decrypt_keystore(&keystore);
        }
        Keystore::get_devnet_key(chain_id).ok_or_else(|| {
            invalid_input!("a signature is required: pass --account NAME or --keystore FILE, or {alternative}").into()
        })
    }

    fn find_keystore(&self) -> Result<Option<Keystore>> {
        match (&self.keystore_path, &self.keystore_name) {
            (Some(_), Some(_)) => {
                Err(invalid_input!("select one keystore, with either --account or --keystore").into())
            }
            (Some(path), None) => Ok(Some(Keystore::from_path(path)?)),
            (None, Some(name)) => Ok(Some(Keystore::from_name(name)?)),
            (None, None) => Ok(None),
        }
    }

    /// Decrypts `keystore` with the password in `--password-file`, or prompts for the password.
    fn decrypt_keystore(&self, keystore: &Keystore) -> Result<PrivateKeySigner> {
        if let Some(password_file) = &self.password_file {
            return keystore.decrypt_key_with_password_file(password_file);
        }
        let password = dialoguer::Password::new()
            .with_prompt(format!("Password for {}", keystore.path().display()))
            .allow_empty_password(true)
            .interact()
            .map(Zeroizing::new)
            .map_err(|_| invalid_input!("cannot prompt for the password without a terminal: pass --password-file"))?;
        keystore.decrypt_key(&password)
    }
}
