//! The `yield` rule: lends where the supply rate is within a band.
//!
//! It moves a position only if the gain exceeds the gas cost, and unwinds a position in steps as utilisation rises.

use belay_core::{
    Bps,
    account::BASE_ASSET,
    facts::Freshness,
    mandate::{
        InvalidParameterError, LooseningRule, ParameterKind, ParameterSpec, PercentRange, PlannerConfig, RuleConfig,
    },
    proposal::{Proposal, Side},
    view::{AssetView, PlannerView},
};
use rust_decimal::{Decimal, dec};

use crate::{
    asset_map::AssetMap,
    definition::{RuleDefinition, RulePlanner},
    signal::{Signal, select_proposal},
    weights::{DUST_WEIGHT, get_live_weight},
};

/// The multiple of one trade's gas cost that the annual gain must exceed, so that one month's gain covers two trades.
/// A move is two trades, and a new position is one trade now and one at its exit.
const GAS_ANNUALIZATION_FACTOR: Decimal = dec!(24);
/// The number of equal parts in which a position is unwound.
const EXIT_STEP_COUNT: u32 = 3;

const MIN_RATE: ParameterSpec = ParameterSpec {
    key: "low",
    kind: ParameterKind::Percent { range: PercentRange::ANY, default: Bps::from_percent(1) },
    loosening_rule: LooseningRule::OnDecrease,
    description: "Annual supply rate below which a position may be moved",
};
const MAX_RATE: ParameterSpec = ParameterSpec {
    key: "high",
    kind: ParameterKind::Percent { range: PercentRange::MULTIPLIER, default: Bps::from_percent(15) },
    loosening_rule: LooseningRule::OnIncrease,
    description: "Maximum annual supply rate of an eligible market",
};
const UNWIND_UTILISATION: ParameterSpec = ParameterSpec {
    key: "ease_from",
    kind: ParameterKind::Percent { range: PercentRange::POSITIVE, default: Bps::from_percent(90) },
    loosening_rule: LooseningRule::OnIncrease,
    description: "Utilisation at which gradual withdrawal starts",
};

/// The registry entry.
pub const RULE: RuleDefinition = RuleDefinition {
    name: "yield",
    parameters: &[MIN_RATE, MAX_RATE, UNWIND_UTILISATION],
    requires_lending_market: true,
    validate_parameters: Some(validate_rate_band),
    compute_history_window: None,
    build_planner: |config| Ok(Box::new(YieldBandPlanner::from_config(config)?)),
};

fn validate_rate_band(config: &RuleConfig) -> Result<(), InvalidParameterError> {
    if config.get_parameter::<Bps>(&MIN_RATE)? >= config.get_parameter(&MAX_RATE)? {
        return Err(InvalidParameterError { key: MIN_RATE.key, requirement: "must be less than `high`" });
    }
    Ok(())
}

/// Returns the utilisation at which the `yield` rule starts to withdraw, or `None` if `config` is another planner.
pub fn find_unwind_utilisation(config: &PlannerConfig) -> Option<Bps> {
    match config {
        PlannerConfig::Rule(config) if config.name == RULE.name => config.get_parameter(&UNWIND_UTILISATION).ok(),
        _ => None,
    }
}

struct YieldBandPlanner {
    min_rate: Decimal,
    max_rate: Decimal,
    unwind_utilisation: Decimal,
    /// The rise in utilisation that withdraws one more part of a position.
    utilisation_step: Decimal,
    /// Each position's weight when its market reached `unwind_utilisation`.
    weights_before_unwind: AssetMap<Option<Decimal>>,
}

impl YieldBandPlanner {
    fn from_config(config: &RuleConfig) -> Result<Self, InvalidParameterError> {
        let unwind_utilisation: Bps = config.get_parameter(&UNWIND_UTILISATION)?;
        // Planners cannot see `max_utilisation`, so the last part is withdrawn a third of the way to 100%.
        let utilisation_step = Bps((unwind_utilisation.to_complement().0 / (3 * (EXIT_STEP_COUNT - 1))).max(1));
        Ok(Self {
            min_rate: config.get_parameter::<Bps>(&MIN_RATE)?.to_fraction(),
            max_rate: config.get_parameter::<Bps>(&MAX_RATE)?.to_fraction(),
            unwind_utilisation: unwind_utilisation.to_fraction(),
            utilisation_step: utilisation_step.to_fraction(),
            weights_before_unwind: AssetMap::new(),
        })
    }

