//! Round trips of the corpus, which holds every stored field and enum variant.
//!
//! Records and mandates are hashed, so they must keep their exact bytes, including key order and omitted fields.

use belay_core::{
    agent::AgentState,
    mandate::Mandate,
    paper::PaperAccount,
    record::JournalRecord,
    request::{AgentReply, AgentRequest},
};
use belay_runtime::metrics::AgentHealth;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{json::assert_json_contains, read_fixture, read_json_fixture};

/// Deserializes each line of the fixture `name` as `T`, and calls `compare(line, serialization, location)`.
fn round_trip_lines<T: Serialize + DeserializeOwned>(name: &str, compare: impl Fn(&str, &str, &str)) {
    let text = read_fixture(name);
    assert!(!text.is_empty(), "fixture {name} is empty");
    for (index, line) in text.lines().enumerate() {
        let location = format!("{name}:{}", index + 1);
        let value: T = serde_json::from_str(line).unwrap_or_else(|error| panic!("{location}: {error}"));
        compare(line, &serde_json::to_string(&value).unwrap(), &location);
    }
}

fn assert_same_bytes(expected: &str, actual: &str, location: &str) {
    assert_eq!(actual, expected, "{location}");
}

/// For formats that are not hashed, in which keys may move and new keys may appear.
fn assert_same_values(expected: &str, actual: &str, location: &str) {
    let parse_json = |text| serde_json::from_str::<Value>(text).unwrap();
    assert_json_contains(&parse_json(expected), &parse_json(actual), location);
}

#[test]
fn preserves_record_bytes() {
    round_trip_lines::<JournalRecord>("corpus/records.jsonl", assert_same_bytes);
}

#[test]
fn preserves_mandate_bytes_and_hashes() {
    round_trip_lines::<Mandate>("corpus/mandates.jsonl", assert_same_bytes);
    let text = read_fixture("corpus/mandates.jsonl");
    let hashes: Vec<_> =
        text.lines().map(|line| serde_json::from_str::<Mandate>(line).unwrap().compute_hash()).collect();
    assert_eq!(json!(hashes), read_json_fixture("corpus/mandate-hashes.json"));
}

#[test]
fn preserves_inbox_request_and_reply_bytes() {
    round_trip_lines::<AgentRequest>("corpus/requests.jsonl", assert_same_bytes);
    round_trip_lines::<AgentReply>("corpus/replies.jsonl", assert_same_bytes);
}

#[test]
fn preserves_checkpoint_values() {
    round_trip_lines::<AgentState>("corpus/checkpoints.jsonl", assert_same_values);
}

#[test]
fn preserves_paper_account_values() {
    round_trip_lines::<PaperAccount>("corpus/paper-accounts.jsonl", assert_same_values);
}

#[test]
fn preserves_health_file_values() {
    round_trip_lines::<AgentHealth>("corpus/health.jsonl", assert_same_values);
    round_trip_lines::<AgentHealth>("strategy/health.json", assert_same_values);
}
