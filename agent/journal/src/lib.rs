//! The journal: an append-only, hash-chained log of records in SQLite.
//!
//! This crate owns the database schema, the export formats, the inbox through which commands reach the agent, and
//! everything that is derived from records alone: log lines, explanations, statements and verification.
//!
//! It depends on `belay-core` for the record types and the risk rules. It must not access the network.
//!
//! A record is addressed by `seq`, its sequence number, which starts at 1. Pass 0 for "before the first record" and
//! `u64::MAX` for "after the last record".

mod append;
mod csv_export;
mod database;
mod decisions;
mod explain;
mod formatter;
mod head;
mod inbox;
mod json_export;
mod kind;
mod log_line;
mod query;
mod row;
mod sessions;
mod statement;
mod stored;
mod summary;
#[cfg(test)]
mod tests;
mod verify;

pub use database::Journal;
pub use decisions::DecisionStatus;
pub use explain::{DecisionExplanation, ExplanationSection};
pub use formatter::format_short_id;
pub use head::JournalHead;
pub use inbox::{InboxReply, InboxRequest};
pub use kind::RecordKind;
pub use log_line::LogLine;
pub use query::{RecordFilter, TimeRange};
pub use row::StoredRecord;
pub use statement::AccountStatement;
pub use summary::summarize_record;
pub use verify::{ProblemList, VerificationReport};
