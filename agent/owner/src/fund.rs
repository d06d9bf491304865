//! Plans the funding of the account's capital, its gas deposit and the relay key.

use alloy::primitives::{Address, U256};
use belay_core::{
    Amount,
    account::{
        BASE_ASSET,
        abi::{IBelayAccount, Ratio},
    },
    mandate::{AutonomyLevel, Mandate},
    portfolio::Portfolio,
    text::format_ether,
};
use belay_mandate::parse_amount;
use eyre::{Result, ensure};

use crate::{
    account::AccountClient,
    plan::{PlannedTransaction, TransactionPlan},
    token::IToken,
    valuation::{format_rescale_note, project_portfolio, require_equity},
};

/// Returns the relay key's target balance, in wei.
///
/// The EntryPoint reimburses the relay from the gas deposit, so the relay only advances the fees of the exits.
pub fn compute_relay_gas(mandate: &Mandate) -> Amount {
    mandate.compute_exit_gas_reserve()
}

impl AccountClient {
    /// Plans a top-up of the gas deposit and the relay key, and a deposit of `amount` of the base asset.
    ///
    /// Without `amount`, it deposits the mandate's capital only before the first grant or after a full withdrawal, so
    /// a loss is never replenished implicitly. `relay` is the relay key's address, for a machine without the signer.
    pub async fn plan_funding(&self, amount: Option<&str>, relay: Option<Address>) -> Result<TransactionPlan> {
        self.plan_funding_with_incoming(Amount::ZERO, amount, relay).await
    }

    /// Like [`Self::plan_funding`], for an owner who receives `incoming_amount` of the base asset before the plan runs.
    pub(crate) async fn plan_funding_with_incoming(
        &self,
        incoming_amount: Amount,
        amount: Option<&str>,
        relay: Option<Address>,
    ) -> Result<TransactionPlan> {
        let draft = self.read_draft_mandate()?;
        let description = self.fetch_description().await?;
        let owner = description.owner;
        let has_capital = description.has_capital();
        let portfolio = if has_capital {
            self.fetch_portfolio(&description).await?
        } else {
            self.fetch_draft_portfolio(&draft).await?
        };

        let mut plan = self.create_empty_plan(owner);
        let base_amount = match amount {
            Some(text) => parse_amount(portfolio.mandate(), BASE_ASSET, text)?,
            None if has_capital => {
                plan.add_note("The capital is unchanged. To add to it, pass an amount: `belay fund AMOUNT`.");
                Amount::ZERO
            }
            None => compute_initial_capital(&draft).saturating_sub(require_equity(&portfolio)?),
        };
        let mut rescale = Ratio::ONE;
        if has_capital && !base_amount.is_zero() {
            let equity = require_equity(&portfolio)?;
            rescale = Ratio::from_equity_change(equity, equity + base_amount);
            plan.add_note(format_rescale_note(&portfolio, &rescale));
        }

        let relay = self.resolve_relay_address(relay).await?;
        let relay_balance = self.fetch_eth_balance(relay).await?;
        let relay_top_up = compute_relay_gas(&draft).saturating_sub(relay_balance);
        if !relay_top_up.is_zero() {
            let description = format!("send {} to the relay key {relay}", format_ether(relay_top_up));
            plan.transactions.push(PlannedTransaction::new_transfer(description, relay, relay_top_up));
        }
        if !base_amount.is_zero() {
            self.check_owner_token_balance(&portfolio, owner, base_amount, incoming_amount).await?;
            plan.transactions.extend(self.plan_allowance(&portfolio, owner, base_amount).await?);
        }
        // The capital is sent last, so repeating a plan that failed partway does not deposit it twice.
        let gas_budget = draft.limits.gas_budget.max(portfolio.mandate().limits.gas_budget);
        let deposit_top_up = gas_budget.saturating_sub(portfolio.snapshot.gas.deposit);
        plan.transactions.extend(self.build_fund_transaction(&portfolio, base_amount, deposit_top_up, rescale));
        self.check_owner_eth_balance(owner, deposit_top_up + relay_top_up).await?;

        if plan.transactions.is_empty() {
            plan.add_note("No top-up is required.");
        } else if has_capital && portfolio.is_session_live() {
            let funded_portfolio = project_portfolio(&portfolio, |snapshot| {
                let base = &mut snapshot.assets[BASE_ASSET];
                base.balance = base.balance.map(|balance| balance + base_amount);
                snapshot.gas.relay_balance = relay_balance + relay_top_up;
            });
            plan.set_loss_bounds(&portfolio, &funded_portfolio);
        }
        Ok(plan)
    }

