//! Tests of the planner crate against mock providers and mock research sources.

mod builder;
mod cache_keys;
mod mock;
mod model;
mod research;
mod support;
