//! Points in time and durations, in whole seconds.

use std::{ops, time::Duration};

use serde::{Deserialize, Serialize};

/// Unix time in seconds. Trading decisions use block timestamps only, never the wall clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// The Unix epoch, which is earlier than every block.
    pub const EPOCH: Self = Self(0);
    /// A time that is later than every block.
    pub const MAX: Self = Self(u64::MAX);

    /// Returns the time from `earlier` to `self`, or `None` if `earlier` is the later one.
    #[inline]
    pub fn checked_duration_since(self, earlier: Self) -> Option<Seconds> {
        self.0.checked_sub(earlier.0).map(Seconds)
    }

    /// Returns the time from `earlier` to `self`, or zero if `earlier` is the later one.
    #[inline]
    pub fn saturating_duration_since(self, earlier: Self) -> Seconds {
        Seconds(self.0.saturating_sub(earlier.0))
    }

    /// Adds `duration`, saturating at [`Self::MAX`].
    #[inline]
    pub fn saturating_add(self, duration: Seconds) -> Self {
        Self(self.0.saturating_add(duration.0))
    }

    /// Subtracts `duration`, saturating at [`Self::EPOCH`].
    #[inline]
    pub fn saturating_sub(self, duration: Seconds) -> Self {
        Self(self.0.saturating_sub(duration.0))
    }
}

/// A duration in whole seconds, the resolution of block timestamps. Wall-clock timeouts use [`Duration`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seconds(pub u64);

impl Seconds {
    /// The zero duration.
    pub const ZERO: Self = Self(0);
    /// One minute.
    pub const MINUTE: Self = Self::from_minutes(1);
    /// One hour.
    pub const HOUR: Self = Self::from_hours(1);
    /// 24 hours.
    pub const DAY: Self = Self::from_days(1);
    /// 365 days.
    pub const YEAR: Self = Self::from_days(365);
    /// The longest representable duration.
    pub const MAX: Self = Self(u64::MAX);

    /// Returns a duration of `minutes` minutes.
    pub const fn from_minutes(minutes: u64) -> Self {
        Self(minutes * 60)
    }

    /// Returns a duration of `hours` hours.
    pub const fn from_hours(hours: u64) -> Self {
        Self::from_minutes(hours * 60)
    }

    /// Returns a duration of `days` days.
    pub const fn from_days(days: u64) -> Self {
        Self::from_hours(days * 24)
    }

    /// Subtracts `other`, saturating at zero.
    #[inline]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<Seconds> for Duration {
    #[inline]
    fn from(seconds: Seconds) -> Self {
        Self::from_secs(seconds.0)
    }
}

/// Implements `$left $operator $right -> $output` on the wrapped integers.
macro_rules! impl_operator {
    ($left:ident $operator:tt $right:ident -> $output:ident, $trait:ident::$method:ident) => {
        impl ops::$trait<$right> for $left {
            type Output = $output;

            #[inline]
            fn $method(self, other: $right) -> $output {
                $output(self.0 $operator other.0)
            }
        }
    };
}

impl_operator!(Timestamp + Seconds -> Timestamp, Add::add);
impl_operator!(Timestamp - Seconds -> Timestamp, Sub::sub);
impl_operator!(Timestamp - Timestamp -> Seconds, Sub::sub);
impl_operator!(Timestamp % Seconds -> Seconds, Rem::rem);
impl_operator!(Seconds + Seconds -> Seconds, Add::add);
impl_operator!(Seconds - Seconds -> Seconds, Sub::sub);

impl ops::AddAssign<Seconds> for Timestamp {
    #[inline]
    fn add_assign(&mut self, duration: Seconds) {
        self.0 += duration.0;
    }
}

impl ops::SubAssign<Seconds> for Timestamp {
    #[inline]
    fn sub_assign(&mut self, duration: Seconds) {
        self.0 -= duration.0;
    }
}

impl ops::AddAssign for Seconds {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl ops::Mul<u64> for Seconds {
    type Output = Self;

    #[inline]
    fn mul(self, factor: u64) -> Self {
        Self(self.0 * factor)
    }
}

impl ops::Mul<Seconds> for u64 {
    type Output = Seconds;

    #[inline]
    fn mul(self, duration: Seconds) -> Seconds {
        Seconds(self * duration.0)
    }
}

impl ops::Div<u64> for Seconds {
    type Output = Self;

    #[inline]
    fn div(self, divisor: u64) -> Self {
        Self(self.0 / divisor)
    }
}

/// Counts the whole periods of length `period` in a duration.
impl ops::Div for Seconds {
    type Output = u64;

    #[inline]
    fn div(self, period: Self) -> u64 {
        self.0 / period.0
    }
}
