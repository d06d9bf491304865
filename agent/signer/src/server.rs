//! The signer process: hardening, listening, and access control of connections.

use std::{
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use eyre::Result;
use futures::future::join_all;
use rustix::process::{self, Resource, Rlimit};
use tokio::{
    net::UnixStream,
    signal::unix::{Signal, SignalKind, signal},
    task::{JoinSet, spawn_blocking},
};

use crate::{
    error::ServerError,
    handler::RequestHandler,
    key_directory::KeyDirectory,
    keyring::Keyring,
    protocol::{MessageStream, encode_error_response},
    socket::{SocketAccess, SocketListener},
};

/// The maximum number of concurrent connections for each strategy.
pub(crate) const MAX_CONNECTIONS: usize = 16;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_secs(1);

/// Disables core dumps, restricts the umask and, on Linux, blocks memory access by the user's other processes.
///
/// Call it before reading a password or a key.
pub fn harden_process() -> Result<()> {
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    #[cfg(target_os = "linux")]
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable)?;
    process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    Ok(())
}

/// A server for the socket in the key directory of each of one or more strategies.
pub struct SignerServer {
    endpoints: Vec<StrategyEndpoint>,
    allowed_uid: Option<u32>,
}

impl SignerServer {
    /// Unlocks the keys in each of `strategy_directories` and listens on its socket.
    ///
    /// The server accepts connections only from the process's effective user and from `allowed_uid`.
    pub fn bind(
        strategy_directories: &[PathBuf],
        password_file: Option<&Path>,
        allowed_uid: Option<u32>,
    ) -> Result<Self> {
        let access = if allowed_uid.is_some() { SocketAccess::OwnerAndGroup } else { SocketAccess::OwnerOnly };
        let mut endpoints = Vec::new();
        for strategy_directory in strategy_directories {
            let keyring = Keyring::unlock(KeyDirectory::new(strategy_directory), password_file)?;
            let listener = SocketListener::bind(&keyring.directory, access)?;
            endpoints.push(StrategyEndpoint { listener, handler: Arc::new(RequestHandler::new(keyring)) });
        }
        Ok(Self { endpoints, allowed_uid })
    }

    /// Serves requests until the future is dropped, which closes every connection and zeroises the keys.
    pub async fn run(self) {
        let policy = ConnectionPolicy { owner_uid: process::geteuid().as_raw(), allowed_uid: self.allowed_uid };
        join_all(self.endpoints.iter().map(|endpoint| endpoint.accept_connections(policy))).await;
    }
}

struct StrategyEndpoint {
    listener: SocketListener,
    handler: Arc<RequestHandler>,
}

impl StrategyEndpoint {
    async fn accept_connections(&self, policy: ConnectionPolicy) {
        let mut connections = JoinSet::new();
        loop {
            let socket = match self.listener.socket.accept().await {
                Ok((socket, _)) => socket,
                // An error such as file descriptor exhaustion must not close the open connections.
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                    continue;
                }
            };
            // Reap finished connections, so that they do not count towards `MAX_CONNECTIONS`.
            while connections.try_join_next().is_some() {}
            let Ok(peer) = socket.peer_cred() else { continue };
            let mut stream = MessageStream::new(socket);
            match policy.authorise_connection(peer.uid(), connections.len()) {
                Ok(()) => {
                    let handler = Arc::clone(&self.handler);
                    connections.spawn(async move { handler.handle_connection(stream).await });
                }
                Err(error) => {
                    // The response fits in a new socket's buffer, so this write cannot block the loop.
                    let _ = stream.send_message(&encode_error_response(error)).await;
                }
            }
        }
    }
}

/// The users that may connect.
#[derive(Clone, Copy)]
pub(crate) struct ConnectionPolicy {
    pub owner_uid: u32,
    pub allowed_uid: Option<u32>,
}

impl ConnectionPolicy {
    /// Checks a new connection from `peer_uid` while `connection_count` others are open.
    pub fn authorise_connection(self, peer_uid: u32, connection_count: usize) -> Result<(), ServerError> {
        if peer_uid != self.owner_uid && Some(peer_uid) != self.allowed_uid {
            return Err(ServerError::UidNotAllowed { uid: peer_uid });
        }
        if connection_count >= MAX_CONNECTIONS {
            return Err(ServerError::TooManyConnections { limit: MAX_CONNECTIONS });
        }
        Ok(())
    }
}

/// Serves only the parent process, over the socket that is this process's standard input, until that socket closes.
pub async fn serve_parent(strategy_directory: &Path, password_file: Option<&Path>) -> Result<()> {
    let socket = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    let mut stream = MessageStream::new(UnixStream::from_std(socket)?);
    let directory = KeyDirectory::new(strategy_directory);
    let password_file = password_file.map(Path::to_owned);
    let unlock_result = tokio::select! {
        result = spawn_blocking(move || Keyring::unlock(directory, password_file.as_deref())) => result?,
        // The parent exited during the password prompt, whose blocking read cannot be cancelled.
        _ = stream.receive_message() => std::process::exit(1),
    };
    match unlock_result {
        Ok(keyring) => {
            let _interrupt_listener = ignore_interrupts()?;
            RequestHandler::new(keyring).handle_connection(stream).await;
        }
        Err(error) => stream.send_message(&encode_error_response(ServerError::Keyring(error))).await?,
    }
    Ok(())
}

/// Stops SIGINT from terminating a child signer.
///
/// Ctrl-C signals the whole foreground process group, and the parent may need a signature during its shutdown.
pub(crate) fn ignore_interrupts() -> io::Result<Signal> {
    signal(SignalKind::interrupt())
}