    /// Returns `relay` if it is set, or else the local relay key's address. The signer creates a missing key.
    async fn resolve_relay_address(&self, relay: Option<Address>) -> Result<Address> {
        match relay.or_else(|| self.read_relay_address()) {
            Some(relay) => Ok(relay),
            None => Ok(self.connect_signer().await?.relay()),
        }
    }

    /// Fails unless the owner's balance of the base asset plus `incoming_amount` covers `required_amount`.
    async fn check_owner_token_balance(
        &self,
        portfolio: &Portfolio,
        owner: Address,
        required_amount: Amount,
        incoming_amount: Amount,
    ) -> Result<()> {
        let token = portfolio.get_asset_config(BASE_ASSET).token;
        let balance = Amount::from(self.fetch_token_balance(token, owner).await?);
        ensure!(
            balance + incoming_amount >= required_amount,
            "the owner {owner} holds {}, but this deposit requires {}; send the owner more of the token {token}, or \
             pass a smaller amount",
            portfolio.format_value(balance),
            portfolio.format_value(required_amount)
        );
        Ok(())
    }

    async fn check_owner_eth_balance(&self, owner: Address, required_amount: Amount) -> Result<()> {
        let balance = self.fetch_eth_balance(owner).await?;
        ensure!(
            balance >= required_amount,
            "the owner {owner} holds {}, but the strategy's gas requires {}; send it ETH for that amount and for its \
             own transaction fees",
            format_ether(balance),
            format_ether(required_amount)
        );
        Ok(())
    }

    /// Plans an allowance of exactly `amount` of the base asset from `owner` to the account, unless the current
    /// allowance is sufficient.
    async fn plan_allowance(
        &self,
        portfolio: &Portfolio,
        owner: Address,
        amount: Amount,
    ) -> Result<Vec<PlannedTransaction>> {
        let token = portfolio.get_asset_config(BASE_ASSET).token;
        let spender = self.get_address();
        let allowance = self.rpc.call_contract(token, &IToken::allowanceCall { holder: owner, spender }).await?;
        let mut transactions = Vec::new();
        if Amount::from(allowance) >= amount {
            return Ok(transactions);
        }
        // USDT reverts if a non-zero allowance is changed to another non-zero value.
        if !allowance.is_zero() {
            let call = IToken::approveCall { spender, amount: U256::ZERO };
            transactions.push(PlannedTransaction::from_call("reset the account's allowance to zero", token, &call));
        }
        let description = format!("allow the account to transfer {} from the owner", portfolio.format_value(amount));
        let call = IToken::approveCall { spender, amount: amount.into() };
        transactions.push(PlannedTransaction::from_call(description, token, &call));
        Ok(transactions)
    }

    /// Builds the `fund` call that deposits `base_amount` of the base asset and `gas_amount` wei, unless both are zero.
    fn build_fund_transaction(
        &self,
        portfolio: &Portfolio,
        base_amount: Amount,
        gas_amount: Amount,
        rescale: Ratio,
    ) -> Option<PlannedTransaction> {
        let mut transfers = Vec::new();
        if !base_amount.is_zero() {
            transfers.push(format!("{} to the account", portfolio.format_value(base_amount)));
        }
        if !gas_amount.is_zero() {
            transfers.push(format!("{} to the gas deposit", format_ether(gas_amount)));
        }
        if transfers.is_empty() {
            return None;
        }
        let token = portfolio.get_asset_config(BASE_ASSET).token;
        let call = IBelayAccount::fundCall { token, amount: base_amount.into(), rescale };
        let transaction = self.build_account_call(format!("send {}", transfers.join(" and ")), &call);
        Some(PlannedTransaction { value: gas_amount, ..transaction })
    }
}

/// Returns the mandate's capital in base units, limited to `trial_capital` below the `bounded` level.
fn compute_initial_capital(mandate: &Mandate) -> Amount {
    let is_trial = mandate.level < AutonomyLevel::Bounded;
    mandate.to_base_units(if is_trial { mandate.capital.min(mandate.trial_capital) } else { mandate.capital })
}
