//! Values an account before and after a plan, and formats its equity thresholds.

use std::sync::Arc;

use belay_core::{
    Amount,
    account::{EquityThresholds, abi::Ratio},
    portfolio::Portfolio,
    snapshot::Snapshot,
};
use eyre::{Result, eyre};

/// Returns `portfolio` with `update` applied to a copy of its snapshot.
pub(crate) fn project_portfolio(portfolio: &Portfolio, update: impl FnOnce(&mut Snapshot)) -> Portfolio {
    let mut snapshot = Snapshot::clone(&portfolio.snapshot);
    update(&mut snapshot);
    Portfolio::new(Arc::clone(&portfolio.session), Arc::new(snapshot))
}

/// Returns the equity, or an error that lists the data faults that prevent a valuation.
pub(crate) fn require_equity(portfolio: &Portfolio) -> Result<Amount> {
    portfolio.equity().ok_or_else(|| {
        let faults: Vec<_> = portfolio.iter_assets().filter_map(|asset| portfolio.find_fault(asset)).collect();
        eyre!("the account cannot be valued now ({}); run `belay doctor`", portfolio.format_faults(&faults))
    })
}

/// Formats `thresholds` as "capital 10 USDC, goal none, risk threshold 5 USDC".
pub(crate) fn format_thresholds(portfolio: &Portfolio, thresholds: EquityThresholds) -> String {
    let capital = portfolio.format_value(thresholds.capital);
    let goal = if thresholds.goal.is_zero() { "none".into() } else { portfolio.format_value(thresholds.goal) };
    let risk_threshold = portfolio.format_value(thresholds.risk_threshold);
    format!("capital {capital}, goal {goal}, risk threshold {risk_threshold}")
}

/// Formats the plan note that shows the account's thresholds before and after multiplication by `ratio`.
pub(crate) fn format_rescale_note(portfolio: &Portfolio, ratio: &Ratio) -> String {
    let rescale = |amount: Amount| amount.mul_div(ratio.numerator.saturating_to(), ratio.denominator.saturating_to());
    let before = portfolio.snapshot.account.thresholds;
    let after = EquityThresholds {
        capital: rescale(before.capital),
        goal: rescale(before.goal),
        risk_threshold: rescale(before.risk_threshold),
    };
    format!(
        "Deposits and withdrawals are not profit or loss, so the thresholds scale with equity: from {} to {}.",
        format_thresholds(portfolio, before),
        format_thresholds(portfolio, after)
    )
}
