//! Plans the withdrawal of one asset, with the sales that raise it.

use alloy::primitives::{Address, U256};
use belay_core::{
    Amount, Bps,
    account::{
        AssetIndex, BASE_ASSET,
        abi::{IBelayAccount, Ratio},
    },
    invalid_input,
    portfolio::Portfolio,
};
use belay_mandate::parse_amount;
use eyre::{Result, bail, ensure};

use crate::{
    account::AccountClient,
    plan::{PlannedTransaction, TransactionPlan},
    sell::{MAX_LENDING_ROUNDING, QuotedSale, encode_call_amount},
    valuation::{format_rescale_note, project_portfolio},
};

/// A transfer of one of the mandate's assets to the owner.
#[derive(Clone, Copy)]
struct Withdrawal {
    asset: AssetIndex,
    amount: Amount,
    owner: Address,
}

impl AccountClient {
    /// Plans a withdrawal of `amount` of the base asset. If the balance is too low, it first sells positions, starting
    /// with the most liquid.
    ///
    /// `slippage` defaults to the mandate's `max_slippage`.
    pub async fn plan_withdrawal(&self, amount: &str, slippage: Option<Bps>) -> Result<TransactionPlan> {
        let description = self.fetch_description().await?;
        let portfolio = self.fetch_portfolio(&description).await?;
        let amount = parse_amount(portfolio.mandate(), BASE_ASSET, amount)?;

        let mut plan = self.create_empty_plan(description.owner);
        let mut portfolio_after_sales = portfolio.clone();
        for sale in self.select_sales(&portfolio, amount, slippage).await? {
            plan.transactions.push(sale.build_transaction(&portfolio, self.get_address()));
            portfolio_after_sales = project_sale(&portfolio_after_sales, &sale);
        }
        let withdrawal = Withdrawal { asset: BASE_ASSET, amount, owner: description.owner };
        self.add_withdrawal(&mut plan, &portfolio, &portfolio_after_sales, withdrawal)?;
        Ok(plan)
    }

    /// Plans a withdrawal of `amount` of an asset, or of its entire balance, without selling it.
    ///
    /// `asset_name` is a symbol or a token address. A token outside the mandate requires its address and no `amount`.
    pub async fn plan_in_kind_withdrawal(&self, asset_name: &str, amount: Option<&str>) -> Result<TransactionPlan> {
        let description = self.fetch_description().await?;
        let portfolio = self.fetch_portfolio(&description).await?;
        let owner = description.owner;
        let token = asset_name.parse::<Address>().ok();
        let mandate = portfolio.mandate();
        let asset = mandate
            .find_asset_index(asset_name)
            .or_else(|| mandate.assets.iter().position(|asset| Some(asset.token) == token));

        let mut plan = self.create_empty_plan(owner);
        if let Some(asset) = asset {
            let balance = portfolio.get_balance(asset).unwrap_or_default();
            let amount = match amount {
                Some(text) => parse_amount(mandate, asset, text)?,
                None => balance,
            };
            ensure!(
                !balance.is_zero() && amount <= balance,
                "insufficient balance: the account holds {}",
                portfolio.format_amount(asset, balance)
            );
            self.add_withdrawal(&mut plan, &portfolio, &portfolio, Withdrawal { asset, amount, owner })?;
        } else if let Some(token) = token
            && amount.is_none()
        {
            let Some(transaction) = self.plan_balance_withdrawal(token, owner, Ratio::ONE).await else {
                bail!("the account has no balance of token {token}");
            };
            plan.transactions.push(transaction);
        } else {
            bail!(invalid_input!(
                "the mandate has no asset `{asset_name}`; pass one of its assets, or a token address and no amount"
            ));
        }
        Ok(plan)
    }

    /// Plans a withdrawal of the entire balance of `token` to `owner`, unless that balance is known to be zero.
    ///
    /// The account multiplies its thresholds by `rescale`.
    pub(crate) async fn plan_balance_withdrawal(
        &self,
        token: Address,
        owner: Address,
        rescale: Ratio,
    ) -> Option<PlannedTransaction> {
        let balance_text = self.describe_token_balance(token).await?;
        let call = IBelayAccount::withdrawCall { token, amount: U256::MAX, to: owner, rescale };
        Some(self.build_account_call(format!("withdraw {balance_text}"), &call))
    }

    /// Selects sales whose minimum proceeds raise the base asset's balance to `required_amount`.
    async fn select_sales(
        &self,
        portfolio: &Portfolio,
        required_amount: Amount,
        slippage: Option<Bps>,
    ) -> Result<Vec<QuotedSale>> {
        let mut sales = Vec::new();
        let mut shortfall = required_amount.saturating_sub(portfolio.get_balance(BASE_ASSET).unwrap_or_default());
        if shortfall.is_zero() {
            return Ok(sales);
        }
        for full_sale in self.quote_positions(portfolio, slippage).await {
            let partial_amount = compute_partial_amount(&full_sale, shortfall);
            let sale = if partial_amount < full_sale.quote.amount_in {
                self.quote_sale(portfolio, full_sale.asset, partial_amount, slippage).await?
            } else {
                full_sale
            };
            // A withdrawal is not urgent, so it accepts only a price that the mandate would accept.
            if !is_within_tolerance(portfolio, &sale) {
                continue;
            }
            sales.push(sale);
            shortfall = shortfall.saturating_sub(sale.min_amount_out);
            if shortfall.is_zero() {
                return Ok(sales);
            }
        }
        bail!(
            "the amount that can be raised now at a fair price is {} short; withdraw less, withdraw a position with \
             --in-kind, sell at any price with `belay exit`, or pass no amount to withdraw every asset unsold",
            portfolio.format_value(shortfall)
        )
    }

