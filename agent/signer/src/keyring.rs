//! The decrypted keys of one strategy.
//!
//! The key directory is authoritative and the keyring is a cache, because another signer may create or delete keys.

use std::{collections::HashMap, fs, os::unix::fs::MetadataExt, path::Path};

use alloy::primitives::{Address, B256, Signature};
use eth_keystore::KeystoreError;
use eyre::{Result, WrapErr, bail, ensure, eyre};
use k256::ecdsa::SigningKey;
use rand08::rngs::OsRng;
use zeroize::Zeroizing;

use crate::{
    binding::AccountBinding,
    key_directory::KeyDirectory,
    password::{self, Password},
    stored::{KeyRole, KeystoreName},
};

const MAX_SESSION_KEYS: usize = 256;

pub(crate) struct UnlockedKey {
    pub address: Address,
    /// Zeroised on drop. It is boxed so that moving the struct leaves no copy of the key in memory.
    signing_key: Box<SigningKey>,
}

impl UnlockedKey {
    fn new(signing_key: SigningKey) -> Self {
        Self { address: Address::from_private_key(&signing_key), signing_key: Box::new(signing_key) }
    }

    pub fn sign_hash(&self, hash: B256) -> Result<Signature> {
        Ok(self.signing_key.sign_prehash_recoverable(hash.as_slice())?.into())
    }

    /// Generates a random key and writes its keystore, encrypted with `password`.
    fn create_keystore(directory: &KeyDirectory, role: KeyRole, password: &Password) -> Result<Self> {
        let key = Self::new(SigningKey::random(&mut OsRng));
        let file_name = KeystoreName { role, address: key.address }.to_file_name();
        let key_bytes = Zeroizing::new(<[u8; 32]>::from(key.signing_key.to_bytes()));
        directory.write_file_atomically(&file_name, 0o600, |temporary_path| {
            let temporary_directory = temporary_path.parent().expect("temporary_path has a parent directory");
            eth_keystore::encrypt_key(temporary_directory, &mut OsRng, &key_bytes, password, Some(&file_name))?;
            Ok(())
        })?;
        Ok(key)
    }

    /// Decrypts `keystore`. Fails if other users can access the file, or if its key does not match its file name.
    fn decrypt_keystore(directory: &KeyDirectory, keystore: KeystoreName, password: &Password) -> Result<Self> {
        let path = directory.get_keystore_path(keystore);
        let display_path = path.display();
        ensure!(
            fs::metadata(&path)?.mode() & 0o077 == 0,
            "{display_path} is accessible to other users: run `chmod 600 {display_path}`"
        );
        let key_bytes = match eth_keystore::decrypt_key(&path, password) {
            Err(KeystoreError::MacMismatch) => bail!("the password does not open {display_path}"),
            result => Zeroizing::new(result.wrap_err_with(|| format!("{display_path} is not a valid keystore"))?),
        };
        match SigningKey::from_slice(&key_bytes).map(Self::new) {
            Ok(key) if key.address == keystore.address => Ok(key),
            _ => bail!("{display_path} does not contain the private key of {}", keystore.address),
        }
    }
}

pub(crate) struct Keyring {
    pub directory: KeyDirectory,
    pub binding: AccountBinding,
    pub relay_key: UnlockedKey,
    password: Password,
    session_keys: HashMap<Address, UnlockedKey>,
}

impl Keyring {
    /// Reads the binding and the password, then decrypts the relay key, or creates it on first use.
    ///
    /// The relay key is created first and never deleted, so decrypting it ensures that all keystores share a password.
    pub fn unlock(directory: KeyDirectory, password_file: Option<&Path>) -> Result<Self> {
        let binding = directory.read_binding()?;
        directory.check_permissions()?;
        let password = password::resolve_password(&directory, binding.chain_id, password_file)?;
        let _lock = directory.acquire_lock()?;
        let relay_key = match directory.list_keystores()?.first() {
            Some(&keystore) if keystore.role == KeyRole::Relay => {
                UnlockedKey::decrypt_keystore(&directory, keystore, &password)?
            }
            _ => UnlockedKey::create_keystore(&directory, KeyRole::Relay, &password)?,
        };
        Ok(Self { directory, binding, relay_key, password, session_keys: HashMap::new() })
    }

    pub fn is_unlocked(&self, address: Address) -> bool {
        self.session_keys.contains_key(&address)
    }

    /// Returns the session key of `address`, decrypting its keystore on first use.
    pub fn unlock_session_key(&mut self, address: Address) -> Result<&UnlockedKey> {
        if !self.is_unlocked(address) {
            let keystores = self.list_session_keystores()?;
            let index = self.find_keystore_index(&keystores, address)?;
            let key = UnlockedKey::decrypt_keystore(&self.directory, keystores[index], &self.password)?;
            self.session_keys.insert(address, key);
        }
        Ok(&self.session_keys[&address])
    }

    pub fn create_session_key(&mut self) -> Result<Address> {
        let _lock = self.directory.acquire_lock()?;
        let keystores = self.list_session_keystores()?;
        ensure!(
            keystores.len() < MAX_SESSION_KEYS,
            "{} contains the maximum of {MAX_SESSION_KEYS} session keys: delete those that were never granted",
            self.directory.to_path().display()
        );
        let serial_number = match keystores.last().map(|keystore| keystore.role) {
            Some(KeyRole::Session { serial_number }) => serial_number.saturating_add(1),
            _ => 1,
        };
        let key = UnlockedKey::create_keystore(&self.directory, KeyRole::Session { serial_number }, &self.password)?;
        let address = key.address;
        self.session_keys.insert(address, key);
        Ok(address)
    }

    /// Deletes the session keys created before `confirmed_key` and returns their addresses.
    ///
    /// Newer keys are kept, because they may belong to grants that are not yet included on-chain.
    pub fn delete_keys_before(&mut self, confirmed_key: Address) -> Result<Vec<Address>> {
        let _lock = self.directory.acquire_lock()?;
        let keystores = self.list_session_keystores()?;
        let (obsolete, retained) = keystores.split_at(self.find_keystore_index(&keystores, confirmed_key)?);
        self.session_keys.retain(|address, _| retained.iter().any(|keystore| keystore.address == *address));
        for &keystore in obsolete {
            fs::remove_file(self.directory.get_keystore_path(keystore))?;
        }
        Ok(obsolete.iter().map(|keystore| keystore.address).collect())
    }

    fn list_session_keystores(&self) -> Result<Vec<KeystoreName>> {
        let mut keystores = self.directory.list_keystores()?;
        keystores.retain(|keystore| keystore.role != KeyRole::Relay);
        Ok(keystores)
    }

    fn find_keystore_index(&self, keystores: &[KeystoreName], address: Address) -> Result<usize> {
        keystores.iter().position(|keystore| keystore.address == address).ok_or_else(|| {
            eyre!(
                "{} contains no session key {address}: run `belay authorise` to grant a new key",
                self.directory.to_path().display()
            )
        })
    }
}
