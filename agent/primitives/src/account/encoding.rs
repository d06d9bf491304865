//! ABI encoding and decoding of a session key's calls.

use alloy_primitives::{Bytes, U256};
use alloy_sol_types::{SolCall, SolInterface};

use super::{
    abi::{self, IBelayAccount, IBelayAccount::IBelayAccountCalls, Tightening},
    call::{Approval, Restriction, SessionAction, SessionCall, Trade},
};
use crate::{ids::DecisionId, time::Timestamp};

impl SessionCall {
    /// Encodes the call as call data for the account. `decision` is ignored unless the action is a trade.
    pub fn encode(&self, decision: DecisionId) -> Bytes {
        match &self.action {
            SessionAction::Trade(trade) => self.encode_trade(trade, decision).into(),
            SessionAction::Restrict(restriction) => self.encode_restriction(*restriction).into(),
        }
    }

    /// Decodes `call_data` to a call and its decision id, which is zero for a restriction.
    ///
    /// Returns `None` unless `call_data` is exactly what [`Self::encode`] produces for the result.
    pub fn decode(call_data: &[u8]) -> Option<(Self, DecisionId)> {
        let (call, decision) = match IBelayAccountCalls::abi_decode(call_data).ok()? {
            IBelayAccountCalls::trade(call) => Self::from_abi_trade(&call.order, None),
            IBelayAccountCalls::tradeApproved(call) => Self::from_abi_trade(&call.order, Some(call.approval)),
            IBelayAccountCalls::tighten(call) => (Self::from_abi_restriction(&call)?, DecisionId::default()),
            _ => return None,
        };
        // The round trip rejects trailing bytes, and integers that saturated in the conversion.
        let is_canonical = *call.encode(decision) == *call_data;
        is_canonical.then_some((call, decision))
    }

    fn encode_trade(&self, trade: &Trade, decision: DecisionId) -> Vec<u8> {
        let order = abi::Trade {
            grant: U256::from(self.grant),
            deadline: U256::from(self.deadline.0),
            get: U256::from(trade.asset_out),
            give: U256::from(trade.asset_in),
            venue: U256::from(trade.venue_index),
            route: U256::from(trade.route),
            maxGive: trade.max_amount_in.into(),
            minGet: trade.min_amount_out.into(),
            count: U256::from(trade.trade_nonce),
            decision: decision.0,
        };
        let Some(approval) = &trade.approval else { return IBelayAccount::tradeCall { order }.abi_encode() };
        let approval = abi::Approval {
            maxAmountIn: approval.max_amount_in.into(),
            minAmountOut: approval.min_amount_out.into(),
            expiry: U256::from(approval.expiry.0),
            signature: approval.signature.clone(),
        };
        IBelayAccount::tradeApprovedCall { order, approval }.abi_encode()
    }

    fn encode_restriction(&self, restriction: Restriction) -> Vec<u8> {
        let (step, reason) = match restriction {
            Restriction::Halt(reason) => (Tightening::Halt, reason.into()),
            Restriction::RequireSignature => (Tightening::RequireSignature, abi::HaltReason::None),
            Restriction::Revoke => (Tightening::Revoke, abi::HaltReason::None),
        };
        let grant = U256::from(self.grant);
        let deadline = U256::from(self.deadline.0);
        IBelayAccount::tightenCall { grant, deadline, step, reason }.abi_encode()
    }

    fn from_abi_trade(order: &abi::Trade, approval: Option<abi::Approval>) -> (Self, DecisionId) {
        let trade = Trade {
            asset_in: order.give.saturating_to(),
            asset_out: order.get.saturating_to(),
            venue_index: order.venue.saturating_to(),
            route: order.route.saturating_to(),
            max_amount_in: order.maxGive.into(),
            min_amount_out: order.minGet.into(),
            trade_nonce: order.count.saturating_to(),
            approval: approval.map(|approval| Approval {
                max_amount_in: approval.maxAmountIn.into(),
                min_amount_out: approval.minAmountOut.into(),
                expiry: Timestamp(approval.expiry.saturating_to()),
                signature: approval.signature,
            }),
        };
        let call = Self {
            grant: order.grant.saturating_to(),
            deadline: Timestamp(order.deadline.saturating_to()),
            action: SessionAction::Trade(trade),
        };
        (call, DecisionId(order.decision))
    }

    fn from_abi_restriction(call: &IBelayAccount::tightenCall) -> Option<Self> {
        let restriction = match call.step {
            Tightening::Halt => Restriction::Halt(call.reason.to_halt_reason()?),
            Tightening::RequireSignature => Restriction::RequireSignature,
            Tightening::Revoke | Tightening::__Invalid => Restriction::Revoke,
        };
        Some(Self {
            grant: call.grant.saturating_to(),
            deadline: Timestamp(call.deadline.saturating_to()),
            action: SessionAction::Restrict(restriction),
        })
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::B256;

    use super::*;
    use crate::{account::halt::HaltReason, amounts::Amount};

    fn build_trade_call(approval: Option<Approval>) -> SessionCall {
        let trade = Trade {
            asset_in: 1,
            asset_out: 2,
            venue_index: 3,
            route: 500,
            max_amount_in: Amount(7),
            min_amount_out: Amount(8),
            trade_nonce: 9,
            approval,
        };
        SessionCall { grant: 4, deadline: Timestamp(5), action: SessionAction::Trade(trade) }
    }

    #[test]
    fn round_trips_trades() {
        let approval = Approval {
            max_amount_in: Amount(1),
            min_amount_out: Amount(2),
            expiry: Timestamp(3),
            signature: [4].into(),
        };
        let decision = DecisionId(B256::repeat_byte(6));
        for call in [build_trade_call(None), build_trade_call(Some(approval))] {
            assert_eq!(SessionCall::decode(&call.encode(decision)), Some((call, decision)));
        }
    }

    #[test]
    fn round_trips_restrictions() {
        let decision = DecisionId(B256::ZERO);
        for restriction in [Restriction::Halt(HaltReason::Probing), Restriction::RequireSignature, Restriction::Revoke]
        {
            let call = SessionCall { grant: 1, deadline: Timestamp(2), action: SessionAction::Restrict(restriction) };
            assert_eq!(SessionCall::decode(&call.encode(decision)), Some((call, decision)));
        }
    }

    #[test]
    fn rejects_owner_calls_and_non_canonical_call_data() {
        let canonical = build_trade_call(None).encode(DecisionId(B256::ZERO)).to_vec();
        let owner_call = IBelayAccount::resumeCall {}.abi_encode();
        let with_trailing_byte = [&canonical[..], &[0]].concat();
        let mut with_overflowing_grant = canonical;
        with_overflowing_grant[4] = 1;
        for call_data in [owner_call, with_trailing_byte, with_overflowing_grant, Vec::new()] {
            assert_eq!(SessionCall::decode(&call_data), None);
        }
    }
}
