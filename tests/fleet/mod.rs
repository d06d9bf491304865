//! Many strategies under one command, and what a running agent reports to monitors.

mod alerts;
mod arguments;
mod benchmark;
mod commands;
mod monitoring;
