//! Converts a proposal's size to an order in base units, and an admitted order to the account's trade.

use rust_decimal::Decimal;

use super::{
    input::RiskCheckInput,
    limits::{compute_autonomous_limit, find_binding_limit},
    pair::{AssetPair, resolve_pair, select_venue},
    violation::{CheckResult, Violation},
};
use crate::{
    Amount, Bps, Symbol,
    account::{BASE_ASSET, Trade},
    mandate::AutonomyLevel,
    portfolio::Portfolio,
    proposal::{OrderSize, Side, StrategyAction, Verdict},
    quote::{Order, Quote},
};

/// A weight this close to its target meets it, because fees prevent an exact match.
const TARGET_TOLERANCE: Bps = Bps(10);
/// The share of a limit that a target's order may use, so that a price change before inclusion cannot exceed it.
const MAX_LIMIT_USAGE: Bps = Bps(9_950);
/// [`MAX_LIMIT_USAGE`] for the purchase of a lending position.
const MAX_LENDING_LIMIT_USAGE: Bps = Bps(9_998);
/// The value that a move of a whole lending position leaves behind, in base units.
const MOVE_ROUNDING_MARGIN: Amount = Amount(5);
/// The share of the approved amount that the proposal's size must still resolve to.
const MIN_APPROVED_AMOUNT_SHARE: Bps = Bps::from_percent(90);

/// An order with its value and the way in which it was sized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SizedOrder {
    pub order: Order,
    /// The order's value in base units of the base asset.
    pub value: Amount,
    /// The proposal gave an amount or a share. A limit rejects such an order, but reduces a target's order.
    pub has_explicit_size: bool,
    /// The target needs further orders after this one.
    pub is_partial: bool,
}

impl SizedOrder {
    pub fn to_pair(self) -> AssetPair {
        AssetPair { asset_in: self.order.asset_in, asset_out: self.order.asset_out }
    }
}

/// The next order toward a target weight.
struct TargetOrder {
    value: Amount,
    /// The remainder is large enough for another order.
    is_partial: bool,
}

/// Returns the order that `input` resolves to, whether or not the checks admit it.
pub(crate) fn build_sized_order(portfolio: &Portfolio, input: &RiskCheckInput) -> Option<SizedOrder> {
    let action = input.proposal.action.as_deref()?;
    let pair = resolve_pair(portfolio, action).ok()?;
    let venue_index = select_venue(portfolio, pair).ok()?;
    compute_order_size(portfolio, input, action, pair, venue_index).ok()
}

/// Resolves `action.size` to an amount of `pair.asset_in`.
pub(super) fn compute_order_size(
    portfolio: &Portfolio,
    input: &RiskCheckInput,
    action: &StrategyAction,
    pair: AssetPair,
    venue_index: usize,
) -> CheckResult<SizedOrder> {
    let AssetPair { asset_in, asset_out } = pair;
    let prices = &portfolio.prices;
    let balance = portfolio.get_balance(asset_in).ok_or(Violation::OrderUnpriced)?;
    let mut is_partial = false;
    let mut amount = match action.size {
        OrderSize::Amount(amount, unit) => convert_to_amount_in(portfolio, pair, amount, unit)?,
        OrderSize::Share(share) if asset_in == BASE_ASSET => {
            share.mul_floor(portfolio.equity().ok_or(Violation::OrderUnpriced)?)
        }
        OrderSize::Share(share) => share.mul_floor(balance),
        OrderSize::Target(Bps(0)) if pair.is_exit() => balance,
        OrderSize::Target(weight) => {
            let target_order = compute_target_order(portfolio, input, pair, weight)?;
            is_partial = target_order.is_partial;
            if portfolio.compute_value(asset_in).is_some_and(|balance_value| target_order.value >= balance_value) {
                balance
            } else {
                prices.convert_from_base(asset_in, target_order.value).ok_or(Violation::OrderUnpriced)?
            }
        }
    };
    if amount == balance && !pair.is_exit() && portfolio.is_lending_asset(asset_in) {
        // The account rounds an order up and equity down, so the whole balance would just exceed a cap of 100%.
        let margin = prices.convert_from_base(asset_in, MOVE_ROUNDING_MARGIN).unwrap_or_default();
        amount = balance.saturating_sub(margin);
    }
    if let Some(signed) = &input.signed_approval {
        // The approval covers a fixed amount, whatever the proposal's size resolves to now.
        let approved_amount = signed.approval.max_amount_in;
        if amount < MIN_APPROVED_AMOUNT_SHARE.mul_floor(approved_amount) {
            return Err(Violation::AmountBelowApproved { asset: asset_in, amount, approved_amount });
        }
        amount = approved_amount;
    }
    let has_explicit_size = !matches!(action.size, OrderSize::Target(_));
    let is_divisible = input.signed_approval.is_none()
        && (!has_explicit_size || input.parent_decision.is_some() || input.is_protective_exit());
    let value = prices.convert_to_base(asset_in, amount).ok_or(Violation::OrderUnpriced)?;
    let order = Order { asset_in, asset_out, venue_index, amount, is_divisible };
    Ok(SizedOrder { order, value, has_explicit_size, is_partial })
}

