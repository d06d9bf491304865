//! The errors of the client and of the server's request handling.

use std::{io, path::PathBuf, time::Duration};

use alloy::primitives::Address;

use crate::protocol::{MAX_MESSAGE_BYTES, RejectionError};

/// An error from a [`SignerClient`](crate::SignerClient) call.
#[derive(Debug, thiserror::Error)]
pub enum SignerError {
    /// The signer rejected the connection or the request.
    #[error("the signer rejected the request: {0}")]
    Rejected(RejectionError),
    /// The signer's protocol version differs from the client's, or its binding differs from `binding.json`.
    #[error("the signer was started for another account, owner or version of belay: restart `belay signer`")]
    HandshakeMismatch,
    /// The encoded request exceeds the protocol's size limit, so it was not sent.
    #[error("the signer request is {byte_count} bytes, and a message may be at most {MAX_MESSAGE_BYTES} bytes")]
    RequestTooLarge {
        /// The length of the encoded request.
        byte_count: usize,
    },
    /// The client received no valid response. The next call tries again.
    #[error("the signer is unavailable: {0}")]
    Unavailable(TransportError),
}

impl SignerError {
    pub(crate) fn from_io_error(error: impl Into<eyre::Report>) -> Self {
        Self::Unavailable(TransportError::Io(error.into()))
    }
}

/// The cause of [`SignerError::Unavailable`].
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    /// No process listens on the socket.
    #[error("no process is listening on {}: run `belay signer`", socket_path.display())]
    NotListening {
        /// The path of the socket.
        socket_path: PathBuf,
    },
    /// The signer did not respond within the given timeout.
    #[error("no response within {0:?}")]
    Timeout(Duration),
    /// Connecting, spawning the signer, reading the binding, or transferring or parsing a message failed.
    #[error("{0:#}")]
    Io(eyre::Report),
}

/// The reason for which the server rejects a connection or a request. The client receives only its message.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ServerError {
    #[error("uid {uid} is not allowed to use this signer: start the signer with `--allow-uid {uid}`")]
    UidNotAllowed { uid: u32 },
    #[error("the limit of {limit} connections is reached")]
    TooManyConnections { limit: usize },
    #[error("the rate limit of {limit} requests per second is exceeded")]
    RateLimited { limit: u32 },
    #[error("{0}")]
    ReceiveFailed(io::Error),
    #[error("the request is malformed: {0}")]
    MalformedRequest(serde_json::Error),
    #[error("the keys are bound to account {bound_account}, but the operation's sender is {sender}")]
    SenderMismatch { bound_account: Address, sender: Address },
    #[error("the operation's call data is not a session call")]
    NotSessionCall,
    #[error("signer state mutex is poisoned after a panic; restart `belay signer`")]
    StatePoisoned,
    #[error("{0:#}")]
    Keyring(eyre::Report),
}

impl From<ServerError> for RejectionError {
    fn from(error: ServerError) -> Self {
        Self { message: error.to_string() }
    }
}
