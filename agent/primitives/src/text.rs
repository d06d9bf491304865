//! Formatting of values for messages, and sanitising of untrusted text for a terminal.

use std::fmt::Display;

use rust_decimal::Decimal;

use crate::{
    amounts::Amount,
    time::{Seconds, Timestamp},
};

/// Replaces control characters, line separators and bidirectional overrides in `text` with spaces.
///
/// The result cannot emit a terminal escape sequence or forge a line of output.
pub fn sanitize_text(text: &str) -> String {
    text.chars().map(|character| if is_unsafe_character(character) { ' ' } else { character }).collect()
}

fn is_unsafe_character(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Rounds `value` for display: to two decimals if its magnitude is at least 100, else to six significant digits.
pub fn round_amount(value: Decimal) -> Decimal {
    if value.abs() >= Decimal::ONE_HUNDRED {
        value.round_dp(2).normalize()
    } else {
        value.round_sf(6).unwrap_or(value).normalize()
    }
}

/// Formats `wei` in ETH, rounded by [`round_amount`].
pub fn format_ether(wei: Amount) -> String {
    format!("{} ETH", round_amount(wei.to_decimal(18)))
}

/// Formats `wei` in gwei, rounded by [`round_amount`].
pub fn format_gwei(wei: Amount) -> String {
    format!("{} gwei", round_amount(wei.to_decimal(9)))
}

/// Formats `timestamp` as RFC 3339 in UTC, saturating in the year 9999.
pub fn format_timestamp(timestamp: Timestamp) -> impl Display {
    let unix_seconds = i64::try_from(timestamp.0).unwrap_or(i64::MAX);
    jiff::Timestamp::from_second(unix_seconds).unwrap_or(jiff::Timestamp::MAX)
}

/// Formats `duration` in the form `1day 2h 5m`.
pub fn format_duration(duration: Seconds) -> impl Display {
    humantime::format_duration(duration.into())
}

/// Returns the 1-based number of the line of `text` that contains the byte at `offset`.
pub fn get_line_number(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_control_characters_with_spaces() {
        assert_eq!(sanitize_text("a\u{1b}[2J\nb\u{202e}é"), "a [2J b é");
    }
}
