//! One scripted test for each failure mode.

use std::{
    io::{self, Write},
    thread,
    time::Duration,
};

use alloy::primitives::Address;
use belay_core::{
    DecisionNumber, Seconds,
    proposal::{DecisionOutcome, Verdict},
};
use rust_decimal::dec;

use super::context::{MandateEdit, TestContext};
use crate::support::*;

const PURCHASE_ID: &str = "purchase";
const FIRST_DECISION: DecisionNumber = DecisionNumber(1);

#[tokio::test]
async fn fills_once_when_agent_is_killed_before_bundler_responds() {
    let options = DevnetOptions { has_bundler: true, ..DevnetOptions::default() };
    let context = TestContext::start(options, DEFAULT_INSTRUCTION, &[]).await;
    let bundler_proxy = context.start_bundler_proxy().await;
    bundler_proxy.inject_fault_once(SEND_USER_OPERATION, RpcFault::Delay(Duration::from_mins(1)));
    let agent = context.strategy.start_agent().await;
    context.enqueue_purchase(PURCHASE_ID);
    wait_until("the bundler to include the purchase", async || context.read_trade_nonce().await == 1).await;
    agent.stop_with_signal(Signal::KILL).await;
    bundler_proxy.assert_fault_fired();

    let _agent = context.strategy.start_agent().await;
    context.wait_until_outcome(PURCHASE_ID, DecisionOutcome::Committed).await;
    context.devnet.market().mine_blocks(20).await.unwrap();
    context.assert_purchase_count(1).await;
}

#[tokio::test]
async fn records_failure_and_gas_cost_of_operation_that_reverts_in_successful_bundle() {
    let context = TestContext::start_on_demand().await;
    let agent = context.strategy.start_agent().await;
    let mempool = MempoolController::pause_mining(&context.devnet).await;
    context.enqueue_purchase(PURCHASE_ID);
    let transaction = mempool.wait_for_new_transaction(None).await;

    // The pool price moves before the transaction is mined, so the swap misses its minimum output.
    agent.send_signal(Signal::STOP);
    mempool.drop_transaction(&transaction).await;
    mempool.resume_mining().await;
    context.devnet.market().set_pool_price(dec!(2700)).await.unwrap();
    MempoolController::pause_mining(&context.devnet).await.send_transaction(&transaction).await;
    context.devnet.market().mine_blocks(1).await.unwrap();
    agent.send_signal(Signal::CONT);

    context.wait_until_outcome(PURCHASE_ID, DecisionOutcome::Failed).await;
    let failure = context.list_outcome_updates(FIRST_DECISION).pop().unwrap();
    assert!(failure.detail.starts_with("contract:"), "{failure:?}");
    assert!(failure.gas_cost.is_some_and(|wei| !wei.is_zero()), "{failure:?}");
    context.assert_purchase_count(0).await;
}

#[tokio::test]
async fn holds_new_risk_until_unknown_operation_is_included_or_expires() {
    for final_outcome in [DecisionOutcome::Committed, DecisionOutcome::Failed] {
        let context = TestContext::start_on_demand().await;
        let _agent = context.strategy.start_agent().await;
        let mempool = MempoolController::pause_mining(&context.devnet).await;
        context.enqueue_purchase(PURCHASE_ID);
        let transaction = mempool.wait_for_new_transaction(None).await;
        context.node_proxy.inject_fault(SEND_RAW_TRANSACTION, RpcFault::FakeSuccess);
        mempool.drop_transaction(&transaction).await;
        mempool.resume_mining().await;
        context.devnet.market().advance_time(Seconds(30)).await.unwrap();
        context.wait_until_outcome(PURCHASE_ID, DecisionOutcome::Unknown).await;

        context.enqueue_purchase("second purchase");
        context.wait_until_outcome("second purchase", DecisionOutcome::NotSubmitted).await;
        assert_eq!(context.read_decision("second purchase").unwrap().verdict, Verdict::Hold);

        if final_outcome.has_fill() {
            MempoolController::pause_mining(&context.devnet).await.send_transaction(&transaction).await;
        } else {
            context.devnet.market().advance_time(Seconds(120)).await.unwrap();
        }
        context.mine_until_outcome(PURCHASE_ID, final_outcome).await;
        context.assert_purchase_count(final_outcome.has_fill().into()).await;
    }
}

