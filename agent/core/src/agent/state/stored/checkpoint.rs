//! The stored form of [`AgentState`] and of its components other than operations.

use alloy_primitives::B256;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::operation::{StoredOperation, StoredParentOrder};
use crate::{
    Amount, DecisionNumber, OperationId, Symbol, Timestamp,
    account::HaltReason,
    agent::{
        outage::Outage,
        state::{
            agent_state::{AgentState, SessionIdentity},
            alerts::AlertTracker,
            approvals::{ApprovalTracker, PendingApproval},
            controls::TradingControls,
            drawdown::{DrawdownTracker, EquityPeak},
            event_cursor::EventCursor,
            history::{DecisionHistory, RecentTrade, TradeHistory},
            order_tracker::OrderTracker,
            positions::{BlockedExitCause, ExitBlocker, Position, PositionTracker, RetrySchedule},
        },
    },
    chain_log::ChainLog,
    failure::ChainReadError,
    lifecycle::{StateCause, StrategyState},
    mandate::AutonomyLevel,
    proposal::Side,
    record::AlertKind,
    request::SignedApproval,
    risk::{CheckKind, ExitReason},
    view::RecentDecision,
};

impl Serialize for AgentState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredAgentState::from(self.clone()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for AgentState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredAgentState::deserialize(deserializer).map(Self::from)
    }
}

#[derive(Serialize, Deserialize)]
struct StoredAgentState {
    #[serde(rename = "state")]
    strategy_state: StrategyState,
    #[serde(rename = "cause")]
    state_cause: StateCause,
    time: Timestamp,
    #[serde(deserialize_with = "Option::deserialize")]
    session: Option<StoredSessionIdentity>,
    #[serde(deserialize_with = "Option::deserialize")]
    term_start: Option<Timestamp>,
    #[serde(deserialize_with = "Option::deserialize")]
    demoted_to: Option<AutonomyLevel>,
    #[serde(rename = "paused")]
    is_paused: bool,
    #[serde(rename = "settling", deserialize_with = "Option::deserialize")]
    settlement_cause: Option<StateCause>,
    #[serde(rename = "halt", deserialize_with = "Option::deserialize")]
    halt_reason: Option<HaltReason>,
    #[serde(rename = "compromised")]
    is_key_compromised: bool,
    #[serde(rename = "handed_off", deserialize_with = "Option::deserialize")]
    manual_intervention: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    peak: Option<StoredEquityPeak>,
    #[serde(rename = "peak_in_doubt")]
    is_peak_unverified: bool,
    #[serde(rename = "written_capital")]
    mandate_capital: Decimal,
    positions: Vec<StoredPosition>,
    #[serde(rename = "waiting")]
    pending_approvals: Vec<StoredApproval>,
    #[serde(rename = "decisions")]
    decision_count: DecisionNumber,
    #[serde(rename = "operations_started")]
    last_operation_id: OperationId,
    operations: Vec<StoredOperation>,
    #[serde(rename = "ledger")]
    event_cursor: StoredEventCursor,
    #[serde(rename = "logs_missing", deserialize_with = "Option::deserialize")]
    log_outage: Option<StoredOutage>,
    trades: Vec<StoredTrade>,
    #[serde(rename = "oversize_at")]
    oversize_order_times: Vec<Timestamp>,
    #[serde(rename = "recent")]
    recent_decisions: Vec<RecentDecision>,
    #[serde(rename = "alerts")]
    active_alerts: Vec<AlertKind>,
}

/// `[grant_number, mandate_hash]`.
#[derive(Serialize, Deserialize)]
struct StoredSessionIdentity(u32, B256);

/// `[equity, capital]`.
#[derive(Serialize, Deserialize)]
struct StoredEquityPeak(Amount, Amount);

#[derive(Serialize, Deserialize)]
struct StoredEventCursor {
    next_block: u64,
    #[serde(rename = "trades", deserialize_with = "Option::deserialize")]
    trade_count: Option<u32>,
    #[serde(rename = "unconfirmed")]
    unconfirmed_logs: Vec<ChainLog>,
}

#[derive(Serialize, Deserialize)]
struct StoredOutage {
    #[serde(rename = "why")]
    message: String,
    since: Timestamp,
}

