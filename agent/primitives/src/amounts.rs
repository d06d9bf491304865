//! Token amounts, ratios and asset symbols. Amounts and ratios are integers, never floating point.

use std::{fmt, iter::Sum, num::ParseIntError, ops, str::FromStr};

use alloy_primitives::U256;
use arrayvec::ArrayString;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

const DECIMAL_MANTISSA_BITS: u32 = 96;

/// A quantity in a token's smallest unit, or in wei.
///
/// It serialises as a decimal string, because many JSON parsers round large numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Amount(pub u128);

impl Amount {
    /// The zero amount.
    pub const ZERO: Self = Self(0);
    /// The largest amount, at which arithmetic saturates.
    pub const MAX: Self = Self(u128::MAX);

    /// Converts `amount` whole tokens to units of a token that has `decimals` decimals.
    ///
    /// Returns `None` if `amount` is negative, overflows, or has more than `decimals` significant fractional digits.
    pub fn from_decimal_exact(amount: Decimal, decimals: u8) -> Option<Self> {
        if amount.normalize().scale() > u32::from(decimals) {
            return None;
        }
        Self::from_decimal_floor(amount, decimals)
    }

    /// Converts `amount` whole tokens to units of a token that has `decimals` decimals, rounding down.
    ///
    /// Returns `None` if `amount` is negative or overflows.
    #[inline]
    pub fn from_decimal_floor(amount: Decimal, decimals: u8) -> Option<Self> {
        let mantissa = u128::try_from(amount.mantissa()).ok()?;
        match u32::from(decimals).checked_sub(amount.scale()) {
            Some(exponent) => mantissa.checked_mul(10u128.checked_pow(exponent)?).map(Self),
            None => Some(Self(mantissa / 10u128.pow(amount.scale() - u32::from(decimals)))),
        }
    }

    /// Converts to whole tokens of a token that has `decimals` decimals.
    ///
    /// Truncates fractional digits beyond `Decimal`'s 28-digit precision, and saturates at `Decimal::MAX`.
    #[inline]
    pub fn to_decimal(self, decimals: u8) -> Decimal {
        let mut mantissa = self.0;
        let mut scale = u32::from(decimals);
        while (mantissa >> DECIMAL_MANTISSA_BITS != 0 || scale > Decimal::MAX_SCALE) && scale > 0 {
            mantissa /= 10;
            scale -= 1;
        }
        let Ok(mantissa) = i128::try_from(mantissa) else { return Decimal::MAX };
        Decimal::try_from_i128_with_scale(mantissa, scale).unwrap_or(Decimal::MAX)
    }

    /// Returns `self * numerator / denominator`, rounded down and saturating, or zero if `denominator` is zero.
    #[inline]
    pub fn mul_div(self, numerator: u128, denominator: u128) -> Self {
        if denominator == 0 {
            return Self::ZERO;
        }
        match self.0.checked_mul(numerator) {
            Some(product) => Self(product / denominator),
            None => (U256::from(self.0) * U256::from(numerator) / U256::from(denominator)).into(),
        }
    }

    /// Subtracts `other`, saturating at zero.
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// Returns whether the amount is zero.
    pub fn is_zero(self) -> bool {
        self.0 == 0
    }
}

/// Saturates at [`Amount::MAX`]: a token contract can report any balance, and an overflow must not panic the agent.
impl ops::Add for Amount {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, ops::Add::add)
    }
}

/// Saturates at [`Amount::MAX`].
impl From<U256> for Amount {
    #[inline]
    fn from(amount: U256) -> Self {
        Self(amount.saturating_to())
    }
}

