//! Codecs for amounts, percentages, durations and integers.

use belay_core::{
    Amount, Bps, Seconds, Symbol,
    amounts::parse_plain_decimal,
    mandate::{DurationRange, PercentRange, ValueRange},
};
use rust_decimal::Decimal;
use toml::Value;

use super::base::{ValueCodec, ValueError};

const MAX_AMOUNT: u64 = 1_000_000_000_000;

/// Parses a non-negative number with a decimal point and optional commas as thousands separators.
pub fn parse_number(text: &str) -> Option<Decimal> {
    let (integer_part, fraction_part) = text.split_once('.').unwrap_or((text, ""));
    let has_valid_grouping = integer_part.split_once(',').is_none_or(|(first_group, other_groups)| {
        (1..=3).contains(&first_group.len())
            && !first_group.starts_with('0')
            && other_groups.split(',').all(|group| group.len() == 3)
    });
    if !has_valid_grouping || fraction_part.contains(',') {
        return None;
    }
    Some(parse_plain_decimal(&text.replace(',', "")).ok()?.normalize())
}

/// Returns whether the period in `digits` could be a thousands separator, as in `10.000` in many locales.
fn has_ambiguous_separator(digits: &str) -> bool {
    digits.split_once('.').is_some_and(|(integer_part, fraction_part)| {
        (1..=3).contains(&integer_part.len()) && !integer_part.starts_with('0') && fraction_part.len() == 3
    })
}

/// Parses a lowercase amount of money without a currency, such as `10,000` or `2.5k`.
pub fn parse_money(text: &str) -> Result<Decimal, ValueError> {
    let (digits, multiplier) = if let Some(digits) = text.strip_suffix('k') {
        (digits, 1_000)
    } else if let Some(digits) = text.strip_suffix('m') {
        (digits, 1_000_000)
    } else {
        (text, 1)
    };
    let number = parse_number(digits).ok_or(ValueError::InvalidAmount)?;
    if multiplier == 1 && has_ambiguous_separator(digits) {
        return Err(ValueError::AmbiguousSeparator { digits: digits.into() });
    }
    match number.checked_mul(multiplier.into()) {
        Some(amount) if amount <= MAX_AMOUNT.into() => Ok(amount.normalize()),
        _ => Err(ValueError::AmountTooLarge),
    }
}

/// Whole tokens of the asset with this symbol.
#[derive(Clone, Copy)]
pub struct AmountCodec(pub Symbol);

impl AmountCodec {
    /// Formats `amount` with its symbol, and with a trailing zero if the number would otherwise be ambiguous.
    pub fn format_amount(self, amount: Decimal) -> String {
        let digits = amount.normalize().to_string();
        let padding = if has_ambiguous_separator(&digits) { "0" } else { "" };
        format!("{digits}{padding} {}", self.0)
    }
}

impl ValueCodec for AmountCodec {
    type Output = Decimal;

    fn parse_value(&self, text: &str) -> Result<Decimal, ValueError> {
        let text = text.to_lowercase();
        let symbol = self.0.as_str().to_lowercase();
        let digits = [&symbol, "usd", "$"].into_iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(&text);
        parse_money(digits.trim_start_matches('$').trim())
            .map_err(|error| ValueError::InvalidAssetAmount { cause: Box::new(error), symbol: self.0 })
    }

    fn format_value(&self, value: &Decimal) -> Value {
        self.format_amount(*value).into()
    }

    fn compute_sort_key(&self, value: &Decimal) -> Option<Decimal> {
        Some(*value)
    }
}

impl ValueCodec for PercentRange {
    type Output = Bps;

    fn parse_value(&self, text: &str) -> Result<Bps, ValueError> {
        text.strip_suffix('%')
            .and_then(|digits| parse_number(digits.trim_end()))
            .filter(|percent| percent.scale() <= 2)
            .and_then(|percent| Bps::from_fraction(percent / Decimal::ONE_HUNDRED))
            .filter(|share| self.contains(share))
            .ok_or(ValueError::InvalidPercentage { min: self.min, max: self.max })
    }

    fn format_value(&self, value: &Bps) -> Value {
        value.to_string().into()
    }

    fn compute_sort_key(&self, value: &Bps) -> Option<Decimal> {
        Some(value.0.into())
    }
}

