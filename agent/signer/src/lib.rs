//! The signer: the only code that decrypts the session and relay keys, and the client through which the agent uses it.
//!
//! [`SignerServer`] runs in its own process. It computes every hash that it signs from the request's fields and the
//! [`AccountBinding`], so no request can supply an arbitrary hash.
//!
//! This crate may depend on `belay-primitives` and on no other Belay crate.

mod binding;
mod client;
mod connection;
mod error;
mod fleet;
mod handler;
mod key_directory;
mod keyring;
mod password;
mod policy;
mod protocol;
mod rate_limiter;
mod server;
mod socket;
mod stored;
#[cfg(test)]
mod tests;

pub use binding::AccountBinding;
pub use client::SignerClient;
pub use error::{SignerError, TransportError};
pub use fleet::{FleetSigner, serve_fleet};
pub use key_directory::{KeyAddresses, KeyDirectory};
pub use protocol::{RejectionError, RelayTransactionParams, SignedOperation, SignedTransaction};
pub use server::{SignerServer, harden_process, serve_parent};
