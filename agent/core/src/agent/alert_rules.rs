//! The conditions that raise and clear each alert, and the alerts' messages.
//!
//! A message is passed as `impl Display`, so that it is formatted only when the alert is recorded.

use std::fmt::{self, Display};

use alloy_primitives::B256;

use super::{Agent, outage::Outage, state::positions::BlockedExitCause};
use crate::{
    Amount, Seconds, Symbol, Timestamp,
    account::{AssetIndex, CallPurpose},
    failure::ChainReadError,
    lifecycle::StateCause,
    mandate::ExpiryPolicy,
    portfolio::Portfolio,
    record::{AlertKind, JournalEntry},
    text,
};

/// The expiry alert precedes the session's expiry by this multiple of the settlement lead time.
const EXPIRY_WARNING_MULTIPLIER: u64 = 4;
/// A gas balance is low if it covers fewer trades than this.
const LOW_GAS_TRADE_COUNT: u128 = 5;

impl Agent {
    pub(super) fn update_alerts(&mut self, portfolio: &Portfolio) {
        let is_live = portfolio.is_session_live();
        self.update_halt_alert(portfolio);
        self.update_manual_intervention_alert(portfolio);
        self.update_logs_unavailable_alert(portfolio);
        self.update_blocked_exit_alerts(portfolio);
        self.update_alert(AlertKind::Unpriced, describe_unpriced_position(portfolio).filter(|_| is_live));
        self.update_alert(AlertKind::SessionExpiring, describe_approaching_expiry(portfolio).filter(|_| is_live));
        self.update_alert(AlertKind::LowGas, describe_low_gas(portfolio).filter(|_| is_live));
    }

    fn update_halt_alert(&mut self, portfolio: &Portfolio) {
        match self.find_halt_reason(portfolio) {
            Some(reason) if portfolio.is_session_live() => self
                .raise_alert(AlertKind::Halt, format_args!("halted: {reason}; only the owner can run `belay resume`")),
            _ => self.state.alerts.clear_alert(AlertKind::Halt),
        }
    }

    /// A chain outage and a failed restriction raise the same kind of alert, so it is cleared only once they are over.
    fn update_manual_intervention_alert(&mut self, portfolio: &Portfolio) {
        if self.is_cause_active(portfolio, StateCause::ManualIntervention) {
            let description = self.state.manual_intervention().map(str::to_owned);
            self.update_alert(AlertKind::ManualIntervention, description);
        } else if self.chain_outage.is_none() && self.find_required_restriction(portfolio).is_none() {
            self.state.alerts.clear_alert(AlertKind::ManualIntervention);
        }
    }

    fn update_logs_unavailable_alert(&mut self, portfolio: &Portfolio) {
        let timeout = portfolio.mandate().timeouts.order;
        match self.state.event_cursor.read_outage() {
            Some(outage) if portfolio.get_timestamp() >= outage.since + timeout => {
                let error = outage.error.clone();
                self.raise_alert(
                    AlertKind::LogsUnavailable,
                    format_args!("only exits run, because the account's events cannot be read: {error}"),
                );
            }
            _ => self.state.alerts.clear_alert(AlertKind::LogsUnavailable),
        }
    }

    fn update_blocked_exit_alerts(&mut self, portfolio: &Portfolio) {
        let mut is_any_exiting = false;
        for asset in portfolio.iter_positions() {
            let symbol = portfolio.get_symbol(asset);
            let is_exiting = portfolio.is_session_live()
                && self.find_exit_reason(portfolio, asset).is_some()
                && portfolio.has_position(asset);
            is_any_exiting |= is_exiting;
            let position = self.state.positions.get_or_insert_position(symbol);
            if !is_exiting {
                position.clear_alerted_causes();
            } else if let Some(blocker) = position.exit_blocker() {
                self.raise_blocked_exit_alert(
                    symbol,
                    BlockedExitCause::Check(blocker.check),
                    format_args!(
                        "is blocked by the {} check and is retried on every block; `belay exit` sells as the owner",
                        blocker.check
                    ),
                );
            }
        }
        if !is_any_exiting {
            self.state.alerts.clear_alert(AlertKind::BlockedExit);
        }
    }

    /// Alerts once for each position and cause, so that one blocked exit does not hide another. `predicate` completes
    /// the sentence "the exit from {symbol}".
    pub(super) fn raise_blocked_exit_alert(
        &mut self,
        symbol: Symbol,
        cause: BlockedExitCause,
        predicate: impl Display,
    ) {
        if self.state.positions.get_or_insert_position(symbol).mark_alerted(cause) {
            self.state.alerts.clear_alert(AlertKind::BlockedExit);
            self.raise_alert(AlertKind::BlockedExit, format_args!("the exit from {symbol} {predicate}"));
        }
    }

