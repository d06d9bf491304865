//! Portfolio weight calculations that several rules share. A weight is an asset's fraction of equity.

use belay_core::{
    Bps,
    mandate::{LooseningRule, ParameterKind, ParameterSpec, PercentRange},
    view::{AssetView, PlannerView},
};
use rust_decimal::{Decimal, dec};

/// The total target weight of the volatile assets, which [`split_weight`] divides among them.
pub const WEIGHT: ParameterSpec = ParameterSpec {
    key: "weight",
    kind: ParameterKind::Percent { range: PercentRange::ANY, default: Bps::from_percent(50) },
    loosening_rule: LooseningRule::OnIncrease,
    description: "Target share of equity outside the base asset",
};

/// The weight below which a position counts as empty.
pub const DUST_WEIGHT: Decimal = dec!(0.005);

/// Iterates over all assets except the base asset and lending positions.
pub fn iter_volatile_assets(view: &PlannerView) -> impl Iterator<Item = &AssetView> {
    view.assets.iter().skip(1).filter(|asset| asset.market.is_none())
}

/// Divides `total_weight` equally among `asset_count` assets, rounding down.
pub fn divide_weight(total_weight: Bps, asset_count: usize) -> Bps {
    Bps(total_weight.0 / u32::try_from(asset_count).unwrap_or(u32::MAX).max(1))
}

/// Computes each volatile asset's equal part of `total_weight`.
pub fn split_weight(total_weight: Bps, view: &PlannerView) -> Bps {
    divide_weight(total_weight, iter_volatile_assets(view).count())
}

/// Returns whether `weight` is at least 90% of `target_weight`. The margin allows for fees and price movement.
pub fn has_reached_target(weight: Decimal, target_weight: Bps) -> bool {
    weight >= Bps(target_weight.0 - target_weight.0 / 10).to_fraction()
}

/// Returns the weight of `asset` if both its weight and its price are live.
pub fn get_live_weight(asset: &AssetView) -> Option<Decimal> {
    asset.price.get_live_value().and(asset.weight.get_live_value())
}
