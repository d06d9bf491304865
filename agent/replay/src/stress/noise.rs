//! Seeded random integers for the stress scenarios.

use std::ops::RangeInclusive;

use rand::{Rng, SeedableRng, rngs::StdRng};

/// The seed of the stress scenarios unless another is given.
pub const DEFAULT_SEED: u64 = 1;

/// A generator whose output for a seed must never change, because users compare reports across releases.
///
/// `StdRng` is ChaCha12. A test pins generated values, and fails if `rand` replaces that algorithm.
pub struct NoiseGenerator(StdRng);

impl NoiseGenerator {
    pub fn from_seed(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    /// Returns a uniformly distributed integer in `range`, which must not be empty.
    ///
    /// `rand` changes its range sampling between releases, so this fixes the algorithm, as in `rand` 0.8. The high half
    /// of a random word times the range's length is the offset. It is rejected if the low half would bias it.
    pub fn sample_range(&mut self, range: RangeInclusive<i64>) -> i64 {
        let length = range.end().abs_diff(*range.start()) + 1;
        let rejection_threshold = length << length.leading_zeros();
        loop {
            let (low_half, offset) = self.0.next_u64().carrying_mul(length, 0);
            if low_half < rejection_threshold {
                return range.start().wrapping_add_unsigned(offset);
            }
        }
    }
}
