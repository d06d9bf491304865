//! The protocol between the agent and its driver: events in, effects out.

use std::sync::Arc;

use alloy_primitives::{Address, B256};

use crate::{
    DecisionId, DecisionNumber, InboxId, OperationId, RequestId, Timestamp, Urgency,
    account::SessionCall,
    chain_log::ChainLog,
    failure::{ChainReadError, SubmissionError},
    proposal::{PlannerResponse, Proposal, ReviewResult},
    quote::{Order, QuoteResult},
    record::JournalRecord,
    request::{AgentReply, AgentRequest},
    session::Session,
    snapshot::Snapshot,
};

/// An input from the driver.
#[derive(Debug)]
pub enum AgentEvent {
    /// The session in effect. Send it before the first snapshot, and again when a new grant is included.
    SessionLoaded {
        /// The mandate and its grant.
        session: Arc<Session>,
        /// The address that is recorded as having granted the session.
        author: Address,
    },
    /// The chain was read at one block.
    ChainObserved {
        /// The account and the markets at that block.
        snapshot: Arc<Snapshot>,
        /// Every log from [`Agent::get_log_start_block`](super::Agent::get_log_start_block) to the snapshot's block, in
        /// order. Without them, only exits run.
        logs: Result<Vec<ChainLog>, ChainReadError>,
    },
    /// The chain could not be read, or the result is unusable.
    ChainUnavailable {
        /// The cause.
        error: ChainReadError,
        /// The driver's clock, which is used only for records and alerts.
        now: Timestamp,
    },
    /// A request from an operator or an external agent. It receives one [`AgentEffect::Reply`].
    Requested {
        /// The identifier that the reply carries.
        id: InboxId,
        /// The request.
        request: Box<AgentRequest>,
    },
    /// The response to [`AgentEffect::Plan`].
    Planned(PlannerResponse),
    /// The response to [`AgentEffect::Quote`].
    Quoted {
        /// The identifier from the effect.
        request_id: RequestId,
        /// The venue's quotes, or the failure.
        quote: QuoteResult,
    },
    /// The response to [`AgentEffect::Review`].
    Reviewed {
        /// The identifier from the effect.
        request_id: RequestId,
        /// The reviewer's verdict.
        review: ReviewResult,
    },
    /// The successful response to [`AgentEffect::Sign`].
    Signed {
        /// The operation that was signed.
        operation: OperationId,
        /// The decision id in the call data.
        decision: DecisionId,
        /// The user operation hash.
        hash: B256,
    },
    /// The response to [`AgentEffect::Send`], or the failure of [`AgentEffect::Sign`].
    Sent {
        /// The operation that was attempted.
        operation: OperationId,
        /// The result of the attempt.
        result: SubmissionResult,
    },
    /// The signer cannot open the key that the current grant names. Contains the signer's message.
    KeyMissing(String),
    /// The driver is about to stop, and will execute no effects but records.
    Stopping,
}

/// The result of one attempt to submit an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubmissionResult {
    /// A mempool accepted it.
    Accepted,
    /// It certainly reached no mempool. This is the only result of a failure to sign.
    Rejected(SubmissionError),
    /// It was sent without a definite response, and may still be included.
    Unknown(SubmissionError),
}

/// An instruction to the driver.
///
/// The driver makes all records and replies of one event durable, together with the agent's state, before it executes
/// the other effects. Every effect that requests a response must receive one, even if that is a failure.
#[derive(Debug)]
pub enum AgentEffect {
    /// Append the record to the journal.
    Record(JournalRecord),
    /// Reply to an [`AgentEvent::Requested`].
    Reply {
        /// The identifier from the event.
        request: InboxId,
        /// The reply.
        reply: AgentReply,
    },
    /// Run the planner on [`Agent::build_planner_view`](super::Agent::build_planner_view), and respond with
    /// [`AgentEvent::Planned`].
    Plan,
    /// Quote an order, and respond with [`AgentEvent::Quoted`].
    Quote {
        /// The identifier that the response carries.
        request_id: RequestId,
        /// The order to quote.
        order: Order,
    },
    /// Run the reviewer model, and respond with [`AgentEvent::Reviewed`].
    Review {
        /// The identifier that the response carries.
        request_id: RequestId,
        /// The proposal to review.
        proposal: Box<Proposal>,
    },
    /// Simulate and sign a call at the account's current nonce, outbidding any operation that is pending at that nonce.
    /// Respond with [`AgentEvent::Signed`], or with a rejection in [`AgentEvent::Sent`].
    Sign {
        /// The identifier that the response carries.
        operation: OperationId,
        /// The decision whose id the call data must contain. `None` for a restriction.
        decision: Option<DecisionNumber>,
        /// The call to sign.
        call: Box<SessionCall>,
        /// Urgent for a protective exit or a restriction.
        urgency: Urgency,
    },
    /// Send the operation that was just signed, and respond with [`AgentEvent::Sent`].
    Send {
        /// The operation to send.
        operation: OperationId,
    },
}

/// How much of the agent a driver runs. Each mode includes the previous ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunMode {
    /// Writes records and applies commands. Emits no effect that needs a response.
    Record,
    /// Also executes proposals and protective exits, for a command that runs while the agent is stopped.
    Execute,
    /// Also runs the planner.
    Plan,
}

/// Where the session key is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignerLocation {
    /// Only by this agent, so a trade that it did not sign means that the key is compromised.
    Local,
    /// By another installation. This directory, such as the owner's, has no session key, so such a trade is expected.
    External,
}

/// Whether the process that wrote a checkpoint is still running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessStatus {
    /// It is running and planning.
    Running,
    /// It has stopped, so a log outage in its checkpoint is out of date.
    Stopped,
}
