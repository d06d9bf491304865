//! The stored form of `grant.json`, whose keys the forge scripts read.

use alloy_primitives::Address;
use belay_primitives::account::{EquityThresholds, Grant};

use super::grant_file::GrantFile;
use crate::{Amount, stored_struct};

stored_struct!(GrantFile {
    "version" => version: u32,
    "chain_id" => chain_id: u64,
    "account" => account: Address,
    "relay" => relay: Address,
    "relay_gas" => relay_gas: Amount,
    "grant" => grant: Grant,
    "marks" => thresholds: EquityThresholds,
});
