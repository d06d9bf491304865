//! Rate limiting, parsing and dispatch of one strategy's requests.

use std::{sync::Mutex, time::Instant};

use crate::{
    error::ServerError,
    keyring::Keyring,
    policy,
    protocol::{
        Handshake, MessageStream, PROTOCOL_VERSION, SignerRequest, encode_error_response, encode_success_response,
    },
    rate_limiter::RateLimiter,
};

/// Handles the requests of all connections to one strategy's signer.
pub(crate) struct RequestHandler {
    handshake: Handshake,
    state: Mutex<HandlerState>,
}

struct HandlerState {
    keyring: Keyring,
    rate_limiter: RateLimiter,
}

impl RequestHandler {
    pub fn new(keyring: Keyring) -> Self {
        let handshake =
            Handshake { version: PROTOCOL_VERSION, binding: keyring.binding, relay: keyring.relay_key.address };
        let state = HandlerState { keyring, rate_limiter: RateLimiter::new(Instant::now()) };
        Self { handshake, state: Mutex::new(state) }
    }

    /// Sends the handshake, then responds to each request until a read or a write on `stream` fails.
    pub async fn handle_connection(&self, mut stream: MessageStream) {
        let mut response = encode_success_response(self.handshake);
        while stream.send_message(&response).await.is_ok() {
            match stream.receive_message().await {
                Ok(message) => response = self.handle_request(&message, Instant::now()),
                Err(error) => {
                    // The write fails if the peer has closed the connection.
                    let _ = stream.send_message(&encode_error_response(ServerError::ReceiveFailed(error))).await;
                    return;
                }
            }
        }
    }

    /// Returns the encoded response to the encoded request `message`.
    pub fn handle_request(&self, message: &[u8], now: Instant) -> Vec<u8> {
        self.try_handle_request(message, now).unwrap_or_else(encode_error_response)
    }

    fn try_handle_request(&self, message: &[u8], now: Instant) -> Result<Vec<u8>, ServerError> {
        let mut state = self.state.lock().map_err(|_| ServerError::StatePoisoned)?;
        state.rate_limiter.acquire_permits(1, now)?;
        let request = serde_json::from_slice(message).map_err(ServerError::MalformedRequest)?;
        if requires_key_derivation(&state.keyring, &request) {
            state.rate_limiter.acquire_permits(RateLimiter::KEYSTORE_COST, now)?;
        }
        execute_request(&mut state.keyring, request)
    }
}

fn requires_key_derivation(keyring: &Keyring, request: &SignerRequest) -> bool {
    match request {
        SignerRequest::CreateSessionKey => true,
        SignerRequest::UnlockSessionKey { key } | SignerRequest::SignOperation { key, .. } => {
            !keyring.is_unlocked(*key)
        }
        SignerRequest::DeleteKeysBefore { .. } | SignerRequest::SignSweep { .. } => false,
    }
}

fn execute_request(keyring: &mut Keyring, request: SignerRequest) -> Result<Vec<u8>, ServerError> {
    match request {
        SignerRequest::CreateSessionKey => {
            let address = keyring.create_session_key().map_err(ServerError::Keyring)?;
            Ok(encode_success_response(address))
        }
        SignerRequest::UnlockSessionKey { key } => {
            keyring.unlock_session_key(key).map_err(ServerError::Keyring)?;
            Ok(encode_success_response(()))
        }
        SignerRequest::DeleteKeysBefore { confirmed_key } => {
            let deleted_keys = keyring.delete_keys_before(confirmed_key).map_err(ServerError::Keyring)?;
            Ok(encode_success_response(deleted_keys))
        }
        SignerRequest::SignOperation { key, operation, relay_params } => {
            policy::sign_operation(keyring, key, *operation, relay_params).map(encode_success_response)
        }
        SignerRequest::SignSweep { value, params } => {
            policy::sign_sweep(keyring, value, params).map(encode_success_response)
        }
    }
}
