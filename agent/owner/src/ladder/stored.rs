//! The stored form of `hard-days.json`.

use alloy::primitives::B256;
use belay_core::{ladder::StressScenarioResult, stored_struct};

use super::stress_scenarios::StressResultsFile;

stored_struct!(StressResultsFile {
    "version" => version: u32,
    "mandate_hash" => mandate_hash: B256,
    "days" => results: Vec<StressScenarioResult>,
});
