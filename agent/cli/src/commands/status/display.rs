//! Formats a strategy's status as text.

use std::fmt::{self, Display, Formatter};

use belay_core::{
    Bps,
    facts::Freshness,
    lifecycle::StrategyState,
    text::{format_duration, round_amount, sanitize_text},
};
use belay_journal::format_short_id;
use belay_runtime::status::{PositionStatus, SessionStatus, StrategyStatus};
use rust_decimal::Decimal;

const LABEL_WIDTH: usize = 12;

/// The full text form of a [`StrategyStatus`], as rows of a label and a value.
pub struct StatusDisplay<'a>(pub &'a StrategyStatus);

impl Display for StatusDisplay<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(status) = self;
        write_row(f, "State", format_args!("{}: {}; {}", status.state, status.reason, status.permitted_activity))?;
        write_account_rows(f, status)?;
        write_portfolio_rows(f, status)?;
        if let Some(session) = &status.session {
            write_session_rows(f, session)?;
            write_loss_bound_rows(f, status, session)?;
        }
        write_notice_rows(f, status)
    }
}

/// Writes one row, with `value` sanitized. An empty `label` continues the previous row's section.
fn write_row(f: &mut Formatter<'_>, label: &str, value: impl Display) -> fmt::Result {
    writeln!(f, "{label:<LABEL_WIDTH$}{}", sanitize_text(&value.to_string()))
}

fn write_account_rows(f: &mut Formatter<'_>, status: &StrategyStatus) -> fmt::Result {
    if let Some(account) = status.account {
        write_row(f, "Account", format_args!("{account} on {}, at the {} level", status.network, status.level))?;
    }
    if status.is_paper {
        write_row(f, "Account", format_args!("on paper, with {}'s prices, at the shadow level", status.network))?;
    }
    Ok(())
}

fn write_portfolio_rows(f: &mut Formatter<'_>, status: &StrategyStatus) -> fmt::Result {
    let base_symbol = status.base;
    let equity = format_optional_amount(status.equity);
    let capital = round_amount(status.capital);
    let goal_clause = status.goal.map(|goal| format!(", goal {}", round_amount(goal))).unwrap_or_default();
    let risk_threshold = round_amount(status.risk_threshold);
    write_row(
        f,
        "Equity",
        format_args!("{equity} {base_symbol} (capital {capital}{goal_clause}, risk threshold {risk_threshold})"),
    )?;

    let base_balance = format_optional_amount(status.balances.get(&base_symbol).copied().flatten());
    write_row(f, "Holdings", format_args!("{base_balance} {base_symbol}"))?;
    for position in &status.positions {
        write_row(f, "", format_position(position))?;
    }
    Ok(())
}

fn write_session_rows(f: &mut Formatter<'_>, session: &SessionStatus) -> fmt::Result {
    let remaining_time = format_duration(session.remaining_seconds);
    write_row(
        f,
        "Session",
        format_args!("grant {}, until {} ({remaining_time} left)", session.grant_number, session.expires_at),
    )?;
    for (index, usage) in session.limits.iter().enumerate() {
        let label = if index == 0 { "Limits" } else { "" };
        let used = round_amount(usage.used);
        let limit = round_amount(usage.limit);
        write_row(f, label, format_args!("{}: {used} of {limit} {}", usage.name, usage.unit))?;
    }
    Ok(())
}

fn write_loss_bound_rows(f: &mut Formatter<'_>, status: &StrategyStatus, session: &SessionStatus) -> fmt::Result {
    let base_symbol = status.base;
    let max_loss = round_amount(status.worst_case_loss);
    let loss_rate = format_optional_percent(Some(session.worst_case_rate));
    let max_gas = round_amount(session.worst_case_gas);
    let max_exposure = round_amount(session.worst_case_exposure);
    write_row(
        f,
        "Stolen key",
        format_args!("can take at most {max_loss} {base_symbol}, and {loss_rate} of anything added later"),
    )?;
    write_row(f, "", format_args!("can spend at most {max_gas} ETH on gas, including the relay key's"))?;
    write_row(f, "", format_args!("can leave {max_exposure} {base_symbol} exposed to the market with no stop"))
}

/// Writes the open decisions, the alerts, the reconciliation error and the note on the draft mandate.
fn write_notice_rows(f: &mut Formatter<'_>, status: &StrategyStatus) -> fmt::Result {
    for decision in &status.open_decisions {
        let short_id = format_short_id(decision.id);
        write_row(f, "Open", format_args!("{short_id}  {}: {}", decision.proposal, decision.outcome))?;
    }
    if !status.alerts.is_empty() {
        let alert_names: Vec<_> = status.alerts.iter().map(ToString::to_string).collect();
        write_row(f, "Alerts", format_args!("{}; `belay log` has the details", alert_names.join(", ")))?;
    }
    if let Some(error) = &status.reconciliation_error {
        write_row(f, "Sync error", error)?;
    }
    if let Some(note) = &status.draft_note {
        write_row(f, "Draft", note)?;
    }
    Ok(())
}

/// Formats `status` on one line, for a fleet's listing.
pub fn format_status_line(status: &StrategyStatus) -> String {
    let equity = format_optional_amount(status.equity);
    let max_loss = round_amount(status.worst_case_loss);
    let mut parts = vec![format!("{:<10}  equity {equity} {}, worst-case loss {max_loss}", status.state, status.base)];
    if status.is_paper {
        parts.push("on paper".to_owned());
    }
    if let Some(session) = &status.session {
        parts.push(format!("{} left", format_duration(session.remaining_seconds)));
    }
    if status.state != StrategyState::Active {
        parts.push(status.reason.clone());
    }
    for alert in &status.alerts {
        parts.push(format!("alert: {alert}"));
    }
    parts.join("; ")
}

fn format_position(position: &PositionStatus) -> String {
    let balance = format_optional_amount(position.balance);
    let value = format_optional_amount(position.value);
    let weight = format_optional_percent(position.weight);
    let mut parts = vec![format!("{balance} {} worth {value} ({weight} of equity)", position.symbol)];
    parts.push(format_market_data(position));
    if let Some(price) = position.stop_loss {
        parts.push(format!("stop-loss {price}"));
    }
    if let Some(price) = position.take_profit {
        parts.push(format!("take-profit {price}"));
    }
    if let Some(reason) = position.exit_reason {
        parts.push(format!("exiting ({reason})"));
    }
    parts.join(", ")
}

/// Formats a token's price or a lending market's rates. If the price is not live, formats only its freshness.
fn format_market_data(position: &PositionStatus) -> String {
    if position.price_freshness != Freshness::Live {
        return format!("price {}", position.price_freshness);
    }
    let Some(market) = &position.market else {
        return format!("price {}", format_optional_amount(position.price));
    };
    let supply_rate = format_optional_percent(market.supply_rate.get_live_value());
    let utilisation = format_optional_percent(market.utilisation.get_live_value());
    format!("earning {supply_rate} at {utilisation} utilisation")
}

/// Formats `amount` rounded for display, or `unknown` if it is `None`.
pub fn format_optional_amount(amount: Option<Decimal>) -> String {
    amount.map_or("unknown".into(), |amount| round_amount(amount).to_string())
}

fn format_optional_percent(fraction: Option<Decimal>) -> String {
    fraction.and_then(Bps::from_fraction).map_or("unknown".into(), |percent| percent.to_string())
}
