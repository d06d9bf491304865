//! Exports a plan for an external wallet: a Safe, or a Ledger through Foundry's `cast`.

use std::collections::BTreeMap;

use alloy::primitives::{Address, keccak256};
use serde_json::{Value, json};

use crate::plan::{PlannedTransaction, TransactionPlan};

impl TransactionPlan {
    /// Converts to a batch file for the Safe Transaction Builder.
    pub fn to_safe_batch(&self) -> Value {
        let mut descriptions = Vec::new();
        let mut transactions = Vec::new();
        for PlannedTransaction { description, to, value, data, .. } in &self.transactions {
            descriptions.push(description.as_str());
            transactions.push(json!({ "to": to.to_string(), "value": value, "data": data }));
        }
        let mut batch = json!({
            "version": "1.0",
            "chainId": self.chain_id.to_string(),
            "createdAt": jiff::Timestamp::now().as_millisecond(),
            "meta": {
                "name": null,
                "description": self.to_string(),
                "createdFromSafeAddress": self.senders.first().map(Address::to_string),
            },
            "transactions": transactions,
        });
        // The Transaction Builder warns of tampering unless the checksum matches. It hashes the batch with a null name.
        batch["meta"]["checksum"] = json!(keccak256(serialize_for_checksum(&batch)));
        batch["meta"]["name"] = format!("Belay: {}", descriptions.join("; ")).into();
        batch
    }

    /// Converts to `cast send --ledger` shell commands, each preceded by a comment.
    ///
    /// The commands read the node's URL from `ETH_RPC_URL`, because it may contain an API key.
    pub fn to_cast_commands(&self) -> String {
        let chain_id = self.chain_id;
        let from_option = self.senders.first().map(|owner| format!(" --from {owner}")).unwrap_or_default();
        let mut lines = Vec::new();
        for PlannedTransaction { description, to, value, data, .. } in &self.transactions {
            // `description` is the only free text. It is sanitized, so no line break can end the comment.
            lines.push(format!("# {description}"));
            let data_argument = if data.is_empty() { String::new() } else { format!(" {data}") };
            lines.push(format!(
                "cast send --ledger{from_option} --chain {chain_id} --value {value} {to}{data_argument}"
            ));
        }
        lines.join("\n")
    }
}

/// Serializes `value` as the Transaction Builder does for its checksum. An object becomes the array of its sorted keys,
/// then each value followed by a comma.
fn serialize_for_checksum(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(serialize_for_checksum).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let sorted_fields: BTreeMap<_, _> = fields.iter().collect();
            let keys = json!(sorted_fields.keys().collect::<Vec<_>>());
            let values: String = sorted_fields.values().map(|value| serialize_for_checksum(value) + ",").collect();
            format!("{{{keys}{values}}}")
        }
        scalar => scalar.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use belay_core::Amount;

    use super::*;

    fn build_transfer_plan(description: &str) -> TransactionPlan {
        let transaction = PlannedTransaction::new_transfer(description, Address::ZERO, Amount(1));
        TransactionPlan { chain_id: 1, transactions: vec![transaction], ..TransactionPlan::default() }
    }

    #[test]
    fn hashes_every_safe_batch_field_except_name() {
        let batch = build_transfer_plan("pay").to_safe_batch();
        let expected_preimage = format!(
            r#"{{["chainId","createdAt","meta","transactions","version"]"1",{},{},[{{["data","to","value"]"0x","{}","1",}}],"1.0",}}"#,
            batch["createdAt"],
            r#"{["createdFromSafeAddress","description","name"]null,"Transactions:\n  1. pay",null,}"#,
            Address::ZERO
        );
        assert_eq!(batch["meta"]["checksum"], json!(keccak256(expected_preimage)));
    }

    #[test]
    fn removes_line_breaks_from_cast_comments() {
        let script = build_transfer_plan("withdraw 1 X\necho hello").to_cast_commands();
        let expected_command = format!("cast send --ledger --chain 1 --value 1 {}", Address::ZERO);
        assert_eq!(script.lines().collect::<Vec<_>>(), ["# withdraw 1 X echo hello", &expected_command]);
    }
}
