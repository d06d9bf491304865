//! The status types. Their serialized field names are the documented output of `belay status --json`.

use std::collections::BTreeMap;

use alloy::primitives::{Address, B256};
use belay_core::{
    DecisionId, DecisionNumber, Seconds, Symbol, facts::Freshness, lifecycle::StrategyState, mandate::AutonomyLevel,
    proposal::DecisionOutcome, record::AlertKind, risk::ExitReason, view::MarketView,
};
use rust_decimal::Decimal;
use serde::Serialize;

/// The status of one strategy. Amounts are in whole tokens of the base asset, unless a field states another unit.
#[derive(Clone, Debug, Serialize)]
pub struct StrategyStatus {
    /// The lifecycle state.
    pub state: StrategyState,
    /// The cause of `state`.
    #[serde(rename = "why")]
    pub reason: String,
    /// A description of the actions that `state` allows.
    #[serde(rename = "may_run")]
    pub permitted_activity: &'static str,
    /// Whether a process holds the agent lock.
    #[serde(rename = "agent_running")]
    pub is_agent_running: bool,
    /// The autonomy level in effect.
    pub level: AutonomyLevel,
    /// Whether all figures describe the planner's paper portfolio instead of a real account.
    #[serde(rename = "on_paper")]
    pub is_paper: bool,
    /// The name of the mandate's network.
    pub network: String,
    /// The account's address. `None` before deployment and in a paper run.
    pub account: Option<Address>,
    /// The block at which the figures were read. `None` if the chain was not read.
    pub block: Option<u64>,
    /// The symbol of the base asset.
    pub base: Symbol,
    /// The value of all holdings. `None` if it is unknown.
    pub equity: Option<Decimal>,
    /// The capital that gains and losses are measured against.
    pub capital: Decimal,
    /// The equity at which the strategy settles. `None` if the mandate has no goal.
    pub goal: Option<Decimal>,
    /// The equity at which the strategy halts.
    pub risk_threshold: Decimal,
    /// The balance of each asset, in its own tokens. `None` if it is unknown.
    pub balances: BTreeMap<Symbol, Option<Decimal>>,
    /// One entry for each asset except the base asset.
    pub positions: Vec<PositionStatus>,
    /// The maximum loss, excluding gas, that a stolen session key can cause in the rest of the session.
    pub worst_case_loss: Decimal,
    /// The current session. `None` if there is none, and in a paper run.
    pub session: Option<SessionStatus>,
    /// The decisions that await approval or are in flight.
    #[serde(rename = "open")]
    pub open_decisions: Vec<OpenDecision>,
    /// The active alerts.
    pub alerts: Vec<AlertKind>,
    /// The reason that the journal cannot be reconciled with the chain, if any.
    #[serde(rename = "unreconciled")]
    pub reconciliation_error: Option<String>,
    /// A notice that `mandate.toml` is unreadable or differs from the granted mandate.
    #[serde(rename = "draft")]
    pub draft_note: Option<String>,
}

/// The position in one asset. Prices and values are in the base asset.
#[derive(Clone, Debug, Serialize)]
pub struct PositionStatus {
    /// The asset's symbol.
    pub symbol: Symbol,
    /// The balance in the asset's own tokens. `None` if it is unknown.
    pub balance: Option<Decimal>,
    /// The last known price, which may be stale.
    pub price: Option<Decimal>,
    /// The freshness of `price`.
    pub price_freshness: Freshness,
    /// The time from the last price update to the block.
    pub price_age: Seconds,
    /// The value of the balance. `None` if it is unknown.
    pub value: Option<Decimal>,
    /// The value as a fraction of equity. `None` if it is unknown.
    pub weight: Option<Decimal>,
    /// The price that triggers the stop-loss, if one is set.
    pub stop_loss: Option<Decimal>,
    /// The price that triggers the take-profit, if one is set.
    pub take_profit: Option<Decimal>,
    /// The reason that the position is being closed, if it is.
    #[serde(rename = "exiting")]
    pub exit_reason: Option<ExitReason>,
    /// The state of the lending market, for a lending asset.
    pub market: Option<Box<MarketView>>,
}

/// The current session's grant, and the usage of its limits.
#[derive(Clone, Debug, Serialize)]
pub struct SessionStatus {
    /// The grant's sequence number in the account.
    #[serde(rename = "grant")]
    pub grant_number: u32,
    /// The address of the session key.
    pub key: Address,
    /// The hash of the granted mandate.
    pub mandate_hash: B256,
    /// The expiry time, in RFC 3339 format.
    #[serde(rename = "expires")]
    pub expires_at: String,
    /// The time from the block to the expiry.
    #[serde(rename = "seconds_left")]
    pub remaining_seconds: Seconds,
    /// The usage of the turnover, loss, gas and concentration limits.
    pub limits: Vec<LimitUsage>,
    /// The fraction of any later deposit that a stolen session key can take.
    pub worst_case_rate: Decimal,
    /// The remaining gas budget plus the relay key's balance, in ETH.
    pub worst_case_gas: Decimal,
    /// The maximum value that a stolen session key can leave exposed to the market without a stop-loss.
    #[serde(rename = "worst_case_exposed")]
    pub worst_case_exposure: Decimal,
    /// The account's deposit in the EntryPoint, in ETH.
    pub gas_deposit: Decimal,
}

/// The usage of one session limit.
#[derive(Clone, Debug, Serialize)]
pub struct LimitUsage {
    /// The limit's display name, such as `loss budget`.
    pub name: String,
    /// The amount used, in `unit`.
    pub used: Decimal,
    /// The maximum amount, in `unit`.
    pub limit: Decimal,
    /// The base asset's symbol, `ETH` or `%`.
    pub unit: String,
}

/// A decision that awaits approval or is in flight.
#[derive(Clone, Debug, Serialize)]
pub struct OpenDecision {
    /// The decision's sequence number in the journal.
    pub number: DecisionNumber,
    /// The decision's id, or zero if the journal does not contain it.
    pub id: DecisionId,
    /// The current outcome.
    pub outcome: DecisionOutcome,
    /// The side, asset and size of the proposed trade.
    pub proposal: String,
}
