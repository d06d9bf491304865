//! Handles requests from operators and external agents, and the expiry of unanswered approvals.

use super::{
    Agent,
    messages::{AgentEffect, RunMode},
    request_error::RequestError,
    state::{approvals::PendingApproval, operation_updates::build_outcome_update},
};
use crate::{
    DecisionNumber, InboxId,
    proposal::{DecisionOutcome, Proposal},
    record::JournalEntry,
    request::{AgentCommand, AgentReply, AgentRequest, SignedApproval},
    risk::ProposalOrigin,
};

impl Agent {
    pub(super) fn handle_request(&mut self, id: InboxId, request: AgentRequest) {
        let result = match request {
            AgentRequest::Propose { identity, proposal } => match self.enqueue_proposal(id, identity, proposal) {
                // The reply follows with the decision.
                Ok(()) => return,
                Err(error) => Err(error),
            },
            AgentRequest::Approve { decision, signed_approval } => self.approve_decision(decision, signed_approval),
            AgentRequest::Deny { decision, note } => self.deny_decision(decision, note),
            AgentRequest::Command(command) => self.apply_command(command),
        };
        let reply = match result {
            Ok(()) => AgentReply::Done,
            Err(error) => AgentReply::Rejected(error.to_string()),
        };
        self.effects.push(AgentEffect::Reply { request: id, reply });
    }

    fn enqueue_proposal(
        &mut self,
        id: InboxId,
        identity: Option<String>,
        proposal: Proposal,
    ) -> Result<(), RequestError> {
        if self.portfolio.is_none() || self.run_mode == RunMode::Record {
            return Err(match &self.chain_outage {
                Some(outage) => RequestError::ChainUnavailable(outage.error.clone()),
                None => RequestError::NotReady,
            });
        }
        let origin = identity.map_or(ProposalOrigin::Operator, ProposalOrigin::ExternalAgent);
        self.proposals.enqueue_request(id, origin, proposal)
    }

    fn approve_decision(
        &mut self,
        decision: DecisionNumber,
        signed_approval: SignedApproval,
    ) -> Result<(), RequestError> {
        self.state.approvals.attach_signature(decision, &signed_approval)?;
        self.record_entry(JournalEntry::Approved { decision, signed_approval: Box::new(signed_approval) });
        Ok(())
    }

    fn deny_decision(&mut self, decision: DecisionNumber, note: String) -> Result<(), RequestError> {
        let denied =
            self.state.approvals.remove_request(decision).ok_or(RequestError::NotAwaitingApproval { decision })?;
        if denied.parent_order.origin != ProposalOrigin::Operator {
            self.state.positions.get_or_insert_position(denied.asset).deny_escalation_until(denied.expires_at);
        }
        self.state.decisions.set_outcome(decision, DecisionOutcome::Denied);
        self.record_entry(JournalEntry::Denied { decision, note });
        Ok(())
    }

    fn apply_command(&mut self, command: AgentCommand) -> Result<(), RequestError> {
        let is_granted = self.state.recorded_session.is_some_and(|session| session.grant_number > 0);
        match command {
            AgentCommand::Pause | AgentCommand::Settle | AgentCommand::Demote(_) if !is_granted => {
                return Err(RequestError::NoSession);
            }
            AgentCommand::Settle if self.portfolio().is_some_and(|portfolio| !portfolio.is_session_live()) => {
                return Err(RequestError::SessionEnded);
            }
            AgentCommand::Pause => self.state.controls.pause_trading(),
            AgentCommand::Settle => self.state.controls.request_settlement(),
            AgentCommand::Demote(level) => self.state.controls.demote_to(level),
            AgentCommand::Resume => {
                self.state.controls.resume_trading();
                self.state.trades.clear_oversize_orders();
            }
        }
        self.record_entry(JournalEntry::Command(command));
        // Restore a halt or a settlement whose condition still holds, before any proposal is evaluated.
        if let Some(portfolio) = self.portfolio.clone() {
            self.check_equity_thresholds(&portfolio);
        }
        Ok(())
    }

    /// Removes the pending approvals that satisfy `is_expired`, and records each as expired with `reason`.
    pub(super) fn expire_approvals(&mut self, is_expired: impl Fn(&PendingApproval) -> bool, reason: &str) {
        for decision in self.state.approvals.remove_expired(is_expired) {
            self.record_outcome(Box::new(build_outcome_update(decision, DecisionOutcome::Expired, reason.into())));
        }
    }
}
