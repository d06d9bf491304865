//! The limits that the agent enforces, and their keys in the `[guardrails]` section of `mandate.toml`.
//!
//! To add a limit, add a field and a row of the key table here, and a row in `stored.rs`.

use belay_primitives::{Amount, Bps, Seconds};
use rust_decimal::Decimal;

use super::parameters::{
    DurationRange, LooseningRule, ParameterKind, ParameterSpec, ParameterType, ParameterValue, PercentRange, ValueRange,
};

/// The limits that the agent enforces, within the account's limits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guardrails {
    /// The maximum purchase without approval at the `bounded` level, as a share of equity.
    pub autonomous_order: Bps,
    /// The minimum order value, in whole tokens of the base asset.
    pub min_order: Decimal,
    /// The maximum shortfall of a purchase against the oracle price, including the pool fee.
    pub max_price_impact: Bps,
    /// The maximum shortfall of a fill against its quote.
    pub max_slippage: Bps,
    /// The maximum gas cost, as a share of the order value.
    pub max_gas_share: Bps,
    /// The maximum gas price for a purchase, in wei per unit of gas.
    pub max_fee: Amount,
    /// The maximum deviation of the base asset's price from one dollar.
    pub max_depeg: Bps,
    /// The maximum number of trades in one hour.
    pub max_trades_per_hour: u32,
    /// The time after a trade during which reversing it needs an approval.
    pub reversal_window: Seconds,
    /// The loss from peak equity at which the agent halts.
    pub max_drawdown: Option<Bps>,
    /// The share of equity that must remain in the base asset.
    pub liquid_reserve: Bps,
}

impl Guardrails {
    /// Estimates the gas price under normal network load as a tenth of `max_fee`, in wei per unit of gas.
    pub fn estimate_typical_fee(&self) -> Amount {
        self.max_fee.mul_div(1, 10)
    }
}

/// Implements [`Guardrails::DEFAULT`] and [`Guardrails::map_values`] from rows of
/// `"key" => field: ParameterKind, LooseningRule, "description";`. A field without a row does not compile.
macro_rules! define_key_table {
    ($(
        $key:literal => $field:ident: $kind:ident { $(range: $range:expr,)? default: $default:expr },
        $loosening_rule:ident, $description:literal;
    )*) => {
        impl Guardrails {
            /// The defaults of the key table.
            ///
            /// A parsed mandate takes `max_fee` from its network, and lowers or raises `autonomous_order` and
            /// `min_order` to fit its capital and order cap.
            pub const DEFAULT: Self = Self { $($field: $default,)* };

            /// Calls `map_value` with each key's description and value, in file order, and collects the results.
            ///
            /// # Panics
            /// If `map_value` returns a value that the key's kind cannot represent.
            pub fn map_values(
                &self,
                mut map_value: impl FnMut(&ParameterSpec, ParameterValue) -> ParameterValue,
            ) -> Self {
                Self {$(
                    $field: {
                        let spec = ParameterSpec {
                            key: $key,
                            kind: ParameterKind::$kind { $(range: $range,)? default: $default },
                            loosening_rule: LooseningRule::$loosening_rule,
                            description: $description,
                        };
                        ParameterType::from_parameter_value(map_value(&spec, self.$field.into()))
                            .expect(concat!("`map_value` returned a value of the wrong type for ", $key))
                    },
                )*}
            }
        }
    };
}

define_key_table! {
    "autonomous_order" => autonomous_order: Percent { range: PercentRange::ANY, default: Bps::from_percent(10) },
        OnIncrease, "Maximum purchase without approval, as a share of equity";
    "min_order" => min_order: BaseAmount { default: Decimal::ONE },
        OnDecrease, "Minimum order value";
    "max_price_impact" => max_price_impact: Percent { range: PercentRange::UP_TO_TEN_PERCENT, default: Bps(80) },
        OnIncrease, "Maximum shortfall of a purchase against the oracle, including the pool fee";
    "max_slippage" => max_slippage: Percent { range: PercentRange::UP_TO_TEN_PERCENT, default: Bps(30) },
        OnIncrease, "Maximum shortfall of a fill against its quote";
    "max_gas_share" => max_gas_share: Percent { range: PercentRange::POSITIVE, default: Bps::from_percent(2) },
        OnIncrease, "Maximum gas cost, as a share of the order value";
    "max_fee" => max_fee: GasPrice { default: Amount(100_000_000) },
        OnIncrease, "Maximum gas price for a purchase";
    "max_depeg" => max_depeg: Percent { range: PercentRange::POSITIVE, default: Bps::from_percent(2) },
        OnIncrease, "Maximum deviation of the base asset from one dollar";
    "max_trades_per_hour" => max_trades_per_hour: Integer { range: ValueRange::new(1, 1_000_000), default: 60 },
        OnIncrease, "Maximum number of trades per hour";
    "reversal_window" => reversal_window: Duration { range: DurationRange::ANY, default: Seconds::from_minutes(10) },
        OnDecrease, "Reversing a trade within this time requires approval";
    "max_drawdown" => max_drawdown: OptionalPercent { range: PercentRange::PROPER_FRACTION, default: None },
        OnIncrease, "Loss from peak equity at which the agent halts";
    "liquid_reserve" => liquid_reserve: Percent { range: PercentRange::ANY, default: Bps(0) },
        OnDecrease, "Share of equity that must remain in the base asset";
}
