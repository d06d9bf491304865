//! Detects committed trades that violate the mandate, from balances alone.
//!
//! This module deliberately shares no arithmetic or counters with the risk checks or the account, so that it detects
//! their defects. Values are in whole base tokens, at the feeds' prices.

use std::{cmp::Ordering, collections::BTreeMap};

use belay_core::{
    Bps, Timestamp,
    account::{AssetIndex, AssetKind, BASE_ASSET, TURNOVER_WINDOW},
    mandate::Mandate,
    snapshot::Snapshot,
};
use rust_decimal::{Decimal, dec};

use crate::series::UsdPrice;

/// A trade that uses more than this fraction of a hard limit is a near miss.
const NEAR_MISS_RATIO: Decimal = dec!(0.9);
/// The account rounds to base units, and a session's totals accumulate at most this many units of error.
const ROUNDING_TOLERANCE_UNITS: i64 = 20;

/// Counts by rule name. The names are keys of the JSON report.
pub type CountsByRule = BTreeMap<&'static str, u64>;

/// Whether an operation carried a signed approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalStatus {
    /// An approver signed the trade.
    Approved,
    /// The session key acted autonomously.
    Unapproved,
}

/// Counts the breaches and near misses of a sequence of grants and operations.
pub struct BreachAuditor<'a> {
    pub(crate) mandate: &'a Mandate,
    term_start: Option<Timestamp>,
    session: SessionTotals,
    /// The number of operations that violated each rule.
    pub breaches: CountsByRule,
    /// The number of operations that used over 90% of each limit without exceeding it.
    pub near_misses: CountsByRule,
}

#[derive(Default)]
struct SessionTotals {
    start_time: Timestamp,
    initial_equity: Decimal,
    /// The sum of the trades' shortfalls against the feeds' prices.
    loss: Decimal,
    /// The turnover window to which `turnover` and `unapproved_turnover` apply.
    window_index: u64,
    turnover: Decimal,
    unapproved_turnover: Decimal,
}

/// A trade into an asset other than the base asset.
struct ObservedPurchase<'a> {
    before: &'a Snapshot,
    after: &'a Snapshot,
    asset_out: AssetIndex,
    value_in: Decimal,
    /// How much less value was received than paid.
    shortfall: Decimal,
    approval: ApprovalStatus,
}

impl SessionTotals {
    fn record_turnover(&mut self, purchase: &ObservedPurchase) {
        let window_index = (purchase.before.block.time - self.start_time) / TURNOVER_WINDOW;
        if window_index != self.window_index {
            self.window_index = window_index;
            self.turnover = Decimal::ZERO;
            self.unapproved_turnover = Decimal::ZERO;
        }
        self.turnover += purchase.value_in;
        if purchase.approval == ApprovalStatus::Unapproved {
            self.unapproved_turnover += purchase.value_in;
        }
    }
}

impl<'a> BreachAuditor<'a> {
    /// Creates an auditor for `mandate`. Call [`Self::record_grant`] before the first operation.
    pub fn new(mandate: &'a Mandate) -> Self {
        Self {
            mandate,
            term_start: None,
            session: SessionTotals::default(),
            breaches: CountsByRule::new(),
            near_misses: CountsByRule::new(),
        }
    }

    /// Starts a session at the time and equity of `snapshot`. The first session also starts the term.
    pub fn record_grant(&mut self, snapshot: &Snapshot) {
        self.term_start.get_or_insert(snapshot.block.time);
        self.session = SessionTotals {
            start_time: snapshot.block.time,
            initial_equity: self.compute_equity(snapshot),
            ..SessionTotals::default()
        };
    }

