//! Plans the withdrawal of every asset. It requires no mandate, journal, price or signer.

use alloy::primitives::{Address, U256};
use belay_chain::format_revert_data;
use belay_core::{
    Amount,
    account::abi::{IBelayAccount, IEntryPoint, Ratio},
    record::JournalEntry,
    text::format_ether,
};
use belay_journal::RecordKind;
use belay_mandate::NetworkPreset;
use eyre::Result;

use crate::{
    account::{AccountClient, AccountDescription},
    plan::{PartialPlan, PlannedTransaction, TransactionOutcome},
};

/// Rescales the account's thresholds to zero, so that the next funding is treated as the first.
const ZERO_RATIO: Ratio = Ratio { numerator: U256::ZERO, denominator: U256::ONE };
/// The number of recorded mandates that are searched for tokens.
const MAX_MANDATE_RECORDS: usize = 1_000;

impl AccountClient {
    /// Plans a revocation, then the withdrawal of each token without selling it, then that of the gas deposit.
    ///
    /// A token whose transfer reverts in a simulation is skipped, because it would undo a Safe's entire batch.
    pub async fn plan_full_withdrawal(&self) -> Result<PartialPlan> {
        let description = self.fetch_description().await?;
        let owner = description.owner;
        let mut plan = self.build_revocation_plan(&description);
        let mut skipped = Vec::new();
        for token in self.list_known_tokens(&description) {
            let Some(transaction) = self.plan_balance_withdrawal(token, owner, ZERO_RATIO).await else { continue };
            match self.simulate_transaction(owner, &transaction).await? {
                None => plan.transactions.push(transaction.with_failure_allowed()),
                Some(revert_data) => {
                    let error = format!("the token transfer reverts ({})", format_revert_data(&revert_data));
                    skipped.push(TransactionOutcome::from_error(transaction.description, error));
                }
            }
        }
        plan.transactions.extend(self.plan_gas_withdrawal(owner).await?);

        if plan.transactions.is_empty() && skipped.is_empty() {
            plan.add_note("The account is empty.");
        } else {
            plan.add_note(format_args!("Every asset is transferred to the owner, {owner}. Nothing is sold."));
        }
        Ok(PartialPlan { plan, skipped })
    }

    /// Plans a withdrawal of the EntryPoint deposit and the account's own ETH, unless both are zero.
    async fn plan_gas_withdrawal(&self, owner: Address) -> Result<Option<PlannedTransaction>> {
        let account = self.get_address();
        let entry_point = self.deployment.entry_point;
        let deposit = self.rpc.call_contract(entry_point, &IEntryPoint::balanceOfCall { account }).await?;
        let total_amount = Amount::from(deposit) + self.fetch_eth_balance(account).await?;
        if total_amount.is_zero() {
            return Ok(None);
        }
        let description = format!("withdraw the gas deposit, {}", format_ether(total_amount));
        let call = IBelayAccount::withdrawGasCall { amount: U256::MAX, to: owner };
        Ok(Some(self.build_account_call(description, &call).with_failure_allowed()))
    }

    /// Lists every token that the account may hold: those of the grant, of the chain's presets, of `mandate.toml` and
    /// of the journal's mandates, in that order. Unreadable sources are ignored.
    fn list_known_tokens(&self, description: &AccountDescription) -> Vec<Address> {
        let mut assets = Vec::new();
        for preset_name in NetworkPreset::NAMES {
            if let Ok(preset) = NetworkPreset::from_name(preset_name)
                && preset.network.chain_id == self.deployment.chain_id
            {
                assets.extend(preset.assets);
            }
        }
        if let Ok(draft) = self.read_draft_mandate() {
            assets.extend(draft.assets);
        }
        if let Some(journal) = self.open_journal()
            && let Ok(records) = journal.list_latest_records(RecordKind::Mandate, u64::MAX, MAX_MANDATE_RECORDS)
        {
            for stored in records {
                if let JournalEntry::Mandate(mandate) = stored.record.entry {
                    assets.extend(mandate.assets);
                }
            }
        }

        let granted_assets = description.grant.iter().flat_map(|grant| &grant.assets);
        let mut tokens: Vec<_> = granted_assets.map(|asset| asset.token).collect();
        for asset in assets {
            if !tokens.contains(&asset.token) {
                tokens.push(asset.token);
            }
        }
        tokens
    }
}