impl From<AgentState> for StoredAgentState {
    fn from(state: AgentState) -> Self {
        let AgentState { controls, drawdown, orders, event_cursor, .. } = state;
        let valid_operations = orders.operations.into_iter().map(StoredOperation::from);
        Self {
            strategy_state: state.strategy_state,
            state_cause: state.state_cause,
            time: state.time,
            session: state
                .recorded_session
                .map(|session| StoredSessionIdentity(session.grant_number, session.mandate_hash)),
            term_start: state.term_start,
            demoted_to: controls.demoted_to,
            is_paused: controls.is_paused,
            settlement_cause: controls.settlement_cause,
            halt_reason: controls.halt_reason,
            is_key_compromised: controls.is_key_compromised,
            manual_intervention: controls.manual_intervention,
            peak: drawdown.peak.map(|peak| StoredEquityPeak(peak.equity, peak.capital)),
            is_peak_unverified: drawdown.is_peak_unverified,
            mandate_capital: drawdown.mandate_capital,
            positions: convert_items(state.positions.positions),
            pending_approvals: convert_items(state.approvals.pending_approvals),
            decision_count: state.decisions.decision_count,
            last_operation_id: orders.last_id,
            operations: valid_operations.chain(orders.invalid_operations).collect(),
            event_cursor: StoredEventCursor {
                next_block: event_cursor.next_block,
                trade_count: event_cursor.trade_count,
                unconfirmed_logs: event_cursor.unconfirmed_logs,
            },
            log_outage: event_cursor
                .read_outage
                .map(|outage| StoredOutage { message: outage.error.message, since: outage.since }),
            trades: convert_items(state.trades.trades),
            oversize_order_times: state.trades.oversize_order_times,
            recent_decisions: state.decisions.recent_decisions.into(),
            active_alerts: state.alerts.active_alerts,
        }
    }
}

impl From<StoredAgentState> for AgentState {
    fn from(stored: StoredAgentState) -> Self {
        Self {
            strategy_state: stored.strategy_state,
            state_cause: stored.state_cause,
            time: stored.time,
            recorded_session: stored.session.map(|StoredSessionIdentity(grant_number, mandate_hash)| SessionIdentity {
                grant_number,
                mandate_hash,
            }),
            term_start: stored.term_start,
            controls: TradingControls {
                is_paused: stored.is_paused,
                settlement_cause: stored.settlement_cause,
                halt_reason: stored.halt_reason,
                demoted_to: stored.demoted_to,
                is_key_compromised: stored.is_key_compromised,
                manual_intervention: stored.manual_intervention,
            },
            drawdown: DrawdownTracker {
                peak: stored.peak.map(|StoredEquityPeak(equity, capital)| EquityPeak { equity, capital }),
                is_peak_unverified: stored.is_peak_unverified,
                mandate_capital: stored.mandate_capital,
            },
            positions: PositionTracker { positions: convert_items(stored.positions) },
            approvals: ApprovalTracker { pending_approvals: convert_items(stored.pending_approvals) },
            orders: restore_order_tracker(stored.last_operation_id, stored.operations),
            event_cursor: EventCursor {
                next_block: stored.event_cursor.next_block,
                trade_count: stored.event_cursor.trade_count,
                unconfirmed_logs: stored.event_cursor.unconfirmed_logs,
                read_outage: stored
                    .log_outage
                    .map(|StoredOutage { message, since }| Outage { error: ChainReadError { message }, since }),
                count_mismatch: None,
            },
            trades: TradeHistory {
                trades: convert_items(stored.trades).into(),
                oversize_order_times: stored.oversize_order_times,
            },
            decisions: DecisionHistory {
                decision_count: stored.decision_count,
                recent_decisions: stored.recent_decisions.into(),
            },
            alerts: AlertTracker { active_alerts: stored.active_alerts },
        }
    }
}

fn restore_order_tracker(last_id: OperationId, stored_operations: Vec<StoredOperation>) -> OrderTracker {
    let mut tracker = OrderTracker { last_id, ..OrderTracker::default() };
    for stored in stored_operations {
        match stored.to_tracked() {
            Some(operation) => tracker.operations.push(operation),
            None => tracker.invalid_operations.push(stored),
        }
    }
    tracker
}

fn convert_items<Source, Target: From<Source>>(items: impl IntoIterator<Item = Source>) -> Vec<Target> {
    items.into_iter().map(Target::from).collect()
}

