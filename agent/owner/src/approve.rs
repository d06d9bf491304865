//! Builds, signs and verifies the approval of an escalated trade.

use std::fmt;

use alloy::{
    primitives::{Address, B256, Bytes, Signature},
    signers::Signer,
    sol,
    sol_types::SolCall,
};
use belay_chain::RpcError;
use belay_core::{
    DecisionNumber, Timestamp,
    account::ApprovalMessage,
    invalid_input,
    record::JournalEntry,
    request::{AgentRequest, SignedApproval},
    risk::RiskCheckResult,
    text::{format_timestamp, sanitize_text},
};
use belay_journal::{Journal, format_short_id};
use eyre::{Result, bail, ensure};

use crate::account::AccountClient;

sol! {
    function isValidSignature(bytes32 digest, bytes signature) returns (bytes4);
}

/// A decision that is waiting for approval. Its message does not change, so it can be signed on another machine.
#[derive(Clone, Debug)]
pub struct ApprovalRequest {
    /// The decision's number in the journal.
    pub decision_number: DecisionNumber,
    /// The address that must sign.
    pub approver: Address,
    /// The EIP-712 message to sign.
    pub message: ApprovalMessage,
    /// The trade's limits, such as "pay at most 2 USDC for at least 0.001 WETH".
    pub trade_summary: String,
    /// The proposal's stated reason.
    pub reason: String,
    /// The detail of the risk check that required the approval.
    pub escalation_reason: String,
    /// The time at which the agent stops waiting for the approval.
    pub expires_at: Timestamp,
}

impl ApprovalRequest {
    /// Signs the message's EIP-712 digest with `signer`.
    pub async fn sign_approval(&self, signer: &impl Signer) -> Result<Bytes> {
        Ok(signer.sign_hash(&self.message.compute_digest()).await?.as_bytes().into())
    }
}

impl AccountClient {
    /// Builds the request for the pending decision whose number or id is `decision_reference`.
    pub async fn build_approval_request(&self, decision_reference: &str) -> Result<ApprovalRequest> {
        let journal = Journal::open_read_only(&self.directory.get_journal_path())?;
        let number = journal.resolve_decision(decision_reference)?;
        let agent_state = self.load_agent_state()?;
        let pending_approvals = agent_state.pending_approvals();
        let Some(pending) = pending_approvals.iter().find(|pending| pending.parent_order.decision == number) else {
            bail!(invalid_input!("decision {number} is not waiting for approval; run `belay explain {number}`"));
        };
        let risk_result = find_result_with_trade(&journal, number)?;
        let Some(risk_result @ RiskCheckResult { trade: Some(trade), .. }) = &risk_result else {
            bail!("the journal has no trade for decision {number}; run `belay verify`");
        };
        let Some(decision_id) = journal.find_decision_id(number)? else {
            bail!("decision {number} has no id in the journal");
        };

        let portfolio = self.fetch_portfolio(&self.fetch_description().await?).await?;
        let grant = &portfolio.session.grant;
        ensure!(
            portfolio.is_session_live() && agent_state.is_session_recorded(grant),
            "decision {number} belongs to a session that has ended; propose it again"
        );
        ensure!(
            portfolio.get_timestamp() < pending.expires_at,
            "decision {number} expired at {}; propose it again",
            format_timestamp(pending.expires_at)
        );
        Ok(ApprovalRequest {
            decision_number: number,
            approver: grant.approver,
            message: ApprovalMessage {
                chain_id: self.deployment.chain_id,
                account: self.get_address(),
                grant: grant.number,
                decision: decision_id,
                token_in: grant.assets[trade.asset_in].token,
                token_out: grant.assets[trade.asset_out].token,
                venue: grant.venues[trade.venue_index],
                max_amount_in: pending.max_amount_in,
                min_amount_out: pending.min_amount_out,
                expiry: pending.expires_at + portfolio.mandate().timeouts.order,
            },
            trade_summary: format!(
                "pay at most {} for at least {}",
                portfolio.format_amount(trade.asset_in, pending.max_amount_in),
                portfolio.format_amount(trade.asset_out, pending.min_amount_out)
            ),
            reason: sanitize_text(&pending.parent_order.proposal.reason),
            escalation_reason: risk_result
                .find_deciding_check()
                .map(|check| sanitize_text(&check.detail))
                .unwrap_or_default(),
            expires_at: pending.expires_at,
        })
    }

    /// Verifies `signature` as the account will, and returns the request that delivers it to the agent.
    ///
    /// Rejecting an invalid signature here keeps the decision pending.
    pub async fn verify_approval(&self, request: &ApprovalRequest, signature: Bytes) -> Result<AgentRequest> {
        let ApprovalRequest { decision_number, approver, ref message, .. } = *request;
        let digest = message.compute_digest();
        let signature = if let Some(ecdsa_signature) = parse_ecdsa_signature(&signature, digest, approver) {
            // Re-encoding converts a final byte of 0 or 1, which some wallets write, to the 27 or 28 that the account
            // requires.
            ecdsa_signature.as_bytes().into()
        } else if self.is_valid_contract_signature(&signature, digest, approver).await? {
            signature
        } else {
            bail!(invalid_input!(
                "this is not a signature of the approver {approver} for decision {decision_number}; sign the output of \
                 `belay approve {decision_number} --typed-data` with that address"
            ));
        };
        let signed_approval = SignedApproval { approver, approval: message.to_approval(signature) };
        Ok(AgentRequest::Approve { decision: decision_number, signed_approval })
    }

    /// Returns whether `approver` is an ERC-1271 contract that accepts `signature` for `digest`.
    async fn is_valid_contract_signature(&self, signature: &Bytes, digest: B256, approver: Address) -> Result<bool> {
        let call = isValidSignatureCall { digest, signature: signature.clone() };
        match self.rpc.call_contract(approver, &call).await {
            Ok(magic_value) => Ok(magic_value == isValidSignatureCall::SELECTOR),
            Err(RpcError::Reverted(_) | RpcError::MalformedResponse(_)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

/// Parses `bytes` as an ECDSA signature of `digest`. Returns `None` unless it recovers to `expected_signer`.
fn parse_ecdsa_signature(bytes: &[u8], digest: B256, expected_signer: Address) -> Option<Signature> {
    let signature = Signature::from_raw(bytes).ok()?;
    let signer = signature.recover_address_from_prehash(&digest).ok()?;
    (signer == expected_signer).then_some(signature)
}

/// Finds the latest risk result of decision `number` that contains a trade.
fn find_result_with_trade(journal: &Journal, number: DecisionNumber) -> Result<Option<RiskCheckResult>> {
    let records = journal.list_decision_records(number)?;
    Ok(records.into_iter().rev().find_map(|stored| match stored.record.entry {
        JournalEntry::Decision(decision) if decision.result.trade.is_some() => Some(decision.result),
        _ => None,
    }))
}

impl fmt::Display for ApprovalRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short_id = format_short_id(self.message.decision);
        writeln!(formatter, "Decision {} ({short_id}): {}", self.decision_number, self.trade_summary)?;
        writeln!(formatter, "  reason       {}", self.reason)?;
        writeln!(formatter, "  escalation   {}", self.escalation_reason)?;
        let expires_at = format_timestamp(self.expires_at);
        write!(formatter, "  expires      {expires_at}; the risk checks run again before the trade is sent")
    }
}
