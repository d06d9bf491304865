//! The EIP-712 message that an approver signs.

use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use alloy_sol_types::{SolValue, eip712_domain};
use belay_primitives::account::Approval;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Amount, DecisionId, Timestamp};

const EIP712_PREFIX: [u8; 2] = [0x19, 0x01];
const EIP712_DOMAIN_NAME: &str = "Belay";
const EIP712_DOMAIN_VERSION: &str = "1";
/// Deployed accounts hash this exact string, so it must never change.
const EIP712_TYPE: &str = "TradeApproval(address give,uint256 mostGiven,address get,uint256 leastReceived,\
    address venue,uint256 expiry,uint256 grant,bytes32 decision)";

/// The values that an approval's signature covers.
///
/// They exclude the operation's nonce, its fees and the trade nonce, so an approval stays valid across retries and
/// while other trades execute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalMessage {
    /// The id of the account's chain.
    pub chain_id: u64,
    /// The address of the account, which verifies the signature.
    pub account: Address,
    /// The number of the grant under which the approval is valid.
    pub grant: u32,
    /// The decision that the approval is for.
    pub decision: DecisionId,
    /// The token to sell.
    #[serde(rename = "give")]
    pub token_in: Address,
    /// The token to buy.
    #[serde(rename = "get")]
    pub token_out: Address,
    /// The address of the venue contract.
    pub venue: Address,
    /// The maximum input, in units of `token_in`.
    #[serde(rename = "most_given")]
    pub max_amount_in: Amount,
    /// The minimum output, in units of `token_out`.
    #[serde(rename = "least_received")]
    pub min_amount_out: Amount,
    /// The last block timestamp at which the approval is valid.
    pub expiry: Timestamp,
}

impl ApprovalMessage {
    /// Computes the EIP-712 digest that the approver signs.
    pub fn compute_digest(&self) -> B256 {
        let domain = eip712_domain! {
            name: EIP712_DOMAIN_NAME,
            version: EIP712_DOMAIN_VERSION,
            chain_id: self.chain_id,
            verifying_contract: self.account,
        };
        keccak256((EIP712_PREFIX, domain.separator(), self.compute_struct_hash()).abi_encode_packed())
    }

    /// Computes EIP-712's `hashStruct`. The members are in the order of [`EIP712_TYPE`].
    fn compute_struct_hash(&self) -> B256 {
        let members = (
            keccak256(EIP712_TYPE),
            self.token_in,
            U256::from(self.max_amount_in.0),
            self.token_out,
            U256::from(self.min_amount_out.0),
            self.venue,
            U256::from(self.expiry.0),
            U256::from(self.grant),
            self.decision.0,
        );
        keccak256(members.abi_encode())
    }

    /// Converts to the JSON that `eth_signTypedData_v4`, a Safe and `cast wallet sign --data` take.
    pub fn to_typed_data(&self) -> Value {
        json!({
            "types": {
                "EIP712Domain": [
                    { "name": "name", "type": "string" },
                    { "name": "version", "type": "string" },
                    { "name": "chainId", "type": "uint256" },
                    { "name": "verifyingContract", "type": "address" },
                ],
                "TradeApproval": [
                    { "name": "give", "type": "address" },
                    { "name": "mostGiven", "type": "uint256" },
                    { "name": "get", "type": "address" },
                    { "name": "leastReceived", "type": "uint256" },
                    { "name": "venue", "type": "address" },
                    { "name": "expiry", "type": "uint256" },
                    { "name": "grant", "type": "uint256" },
                    { "name": "decision", "type": "bytes32" },
                ],
            },
            "primaryType": "TradeApproval",
            "domain": {
                "name": EIP712_DOMAIN_NAME,
                "version": EIP712_DOMAIN_VERSION,
                "chainId": self.chain_id,
                "verifyingContract": self.account,
            },
            "message": {
                "give": self.token_in,
                "mostGiven": self.max_amount_in,
                "get": self.token_out,
                "leastReceived": self.min_amount_out,
                "venue": self.venue,
                "expiry": self.expiry,
                "grant": self.grant,
                "decision": self.decision,
            },
        })
    }

    /// Combines the message's limits with the approver's `signature` of it.
    pub fn to_approval(&self, signature: Bytes) -> Approval {
        Approval {
            max_amount_in: self.max_amount_in,
            min_amount_out: self.min_amount_out,
            expiry: self.expiry,
            signature,
        }
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::b256;

    use super::*;

    const MESSAGE: ApprovalMessage = ApprovalMessage {
        chain_id: 8453,
        account: Address::repeat_byte(0x11),
        grant: 7,
        decision: DecisionId(B256::repeat_byte(0x22)),
        token_in: Address::repeat_byte(0x33),
        token_out: Address::repeat_byte(0x44),
        venue: Address::repeat_byte(0x55),
        max_amount_in: Amount(1_000_000_000),
        min_amount_out: Amount(400_000_000_000_000_000),
        expiry: Timestamp(1_800_000_000),
    };

    #[test]
    fn computes_digest_that_deployed_accounts_verify() {
        let expected = b256!("0x99adf703bfeb26f980dfec20c035bfb6a21a969f0f5e13c2ae12c5c324923313");
        assert_eq!(MESSAGE.compute_digest(), expected);
    }

    #[test]
    fn declares_hashed_type_in_typed_data() {
        let typed_data = MESSAGE.to_typed_data();
        let format_member =
            |member: &Value| format!("{} {}", member["type"].as_str().unwrap(), member["name"].as_str().unwrap());
        let members: Vec<_> =
            typed_data["types"]["TradeApproval"].as_array().unwrap().iter().map(format_member).collect();
        assert_eq!(format!("TradeApproval({})", members.join(",")), EIP712_TYPE);
    }
}
