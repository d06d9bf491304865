//! Builds the session part of a status.

use belay_core::{
    Amount, Bps,
    account::{AssetIndex, BASE_ASSET},
    portfolio::{Portfolio, compute_share},
    snapshot::NATIVE_TOKEN_DECIMALS,
    text,
};
use rust_decimal::Decimal;

use super::report::{LimitUsage, SessionStatus};

pub(super) fn build_session_status(portfolio: &Portfolio) -> SessionStatus {
    let grant = &portfolio.session.grant;
    let loss_bound = portfolio.compute_loss_bound();
    SessionStatus {
        grant_number: grant.number,
        key: grant.key,
        mandate_hash: grant.mandate_hash,
        expires_at: text::format_timestamp(grant.expiry).to_string(),
        remaining_seconds: grant.expiry.saturating_duration_since(portfolio.get_timestamp()),
        limits: list_limit_usage(portfolio),
        worst_case_rate: loss_bound.deposit_loss_rate.to_fraction().normalize(),
        worst_case_gas: to_ether(loss_bound.remaining_gas_budget + loss_bound.relay_gas),
        worst_case_exposure: to_base_tokens(portfolio, loss_bound.max_exposure),
        gas_deposit: to_ether(portfolio.snapshot.gas.deposit),
    }
}

/// Converts `amount`, in the smallest unit of the base asset, to whole tokens without trailing zeros.
pub(super) fn to_base_tokens(portfolio: &Portfolio, amount: Amount) -> Decimal {
    portfolio.to_decimal(BASE_ASSET, amount).normalize()
}

fn list_limit_usage(portfolio: &Portfolio) -> Vec<LimitUsage> {
    let grant = &portfolio.session.grant;
    let account = &portfolio.snapshot.account;
    let now = portfolio.get_timestamp();
    let turnover = grant.turnover_cap.saturating_sub(account.compute_remaining_turnover(grant, now));
    let unsigned_turnover = grant.unsigned_cap.saturating_sub(account.compute_remaining_unsigned_allowance(grant, now));
    let build_usage = |name: &str, used, limit| LimitUsage {
        name: name.into(),
        used: to_base_tokens(portfolio, used),
        limit: to_base_tokens(portfolio, limit),
        unit: portfolio.get_symbol(BASE_ASSET).to_string(),
    };
    let mut limits = vec![
        build_usage("turnover today", turnover, grant.turnover_cap),
        build_usage("unsigned turnover today", unsigned_turnover, grant.unsigned_cap),
        build_usage("loss budget", account.loss, grant.loss_budget),
        LimitUsage {
            name: "gas budget".into(),
            used: to_ether(account.gas_spent),
            limit: to_ether(grant.gas_budget),
            unit: "ETH".into(),
        },
    ];
    limits.extend(portfolio.iter_positions().filter_map(|asset| build_concentration_usage(portfolio, asset)));
    limits
}

/// Returns `None` if the value of `asset` or the equity is unknown.
fn build_concentration_usage(portfolio: &Portfolio, asset: AssetIndex) -> Option<LimitUsage> {
    let share = compute_share(portfolio.compute_value(asset)?, portfolio.equity()?);
    Some(LimitUsage {
        name: format!("{} concentration", portfolio.get_symbol(asset)),
        used: to_percent(share),
        limit: to_percent(portfolio.session.grant.assets[asset].concentration_cap),
        unit: "%".into(),
    })
}

fn to_ether(wei: Amount) -> Decimal {
    wei.to_decimal(NATIVE_TOKEN_DECIMALS).normalize()
}

fn to_percent(share: Bps) -> Decimal {
    (share.to_fraction() * Decimal::ONE_HUNDRED).normalize()
}
