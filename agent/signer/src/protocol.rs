//! The socket protocol. Each message is one line of JSON.
//!
//! The signer first sends a [`Handshake`], then one [`SignerResponse`] for each [`SignerRequest`]. A signer and an
//! agent of different releases must interoperate for as long as their [`PROTOCOL_VERSION`] is equal.

use std::io;

use alloy::primitives::{Address, B256, Bytes};
use belay_primitives::{Amount, account::UserOperation};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use crate::binding::AccountBinding;

pub(crate) const PROTOCOL_VERSION: u32 = 1;
/// The maximum length of a message, including its newline.
pub(crate) const MAX_MESSAGE_BYTES: usize = 64 * 1024;

/// The envelope of every message from the signer: `{"Ok": value}` or `{"Err": "message"}`.
pub(crate) type SignerResponse<T> = Result<T, RejectionError>;

/// The signer's rejection of a connection or a request. It serialises as a bare string.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(transparent)]
#[error("{message}")]
pub struct RejectionError {
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Handshake {
    pub version: u32,
    pub binding: AccountBinding,
    pub relay: Address,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) enum SignerRequest {
    #[serde(rename = "new_session_key")]
    CreateSessionKey,
    #[serde(rename = "open_session_key")]
    UnlockSessionKey { key: Address },
    #[serde(rename = "retire_before")]
    DeleteKeysBefore {
        #[serde(rename = "confirmed")]
        confirmed_key: Address,
    },
    #[serde(rename = "sign_operation")]
    SignOperation {
        key: Address,
        operation: Box<UserOperation>,
        #[serde(rename = "relay")]
        relay_params: Option<RelayTransactionParams>,
    },
    #[serde(rename = "sign_sweep")]
    SignSweep {
        value: Amount,
        #[serde(rename = "terms")]
        params: RelayTransactionParams,
    },
}

/// The fields of a relay transaction that the caller chooses. The signer sets the chain id, recipient and call data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RelayTransactionParams {
    /// The relay's transaction nonce.
    pub nonce: u64,
    /// The transaction's gas limit.
    pub gas_limit: u64,
    /// The EIP-1559 maximum fee, in wei per gas.
    pub max_fee_per_gas: Amount,
    /// The EIP-1559 maximum priority fee, in wei per gas.
    pub max_priority_fee_per_gas: Amount,
}

/// The result of signing a user operation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedOperation {
    /// The operation's `userOpHash`.
    pub hash: B256,
    /// The session key's signature of `hash`.
    pub signature: Bytes,
    /// The relay's `handleOps` transaction for the signed operation, if the request had relay parameters.
    pub transaction: Option<SignedTransaction>,
}

/// A transaction signed by the relay key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedTransaction {
    /// The transaction hash.
    pub hash: B256,
    /// The EIP-2718 encoding, for `eth_sendRawTransaction`.
    pub raw: Bytes,
}

/// A socket that carries newline-terminated messages.
pub(crate) struct MessageStream {
    stream: BufReader<UnixStream>,
    /// A partially received message. It persists between calls, which makes `receive_message` cancellation safe.
    read_buffer: Vec<u8>,
}

impl MessageStream {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream: BufReader::new(stream), read_buffer: Vec::new() }
    }

    /// Writes `message`, which must include its newline.
    pub async fn send_message(&mut self, message: &[u8]) -> io::Result<()> {
        self.stream.write_all(message).await
    }

    /// Reads one message. Fails with `InvalidData` once [`MAX_MESSAGE_BYTES`] have arrived without a newline.
    pub async fn receive_message(&mut self) -> io::Result<Vec<u8>> {
        let remaining_capacity = MAX_MESSAGE_BYTES - self.read_buffer.len();
        (&mut self.stream).take(remaining_capacity as u64).read_until(b'\n', &mut self.read_buffer).await?;
        if self.read_buffer.ends_with(b"\n") {
            return Ok(std::mem::take(&mut self.read_buffer));
        }
        if self.read_buffer.len() == MAX_MESSAGE_BYTES {
            let message = format!("a message may be at most {MAX_MESSAGE_BYTES} bytes");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection closed"))
    }
}

/// Encodes `message` as one line of JSON.
pub(crate) fn encode_message(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("serialising a protocol message cannot fail");
    line.push(b'\n');
    line
}

pub(crate) fn encode_success_response(value: impl Serialize) -> Vec<u8> {
    encode_message(&SignerResponse::Ok(value))
}

pub(crate) fn encode_error_response(error: impl Into<RejectionError>) -> Vec<u8> {
    encode_message(&SignerResponse::<()>::Err(error.into()))
}
