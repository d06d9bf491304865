//! The stored form of `health.json`. The `/health` endpoint and the console serve the same form.

use std::collections::BTreeMap;

use belay_core::{Timestamp, stored_enum, stored_struct};

use super::health::{AgentHealth, PipelineStage, StageHealth};

stored_struct!(AgentHealth {
    "version" => version: u32,
    "ok" => is_ok: bool,
    "running" => is_running: bool,
    "fault" => error: Option<String>,
    "block" => last_block: Option<u64>,
    "stages" => stages: BTreeMap<PipelineStage, StageHealth>,
});

stored_struct!(StageHealth {
    "at" => finished_at: Timestamp,
    "microseconds" => duration_micros: u64,
    "error" => error: Option<String>,
});

stored_enum!(PipelineStage {
    "observe" => Observe,
    "research" => Research,
    "plan" => Plan,
    "quote" => Quote,
    "validate" => Validate,
    "review" => Review,
    "journal" => Journal,
    "sign" => Sign,
    "submit" => Submit,
    "alert" => Alert,
});
