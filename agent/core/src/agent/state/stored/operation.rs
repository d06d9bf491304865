//! The stored form of operations and orders.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

use crate::{
    Amount, DecisionId, DecisionNumber, OperationId, Symbol, Timestamp,
    account::SessionCall,
    agent::state::{
        operation::{OperationState, SubmissionAttempts, TrackedOperation},
        order::{FillExtent, OrderAsset, ParentOrder, PlacedOrder},
        submission::{OperationError, Signatures, SubmissionState},
    },
    chain_log::ChainLog,
    proposal::{DecisionOutcome, Proposal},
    risk::ProposalOrigin,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StoredParentOrder {
    decision: DecisionNumber,
    origin: ProposalOrigin,
    proposal: Proposal,
}

impl From<ParentOrder> for StoredParentOrder {
    fn from(ParentOrder { decision, origin, proposal }: ParentOrder) -> Self {
        Self { decision, origin, proposal }
    }
}

impl From<StoredParentOrder> for ParentOrder {
    fn from(StoredParentOrder { decision, origin, proposal }: StoredParentOrder) -> Self {
        Self { decision, origin, proposal }
    }
}

/// `[symbol, decimals]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StoredOrderAsset(Symbol, u8);

impl From<OrderAsset> for StoredOrderAsset {
    fn from(OrderAsset { symbol, decimals }: OrderAsset) -> Self {
        Self(symbol, decimals)
    }
}

impl From<StoredOrderAsset> for OrderAsset {
    fn from(StoredOrderAsset(symbol, decimals): StoredOrderAsset) -> Self {
        Self { symbol, decimals }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredPlacedOrder {
    #[serde(rename = "job")]
    parent_order: StoredParentOrder,
    #[serde(rename = "give")]
    asset_in: StoredOrderAsset,
    #[serde(rename = "get")]
    asset_out: StoredOrderAsset,
    value: Amount,
    #[serde(rename = "wanted")]
    requested_amount: Amount,
    #[serde(rename = "falls_short")]
    is_partial: bool,
}

impl From<PlacedOrder> for StoredPlacedOrder {
    fn from(order: PlacedOrder) -> Self {
        Self {
            parent_order: order.parent_order.into(),
            asset_in: order.asset_in.into(),
            asset_out: order.asset_out.into(),
            value: order.value,
            requested_amount: order.requested_amount,
            is_partial: order.is_partial,
        }
    }
}

impl From<StoredPlacedOrder> for PlacedOrder {
    fn from(stored: StoredPlacedOrder) -> Self {
        Self {
            parent_order: stored.parent_order.into(),
            asset_in: stored.asset_in.into(),
            asset_out: stored.asset_out.into(),
            value: stored.value,
            requested_amount: stored.requested_amount,
            is_partial: stored.is_partial,
        }
    }
}

/// An operation as independent flags, which can express more combinations than [`TrackedOperation`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::agent::state) struct StoredOperation {
    #[serde(rename = "number")]
    pub id: OperationId,
    call: SessionCall,
    #[serde(deserialize_with = "Option::deserialize")]
    order: Option<StoredPlacedOrder>,
    outcome: DecisionOutcome,
    #[serde(rename = "id", deserialize_with = "Option::deserialize")]
    decision_id: Option<DecisionId>,
    hashes: Vec<B256>,
    #[serde(rename = "exposed")]
    is_broadcast: bool,
    #[serde(rename = "dropped", deserialize_with = "Option::deserialize")]
    drop_reason: Option<String>,
    #[serde(rename = "doubt", deserialize_with = "Option::deserialize")]
    unknown_reason: Option<String>,
    #[serde(rename = "reverted", deserialize_with = "Option::deserialize")]
    confirmed_revert: Option<String>,
    /// The latest fill, even if a reorg has removed it.
    #[serde(deserialize_with = "Option::deserialize")]
    fill: Option<Box<ChainLog>>,
    #[serde(rename = "costed")]
    is_cost_recorded: bool,
    #[serde(rename = "started")]
    started_at: Timestamp,
    #[serde(rename = "tried_at_block")]
    last_attempt_block: u64,
    #[serde(rename = "late_at_block", deserialize_with = "Option::deserialize")]
    expired_at_block: Option<u64>,
}

impl From<TrackedOperation> for StoredOperation {
    fn from(operation: TrackedOperation) -> Self {
        let outcome = operation.get_outcome();
        let submission = operation.submission;
        Self {
            id: operation.id,
            call: operation.call,
            order: operation.order.map(|order| (*order).into()),
            outcome,
            decision_id: submission.get_signatures().map(|signatures| signatures.decision_id),
            hashes: submission.get_hashes().to_vec(),
            is_broadcast: submission.is_broadcast(),
            drop_reason: operation.drop_reason.as_ref().map(ToString::to_string),
            unknown_reason: submission.get_unknown_reason().map(ToString::to_string),
            confirmed_revert: operation.confirmed_revert,
            fill: match operation.state {
                OperationState::Included { fill, .. } => Some(fill),
                _ => operation.reorged_fill,
            },
            is_cost_recorded: operation.is_cost_recorded,
            started_at: operation.started_at,
            last_attempt_block: operation.attempts.latest_block,
            expired_at_block: operation.expired_at_block,
        }
    }
}

impl StoredOperation {
    /// Returns `None` if the flags contradict each other.
    pub(super) fn to_tracked(&self) -> Option<TrackedOperation> {
        Some(TrackedOperation {
            id: self.id,
            call: self.call.clone(),
            order: self.order.clone().map(|order| Box::new(order.into())),
            state: self.to_operation_state()?,
            submission: self.to_submission_state()?,
            attempts: SubmissionAttempts { latest_block: self.last_attempt_block, ..SubmissionAttempts::default() },
            drop_reason: self.drop_reason.clone().map(|message| OperationError::Restored { message }),
            confirmed_revert: self.confirmed_revert.clone(),
            reorged_fill: if self.outcome.has_fill() { None } else { self.fill.clone() },
            is_cost_recorded: self.is_cost_recorded,
            started_at: self.started_at,
            expired_at_block: self.expired_at_block,
        })
    }

    fn to_operation_state(&self) -> Option<OperationState> {
        let to_included = |extent| Some(OperationState::Included { fill: self.fill.clone()?, extent });
        match self.outcome {
            DecisionOutcome::Pending => Some(OperationState::Pending),
            DecisionOutcome::Unknown => Some(OperationState::Unknown),
            DecisionOutcome::Committed => to_included(FillExtent::Complete),
            DecisionOutcome::PartiallyFilled => to_included(FillExtent::Partial),
            DecisionOutcome::Failed => Some(OperationState::Failed),
            // A decision with one of these outcomes has no operation.
            DecisionOutcome::NotSubmitted
            | DecisionOutcome::AwaitingApproval
            | DecisionOutcome::Denied
            | DecisionOutcome::Expired => None,
        }
    }

    fn to_submission_state(&self) -> Option<SubmissionState> {
        let Some(decision_id) = self.decision_id else {
            let is_unsigned = self.hashes.is_empty() && !self.is_broadcast && self.unknown_reason.is_none();
            return is_unsigned.then_some(SubmissionState::Unsigned);
        };
        if self.hashes.is_empty() {
            return None;
        }
        let signatures = Signatures { decision_id, hashes: self.hashes.clone() };
        match self.unknown_reason.clone() {
            None if self.is_broadcast => Some(SubmissionState::Submitted(signatures)),
            None => Some(SubmissionState::Signed(signatures)),
            Some(message) if self.is_broadcast => {
                Some(SubmissionState::Unknown { signatures, reason: OperationError::Restored { message } })
            }
            Some(_) => None,
        }
    }
}