impl From<Amount> for U256 {
    #[inline]
    fn from(amount: Amount) -> Self {
        Self::from(amount.0)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl FromStr for Amount {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// A ratio in basis points: `Bps(100)` is 1%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bps(pub u32);

impl Bps {
    /// 100%.
    pub const ONE: Self = Self(10_000);

    /// Returns a ratio of `percent` percent.
    pub const fn from_percent(percent: u32) -> Self {
        Self(percent * 100)
    }

    /// Converts a fraction, in which `0.25` is 25%, to the nearest basis point.
    ///
    /// Returns `None` if `fraction` is negative or overflows.
    pub fn from_fraction(fraction: Decimal) -> Option<Self> {
        fraction.checked_mul(Decimal::from(Self::ONE.0))?.round().to_u32().map(Self)
    }

    /// Converts to a fraction, in which `0.25` is 25%.
    #[inline]
    pub fn to_fraction(self) -> Decimal {
        Decimal::new(self.0.into(), 4)
    }

    /// Multiplies `amount` by this ratio, rounding down.
    #[inline]
    pub fn mul_floor(self, amount: Amount) -> Amount {
        amount.mul_div(self.0.into(), Self::ONE.0.into())
    }

    /// Returns 100% minus this ratio, saturating at zero.
    pub fn to_complement(self) -> Self {
        Self(Self::ONE.0.saturating_sub(self.0))
    }
}

impl fmt::Display for Bps {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}%", Decimal::new(self.0.into(), 2).normalize())
    }
}

/// An asset's name in a mandate, such as `WETH`. It cannot contain an address or markup, so it is safe to print.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Symbol(ArrayString<{ Symbol::MAX_LEN }>);

/// The error for a string that is not a valid [`Symbol`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an asset is named by a symbol such as WETH: a letter, then up to 15 letters, digits, `-` or `_`")]
pub struct ParseSymbolError;

impl Symbol {
    const MAX_LEN: usize = 16;

    /// Returns the symbol as a string slice.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns whether `name`, from an operator or a model, refers to this asset.
    ///
    /// The comparison ignores ASCII case, and `ETH` matches `WETH`.
    #[inline]
    pub fn matches_name(&self, name: &str) -> bool {
        self.0.eq_ignore_ascii_case(name) || (self.as_str() == "WETH" && name.eq_ignore_ascii_case("ETH"))
    }
}

impl FromStr for Symbol {
    type Err = ParseSymbolError;

    fn from_str(text: &str) -> Result<Self, ParseSymbolError> {
        let is_valid = text.starts_with(|character: char| character.is_ascii_alphabetic())
            && text.chars().all(|character| character.is_ascii_alphanumeric() || matches!(character, '-' | '_'));
        if !is_valid {
            return Err(ParseSymbolError);
        }
        text.parse().map(Self).map_err(|_| ParseSymbolError)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// The error for a string that [`parse_plain_decimal`] rejects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("write the number in plain digits, with a point for decimals and no exponent or separator")]
pub struct ParseDecimalError;

/// Parses ASCII digits with at most one decimal point.
///
/// Rejects signs and forms such as `1e18`, `1_000` and `1,5`, which are common sources of unit errors.
pub fn parse_plain_decimal(text: &str) -> Result<Decimal, ParseDecimalError> {
    if !text.chars().all(|character| character.is_ascii_digit() || character == '.') {
        return Err(ParseDecimalError);
    }
    Decimal::from_str_exact(text).map_err(|_| ParseDecimalError)
}

#[cfg(test)]
mod tests {
    use rust_decimal::dec;

    use super::*;

    #[test]
    fn rejects_unrepresentable_amounts_in_exact_conversion() {
        assert_eq!(Amount::from_decimal_exact(dec!(100), 6), Some(Amount(100_000_000)));
        assert_eq!(Amount::from_decimal_exact(dec!(1.2000000), 6), Some(Amount(1_200_000)));
        assert_eq!(Amount::from_decimal_exact(dec!(1.0000001), 6), None);
        assert_eq!(Amount::from_decimal_exact(dec!(-1), 6), None);
        assert_eq!(Amount::from_decimal_exact(Decimal::MAX, 18), None);
    }

    #[test]
    fn converts_and_multiplies_large_amounts_without_overflow() {
        assert_eq!(Amount(10u128.pow(33)).to_decimal(18), dec!(1_000_000_000_000_000));
        assert_eq!(Amount::MAX.to_decimal(0), Decimal::MAX);
        assert_eq!(Bps::from_percent(50).mul_floor(Amount::MAX), Amount(u128::MAX / 2));
    }

    #[test]
    fn rejects_addresses_and_markup_as_symbols() {
        for text in ["0x4200000000000000000000000000000000000006", "0x42", "<b>", "", "A B", "WETH.price"] {
            assert_eq!(text.parse::<Symbol>(), Err(ParseSymbolError), "{text}");
        }
    }

    #[test]
    fn matches_eth_to_weth_ignoring_case() {
        assert!("WETH".parse::<Symbol>().unwrap().matches_name("eth"));
    }
}