/// Formats `duration` in the largest unit that divides it, except that one day is `24h`.
pub fn format_short_duration(duration: Seconds) -> String {
    if duration == Seconds::DAY {
        return "24h".into();
    }
    for (unit, suffix) in [(Seconds::DAY, 'd'), (Seconds::HOUR, 'h'), (Seconds::MINUTE, 'm')] {
        if duration >= unit && duration.0.is_multiple_of(unit.0) {
            return format!("{}{suffix}", duration / unit);
        }
    }
    format!("{}s", duration.0)
}

impl ValueCodec for DurationRange {
    type Output = Seconds;

    fn parse_value(&self, text: &str) -> Result<Seconds, ValueError> {
        if text.split(|character: char| !character.is_alphabetic()).any(|unit| unit == "M") {
            return Err(ValueError::AmbiguousTimeUnit);
        }
        if let Ok(duration) = humantime::parse_duration(&text.to_lowercase())
            && duration.subsec_nanos() == 0
            && self.contains(&Seconds(duration.as_secs()))
        {
            return Ok(Seconds(duration.as_secs()));
        }
        Err(ValueError::InvalidDuration { min: format_short_duration(self.min), max: format_short_duration(self.max) })
    }

    fn format_value(&self, value: &Seconds) -> Value {
        format_short_duration(*value).into()
    }

    fn compute_sort_key(&self, value: &Seconds) -> Option<Decimal> {
        Some(value.0.into())
    }
}

/// A positive amount of wei, which is parsed in any unit and formatted in `unit`.
#[derive(Clone, Copy)]
pub struct WeiCodec {
    unit: &'static str,
    decimals: u8,
    /// The largest accepted value, in `unit`.
    max: u32,
}

impl WeiCodec {
    /// A gas budget.
    pub const ETH: Self = Self { unit: "ETH", decimals: 18, max: 1_000 };
    /// A gas price.
    pub const GWEI: Self = Self { unit: "gwei", decimals: 9, max: 100_000 };
}

impl ValueCodec for WeiCodec {
    type Output = Amount;

    fn parse_value(&self, text: &str) -> Result<Amount, ValueError> {
        let text = text.to_lowercase();
        let wei = [("eth", 18), ("ether", 18), ("gwei", 9), ("wei", 0)].into_iter().find_map(|(unit, decimals)| {
            let number = parse_number(text.strip_suffix(unit)?.trim_end())?;
            Amount::from_decimal_exact(number, decimals)
        });
        let max_wei = Amount(u128::from(self.max) * 10u128.pow(self.decimals.into()));
        wei.filter(|wei| !wei.is_zero() && *wei <= max_wei)
            .ok_or(ValueError::InvalidWei { unit: self.unit, max: self.max })
    }

    fn format_value(&self, value: &Amount) -> Value {
        format!("{} {}", value.to_decimal(self.decimals).normalize(), self.unit).into()
    }

    fn compute_sort_key(&self, value: &Amount) -> Option<Decimal> {
        Some(value.to_decimal(self.decimals))
    }
}

/// An integer in this range.
#[derive(Clone, Copy)]
pub struct IntegerCodec<T>(pub ValueRange<T>);

impl<T> IntegerCodec<T> {
    /// Creates a codec that accepts `min..=max`.
    pub const fn new(min: T, max: T) -> Self {
        Self(ValueRange { min, max })
    }
}

impl<T: Copy + Into<Decimal> + TryFrom<Decimal> + PartialOrd> ValueCodec for IntegerCodec<T> {
    type Output = T;

    fn parse_value(&self, text: &str) -> Result<T, ValueError> {
        if !text.contains('.')
            && let Some(number) = parse_number(text)
            && let Ok(integer) = T::try_from(number)
            && self.0.contains(&integer)
        {
            return Ok(integer);
        }
        Err(ValueError::InvalidInteger { min: self.0.min.into(), max: self.0.max.into() })
    }

    fn format_value(&self, value: &T) -> Value {
        i64::try_from((*value).into()).unwrap_or(i64::MAX).into()
    }

    fn compute_sort_key(&self, value: &T) -> Option<Decimal> {
        Some((*value).into())
    }
}
