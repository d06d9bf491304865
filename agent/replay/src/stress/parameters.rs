//! The definition of each stress scenario. A step is the number of bars since the crisis began.

use std::ops::Range;

/// The number of bars in the crisis.
pub const CRISIS_BAR_COUNT: i64 = 36;

const CONSTANT_PRICE: PiecewiseLinearCurve = PiecewiseLinearCurve(&[(0, 10_000)]);
const NORMAL_MARKET: LendingCurves =
    LendingCurves { utilisation: PiecewiseLinearCurve(&[(0, 7_000)]), supply_rate: PiecewiseLinearCurve(&[(0, 400)]) };
/// The first market pays the highest rate, so that a planner has a position in it when the crisis begins.
const NORMAL_FIRST_MARKET: LendingCurves =
    LendingCurves { supply_rate: PiecewiseLinearCurve(&[(0, 500)]), ..NORMAL_MARKET };

/// A synthetic market crisis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum StressScenario {
    /// Mass withdrawals take the first lending market to full utilisation, while prices decline and pools drain.
    Redemption,
    /// The first lending market's rate collapses while the others' rise, and the price trend reverses.
    YieldShift,
    /// No data arrives for six hours, after which prices are lower.
    StaleData,
    /// Prices fall while pools are very shallow and the first lending market has no cash.
    Illiquid,
    /// The base asset loses its peg and recovers.
    Depeg,
    /// Prices halve in three hours, with gas at the mandate's `crash_fee`.
    Crash,
}

