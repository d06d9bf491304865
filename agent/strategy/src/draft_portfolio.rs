//! Values an account under a grant that is not on chain yet.

use std::sync::Arc;

use belay_chain::ChainObservation;
use belay_core::{
    account::Grant,
    mandate::{GrantInputs, Mandate},
    portfolio::Portfolio,
    session::Session,
};
use eyre::Result;

/// Values the observed account under the grant that `mandate` would produce for its written capital.
pub fn build_draft_portfolio(mandate: &Mandate, observation: &ChainObservation) -> Result<Portfolio> {
    let inputs = GrantInputs {
        equity: mandate.to_thresholds().capital,
        now: observation.snapshot.block.time,
        ..Default::default()
    };
    Ok(build_pending_grant_portfolio(mandate, mandate.build_grant(&inputs)?.0, observation))
}

/// Values the observed account under `grant`, filling in the feed decimals and share anchors that the account would
/// read when the grant is included.
pub fn build_pending_grant_portfolio(mandate: &Mandate, mut grant: Grant, observation: &ChainObservation) -> Portfolio {
    for ((asset, decimals), reading) in
        grant.assets.iter_mut().zip(&observation.decimals).zip(&observation.snapshot.assets)
    {
        asset.feed_decimals = decimals.feed.unwrap_or_default();
        asset.share_anchor = reading.share_price.unwrap_or_default();
    }
    Portfolio::new(Arc::new(Session { mandate: mandate.clone(), grant }), Arc::new(observation.snapshot.clone()))
}
