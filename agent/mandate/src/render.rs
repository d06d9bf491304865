//! Generates a commented `mandate.toml`.

use belay_core::mandate::Mandate;

use crate::{
    elements::{ElementVisitor, MandateElement},
    entries::{ConfigEntries, FORMAT_VERSION, split_key},
    keys::list_elements,
    networks::NetworkPreset,
};

const FILE_HEADER: &str = "\
# Defines everything that the agent may do. An edit is a draft until you run `belay authorise`.
# An omitted key takes its default. URLs and credentials belong in settings.toml.";

/// The width to which `key = value` is padded, so that the comments align.
const ASSIGNMENT_WIDTH: usize = 31;
/// The keys that are written even when their values equal the network preset's.
const ALWAYS_WRITTEN_KEYS: [&str; 4] = ["name", "max_age", "feed_lag", "tolerance"];

/// Renders `mandate` as a commented TOML file, which parses back to an equal mandate.
pub fn render_mandate(mandate: &Mandate) -> String {
    let mut text = format!("{FILE_HEADER}\nversion = {FORMAT_VERSION}\n\n");
    let mut current_section = "";
    for MandateElement { key, value, description, .. } in &list_written_elements(mandate) {
        let (section, name) = split_key(key);
        if section != current_section {
            text += &format!("\n{}[{section}]\n", get_section_comment(section));
            current_section = section;
        }
        let assignment = format!("{name} = {value}");
        text += &format!("{assignment:<ASSIGNMENT_WIDTH$} # {description}\n");
    }
    text
}

/// Lists the elements of a generated file: all except the values that the network's preset implies.
pub fn list_written_elements(mandate: &Mandate) -> Vec<MandateElement> {
    let preset_elements = list_preset_elements(&mandate.network.name);
    let mut elements = list_elements(mandate);
    elements.retain(|element| {
        let (_, name) = split_key(&element.key);
        let is_implied =
            preset_elements.iter().any(|preset| preset.key == element.key && preset.value == element.value);
        !is_implied || ALWAYS_WRITTEN_KEYS.contains(&name)
    });
    elements
}

fn list_preset_elements(network_name: &str) -> Vec<MandateElement> {
    let Ok(mut preset) = NetworkPreset::from_name(network_name) else { return Vec::new() };
    let no_entries = ConfigEntries::default();
    let mut visitor = ElementVisitor::new(&no_entries);
    visitor.visit_network(&mut preset.network);
    for asset in &mut preset.assets {
        visitor.visit_asset_definition(asset);
    }
    visitor.into_elements()
}

fn get_section_comment(section: &str) -> &'static str {
    match section {
        "limits" => "# The account contract enforces these limits, even if the session key is compromised.\n",
        "guardrails" => "# The agent enforces these limits, within the account's.\n",
        _ => "",
    }
}
