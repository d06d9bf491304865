//! Paper trading for replay and shadow mode: a simulated account, signer, bundler and owner.
//!
//! A `market` parameter is a snapshot that was read without an account: its balances are ignored, and `withdrawable` is
//! the lending market's whole liquidity.

mod account;
mod operation;
mod owner;
mod stored;
mod submitter;

pub use account::{OWNER, PaperAccount, SESSION_KEY};
pub use operation::PaperOperation;
pub use owner::{build_auto_approval, with_bounded_level};
pub use submitter::{PaperSubmissionError, PaperSubmitter, build_sent_event, submit_operation};
