//! The unsigned transactions of an owner action, and their outcomes once sent.

use std::fmt;

use alloy::{
    primitives::{Address, B256, Bytes},
    sol_types::SolCall,
};
use belay_chain::{RpcProvider, TransactionSigner};
use belay_core::{Amount, invalid_input, portfolio::Portfolio, text::sanitize_text};
use eyre::{Report, Result, bail};
use serde::Serialize;

use crate::loss_bound::LossBoundSummary;

/// The unsigned transactions of one owner action, with the information that the owner needs to confirm it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TransactionPlan {
    /// The chain on which the transactions must be sent.
    pub chain_id: u64,
    /// The strategy's account.
    pub account: Address,
    /// The addresses that may send the plan, starting with the owner. If it is empty, any address may.
    pub senders: Vec<Address>,
    /// Explanations and warnings for the owner, one line each.
    pub notes: Vec<String>,
    /// The current loss bound, if a session is live and the plan changes its bound.
    pub bound_before: Option<LossBoundSummary>,
    /// The loss bound after the plan, if the plan grants a session or changes a live session's bound.
    pub bound_after: Option<LossBoundSummary>,
    /// The transactions, in the order in which they must be included.
    pub transactions: Vec<PlannedTransaction>,
}

/// A plan that omits the transactions that are known to fail.
#[derive(Clone, Debug)]
pub struct PartialPlan {
    /// The transactions that are expected to succeed.
    pub plan: TransactionPlan,
    /// A failed outcome for each omitted transaction.
    pub skipped: Vec<TransactionOutcome>,
}

/// One unsigned transaction of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PlannedTransaction {
    /// The effect, as a one-line imperative phrase such as "withdraw 5 USDC".
    #[serde(rename = "purpose")]
    pub description: String,
    /// The recipient.
    pub to: Address,
    /// The ETH to send, in wei.
    pub value: Amount,
    /// The call data.
    pub data: Bytes,
    /// Whether the plan continues if this transaction fails.
    #[serde(rename = "separable")]
    pub allow_failure: bool,
}

/// The result of one transaction: either its hash or an error.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct TransactionOutcome {
    /// The transaction's [`PlannedTransaction::description`].
    #[serde(rename = "purpose")]
    pub description: String,
    /// The transaction's hash, if it succeeded.
    pub hash: Option<B256>,
    /// The reason, if it failed or was not sent.
    pub error: Option<String>,
}

impl TransactionPlan {
    /// Signs and sends each transaction after the previous one is included, and passes each outcome to `on_outcome`.
    ///
    /// Stops at the first failure of a transaction without [`PlannedTransaction::allow_failure`]. Sends nothing if
    /// `signer` is not a permitted sender.
    pub async fn send_transactions(
        &self,
        rpc: &RpcProvider,
        signer: &impl TransactionSigner,
        mut on_outcome: impl FnMut(&TransactionOutcome),
    ) -> Result<Vec<TransactionOutcome>> {
        let sender = signer.address();
        if let Some(owner) = self.senders.first()
            && !self.senders.contains(&sender)
        {
            bail!(invalid_input!(
                "the signing key is {sender}, but the account's owner is {owner}; use the owner's keystore, or pass \
                 --unsigned to print the transactions for the owner's wallet"
            ));
        }
        let mut outcomes = Vec::new();
        for transaction in &self.transactions {
            let PlannedTransaction { description, to, value, data, allow_failure } = transaction;
            let outcome = match rpc.send_transaction(signer, *to, (*value).into(), data.clone()).await {
                Ok(receipt) => TransactionOutcome::from_hash(description, receipt.transaction_hash),
                Err(error) if *allow_failure => {
                    TransactionOutcome::from_error(description, sanitize_text(&error.to_string()))
                }
                Err(error) => return Err(Report::new(error).wrap_err(format!("could not {description}"))),
            };
            on_outcome(&outcome);
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    /// Appends `note` as one sanitized line.
    pub(crate) fn add_note(&mut self, note: impl fmt::Display) {
        self.notes.push(sanitize_text(&note.to_string()));
    }

    /// Sets both loss bounds from the portfolios `before` and `after` the plan.
    pub(crate) fn set_loss_bounds(&mut self, before: &Portfolio, after: &Portfolio) {
        self.bound_before = Some(LossBoundSummary::from_portfolio(before));
        self.bound_after = Some(LossBoundSummary::from_portfolio(after));
    }
}

impl PlannedTransaction {
    /// Creates a transaction that sends `call` to the contract `to`, without ETH.
    pub fn from_call(description: impl Into<String>, to: Address, call: &impl SolCall) -> Self {
        Self { data: call.abi_encode().into(), ..Self::new_transfer(description, to, Amount::ZERO) }
    }

    /// Creates a transfer of `value` wei.
    pub fn new_transfer(description: impl Into<String>, to: Address, value: Amount) -> Self {
        Self { description: sanitize_text(&description.into()), to, value, data: Bytes::new(), allow_failure: false }
    }

    pub(crate) fn with_failure_allowed(self) -> Self {
        Self { allow_failure: true, ..self }
    }
}

impl TransactionOutcome {
    pub(crate) fn from_hash(description: impl Into<String>, hash: B256) -> Self {
        Self { description: description.into(), hash: Some(hash), error: None }
    }

    pub(crate) fn from_error(description: impl Into<String>, error: String) -> Self {
        Self { description: description.into(), hash: None, error: Some(error) }
    }
}

impl fmt::Display for TransactionPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = self.notes.clone();
        if let Some(bound) = &self.bound_after {
            lines.push(bound.to_string());
        }
        if let Some(bound) = &self.bound_before {
            lines.push(format!("Before this change, {}.", bound.format_summary()));
        }
        if !self.transactions.is_empty() {
            lines.push("Transactions:".into());
        }
        for (index, transaction) in self.transactions.iter().enumerate() {
            lines.push(format!("  {}. {}", index + 1, transaction.description));
        }
        formatter.write_str(&lines.join("\n"))
    }
}

impl fmt::Display for TransactionOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { description, hash, error } = self;
        match hash {
            Some(hash) => write!(formatter, "Done: {description} ({hash})"),
            None => write!(formatter, "Could not {description}: {}", error.as_deref().unwrap_or_default()),
        }
    }
}
