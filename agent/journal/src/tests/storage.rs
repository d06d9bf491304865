use std::{fs, os::unix::fs::MetadataExt, thread};

use alloy_primitives::{B256, keccak256};
use belay_core::request::AgentReply;

use super::fixtures::*;
use crate::Journal;

#[test]
fn persists_hash_chain_checkpoint_and_replies_across_reopen() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("journal.sqlite");
    let records = build_sample_records();
    let journal = Journal::open(&path).unwrap();
    journal.enqueue_request("a", &PAUSE_REQUEST).unwrap();
    let hashes = journal.commit(&records, Some(&[1, 2]), &[build_reply("a", AgentReply::Done)]).unwrap();
    drop(journal);

    let journal = Journal::open_read_only(&path).unwrap();
    let stored_records = journal.list_records_after(0, 100).unwrap();
    let mut expected_hash = B256::ZERO;
    for (index, record) in records.iter().enumerate() {
        expected_hash = keccak256([expected_hash.to_vec(), serde_json::to_vec(record).unwrap()].concat());
        assert_eq!(&stored_records[index].record, record);
        assert_eq!(stored_records[index].hash, expected_hash);
        assert_eq!(hashes[index], expected_hash);
    }
    let head = journal.read_head().unwrap();
    assert_eq!(head.seq, 7);
    assert_eq!(head.hash, expected_hash);
    assert_eq!(journal.read_checkpoint().unwrap(), Some([1, 2]));
    assert_eq!(journal.read_reply("a").unwrap(), Some(AgentReply::Done));
    assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o600);
    assert_error_contains(journal.append_records(&records), "readonly");
}

#[test]
fn rejects_update_and_delete_of_records() {
    let journal = create_sample_journal();
    for sql in ["UPDATE records SET body = ''", "DELETE FROM records"] {
        assert_error_contains(journal.connection.execute(sql, []).map_err(Into::into), "append-only");
    }
}

#[test]
fn keeps_hash_chain_valid_with_concurrent_writers() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("journal.sqlite");
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let journal = Journal::open(&path).unwrap();
                for _ in 0..10 {
                    journal.append_records(&[build_pause_record()]).unwrap();
                }
            });
        }
    });
    let report = Journal::open_read_only(&path).unwrap().verify().unwrap();
    assert_eq!(report.record_count, 40);
    assert_eq!(report.problems.count, 0);
}

#[test]
fn rolls_back_commit_when_disk_is_full() {
    let directory = tempfile::tempdir().unwrap();
    let journal = Journal::open(&directory.path().join("journal.sqlite")).unwrap();
    journal.commit(&build_sample_records(), Some(&"before"), &[]).unwrap();
    journal.enqueue_request("a", &PAUSE_REQUEST).unwrap();
    let records = vec![build_pause_record(); 1000];
    let commit_records = || journal.commit(&records, Some(&"after"), &[build_reply("a", AgentReply::Done)]);

    journal.connection.pragma_update(None, "max_page_count", 1).unwrap();
    assert_error_contains(commit_records(), "the disk is full");
    assert_eq!(journal.read_head().unwrap().seq, 7);
    assert_eq!(journal.list_pending_requests().unwrap().len(), 1);
    assert_eq!(journal.read_checkpoint::<String>().unwrap().unwrap(), "before");

    journal.connection.pragma_update(None, "max_page_count", 10_000).unwrap();
    commit_records().unwrap();
    let report = journal.verify().unwrap();
    assert_eq!(report.record_count, 1007);
    assert_eq!(report.problems.count, 0);
}

#[test]
fn rejects_missing_foreign_and_newer_files() {
    let directory = tempfile::tempdir().unwrap();
    assert_invalid_input(Journal::open_read_only(&directory.path().join("missing")), "there is no journal");

    let text_path = directory.path().join("text");
    let text = "words ".repeat(100);
    fs::write(&text_path, &text).unwrap();
    assert_error_contains(Journal::open(&text_path), "not a database");
    assert_eq!(fs::read_to_string(&text_path).unwrap(), text);

    let foreign_path = directory.path().join("foreign");
    rusqlite::Connection::open(&foreign_path).unwrap().execute("CREATE TABLE t (c)", []).unwrap();
    assert_error_contains(Journal::open(&foreign_path), "another program");

    let newer_path = directory.path().join("newer");
    Journal::open(&newer_path).unwrap().connection.pragma_update(None, "user_version", 2).unwrap();
    assert_error_contains(Journal::open(&newer_path), "upgrade");
}