#[tokio::test]
async fn fills_once_when_original_transaction_is_mined_after_fee_replacement() {
    let context = TestContext::start_on_demand().await;
    let agent = context.strategy.start_agent().await;
    let mempool = MempoolController::pause_mining(&context.devnet).await;
    context.enqueue_purchase(PURCHASE_ID);
    let original = mempool.wait_for_new_transaction(None).await;
    agent.send_signal(Signal::STOP);
    mempool.drop_transaction(&original).await;
    context.devnet.market().mine_blocks(5).await.unwrap();
    agent.send_signal(Signal::CONT);

    let replacement = mempool.wait_for_new_transaction(Some(&original)).await;
    mempool.drop_transaction(&replacement).await;
    mempool.send_transaction(&original).await;
    context.mine_until_outcome(PURCHASE_ID, DecisionOutcome::Committed).await;
    assert!(context.count_signatures(FIRST_DECISION) >= 2);
    context.assert_purchase_count(1).await;
}

#[tokio::test]
async fn appends_correction_and_resubmits_after_reorg() {
    let context = TestContext::start_on_demand().await;
    let _agent = context.strategy.start_agent().await;
    context.enqueue_purchase(PURCHASE_ID);
    context.wait_until_outcome(PURCHASE_ID, DecisionOutcome::Committed).await;
    context.reorg_chain(1).await;
    context.mine_until_outcome(PURCHASE_ID, DecisionOutcome::Pending).await;
    context.mine_until_outcome(PURCHASE_ID, DecisionOutcome::Committed).await;

    let updates = context.list_outcome_updates(FIRST_DECISION);
    assert_eq!(updates[0].outcome, DecisionOutcome::Committed);
    assert!(!updates[0].is_correction);
    assert_eq!(updates[1].outcome, DecisionOutcome::Pending);
    assert!(updates[1].is_correction);
    context.assert_purchase_count(1).await;
}

#[tokio::test]
async fn catches_up_12000_blocks_despite_log_errors_range_limit_and_duplicates() {
    const ERROR_MESSAGE: &str = "the index is being rebuilt";
    let context = TestContext::start_on_demand().await;
    let TestContext { devnet, node_proxy, strategy, .. } = &context;
    let other_strategy = TestStrategy::create_manual(devnet, DEFAULT_INSTRUCTION).await;
    let agent = strategy.start_agent().await;
    let mempool = MempoolController::pause_mining(devnet).await;
    context.enqueue_purchase(PURCHASE_ID);
    mempool.wait_for_new_transaction(None).await;
    agent.stop_with_signal(Signal::KILL).await;
    devnet.market().mine_blocks(1).await.unwrap();
    mempool.resume_mining().await;
    other_strategy.buy_weth("100 USDC").await;
    context.mine_empty_blocks(12_000).await;

    // With the delay, narrowing the block range takes more than one observation.
    node_proxy.inject_fault(GET_LOGS, RpcFault::Delay(Duration::from_millis(150)));
    node_proxy.inject_fault(GET_LOGS, RpcFault::ErrorResponse(-32_000, ERROR_MESSAGE.into()));
    strategy.run_command(&["propose", "sell", "WETH", "--size", "all"]).await.assert_failure(1, &[ERROR_MESSAGE]);
    let agent = strategy.start_agent().await;
    strategy.wait_for_state("restricted").await;
    agent.stop_with_signal(Signal::TERM).await.assert_success();
    let outcome = context.read_decision(PURCHASE_ID).unwrap().outcome;
    assert!(outcome.is_in_flight(), "a failed log query was treated as an empty result: the purchase is {outcome}");

    node_proxy.clear_faults();
    node_proxy.inject_fault(GET_LOGS, RpcFault::Duplicate);
    // One proxy applies one fault to a call, so the range limit needs its own.
    let limiting_proxy = FaultProxy::start(node_proxy.url().as_str()).await;
    limiting_proxy.inject_fault(GET_LOGS, RpcFault::LogRangeLimit(2_000));
    node_proxy.assert_fault_fired();
    let _agent = strategy.spawn_command(&["run", "--rpc-url", limiting_proxy.url().as_str()]);
    context.wait_until_outcome(PURCHASE_ID, DecisionOutcome::Committed).await;
    node_proxy.assert_fault_fired();
    limiting_proxy.assert_fault_fired();
    node_proxy.clear_faults();
    let updates = context.list_outcome_updates(FIRST_DECISION);
    assert_eq!(updates.iter().filter(|update| update.fill.is_some()).count(), 1);
    context.assert_purchase_count(1).await;
}

