//! The agent's client of the signer. It has no access to a private key or to the password.

use std::{path::Path, sync::Arc, time::Duration};

use alloy::primitives::Address;
use belay_primitives::{Amount, account::UserOperation};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::{
    connection::{SignerConnection, SignerConnector, SignerKind, SpawnConfig, parse_response},
    error::{SignerError, TransportError},
    key_directory::KeyDirectory,
    protocol::{
        MAX_MESSAGE_BYTES, RelayTransactionParams, SignedOperation, SignedTransaction, SignerRequest, encode_message,
    },
};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);

/// A client of one strategy's signer. Clones share one connection, and every method is cancellation safe.
#[derive(Clone)]
pub struct SignerClient {
    relay: Address,
    connector: Arc<SignerConnector>,
    /// `None` after a failure, until the next request reconnects.
    connection: Arc<Mutex<Option<SignerConnection>>>,
}

impl SignerClient {
    /// Connects to the signer that listens in `strategy_directory`.
    pub async fn connect(strategy_directory: &Path) -> Result<Self, SignerError> {
        Self::from_connector(SignerConnector { directory: KeyDirectory::new(strategy_directory), spawn_config: None })
            .await
    }

    /// Connects to a listening signer, or else spawns the current executable's `signer` command as a child process.
    ///
    /// The child exits when the last clone of the client is dropped. Only the child reads `password_file` or prompts.
    pub async fn connect_or_spawn(
        strategy_directory: &Path,
        password_file: Option<&Path>,
    ) -> Result<Self, SignerError> {
        let executable = std::env::current_exe().map_err(SignerError::from_io_error)?;
        Self::connect_or_spawn_program(strategy_directory, &executable, password_file).await
    }

    /// Does the same as [`Self::connect_or_spawn`], with the `belay` binary at `executable`.
    pub async fn connect_or_spawn_program(
        strategy_directory: &Path,
        executable: &Path,
        password_file: Option<&Path>,
    ) -> Result<Self, SignerError> {
        let directory = KeyDirectory::new(strategy_directory);
        let spawn_config =
            SpawnConfig { executable: executable.into(), password_file: password_file.map(Path::to_owned) };
        Self::from_connector(SignerConnector { directory, spawn_config: Some(spawn_config) }).await
    }

    async fn from_connector(connector: SignerConnector) -> Result<Self, SignerError> {
        let mut connection = connector.open_connection().await?;
        let timeout = match connection.signer_kind {
            SignerKind::Standalone => RESPONSE_TIMEOUT,
            // A child may be waiting at its password prompt.
            SignerKind::Child => Duration::MAX,
        };
        let handshake = run_with_timeout(timeout, connection.read_handshake(&connector.directory)).await?;
        Ok(Self {
            relay: handshake.relay,
            connector: Arc::new(connector),
            connection: Arc::new(Mutex::new(Some(connection))),
        })
    }

    /// Returns the address of the relay key, which pays for `handleOps` when no bundler is used.
    pub fn relay(&self) -> Address {
        self.relay
    }

    /// Creates a session key for a new grant and returns its address. The keystore is on disk before this returns.
    pub async fn create_session_key(&self) -> Result<Address, SignerError> {
        self.send_request(SignerRequest::CreateSessionKey).await
    }

    /// Decrypts the keystore of `key`, which verifies the key and removes that delay from the first signature.
    pub async fn unlock_session_key(&self, key: Address) -> Result<(), SignerError> {
        self.send_request(SignerRequest::UnlockSessionKey { key }).await
    }

    /// Deletes the session keys created before `confirmed_key` and returns their addresses. Newer keys are kept.
    ///
    /// The grant of `confirmed_key` must be too deep for a reorg to remove it.
    pub async fn delete_keys_before(&self, confirmed_key: Address) -> Result<Vec<Address>, SignerError> {
        self.send_request(SignerRequest::DeleteKeysBefore { confirmed_key }).await
    }

    /// Signs `operation`, which must be a session call of the bound account, with the session key `key`.
    ///
    /// With `relay_params`, also signs the relay's `handleOps` transaction for the operation.
    pub async fn sign_operation(
        &self,
        key: Address,
        operation: &UserOperation,
        relay_params: Option<RelayTransactionParams>,
    ) -> Result<SignedOperation, SignerError> {
        let operation = Box::new(operation.clone());
        self.send_request(SignerRequest::SignOperation { key, operation, relay_params }).await
    }

    /// Signs a transfer of `value` wei from the relay to the bound owner.
    pub async fn sign_sweep(
        &self,
        value: Amount,
        params: RelayTransactionParams,
    ) -> Result<SignedTransaction, SignerError> {
        self.send_request(SignerRequest::SignSweep { value, params }).await
    }

    async fn send_request<T: DeserializeOwned>(&self, request: SignerRequest) -> Result<T, SignerError> {
        let request = encode_message(&request);
        if request.len() > MAX_MESSAGE_BYTES {
            return Err(SignerError::RequestTooLarge { byte_count: request.len() });
        }
        let mut cached_connection = self.connection.lock().await;
        let send_with_retry = async {
            match self.send_encoded_request(&mut cached_connection, &request).await {
                // The signer may have exited since the last call. A duplicate request at worst creates an unused key.
                Err(SignerError::Unavailable(_)) => self.send_encoded_request(&mut cached_connection, &request).await,
                result => result,
            }
        };
        let response = run_with_timeout(RESPONSE_TIMEOUT, send_with_retry).await?;
        parse_response(&response)
    }

    /// Sends `request` on `cached_connection`, which is opened if it is `None` and reset to `None` on an error.
    ///
    /// A timeout keeps the connection, because the peer may be a child that is waiting at its password prompt.
    async fn send_encoded_request(
        &self,
        cached_connection: &mut Option<SignerConnection>,
        request: &[u8],
    ) -> Result<Vec<u8>, SignerError> {
        let connection = match cached_connection {
            Some(connection) => connection,
            None => cached_connection.insert(self.connector.open_connection().await?),
        };
        let result = match connection.read_handshake(&self.connector.directory).await {
            Ok(_) => connection.send_request(request).await.map_err(SignerError::from_io_error),
            Err(error) => Err(error),
        };
        if result.is_err() {
            *cached_connection = None;
        }
        result
    }
}

async fn run_with_timeout<T>(
    timeout: Duration,
    future: impl Future<Output = Result<T, SignerError>>,
) -> Result<T, SignerError> {
    tokio::time::timeout(timeout, future)
        .await
        .map_err(|_| SignerError::Unavailable(TransportError::Timeout(timeout)))?
}
