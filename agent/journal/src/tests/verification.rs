use alloy_primitives::B256;
use belay_core::{
    Amount, DecisionId, DecisionNumber,
    account::SessionAction,
    chain_log::{ChainEvent, ChainLog},
    proposal::Verdict,
    record::{JournalEntry, JournalRecord},
};

use super::fixtures::*;
use crate::Journal;

#[track_caller]
fn assert_problem_reported(journal: &Journal, expected_fragment: &str) {
    let messages = journal.verify().unwrap().problems.messages;
    assert!(messages.iter().any(|message| message.contains(expected_fragment)), "{messages:?}");
}

/// Runs `sql` on the sample journal, without the append-only triggers. Hashes are not recomputed.
fn create_tampered_journal(sql: &str) -> Journal {
    let journal = create_sample_journal();
    let drop_triggers = "DROP TRIGGER records_are_never_changed; DROP TRIGGER records_are_never_removed";
    journal.connection.execute_batch(drop_triggers).unwrap();
    journal.connection.execute_batch(sql).unwrap();
    journal
}

/// Applies `edit` to the sample records before they are hashed, so the hash chain is valid.
fn create_rehashed_journal(edit: impl FnOnce(&mut Vec<JournalRecord>)) -> Journal {
    let mut records = build_sample_records();
    edit(&mut records);
    create_journal(&records)
}

/// Exports the sample journal, applies `edit` to the lines, and imports them. Line 0 is the header.
fn import_edited_export(edit: impl FnOnce(&mut Vec<String>)) -> eyre::Result<Journal> {
    let mut export = Vec::new();
    create_sample_journal().write_json_lines(Some("test deployment"), &mut export)?;
    let mut lines = String::from_utf8(export)?.lines().map(String::from).collect();
    edit(&mut lines);
    let (journal, deployment) = Journal::from_json_lines::<String>(lines.join("\n").as_bytes())?;
    assert_eq!(deployment.as_deref(), Some("test deployment"));
    Ok(journal)
}

#[test]
fn verifies_unmodified_journal() {
    let report = create_sample_journal().verify().unwrap();
    assert_eq!(report.record_count, 7);
    assert_eq!(report.decision_count, 4);
    assert_eq!(report.reproduced_verdict_count, 4);
    assert_eq!(report.verdicts_not_rederived, 0);
    assert_eq!(report.problems.count, 0);
}

#[test]
fn imports_export_with_byte_order_mark_and_crlf() {
    let original = create_sample_journal();
    let imported = import_edited_export(|lines| {
        lines[0].insert(0, '\u{feff}');
        for line in lines {
            line.push_str("\r\n\r");
        }
    })
    .unwrap();
    assert_eq!(imported.verify().unwrap(), original.verify().unwrap());
    let number = DecisionNumber(2);
    assert_eq!(imported.explain_decision(number).unwrap(), original.explain_decision(number).unwrap());
}

#[test]
fn detects_edited_deleted_reordered_and_misindexed_records() {
    let swap_records = "UPDATE records SET seq = 0 WHERE seq = 6; UPDATE records SET seq = 6 WHERE seq = 7;
                        UPDATE records SET seq = 7 WHERE seq = 0";
    for (sql, expected_fragment) in [
        ("UPDATE records SET body = replace(body, 'nothing', 'little')", "record 2 does not match"),
        ("UPDATE records SET body = x'ff' WHERE seq = 6", "record 6 cannot be decoded"),
        ("DELETE FROM records WHERE seq = 6", "where record 6 was expected"),
        (swap_records, "record 6 does not match"),
        ("UPDATE records SET verdict = 'hold' WHERE seq = 6", "record 6 has index columns"),
    ] {
        assert_problem_reported(&create_tampered_journal(sql), expected_fragment);
    }
}

