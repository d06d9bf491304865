use belay_core::{
    OperationId, Seconds,
    agent::{AgentEvent, SubmissionResult},
    failure::{PlannerError, PlannerErrorKind, SubmissionError, SubmissionStage},
};

use super::{
    health::{MAX_STAGE_AGE, PipelineStage},
    recorder::MetricsRecorder,
    registry::MetricsRegistry,
};

fn build_healthy_recorder() -> MetricsRecorder {
    let recorder = MetricsRecorder::default();
    recorder.record_start();
    recorder.record_block(1);
    recorder
}

/// Moves the last run of `stage` into the past, beyond [`MAX_STAGE_AGE`].
fn expire_stage(recorder: &MetricsRecorder, stage: PipelineStage) {
    recorder.lock_health().stages.get_mut(&stage).unwrap().finished_at -= MAX_STAGE_AGE + Seconds(1);
}

#[test]
fn counts_skipped_blocks_as_missed_and_ignores_repeated_block() {
    let registry = MetricsRegistry::new(["a"]);
    for block_number in [7, 8, 8, 12] {
        registry.recorders()[0].record_block(block_number);
    }
    let text = registry.encode_text().unwrap();
    assert!(text.contains("belay_blocks_observed_total{strategy=\"a\"} 3\n"), "{text}");
    assert!(text.contains("belay_blocks_missed_total{strategy=\"a\"} 3\n"), "{text}");
}

#[test]
fn requires_recent_observation_for_health() {
    let recorder = MetricsRecorder::default();
    recorder.record_start();
    assert!(!recorder.get_health().is_ok);
    recorder.record_block(1);
    assert!(recorder.get_health().is_ok);
    expire_stage(&recorder, PipelineStage::Observe);
    assert!(!recorder.get_health().is_ok);
}

#[test]
fn reports_planner_failure_without_affecting_health() {
    let recorder = build_healthy_recorder();
    let error = PlannerError::new(PlannerErrorKind::Provider, "connection refused");
    recorder.record_event(&AgentEvent::Planned(error.into()));
    let health = recorder.get_health();
    assert!(health.is_ok);
    assert!(health.stages[&PipelineStage::Plan].error.is_some());
}

#[test]
fn reports_unhealthy_until_signing_failure_expires() {
    let recorder = build_healthy_recorder();
    recorder.record_event(&AgentEvent::Sent {
        operation: OperationId(1),
        result: SubmissionResult::Rejected(SubmissionError::new(SubmissionStage::Sign, "no signer")),
    });
    let health = recorder.get_health();
    assert!(!health.is_ok);
    assert!(!health.stages.contains_key(&PipelineStage::Submit));
    expire_stage(&recorder, PipelineStage::Sign);
    assert!(recorder.get_health().is_ok);
}

#[test]
fn keeps_last_block_after_stop() {
    let recorder = build_healthy_recorder();
    recorder.record_stop(None);
    assert_eq!(recorder.get_health().last_block, Some(1));
}
