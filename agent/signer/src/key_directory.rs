//! Operations on a strategy's `keys/` directory that need no password.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use alloy::primitives::Address;
use eyre::{Result, WrapErr, ensure};

use crate::{
    binding::AccountBinding,
    stored::{KeyRole, KeystoreName, StoredBinding},
};

/// The addresses of the keys in a key directory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyAddresses {
    /// The relay key's address, or `None` if no signer has run in the directory.
    pub relay: Option<Address>,
    /// The session keys' addresses, in order of creation.
    pub sessions: Vec<Address>,
}

/// A strategy's `keys/` directory, which holds the binding, the keystores and the signer's socket.
#[derive(Clone, Debug)]
pub struct KeyDirectory {
    strategy_directory: PathBuf,
}

impl KeyDirectory {
    /// Returns the key directory of `strategy_directory`, without accessing the file system.
    pub fn new(strategy_directory: &Path) -> Self {
        Self { strategy_directory: strategy_directory.into() }
    }

    /// Returns the path of `keys/`.
    pub fn to_path(&self) -> PathBuf {
        self.strategy_directory.join("keys")
    }

    /// Writes `binding` to `binding.json`, and creates the directory if it is missing.
    ///
    /// A running signer keeps the binding that it read at startup.
    pub fn write_binding(&self, binding: AccountBinding) -> Result<()> {
        if self.read_binding().is_ok_and(|current_binding| current_binding == binding) {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(self.to_path())?;
        let json = serde_json::to_vec_pretty(&StoredBinding { version: StoredBinding::VERSION, binding })?;
        self.write_file_atomically(StoredBinding::FILE_NAME, 0o640, |temporary_path| {
            Ok(fs::write(temporary_path, json)?)
        })
    }

    /// Reads `binding.json`. Fails if it is missing, malformed or of an unsupported version.
    pub fn read_binding(&self) -> Result<AccountBinding> {
        let path = self.to_path().join(StoredBinding::FILE_NAME);
        let format_read_error =
            || format!("cannot read {}: `belay deploy` or `belay attach` writes it", path.display());
        let json = fs::read(&path).wrap_err_with(format_read_error)?;
        let StoredBinding { version, binding } = serde_json::from_slice(&json).wrap_err_with(format_read_error)?;
        ensure!(
            version == StoredBinding::VERSION,
            "{} has unsupported version {version}: upgrade belay to read it",
            path.display()
        );
        Ok(binding)
    }

    /// Lists the keys' addresses from the keystores' file names. The result is empty if the directory is missing.
    pub fn list_key_addresses(&self) -> Result<KeyAddresses> {
        let mut addresses = KeyAddresses::default();
        for keystore in self.list_keystores()? {
            match keystore.role {
                KeyRole::Relay => addresses.relay = addresses.relay.or(Some(keystore.address)),
                KeyRole::Session { .. } => addresses.sessions.push(keystore.address),
            }
        }
        Ok(addresses)
    }

    pub(crate) fn strategy_directory(&self) -> &Path {
        &self.strategy_directory
    }

    pub(crate) fn get_keystore_path(&self, keystore: KeystoreName) -> PathBuf {
        self.to_path().join(keystore.to_file_name())
    }

    /// Lists the keystores in sorted order.
    pub(crate) fn list_keystores(&self) -> Result<Vec<KeystoreName>> {
        let entries = match fs::read_dir(self.to_path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            result => result.wrap_err_with(|| format!("cannot list {}", self.to_path().display()))?,
        };
        let mut keystores = Vec::new();
        for entry in entries {
            keystores.extend(entry?.file_name().to_str().and_then(KeystoreName::from_file_name));
        }
        keystores.sort();
        Ok(keystores)
    }

    /// Locks the directory until the returned file is dropped.
    ///
    /// Hold the lock while creating or deleting a key, because two signers may share a directory.
    pub(crate) fn acquire_lock(&self) -> Result<File> {
        let directory = File::open(self.to_path())?;
        directory.lock()?;
        Ok(directory)
    }

    /// Fails unless the effective user owns the directory and no other user can write to it.
    ///
    /// Write access would allow replacing the binding or the socket.
    pub(crate) fn check_permissions(&self) -> Result<()> {
        let path = self.to_path();
        let metadata = fs::metadata(&path)?;
        let owner_uid = metadata.uid();
        let path = path.display();
        ensure!(
            owner_uid == rustix::process::geteuid().as_raw(),
            "{path} is owned by uid {owner_uid}: start `belay signer` as that user"
        );
        ensure!(metadata.mode() & 0o022 == 0, "{path} is writable by other users: run `chmod go-w {path}`");
        Ok(())
    }

    /// Creates or replaces `file_name` atomically, so that it is only ever visible complete, synced and with `mode`.
    ///
    /// `write_contents` receives a temporary path, in a private subdirectory, at which it must create the file.
    pub(crate) fn write_file_atomically(
        &self,
        file_name: &str,
        mode: u32,
        write_contents: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let directory = self.to_path();
        let path = directory.join(file_name);
        let write_and_rename = || -> Result<()> {
            let temporary_directory =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(&directory)?;
            let temporary_path = temporary_directory.path().join(file_name);
            write_contents(&temporary_path)?;
            fs::set_permissions(&temporary_path, Permissions::from_mode(mode))?;
            File::open(&temporary_path)?.sync_all()?;
            fs::rename(&temporary_path, &path)?;
            Ok(File::open(&directory)?.sync_all()?)
        };
        write_and_rename().wrap_err_with(|| format!("cannot write {}", path.display()))
    }
}
