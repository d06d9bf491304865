//! The size of a proposed order, and its syntax.

use std::{fmt, str::FromStr};

use belay_primitives::amounts::{ParseDecimalError, parse_plain_decimal};
use rust_decimal::Decimal;

use crate::{Bps, Symbol};

/// The quantity to trade, written as `2 USDC`, `0.5 WETH`, `20%`, `all` or `target 50%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderSize {
    /// Whole tokens of the base asset or of a traded asset.
    Amount(Decimal, Symbol),
    /// A share of the position that is sold or moved. For a purchase with the base asset, a share of equity.
    Share(Bps),
    /// The asset's target share of equity, to reach in as many admissible orders as necessary.
    Target(Bps),
}

/// The text is not a valid [`OrderSize`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseSizeError {
    /// The text has none of the accepted forms.
    #[error("a size is an amount with its unit (`2 USDC`, `0.5 WETH`), a share (`20%`, `all`) or `target 50%`")]
    InvalidFormat,
    /// The number is not a plain decimal.
    #[error(transparent)]
    InvalidNumber(#[from] ParseDecimalError),
    /// An amount or a share is zero, or a percentage exceeds 100.
    #[error("a size must be greater than zero, and a share at most 100%")]
    OutOfRange,
}

/// Parses a percentage from 0 to 100, without its `%` sign.
fn parse_percentage(text: &str) -> Result<Bps, ParseSizeError> {
    let fraction = parse_plain_decimal(text.trim())? / Decimal::ONE_HUNDRED;
    Bps::from_fraction(fraction).filter(|share| *share <= Bps::ONE).ok_or(ParseSizeError::OutOfRange)
}

impl FromStr for OrderSize {
    type Err = ParseSizeError;

    fn from_str(text: &str) -> Result<Self, ParseSizeError> {
        let text = text.trim();
        let size = if text.eq_ignore_ascii_case("all") {
            Self::Share(Bps::ONE)
        } else if let Some(percentage) = text.to_ascii_lowercase().strip_suffix('%') {
            match percentage.strip_prefix("target") {
                Some(weight) => Self::Target(parse_percentage(weight)?),
                None => Self::Share(parse_percentage(percentage)?),
            }
        } else {
            let (amount, unit) = text.split_once(char::is_whitespace).ok_or(ParseSizeError::InvalidFormat)?;
            let amount = parse_plain_decimal(amount)?;
            let unit = unit.trim().parse().map_err(|_| ParseSizeError::InvalidFormat)?;
            Self::Amount(amount, unit)
        };
        match size {
            Self::Share(Bps(0)) => Err(ParseSizeError::OutOfRange),
            Self::Amount(amount, _) if amount.is_zero() => Err(ParseSizeError::OutOfRange),
            size => Ok(size),
        }
    }
}

impl fmt::Display for OrderSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amount(amount, unit) => write!(formatter, "{amount} {unit}"),
            Self::Share(share) => write!(formatter, "{share}"),
            Self::Target(weight) => write!(formatter, "target {weight}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trips_sizes_through_text() {
        for text in ["2 USDC", "0.5 WETH", "20%", "target 50%", "target 0%"] {
            assert_eq!(text.parse::<OrderSize>().unwrap().to_string(), text);
        }
        assert_eq!(" ALL ".parse(), Ok(OrderSize::Share(Bps::ONE)));
    }

    #[test]
    fn rejects_ambiguous_and_out_of_range_sizes() {
        for text in ["100", "1e18 USDC", "1_000 USDC", "1,5 WETH", "-1 USDC", "0.0 USDC", "0%", "101%", "1 0xabc", ""] {
            assert!(text.parse::<OrderSize>().is_err(), "{text}");
        }
    }
}
