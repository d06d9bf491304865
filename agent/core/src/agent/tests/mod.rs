//! Tests of the agent against a mock chain, on which each test decides what is included, dropped or reorged.

mod approvals;
mod checkpoint;
mod checks;
mod equity_limits;
mod fault_injection;
mod harness;
mod lending;
mod mock_chain;
mod operations;
mod owner;
mod protection;
mod states;
mod view;
