//! Transfers capital between two strategies of one owner.

use belay_chain::RpcProvider;
use belay_core::{
    account::BASE_ASSET,
    invalid_input,
    record::{JournalEntry, JournalRecord},
};
use belay_mandate::parse_amount;
use belay_runtime::{AgentClient, project_state};
use belay_strategy::{FleetMember, Strategy};
use eyre::{Result, bail};

use crate::{
    account::AccountClient,
    plan::{PlannedTransaction, TransactionPlan},
};

/// A withdrawal from one strategy followed by a deposit into another.
///
/// The funds pass through the owner's address, so the owner holds them if the plan fails partway.
pub struct CapitalTransfer {
    /// The transactions of the withdrawal, then those of the deposit.
    pub plan: TransactionPlan,
    /// The client for the chain of both strategies.
    pub rpc: RpcProvider,
    source: FleetMember,
    destination: FleetMember,
    journal_entry: JournalEntry,
}

impl CapitalTransfer {
    /// Plans a transfer of `amount` of the base asset. Both strategies must have the same chain, base asset and owner.
    pub async fn plan_transfer(source: &FleetMember, destination: &FleetMember, amount: &str) -> Result<Self> {
        let source_client = AccountClient::from_member(source)?;
        let destination_client = AccountClient::from_member(destination)?;
        let source_mandate = source_client.read_draft_mandate()?;
        let destination_mandate = destination_client.read_draft_mandate()?;
        let base_asset = &source_mandate.assets[BASE_ASSET];
        if source_mandate.network.chain_id != destination_mandate.network.chain_id
            || base_asset.token != destination_mandate.assets[BASE_ASSET].token
        {
            bail!(invalid_input!("capital can move only between strategies with the same chain and base asset"));
        }
        if source_client.get_address() == destination_client.get_address() {
            bail!(invalid_input!("both directories use the same account; pass another strategy's directory"));
        }

        let base_amount = parse_amount(&source_mandate, BASE_ASSET, amount)?;
        let withdrawal_plan = source_client.plan_withdrawal(amount, None).await?;
        let funding_plan = destination_client.plan_funding_with_incoming(base_amount, Some(amount), None).await?;
        if withdrawal_plan.senders != funding_plan.senders {
            bail!(invalid_input!("the strategies have different owners; run `belay withdraw`, then `belay fund`"));
        }
        let mut plan = TransactionPlan {
            chain_id: withdrawal_plan.chain_id,
            account: withdrawal_plan.account,
            senders: withdrawal_plan.senders.clone(),
            ..TransactionPlan::default()
        };
        append_member_plan(&mut plan, source, withdrawal_plan);
        append_member_plan(&mut plan, destination, funding_plan);

        let journal_entry = JournalEntry::CapitalTransferred {
            from: source_client.get_address(),
            to: destination_client.get_address(),
            amount: base_amount.to_decimal(base_asset.decimals).normalize(),
            asset: base_asset.symbol,
        };
        Ok(Self {
            plan,
            rpc: source_client.rpc,
            source: source.clone(),
            destination: destination.clone(),
            journal_entry,
        })
    }

    /// Appends a record that links the withdrawal to the deposit to both journals. Call it after the plan is included.
    pub async fn record_in_journals(&self) -> Result<()> {
        for member in [&self.source, &self.destination] {
            let strategy = Strategy::open_directory(&member.directory, member.load_settings()?)?;
            AgentClient::new(&strategy).sync_journal().await?;
            let agent = project_state(&strategy).await?;
            let record = JournalRecord {
                time: agent.agent_state().time(),
                state: agent.get_strategy_state(),
                entry: self.journal_entry.clone(),
            };
            strategy.lock_journal().append_records(&[record])?;
        }
        Ok(())
    }
}

/// Appends the transactions, notes and loss bounds of `member_plan` to `plan`, labelled with the name of `member`.
fn append_member_plan(plan: &mut TransactionPlan, member: &FleetMember, mut member_plan: TransactionPlan) {
    // The transactions are removed first, so that the text of `member_plan` does not list them again.
    for transaction in member_plan.transactions.drain(..) {
        let description = format!("{} ({})", transaction.description, member.name);
        plan.transactions.push(PlannedTransaction { description, ..transaction });
    }
    plan.notes.push(format!("{}:", member.name));
    plan.notes.extend(member_plan.to_string().lines().map(|line| format!("  {line}")));
}
