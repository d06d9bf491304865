//! The codec trait, its error type, and the codecs that wrap another codec.

use belay_core::{Bps, Symbol};
use rust_decimal::Decimal;
use toml::Value;

/// The text of an optional value that is not set.
pub const NONE: &str = "none";
const MAX_LIST_LENGTH: usize = 16;

/// Parses and formats one type of value.
pub trait ValueCodec {
    /// The parsed type.
    type Output;

    /// Parses a scalar.
    fn parse_value(&self, text: &str) -> Result<Self::Output, ValueError>;

    /// Formats `value` so that it parses back to an equal value.
    fn format_value(&self, value: &Self::Output) -> Value;

    /// Computes the key by which a diff orders `value`, or `None` if the type is unordered.
    fn compute_sort_key(&self, _value: &Self::Output) -> Option<Decimal> {
        None
    }

    /// Parses an array of scalars.
    fn parse_list(&self, _items: &[String]) -> Result<Self::Output, ValueError> {
        Err(ValueError::UnexpectedList)
    }
}

/// The reason that a value is invalid. Each message states what is accepted instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    /// The text is not an amount of money.
    #[error("expected an amount such as 1500.50, 1,500.50 or 1.5k")]
    InvalidAmount,
    /// The period in this number could be a decimal point or a thousands separator.
    #[error("the number could mean two amounts; write {} or {digits}0", digits.replace('.', ""))]
    AmbiguousSeparator {
        /// The number as written.
        digits: String,
    },
    /// The amount exceeds one trillion.
    #[error("expected at most one trillion")]
    AmountTooLarge,
    /// An amount of a specific asset is invalid.
    #[error("{cause}, in {symbol}")]
    InvalidAssetAmount {
        /// The error of the number.
        cause: Box<Self>,
        /// The expected unit.
        symbol: Symbol,
    },
    /// The text is not a percentage in the range.
    #[error("expected a percentage from \"{min}\" to \"{max}\", with its sign and at most two decimals")]
    InvalidPercentage {
        /// The smallest accepted value.
        min: Bps,
        /// The largest accepted value.
        max: Bps,
    },
    /// The duration has the unit `M`.
    #[error("`M` could mean minutes or months; write `m` or `months`")]
    AmbiguousTimeUnit,
    /// The text is not a duration in the range.
    #[error("expected a duration from \"{min}\" to \"{max}\" with its unit: s, m, h or d")]
    InvalidDuration {
        /// The smallest accepted value, formatted.
        min: String,
        /// The largest accepted value, formatted.
        max: String,
    },
    /// The text is not a positive amount of wei up to the maximum.
    #[error("expected a positive amount with its unit, such as \"0.5 {unit}\", up to \"{max} {unit}\"")]
    InvalidWei {
        /// The key's usual unit.
        unit: &'static str,
        /// The largest accepted value, in `unit`.
        max: u32,
    },
    /// The text is not an integer in the range.
    #[error("expected an integer from {min} to {max}")]
    InvalidInteger {
        /// The smallest accepted value.
        min: Decimal,
        /// The largest accepted value.
        max: Decimal,
    },
    /// The text is not a nonzero address.
    #[error("expected an address: 0x and 40 hex digits, not all zero")]
    InvalidAddress,
    /// A mixed-case address fails its EIP-55 checksum.
    #[error("the address has an invalid checksum; copy it again")]
    InvalidChecksum,
    /// The text is none of the accepted names.
    #[error("expected one of: {choices}")]
    UnknownChoice {
        /// The accepted names, separated by commas.
        choices: String,
    },
    /// The text exceeds its length limit.
    #[error("expected at most {max_bytes} bytes")]
    TextTooLong {
        /// The length limit.
        max_bytes: usize,
    },
    /// The text is not a valid name.
    #[error("expected a name of up to 32 letters, digits, `-` or `_`")]
    InvalidName,
    /// An optional value is neither valid nor [`NONE`].
    #[error("{0} (or \"{NONE}\")")]
    InvalidOptional(Box<Self>),
    /// A scalar key has a list.
    #[error("expected one value, without brackets")]
    UnexpectedList,
    /// A list key has a scalar.
    #[error("expected a list in brackets, such as [\"one\", \"two\"] or []")]
    ExpectedList,
    /// A list has too many items.
    #[error("expected at most {MAX_LIST_LENGTH} items")]
    ListTooLong,
}

/// A value or [`NONE`]. `none` sorts above every value, because the absence of a cap is looser than any cap.
pub struct OptionCodec<C>(pub C);

impl<C: ValueCodec> ValueCodec for OptionCodec<C> {
    type Output = Option<C::Output>;

    fn parse_value(&self, text: &str) -> Result<Self::Output, ValueError> {
        if text.eq_ignore_ascii_case(NONE) {
            return Ok(None);
        }
        self.0.parse_value(text).map(Some).map_err(|error| ValueError::InvalidOptional(Box::new(error)))
    }

    fn format_value(&self, value: &Self::Output) -> Value {
        value.as_ref().map_or(NONE.into(), |value| self.0.format_value(value))
    }

    fn compute_sort_key(&self, value: &Self::Output) -> Option<Decimal> {
        value.as_ref().map_or(Some(Decimal::MAX), |value| self.0.compute_sort_key(value))
    }
}

/// An unordered list, which is sorted and deduplicated so that the order of its items does not affect the hash.
pub struct SetCodec<C>(pub C);

impl<C: ValueCodec<Output: Ord>> ValueCodec for SetCodec<C> {
    type Output = Vec<C::Output>;

    fn parse_value(&self, _text: &str) -> Result<Self::Output, ValueError> {
        Err(ValueError::ExpectedList)
    }

    fn parse_list(&self, items: &[String]) -> Result<Self::Output, ValueError> {
        if items.len() > MAX_LIST_LENGTH {
            return Err(ValueError::ListTooLong);
        }
        let mut values = items.iter().map(|item| self.0.parse_value(item)).collect::<Result<Vec<_>, _>>()?;
        values.sort();
        values.dedup();
        Ok(values)
    }

    fn format_value(&self, values: &Self::Output) -> Value {
        Value::Array(values.iter().map(|value| self.0.format_value(value)).collect())
    }
}