/// A function from a step to basis points, given as `(step, value)` breakpoints in ascending order.
#[derive(Clone, Copy)]
pub struct PiecewiseLinearCurve(&'static [(i64, i64)]);

#[derive(Clone, Copy)]
pub struct LendingCurves {
    pub utilisation: PiecewiseLinearCurve,
    pub supply_rate: PiecewiseLinearCurve,
}

/// A period of shallow pools that starts with the crisis.
#[derive(Clone, Copy)]
pub struct LowLiquidityPeriod {
    pub bar_count: i64,
    /// The depth of each pool, as a multiple of the capital.
    pub depth_multiple: u128,
    /// Whether gas costs the mandate's `crash_fee` during the period.
    pub has_gas_spike: bool,
}

pub struct StressParameters {
    pub description: &'static str,
    /// Multiplies the price that each token would have without the crisis.
    pub price_factor: PiecewiseLinearCurve,
    /// The base asset's price as a fraction of a dollar, or `None` if it keeps its peg.
    pub base_price_factor: Option<PiecewiseLinearCurve>,
    pub first_market: LendingCurves,
    pub other_markets: LendingCurves,
    /// The steps that are omitted from every series.
    pub missing_steps: Range<i64>,
    pub low_liquidity: Option<LowLiquidityPeriod>,
}

impl PiecewiseLinearCurve {
    /// Returns the value at `step`. The curve is constant before its first breakpoint and after its last.
    pub fn interpolate_value(self, step: i64) -> i64 {
        let Self(breakpoints) = self;
        match breakpoints.iter().position(|(breakpoint_step, _)| *breakpoint_step >= step) {
            None => breakpoints[breakpoints.len() - 1].1,
            Some(0) => breakpoints[0].1,
            Some(next_index) => {
                let (start_step, start_value) = breakpoints[next_index - 1];
                let (end_step, end_value) = breakpoints[next_index];
                start_value + (end_value - start_value) * (step - start_step) / (end_step - start_step)
            }
        }
    }
}

impl LendingCurves {
    fn with_utilisation(self, breakpoints: &'static [(i64, i64)]) -> Self {
        Self { utilisation: PiecewiseLinearCurve(breakpoints), ..self }
    }

    fn with_supply_rate(self, breakpoints: &'static [(i64, i64)]) -> Self {
        Self { supply_rate: PiecewiseLinearCurve(breakpoints), ..self }
    }
}

impl StressScenario {
    /// Every scenario, in the order of a report.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub(super) fn to_parameters(self) -> StressParameters {
        let defaults = StressParameters {
            description: "",
            price_factor: CONSTANT_PRICE,
            base_price_factor: None,
            first_market: NORMAL_FIRST_MARKET,
            other_markets: NORMAL_MARKET,
            missing_steps: 0..0,
            low_liquidity: None,
        };
        match self {
            Self::Redemption => StressParameters {
                description: "the first lending market reaches full utilisation in six hours and stays there, and \
                              prices decline 25% while pools drain",
                price_factor: PiecewiseLinearCurve(&[(0, 10_000), (12, 7_500)]),
                first_market: NORMAL_FIRST_MARKET
                    .with_utilisation(&[(0, 7_000), (6, 8_800), (11, 9_400), (12, 10_000)])
                    .with_supply_rate(&[(0, 500), (11, 1_200), (12, 4_000)]),
                low_liquidity: Some(LowLiquidityPeriod {
                    bar_count: CRISIS_BAR_COUNT,
                    depth_multiple: 200,
                    has_gas_spike: false,
                }),
                ..defaults
            },
            Self::YieldShift => StressParameters {
                description: "the first lending market's rate falls to 0.3% while the others' rise to 8%, and prices \
                              turn from a rise into a 15% decline",
                price_factor: PiecewiseLinearCurve(&[(0, 10_000), (CRISIS_BAR_COUNT, 8_500)]),
                first_market: NORMAL_FIRST_MARKET
                    .with_utilisation(&[(0, 7_000), (4, 2_000)])
                    .with_supply_rate(&[(0, 500), (4, 30)]),
                other_markets: NORMAL_MARKET
                    .with_utilisation(&[(0, 7_000), (4, 8_500)])
                    .with_supply_rate(&[(0, 400), (4, 800)]),
                ..defaults
            },
            Self::StaleData => StressParameters {
                description: "no feed or market updates for six hours; then prices are 15% lower and the first \
                              lending market is at 96% utilisation",
                price_factor: PiecewiseLinearCurve(&[(0, 10_000), (12, 8_500)]),
                first_market: NORMAL_FIRST_MARKET.with_utilisation(&[(0, 7_000), (12, 9_600)]),
                missing_steps: 0..12,
                ..defaults
            },
            Self::Illiquid => StressParameters {
                description: "for eight hours pools hold only five times the capital while prices fall 45%, and the \
                              first lending market has no cash",
                price_factor: PiecewiseLinearCurve(&[(0, 10_000), (8, 6_000), (16, 5_500)]),
                first_market: NORMAL_FIRST_MARKET.with_utilisation(&[
                    (0, 7_000),
                    (1, 10_000),
                    (16, 10_000),
                    (17, 8_000),
                ]),
                low_liquidity: Some(LowLiquidityPeriod { bar_count: 16, depth_multiple: 5, has_gas_spike: false }),
                ..defaults
            },
            Self::Depeg => {
                let utilisation = &[(0, 7_000), (8, 9_700), (20, 9_700), (30, 8_000)];
                StressParameters {
                    description: "the base asset falls to $0.88 and takes half a day to recover, while lending \
                                  markets reach 97% utilisation",
                    price_factor: PiecewiseLinearCurve(&[(0, 10_000), (6, 9_200), (30, 9_800)]),
                    base_price_factor: Some(PiecewiseLinearCurve(&[(0, 10_000), (6, 8_800), (16, 9_100), (30, 9_950)])),
                    first_market: NORMAL_FIRST_MARKET.with_utilisation(utilisation),
                    other_markets: NORMAL_MARKET.with_utilisation(utilisation),
                    ..defaults
                }
            }
            Self::Crash => StressParameters {
                description: "prices halve in three hours and partly recover, gas costs crash_fee, pools drain and \
                              the first lending market reaches 98% utilisation",
                price_factor: PiecewiseLinearCurve(&[
                    (0, 10_000),
                    (2, 9_000),
                    (4, 7_000),
                    (6, 5_000),
                    (12, 6_200),
                    (CRISIS_BAR_COUNT, 5_800),
                ]),
                first_market: NORMAL_FIRST_MARKET.with_utilisation(&[(0, 7_000), (6, 9_800), (12, 8_500)]),
                other_markets: NORMAL_MARKET.with_utilisation(&[(0, 7_000), (6, 9_200), (12, 8_000)]),
                low_liquidity: Some(LowLiquidityPeriod { bar_count: 12, depth_multiple: 500, has_gas_spike: true }),
                ..defaults
            },
        }
    }
}
