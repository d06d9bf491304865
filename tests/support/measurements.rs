//! The report format of the benchmarks.

use std::{env, fs};

use rust_decimal::Decimal;
use serde_json::{Value, json};

/// Builds one row of a report.
pub fn build_measurement(name: &str, value: impl Into<Value>, unit: &str) -> Value {
    json!({ "name": name, "value": value.into(), "unit": unit, "peer": null, "peer_value": null })
}

/// Adds to `measurement` the value that `peer`, the subject of a comparison, reached.
pub fn with_peer_value(mut measurement: Value, peer: &str, peer_value: impl Into<Value>) -> Value {
    measurement["peer"] = peer.into();
    measurement["peer_value"] = peer_value.into();
    measurement
}

/// Converts `value` to a JSON number. A `Decimal` would serialise as a string.
pub fn to_json_number(value: Decimal) -> Value {
    value.to_string().parse().unwrap()
}

/// Writes `measurements` to the file that `scripts/bench` names in `BELAY_BENCH_REPORT`.
pub fn write_report(measurements: &[Value]) {
    let path = env::var("BELAY_BENCH_REPORT").expect("BELAY_BENCH_REPORT is unset: run benchmarks with scripts/bench");
    fs::write(path, json!(measurements).to_string()).unwrap();
}
