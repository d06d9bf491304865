//! Runs several strategies in one process.
//!
//! Each member of a fleet has its own mandate, account, keys and journal, and its failure does not affect the others.

mod coordinator;
mod log;
mod member_supervisor;
mod record_log;
mod tasks;

pub use coordinator::Fleet;
pub use tasks::run_for_each_member;
