//! Builders for tests and benchmarks.

use belay_core::mandate::Mandate;

use crate::{
    instruction::{DraftOptions, draft_mandate},
    networks::NetworkPreset,
};

/// Builds the default mandate for `instruction` on the local chain.
///
/// # Panics
/// If `instruction` is rejected.
pub fn build_local_mandate(instruction: &str) -> Mandate {
    let preset = NetworkPreset::from_name("local").expect("`local` is a preset");
    draft_mandate(instruction, &preset, DraftOptions::default()).expect("`instruction` must be valid").mandate
}
