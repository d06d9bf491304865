//! What the order tracker reports to the agent, which applies it to the journal and the other components.

use alloy_primitives::B256;

use super::{
    order::{FillExtent, OrderAsset, PlacedOrder},
    submission::OperationError,
};
use crate::{
    Amount, DecisionNumber, Symbol,
    proposal::{DecisionOutcome, Side},
    record::OutcomeUpdate,
};

/// A change that reconciliation with the chain found in one operation.
#[derive(Debug)]
pub(crate) enum OperationUpdate {
    /// A trade was included, or a reorg moved it to another transaction.
    Filled(Box<OrderFill>),
    /// A reorg removed the fill of this decision.
    FillReorged(DecisionNumber),
    /// A trade became pending, unknown or failed.
    OutcomeChanged(Box<OutcomeUpdate>),
    /// Follows the [`Self::OutcomeChanged`] of a protective exit from `asset`.
    ProtectiveExitFailed {
        asset: Symbol,
        failure_point: FailurePoint,
        error: OperationError,
    },
    RestrictionFailed(OperationError),
}

/// How far a failed operation progressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailurePoint {
    BeforeBroadcast,
    /// It was broadcast and never executed.
    InMempool,
    /// It was executed and paid gas.
    OnChain,
}

/// The fill of a placed order.
#[derive(Debug)]
pub(crate) struct OrderFill {
    pub order: PlacedOrder,
    pub grant_number: u32,
    pub side: Side,
    pub is_protective: bool,
    pub amount_in: Amount,
    pub amount_out: Amount,
    /// The value of `amount_in`, in base units.
    pub value: Amount,
    pub extent: FillExtent,
    pub block: u64,
    pub transaction: B256,
    /// In wei.
    pub gas_cost: Option<Amount>,
    /// The purchase is already in its position's average cost, from an estimate or from a fill before a reorg.
    pub is_cost_recorded: bool,
    /// It replaces an outcome that was recorded as settled.
    pub is_correction: bool,
}

impl OrderFill {
    /// Returns the asset whose position the fill opens or reduces.
    pub fn get_position_asset(&self) -> OrderAsset {
        match self.side {
            Side::Buy => self.order.asset_out,
            Side::Sell => self.order.asset_in,
        }
    }
}

/// A purchase, for the average cost of its position.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PurchaseLot {
    pub asset: Symbol,
    /// In base units.
    pub cost: Amount,
    /// In units of `asset`.
    pub quantity: Amount,
}

/// Returns an update that is not a correction and has no fill or gas cost.
pub(crate) fn build_outcome_update(
    decision: DecisionNumber,
    outcome: DecisionOutcome,
    detail: String,
) -> OutcomeUpdate {
    OutcomeUpdate { decision, outcome, detail, is_correction: false, fill: None, gas_cost: None }
}
