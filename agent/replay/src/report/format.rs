//! The formats of numbers in the text and HTML reports.

use rust_decimal::Decimal;

pub fn format_percent(fraction: Decimal) -> String {
    format!("{:.2}%", fraction.saturating_mul(Decimal::ONE_HUNDRED).round_dp(2))
}

pub fn format_signed_percent(fraction: Decimal) -> String {
    let sign = if fraction > Decimal::ZERO { "+" } else { "" };
    format!("{sign}{}", format_percent(fraction))
}

/// Formats `amount` with four decimals if its magnitude is below 100, and otherwise with two.
pub fn format_amount(amount: Decimal) -> String {
    let decimals = if amount.abs() < Decimal::ONE_HUNDRED { 4 } else { 2 };
    format!("{:.*}", decimals as usize, amount.round_dp(decimals))
}
