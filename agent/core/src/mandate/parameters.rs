//! Descriptions of the mandate keys that guardrails and rule planners declare.
//!
//! `belay-mandate` parses, renders and compares such a key from its [`ParameterSpec`] alone.

use belay_primitives::{Amount, Bps, Seconds};
use rust_decimal::Decimal;

/// The description of one mandate key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParameterSpec {
    /// The key's name within its section of `mandate.toml`.
    pub key: &'static str,
    /// The key's type, range and default.
    pub kind: ParameterKind,
    /// The change that a diff marks as loosening.
    pub loosening_rule: LooseningRule,
    /// The comment that follows the key in a generated `mandate.toml`.
    pub description: &'static str,
}

/// The type, range and default of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// A percentage, such as `"20%"`.
    Percent {
        /// The accepted values.
        range: PercentRange,
        /// The value of an omitted key.
        default: Bps,
    },
    /// A percentage or `"none"`, which compares as greater than every percentage.
    OptionalPercent {
        /// The accepted percentages.
        range: PercentRange,
        /// The value of an omitted key.
        default: Option<Bps>,
    },
    /// A duration, such as `"15m"`.
    Duration {
        /// The accepted values.
        range: DurationRange,
        /// The value of an omitted key.
        default: Seconds,
    },
    /// An integer.
    Integer {
        /// The accepted values.
        range: ValueRange<u32>,
        /// The value of an omitted key.
        default: u32,
    },
    /// Whole tokens of the base asset, such as `"1.5 USDC"`.
    BaseAmount {
        /// The value of an omitted key.
        default: Decimal,
    },
    /// Wei per unit of gas, such as `"0.1 gwei"`.
    GasPrice {
        /// The value of an omitted key.
        default: Amount,
    },
}

impl ParameterKind {
    /// Returns the value of an omitted key.
    pub fn get_default_value(self) -> ParameterValue {
        match self {
            Self::Percent { default, .. } => default.into(),
            Self::OptionalPercent { default, .. } => default.into(),
            Self::Duration { default, .. } => default.into(),
            Self::Integer { default, .. } => default.into(),
            Self::BaseAmount { default } => default.into(),
            Self::GasPrice { default } => default.into(),
        }
    }
}

/// The change to a key that extends the agent's authority or reduces the owner's protection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LooseningRule {
    /// A greater value, or an item added to a list.
    OnIncrease,
    /// A smaller value, or an item removed from a list.
    OnDecrease,
    /// Any change except from `none`. For unordered values, such as a trusted address.
    OnChange,
    /// Any change, including the addition of the key.
    Always,
    /// No change.
    Never,
}

/// An inclusive range of accepted values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueRange<T> {
    /// The smallest accepted value.
    pub min: T,
    /// The largest accepted value.
    pub max: T,
}

impl<T: PartialOrd> ValueRange<T> {
    /// Creates the range `min..=max`.
    pub const fn new(min: T, max: T) -> Self {
        Self { min, max }
    }

    /// Returns whether `value` is in the range.
    pub fn contains(&self, value: &T) -> bool {
        self.min <= *value && *value <= self.max
    }
}

/// An inclusive range of percentages.
pub type PercentRange = ValueRange<Bps>;

impl PercentRange {
    /// 0% to 100%.
    pub const ANY: Self = Self::new(Bps(0), Bps::ONE);
    /// 0.01% to 100%.
    pub const POSITIVE: Self = Self::new(Bps(1), Bps::ONE);
    /// 0.01% to 99.99%.
    pub const PROPER_FRACTION: Self = Self::new(Bps(1), Bps(9_999));
    /// 0% to 10%.
    pub const UP_TO_TEN_PERCENT: Self = Self::new(Bps(0), Bps::from_percent(10));
    /// 0.01% to 10,000%.
    pub const MULTIPLIER: Self = Self::new(Bps(1), Bps::from_percent(10_000));
}

/// An inclusive range of durations.
pub type DurationRange = ValueRange<Seconds>;

impl DurationRange {
    /// Zero to one year.
    pub const ANY: Self = Self::new(Seconds::ZERO, Seconds::YEAR);
    /// One second to one year.
    pub const POSITIVE: Self = Self::new(Seconds(1), Seconds::YEAR);
}

/// A parameter's value without its unit, which the parameter's [`ParameterKind`] supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterValue {
    /// Basis points, seconds or a count.
    Integer(u64),
    /// Whole tokens or wei.
    Decimal(Decimal),
    /// An optional parameter that is set to `none`.
    Unset,
}

/// A type that a parameter can have.
pub trait ParameterType: Sized {
    /// Converts `self` to its unitless value.
    fn to_parameter_value(&self) -> ParameterValue;

    /// Converts a unitless value, or returns `None` if this type cannot represent it.
    fn from_parameter_value(value: ParameterValue) -> Option<Self>;
}

impl<T: ParameterType> From<T> for ParameterValue {
    fn from(value: T) -> Self {
        value.to_parameter_value()
    }
}

impl ParameterType for u32 {
    fn to_parameter_value(&self) -> ParameterValue {
        ParameterValue::Integer((*self).into())
    }

    fn from_parameter_value(value: ParameterValue) -> Option<Self> {
        let ParameterValue::Integer(integer) = value else { return None };
        integer.try_into().ok()
    }
}

impl ParameterType for Bps {
    fn to_parameter_value(&self) -> ParameterValue {
        self.0.into()
    }

    fn from_parameter_value(value: ParameterValue) -> Option<Self> {
        u32::from_parameter_value(value).map(Self)
    }
}

impl ParameterType for Seconds {
    fn to_parameter_value(&self) -> ParameterValue {
        ParameterValue::Integer(self.0)
    }

    fn from_parameter_value(value: ParameterValue) -> Option<Self> {
        let ParameterValue::Integer(seconds) = value else { return None };
        Some(Self(seconds))
    }
}

impl ParameterType for Decimal {
    fn to_parameter_value(&self) -> ParameterValue {
        ParameterValue::Decimal(*self)
    }

    fn from_parameter_value(value: ParameterValue) -> Option<Self> {
        let ParameterValue::Decimal(decimal) = value else { return None };
        Some(decimal)
    }
}

impl ParameterType for Amount {
    fn to_parameter_value(&self) -> ParameterValue {
        self.to_decimal(0).into()
    }

    fn from_parameter_value(value: ParameterValue) -> Option<Self> {
        Self::from_decimal_exact(Decimal::from_parameter_value(value)?, 0)
    }
}

impl<T: ParameterType> ParameterType for Option<T> {
    fn to_parameter_value(&self) -> ParameterValue {
        self.as_ref().map_or(ParameterValue::Unset, T::to_parameter_value)
    }

    fn from_parameter_value(value: ParameterValue) -> Option<Self> {
        match value {
            ParameterValue::Unset => Some(None),
            _ => T::from_parameter_value(value).map(Some),
        }
    }
}
