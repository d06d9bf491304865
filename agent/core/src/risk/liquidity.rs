//! The liquidity check, which selects the quote to trade.

use super::{
    input::RiskCheckInput,
    sizing::SizedOrder,
    violation::{CheckResult, Violation},
};
use crate::{
    Amount, Bps,
    account::BASE_ASSET,
    lifecycle::ActionKind,
    portfolio::{Portfolio, compute_share},
    quote::{Quote, QuoteResult},
};

/// The largest share of a protective exit's slice that its gas may cost.
const MAX_PROTECTIVE_EXIT_GAS_SHARE: Bps = Bps::from_percent(10);
/// The error of a value that is rounded down, in base units.
const MAX_ROUNDING_ERROR: Amount = Amount(1);

/// Returns the largest quote whose price is close enough to the oracle price.
pub(super) fn check_liquidity(
    portfolio: &Portfolio,
    input: &RiskCheckInput,
    sized: &SizedOrder,
    quotes: &QuoteResult,
) -> CheckResult<Quote> {
    let quotes = quotes.as_ref().map_err(|error| Violation::QuoteFailed(error.clone()))?;
    let pair = sized.to_pair();
    let mut max_price_impact = pair.get_tolerance(portfolio);
    if !pair.is_exit() {
        max_price_impact = max_price_impact.min(portfolio.mandate().guardrails.max_price_impact);
    }
    let allows_partial_fill = sized.order.is_divisible || (pair.is_exit() && input.signed_approval.is_none());

    let mut violation = Violation::NoLiquidity;
    for quote in quotes.iter().filter(|quote| quote.amount_in <= sized.order.amount) {
        let prices = &portfolio.prices;
        let value_in = prices.convert_to_base(pair.asset_in, quote.amount_in).ok_or(Violation::QuoteUnpriced)?;
        let value_out = prices.convert_to_base(pair.asset_out, quote.amount_out).ok_or(Violation::QuoteUnpriced)?;
        let is_partial_fill = quote.amount_in < sized.order.amount;
        if is_partial_fill && (!allows_partial_fill || value_in < compute_min_slice_value(portfolio, input, sized)) {
            continue;
        }
        let shortfall = value_in.saturating_sub(value_out + MAX_ROUNDING_ERROR);
        if shortfall > max_price_impact.mul_floor(value_in) || value_out.is_zero() {
            let price_impact = compute_share(shortfall, value_in);
            violation = Violation::PriceImpactExceeded { price_impact, max_price_impact };
            continue;
        }
        let min_amount_out = input.get_approved_min_amount_out();
        if quote.amount_out < min_amount_out {
            let amount_out = quote.amount_out;
            return Err(Violation::QuoteBelowApproved { asset: pair.asset_out, amount_out, min_amount_out });
        }
        return Ok(*quote);
    }
    Err(violation)
}

/// Returns the value of the smallest acceptable partial fill.
///
/// A sale's slice must justify its gas or be half of the order, and be at least a hundredth of a base token. Smaller
/// slices would spend the gas that the remainder needs.
fn compute_min_slice_value(portfolio: &Portfolio, input: &RiskCheckInput, sized: &SizedOrder) -> Amount {
    let max_gas_share = match input.get_action_kind() {
        ActionKind::NewRisk => return portfolio.get_min_order_value(),
        ActionKind::Exit => portfolio.mandate().guardrails.max_gas_share,
        ActionKind::ProtectiveExit => MAX_PROTECTIVE_EXIT_GAS_SHARE,
    };
    let gas_cost = portfolio.estimate_gas_cost().unwrap_or_default();
    let min_value_for_gas = gas_cost.mul_div(Bps::ONE.0.into(), max_gas_share.0.into());
    let half_order_value = sized.value.mul_div(1, 2);
    let one_cent = portfolio.get_token_unit(BASE_ASSET).mul_div(1, 100);
    min_value_for_gas.min(half_order_value).max(one_cent)
}
