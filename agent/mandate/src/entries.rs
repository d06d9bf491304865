//! The values that a file or an instruction sets explicitly, under flat keys such as `limits.order_cap`.

use std::{collections::BTreeMap, fmt::Display, ops::Range};

use belay_core::{
    InvalidInputError, invalid_input,
    text::{get_line_number, sanitize_text},
};
use toml::de::{DeTable, DeValue};

use crate::codec::{IntegerCodec, ValueCodec};

/// The `version` of the file format.
pub const FORMAT_VERSION: u32 = 1;
const MAX_FILE_BYTES: usize = 64 * 1024;
const MAX_KEY_COUNT: usize = 512;
/// The maximum edit distance at which an unknown key counts as a misspelling of a known one.
const MAX_TYPO_DISTANCE: usize = 2;
/// The maximum number of characters of user input that an error message quotes.
const MAX_QUOTED_LENGTH: usize = 60;

/// Unparsed values by their case-insensitive keys.
#[derive(Clone, Debug, Default)]
pub struct ConfigEntries {
    by_lowercase_key: BTreeMap<String, ConfigEntry>,
}

#[derive(Clone, Debug)]
struct ConfigEntry {
    /// The key in its original letter case.
    key: String,
    /// `None` for a value from an instruction.
    line_number: Option<usize>,
    value: RawValue,
}

#[derive(Clone, Debug)]
enum RawValue {
    Scalar(String),
    List(Vec<String>),
    Table,
}

impl ConfigEntries {
    /// Parses a TOML file, and checks its size limits and its `version`.
    pub fn parse(text: &str) -> Result<Self, InvalidInputError> {
        if text.len() > MAX_FILE_BYTES {
            return Err(invalid_input!("the file exceeds the limit of {} KiB", MAX_FILE_BYTES / 1024));
        }
        let mut entries = Self::default();
        entries.flatten_table(text, "", &parse_toml(text)?)?;
        let version_codec = IntegerCodec::new(0, u32::MAX);
        let version = entries.require_value("version", &version_codec, "start the file with `version = 1`")?;
        if version != FORMAT_VERSION {
            let message = format!("this release of Belay supports only version {FORMAT_VERSION}; upgrade it");
            return Err(entries.build_error("version", message));
        }
        entries.by_lowercase_key.remove("version");
        Ok(entries)
    }

    fn flatten_table(&mut self, text: &str, prefix: &str, table: &DeTable) -> Result<(), InvalidInputError> {
        for (name, value) in table {
            let key = format!("{prefix}{}", name.get_ref());
            let line_number = get_line_number(text, name.span().start);
            let value = match value.get_ref() {
                DeValue::Table(subtable) => {
                    self.flatten_table(text, &format!("{key}."), subtable)?;
                    Some(RawValue::Table)
                }
                DeValue::Array(items) => {
                    items.iter().map(|item| format_scalar(item.get_ref())).collect::<Option<_>>().map(RawValue::List)
                }
                scalar => format_scalar(scalar).map(RawValue::Scalar),
            };
            let quoted_key = truncate_text(&key);
            let Some(value) = value else {
                return Err(invalid_input!(
                    "line {line_number}: `{quoted_key}` has an unsupported type: \
                     put a value in quotes, and a section name in single brackets"
                ));
            };
            let entry = ConfigEntry { key, line_number: Some(line_number), value };
            if self.by_lowercase_key.insert(entry.key.to_lowercase(), entry).is_some() {
                return Err(invalid_input!("line {line_number}: `{quoted_key}` is set twice; keep one"));
            }
            if self.by_lowercase_key.len() > MAX_KEY_COUNT {
                return Err(invalid_input!("the file exceeds the limit of {MAX_KEY_COUNT} keys"));
            }
        }
        Ok(())
    }

    /// Sets `key` to a scalar, replacing any previous value.
    pub fn set_value(&mut self, key: &str, value: impl Display) {
        let entry = ConfigEntry { key: key.into(), line_number: None, value: RawValue::Scalar(value.to_string()) };
        self.by_lowercase_key.insert(key.to_lowercase(), entry);
    }

