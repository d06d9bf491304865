//! The order that an operation executes, and the proposal that it derives from.

use rust_decimal::Decimal;

use crate::{
    Amount, Bps, DecisionNumber, Symbol,
    account::Trade,
    proposal::{DecisionOutcome, OrderSize, Proposal},
    risk::ProposalOrigin,
};

/// A proposal that is kept after its decision, because it awaits an approval, a fill or further trades.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParentOrder {
    /// The decision that evaluated the proposal.
    pub decision: DecisionNumber,
    /// The source of the proposal.
    pub origin: ProposalOrigin,
    /// The proposal. After a partial fill, its size is the remainder.
    pub proposal: Proposal,
}

/// An asset of a placed order. It is not an index, because a later grant may list its assets differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderAsset {
    /// The asset's symbol.
    pub symbol: Symbol,
    /// The token's decimals.
    pub decimals: u8,
}

impl OrderAsset {
    /// Converts `amount` from base units to whole tokens.
    pub(crate) fn to_decimal(self, amount: Amount) -> Decimal {
        amount.to_decimal(self.decimals)
    }
}

/// An order that passed the risk checks and has an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacedOrder {
    /// The decision and its proposal.
    pub parent_order: ParentOrder,
    /// The asset that is sold.
    pub asset_in: OrderAsset,
    /// The asset that is bought.
    pub asset_out: OrderAsset,
    /// The value of the trade's `max_amount_in`, in base units.
    pub value: Amount,
    /// The whole order in units of `asset_in`. The trade may be a slice of it.
    pub requested_amount: Amount,
    /// A limit made the order smaller than the proposal's size.
    pub is_partial: bool,
}

/// How much of its order a trade filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FillExtent {
    Complete,
    Partial,
}

impl FillExtent {
    pub fn to_outcome(self) -> DecisionOutcome {
        match self {
            Self::Complete => DecisionOutcome::Committed,
            Self::Partial => DecisionOutcome::PartiallyFilled,
        }
    }
}

impl PlacedOrder {
    pub(super) fn classify_fill(&self, amount_in: Amount) -> FillExtent {
        if amount_in >= Trade::FULL_FILL_THRESHOLD.mul_floor(self.requested_amount) {
            FillExtent::Complete
        } else {
            FillExtent::Partial
        }
    }

    /// Returns the part of the proposal that remains after a fill of `amount_in`.
    pub(super) fn compute_remainder(&self, amount_in: Amount) -> Option<ParentOrder> {
        if !self.is_partial && self.classify_fill(amount_in) == FillExtent::Complete {
            return None;
        }
        let mut remainder = self.parent_order.clone();
        let action = remainder.proposal.action.as_mut()?;
        if !matches!(action.size, OrderSize::Target(_) | OrderSize::Share(Bps::ONE)) {
            let remaining_amount = self.asset_in.to_decimal(self.requested_amount.saturating_sub(amount_in));
            action.size = OrderSize::Amount(remaining_amount, self.asset_in.symbol);
        }
        Some(remainder)
    }
}