/// Converts `amount` whole tokens of `unit` to base units of `pair.asset_in`, at oracle prices.
fn convert_to_amount_in(portfolio: &Portfolio, pair: AssetPair, amount: Decimal, unit: Symbol) -> CheckResult<Amount> {
    let unit_asset = [pair.asset_in, pair.asset_out, BASE_ASSET]
        .into_iter()
        .find(|asset| portfolio.get_symbol(*asset).matches_name(unit.as_str()))
        .ok_or(Violation::UnrelatedSizeUnit { unit })?;
    let decimals = portfolio.get_asset_config(unit_asset).decimals;
    let base_units = Amount::from_decimal_exact(amount, decimals).ok_or(Violation::AmountNotRepresentable {
        amount,
        unit,
        decimals,
    })?;
    if unit_asset == pair.asset_in {
        return Ok(base_units);
    }
    let value = portfolio.prices.convert_to_base(unit_asset, base_units).ok_or(Violation::OrderUnpriced)?;
    portfolio.prices.convert_from_base(pair.asset_in, value).ok_or(Violation::OrderUnpriced)
}

/// Returns the largest order toward `weight` that the limits allow.
fn compute_target_order(
    portfolio: &Portfolio,
    input: &RiskCheckInput,
    pair: AssetPair,
    weight: Bps,
) -> CheckResult<TargetOrder> {
    let asset = pair.get_proposal_asset();
    let equity = portfolio.equity().ok_or(Violation::PortfolioUnpriced)?;
    let position_value = portfolio.compute_value(asset).ok_or(Violation::PortfolioUnpriced)?;
    let target_value = weight.mul_floor(equity);
    let min_value = portfolio.get_min_order_value().max(TARGET_TOLERANCE.mul_floor(equity));

    if pair.is_exit() {
        let excess = position_value.saturating_sub(target_value);
        if excess < min_value {
            return Err(Violation::TargetAlreadyMet { asset, side: Side::Sell, weight });
        }
        return Ok(TargetOrder { value: excess, is_partial: false });
    }

    let deficit = target_value.saturating_sub(position_value);
    if deficit < min_value {
        return Err(Violation::TargetAlreadyMet { asset, side: Side::Buy, weight });
    }
    let funding_value = portfolio.compute_value(pair.asset_in).ok_or(Violation::PortfolioUnpriced)?;
    if funding_value < min_value {
        return Err(Violation::FundingExhausted { asset: pair.asset_in, value: funding_value, min_value });
    }
    let limit = find_binding_limit(portfolio, pair.asset_in, pair.asset_out, equity);
    let max_usage = if portfolio.is_lending_asset(pair.asset_out) { MAX_LENDING_LIMIT_USAGE } else { MAX_LIMIT_USAGE };
    let max_value = max_usage.mul_floor(limit.remaining);
    if max_value < min_value {
        return Err(Violation::TargetBlockedByLimit { weight, limit });
    }

    let funded_deficit = deficit.min(funding_value);
    let mut value = funded_deficit.min(max_value);
    // A planner cannot see the autonomous limit, so its target is split to fit that limit instead of being escalated.
    let max_autonomous_value = compute_autonomous_limit(portfolio, equity).remaining;
    if input.context.level == AutonomyLevel::Bounded && max_autonomous_value >= min_value {
        value = value.min(max_autonomous_value);
    }
    let remainder = funded_deficit.saturating_sub(value);
    Ok(TargetOrder { value, is_partial: !remainder.is_zero() && remainder >= min_value })
}

/// Builds the trade for `quote`, with the slippage allowance that applies to `verdict` and to the proposal's origin.
pub(super) fn build_trade(
    portfolio: &Portfolio,
    input: &RiskCheckInput,
    sized: &SizedOrder,
    quote: Quote,
    verdict: Verdict,
) -> Trade {
    let mandate_slippage = portfolio.mandate().guardrails.max_slippage;
    let requested_slippage = input.proposal.action.as_ref().and_then(|action| action.execution.max_slippage);
    let slippage = if verdict == Verdict::Escalate || input.is_protective_exit() {
        // These trades must still fill after the price moves. The account's oracle tolerance continues to apply.
        mandate_slippage.max(sized.to_pair().get_tolerance(portfolio))
    } else {
        requested_slippage.map_or(mandate_slippage, |requested| requested.min(mandate_slippage))
    };
    Trade {
        asset_in: sized.order.asset_in,
        asset_out: sized.order.asset_out,
        venue_index: sized.order.venue_index,
        route: quote.route,
        max_amount_in: quote.amount_in,
        min_amount_out: slippage.to_complement().mul_floor(quote.amount_out).max(input.get_approved_min_amount_out()),
        trade_nonce: portfolio.snapshot.account.trade_nonce,
        approval: input.signed_approval.as_ref().map(|signed| signed.approval.clone()),
    }
}