#[derive(Serialize, Deserialize)]
struct StoredPosition {
    symbol: Symbol,
    #[serde(rename = "cost", deserialize_with = "Option::deserialize")]
    average_cost: Option<Decimal>,
    #[serde(deserialize_with = "Option::deserialize")]
    stop_loss: Option<Decimal>,
    #[serde(deserialize_with = "Option::deserialize")]
    take_profit: Option<Decimal>,
    #[serde(rename = "exiting", deserialize_with = "Option::deserialize")]
    exit_reason: Option<ExitReason>,
    #[serde(rename = "blocked", deserialize_with = "Option::deserialize")]
    exit_blocker: Option<StoredExitBlocker>,
    /// `None` is a failed operation.
    #[serde(rename = "alerted", default, skip_serializing_if = "Vec::is_empty")]
    alerted_checks: Vec<Option<CheckKind>>,
    #[serde(rename = "unfinished", deserialize_with = "Option::deserialize")]
    remainder: Option<StoredParentOrder>,
    denied_until: Timestamp,
}

/// `[check, since]`.
#[derive(Serialize, Deserialize)]
struct StoredExitBlocker(CheckKind, Timestamp);

impl From<Position> for StoredPosition {
    fn from(position: Position) -> Self {
        let to_check = |cause| match cause {
            BlockedExitCause::Check(check) => Some(check),
            BlockedExitCause::OperationFailure => None,
        };
        Self {
            symbol: position.symbol,
            average_cost: position.average_cost,
            stop_loss: position.stop_loss,
            take_profit: position.take_profit,
            exit_reason: position.exit_reason,
            exit_blocker: position.exit_blocker.map(|blocker| StoredExitBlocker(blocker.check, blocker.since)),
            alerted_checks: position.alerted_causes.into_iter().map(to_check).collect(),
            remainder: position.remainder.map(Into::into),
            denied_until: position.denied_until,
        }
    }
}

impl From<StoredPosition> for Position {
    fn from(stored: StoredPosition) -> Self {
        let to_cause =
            |check: Option<CheckKind>| check.map_or(BlockedExitCause::OperationFailure, BlockedExitCause::Check);
        Self {
            symbol: stored.symbol,
            average_cost: stored.average_cost,
            stop_loss: stored.stop_loss,
            take_profit: stored.take_profit,
            exit_reason: stored.exit_reason,
            exit_blocker: stored.exit_blocker.map(|StoredExitBlocker(check, since)| ExitBlocker { check, since }),
            alerted_causes: stored.alerted_checks.into_iter().map(to_cause).collect(),
            remainder: stored.remainder.map(Into::into),
            denied_until: stored.denied_until,
            retry_schedule: RetrySchedule::default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredApproval {
    #[serde(rename = "job")]
    parent_order: StoredParentOrder,
    asset: Symbol,
    #[serde(rename = "most_given")]
    max_amount_in: Amount,
    #[serde(rename = "least_received")]
    min_amount_out: Amount,
    #[serde(rename = "lapses")]
    expires_at: Timestamp,
    #[serde(rename = "consent", deserialize_with = "Option::deserialize")]
    signed_approval: Option<SignedApproval>,
}

impl From<PendingApproval> for StoredApproval {
    fn from(pending: PendingApproval) -> Self {
        let PendingApproval { parent_order, asset, max_amount_in, min_amount_out, expires_at, signed_approval } =
            pending;
        Self { parent_order: parent_order.into(), asset, max_amount_in, min_amount_out, expires_at, signed_approval }
    }
}

impl From<StoredApproval> for PendingApproval {
    fn from(stored: StoredApproval) -> Self {
        let StoredApproval { parent_order, asset, max_amount_in, min_amount_out, expires_at, signed_approval } = stored;
        Self { parent_order: parent_order.into(), asset, max_amount_in, min_amount_out, expires_at, signed_approval }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredTrade {
    decision: DecisionNumber,
    #[serde(rename = "at")]
    executed_at: Timestamp,
    asset: Symbol,
    side: Side,
    value: Amount,
    #[serde(rename = "protective")]
    is_protective: bool,
}

impl From<RecentTrade> for StoredTrade {
    fn from(RecentTrade { decision, executed_at, asset, side, value, is_protective }: RecentTrade) -> Self {
        Self { decision, executed_at, asset, side, value, is_protective }
    }
}

impl From<StoredTrade> for RecentTrade {
    fn from(StoredTrade { decision, executed_at, asset, side, value, is_protective }: StoredTrade) -> Self {
        Self { decision, executed_at, asset, side, value, is_protective }
    }
}
