//! Belay's decision logic: the mandate's data, the risk checks, the agent's state machine and the journal's records.
//!
//! All of it is pure and synchronous. It performs no I/O and reads no clock: time enters as block timestamps. Live
//! trading, paper trading and replay drive the same [`agent::Agent`]. This crate must not depend on an async runtime, a
//! network client, a database, or any workspace crate that does.
//!
//! # Layers
//!
//! A module may import only from earlier rows, and from modules to its left in its own row.
//!
//! | Layer | Modules |
//! | --- | --- |
//! | Primitives | The re-exports of [`belay_primitives`], [`Urgency`], [`venue`] |
//! | Configuration | [`mandate`], [`session`] |
//! | Chain data | [`failure`], [`snapshot`], [`chain_log`], [`quote`], [`holdings`] |
//! | Agent data | [`lifecycle`], [`facts`], [`proposal`], [`view`], [`request`] |
//! | Contract model | [`account`] |
//! | Valuation | [`portfolio`] |
//! | Checks | [`risk`] |
//! | Journal records | [`record`] |
//! | State machine | [`agent`] |
//! | Simulation and promotion | [`paper`], [`ladder`], [`testing`] |
//!
//! # Stored forms
//!
//! A type that reaches a user's file does not derive `Serialize` or `Deserialize`. The `stored` module beside it lists
//! its keys with [`stored_struct!`] or [`stored_enum!`], so that renaming a field cannot change a file.

pub mod account;
pub mod agent;
pub mod chain_log;
pub mod facts;
pub mod failure;
pub mod holdings;
pub mod ladder;
pub mod lifecycle;
pub mod mandate;
pub mod paper;
pub mod portfolio;
pub mod proposal;
pub mod quote;
pub mod record;
pub mod request;
pub mod risk;
pub mod session;
pub mod snapshot;
pub mod testing;
mod urgency;
pub mod venue;
pub mod view;

pub use belay_primitives::{
    Amount, Bps, DecisionId, DecisionNumber, InboxId, InvalidInputError, OperationId, RequestId, Seconds, Symbol,
    Timestamp, amounts, invalid_input, local, stored_enum, stored_struct, text,
};
pub use urgency::Urgency;
