//! Selects one proposal from a rule's signals, with backoff, so that a repeatedly rejected trade starves no other.

use std::cmp::Reverse;

use belay_core::{
    Bps, Seconds, Timestamp,
    proposal::{DecisionOutcome, OrderSize, Proposal, ProposalIntent, Side, StrategyAction},
    view::{AssetView, PlannerView},
};
use rust_decimal::Decimal;

use crate::weights::get_live_weight;

/// The delay before the first retry of a purchase, and before every retry of a sale.
const MIN_RETRY_DELAY: Seconds = Seconds::MINUTE;
/// The cap on a purchase's backoff, and the delay after the operator denies a purchase.
const MAX_RETRY_DELAY: Seconds = Seconds::DAY;
const BACKOFF_FACTOR: u64 = 4;
/// The facts that a proposal cites for each of its assets, if they are live.
const CITED_FACTS: [&str; 4] = ["price", "weight", "supply_rate", "utilisation"];

/// A candidate trade that a rule generates.
#[derive(Clone, Copy)]
pub struct Signal<'a> {
    /// The direction of the trade.
    pub side: Side,
    /// The asset to buy or sell.
    pub asset: &'a AssetView,
    /// The weight of `asset` after the trade.
    pub target_weight: Bps,
    /// The start of the proposal's rationale. A reviewer's prompt includes it, and cached answers are keyed by that.
    pub reason: &'static str,
    /// The position that pays for a purchase. `None` means the base asset.
    pub funding_asset: Option<&'a AssetView>,
    /// The stop price of a purchase.
    pub stop_loss: Option<Decimal>,
    /// The tiebreaker between otherwise equal signals. The highest is selected.
    pub priority: Decimal,
}

impl<'a> Signal<'a> {
    /// Creates a signal with no funding asset, no stop and zero priority.
    pub fn new(side: Side, asset: &'a AssetView, target_weight: Bps, reason: &'static str) -> Self {
        Self { side, asset, target_weight, reason, funding_asset: None, stop_loss: None, priority: Decimal::ZERO }
    }

    fn to_intent(self) -> ProposalIntent {
        match (self.side, self.funding_asset) {
            (Side::Sell, _) => ProposalIntent::Reduce,
            (Side::Buy, Some(_)) => ProposalIntent::Move,
            (Side::Buy, None) => ProposalIntent::Add,
        }
    }

    fn can_buy(&self, view: &PlannerView) -> bool {
        let flags = view.labels;
        let is_blocked = flags.protective_mode || flags.verification_pending || flags.reconciliation_required;
        let is_funded = flags.balance_sufficient || self.funding_asset.is_some();
        !is_blocked && is_funded && self.asset.tradable
    }

    /// Returns `None` if the signal cannot be proposed yet.
    ///
    /// Otherwise returns the time of its last unfilled attempt, or [`Timestamp::EPOCH`] if it has none.
    fn check_backoff(&self, view: &PlannerView) -> Option<Timestamp> {
        if self.side == Side::Buy && !self.can_buy(view) {
            return None;
        }
        let intent = self.to_intent();
        let mut unfilled_attempts = view
            .recent_decisions
            .iter()
            .rev()
            .filter(|decision| decision.intent == intent && decision.asset == Some(self.asset.symbol))
            .take_while(|decision| !decision.outcome.has_fill());
        let Some(last_attempt) = unfilled_attempts.next() else { return Some(Timestamp::EPOCH) };
        let retry_delay = match last_attempt.outcome {
            DecisionOutcome::AwaitingApproval | DecisionOutcome::Pending | DecisionOutcome::Unknown => return None,
            _ if self.side == Side::Sell => MIN_RETRY_DELAY,
            DecisionOutcome::Denied => MAX_RETRY_DELAY,
            _ => unfilled_attempts.fold(MIN_RETRY_DELAY, |delay, _| (delay * BACKOFF_FACTOR).min(MAX_RETRY_DELAY)),
        };
        (view.time >= last_attempt.time + retry_delay).then_some(last_attempt.time)
    }

    fn into_proposal(self, view: &PlannerView) -> Proposal {
        let Self { side, asset, target_weight, reason, funding_asset, stop_loss, .. } = self;
        let rationale = format!("{reason}: {side} {} toward {target_weight} of equity", asset.symbol);
        let mut action = StrategyAction::new(side, asset.symbol, OrderSize::Target(target_weight), rationale);
        action.stop_loss = stop_loss;
        action.execution.funding_asset = funding_asset.map(|funding_asset| funding_asset.symbol);

        let citations = [asset]
            .into_iter()
            .chain(funding_asset)
            .flat_map(|cited_asset| CITED_FACTS.map(|fact| format!("{}.{fact}", cited_asset.symbol)))
            .filter_map(|fact_name| view.cite_fact(fact_name));
        let mut proposal = Proposal::from_action(action, citations.collect());
        proposal.alternatives = self.list_alternatives(view);
        proposal
    }

    /// Lists holding and, for a purchase, each other lending market with a live rate.
    fn list_alternatives(&self, view: &PlannerView) -> Vec<String> {
        let symbol = self.asset.symbol;
        if self.side == Side::Sell {
            return vec![format!("hold, and stay above the rule's weight in {symbol}")];
        }
        let mut alternatives = vec![format!("hold, and stay below the rule's weight in {symbol}")];
        for other in view.assets.iter().filter(|other| other.symbol != symbol) {
            if let Some(market) = &other.market
                && let Some(rate) = market.supply_rate.get_live_value().and_then(Bps::from_fraction)
            {
                alternatives.push(format!("{}, which pays {rate}", other.symbol));
            }
        }
        alternatives
    }
}

/// Proposes the eligible signal whose last unfilled attempt is oldest. Ties go to sales, then to the highest priority.
///
/// Holds with `no_signal_reason` if `signals` is empty and all prices and balances are live.
pub fn select_proposal<'a>(
    view: &PlannerView,
    signals: impl Iterator<Item = Signal<'a>>,
    no_signal_reason: &'static str,
) -> Proposal {
    let mut has_signal = false;
    let selected = signals
        .inspect(|_| has_signal = true)
        .filter_map(|signal| Some((signal.check_backoff(view)?, signal)))
        .min_by_key(|(last_attempt_at, signal)| (*last_attempt_at, signal.side == Side::Buy, Reverse(signal.priority)));
    if let Some((_, signal)) = selected {
        signal.into_proposal(view)
    } else if has_signal {
        Proposal::new_hold("the rule's trade is pending, blocked or waiting for a retry")
    } else if view.assets.iter().any(|asset| get_live_weight(asset).is_none()) {
        Proposal::new_hold("a price or a balance is not live")
    } else {
        Proposal::new_hold(no_signal_reason)
    }
}
