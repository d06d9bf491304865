//! Stored forms of the failures that a decision records.

use super::{PlannerErrorKind, QuoteError};
use crate::{stored_enum, stored_struct};

stored_struct!(#[serde(transparent)] QuoteError {
    "message" => message: String,
});

stored_enum!(PlannerErrorKind {
    "construction" => Construction,
    "panic" => Panic,
    "provider" => Provider,
    "model" => Model,
    "extractor" => Extractor,
    "token_budget" => TokenBudget,
});
