//! The client's connection to a signer: a named socket, or a socket pair to a child process.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde::de::DeserializeOwned;
use tokio::{net::UnixStream, process::Command};

use crate::{
    error::{SignerError, TransportError},
    key_directory::KeyDirectory,
    protocol::{Handshake, MessageStream, PROTOCOL_VERSION, SignerResponse},
    socket,
};

/// Opens connections to one strategy's signer.
pub(crate) struct SignerConnector {
    pub directory: KeyDirectory,
    /// How to spawn a child signer if none is listening. `None` disables spawning.
    pub spawn_config: Option<SpawnConfig>,
}

impl SignerConnector {
    pub async fn open_connection(&self) -> Result<SignerConnection, SignerError> {
        if let Some(socket) = socket::connect_socket(&self.directory).await.map_err(SignerError::from_io_error)? {
            return Ok(SignerConnection::new(socket, SignerKind::Standalone));
        }
        let Some(spawn_config) = &self.spawn_config else {
            let socket_path = socket::get_socket_path(&self.directory);
            return Err(SignerError::Unavailable(TransportError::NotListening { socket_path }));
        };
        let socket = spawn_config.spawn_signer(&self.directory).map_err(SignerError::from_io_error)?;
        Ok(SignerConnection::new(socket, SignerKind::Child))
    }
}

pub(crate) struct SpawnConfig {
    pub executable: PathBuf,
    pub password_file: Option<PathBuf>,
}

impl SpawnConfig {
    /// Spawns a child signer and returns the parent's end of a socket pair to it.
    ///
    /// The pair is unnamed, so no other process can connect, and it closes even if this process is killed.
    fn spawn_signer(&self, directory: &KeyDirectory) -> io::Result<UnixStream> {
        let (parent_socket, child_socket) = std::os::unix::net::UnixStream::pair()?;
        let mut command = Command::new(&self.executable);
        command.arg("-C").arg(directory.strategy_directory());
        append_child_signer_arguments(&mut command, self.password_file.as_deref());
        command.env_clear().stdin(OwnedFd::from(child_socket)).stdout(Stdio::null()).spawn()?;
        parent_socket.set_nonblocking(true)?;
        UnixStream::from_std(parent_socket)
    }
}

/// Appends `signer --child [--password-file PATH]` to `command`.
pub(crate) fn append_child_signer_arguments(command: &mut Command, password_file: Option<&Path>) {
    command.args(["signer", "--child"]);
    if let Some(path) = password_file {
        command.arg("--password-file").arg(path);
    }
}

#[derive(Clone, Copy)]
pub(crate) enum SignerKind {
    /// A signer that listens on the key directory's socket.
    Standalone,
    /// A signer that this client spawned.
    Child,
}

pub(crate) struct SignerConnection {
    pub signer_kind: SignerKind,
    stream: MessageStream,
    /// `None` until the handshake has been received and verified.
    handshake: Option<Handshake>,
    /// The number of unread responses. Those of cancelled calls must be discarded, not returned to the next call.
    pending_response_count: usize,
}

impl SignerConnection {
    fn new(socket: UnixStream, signer_kind: SignerKind) -> Self {
        Self { signer_kind, stream: MessageStream::new(socket), handshake: None, pending_response_count: 0 }
    }

    /// Returns the handshake. The first call receives it and verifies it against the binding in `directory`.
    pub async fn read_handshake(&mut self, directory: &KeyDirectory) -> Result<Handshake, SignerError> {
        if let Some(handshake) = self.handshake {
            return Ok(handshake);
        }
        let message = self.stream.receive_message().await.map_err(SignerError::from_io_error)?;
        let handshake: Handshake = parse_response(&message)?;
        if handshake.version != PROTOCOL_VERSION
            || handshake.binding != directory.read_binding().map_err(SignerError::from_io_error)?
        {
            return Err(SignerError::HandshakeMismatch);
        }
        self.handshake = Some(handshake);
        Ok(handshake)
    }

    /// Sends the encoded `request` and returns its encoded response.
    pub async fn send_request(&mut self, request: &[u8]) -> io::Result<Vec<u8>> {
        // Draining first leaves the socket empty, so the write below completes without yielding to a cancellation.
        while self.pending_response_count > 0 {
            self.stream.receive_message().await?;
            self.pending_response_count -= 1;
        }
        self.stream.send_message(request).await?;
        self.pending_response_count += 1;
        let response = self.stream.receive_message().await?;
        self.pending_response_count -= 1;
        Ok(response)
    }
}

pub(crate) fn parse_response<T: DeserializeOwned>(message: &[u8]) -> Result<T, SignerError> {
    let response: SignerResponse<T> = serde_json::from_slice(message).map_err(SignerError::from_io_error)?;
    response.map_err(SignerError::Rejected)
}
