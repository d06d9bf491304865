//! Edits one key of an existing `mandate.toml`.

use belay_core::{InvalidInputError, invalid_input};
use toml_edit::{Document, Value};

use crate::entries::build_syntax_error;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Sets the top-level `key` in the TOML `text` to the string `value`, and returns the edited text.
///
/// An existing key is matched ignoring letter case, and a comment after it keeps its column if the new value fits. A
/// missing key is inserted as the first line. All other lines and all line endings are unchanged.
pub fn set_top_level_key(text: &str, key: &str, value: &str) -> Result<String, InvalidInputError> {
    let body = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let byte_order_mark = &text[..text.len() - body.len()];
    // Formatting a `DocumentMut` would convert CRLF to LF, so only the spans are taken from the document.
    let document = Document::parse(body).map_err(|error| build_syntax_error(body, error.span(), error.message()))?;
    let assignment = format!("{key} = {}", Value::from(value));

    let existing_name = document.iter().map(|(name, _)| name).find(|name| name.eq_ignore_ascii_case(key));
    let Some((existing_key, item)) = existing_name.and_then(|name| document.get_key_value(name)) else {
        let line_ending = if body.contains("\r\n") { "\r\n" } else { "\n" };
        return Ok(format!("{byte_order_mark}{assignment}{line_ending}{body}"));
    };
    let (Some(key_span), Some(value_span)) = (existing_key.span(), item.as_value().and_then(Value::span)) else {
        return Err(invalid_input!("`{key}`: expected a value, not a section"));
    };

    let before = body[..key_span.start].trim_end_matches([' ', '\t']);
    let after = body[value_span.end..].trim_start_matches([' ', '\t']);
    if !after.starts_with('#') {
        return Ok(format!("{byte_order_mark}{before}{assignment}{after}"));
    }
    let comment_start = body.len() - after.len();
    let comment_column = body[..comment_start].chars().rev().take_while(|character| *character != '\n').count();
    let width = comment_column - 1;
    Ok(format!("{byte_order_mark}{before}{assignment:<width$} {after}"))
}
