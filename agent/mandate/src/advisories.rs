//! Notes on the consequences of a mandate, computed offline for the owner to read before funding it.

use belay_core::{
    account::BASE_ASSET,
    mandate::{AutonomyLevel, ExpiryPolicy, Mandate},
    text::round_amount,
    venue::{self, VenueCategory},
};
use rust_decimal::{Decimal, dec};

use crate::codec::format_short_duration;

/// The gas of one trade, for estimates only. The guardrails use live values.
const ESTIMATED_TRADE_GAS: u128 = 250_000;
/// The price of ETH in dollars, for estimates only.
const ESTIMATED_ETH_PRICE: Decimal = dec!(3000);

/// Counts the grants that are needed to cover the term. Returns `None` if `mandate` has no term.
pub fn count_required_signatures(mandate: &Mandate) -> Option<u64> {
    mandate.term.map(|term| term.0.div_ceil(mandate.session.0.max(1)))
}

/// Builds the notes for `mandate`, each of one to three sentences.
pub fn build_advisories(mandate: &Mandate) -> Vec<String> {
    let base_symbol = mandate.assets[BASE_ASSET].symbol;
    let mut advisories = vec![describe_renewals(mandate)];
    if mandate.timeouts.at_expiry == ExpiryPolicy::Settle && venue::has_category(&mandate.venues, VenueCategory::Swap) {
        advisories.push(format!(
            "Unless you renew, the agent sells {} before a session expires, because stops cannot trigger without one.",
            format_short_duration(mandate.timeouts.settlement_lead_time)
        ));
    }
    advisories.push(format!(
        "The risk threshold of {} {base_symbol} starts an exit. After a price gap, the final equity can be lower.",
        mandate.risk_threshold
    ));
    advisories.push(describe_gas_cost(mandate));
    if mandate.level < AutonomyLevel::Bounded && mandate.capital > mandate.trial_capital {
        advisories.push(format!(
            "At `approved`, the agent trades at most its trial capital of {} {base_symbol}.",
            mandate.trial_capital
        ));
    }
    if mandate.level == AutonomyLevel::Shadow {
        advisories
            .push("The strategy starts in `shadow`: it trades on paper, and needs no funds until promotion.".into());
    }
    advisories
}

fn describe_renewals(mandate: &Mandate) -> String {
    let session = format_short_duration(mandate.session);
    let term = mandate.term.map(format_short_duration);
    match count_required_signatures(mandate).zip(term) {
        Some((1, term)) => format!("One signature covers the term of {term}."),
        Some((signature_count, term)) => format!(
            "The term of {term} needs at least {signature_count} signatures: run `belay authorise` before each \
             {session} session expires."
        ),
        None => format!("Without a term, the strategy runs while you renew it every {session} with `belay authorise`."),
    }
}

fn describe_gas_cost(mandate: &Mandate) -> String {
    let base_symbol = mandate.assets[BASE_ASSET].symbol;
    let gas_price = mandate.estimate_typical_fee();
    let trade_cost = gas_price.mul_div(ESTIMATED_TRADE_GAS, 1).to_decimal(18) * ESTIMATED_ETH_PRICE;
    let min_purchase = trade_cost.checked_div(mandate.guardrails.max_gas_share.to_fraction()).unwrap_or(Decimal::MAX);
    let estimate = format!(
        "At {} gwei and ETH at ${ESTIMATED_ETH_PRICE}, a trade costs about {} {base_symbol}, so a purchase under {} \
         {base_symbol} is held.",
        gas_price.to_decimal(9).normalize(),
        round_amount(trade_cost),
        round_amount(min_purchase)
    );

    let max_order_share = match mandate.level {
        AutonomyLevel::Bounded => mandate.guardrails.autonomous_order,
        AutonomyLevel::Shadow | AutonomyLevel::Approved => mandate.limits.order_cap,
    };
    let max_order = mandate.capital * max_order_share.to_fraction();
    if max_order >= min_purchase {
        return estimate;
    }
    format!(
        "Gas costs are too high for orders of up to {} {base_symbol}. {estimate} \
         Use more capital or a cheaper network.",
        round_amount(max_order)
    )
}
