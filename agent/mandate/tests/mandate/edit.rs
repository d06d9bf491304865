//! Edits of one key in `mandate.toml`.

use belay_core::mandate::{AutonomyLevel, Mandate};
use belay_mandate::{EXAMPLE_INSTRUCTION, render_mandate, set_top_level_key, testing::build_local_mandate};

#[test]
fn preserves_layout_of_generated_file() {
    let mandate = build_local_mandate(EXAMPLE_INSTRUCTION);
    let edited_text = set_top_level_key(&render_mandate(&mandate), "level", "approved").unwrap();
    assert_eq!(edited_text, render_mandate(&Mandate { level: AutonomyLevel::Approved, ..mandate }));
}

#[test]
fn changes_only_the_top_level_key() {
    for (text, expected) in [
        ("# note\r\n Level='Shadow'\r\n", "# note\r\nlevel = \"bounded\"\r\n"),
        ("level = 'shadow'     # note\r\n", "level = \"bounded\"    # note\r\n"),
        ("level='shadow'# note", "level = \"bounded\" # note"),
        ("\u{feff}\"level\" = 'shadow'", "\u{feff}level = \"bounded\""),
        ("[network]\n", "level = \"bounded\"\n[network]\n"),
        ("\u{feff}[other]\r\nlevel = 1\r\n", "\u{feff}level = \"bounded\"\r\n[other]\r\nlevel = 1\r\n"),
        ("note = '''\nlevel = 1\n'''\nlevel = 2\n", "note = '''\nlevel = 1\n'''\nlevel = \"bounded\"\n"),
    ] {
        assert_eq!(set_top_level_key(text, "level", "bounded").as_deref(), Ok(expected), "{text:?}");
    }
}

#[test]
fn rejects_invalid_toml_and_section_with_same_name() {
    for text in ["level = ", "[level]\n", "level.name = 1\n"] {
        assert!(set_top_level_key(text, "level", "bounded").is_err(), "{text:?}");
    }
}
