//! Tests the compiled contracts against the Rust pre-check, their gas targets and their forge scripts.

mod differential;
mod gas;
mod scripts;
mod support;
