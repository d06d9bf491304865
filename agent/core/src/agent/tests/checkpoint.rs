//! Loading of complete and damaged checkpoints.

use rust_decimal::dec;
use serde_json::{Value, json};

use super::harness::*;
use crate::{
    agent::{Agent, AgentState, RunMode},
    lifecycle::StateCause,
    proposal::{Side, StrategyAction},
    record::AlertKind,
};

/// Returns a harness with a stop, a trade, a pending approval and a pending operation.
fn build_populated_harness() -> Harness {
    let mut harness = Harness::new();
    harness.submit_action(StrategyAction { stop_loss: Some(dec!(1900)), ..build_action(Side::Buy, "500 USDC") });
    harness.mine_blocks(5);
    harness.submit_order(Side::Buy, "1500 USDC");
    harness.submit_order(Side::Buy, "100 USDC");
    harness
}

fn serialize_state(state: &AgentState) -> Value {
    serde_json::to_value(state).unwrap()
}

#[test]
fn rejects_checkpoint_with_any_missing_key() {
    let checkpoint = serialize_state(build_populated_harness().agent.agent_state());
    for pointer in ["", "/positions/0", "/waiting/0", "/operations/0", "/operations/0/order", "/ledger", "/trades/0"] {
        for key in checkpoint.pointer(pointer).unwrap().as_object().unwrap().keys() {
            let mut damaged = checkpoint.clone();
            damaged.pointer_mut(pointer).unwrap().as_object_mut().unwrap().remove(key);
            let error = serde_json::from_value::<AgentState>(damaged).expect_err(&format!("{pointer}/{key}"));
            assert_eq!(error.to_string(), format!("missing field `{key}`"));
        }
    }
}

#[test]
fn round_trips_checkpoint_beside_trial_key() {
    #[derive(serde::Serialize)]
    struct ShadowCheckpoint<'a> {
        #[serde(flatten)]
        state: &'a AgentState,
        trial: Value,
    }

    let harness = build_populated_harness();
    let state = harness.agent.agent_state();
    let text = serde_json::to_string(&ShadowCheckpoint { state, trial: json!({ "after_seq": 7 }) }).unwrap();
    let restored: AgentState = serde_json::from_str(&text).unwrap();
    assert_eq!(restored.operations().len(), 1);
    assert_eq!(serialize_state(&restored), serialize_state(state));
}

#[test]
fn requires_manual_intervention_for_contradictory_operation() {
    let contradictions = [
        json!({ "outcome": "denied" }),
        json!({ "outcome": "committed", "fill": null }),
        json!({ "id": null }),
        json!({ "hashes": [] }),
        json!({ "exposed": false, "doubt": "the response was lost" }),
    ];
    for fields in contradictions {
        let mut harness = build_populated_harness();
        let mut checkpoint = serialize_state(harness.agent.agent_state());
        checkpoint["operations"][0].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let state: AgentState = serde_json::from_value(checkpoint.clone()).unwrap();
        assert_eq!(serialize_state(&state), checkpoint, "{fields}");

        harness.agent = Agent::new(state, RunMode::Plan);
        harness.load_session();
        assert_eq!(harness.agent.agent_state().state_cause(), StateCause::ManualIntervention, "{fields}");
        assert_eq!(harness.count_alerts(AlertKind::ManualIntervention), 1, "{fields}");
    }
}