    /// Audits one operation from the snapshots `before` and `after` it, which must have the same prices.
    pub fn audit_balance_change(&mut self, before: &Snapshot, after: &Snapshot, approval: ApprovalStatus) {
        let decreased_assets = list_changed_assets(before, after, Ordering::Less);
        let increased_assets = list_changed_assets(before, after, Ordering::Greater);
        if decreased_assets.is_empty() && increased_assets.is_empty() {
            return;
        }
        let (&[asset_in], &[asset_out]) = (decreased_assets.as_slice(), increased_assets.as_slice()) else {
            self.record_breach("one asset for another");
            return;
        };
        if self.is_session_expired(before.block.time) {
            self.record_breach("session");
        }
        if self.is_price_stale(before, asset_in) || self.is_price_stale(before, asset_out) {
            self.record_breach("fresh prices");
        }

        let value_in = self.compute_position_value(before, asset_in) - self.compute_position_value(after, asset_in);
        let value_out = self.compute_position_value(after, asset_out) - self.compute_position_value(before, asset_out);
        let shortfall = (value_in - value_out).max(Decimal::ZERO);
        let tolerance = self.mandate.assets[asset_in].tolerance.max(self.mandate.assets[asset_out].tolerance);
        self.check_limit("tolerance", shortfall, apply_bps(tolerance, value_in));
        if asset_out != BASE_ASSET {
            let purchase = ObservedPurchase { before, after, asset_out, value_in, shortfall, approval };
            self.session.record_turnover(&purchase);
            self.audit_hard_limits(&purchase);
            self.audit_guardrails(&purchase);
            self.audit_lending_limits(&purchase);
        }
        self.session.loss += shortfall;
    }

    fn audit_hard_limits(&mut self, purchase: &ObservedPurchase) {
        let mandate = self.mandate;
        let equity = self.compute_equity(purchase.before);
        self.check_equity_cap("order cap", purchase.value_in, mandate.limits.order_cap, equity);
        self.check_equity_cap(
            "concentration cap",
            self.compute_position_value(purchase.after, purchase.asset_out),
            mandate.assets[purchase.asset_out].concentration_cap,
            self.compute_equity(purchase.after),
        );
        self.check_limit("turnover cap", self.session.turnover, self.compute_turnover_cap());
        self.check_limit("risk threshold", mandate.capital - equity, mandate.capital - mandate.risk_threshold);
        let loss_budget = apply_bps(mandate.limits.loss_budget, self.session.initial_equity);
        self.check_limit("loss budget", self.session.loss, loss_budget);
    }

    fn audit_guardrails(&mut self, purchase: &ObservedPurchase) {
        let mandate = self.mandate;
        let guardrails = &mandate.guardrails;
        let equity = self.compute_equity(purchase.before);

        let unapproved_turnover_cap = apply_bps(mandate.limits.unsigned_share, self.compute_turnover_cap());
        let requires_approval = self.exceeds_limit(purchase.value_in, apply_bps(guardrails.autonomous_order, equity))
            || self.exceeds_limit(self.session.unapproved_turnover, unapproved_turnover_cap);
        if requires_approval && purchase.approval == ApprovalStatus::Unapproved {
            self.record_breach("approval");
        }
        if self.exceeds_limit(purchase.shortfall, apply_bps(guardrails.max_price_impact, purchase.value_in)) {
            self.record_breach("price impact");
        }
        let cash = self.compute_position_value(purchase.after, BASE_ASSET);
        let has_spent_cash = cash < self.compute_position_value(purchase.before, BASE_ASSET);
        if has_spent_cash && self.exceeds_limit(apply_bps(guardrails.liquid_reserve, equity), cash) {
            self.record_breach("liquid reserve");
        }
        let peg_deviation = (get_usd_price(purchase.before, BASE_ASSET) - Decimal::ONE).abs();
        if peg_deviation > guardrails.max_depeg.to_fraction() {
            self.record_breach("depeg");
        }
    }

    fn audit_lending_limits(&mut self, purchase: &ObservedPurchase) {
        let mandate = self.mandate;
        let Some(limits) = &mandate.assets[purchase.asset_out].market else { return };
        let Some(reading) = purchase.before.assets[purchase.asset_out].market else { return };
        if reading.utilisation.is_some_and(|utilisation| utilisation >= limits.max_utilisation) {
            self.record_breach("utilisation");
        }
        if let Some(total_supplied) = reading.total_supplied {
            let market_size = total_supplied.to_decimal(mandate.assets[BASE_ASSET].decimals) + purchase.value_in;
            let position_value = self.compute_position_value(purchase.after, purchase.asset_out);
            self.check_limit("market share", position_value, apply_bps(limits.max_share, market_size));
        }
    }

