//! Compares two mandates, and marks the changes that loosen a limit.

use std::fmt;

use belay_core::{
    mandate::{LooseningRule, Mandate},
    text::sanitize_text,
};
use serde::Serialize;

use crate::{codec::NONE, elements::MandateElement, keys::list_elements};

/// A key whose value differs between two mandates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MandateChange {
    /// The flat key, such as `limits.order_cap`.
    pub key: String,
    /// The old value, or `None` if the key was added.
    pub old: Option<String>,
    /// The new value, or `None` if the key was removed.
    pub new: Option<String>,
    /// Whether the change loosens the mandate. Also `true` if the values are unordered, such as two feeds or prompts.
    #[serde(rename = "loosens")]
    pub is_loosening: bool,
}

impl fmt::Display for MandateChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_value = |value: &Option<String>| sanitize_text(value.as_deref().unwrap_or("(absent)"));
        let marker = if self.is_loosening { "  (LOOSENS)" } else { "" };
        write!(formatter, "{}: {} -> {}{marker}", self.key, format_value(&self.old), format_value(&self.new))
    }
}

/// Lists the changed and added keys in file order, followed by the removed keys.
pub fn diff_mandates(old_mandate: &Mandate, new_mandate: &Mandate) -> Vec<MandateChange> {
    let old_elements = list_elements(old_mandate);
    let new_elements = list_elements(new_mandate);
    let mut changes = Vec::new();
    for new in &new_elements {
        let old = old_elements.iter().find(|old| old.key == new.key);
        if old.is_none_or(|old| old.value != new.value) {
            changes.push(MandateChange {
                key: new.key.clone(),
                old: old.map(MandateElement::format_value),
                new: Some(new.format_value()),
                is_loosening: is_loosening(old, new),
            });
        }
    }
    for old in &old_elements {
        if new_elements.iter().all(|new| new.key != old.key) {
            let key = old.key.clone();
            changes.push(MandateChange { key, old: Some(old.format_value()), new: None, is_loosening: false });
        }
    }
    changes
}

fn is_loosening(old: Option<&MandateElement>, new: &MandateElement) -> bool {
    let Some(old) = old else { return new.loosening_rule == LooseningRule::Always };
    match new.loosening_rule {
        LooseningRule::OnIncrease => is_greater(new, old),
        LooseningRule::OnDecrease => is_greater(old, new),
        LooseningRule::OnChange => old.format_value() != NONE,
        LooseningRule::Always => true,
        LooseningRule::Never => false,
    }
}

/// Returns whether `first` has the greater value or, for lists, an item that `second` lacks.
fn is_greater(first: &MandateElement, second: &MandateElement) -> bool {
    match (first.value.as_array(), second.value.as_array()) {
        (Some(first_items), Some(second_items)) => first_items.iter().any(|item| !second_items.contains(item)),
        _ => first.sort_key > second.sort_key,
    }
}
