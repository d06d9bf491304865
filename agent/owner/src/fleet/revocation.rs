//! Revokes the sessions of several strategies with one signer.

use std::collections::BTreeMap;

use alloy::primitives::{B256, U256};
use belay_chain::{RpcProvider, TransactionSigner};
use belay_core::local;
use belay_runtime::fleet::run_for_each_member;
use belay_strategy::FleetMember;
use eyre::{Result, ensure};
use futures::future::join_all;
use serde::Serialize;

use crate::{
    account::AccountClient,
    plan::{PlannedTransaction, TransactionPlan},
};

/// The revocation plan of each member of a fleet.
pub struct RevocationBatch {
    entries: Vec<BatchEntry>,
}

/// The result of revoking one member's session.
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct RevocationResult {
    /// The transaction's hash, or `None` if there was no session to revoke.
    pub hash: Option<B256>,
}

/// A member with its revocation, or with the error that prevented planning it.
struct BatchEntry {
    member: FleetMember,
    revocation: Result<PlannedRevocation>,
}

struct PlannedRevocation {
    rpc: RpcProvider,
    plan: TransactionPlan,
}

struct SubmittedRevocation {
    rpc: RpcProvider,
    hash: B256,
}

impl RevocationBatch {
    /// Plans the revocations of `members` concurrently. An error affects only its own member.
    pub async fn from_members(members: &[FleetMember]) -> Self {
        let revocations = run_for_each_member(members, async |member| {
            let client = AccountClient::from_member(&member)?;
            let plan = client.plan_revocation().await?;
            Ok(PlannedRevocation { rpc: client.rpc, plan })
        })
        .await;
        let entries =
            members.iter().cloned().zip(revocations).map(|(member, revocation)| BatchEntry { member, revocation });
        Self { entries: entries.collect() }
    }

    /// Merges the members' plans into one, with a note for each member that could not be planned.
    ///
    /// Its chain is a public one if any transaction's is, so that the devnet key is never selected to sign it.
    pub fn merge_plans(&self) -> TransactionPlan {
        let mut merged_plan = TransactionPlan::default();
        if let Some(first_plan) = self.iter_nonempty_plans().next() {
            let public_plan = self.iter_nonempty_plans().find(|plan| plan.chain_id != local::CHAIN_ID);
            merged_plan.chain_id = public_plan.unwrap_or(first_plan).chain_id;
            merged_plan.senders = first_plan.senders.clone();
        }
        merged_plan.add_note(
            "These session keys stop working immediately. All assets stay in their accounts, with no stop-loss.",
        );
        for BatchEntry { member, revocation } in &self.entries {
            match revocation {
                Ok(PlannedRevocation { plan, .. }) => {
                    for transaction in &plan.transactions {
                        let description = format!("revoke the session of {} ({})", member.name, plan.account);
                        merged_plan.transactions.push(PlannedTransaction { description, ..transaction.clone() });
                    }
                }
                Err(error) => merged_plan.add_note(format_args!("Skipped {}: {error:#}", member.name)),
            }
        }
        merged_plan
    }

    /// Returns whether all transactions have the same chain and owner, so that one wallet can send them as a batch.
    pub fn is_single_batch(&self) -> bool {
        let mut plans = self.iter_nonempty_plans();
        let Some(first_plan) = plans.next() else { return true };
        plans.all(|plan| plan.chain_id == first_plan.chain_id && plan.senders.first() == first_plan.senders.first())
    }

    /// Returns whether every member's revocation was planned without an error.
    pub fn is_complete(&self) -> bool {
        self.entries.iter().all(|entry| entry.revocation.is_ok())
    }

    /// Sends the revocations and returns one result for each member, in order. Without `signer`, it sends nothing.
    ///
    /// All are submitted before any receipt is awaited, so that a hundred are included within a block or two. One
    /// member's failure does not affect the others.
    pub async fn send_transactions(self, signer: Option<&impl TransactionSigner>) -> Vec<Result<RevocationResult>> {
        let mut next_nonce_by_chain = BTreeMap::new();
        let mut submissions = Vec::new();
        for entry in self.entries {
            submissions.push(match (entry.revocation, signer) {
                (Ok(revocation), Some(signer)) => submit_revocation(revocation, signer, &mut next_nonce_by_chain).await,
                (Ok(_), None) => Ok(None),
                (Err(error), _) => Err(error),
            });
        }
        join_all(submissions.into_iter().map(wait_for_revocation)).await
    }

    fn iter_nonempty_plans(&self) -> impl Iterator<Item = &TransactionPlan> {
        let revocations = self.entries.iter().filter_map(|entry| entry.revocation.as_ref().ok());
        revocations.map(|revocation| &revocation.plan).filter(|plan| !plan.transactions.is_empty())
    }
}

/// Submits the transaction of `revocation`, if it has one, and advances its chain's entry in `next_nonce_by_chain`.
async fn submit_revocation(
    revocation: PlannedRevocation,
    signer: &impl TransactionSigner,
    next_nonce_by_chain: &mut BTreeMap<u64, u64>,
) -> Result<Option<SubmittedRevocation>> {
    let PlannedRevocation { rpc, plan } = revocation;
    let Some(PlannedTransaction { to, data, .. }) = plan.transactions.first() else { return Ok(None) };
    let sender = signer.address();
    let owner = plan.senders.first().copied().unwrap_or_default();
    ensure!(plan.senders.contains(&sender), "the signing key is {sender}, but the account's owner is {owner}");

    let next_nonce = next_nonce_by_chain.entry(plan.chain_id).or_default();
    let transaction = rpc.submit_transaction(signer, *to, U256::ZERO, data.clone(), *next_nonce).await?;
    *next_nonce = transaction.nonce + 1;
    Ok(Some(SubmittedRevocation { rpc, hash: transaction.hash }))
}

async fn wait_for_revocation(submission: Result<Option<SubmittedRevocation>>) -> Result<RevocationResult> {
    let Some(SubmittedRevocation { rpc, hash }) = submission? else { return Ok(RevocationResult { hash: None }) };
    rpc.wait_for_success(hash).await?;
    Ok(RevocationResult { hash: Some(hash) })
}
