//! A running agent under lost responses, crashes, reorgs and lagging nodes.
//!
//! `scenarios` has one scripted test for each failure mode. `injection` injects faults at seeded random points, with
//! the `injector`, and checks the result with the `audit`.

mod audit;
mod context;
mod injection;
mod injector;
mod plan;
mod scenarios;
