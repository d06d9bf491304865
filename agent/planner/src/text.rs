//! Normalisation of untrusted text before it is logged, recorded or placed in a prompt.

use belay_core::text::sanitize_text;

/// Collapses `text` to one sanitised line of at most `max_chars` characters.
pub fn truncate_text(text: &str, max_chars: usize) -> String {
    let words: Vec<_> = text.split_whitespace().take(max_chars).collect();
    let line: String = words.join(" ").chars().take(max_chars).collect();
    sanitize_text(&line)
}
