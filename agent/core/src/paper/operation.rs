//! An operation that was signed on paper.

use alloy_primitives::B256;

use crate::{
    DecisionId, OperationId, Urgency,
    account::{SessionAction, SessionCall, Trade},
    quote::Order,
};

/// The contents of an [`AgentEffect::Sign`](crate::agent::AgentEffect::Sign), with the ids that the driver chose.
#[derive(Clone, Debug)]
pub struct PaperOperation {
    /// The agent's identifier for the operation.
    pub id: OperationId,
    /// The call to execute.
    pub call: SessionCall,
    /// An urgent operation executes even if the gas budget is spent.
    pub urgency: Urgency,
    /// The decision id that the trade's log carries.
    pub decision_id: DecisionId,
    /// A unique value that serves as both the user operation hash and the transaction hash.
    pub hash: B256,
}

impl PaperOperation {
    /// Returns the trade, or `None` for a restriction.
    pub fn as_trade(&self) -> Option<&Trade> {
        match &self.call.action {
            SessionAction::Trade(trade) => Some(trade),
            SessionAction::Restrict(_) => None,
        }
    }

    /// Returns the order that the driver must quote before execution, or `None` for a restriction.
    pub fn to_order(&self) -> Option<Order> {
        let &Trade { asset_in, asset_out, venue_index, max_amount_in, .. } = self.as_trade()?;
        Some(Order { asset_in, asset_out, venue_index, amount: max_amount_in, is_divisible: false })
    }
}
