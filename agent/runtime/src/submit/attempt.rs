//! The record of a submission attempt, which determines the fees and the first route of the next attempt.

use alloy::primitives::{Bytes, U256};
use belay_chain::{GasFees, PendingFees, SubmissionStatus};

use super::route::SubmissionRoute;

/// The two nonces at which an attempt can compete with another.
#[derive(Clone, Copy, Debug)]
pub(super) struct SubmissionNonces {
    /// The account's nonce in the EntryPoint.
    pub operation: U256,
    /// The transaction nonce of the relay key.
    pub relay: u64,
}

/// A signed operation that a later one may have to replace.
#[derive(Clone, Debug)]
pub(super) struct SubmissionAttempt {
    pub call_data: Bytes,
    pub nonces: SubmissionNonces,
    pub fee_bid: GasFees,
    /// The route to try first, for this operation or for a replacement at the same operation nonce.
    pub next_route: SubmissionRoute,
    /// Whether a relay transaction, of this attempt or an earlier one, may be pending at `nonces.relay`.
    pub has_relay_transaction: bool,
    /// Whether a route rejected `fee_bid` as too low, and no route accepted it.
    pub is_underpriced: bool,
}

/// How a new operation competes with the previous attempt.
pub(super) struct AttemptConflict {
    /// The fees that the new operation must exceed.
    pub pending_fees: PendingFees,
    /// The earliest route for the new operation. `None` if only the relay nonce is shared.
    pub min_route: Option<SubmissionRoute>,
    /// Whether a relay transaction may be pending at the new operation's relay nonce.
    pub has_relay_transaction: bool,
}

impl SubmissionAttempt {
    /// Returns the conflict of this attempt with a new operation, or `None` if they compete for neither nonce.
    pub fn find_conflict(&self, nonces: SubmissionNonces, call_data: &Bytes) -> Option<AttemptConflict> {
        let has_same_nonce = self.nonces.operation == nonces.operation;
        let has_relay_transaction = self.has_relay_transaction && self.nonces.relay == nonces.relay;
        if !has_same_nonce && !has_relay_transaction {
            return None;
        }
        let pending_fees = if self.is_underpriced {
            PendingFees::Underpriced(self.fee_bid)
        } else if has_same_nonce && self.call_data == *call_data {
            PendingFees::SameCall(self.fee_bid)
        } else {
            PendingFees::OtherCall(self.fee_bid)
        };
        let min_route = has_same_nonce.then_some(self.next_route);
        Some(AttemptConflict { pending_fees, min_route, has_relay_transaction })
    }

    /// Records the `status` that `route` returned for this attempt.
    pub fn record_status(&mut self, route: SubmissionRoute, status: &SubmissionStatus, bundler_count: usize) {
        // An underpriced relay transaction counts too, because it may have lost to a pending one at the same nonce.
        if route == SubmissionRoute::Relay && !matches!(status, SubmissionStatus::Rejected(_)) {
            self.has_relay_transaction = true;
        }
        match status {
            SubmissionStatus::Accepted => {
                // A resend would mean that this route accepted the operation and failed to include it.
                self.next_route = route.get_next_route(bundler_count);
                self.is_underpriced = false;
            }
            SubmissionStatus::Underpriced(_) => self.is_underpriced = true,
            SubmissionStatus::Rejected(_) | SubmissionStatus::Unknown(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    const CALL_DATA: Bytes = Bytes::from_static(b"buy");
    const BUNDLER_COUNT: usize = 1;

    fn build_nonces(operation_nonce: u64, relay_nonce: u64) -> SubmissionNonces {
        SubmissionNonces { operation: U256::from(operation_nonce), relay: relay_nonce }
    }

    /// Builds an attempt at operation nonce 5 and relay nonce 9, for which `route` returned `status`.
    fn build_attempt(route: SubmissionRoute, status: SubmissionStatus) -> SubmissionAttempt {
        let mut attempt = SubmissionAttempt {
            call_data: CALL_DATA,
            nonces: build_nonces(5, 9),
            fee_bid: GasFees::default(),
            next_route: route,
            has_relay_transaction: false,
            is_underpriced: false,
        };
        attempt.record_status(route, &status, BUNDLER_COUNT);
        attempt
    }

    #[test]
    fn skips_accepting_route_for_same_operation_nonce() {
        let attempt = build_attempt(SubmissionRoute::Bundler(0), SubmissionStatus::Accepted);
        let resend = attempt.find_conflict(build_nonces(5, 9), &CALL_DATA).unwrap();
        assert_matches!(resend.pending_fees, PendingFees::SameCall(_));
        assert_eq!(resend.min_route, Some(SubmissionRoute::Relay));

        let replacement = attempt.find_conflict(build_nonces(5, 9), &Bytes::from_static(b"sell")).unwrap();
        assert_matches!(replacement.pending_fees, PendingFees::OtherCall(_));
        assert!(attempt.find_conflict(build_nonces(6, 9), &CALL_DATA).is_none());
    }

    #[test]
    fn detects_conflict_at_relay_nonce_unless_relay_transaction_was_rejected() {
        let attempt = build_attempt(SubmissionRoute::Relay, SubmissionStatus::Unknown("timeout".into()));
        let conflict = attempt.find_conflict(build_nonces(6, 9), &CALL_DATA).unwrap();
        assert_matches!(conflict.pending_fees, PendingFees::OtherCall(_));
        assert_eq!(conflict.min_route, None);
        assert!(conflict.has_relay_transaction);
        assert!(attempt.find_conflict(build_nonces(6, 10), &CALL_DATA).is_none());

        let rejected = build_attempt(SubmissionRoute::Relay, SubmissionStatus::Rejected("invalid".into()));
        assert!(rejected.find_conflict(build_nonces(6, 9), &CALL_DATA).is_none());
    }

    #[test]
    fn reports_underpriced_fees_until_route_accepts() {
        let mut attempt = build_attempt(SubmissionRoute::Bundler(0), SubmissionStatus::Underpriced("low fee".into()));
        let conflict = attempt.find_conflict(build_nonces(5, 9), &CALL_DATA).unwrap();
        assert_matches!(conflict.pending_fees, PendingFees::Underpriced(_));

        attempt.record_status(SubmissionRoute::Relay, &SubmissionStatus::Accepted, BUNDLER_COUNT);
        let conflict = attempt.find_conflict(build_nonces(5, 9), &CALL_DATA).unwrap();
        assert_matches!(conflict.pending_fees, PendingFees::SameCall(_));
    }
}
