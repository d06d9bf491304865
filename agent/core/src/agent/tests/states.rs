//! The actions that each strategy state allows, and the transitions between states.

use std::assert_matches;

use rust_decimal::dec;
use strum::VariantArray;

use super::harness::*;
use crate::{
    Bps, Seconds, Timestamp,
    account::HaltReason,
    agent::{AgentEvent, RunMode},
    failure::ChainReadError,
    lifecycle::StrategyState,
    mandate::AutonomyLevel,
    proposal::{Side, Verdict},
    request::AgentCommand,
    risk::{CheckKind, ProposalOrigin},
};

/// Returns a harness in `state` that holds WETH with a 10% stop-loss.
fn build_harness_in_state(state: StrategyState) -> Harness {
    let mut harness = Harness::with_mandate(|mandate| mandate.assets[WETH].stop_loss = Some(Bps::from_percent(10)))
        .with_weth_position(dec!(3000));
    match state {
        StrategyState::Draft => harness.chain.snapshot.account.grant = 0,
        StrategyState::Authorised => harness.restart_agent(RunMode::Execute),
        StrategyState::Active => {}
        StrategyState::Paused => harness.send_command(AgentCommand::Pause),
        StrategyState::Restricted => harness.chain.snapshot.account.halt = Some(HaltReason::Requested),
        StrategyState::Settling => {
            // The price impact blocks the settlement sale, so the position remains for the test.
            harness.price_impact_bps = |_| 500;
            harness.send_command(AgentCommand::Settle);
        }
        StrategyState::Expired => harness.chain.snapshot.account.revoked = true,
    }
    harness.mine_empty_blocks(1);
    harness.price_impact_bps = |_| 5;
    assert_eq!(harness.agent.get_strategy_state(), state, "{}", harness.agent.format_state_reason());
    harness
}

fn assert_submits_only_in_states(expected_states: &[StrategyState], run_action: impl Fn(&mut Harness)) {
    for &state in StrategyState::VARIANTS {
        let mut harness = build_harness_in_state(state);
        run_action(&mut harness);
        assert_eq!(harness.mempool.is_some(), expected_states.contains(&state), "in {state}");
    }
}

#[test]
fn allows_new_risk_only_when_authorised_or_active() {
    assert_submits_only_in_states(&[StrategyState::Authorised, StrategyState::Active], |harness| {
        let verdict = get_verdict(&harness.submit_order(Side::Buy, "500 USDC"));
        assert_matches!(
            verdict,
            CheckedVerdict::Pass | CheckedVerdict::Hold(CheckKind::State) | CheckedVerdict::Reject(CheckKind::State)
        );
    });
}

#[test]
fn allows_proposed_sale_also_when_restricted_or_settling() {
    assert_submits_only_in_states(
        &[StrategyState::Authorised, StrategyState::Active, StrategyState::Restricted, StrategyState::Settling],
        |harness| {
            let verdict = get_verdict(&harness.submit_order(Side::Sell, "10%"));
            assert_matches!(
                verdict,
                CheckedVerdict::Pass
                    | CheckedVerdict::Hold(CheckKind::State)
                    | CheckedVerdict::Reject(CheckKind::State)
            );
        },
    );
}

#[test]
fn allows_protective_exit_in_every_state_with_session() {
    assert_submits_only_in_states(
        &[
            StrategyState::Authorised,
            StrategyState::Active,
            StrategyState::Paused,
            StrategyState::Restricted,
            StrategyState::Settling,
        ],
        |harness| {
            harness.set_price(WETH, dec!(1790));
            assert!(
                harness
                    .iter_decisions()
                    .all(|decision| matches!(decision.input.origin, ProposalOrigin::ProtectiveExit(_)))
            );
        },
    );
}

#[test]
fn restricts_strategy_while_feed_is_stale() {
    let mut harness = Harness::new();
    harness.make_feed_stale(WETH);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Restricted);
    let decision = harness.submit_order(Side::Buy, "500 USDC");
    assert_eq!(decision.result.verdict, Verdict::Hold);
    assert!(decision.result.find_deciding_check().unwrap().detail.contains("WETH"));
    harness.set_price(WETH, dec!(2000));
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
    assert_eq!(harness.chain.snapshot.account.halt, None);
}

#[test]
fn holds_sale_during_chain_outage() {
    let mut harness = Harness::new().with_weth_position(dec!(3000));
    harness.dispatch_event(AgentEvent::ChainUnavailable {
        error: ChainReadError::new("the node is down"),
        now: Timestamp::EPOCH,
    });
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Restricted);
    assert_eq!(get_verdict(&harness.submit_order(Side::Sell, "all")), CheckedVerdict::Hold(CheckKind::Freshness));
    harness.mine_empty_blocks(1);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Active);
}

#[test]
fn keeps_pause_across_restart_expiry_renewal_and_halt() {
    let mut harness = Harness::new().with_weth_position(dec!(3000));
    harness.send_command(AgentCommand::Pause);
    harness.restart_agent(RunMode::Plan);
    harness.advance_time(Seconds::DAY);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Expired);
    harness.grant_session();
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Paused);
    harness.chain.snapshot.account.halt = Some(HaltReason::Requested);
    harness.mine_empty_blocks(1);
    assert_eq!(get_verdict(&harness.submit_order(Side::Sell, "10%")), CheckedVerdict::Hold(CheckKind::State));
}

#[test]
fn expires_session_exactly_at_expiry_time() {
    let mut harness = Harness::new();
    harness.advance_time(harness.session.grant.expiry - harness.chain.snapshot.block.time - Seconds(1));
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Settling);
    harness.mine_empty_blocks(1);
    assert_eq!(harness.agent.get_strategy_state(), StrategyState::Expired);
}

#[test]
fn requires_signature_on_chain_after_demotion() {
    let mut harness = Harness::new();
    harness.send_command(AgentCommand::Demote(AutonomyLevel::Approved));
    harness.mine_blocks(1);
    assert!(harness.chain.snapshot.account.signature_required);
    assert_eq!(
        get_verdict(&harness.submit_order(Side::Buy, "100 USDC")),
        CheckedVerdict::Escalate(CheckKind::Approval)
    );
    harness.send_command(AgentCommand::Demote(AutonomyLevel::Shadow));
    harness.send_command(AgentCommand::Demote(AutonomyLevel::Bounded));
    assert_eq!(get_verdict(&harness.submit_order(Side::Buy, "100 USDC")), CheckedVerdict::Hold(CheckKind::Authority));
}
