//! The state that the agent keeps across a restart, as one component for each concern.
//!
//! The agent changes a component only through its methods. Fields that are `pub(super)` are so for [`stored`], which
//! converts them to and from the checkpoint.

mod agent_state;
pub(super) mod alerts;
pub(super) mod approvals;
pub(super) mod controls;
pub(super) mod drawdown;
pub(super) mod event_cursor;
pub(super) mod history;
pub(super) mod operation;
pub(super) mod operation_updates;
pub(super) mod order;
pub(super) mod order_tracker;
pub(super) mod positions;
mod stored;
pub(super) mod submission;

pub use agent_state::AgentState;
pub(super) use agent_state::SessionIdentity;
