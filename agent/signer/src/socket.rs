//! The Unix socket in `keys/`, with the ownership and permission checks of both ends.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, symlink},
        net::SocketAddr,
    },
    path::{self, PathBuf},
};

use eyre::{Result, WrapErr, ensure};
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

use crate::key_directory::KeyDirectory;

const SOCKET_FILE: &str = "signer.sock";
const LOCK_FILE: &str = "signer.lock";

pub(crate) fn get_socket_path(directory: &KeyDirectory) -> PathBuf {
    directory.to_path().join(SOCKET_FILE)
}

/// A path to the socket that fits in a socket address, which is limited to about 100 bytes.
struct SocketAddress {
    path: PathBuf,
    /// Contains a symlink to the key directory if the socket's own path is too long. It is removed on drop.
    _symlink_directory: Option<TempDir>,
}

fn resolve_socket_address(directory: &KeyDirectory) -> io::Result<SocketAddress> {
    let path = get_socket_path(directory);
    if SocketAddr::from_pathname(&path).is_ok() {
        return Ok(SocketAddress { path, _symlink_directory: None });
    }
    let symlink_directory = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp")?;
    let symlink_path = symlink_directory.path().join("keys");
    symlink(path::absolute(directory.to_path())?, &symlink_path)?;
    Ok(SocketAddress { path: symlink_path.join(SOCKET_FILE), _symlink_directory: Some(symlink_directory) })
}

/// The users to whom the socket's file mode grants access.
#[derive(Clone, Copy)]
pub(crate) enum SocketAccess {
    OwnerOnly,
    OwnerAndGroup,
}

impl SocketAccess {
    fn to_permissions(self) -> Permissions {
        match self {
            Self::OwnerOnly => Permissions::from_mode(0o600),
            Self::OwnerAndGroup => Permissions::from_mode(0o660),
        }
    }
}

/// A listening socket whose file is removed on drop.
pub(crate) struct SocketListener {
    pub socket: UnixListener,
    path: PathBuf,
    _lock: File,
}

impl SocketListener {
    /// Listens on the socket in `directory`. Fails if another signer holds the directory's lock file.
    pub fn bind(directory: &KeyDirectory, access: SocketAccess) -> Result<Self> {
        let path = get_socket_path(directory);
        let lock = File::create(directory.to_path().join(LOCK_FILE))?;
        ensure!(lock.try_lock().is_ok(), "a signer is already listening on {}", path.display());
        // This process holds the lock, so an existing socket file is stale: its signer was killed.
        if path.exists() {
            fs::remove_file(&path)?;
        }
        let address = resolve_socket_address(directory)?;
        let socket =
            UnixListener::bind(&address.path).wrap_err_with(|| format!("cannot listen on {}", path.display()))?;
        fs::set_permissions(&path, access.to_permissions())?;
        Ok(Self { socket, path, _lock: lock })
    }
}

impl Drop for SocketListener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Connects to the socket in `directory`, or returns `None` if no process is listening.
///
/// Fails if the listener's user does not own `directory`, or if the socket is world-accessible.
pub(crate) async fn connect_socket(directory: &KeyDirectory) -> Result<Option<UnixStream>> {
    let path = get_socket_path(directory);
    let display_path = path.display();
    let address = resolve_socket_address(directory)?;
    let stream = match UnixStream::connect(&address.path).await {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
            return Ok(None);
        }
        result => result.wrap_err_with(|| format!("cannot connect to {display_path}"))?,
    };
    let peer_uid = stream.peer_cred()?.uid();
    let owner_uid = fs::metadata(directory.to_path())?.uid();
    ensure!(
        peer_uid == owner_uid,
        "uid {peer_uid} is listening on {display_path}, but the key directory is owned by uid {owner_uid}"
    );
    ensure!(fs::metadata(&path)?.mode() & 0o006 == 0, "{display_path} is world-accessible: restart `belay signer`");
    Ok(Some(stream))
}
