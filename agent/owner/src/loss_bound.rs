//! The loss bound, the maximum damage from a stolen session key, in the form that the owner sees.

use std::fmt;

use belay_core::{
    Bps, Symbol,
    account::BASE_ASSET,
    portfolio::{Portfolio, compute_share},
    snapshot::NATIVE_TOKEN_DECIMALS,
    text::round_amount,
};
use rust_decimal::Decimal;
use serde::Serialize;

/// The loss bound for the rest of a session. Amounts are in whole tokens of the base asset unless stated otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LossBoundSummary {
    /// The base asset's symbol.
    pub base: Symbol,
    /// The equity to which the other amounts apply.
    pub equity: Decimal,
    /// The maximum loss, excluding gas.
    #[serde(rename = "take")]
    pub max_loss: Decimal,
    /// `max_loss` as a ratio of `equity`.
    #[serde(rename = "take_share")]
    pub max_loss_share: Bps,
    /// The maximum loss on equity that is added later, as a ratio of the addition.
    #[serde(rename = "rate")]
    pub loss_rate: Bps,
    /// The remaining gas budget, in ETH.
    pub gas: Decimal,
    /// The relay key's balance, in ETH.
    pub relay_gas: Decimal,
    /// The maximum value that an attacker can leave in assets other than the base asset, without a stop-loss.
    #[serde(rename = "exposed")]
    pub market_exposure: Decimal,
    /// Assets that have no price. The amounts exclude them, and `loss_rate` applies to them.
    #[serde(rename = "unvalued")]
    pub unpriced_assets: Vec<Symbol>,
}

impl LossBoundSummary {
    /// Computes the loss bound of the session of `portfolio`.
    pub fn from_portfolio(portfolio: &Portfolio) -> Self {
        let bound = portfolio.compute_loss_bound();
        let to_base_tokens = |amount| portfolio.to_decimal(BASE_ASSET, amount).normalize();
        Self {
            base: portfolio.get_symbol(BASE_ASSET),
            equity: to_base_tokens(bound.equity),
            max_loss: to_base_tokens(bound.max_loss),
            max_loss_share: compute_share(bound.max_loss, bound.equity),
            loss_rate: bound.deposit_loss_rate,
            gas: bound.remaining_gas_budget.to_decimal(NATIVE_TOKEN_DECIMALS).normalize(),
            relay_gas: bound.relay_gas.to_decimal(NATIVE_TOKEN_DECIMALS).normalize(),
            market_exposure: to_base_tokens(bound.max_exposure),
            unpriced_assets: bound.unpriced_assets.iter().map(|&asset| portfolio.get_symbol(asset)).collect(),
        }
    }

    /// Formats `max_loss` and `market_exposure` as one clause.
    pub(crate) fn format_summary(&self) -> String {
        let base = self.base;
        let max_loss = round_amount(self.max_loss);
        let market_exposure = round_amount(self.market_exposure);
        format!("a stolen session key can take {max_loss} {base} and expose {market_exposure} {base} to the market")
    }
}

impl fmt::Display for LossBoundSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { base, max_loss_share, loss_rate, .. } = self;
        let equity = round_amount(self.equity);
        let max_loss = round_amount(self.max_loss);
        let gas = round_amount(self.gas);
        let relay_gas = round_amount(self.relay_gas);
        let market_exposure = round_amount(self.market_exposure);
        writeln!(formatter, "The most that a stolen session key can do:")?;
        writeln!(
            formatter,
            "  take     {max_loss} {base} ({max_loss_share} of {equity} {base}), and {loss_rate} of anything added \
             later"
        )?;
        writeln!(formatter, "  spend    {gas} ETH on gas, and the relay key's {relay_gas} ETH")?;
        write!(formatter, "  expose   {market_exposure} {base} to the market, with no stop-loss")?;
        for symbol in &self.unpriced_assets {
            write!(formatter, "\n  take     {loss_rate} of the {symbol} balance, which has no price")?;
        }
        Ok(())
    }
}
