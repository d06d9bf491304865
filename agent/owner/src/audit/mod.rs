//! Matches the journal against the chain in both directions, for `belay verify`.
//!
//! A trade's event contains the hash of its decision's record, and that hash commits to every earlier record. A matched
//! trade therefore anchors the journal up to its decision.

mod matcher;
mod report;

pub use matcher::match_chain;
pub use report::{AuditReport, ChainMatchReport};
