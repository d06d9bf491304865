//! Benchmarks of time and memory. They are ignored as tests, and `scripts/bench` runs them.

mod commands;
mod latency;
mod memory;
mod timing;
