//! The argument groups that several commands share, each with the logic that it configures.

pub mod date_range;
pub mod fleet;
pub mod journal_source;
pub mod keystore;
pub mod wallet;
