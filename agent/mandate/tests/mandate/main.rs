//! Tests of the public API, and of the grants that `belay-core` sizes from parsed mandates.

mod amount;
mod diff;
mod edit;
mod file;
mod fixtures;
mod grant;
mod instruction;
