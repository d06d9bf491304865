//! Draft proposals: the JSON that a model or an MCP client writes, its schema, and its validation.

mod parse;
pub(crate) mod schema;

pub use parse::{DraftProposal, InvalidFieldReason, InvalidProposalError};
