//! Tests of the signer.

mod access;
mod client;
mod fixtures;
mod requests;
