//! Assertions that print the inspected value on failure.

/// Asserts that `text` contains `fragment`.
#[track_caller]
pub fn assert_contains(text: &str, fragment: &str) {
    assert!(text.contains(fragment), "the text does not contain `{fragment}`:\n{text}");
}
