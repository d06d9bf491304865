//! Timing, and the units of the reports.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use rust_decimal::Decimal;
use serde_json::Value;

use crate::support::measurements::to_json_number;

/// Runs `operation` `run_count` times, and returns the median duration.
pub async fn measure_median_duration(run_count: usize, mut operation: impl AsyncFnMut()) -> Duration {
    let mut durations = Vec::new();
    for _ in 0..run_count {
        let started_at = Instant::now();
        operation().await;
        durations.push(started_at.elapsed());
    }
    durations.sort();
    durations[run_count / 2]
}

/// Runs `command`, asserts that it succeeds, and returns its stdout. It blocks, because polling would distort a
/// duration of a few milliseconds.
pub fn run_blocking_command(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn to_microseconds(duration: Duration) -> Value {
    to_rounded_quotient(duration.as_nanos(), 1_000)
}

pub fn to_milliseconds(duration: Duration) -> Value {
    to_rounded_quotient(duration.as_nanos(), 1_000_000)
}

pub fn to_megabytes(byte_count: u64) -> Value {
    to_rounded_quotient(byte_count.into(), 1_000_000)
}

/// Returns a JSON number with one decimal place.
fn to_rounded_quotient(dividend: u128, divisor: u128) -> Value {
    to_json_number((Decimal::from(dividend) / Decimal::from(divisor)).round_dp(1))
}
