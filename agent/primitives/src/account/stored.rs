//! Stored forms of the account's types, as they appear in the journal, checkpoints and `grant.json`.
//!
//! The forge scripts read the keys of [`Grant`], [`GrantedAsset`] and [`EquityThresholds`] from `grant.json`.

use alloy_primitives::{Address, B256, Bytes};

use super::{
    call::{Approval, Restriction, SessionAction, SessionCall, Trade},
    grant::{AssetIndex, AssetKind, Grant, GrantedAsset, SequencerConfig},
    halt::HaltReason,
    state::{AccountState, EquityThresholds},
};
use crate::{
    amounts::{Amount, Bps},
    stored_enum, stored_struct,
    time::{Seconds, Timestamp},
};

stored_struct!(Grant {
    "number" => number: u32,
    "start" => start: Timestamp,
    "expiry" => expiry: Timestamp,
    "mandate_hash" => mandate_hash: B256,
    "key" => key: Address,
    "approver" => approver: Address,
    "guardian" => guardian: Option<Address>,
    "sequencer" => sequencer: Option<SequencerConfig>,
    "sized_for" => reference_equity: Amount,
    "turnover_cap" => turnover_cap: Amount,
    "unsigned_cap" => unsigned_cap: Amount,
    "loss_budget" => loss_budget: Amount,
    "order_cap" => order_cap: Bps,
    "gas_budget" => gas_budget: Amount,
    "exit_gas_reserve" => exit_gas_reserve: Amount,
    "assets" => assets: Vec<GrantedAsset>,
    "venues" => venues: Vec<Address>,
});

stored_struct!(SequencerConfig {
    "feed" => feed: Address,
    "grace" => grace_period: Seconds,
});

stored_enum!(AssetKind {
    "token" => Token,
    "vault" => Vault,
    "aave" => Aave,
});

stored_struct!(GrantedAsset {
    "token" => token: Address,
    "kind" => kind: AssetKind,
    "feed" => feed: Address,
    "max_age" => max_age: Seconds,
    "tolerance" => tolerance: Bps,
    "concentration_cap" => concentration_cap: Bps,
    "band" => band: Bps,
    "share_anchor" => share_anchor: Amount,
    "decimals" => decimals: u8,
    "feed_decimals" => feed_decimals: u8,
});

stored_struct!(EquityThresholds {
    "capital" => capital: Amount,
    "goal" => goal: Amount,
    "risk_threshold" => risk_threshold: Amount,
});

stored_struct!(AccountState {
    "grant" => grant: u32,
    "revoked" => revoked: bool,
    "halt" => halt: Option<HaltReason>,
    "trades" => trade_nonce: u32,
    "window" => window_index: u32,
    "turnover" => turnover: Amount,
    "unsigned_turnover" => unsigned_turnover: Amount,
    "signature_required" => signature_required: bool,
    "loss" => loss: Amount,
    "gas_spent" => gas_spent: Amount,
    "marks" => thresholds: EquityThresholds,
});

stored_enum!(HaltReason {
    "risk_threshold" => RiskThreshold,
    "loss_budget" => LossBudget,
    "drawdown" => Drawdown,
    "probing" => Probing,
    "requested" => Requested,
});

stored_struct!(SessionCall {
    "grant" => grant: u32,
    "deadline" => deadline: Timestamp,
    "verb" => action: SessionAction,
});

stored_enum!(SessionAction {
    "trade" => Trade(Trade),
    "tighten" => Restrict(Restriction),
});

stored_struct!(Trade {
    "give" => asset_in: AssetIndex,
    "get" => asset_out: AssetIndex,
    "venue" => venue_index: usize,
    "route" => route: u32,
    "max_give" => max_amount_in: Amount,
    "min_get" => min_amount_out: Amount,
    "count" => trade_nonce: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    "approval" => approval: Option<Approval>,
});

stored_struct!(Approval {
    "most_given" => max_amount_in: Amount,
    "least_received" => min_amount_out: Amount,
    "expiry" => expiry: Timestamp,
    "signature" => signature: Bytes,
});

stored_enum!(Restriction {
    "halt" => Halt(HaltReason),
    "require_signature" => RequireSignature,
    "revoke" => Revoke,
});
