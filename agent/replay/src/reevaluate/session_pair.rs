//! Translates the facts of a recorded session to a draft mandate.

use std::sync::Arc;

use belay_core::{
    Amount, Bps, InvalidInputError,
    account::{AssetIndex, BASE_ASSET},
    agent::{Agent, AgentState, ProcessStatus},
    invalid_input,
    mandate::{AssetConfig, GrantInputs, Mandate},
    portfolio::Portfolio,
    quote::{Order, Quote},
    risk::{ExitReason, RiskCheckInput},
    session::Session,
    snapshot::Snapshot,
    view::PlannerView,
};

use crate::error::ReplayError;

/// A recorded session, and the session that the draft would have been granted instead.
pub struct SessionPair {
    pub recorded: Session,
    pub draft: Arc<Session>,
    /// For each of the draft's assets, its index in the recorded mandate.
    recorded_indices: Vec<AssetIndex>,
}

impl SessionPair {
    /// Fails if `draft` has an asset that `recorded` lacks, or another base asset.
    pub fn new(recorded: Session, draft: &Mandate) -> Result<Self, InvalidInputError> {
        let mut recorded_indices = Vec::new();
        for (draft_index, AssetConfig { symbol, .. }) in draft.assets.iter().enumerate() {
            let recorded_index = recorded
                .mandate
                .find_asset_index(symbol.as_str())
                .filter(|&index| (index == BASE_ASSET) == (draft_index == BASE_ASSET))
                .ok_or_else(|| {
                    invalid_input!("the journal has no facts on {symbol}: replay a price file to test it")
                })?;
            recorded_indices.push(recorded_index);
        }
        // Only promotion and demotion change the level, so the draft's is ignored.
        let mandate = Mandate { level: recorded.mandate.level, ..draft.clone() };
        let (mut grant, _) = mandate.build_grant(&GrantInputs {
            equity: recorded.grant.reference_equity.max(Amount(1)),
            key: recorded.grant.key,
            now: recorded.grant.start,
            ..GrantInputs::default()
        })?;
        grant.number = recorded.grant.number;
        grant.expiry = recorded.grant.expiry;
        let recorded_assets = recorded_indices.iter().filter_map(|&index| recorded.grant.assets.get(index));
        for (asset, recorded_asset) in grant.assets.iter_mut().zip(recorded_assets) {
            asset.share_anchor = recorded_asset.share_anchor;
            asset.feed_decimals = recorded_asset.feed_decimals;
        }
        Ok(Self { recorded, draft: Arc::new(Session { mandate, grant }), recorded_indices })
    }

    /// Returns `recorded_snapshot` with the draft's asset order and equity thresholds.
    pub fn remap_snapshot(&self, recorded_snapshot: &Snapshot) -> Result<Snapshot, InvalidInputError> {
        let readings =
            self.recorded_indices.iter().map(|&index| recorded_snapshot.assets.get(index).cloned().unwrap_or_default());
        let mut snapshot = Snapshot { assets: readings.collect(), ..recorded_snapshot.clone() };
        if self.recorded.mandate.to_thresholds() != self.draft.mandate.to_thresholds() {
            let (_, thresholds) = self.draft.mandate.build_grant(&GrantInputs {
                equity: Amount(1),
                previous_grant: Some((&self.recorded.mandate, recorded_snapshot.account.thresholds)),
                ..GrantInputs::default()
            })?;
            snapshot.account.thresholds = thresholds;
        }
        Ok(snapshot)
    }

    pub fn build_view(&self, input: &RiskCheckInput) -> Result<PlannerView, ReplayError> {
        let agent = Agent::project_state(
            AgentState::default(),
            ProcessStatus::Running,
            Arc::clone(&self.draft),
            Arc::clone(&input.snapshot),
        );
        agent.build_planner_view().ok_or(ReplayError::MissingPlannerView)
    }

    fn build_portfolio(&self, input: &RiskCheckInput) -> Portfolio {
        Portfolio::new(Arc::clone(&self.draft), Arc::clone(&input.snapshot))
    }

    /// Returns whether the draft would also trigger the recorded protective exit.
    ///
    /// If the record lacks a trigger's reference, such as an entry price, a looser trigger is assumed not to fire.
    pub fn is_exit_triggered(&self, reason: ExitReason, input: &RiskCheckInput) -> bool {
        let recorded = &self.recorded.mandate;
        let draft = &self.draft.mandate;
        let asset = input.proposal.action.as_ref().and_then(|action| draft.find_asset_index(action.asset.as_str()));
        let Some(asset) = asset else { return true };
        let recorded_asset = &recorded.assets[self.recorded_indices[asset]];
        let draft_asset = &draft.assets[asset];
        let portfolio = self.build_portfolio(input);
        match reason {
            ExitReason::RiskThreshold => {
                let risk_threshold = input.snapshot.account.thresholds.risk_threshold;
                draft.risk_threshold >= recorded.risk_threshold
                    || portfolio.compute_mark_equity().is_some_and(|equity| equity <= risk_threshold)
            }
            ExitReason::Drawdown => is_as_strict(draft.guardrails.max_drawdown, recorded.guardrails.max_drawdown),
            ExitReason::StopLoss => is_as_strict(draft_asset.stop_loss, recorded_asset.stop_loss),
            ExitReason::TakeProfit => is_as_strict(draft_asset.take_profit, recorded_asset.take_profit),
            ExitReason::MarketLimit => {
                let max_utilisation = get_max_utilisation(draft_asset);
                is_as_strict(max_utilisation, get_max_utilisation(recorded_asset))
                    || portfolio.get_market(asset).and_then(|market| market.utilisation) >= max_utilisation
            }
            ExitReason::Expiry => draft.timeouts.at_expiry == recorded.timeouts.at_expiry,
            ExitReason::Settling => true,
        }
    }

    /// Estimates quotes for an `order` that was never quoted.
    ///
    /// Each slice gets the rate of the closest in size of `reference_quotes`, or without them the oracle's price.
    pub fn estimate_quotes(
        &self,
        input: &RiskCheckInput,
        order: Order,
        reference_quotes: Option<&[Quote]>,
    ) -> Vec<Quote> {
        let prices = self.build_portfolio(input).prices;
        let estimate_quote = |amount_in: Amount| match reference_quotes {
            Some(quotes) => {
                let nearest = quotes.iter().min_by_key(|quote| quote.amount_in.0.abs_diff(amount_in.0))?;
                let amount_out = nearest.amount_out.mul_div(amount_in.0, nearest.amount_in.0);
                Some(Quote { route: nearest.route, amount_in, amount_out })
            }
            None => {
                let value = prices.convert_to_base(order.asset_in, amount_in)?;
                Some(Quote { route: 0, amount_in, amount_out: prices.convert_from_base(order.asset_out, value)? })
            }
        };
        order.iter_slices().filter_map(estimate_quote).collect()
    }
}

/// Returns whether `limit` is at least as strict as `reference_limit`. `None` is no limit.
fn is_as_strict(limit: Option<Bps>, reference_limit: Option<Bps>) -> bool {
    reference_limit.is_none_or(|reference_limit| limit.is_some_and(|limit| limit <= reference_limit))
}

fn get_max_utilisation(config: &AssetConfig) -> Option<Bps> {
    config.market.as_ref().map(|market| market.max_utilisation)
}
