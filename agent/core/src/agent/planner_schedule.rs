//! When the planner runs next.

use std::sync::Arc;

use crate::{Seconds, mandate::PlannerConfig, portfolio::Portfolio, proposal::Proposal, snapshot::Snapshot};

// A rule planner is deterministic, so while the asset readings are unchanged it runs only after these delays.
const REPLAN_AFTER_HOLD_DELAY: Seconds = Seconds::from_minutes(15);
const REPLAN_AFTER_PROPOSAL_DELAY: Seconds = Seconds::MINUTE;

/// Limits the planner to one request at a time, at the mandate's cadence.
#[derive(Debug, Default)]
pub(super) struct PlannerSchedule {
    is_request_pending: bool,
    last_request_snapshot: Option<Arc<Snapshot>>,
    is_last_response_hold: bool,
}

impl PlannerSchedule {
    pub fn is_request_due(&self, portfolio: &Portfolio) -> bool {
        if self.is_request_pending {
            return false;
        }
        let Some(previous) = &self.last_request_snapshot else { return true };
        let planning = &portfolio.mandate().planning;
        let elapsed = portfolio.get_timestamp().saturating_duration_since(previous.block.time);
        if previous.block.number == portfolio.snapshot.block.number || elapsed < planning.cadence {
            return false;
        }
        let can_response_differ =
            matches!(planning.planner, PlannerConfig::Model(_)) || previous.assets != portfolio.snapshot.assets;
        let replan_delay =
            if self.is_last_response_hold { REPLAN_AFTER_HOLD_DELAY } else { REPLAN_AFTER_PROPOSAL_DELAY };
        can_response_differ || elapsed >= replan_delay
    }

    pub fn record_request(&mut self, snapshot: Arc<Snapshot>) {
        self.is_request_pending = true;
        self.last_request_snapshot = Some(snapshot);
    }

    pub fn record_response(&mut self, proposal: &Proposal) {
        self.is_request_pending = false;
        self.is_last_response_hold = proposal.action.is_none();
    }
}
