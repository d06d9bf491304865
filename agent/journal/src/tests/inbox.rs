use std::assert_matches;

use belay_core::{
    DecisionNumber,
    proposal::Proposal,
    request::{AgentReply, AgentRequest},
};

use super::fixtures::*;
use crate::{
    Journal,
    inbox::{DEDUPLICATION_WINDOW, MAX_PENDING_PROPOSALS, MAX_PENDING_REQUESTS},
};

fn build_hold_request(reason: &str) -> AgentRequest {
    AgentRequest::Propose { identity: None, proposal: Proposal::new_hold(reason.to_owned()) }
}

/// Enqueues `request` under 300 different ids, and returns how many were accepted.
fn fill_inbox(journal: &Journal, id_prefix: &str, request: &AgentRequest) -> usize {
    (0..300).filter(|index| journal.enqueue_request(&format!("{id_prefix}{index}"), request).is_ok()).count()
}

#[test]
fn deduplicates_requests_by_id() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("journal.sqlite");
    let agent = Journal::open(&path).unwrap();
    let client = Journal::open(&path).unwrap();
    assert!(agent.poll_for_changes().unwrap());
    assert!(!agent.poll_for_changes().unwrap());

    assert!(client.enqueue_request("a", &PAUSE_REQUEST).unwrap());
    assert!(!client.enqueue_request("a", &PAUSE_REQUEST).unwrap());
    assert!(agent.poll_for_changes().unwrap());
    assert_matches!(&agent.list_pending_requests().unwrap()[..], [pending] if pending.request == PAUSE_REQUEST);
    assert_eq!(client.read_reply("a").unwrap(), None);

    let first_reply = AgentReply::Decided(DecisionNumber(3));
    for reply in [first_reply.clone(), AgentReply::Done] {
        agent.commit(&[], None::<&()>, &[build_reply("a", reply)]).unwrap();
    }
    assert!(!client.enqueue_request("a", &PAUSE_REQUEST).unwrap());
    assert_eq!(agent.list_pending_requests().unwrap(), []);
    assert_eq!(client.read_reply("a").unwrap(), Some(first_reply));
}

#[test]
fn limits_inbox_size_and_reserves_capacity_for_commands() {
    let journal = Journal::open_temporary().unwrap();
    assert_invalid_input(journal.enqueue_request("oversized", &build_hold_request(&"x".repeat(70_000))), "at most");
    assert_eq!(fill_inbox(&journal, "proposal", &build_hold_request("")), MAX_PENDING_PROPOSALS);
    assert_eq!(fill_inbox(&journal, "pause", &PAUSE_REQUEST), MAX_PENDING_REQUESTS - MAX_PENDING_PROPOSALS);

    // Outside the deduplication window, answered requests are deleted and pending ones are kept.
    journal.write_reply("pause0", &AgentReply::Done).unwrap();
    let sql = r#"INSERT INTO inbox VALUES (?, 'later', 0, NULL, '"done"')"#;
    journal.connection.execute(sql, [2 * DEDUPLICATION_WINDOW]).unwrap();
    journal.enqueue_request("next", &PAUSE_REQUEST).unwrap();
    assert_eq!(journal.read_reply("pause0").unwrap(), None);
    assert_eq!(journal.list_pending_requests().unwrap().len(), MAX_PENDING_REQUESTS);
}

#[test]
fn rejects_undecodable_request_without_blocking_queue() {
    let journal = Journal::open_temporary().unwrap();
    journal.connection.execute(r#"INSERT INTO inbox VALUES (1, 'unknown', 0, '{"new_kind":1}', NULL)"#, []).unwrap();
    journal.enqueue_request("a", &PAUSE_REQUEST).unwrap();
    assert_eq!(journal.list_pending_requests().unwrap()[0].id, "a");
    assert_matches!(journal.read_reply("unknown").unwrap(), Some(AgentReply::Rejected(_)));
}
