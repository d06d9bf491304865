//! Plans the revocation of a session. It requires no mandate, journal, price or signer.

use belay_core::account::abi::IBelayAccount;
use eyre::Result;

use crate::{
    account::{AccountClient, AccountDescription},
    plan::TransactionPlan,
};

impl AccountClient {
    /// Plans the revocation of the latest grant, which the owner or the guardian may send.
    pub async fn plan_revocation(&self) -> Result<TransactionPlan> {
        let description = self.fetch_description().await?;
        let mut plan = self.build_revocation_plan(&description);
        plan.senders.extend(description.grant.and_then(|grant| grant.guardian));
        plan.add_note(if plan.transactions.is_empty() {
            "There is no session to revoke."
        } else {
            "The session key stops working immediately. All assets stay in the account, with no stop-loss."
        });
        Ok(plan)
    }

    /// Builds an owner-only plan that revokes the grant. It is empty if there is no unrevoked grant.
    pub(crate) fn build_revocation_plan(&self, description: &AccountDescription) -> TransactionPlan {
        let mut plan = self.create_empty_plan(description.owner);
        if description.state.is_granted() {
            plan.transactions.push(self.build_account_call("revoke the session", &IBelayAccount::revokeCall {}));
        }
        plan
    }
}