    /// Adds the `withdraw` call to `plan`, with its note and loss bounds.
    ///
    /// `portfolio` is the account's current state, and `portfolio_after_sales` includes the sales already in `plan`.
    fn add_withdrawal(
        &self,
        plan: &mut TransactionPlan,
        portfolio: &Portfolio,
        portfolio_after_sales: &Portfolio,
        withdrawal: Withdrawal,
    ) -> Result<()> {
        let Withdrawal { asset, amount, owner } = withdrawal;
        let balance = portfolio_after_sales.get_balance(asset).unwrap_or_default();
        let final_portfolio = project_portfolio(portfolio_after_sales, |snapshot| {
            snapshot.assets[asset].balance = Some(balance.saturating_sub(amount));
        });

        let mut rescale = Ratio::ONE;
        if !portfolio.snapshot.account.thresholds.capital.is_zero() {
            if let Some(ratio) = compute_rescale_ratio(portfolio_after_sales, &final_portfolio)? {
                plan.add_note(format_rescale_note(portfolio, &ratio));
                rescale = ratio;
            } else {
                plan.add_note("A held asset has no price, so the goal and the risk threshold are not rescaled.");
            }
        }
        if portfolio.is_session_live() {
            plan.set_loss_bounds(portfolio, &final_portfolio);
        }

        let asset_config = portfolio.get_asset_config(asset);
        let call = IBelayAccount::withdrawCall {
            token: asset_config.token,
            amount: encode_call_amount(asset_config.kind, amount, Some(balance)),
            to: owner,
            rescale,
        };
        let description = format!("withdraw {} to the owner, {owner}", portfolio.format_amount(asset, amount));
        plan.transactions.push(self.build_account_call(description, &call));
        Ok(())
    }
}

/// Returns the input amount that raises at least `shortfall` at the minimum price of `full_sale`.
///
/// A partial sale never has a worse price than the full sale. The margin covers the rounding of both quotes.
fn compute_partial_amount(full_sale: &QuotedSale, shortfall: Amount) -> Amount {
    let target_amount_out = shortfall + MAX_LENDING_ROUNDING + MAX_LENDING_ROUNDING;
    full_sale.quote.amount_in.mul_div(target_amount_out.0, full_sale.min_amount_out.0) + Amount(1)
}

/// Returns whether the discount of `sale` is within its asset's tolerance. Without a live price, only a lending
/// position qualifies.
fn is_within_tolerance(portfolio: &Portfolio, sale: &QuotedSale) -> bool {
    match sale.compute_discount(portfolio) {
        Some(discount) => discount <= portfolio.get_asset_config(sale.asset).tolerance,
        None => portfolio.is_lending_asset(sale.asset),
    }
}

/// Returns `portfolio` after `sale` fills at its quote.
fn project_sale(portfolio: &Portfolio, sale: &QuotedSale) -> Portfolio {
    project_portfolio(portfolio, |snapshot| {
        let asset_balance = snapshot.assets[sale.asset].balance.unwrap_or_default();
        let base_balance = snapshot.assets[BASE_ASSET].balance.unwrap_or_default();
        snapshot.assets[sale.asset].balance = Some(asset_balance.saturating_sub(sale.quote.amount_in));
        snapshot.assets[BASE_ASSET].balance = Some(base_balance + sale.quote.amount_out);
    })
}

/// Returns the ratio of the equity `after` a withdrawal to the equity `before` it, or `None` if an asset has no price.
///
/// Remaining equity below 0.1 base tokens counts as zero: thresholds that small lose their proportions to rounding, and
/// the next deposit would magnify the error. Such a withdrawal fails while a session is live.
fn compute_rescale_ratio(before: &Portfolio, after: &Portfolio) -> Result<Option<Ratio>> {
    // The loss bound values assets at their last price, however stale, so a feed outage does not block a withdrawal.
    let bound_before = before.compute_loss_bound();
    if !bound_before.unpriced_assets.is_empty() {
        return Ok(None);
    }
    let mut equity_after = after.compute_loss_bound().equity;
    if equity_after < before.get_token_unit(BASE_ASSET).mul_div(1, 10) {
        ensure!(
            !before.is_session_live(),
            "this withdrawal would leave only {}; `belay withdraw` with no amount withdraws everything and revokes \
             the session",
            before.format_value(equity_after)
        );
        equity_after = Amount::ZERO;
    }
    Ok(Some(Ratio::from_equity_change(bound_before.equity, equity_after)))
}
