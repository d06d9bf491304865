//! Tracks the requests that commands and external agents have enqueued in the journal.

use std::{collections::BTreeMap, time::Duration};

use belay_core::{
    InboxId, Seconds,
    agent::RunMode,
    request::{AgentReply, AgentRequest},
};
use belay_journal::{InboxReply, InboxRequest};
use tokio::time::{self, Interval, MissedTickBehavior};

use crate::clock::read_wall_clock;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A proposal that has been queued for longer is rejected, because the market data behind it is out of date.
const MAX_PROPOSAL_AGE: Seconds = Seconds::MINUTE;

/// The id of a request that the runner creates itself. No enqueued request has it, so the reply is discarded.
pub(super) const INTERNAL_REQUEST_ID: InboxId = InboxId(0);

/// Assigns ids to enqueued requests, and maps the agent's replies back to their keys in the journal.
pub(super) struct RequestInbox {
    run_mode: RunMode,
    poll_interval: Interval,
    /// The journal key of each accepted request whose reply is not committed yet.
    pending_keys: BTreeMap<InboxId, String>,
    last_id: InboxId,
}

/// The required handling of an accepted request.
pub(super) enum InboxAction {
    /// Pass the request to the agent.
    Deliver { id: InboxId, request: Box<AgentRequest> },
    /// Commit this reply without involving the agent.
    Reply { id: InboxId, reply: AgentReply },
}

impl RequestInbox {
    pub fn new(run_mode: RunMode) -> Self {
        let mut poll_interval = time::interval(POLL_INTERVAL);
        poll_interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { run_mode, poll_interval, pending_keys: BTreeMap::new(), last_id: INTERNAL_REQUEST_ID }
    }

    /// Waits until the journal is due to be polled. Cancellation safe.
    pub async fn wait_for_poll(&mut self) {
        self.poll_interval.tick().await;
    }

    /// Assigns an id to `enqueued`. Returns `None` if it already has one, or if it is a proposal in
    /// [`RunMode::Record`], which stays queued for an agent that can execute it.
    pub fn accept_request(&mut self, enqueued: InboxRequest) -> Option<InboxAction> {
        let is_proposal = matches!(enqueued.request, AgentRequest::Propose { .. });
        let is_accepted = self.pending_keys.values().any(|key| *key == enqueued.id);
        if is_accepted || (is_proposal && self.run_mode == RunMode::Record) {
            return None;
        }
        self.last_id = self.last_id.next();
        let id = self.last_id;
        self.pending_keys.insert(id, enqueued.id);
        if is_proposal && read_wall_clock() > enqueued.posted_at + MAX_PROPOSAL_AGE {
            let reply = AgentReply::Rejected("the proposal expired in the queue because no agent was running".into());
            return Some(InboxAction::Reply { id, reply });
        }
        Some(InboxAction::Deliver { id, request: Box::new(enqueued.request) })
    }

    /// Returns `reply` with the journal key of request `id`, or `None` if that request is not pending.
    pub fn build_reply(&self, id: InboxId, reply: &AgentReply) -> Option<InboxReply> {
        Some(InboxReply { id: self.pending_keys.get(&id)?.clone(), reply: reply.clone() })
    }

    /// Stops tracking request `id`. Call it only after the reply is committed, or the request is accepted again.
    pub fn complete_request(&mut self, id: InboxId) {
        self.pending_keys.remove(&id);
    }
}