    /// Alerts once `outage` outlasts the order timeout: no stop can trigger, and no operation's result can be read.
    pub(super) fn raise_chain_outage_alert(&mut self, outage: &Outage<ChainReadError>, now: Timestamp) {
        let timeout = self.session.as_ref().map_or(Seconds::MAX, |session| session.mandate.timeouts.order);
        let duration = now.saturating_duration_since(outage.since);
        if duration >= timeout {
            self.raise_alert(
                AlertKind::ManualIntervention,
                format_args!("no stop has been checked for {}: {}", text::format_duration(duration), outage.error),
            );
        }
    }

    pub(super) fn raise_missing_key_alert(&mut self, reason: &str) {
        if self.state.strategy_state.has_session() {
            let detail = format!("nothing can be signed under this grant, so no stop can fire: {reason}");
            self.record_entry(JournalEntry::Alert { kind: AlertKind::ManualIntervention, detail });
        }
    }

    pub(super) fn record_unrecorded_trade_alert(&mut self, transaction: B256) {
        let detail = format!("the session key made a trade that this agent never signed, in transaction {transaction}");
        self.record_entry(JournalEntry::Alert { kind: AlertKind::UnrecordedTrade, detail });
    }

    /// Raises the alert `kind` with `detail`, or clears it if `detail` is `None`.
    fn update_alert(&mut self, kind: AlertKind, detail: Option<impl Display>) {
        match detail {
            Some(detail) => self.raise_alert(kind, detail),
            None => self.state.alerts.clear_alert(kind),
        }
    }

    /// Records an alert, unless one of the same `kind` is active.
    pub(super) fn raise_alert(&mut self, kind: AlertKind, detail: impl Display) {
        if self.state.alerts.activate_alert(kind) {
            self.record_entry(JournalEntry::Alert { kind, detail: detail.to_string() });
        }
    }
}

fn describe_unpriced_position(portfolio: &Portfolio) -> Option<impl Display> {
    portfolio.iter_positions().find_map(|asset| {
        let fact = find_missing_exit_fact(portfolio, asset)?;
        let symbol = portfolio.get_symbol(asset);
        Some(fmt::from_fn(move |formatter| {
            write!(formatter, "{symbol} has no usable {fact}, so no stop protects it; `belay exit` sells as the owner")
        }))
    })
}

/// Returns the name of a fact that the exits of `asset` depend on and that cannot be read.
fn find_missing_exit_fact(portfolio: &Portfolio, asset: AssetIndex) -> Option<&'static str> {
    const UTILISATION_FACT: &str = "utilisation";
    if portfolio.compute_value(asset).is_none() {
        return Some("price");
    }
    let config = portfolio.get_asset_config(asset).market.as_ref()?;
    let is_utilisation_missing = portfolio.get_market(asset).is_none_or(|market| market.utilisation.is_none())
        && portfolio.has_position(asset)
        && config.required_facts.iter().any(|fact| fact == UTILISATION_FACT);
    is_utilisation_missing.then_some(UTILISATION_FACT)
}

fn describe_approaching_expiry(portfolio: &Portfolio) -> Option<impl Display> {
    let timeouts = &portfolio.mandate().timeouts;
    let expiry = portfolio.session.grant.expiry;
    if portfolio.get_timestamp() + EXPIRY_WARNING_MULTIPLIER * timeouts.settlement_lead_time < expiry {
        return None;
    }
    let consequence = match timeouts.at_expiry {
        ExpiryPolicy::Settle => "volatile positions are sold before that",
        ExpiryPolicy::Hold => "no stop fires after that",
    };
    Some(fmt::from_fn(move |formatter| {
        let expiry = text::format_timestamp(expiry);
        write!(formatter, "the session expires at {expiry} and {consequence}; `belay authorise` renews it")
    }))
}

fn describe_low_gas(portfolio: &Portfolio) -> Option<&'static str> {
    let snapshot = &portfolio.snapshot;
    let min_balance = Amount(portfolio.estimate_trade_fee().0.saturating_mul(LOW_GAS_TRADE_COUNT));
    if snapshot.account.compute_available_gas_budget(&portfolio.session.grant, CallPurpose::Purchase) < min_balance {
        Some("the session's gas budget is nearly spent; `belay authorise` renews it")
    } else if snapshot.gas.deposit < min_balance {
        Some("the gas deposit is low; `belay fund` tops it up")
    } else if snapshot.gas.relay_balance < min_balance {
        Some("the relay key is low on ETH; `belay fund` tops it up")
    } else {
        None
    }
}
