//! Plans the transaction that clears an on-chain halt.

use belay_chain::explain_revert;
use belay_core::account::abi::IBelayAccount;
use eyre::{Result, bail, ensure};

use crate::{account::AccountClient, plan::TransactionPlan, valuation::project_portfolio};

impl AccountClient {
    /// Plans the on-chain part of resuming. The plan is empty unless the account is halted.
    ///
    /// Fails if no session is live, or if the condition that caused the halt still holds.
    pub async fn plan_resume(&self) -> Result<TransactionPlan> {
        let description = self.fetch_description().await?;
        let portfolio = self.fetch_portfolio(&description).await?;
        ensure!(portfolio.is_session_live(), "there is no session to resume; `belay authorise` starts one");
        let mut plan = self.create_empty_plan(description.owner);
        let Some(reason) = description.state.halt else { return Ok(plan) };

        let transaction = self.build_account_call(format!("clear the halt ({reason})"), &IBelayAccount::resumeCall {});
        if let Some(revert_data) = self.simulate_transaction(description.owner, &transaction).await? {
            bail!("the halt cannot be cleared: {}", explain_revert(&revert_data, &portfolio.mandate().assets));
        }
        plan.transactions.push(transaction);
        plan.add_note("Resuming does not reset any budget.");
        let resumed_portfolio = project_portfolio(&portfolio, |snapshot| snapshot.account.halt = None);
        plan.set_loss_bounds(&portfolio, &resumed_portfolio);
        Ok(plan)
    }
}
