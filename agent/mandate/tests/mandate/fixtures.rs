//! Mandate files and helpers that several test modules share.

use belay_core::mandate::Mandate;
use belay_mandate::parse_mandate;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// A mandate that has only the required keys.
pub const MINIMAL_MANDATE: &str = "version = 1\ncapital = 1000\n[network]\nname = 'local'\n[assets.WETH]\n";

/// A mandate that has every kind of section.
pub const FULL_MANDATE: &str = r#"version = 1
capital = "$1,000"
goal = "2k"
term = "30 days"
guardian = "0x1111111111111111111111111111111111111111"
[network]
name = "local"
[assets.WETH]
stop_loss = "10%"
[assets.vUSDC]
[assets.WBTC]
token = "0x2222222222222222222222222222222222222222"
feed = "0x3333333333333333333333333333333333333333"
decimals = 8
[planner]
kind = "model"
model = "one"
guidance = "Two\nlines, with \"quotes\" and a # sign"
mcp_identities = ["analyst"]
[baseline]
kind = "trend"
[reviewer]
model = "other"
provider = "Anthropic"
[research.fear]
kind = "json"
pointer = "/value"
"#;

/// A network file for a chain without a preset.
pub const CUSTOM_NETWORK: &str = r#"version = 1
[network]
name = "other"
chain_id = 10
block_time = "2s"
sequencer_feed = "none"
uniswap_factory = "0x1111111111111111111111111111111111111111"
native_feed = "0x2222222222222222222222222222222222222222"
[limits]
crash_fee = "1 gwei"
[guardrails]
max_fee = "0.1 gwei"
[assets.USDC]
token = "0x3333333333333333333333333333333333333333"
feed = "0x4444444444444444444444444444444444444444"
heartbeat = "24h"
[assets.WETH]
token = "0x5555555555555555555555555555555555555555"
feed = "0x2222222222222222222222222222222222222222"
"#;

pub fn parse_valid_mandate(text: &str) -> Mandate {
    parse_mandate(text).unwrap()
}

/// Returns `text` with `line` inserted as its second line.
pub fn insert_line(text: &str, line: &str) -> String {
    text.replacen('\n', &format!("\n{line}\n"), 1)
}

/// Parses [`MINIMAL_MANDATE`] with an additional top-level `line`.
pub fn parse_with_line(line: &str) -> Mandate {
    parse_valid_mandate(&insert_line(MINIMAL_MANDATE, line))
}

/// A copy of a value in which one number or address differs.
pub struct Mutation<T> {
    /// The JSON pointer to the changed leaf.
    pub pointer: String,
    pub value: T,
}

/// Lists one mutation for each number and address in the JSON form of `original`.
pub fn list_mutations<T: Serialize + DeserializeOwned>(original: &T) -> Vec<Mutation<T>> {
    let original = json!(original);
    let mut mutations = Vec::new();
    let mut pointers = vec![String::new()];
    while let Some(pointer) = pointers.pop() {
        let mut mutated = original.clone();
        let node = mutated.pointer_mut(&pointer).unwrap();
        match &*node {
            Value::Object(fields) => pointers.extend(fields.keys().map(|field| format!("{pointer}/{field}"))),
            Value::Array(items) => pointers.extend((0..items.len()).map(|index| format!("{pointer}/{index}"))),
            Value::Number(number) => *node = json!(number.as_u64().unwrap() + 1),
            Value::String(text) if text.starts_with("0x") => *node = json!(format!("0x{}", "9".repeat(text.len() - 2))),
            Value::String(text) if text.parse::<u128>().is_ok() => *node = json!(format!("{text}1")),
            _ => {}
        }
        if mutated != original {
            mutations.push(Mutation { pointer, value: serde_json::from_value(mutated).unwrap() });
        }
    }
    mutations
}
