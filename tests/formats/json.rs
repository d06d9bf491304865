//! Comparisons of JSON values that allow new fields and reworded prose.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// Keys whose values are text for people.
const PROSE_KEYS: [&str; 9] =
    ["detail", "error", "evidence", "formula", "may_run", "name", "sections", "summary", "why"];

/// Requires `actual` to have every key path of `expected`, with the same JSON type.
///
/// All items of an array share one path. A `null` in `expected` requires only that the key exists.
#[track_caller]
pub fn assert_same_schema(expected: &Value, actual: &Value, context: &str) {
    let missing_paths = find_missing_paths(expected, actual);
    assert!(missing_paths.is_empty(), "{context}: missing {missing_paths:#?} in {actual}");
}

/// Requires `actual` to have every value of `expected`, except those under [`PROSE_KEYS`].
#[track_caller]
pub fn assert_same_data(expected: &Value, actual: &Value, context: &str) {
    assert_eq!(find_difference(expected, actual, "$", &PROSE_KEYS), None, "{context}");
}

/// Requires `actual` to have every value of `expected`.
#[track_caller]
pub fn assert_json_contains(expected: &Value, actual: &Value, context: &str) {
    assert_eq!(find_difference(expected, actual, "$", &[]), None, "{context}");
}

fn find_missing_paths(expected: &Value, actual: &Value) -> Vec<String> {
    list_paths(expected, "$").difference(&list_paths(actual, "$")).cloned().collect()
}

/// Lists `path` and every path below it, each alone and, unless its value is `null`, with its type.
fn list_paths(value: &Value, path: &str) -> BTreeSet<String> {
    let mut paths = BTreeSet::from([path.to_owned()]);
    let type_name = match value {
        Value::Null => return paths,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            paths.extend(items.iter().flat_map(|item| list_paths(item, &format!("{path}[]"))));
            "array"
        }
        Value::Object(fields) => {
            paths.extend(fields.iter().flat_map(|(key, field)| list_paths(field, &format!("{path}.{key}"))));
            "object"
        }
    };
    paths.insert(format!("{path}: {type_name}"));
    paths
}

/// Describes the first value of `expected` that `actual` lacks or changes.
fn find_difference(expected: &Value, actual: &Value, path: &str, ignored_keys: &[&str]) -> Option<String> {
    match (expected, actual) {
        (Value::Object(expected_fields), Value::Object(actual_fields)) => expected_fields
            .iter()
            .filter(|(key, _)| !ignored_keys.contains(&key.as_str()))
            .find_map(|(key, field)| match actual_fields.get(key) {
                Some(actual_field) => find_difference(field, actual_field, &format!("{path}.{key}"), ignored_keys),
                None => Some(format!("{path}.{key} is missing")),
            }),
        (Value::Array(expected_items), Value::Array(actual_items)) if expected_items.len() == actual_items.len() => {
            let mut items = expected_items.iter().enumerate();
            items.find_map(|(index, item)| {
                find_difference(item, &actual_items[index], &format!("{path}[{index}]"), ignored_keys)
            })
        }
        _ => (expected != actual).then(|| format!("{path}: expected {expected}, found {actual}")),
    }
}

#[test]
fn allows_added_keys_and_detects_renamed_keys_and_changed_types() {
    let expected = json!({ "items": [{ "size": "1" }], "goal": null });
    let is_compatible = |actual| find_missing_paths(&expected, &actual).is_empty();
    assert!(is_compatible(json!({ "items": [{ "size": "2", "added": 1 }], "goal": "3" })));
    assert!(!is_compatible(json!({ "items": [{ "amount": "1" }], "goal": null })));
    assert!(!is_compatible(json!({ "items": [{ "size": 1 }], "goal": null })));
    assert!(!is_compatible(json!({ "items": [{ "size": "1" }] })));
}

#[test]
fn ignores_prose_and_detects_changed_values() {
    let expected = json!([{ "state": "paused", "summary": "original" }]);
    let is_compatible = |actual| find_difference(&expected, &actual, "$", &PROSE_KEYS).is_none();
    assert!(is_compatible(json!([{ "state": "paused", "summary": "reworded", "added": 1 }])));
    assert!(!is_compatible(json!([{ "state": "active", "summary": "original" }])));
    assert!(!is_compatible(json!([{ "summary": "original" }])));
    assert!(!is_compatible(json!([])));
}