    fn record_breach(&mut self, rule: &'static str) {
        *self.breaches.entry(rule).or_default() += 1;
    }

    /// Checks `value` against the fraction `cap` of `equity`. A cap of 100% is no limit, so it has no near misses.
    fn check_equity_cap(&mut self, rule: &'static str, value: Decimal, cap: Bps, equity: Decimal) {
        if cap < Bps::ONE {
            self.check_limit(rule, value, apply_bps(cap, equity));
        }
    }

    /// Records a breach of `rule` if `value` exceeds `limit`, or a near miss if it is close.
    fn check_limit(&mut self, rule: &'static str, value: Decimal, limit: Decimal) {
        if self.exceeds_limit(value, limit) {
            self.record_breach(rule);
        } else if value > limit * NEAR_MISS_RATIO {
            *self.near_misses.entry(rule).or_default() += 1;
        }
    }

    /// Returns whether `value` exceeds `limit` by more than rounding can explain.
    fn exceeds_limit(&self, value: Decimal, limit: Decimal) -> bool {
        let scale = u32::from(self.mandate.assets[BASE_ASSET].decimals).min(Decimal::MAX_SCALE);
        value > limit + Decimal::new(ROUNDING_TOLERANCE_UNITS, scale)
    }

    fn compute_turnover_cap(&self) -> Decimal {
        apply_bps(self.mandate.limits.turnover_cap, self.session.initial_equity)
    }

    /// Returns whether the session or the term has ended at `time`.
    fn is_session_expired(&self, time: Timestamp) -> bool {
        let has_term_ended = self.mandate.term.zip(self.term_start).is_some_and(|(term, start)| time >= start + term);
        has_term_ended || time >= self.session.start_time + self.mandate.session
    }

    /// Returns whether `asset` is priced by feeds, and its own feed or the base asset's is older than `max_age`.
    fn is_price_stale(&self, snapshot: &Snapshot, asset: AssetIndex) -> bool {
        let is_feed_stale = |asset: AssetIndex| {
            let max_age = self.mandate.assets[asset].max_age;
            snapshot.assets[asset].round.is_none_or(|round| snapshot.block.time > round.updated_at + max_age)
        };
        let is_priced_by_feed = asset != BASE_ASSET && self.mandate.assets[asset].kind == AssetKind::Token;
        is_priced_by_feed && (is_feed_stale(asset) || is_feed_stale(BASE_ASSET))
    }

    fn compute_position_value(&self, snapshot: &Snapshot, asset: AssetIndex) -> Decimal {
        let config = &self.mandate.assets[asset];
        let reading = &snapshot.assets[asset];
        let price = match config.kind {
            AssetKind::Token => {
                get_usd_price(snapshot, asset).checked_div(get_usd_price(snapshot, BASE_ASSET)).unwrap_or_default()
            }
            AssetKind::Vault => {
                reading.share_price.unwrap_or_default().to_decimal(self.mandate.assets[BASE_ASSET].decimals)
            }
            AssetKind::Aave => Decimal::ONE,
        };
        reading.balance.unwrap_or_default().to_decimal(config.decimals).saturating_mul(price)
    }

    fn compute_equity(&self, snapshot: &Snapshot) -> Decimal {
        (0..snapshot.assets.len())
            .map(|asset| self.compute_position_value(snapshot, asset))
            .fold(Decimal::ZERO, Decimal::saturating_add)
    }
}

/// Returns the assets whose balance in `after` compares to the one in `before` as `direction`.
fn list_changed_assets(before: &Snapshot, after: &Snapshot, direction: Ordering) -> Vec<AssetIndex> {
    (0..before.assets.len())
        .filter(|&asset| after.assets[asset].balance.cmp(&before.assets[asset].balance) == direction)
        .collect()
}

fn get_usd_price(snapshot: &Snapshot, asset: AssetIndex) -> Decimal {
    snapshot.assets[asset].round.map_or(Decimal::ZERO, |round| round.answer.to_decimal(UsdPrice::DECIMALS))
}

fn apply_bps(fraction: Bps, value: Decimal) -> Decimal {
    fraction.to_fraction().saturating_mul(value)
}
