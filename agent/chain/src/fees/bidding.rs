//! Fee bids for user operations. The gas budget is charged the whole bid, used or not, so bids have little headroom.

use belay_core::Urgency;

use super::estimate::{FeeEstimate, GasFees};

/// How far the base fee may rise, in percent, before a bid is too low to be included.
const BASE_FEE_HEADROOM_PERCENT: u128 = 30;
const URGENT_BASE_FEE_HEADROOM_PERCENT: u128 = 100;
/// A pending bid of this multiple of the market bid is not delayed by its fees, so a resend does not raise it.
const SUFFICIENT_FEE_MULTIPLIER: u128 = 3;
/// A pending bid of this multiple of the market bid would have been mined, so outbidding it would only waste ETH.
const MAX_FEE_MULTIPLIER: u128 = 10;

/// The fees of an earlier submission that may be pending at the same nonce.
#[derive(Clone, Copy, Debug)]
pub enum PendingFees {
    /// This process submitted the same call with these fees.
    SameCall(GasFees),
    /// This process submitted a different call with these fees.
    OtherCall(GasFees),
    /// A node or bundler rejected these fees as too low, without stating a minimum.
    Underpriced(GasFees),
    /// A relay transaction from before a restart is pending, with unknown fees.
    Unknown,
}

/// Computes fees that suffice for the next blocks, meet `bundler_fees` and replace the `pending` submission.
pub(crate) fn compute_fee_bid(
    estimate: FeeEstimate,
    bundler_fees: GasFees,
    urgency: Urgency,
    pending: Option<PendingFees>,
) -> GasFees {
    let market_bid = match urgency {
        Urgency::Normal => estimate.to_fees_with_headroom(BASE_FEE_HEADROOM_PERCENT),
        Urgency::Urgent => FeeEstimate { priority_fee: estimate.priority_fee * 2, ..estimate }
            .to_fees_with_headroom(URGENT_BASE_FEE_HEADROOM_PERCENT),
    }
    .with_floor(bundler_fees);
    let replacement_bid = match pending {
        None => market_bid,
        Some(PendingFees::SameCall(previous)) if is_sufficient(previous, market_bid) => previous,
        // Nodes and bundlers accept a replacement only if both fees rise by at least 10%.
        Some(PendingFees::SameCall(previous) | PendingFees::OtherCall(previous)) => {
            previous.map_fees(|fee| fee + fee / 8 + 1)
        }
        Some(PendingFees::Underpriced(previous)) => previous.map_fees(|fee| fee * 2 + 1),
        Some(PendingFees::Unknown) => market_bid.map_fees(|fee| fee * 2),
    };
    market_bid.with_floor(replacement_bid).with_cap(market_bid.max_fee * MAX_FEE_MULTIPLIER)
}

fn is_sufficient(bid: GasFees, market_bid: GasFees) -> bool {
    bid.max_fee / SUFFICIENT_FEE_MULTIPLIER >= market_bid.max_fee
        && bid.priority_fee / SUFFICIENT_FEE_MULTIPLIER >= market_bid.priority_fee
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_test_bid(urgency: Urgency, pending: Option<PendingFees>) -> GasFees {
        compute_fee_bid(FeeEstimate { base_fee: 1_000, priority_fee: 10 }, GasFees::default(), urgency, pending)
    }

    #[test]
    fn raises_both_fees_over_ten_percent_on_replacement() {
        for previous in [
            GasFees { max_fee: 1, priority_fee: 0 },
            GasFees { max_fee: 1_310, priority_fee: 10 },
            GasFees { max_fee: 15_000, priority_fee: 5_000 },
        ] {
            let bid = compute_test_bid(Urgency::Urgent, Some(PendingFees::OtherCall(previous)));
            assert!(bid.max_fee * 10 > previous.max_fee * 11, "{previous:?} then {bid:?}");
            assert!(bid.priority_fee * 10 > previous.priority_fee * 11, "{previous:?} then {bid:?}");
        }
    }

    #[test]
    fn stops_raising_fees_when_resending_same_call() {
        let first_bid = compute_test_bid(Urgency::Normal, None);
        let mut bid = first_bid;
        for _ in 0..1_000 {
            bid = compute_test_bid(Urgency::Normal, Some(PendingFees::SameCall(bid)));
        }
        assert!(bid.max_fee > first_bid.max_fee && bid.max_fee < 4 * first_bid.max_fee, "{bid:?}");
    }

    #[test]
    fn caps_underpriced_retries_at_ten_times_market_bid() {
        let mut bid = GasFees::default();
        for _ in 0..200 {
            bid = compute_test_bid(Urgency::Urgent, Some(PendingFees::Underpriced(bid)));
        }
        assert_eq!(bid.max_fee, 10 * compute_test_bid(Urgency::Urgent, None).max_fee);
    }
}
