//! The types that Belay's other crates share: amounts, times, identifiers, and the account's data model and ABI.
//!
//! This crate depends on no other Belay crate, performs no I/O and reads no clock. It is the signer's only Belay
//! dependency, so it must contain no trading logic.

pub mod account;
pub mod amounts;
mod ids;
mod invalid_input;
pub mod local;
mod storage;
pub mod text;
mod time;

pub use amounts::{Amount, Bps, Symbol};
pub use ids::{DecisionId, DecisionNumber, InboxId, OperationId, RequestId};
pub use invalid_input::InvalidInputError;
pub use time::{Seconds, Timestamp};
