//! Random sequences of crashes, lost responses, reorgs and renewals.

use proptest::{prelude::*, test_runner::RngSeed};
use rust_decimal::{Decimal, dec};

use super::{harness::*, mock_chain::SignedOperation};
use crate::{
    Bps, DecisionNumber, Seconds,
    agent::{RunMode, SubmissionResult},
    chain_log::ChainEvent,
    failure::SubmissionStage,
    proposal::{Citation, Proposal, Side, StrategyAction},
    record::AlertKind,
    request::AgentRequest,
};

const CONFIRMATIONS: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StepKind {
    ProposePurchase,
    ProposeSale,
    IncludeSentOperation,
    RestartAgent,
    Reorg,
    ChangeSubmissionResult,
    ChangePrice,
    RenewSession,
    MineEmptyBlock,
    AdvanceTime,
}

/// Each entry is equally likely.
const STEP_KINDS: [StepKind; 11] = [
    StepKind::ProposePurchase,
    StepKind::ProposeSale,
    StepKind::IncludeSentOperation,
    StepKind::IncludeSentOperation,
    StepKind::RestartAgent,
    StepKind::Reorg,
    StepKind::ChangeSubmissionResult,
    StepKind::ChangePrice,
    StepKind::RenewSession,
    StepKind::MineEmptyBlock,
    StepKind::AdvanceTime,
];

struct FaultInjector {
    harness: Harness,
    /// Every operation that reached the mempool. Any of the latest three can be included at any time.
    sent_operations: Vec<SignedOperation>,
    /// The earlier chains that are within confirmation depth.
    fork_points: Vec<MockChain>,
}

impl FaultInjector {
    fn new() -> Self {
        let harness = Harness::with_mandate(|mandate| {
            mandate.assets[WETH].stop_loss = Some(Bps::from_percent(3));
            mandate.network.confirmations = CONFIRMATIONS;
        });
        Self { harness, sent_operations: Vec::new(), fork_points: Vec::new() }
    }

    fn run_step(&mut self, kind: StepKind, parameter: u8) {
        self.sent_operations.extend(self.harness.mempool.take());
        let previous_chain = self.harness.chain.clone();
        let previous_block = previous_chain.snapshot.block.number;
        self.fork_points.retain(|fork_point| fork_point.snapshot.block.number + CONFIRMATIONS > previous_block);
        match kind {
            StepKind::ProposePurchase => self.propose_action(build_action(Side::Buy, "300 USDC")),
            StepKind::ProposeSale => self.propose_action(build_action(Side::Sell, "50%")),
            StepKind::IncludeSentOperation if !self.sent_operations.is_empty() => {
                let sent_count = self.sent_operations.len();
                let index = sent_count - 1 - usize::from(parameter) % sent_count.min(3);
                self.harness.include_operation(&self.sent_operations[index]);
                self.harness.mine_empty_blocks(1);
            }
            StepKind::RestartAgent => self.harness.restart_agent(RunMode::Plan),
            StepKind::Reorg if !self.fork_points.is_empty() => {
                let index = usize::from(parameter) % self.fork_points.len();
                self.harness.reorg_to(self.fork_points.split_off(index).remove(0));
                self.harness.advance_time(Seconds(2));
            }
            StepKind::ChangeSubmissionResult => {
                self.harness.submission_result = match parameter % 3 {
                    0 => SubmissionResult::Accepted,
                    1 => build_lost_response(),
                    _ => build_rejection(SubmissionStage::Submit, "the fee is too low"),
                };
            }
            StepKind::ChangePrice => self.harness.set_price(WETH, dec!(1900) + Decimal::from(parameter)),
            StepKind::RenewSession if parameter < 64 => {
                self.harness.grant_session();
                self.fork_points.clear();
                return;
            }
            StepKind::RenewSession | StepKind::MineEmptyBlock => self.harness.mine_empty_blocks(1),
            StepKind::IncludeSentOperation | StepKind::Reorg | StepKind::AdvanceTime => {
                self.harness.advance_time(Seconds(parameter.into()));
            }
        }
        if self.harness.chain.snapshot.block.number != previous_block && kind != StepKind::Reorg {
            self.fork_points.push(previous_chain);
        }
    }

    fn propose_action(&mut self, action: StrategyAction) {
        let proposal = Proposal::from_action(action, vec![Citation { fact: "USDC.price".into(), value: dec!(1) }]);
        self.harness.send_request(AgentRequest::Propose { identity: None, proposal });
    }
}

fn count_fills(chain: &MockChain, number: DecisionNumber) -> usize {
    let decision_id = to_decision_id(number);
    chain
        .logs
        .iter()
        .filter(|log| matches!(log.event, ChainEvent::Traded { decision, .. } if decision == decision_id))
        .count()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn fills_each_decision_at_most_once_and_records_final_outcome(
        steps in prop::collection::vec((0..11u8, any::<u8>()), 10..60),
    ) {
        let mut injector = FaultInjector::new();
        for (kind_index, parameter) in steps {
            injector.run_step(STEP_KINDS[usize::from(kind_index)], parameter);
        }
        let mut harness = injector.harness;
        harness.submission_result = SubmissionResult::Accepted;
        harness.set_price(WETH, dec!(1800));
        harness.mine_blocks(20);
        let positions = harness.agent.agent_state().positions();
        let is_exit_triggered = positions.iter().any(|position| position.exit_reason().is_some());
        let is_position_closed = harness.get_balance(WETH).is_zero();
        prop_assert!(!is_exit_triggered || is_position_closed, "a triggered stop left its position open");

        for _ in 0..3 {
            harness.mine_blocks(20);
            harness.advance_time(Seconds(200));
        }
        harness.mine_blocks(5);
        for number in (1..=harness.agent.agent_state().decision_count().0).map(DecisionNumber) {
            let outcome = harness.get_last_outcome(number);
            prop_assert!(!outcome.is_in_flight(), "decision {} is still in flight", number);
            let fill_count = count_fills(&harness.chain, number);
            prop_assert_eq!(fill_count, usize::from(outcome.has_fill()), "decision {}", number);
        }
        prop_assert_eq!(harness.count_alerts(AlertKind::UnrecordedTrade), 0);
        prop_assert_eq!(harness.count_alerts(AlertKind::ManualIntervention), 0);
    }
}
