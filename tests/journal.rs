//! Verification of a live journal against the chain, and the journal's exports.

use std::{assert_matches, fs, path::Path};

use alloy::primitives::B256;
use belay_core::{
    DecisionId, DecisionNumber, Urgency,
    account::{SessionAction, SessionCall, Trade},
    agent::SubmissionResult,
    record::{JournalEntry, JournalRecord},
};
use belay_journal::Journal;
use belay_runtime::submit::OperationSubmitter;
use belay_signer::SignerClient;
use belay_strategy::directory::StrategyDirectory;
use rust_decimal::{Decimal, dec};

use crate::support::*;

/// More records than any test in this file writes.
const MAX_RECORD_COUNT: usize = 1000;
/// What `verify` prints for an on-chain trade whose decision id is not in the journal.
const UNKNOWN_DECISION_MESSAGE: &str = "matches no decision in the journal";

/// Creates a strategy whose first decision bought WETH for 50 USDC.
async fn create_strategy_with_trade(devnet: &Devnet) -> TestStrategy {
    let strategy = TestStrategy::create_manual(devnet, "trade my $1,000, but stop at $500").await;
    strategy.run_json_command(&["propose", "buy", "WETH", "--size", "50 USDC", "--reason", "initial position"]).await;
    strategy
}

fn open_read_only_journal(strategy: &TestStrategy) -> Journal {
    Journal::open_read_only(&StrategyDirectory::new(strategy.get_path()).get_journal_path()).unwrap()
}

fn read_records(strategy: &TestStrategy) -> Vec<JournalRecord> {
    let stored_records = open_read_only_journal(strategy).list_records_after(0, MAX_RECORD_COUNT).unwrap();
    stored_records.into_iter().map(|stored_record| stored_record.record).collect()
}

/// Creates a second directory for `strategy`'s account, whose journal holds `records` in a valid hash chain.
fn copy_strategy_with_records(strategy: &TestStrategy, records: &[JournalRecord]) -> TestStrategy {
    let copy = TestStrategy::from_rpc_url(&strategy.rpc_url);
    fs::copy(strategy.get_path().join("deployment.json"), copy.get_path().join("deployment.json")).unwrap();
    copy.open_journal().append_records(records).unwrap();
    copy
}

/// Asserts that the journal verifies offline, and that verifying it against the chain fails with `fragments`.
async fn assert_only_online_verification_fails(strategy: &TestStrategy, fragments: &[&str]) {
    strategy.run_command(&["verify", "--offline"]).await.assert_success();
    let report = strategy.run_command(&["verify"]).await.assert_failure(1, &[]).stdout;
    for fragment in fragments {
        assert_contains(&report, fragment);
    }
}

#[tokio::test]
async fn verifies_and_explains_export_with_and_without_chain() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_trade(&devnet).await;
    strategy.run_command(&["propose", "buy", "WETH", "--size", "900 USDC"]).await.assert_failure(3, &[]);
    assert_eq!(strategy.run_json_command(&["verify"]).await["chain"]["trades"], 1);
    let rejections = strategy.run_json_command(&["log", "--verdict", "reject", "--state", "Active,authorised"]).await;
    assert_eq!(rejections.as_array().unwrap().len(), 1);
    assert_eq!(rejections[0]["decision"], 2);

    let auditor = TestStrategy::from_devnet(&devnet);
    let export = strategy.run_command(&["export", "--format", "jsonl"]).await.assert_success().stdout;
    fs::write(auditor.get_path().join("export"), export).unwrap();
    strategy.buy_weth("40 USDC").await;
    let online_report = auditor.run_json_command(&["verify", "--file", "export"]).await;
    assert_eq!(online_report["chain"]["trades"], 1);
    assert_eq!(online_report["chain"]["later"], 1);

    drop(devnet);
    let outage_report = auditor.run_command(&["verify", "--file", "export"]).await.assert_failure(1, &[]).stdout;
    assert_contains(&outage_report, "Chain: not checked");
    auditor.run_json_command(&["verify", "--file", "export", "--offline"]).await;

    let id_prefix = &rejections[0]["id"].as_str().unwrap()[2..12];
    assert_eq!(
        auditor.run_json_command(&["explain", id_prefix, "--file", "export"]).await,
        strategy.run_json_command(&["explain", "2"]).await
    );
    let explanation = strategy.run_command(&["explain", "1"]).await.assert_success().stdout;
    assert_contains(&explanation, "reason: initial position");
    assert_contains(&explanation, "committed: paid 50 USDC");
    strategy.run_command(&["explain", "9"]).await.assert_failure(2, &["belay log"]);
}