    /// Returns whether `key` is set.
    pub fn contains_key(&self, key: &str) -> bool {
        self.by_lowercase_key.contains_key(&key.to_lowercase())
    }

    /// Parses the value of `key` with `codec`, or returns `None` if `key` is not set.
    pub fn get_value<C: ValueCodec>(&self, key: &str, codec: &C) -> Result<Option<C::Output>, InvalidInputError> {
        let Some(entry) = self.by_lowercase_key.get(&key.to_lowercase()) else { return Ok(None) };
        let value = match &entry.value {
            RawValue::Scalar(text) => codec.parse_value(text).map_err(|error| {
                self.build_error(key, format_args!("cannot be \"{}\"; {error}", truncate_text(text)))
            })?,
            RawValue::List(items) => codec.parse_list(items).map_err(|error| self.build_error(key, error))?,
            RawValue::Table => return Err(self.build_error(key, "expected a value, not a section")),
        };
        Ok(Some(value))
    }

    /// Parses the value of `key` with `codec`. If `key` is not set, the error names a misspelling or includes `hint`.
    pub fn require_value<C: ValueCodec>(
        &self,
        key: &str,
        codec: &C,
        hint: &str,
    ) -> Result<C::Output, InvalidInputError> {
        if let Some(value) = self.get_value(key, codec)? {
            return Ok(value);
        }
        Err(match self.by_lowercase_key.keys().find(|candidate| is_similar(candidate, key)) {
            Some(misspelled_key) => {
                self.build_error(misspelled_key, format_args!("unknown key; did you mean `{key}`?"))
            }
            None => self.build_error(key, format_args!("missing; {hint}")),
        })
    }

    /// Lists the names of the tables directly under `parent`, in their original letter case.
    pub fn list_subtables(&self, parent: &str) -> Vec<&str> {
        self.by_lowercase_key
            .values()
            .filter(|entry| matches!(entry.value, RawValue::Table))
            .filter_map(|entry| entry.key.rsplit_once('.'))
            .filter(|(section, _)| section.eq_ignore_ascii_case(parent))
            .map(|(_, name)| name)
            .collect()
    }

    /// Renames a table and every key under it. Fails if a different table already has `new_name`.
    pub fn rename_table(&mut self, old_name: &str, new_name: &str) -> Result<(), InvalidInputError> {
        let old_prefix = old_name.to_lowercase();
        let new_prefix = new_name.to_lowercase();
        if old_prefix != new_prefix && self.contains_key(new_name) {
            return Err(self.build_error(old_name, format_args!("duplicates `{new_name}`; keep one")));
        }
        let is_in_table =
            |key: &str| key.strip_prefix(&old_prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let moved_entries: Vec<_> = self.by_lowercase_key.extract_if(.., |key, _| is_in_table(key)).collect();
        for (key, entry) in moved_entries {
            self.by_lowercase_key.insert(key.replacen(&old_prefix, &new_prefix, 1), entry);
        }
        Ok(())
    }

    /// Fails on the first key that is not in `known_keys`, or section that contains none of them.
    pub fn reject_unknown_keys<'a>(&self, known_keys: impl Iterator<Item = &'a str>) -> Result<(), InvalidInputError> {
        let known_keys: Vec<_> = known_keys.map(str::to_lowercase).collect();
        let unknown_entries = self.by_lowercase_key.iter().filter(|(key, entry)| match entry.value {
            RawValue::Table => {
                list_section_keys(&known_keys, key).is_empty() && !matches!(key.as_str(), "assets" | "research")
            }
            RawValue::Scalar(_) | RawValue::List(_) => !known_keys.contains(key),
        });
        match unknown_entries.min_by_key(|(_, entry)| entry.line_number) {
            Some((key, _)) => {
                Err(self.build_error(key, format_args!("unknown key; {}", suggest_correction(key, &known_keys))))
            }
            None => Ok(()),
        }
    }

