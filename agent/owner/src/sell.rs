//! Quotes and plans the owner's sales of positions for the base asset. The account checks no oracle for these.

use std::cmp::Reverse;

use alloy::primitives::{Address, U256};
use belay_chain::{format_revert_data, venues::compute_venue_addresses};
use belay_core::{
    Amount, Bps,
    account::{
        AssetIndex, AssetKind, BASE_ASSET,
        abi::{IBelayAccount, Swap},
    },
    portfolio::{Portfolio, compute_share},
    quote::{Order, Quote},
};
use eyre::{Result, bail};

use crate::{
    account::AccountClient,
    plan::{PartialPlan, PlannedTransaction, TransactionOutcome},
};

/// The maximum number of base units that a lending market withholds by rounding.
pub(crate) const MAX_LENDING_ROUNDING: Amount = Amount(4);

/// A quoted sale of one asset for the base asset.
#[derive(Clone, Copy)]
pub(crate) struct QuotedSale {
    pub asset: AssetIndex,
    pub quote: Quote,
    /// The proceeds below which the sale reverts. It is at least one base unit.
    pub min_amount_out: Amount,
    venue: Address,
}

impl QuotedSale {
    /// Returns how far the quote is below the oracle value, or `None` if the asset has no live price.
    pub fn compute_discount(&self, portfolio: &Portfolio) -> Option<Bps> {
        let oracle_value = portfolio.prices.convert_to_base(self.asset, self.quote.amount_in)?;
        Some(compute_share(oracle_value.saturating_sub(self.quote.amount_out), oracle_value))
    }

    /// Builds the `ownerTrade` call on `account`.
    pub fn build_transaction(&self, portfolio: &Portfolio, account: Address) -> PlannedTransaction {
        let asset_config = portfolio.get_asset_config(self.asset);
        let order = Swap {
            give: asset_config.token,
            giveKind: asset_config.kind.into(),
            get: portfolio.get_asset_config(BASE_ASSET).token,
            getKind: AssetKind::Token.into(),
            amount: encode_call_amount(asset_config.kind, self.quote.amount_in, portfolio.get_balance(self.asset)),
            route: U256::from(self.quote.route),
        };
        let call = IBelayAccount::ownerTradeCall { venue: self.venue, order, minGet: self.min_amount_out.into() };
        PlannedTransaction::from_call(self.format_description(portfolio), account, &call)
    }

    fn format_description(&self, portfolio: &Portfolio) -> String {
        let oracle_comparison = if portfolio.is_lending_asset(self.asset) {
            String::new()
        } else if let Some(discount) = self.compute_discount(portfolio) {
            format!(", {discount} below the oracle price")
        } else {
            ", with no live oracle price to compare".into()
        };
        format!(
            "sell {} for at least {} (quoted {}{oracle_comparison})",
            portfolio.format_amount(self.asset, self.quote.amount_in),
            portfolio.format_value(self.min_amount_out),
            portfolio.format_value(self.quote.amount_out)
        )
    }
}

/// Encodes `amount` for a call that sells or withdraws an asset of `kind`.
///
/// An Aave token's balance grows with interest until the call is included, so its entire `balance` is encoded as
/// `U256::MAX`, which the account reduces to the balance at that time.
pub(crate) fn encode_call_amount(kind: AssetKind, amount: Amount, balance: Option<Amount>) -> U256 {
    if kind == AssetKind::Aave && balance == Some(amount) { U256::MAX } else { amount.into() }
}

impl AccountClient {
    /// Plans a halt, which prevents the agent from buying again, followed by a sale of every position.
    ///
    /// `slippage` defaults to the mandate's `max_slippage`. Amounts that cannot be sold now are reported as skipped.
    pub async fn plan_exit(&self, slippage: Option<Bps>) -> Result<PartialPlan> {
        let description = self.fetch_description().await?;
        let portfolio = self.fetch_portfolio(&description).await?;
        let mut plan = self.create_empty_plan(description.owner);
        if portfolio.is_session_live() && description.state.halt.is_none() {
            plan.transactions.push(self.build_account_call(
                "halt the session, so that the agent can only sell until `belay resume`",
                &IBelayAccount::haltCall {},
            ));
        }

        let held_assets = list_held_assets(&portfolio);
        let mut skipped = Vec::new();
        for &asset in &held_assets {
            let balance = portfolio.get_balance(asset).unwrap_or_default();
            match self.quote_sale(&portfolio, asset, balance, slippage).await {
                Ok(sale) => {
                    let transaction = sale.build_transaction(&portfolio, self.get_address());
                    plan.transactions.push(transaction.with_failure_allowed());
                    if sale.quote.amount_in + MAX_LENDING_ROUNDING < balance {
                        let unsold_amount = balance.saturating_sub(sale.quote.amount_in);
                        let reason = "the market has no more liquidity";
                        skipped.push(build_skipped_sale(&portfolio, asset, unsold_amount, reason));
                    }
                }
                Err(error) => skipped.push(build_skipped_sale(&portfolio, asset, balance, &error.to_string())),
            }
        }
        if held_assets.is_empty() {
            plan.add_note(format_args!("The account holds only {}.", portfolio.get_symbol(BASE_ASSET)));
        } else {
            plan.add_note("These sales use the venue's price, with no oracle check. The proceeds stay in the account.");
        }
        Ok(PartialPlan { plan, skipped })
    }

