//! The owner's commands, verified against the resulting chain state.

mod capital;
mod external_wallet;
mod fixtures;
mod safe;
mod session;
mod setup;