    fn track_utilisation(&mut self, asset: &AssetView) {
        let Some(market) = &asset.market else { return };
        let Some(utilisation) = market.utilisation.get_live_value() else { return };
        let Some(weight) = get_live_weight(asset) else { return };
        let weight_before_unwind = self.weights_before_unwind.get_or_insert_with(asset.symbol, || None);
        if utilisation >= self.unwind_utilisation {
            weight_before_unwind.get_or_insert(weight);
        } else if utilisation < self.unwind_utilisation - self.utilisation_step {
            *weight_before_unwind = None;
        }
    }

    fn compute_unwind_signal<'a>(&self, asset: &'a AssetView) -> Option<Signal<'a>> {
        let market = asset.market.as_ref()?;
        let excess_utilisation = market.utilisation.get_live_value()? - self.unwind_utilisation;
        if excess_utilisation < Decimal::ZERO || market.withdrawable.get_live_value() == Some(Decimal::ZERO) {
            return None;
        }
        let weight_before_unwind = (*self.weights_before_unwind.get(asset.symbol)?)?;
        let step_count = (excess_utilisation / self.utilisation_step).floor();
        let remaining_part_count = (Decimal::from(EXIT_STEP_COUNT - 1) - step_count).max(Decimal::ZERO);
        let target_weight = weight_before_unwind * remaining_part_count / Decimal::from(EXIT_STEP_COUNT);
        if get_live_weight(asset)? < target_weight + DUST_WEIGHT {
            return None;
        }
        let signal = Signal::new(Side::Sell, asset, Bps::from_fraction(target_weight)?, "utilisation is climbing");
        Some(Signal { priority: excess_utilisation, ..signal })
    }

    /// Returns the supply rate of a market that is eligible for deposits. A rate above `max_rate` indicates stress.
    fn get_eligible_rate(&self, asset: &AssetView) -> Option<Decimal> {
        let market = asset.market.as_ref()?;
        let is_utilisation_acceptable = match market.utilisation.get_live_value() {
            // One step of hysteresis prevents re-entering a market right after an unwind.
            Some(utilisation) => utilisation < self.unwind_utilisation - self.utilisation_step,
            // Not every vault reports utilisation. The mandate's `needs` decides whether this one must.
            None => market.utilisation.freshness() == Freshness::Missing,
        };
        market.supply_rate.get_live_value().filter(|rate| is_utilisation_acceptable && *rate <= self.max_rate)
    }

    /// Computes the signal that supplies all of `source` to `destination`, if the gain exceeds the gas cost.
    ///
    /// `source` must be the base asset or a position whose rate is below `min_rate`.
    fn compute_supply_signal<'a>(
        &self,
        view: &PlannerView,
        source: &'a AssetView,
        destination: &'a AssetView,
    ) -> Option<Signal<'a>> {
        let source_weight = get_live_weight(source).filter(|weight| *weight >= DUST_WEIGHT)?;
        let destination_rate = self.get_eligible_rate(destination)?;
        let rate_gain = match &source.market {
            None if source.symbol == view.assets[BASE_ASSET].symbol => destination_rate,
            None => return None,
            Some(market) => {
                let source_rate = market.supply_rate.get_live_value()?;
                if source_rate >= self.min_rate || destination_rate < self.min_rate {
                    return None;
                }
                destination_rate - source_rate
            }
        };
        let annual_gain = view.equity.get_live_value()?.checked_mul(source_weight)?.checked_mul(rate_gain)?;
        if annual_gain <= view.gas_cost.get_live_value()?.checked_mul(GAS_ANNUALIZATION_FACTOR)? {
            return None;
        }
        let target_weight = Bps::from_fraction(get_live_weight(destination)? + source_weight)?.min(Bps::ONE);
        let funding_asset = source.market.is_some().then_some(source);
        let reason = match funding_asset {
            Some(_) => "a position pays less than the band, and moving would repay the gas",
            None => "idle cash would repay the gas",
        };
        let signal = Signal::new(Side::Buy, destination, target_weight, reason);
        Some(Signal { funding_asset, priority: annual_gain, ..signal })
    }
}

impl RulePlanner for YieldBandPlanner {
    fn create_proposal(&mut self, view: &PlannerView) -> Proposal {
        for asset in &view.assets {
            self.track_utilisation(asset);
        }
        let planner = &*self;
        let unwind_signals = view.assets.iter().filter_map(|asset| planner.compute_unwind_signal(asset));
        let supply_signals = view.assets.iter().flat_map(|source| {
            view.assets.iter().filter_map(move |destination| planner.compute_supply_signal(view, source, destination))
        });
        let signals = unwind_signals.chain(supply_signals);
        select_proposal(view, signals, "no position needs unwinding, and no change would repay its gas")
    }
}