#[tokio::test]
async fn triggers_stop_loss_during_slow_catch_up() {
    let context = TestContext::start_on_demand().await;
    context.strategy.run_json_command(&["propose", "buy", "WETH", "--size", "100 USDC", "--stop-loss", "2300"]).await;
    context.mine_empty_blocks(1_000).await;
    // The catch-up needs 100 queries of 500 ms each.
    context.node_proxy.inject_fault(GET_LOGS, RpcFault::Delay(Duration::from_millis(500)));
    context.node_proxy.inject_fault(GET_LOGS, RpcFault::LogRangeLimit(10));
    let _agent = context.strategy.start_agent().await;
    context.devnet.market().set_price(dec!(2200)).await.unwrap();
    wait_until("the exit", async || context.read_trade_nonce().await == 2).await;

    let read_exit_outcome = || context.read_decision_status(DecisionNumber(2)).outcome;
    assert!(read_exit_outcome().is_in_flight(), "the catch-up ended before the exit");
    context.node_proxy.clear_faults();
    wait_until("the catch-up to end", async || read_exit_outcome() == DecisionOutcome::Committed).await;
    context.strategy.assert_journal_verifies().await;
}

#[tokio::test]
async fn raises_alert_when_signer_lacks_granted_key() {
    let context = TestContext::start(DevnetOptions::default(), DEFAULT_INSTRUCTION, &[]).await;
    let mut agent = context.strategy.start_agent().await;
    context.strategy.authorise_external_key(Address::repeat_byte(7)).await;
    context.devnet.market().mine_blocks(20).await.unwrap();
    agent.wait_for_line("no stop can fire").await;
}

#[tokio::test]
async fn signs_only_concurrent_proposals_that_fit_turnover_cap() {
    // The cap is 500 USDC, or five purchases.
    let edits = [
        MandateEdit { old_text: r#"turnover_cap = "100%""#, new_text: r#"turnover_cap = "5%""# },
        MandateEdit { old_text: r#"unsigned_share = "80%""#, new_text: r#"unsigned_share = "100%""# },
    ];
    let context = TestContext::start(DevnetOptions::default(), DEFAULT_INSTRUCTION, &edits).await;
    let _agent = context.strategy.start_agent().await;
    for number in 1..=10 {
        context.enqueue_purchase(&format!("purchase {number}"));
    }
    context.wait_until_outcome("purchase 10", DecisionOutcome::NotSubmitted).await;
    let signed_count = (1..=10).filter(|&number| context.count_signatures(DecisionNumber(number)) > 0).count();
    assert_eq!(signed_count, 5);
    context.assert_purchase_count(5).await;
}

#[tokio::test]
async fn reports_node_outage_during_proposal_and_records_fill_in_next_command() {
    let context = TestContext::start_on_demand().await;
    let mempool = MempoolController::pause_mining(&context.devnet).await;
    let propose_command = context.strategy.spawn_command(&["propose", "buy", "WETH", "--size", "100 USDC"]);
    mempool.wait_for_new_transaction(None).await;
    context.node_proxy.inject_fault(ANY_METHOD, RpcFault::DropRequest);
    propose_command.wait_for_exit().await.assert_failure(1, &["may still be included"]);

    context.node_proxy.clear_faults();
    context.devnet.market().mine_blocks(1).await.unwrap();
    context.strategy.run_json_command(&["pause"]).await;
    assert_eq!(context.read_decision_status(FIRST_DECISION).outcome, DecisionOutcome::Committed);
    context.assert_purchase_count(1).await;
}

#[tokio::test]
async fn trades_while_log_pipe_is_full() {
    let context = TestContext::start_on_demand().await;
    let (_pipe_reader, mut pipe_writer) = io::pipe().unwrap();
    let agent_stderr = pipe_writer.try_clone().unwrap();
    // The write fills the pipe, and blocks until the reader is dropped.
    thread::spawn(move || pipe_writer.write_all(&vec![0; 1 << 20]));
    let mut command = tokio::process::Command::from(context.strategy.build_command(&["run"]));
    let _agent = command.stderr(agent_stderr).kill_on_drop(true).spawn().unwrap();

    let logged_error = RpcFault::ErrorResponse(-32_000, "the agent logs this error during submission".into());
    context.node_proxy.inject_fault_once(SEND_RAW_TRANSACTION, logged_error);
    context.enqueue_purchase(PURCHASE_ID);
    context.mine_until_outcome(PURCHASE_ID, DecisionOutcome::Committed).await;
    context.node_proxy.assert_fault_fired();
    context.assert_purchase_count(1).await;
}
