//! A fixed-point ratio whose operations round up, so that a bound computed with it is conservative.

use crate::{Amount, Bps};

/// A ratio in parts per billion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PartsPerBillion(u128);

impl PartsPerBillion {
    const SCALE: u128 = 1_000_000_000;

    /// Returns `(value - reference) / reference`, or 100% if `reference` is zero.
    ///
    /// The result is clamped to between 0 and 100%, which already represents a total loss.
    pub fn from_relative_excess(value: Amount, reference: Amount) -> Self {
        if reference.is_zero() {
            return Self(Self::SCALE);
        }
        let scaled_excess = value.saturating_sub(reference).0.saturating_mul(Self::SCALE);
        Self(scaled_excess.div_ceil(reference.0).min(Self::SCALE))
    }

    /// Multiplies `amount` by this ratio, rounding up. Returns [`Amount::MAX`] if the product overflows.
    pub fn mul_ceil(self, amount: Amount) -> Amount {
        amount.0.checked_mul(self.0).map_or(Amount::MAX, |product| Amount(product.div_ceil(Self::SCALE)))
    }
}

impl From<Bps> for PartsPerBillion {
    fn from(ratio: Bps) -> Self {
        Self(u128::from(ratio.0) * (Self::SCALE / u128::from(Bps::ONE.0)))
    }
}
