//! The checkpoint's JSON format, and its conversion to and from the in-memory components.
//!
//! Every key that release 0.1.0 always wrote is required, so that a damaged checkpoint cannot silently clear a pause, a
//! halt or a stop. serde reads a missing `Option` as `None` unless the field has `deserialize_with`, so each one does.
//! A key that a later release adds needs a field-level default. Unknown keys are ignored, because a shadow checkpoint
//! has a `trial` key beside these.

mod checkpoint;
pub(super) mod operation;
