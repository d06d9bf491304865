//! Computes how much new risk each limit still allows. A limit reduces a target's order and rejects an explicit size.

use crate::{
    Amount, Bps,
    account::{AssetIndex, BASE_ASSET},
    portfolio::Portfolio,
};

/// A limit on the value of a purchase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(super) enum LimitKind {
    #[strum(to_string = "the order cap")]
    OrderCap,
    #[strum(to_string = "the concentration cap")]
    ConcentrationCap,
    #[strum(to_string = "the turnover cap")]
    TurnoverCap,
    #[strum(to_string = "the liquid reserve")]
    LiquidReserve,
    #[strum(to_string = "the market share cap")]
    MarketShareCap,
    #[strum(to_string = "the market's supply cap")]
    SupplyCap,
    #[strum(to_string = "the autonomous order limit")]
    AutonomousOrder,
    #[strum(to_string = "the unsigned allowance")]
    UnsignedAllowance,
}

/// The largest purchase that one limit allows now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct OrderLimit {
    pub kind: LimitKind,
    /// In base units of the base asset.
    pub remaining: Amount,
}

impl OrderLimit {
    /// Replaces this limit if `kind` allows strictly less.
    fn restrict_to(&mut self, kind: LimitKind, remaining: Amount) {
        if remaining < self.remaining {
            *self = Self { kind, remaining };
        }
    }
}

/// Returns the exposure limit that allows the smallest purchase of `asset_out` with `asset_in`.
pub(super) fn find_binding_limit(
    portfolio: &Portfolio,
    asset_in: AssetIndex,
    asset_out: AssetIndex,
    equity: Amount,
) -> OrderLimit {
    let grant = &portfolio.session.grant;
    let mut limit = OrderLimit { kind: LimitKind::OrderCap, remaining: grant.order_cap.mul_floor(equity) };

    // A position that cannot be valued allows no purchase.
    let position_value = portfolio.compute_value(asset_out).unwrap_or(Amount::MAX);
    let max_position_value = grant.assets[asset_out].concentration_cap.mul_floor(equity);
    limit.restrict_to(LimitKind::ConcentrationCap, max_position_value.saturating_sub(position_value));

    let remaining_turnover = portfolio.snapshot.account.compute_remaining_turnover(grant, portfolio.get_timestamp());
    limit.restrict_to(LimitKind::TurnoverCap, remaining_turnover);

    let reserve = portfolio.mandate().guardrails.liquid_reserve.mul_floor(equity);
    if asset_in == BASE_ASSET && !reserve.is_zero() {
        let base_balance = portfolio.compute_value(BASE_ASSET).unwrap_or_default();
        limit.restrict_to(LimitKind::LiquidReserve, base_balance.saturating_sub(reserve));
    }

    let Some(market) = portfolio.get_market(asset_out) else { return limit };
    if let Some(market_config) = &portfolio.get_asset_config(asset_out).market
        && let Some(total_supplied) = market.total_supplied
    {
        let max_deposit = compute_max_deposit(market_config.max_share, total_supplied, position_value);
        limit.restrict_to(LimitKind::MarketShareCap, max_deposit);
    }
    if let Some(supply_capacity) = market.supply_capacity {
        limit.restrict_to(LimitKind::SupplyCap, supply_capacity);
    }
    limit
}

/// Solves `position_value + deposit <= max_share * (total_supplied + deposit)`: a deposit also adds to the total.
fn compute_max_deposit(max_share: Bps, total_supplied: Amount, position_value: Amount) -> Amount {
    match max_share.to_complement() {
        Bps(0) => Amount::MAX,
        Bps(complement) => max_share
            .mul_floor(total_supplied)
            .saturating_sub(position_value)
            .mul_div(Bps::ONE.0.into(), complement.into()),
    }
}

/// Returns the largest purchase that needs no approval at the `bounded` level.
pub(super) fn compute_autonomous_limit(portfolio: &Portfolio, equity: Amount) -> OrderLimit {
    let max_order_value = portfolio.mandate().guardrails.autonomous_order.mul_floor(equity);
    let mut limit = OrderLimit { kind: LimitKind::AutonomousOrder, remaining: max_order_value };
    let account = &portfolio.snapshot.account;
    let allowance = account.compute_remaining_unsigned_allowance(&portfolio.session.grant, portfolio.get_timestamp());
    limit.restrict_to(LimitKind::UnsignedAllowance, allowance);
    limit
}