    /// Quotes the sale of each entire position, omitting any that cannot be sold now.
    ///
    /// The most liquid come first: lending positions, then the smallest discount, then the largest proceeds.
    pub(crate) async fn quote_positions(&self, portfolio: &Portfolio, slippage: Option<Bps>) -> Vec<QuotedSale> {
        let mut sales = Vec::new();
        for asset in list_held_assets(portfolio) {
            let balance = portfolio.get_balance(asset).unwrap_or_default();
            if let Ok(sale) = self.quote_sale(portfolio, asset, balance, slippage).await {
                sales.push(sale);
            }
        }
        sales.sort_by_key(|sale| {
            let is_volatile = !portfolio.is_lending_asset(sale.asset);
            let discount = sale.compute_discount(portfolio).unwrap_or(Bps::ONE);
            (is_volatile, discount, Reverse(sale.min_amount_out))
        });
        sales
    }

    /// Quotes a sale of up to `amount` of `asset`, and fails if that sale reverts in a simulation.
    pub(crate) async fn quote_sale(
        &self,
        portfolio: &Portfolio,
        asset: AssetIndex,
        amount: Amount,
        slippage: Option<Bps>,
    ) -> Result<QuotedSale> {
        let mandate = portfolio.mandate();
        let symbol = portfolio.get_symbol(asset);
        let Some(venue_index) = mandate.select_venue(asset, BASE_ASSET) else {
            bail!("the mandate has no venue that trades {symbol}");
        };
        let order = Order { asset_in: asset, asset_out: BASE_ASSET, venue_index, amount, is_divisible: false };
        let quotes = self.create_chain_reader(mandate).quote_order(&order).await?;
        let Some(&quote) = quotes.first() else {
            bail!(
                "the {} venue returned no quote for {}: no liquidity",
                mandate.venues[venue_index],
                portfolio.format_amount(asset, amount)
            );
        };
        let min_amount_out = if slippage.is_none() && portfolio.is_lending_asset(asset) {
            quote.amount_out.saturating_sub(MAX_LENDING_ROUNDING)
        } else {
            slippage.unwrap_or(mandate.guardrails.max_slippage).to_complement().mul_floor(quote.amount_out)
        };
        let venue = resolve_venue_address(portfolio, venue_index);
        let sale = QuotedSale { asset, quote, min_amount_out: min_amount_out.max(Amount(1)), venue };

        // A vault can quote a redemption that then reverts, and one revert would undo a Safe's entire batch.
        let owner = self.rpc.call_contract(self.get_address(), &IBelayAccount::ownerCall {}).await?;
        let transaction = sale.build_transaction(portfolio, self.get_address());
        if let Some(revert_data) = self.simulate_transaction(owner, &transaction).await? {
            bail!("the market rejects the sale of {symbol} ({})", format_revert_data(&revert_data));
        }
        Ok(sale)
    }
}

/// Lists the assets other than the base asset in which the account has a position.
fn list_held_assets(portfolio: &Portfolio) -> Vec<AssetIndex> {
    portfolio.iter_positions().filter(|&asset| portfolio.has_position(asset)).collect()
}

/// Returns the address of the venue at `venue_index`.
///
/// The grant's address has priority, because a grant from another version of Belay can use other venue contracts.
fn resolve_venue_address(portfolio: &Portfolio, venue_index: usize) -> Address {
    let mandate = portfolio.mandate();
    match portfolio.session.grant.venues.get(venue_index) {
        Some(&address) if !address.is_zero() => address,
        _ => compute_venue_addresses(&mandate.network)[mandate.venues[venue_index]],
    }
}

fn build_skipped_sale(portfolio: &Portfolio, asset: AssetIndex, amount: Amount, reason: &str) -> TransactionOutcome {
    TransactionOutcome::from_error(
        format!("sell {}", portfolio.format_amount(asset, amount)),
        format!("{reason}; try again later, or run `belay withdraw --in-kind {}`", portfolio.get_symbol(asset)),
    )
}