#[test]
fn detects_truncation_before_and_after_further_appends() {
    let journal = create_tampered_journal("DELETE FROM records WHERE seq > 5");
    assert_problem_reported(&journal, "ends at record 5, but 7 were written");
    journal.append_records(&[build_pause_record()]).unwrap();
    assert_problem_reported(&journal, "records were removed");
}

#[test]
fn detects_truncation_from_checkpoint() {
    let journal = create_rehashed_journal(|records| records.truncate(5));
    journal.connection.execute("INSERT INTO checkpoint VALUES (1, 7, '{}')", []).unwrap();
    assert_problem_reported(&journal, "ends at record 5, but 7 were written");
}

#[test]
fn detects_altered_verdict_after_rehash() {
    let journal = create_rehashed_journal(|records| {
        let JournalEntry::Decision(decision) = &mut records[5].entry else { panic!("expected a decision") };
        decision.result.verdict = Verdict::Pass;
    });
    assert_problem_reported(&journal, "decision #3 (pass) that differs from the re-derived result (reject)");
}

#[test]
fn detects_unadmitted_signed_trade_after_rehash() {
    let journal = create_rehashed_journal(|records| {
        let JournalEntry::Signed { action, .. } = &mut records[3].entry else { panic!("expected a signed action") };
        let SessionAction::Trade(trade) = action.as_mut() else { panic!("expected a trade") };
        trade.max_amount_in = trade.max_amount_in + Amount(1);
    });
    assert_problem_reported(&journal, "signs a trade that no verdict admitted");
}

#[test]
fn detects_altered_mandate_after_rehash() {
    let journal = create_rehashed_journal(|records| {
        let JournalEntry::Session { mandate, .. } = &mut records[0].entry else { panic!("expected a session") };
        mandate.planning.guidance.push('!');
    });
    assert_problem_reported(&journal, "a mandate that does not match");
}

#[test]
fn detects_deleted_decision_or_session_after_rehash() {
    let without_decision = create_rehashed_journal(|records| drop(records.remove(5)));
    assert_problem_reported(&without_decision, "is decision #4, but the previous decision is #2");
    let without_session = create_rehashed_journal(|records| drop(records.remove(0)));
    assert_problem_reported(&without_session, "no mandate recorded");
}

#[test]
fn detects_trade_event_without_decision() {
    let event = ChainEvent::Traded {
        decision: DecisionId(B256::repeat_byte(1)),
        trade_nonce: 1,
        amount_in: Amount(1),
        amount_out: Amount(1),
    };
    let log = ChainLog { block: 102, transaction: B256::repeat_byte(2), log_index: 0, event };
    let journal = create_rehashed_journal(|records| records.push(build_record(JournalEntry::Chain(Box::new(log)))));
    assert_problem_reported(&journal, "a trade with no matching decision");
}

#[test]
fn detects_modified_export() {
    let edited = import_edited_export(|lines| lines[2] = lines[2].replace("nothing", "little")).unwrap();
    assert_problem_reported(&edited, "record 2 does not match");
    let reordered = import_edited_export(|lines| lines.swap(6, 7)).unwrap();
    assert_problem_reported(&reordered, "record 6 does not match");
    let incomplete = import_edited_export(|lines| drop(lines.remove(6))).unwrap();
    assert_problem_reported(&incomplete, "record 6 does not match");
    let truncated = import_edited_export(|lines| drop(lines.pop())).unwrap();
    assert_problem_reported(&truncated, "ends at record 6");
}

#[test]
fn rejects_malformed_or_newer_export() {
    assert_error_contains(import_edited_export(|lines| lines[7].truncate(100)), "line 8 is not a record");
    assert_error_contains(import_edited_export(|lines| lines[1] = " ".repeat(17 << 20)), "line 2 exceeds");
    assert_invalid_input(import_edited_export(|lines| drop(lines.remove(0))), "not a journal export");
    let newer = import_edited_export(|lines| lines[0] = lines[0].replace("journal\":1", "journal\":2"));
    assert_invalid_input(newer, "upgrade");
}