    /// Builds an error that names `key` and its line, or the line of its section if `key` is not set.
    pub fn build_error(&self, key: &str, message: impl Display) -> InvalidInputError {
        let lowercase_key = key.to_lowercase();
        let entry = self.by_lowercase_key.get(&lowercase_key);
        let section_entry = lowercase_key.rsplit_once('.').and_then(|(section, _)| self.by_lowercase_key.get(section));
        let quoted_key = truncate_text(entry.map_or(key, |entry| &entry.key));
        match entry.or(section_entry).and_then(|entry| entry.line_number) {
            Some(line_number) => invalid_input!("line {line_number}: `{quoted_key}`: {message}"),
            None => invalid_input!("`{quoted_key}`: {message}"),
        }
    }
}

/// Splits a flat key into its section, which is empty at the top level, and its name.
pub fn split_key(key: &str) -> (&str, &str) {
    key.rsplit_once('.').unwrap_or(("", key))
}

/// Lists the `known_keys` under `section`, without the section prefix.
fn list_section_keys<'a>(known_keys: &'a [String], section: &str) -> Vec<&'a str> {
    known_keys.iter().filter_map(|key| key.strip_prefix(section)?.strip_prefix('.')).collect()
}

fn suggest_correction(unknown_key: &str, known_keys: &[String]) -> String {
    if let Some(similar_key) = known_keys.iter().find(|key| is_similar(key, unknown_key)) {
        return format!("did you mean `{similar_key}`?");
    }
    if let Some(child_key) = list_section_keys(known_keys, unknown_key).first() {
        return format!("it is a section; write `[{unknown_key}]`, and `{child_key} = ...` under it");
    }
    let (section, name) = split_key(unknown_key);
    if let Some(same_name_key) = known_keys.iter().find(|key| split_key(key).1 == name) {
        return match split_key(same_name_key).0 {
            "" => "move it above the first section, or remove it".into(),
            expected_section => format!("move it under [{expected_section}], or remove it"),
        };
    }
    let sibling_keys = list_section_keys(known_keys, section);
    if sibling_keys.is_empty() {
        "remove it, or check its spelling in docs/mandate.md".into()
    } else {
        format!("remove it. This section accepts: {}", sibling_keys.join(", "))
    }
}

/// Parses TOML. An error gives the line number but never quotes the line, because `settings.toml` holds credentials.
pub fn parse_toml(text: &str) -> Result<DeTable<'_>, InvalidInputError> {
    match DeTable::parse(text) {
        Ok(table) => Ok(table.into_inner()),
        Err(error) => Err(build_syntax_error(text, error.span(), error.message())),
    }
}

/// Builds the error for a TOML parser's `message` about the bytes of `text` in `span`.
pub fn build_syntax_error(text: &str, span: Option<Range<usize>>, message: &str) -> InvalidInputError {
    let line_number = get_line_number(text, span.unwrap_or_default().start);
    let line = text.lines().nth(line_number - 1).unwrap_or_default();
    let hint = if line.contains(['\u{a0}', '“', '”', '‘', '’']) {
        "The line contains a curly quote or a no-break space: retype it"
    } else {
        "Each line is `key = \"value\"`, a `[section]` or a `# comment`"
    };
    invalid_input!("line {line_number}: {message}. {hint}")
}

fn format_scalar(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.replace("\r\n", "\n").trim().into()),
        DeValue::Integer(integer) => Some(integer.to_string()),
        DeValue::Float(float) => Some(float.as_str().into()),
        DeValue::Boolean(boolean) => Some(boolean.to_string()),
        _ => None,
    }
}

fn is_similar(first: &str, second: &str) -> bool {
    first.len().abs_diff(second.len()) <= MAX_TYPO_DISTANCE
        && strsim::damerau_levenshtein(first, second) <= MAX_TYPO_DISTANCE
}

/// Truncates and sanitizes user input for quoting in an error message.
pub fn truncate_text(text: &str) -> String {
    sanitize_text(&text.chars().take(MAX_QUOTED_LENGTH).collect::<String>())
}