#[tokio::test]
async fn detects_rewritten_journal_with_valid_hashes() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_trade(&devnet).await;
    // The trade's chain events are removed, because they would reveal each modification to offline verification.
    let mut records = read_records(&strategy);
    let decision_index = records.iter().position(|record| matches!(record.entry, JournalEntry::Decision(_))).unwrap();
    let later_records = records.split_off(decision_index);
    records.extend(later_records.into_iter().filter(|record| !matches!(record.entry, JournalEntry::Chain(_))));
    copy_strategy_with_records(&strategy, &records).assert_journal_verifies().await;

    let mut edited_records = records.clone();
    let JournalEntry::Decision(decision) = &mut edited_records[decision_index].entry else {
        panic!("record {decision_index} is not a decision");
    };
    decision.input.proposal.reason = "modified reason".into();
    let copy_with_edited_reason = copy_strategy_with_records(&strategy, &edited_records);
    let expected_fragments = [UNKNOWN_DECISION_MESSAGE, "#1 is recorded as a trade that the chain lacks"];
    assert_only_online_verification_fails(&copy_with_edited_reason, &expected_fragments).await;

    let truncated_copy = copy_strategy_with_records(&strategy, &records[..decision_index]);
    assert_only_online_verification_fails(&truncated_copy, &[UNKNOWN_DECISION_MESSAGE]).await;

    let fill = records.iter_mut().find_map(|record| match &mut record.entry {
        JournalEntry::OutcomeUpdate(update) => update.fill.as_mut(),
        _ => None,
    });
    fill.unwrap().amount_out += Decimal::ONE;
    let copy_with_edited_fill = copy_strategy_with_records(&strategy, &records);
    assert_only_online_verification_fails(&copy_with_edited_fill, &["differs from what the journal says"]).await;
}

#[tokio::test]
async fn detects_external_trade_with_zero_or_reused_decision_id() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_trade(&devnet).await;
    let account = strategy.read_account_address();
    let journal = open_read_only_journal(&strategy);
    let session = journal.find_session(1).unwrap().unwrap();
    let recorded_id = journal.find_decision_id(DecisionNumber(1)).unwrap().unwrap();
    let recorded_trade = read_records(&strategy)
        .into_iter()
        .find_map(|record| match record.entry {
            JournalEntry::Decision(decision) => decision.result.trade,
            _ => None,
        })
        .unwrap();
    let signer =
        SignerClient::connect_or_spawn_program(strategy.get_path(), Path::new(BELAY_BINARY), None).await.unwrap();
    let mut submitter = OperationSubmitter::new(devnet.rpc().clone(), &[], signer, &session.mandate, account).unwrap();

    for (trade_nonce, decision_id, expected_fragment) in
        [(1, DecisionId(B256::ZERO), "outside the agent"), (2, recorded_id, "a second trade for decision #1")]
    {
        let action = SessionAction::Trade(Trade { trade_nonce, ..*recorded_trade.clone() });
        let call = SessionCall { grant: 1, deadline: session.grant.expiry, action };
        // Unlike the agent, this test sends only once, so it needs the urgent bid's headroom for the base fee.
        let signed_operation = submitter.sign_operation(&call, decision_id, Urgency::Urgent).await.unwrap();
        assert_matches!(submitter.send_operation(signed_operation).await, SubmissionResult::Accepted);
        let is_included = async || devnet.read_account_state(account).await.trade_nonce == trade_nonce + 1;
        wait_until("the trade's inclusion", is_included).await;
        assert_only_online_verification_fails(&strategy, &[expected_fragment]).await;
    }
}

#[tokio::test]
async fn revokes_session_and_fails_verification_after_external_trade() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_manual(&devnet, DEFAULT_INSTRUCTION).await;
    let account = strategy.read_account_address();
    let mut signer_process = strategy.spawn_command(&["signer"]);
    signer_process.wait_for_line("ready").await;
    let _agent = strategy.start_agent().await;
    strategy.buy_weth("500 USDC").await;
    strategy.assert_journal_verifies().await;

    let mandate = StrategyDirectory::new(strategy.get_path()).read_mandate().unwrap();
    let grant = devnet.read_grant(account).await.unwrap();
    let signer = SignerClient::connect(strategy.get_path()).await.unwrap();
    let mut submitter = OperationSubmitter::new(devnet.rpc().clone(), &[], signer, &mandate, account).unwrap();
    let receipt = submitter.send_without_simulation(&build_purchase_call(1, grant.expiry)).await.unwrap();
    assert_eq!(receipt.revert_reason, None);

    wait_until("the agent to revoke the session", async || devnet.read_account_state(account).await.revoked).await;
    let output = strategy.run_command(&["verify"]).await.assert_failure(1, &[]);
    assert_contains(&format!("{}{}", output.stdout, output.stderr), &receipt.transaction_hash.to_string());
}

#[tokio::test]
async fn excludes_deposits_and_withdrawals_from_statement_profit() {
    let devnet = start_devnet().await;
    let strategy = create_strategy_with_trade(&devnet).await;
    strategy.run_json_command(&["fund", "300 USDC"]).await;
    strategy.run_json_command(&["withdraw", "100 USDC"]).await;
    strategy.buy_weth("40 USDC").await;

    let statement = strategy.run_json_command(&["export", "--format", "statement"]).await;
    let parse_amount = |field: &str| statement[field].as_str().unwrap().parse::<Decimal>().unwrap();
    assert_eq!(parse_amount("opening_equity"), dec!(1000));
    assert_eq!(parse_amount("deposits"), dec!(300));
    assert_eq!(parse_amount("withdrawals"), dec!(100));
    assert_eq!(parse_amount("other_transfers"), Decimal::ZERO);
    assert_eq!(statement["trades"], 2);
    // The only loss is the pool's fee on purchases of 90 USDC.
    assert!(parse_amount("profit") < Decimal::ZERO, "{statement}");
    assert!(parse_amount("profit") > dec!(-1), "{statement}");
}
