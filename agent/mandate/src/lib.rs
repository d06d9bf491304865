//! Converts what an owner writes into a [`Mandate`](belay_core::mandate::Mandate), and back.
//!
//! This crate owns the `mandate.toml` format, its defaults and validation, the network presets, mandate diffs and the
//! instruction parser. `belay-core` owns the parsed value and its hash. The crate does no I/O, and `belay-core` and
//! `belay-rules` are its only workspace dependencies.
//!
//! A mandate's hash covers its defaults and presets, so changing one changes the hash of existing files.

mod advisories;
mod amount;
mod asset_defaults;
mod codec;
mod defaults;
mod diff;
mod edit;
mod elements;
mod entries;
mod file;
mod instruction;
mod keys;
mod networks;
mod planners;
mod render;
pub mod testing;
mod validation;

pub use advisories::{build_advisories, count_required_signatures};
pub use amount::parse_amount;
pub use diff::{MandateChange, diff_mandates};
pub use edit::set_top_level_key;
pub use elements::MandateElement;
pub use entries::parse_toml;
pub use file::parse_mandate;
pub use instruction::{
    DraftElement, DraftMandate, DraftOptions, EXAMPLE_INSTRUCTION, ParsedInstruction, draft_mandate,
};
pub use keys::list_elements;
pub use networks::{NetworkPreset, get_public_rpc_url};
pub use planners::{format_choices, list_deterministic_planner_names, list_planner_names, parse_planner};
pub use render::render_mandate;
