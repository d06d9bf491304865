//! Verification of decisions that another rules version produced, using a journal of release 0.1.0.

use std::assert_matches;

use belay_core::{
    Amount, DecisionNumber,
    account::SessionAction,
    record::{JournalEntry, JournalRecord},
};
use serde_json::{Value, value::RawValue};

use crate::{Journal, RecordKind, VerificationReport};

const RELEASE_EXPORT: &str = include_str!("../../../../tests/fixtures/v1/exports/journal.jsonl");
/// The export has six decisions. One was approved, and so has two verdicts.
const RELEASE_VERDICT_COUNT: u64 = 7;

fn import_journal(export: &str) -> Journal {
    let (journal, _) = Journal::from_json_lines::<Value>(export.as_bytes()).unwrap();
    journal
}

/// Imports the release's export, and appends a rejected decision with the given `number` and `rules_version`.
fn create_journal_with_decision(number: u64, rules_version: Option<u32>) -> Journal {
    let journal = import_journal(RELEASE_EXPORT);
    let mut record = journal.list_decision_records(DecisionNumber(4)).unwrap().remove(0).record;
    let JournalEntry::Decision(decision) = &mut record.entry else { panic!("expected a decision") };
    decision.number = DecisionNumber(number);
    decision.rules_version = rules_version;
    journal.append_records(&[record]).unwrap();
    journal
}

fn read_last_signed_record(journal: &Journal) -> JournalRecord {
    journal.list_latest_records(RecordKind::Signed, u64::MAX, 1).unwrap().remove(0).record
}

#[track_caller]
fn assert_single_problem(report: &VerificationReport, expected_fragment: &str) {
    assert_matches!(&report.problems.messages[..], [message] if message.contains(expected_fragment));
}

#[test]
fn reexports_release_export_byte_for_byte() {
    let (journal, deployment) = Journal::from_json_lines::<Box<RawValue>>(RELEASE_EXPORT.as_bytes()).unwrap();
    let mut export = Vec::new();
    journal.write_json_lines(deployment, &mut export).unwrap();
    assert_eq!(String::from_utf8(export).unwrap(), RELEASE_EXPORT);
}

#[test]
fn rederives_every_release_verdict_under_version_1() {
    let report = import_journal(RELEASE_EXPORT).verify_with_rules_version(1).unwrap();
    assert_eq!(report.reproduced_verdict_count, RELEASE_VERDICT_COUNT);
    assert_eq!(report.verdicts_not_rederived, 0);
    assert_eq!(report.problems.count, 0, "{report:?}");
}

#[test]
fn counts_every_release_verdict_under_version_2() {
    let report = import_journal(RELEASE_EXPORT).verify_with_rules_version(2).unwrap();
    assert_eq!(report.reproduced_verdict_count, 0);
    assert_eq!(report.verdicts_not_rederived, RELEASE_VERDICT_COUNT);
    assert_eq!(report.problems.count, 0, "{report:?}");
    assert_eq!(serde_json::to_value(&report).unwrap()["verdicts_not_rederived"], RELEASE_VERDICT_COUNT);
}

#[test]
fn rederives_only_current_verdicts_in_mixed_journal() {
    let report = create_journal_with_decision(7, Some(2)).verify_with_rules_version(2).unwrap();
    assert_eq!(report.reproduced_verdict_count, 1);
    assert_eq!(report.verdicts_not_rederived, RELEASE_VERDICT_COUNT);
    assert_eq!(report.problems.count, 0, "{report:?}");
}

#[test]
fn detects_hash_mismatch_in_older_decision() {
    let tampered_export = RELEASE_EXPORT.replacen("proposed at the command line", "proposed elsewhere", 1);
    let report = import_journal(&tampered_export).verify_with_rules_version(2).unwrap();
    assert_single_problem(&report, "record 12 does not match its hash");
}

#[test]
fn detects_wrong_index_column_of_older_decision() {
    let journal = import_journal(RELEASE_EXPORT);
    let sql = "DROP TRIGGER records_are_never_changed; UPDATE records SET verdict = 'hold' WHERE seq = 12";
    journal.connection.execute_batch(sql).unwrap();
    assert_single_problem(&journal.verify_with_rules_version(2).unwrap(), "record 12 has index columns");
}

#[test]
fn detects_skipped_number_of_older_decision() {
    let report = create_journal_with_decision(8, None).verify_with_rules_version(2).unwrap();
    assert_single_problem(&report, "is decision #8, but the previous decision is #6");
}

#[test]
fn detects_unadmitted_trade_of_older_decision() {
    let journal = import_journal(RELEASE_EXPORT);
    let mut record = read_last_signed_record(&journal);
    let JournalEntry::Signed { action, .. } = &mut record.entry else { panic!("expected a signed action") };
    let SessionAction::Trade(trade) = action.as_mut() else { panic!("expected a trade") };
    trade.max_amount_in = trade.max_amount_in + Amount(1);
    journal.append_records(&[record]).unwrap();
    assert_single_problem(&journal.verify_with_rules_version(2).unwrap(), "signs a trade that no verdict admitted");
}

#[test]
fn reports_newer_or_zero_version_as_problem() {
    for rules_version in [0, 2, u32::MAX] {
        let report = create_journal_with_decision(7, Some(rules_version)).verify_with_rules_version(1).unwrap();
        assert_single_problem(&report, "upgrade Belay");
        assert_eq!(report.reproduced_verdict_count, RELEASE_VERDICT_COUNT);
        assert_eq!(report.verdicts_not_rederived, 0);
    }
}
