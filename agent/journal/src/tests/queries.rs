use alloy_primitives::{B256, hex};
use belay_core::{
    DecisionId, DecisionNumber, Timestamp,
    lifecycle::StrategyState,
    proposal::{Proposal, Verdict},
};
use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};

use super::fixtures::*;
use crate::{Journal, RecordFilter, StoredRecord, format_short_id, row::as_decision};

const PAGE_SIZE: usize = 4;

#[test]
fn resolves_decision_by_number_or_unique_id_prefix() {
    let fixture = RecordFixture::new();
    let records: Vec<_> =
        (1..=40).flat_map(|number| fixture.build_proposal_records(number, Proposal::new_hold(""))).collect();
    let journal = create_journal(&records);
    for number in (1..=40).map(DecisionNumber) {
        let id = journal.find_decision_id(number).unwrap().unwrap();
        let uppercase_prefix = hex::encode_upper(id.0)[..7].to_owned();
        for reference in
            [number.to_string(), format!(" #{number}"), id.to_string(), uppercase_prefix, format_short_id(id)]
        {
            assert_eq!(journal.resolve_decision(&reference).unwrap(), number, "{reference}");
        }
        assert_eq!(journal.find_decision_number(id).unwrap(), Some(number));
        assert_eq!(journal.find_decision_number(DecisionId(id.0 ^ B256::with_last_byte(1))).unwrap(), None);
    }
    let mut errors = (0..16).filter_map(|digit| journal.resolve_decision(&format!("0x{digit:x}")).err());
    assert!(errors.any(|error| error.to_string().contains("more than one")));
    for reference in ["41", "", "0x", "#", "zz", "é", "' OR 1 --", &"a".repeat(65), "99999999999999999999999"] {
        assert_invalid_input(journal.resolve_decision(reference), "no decision");
    }
}

#[test]
fn finds_mandate_by_hash_and_session_by_grant_number() {
    let journal = create_sample_journal();
    let session = RecordFixture::new().session;
    assert_eq!(journal.find_mandate(session.mandate.compute_hash()).unwrap().as_ref(), Some(&session.mandate));
    assert_eq!(journal.find_mandate(B256::ZERO).unwrap(), None);
    assert_eq!(journal.find_session(1).unwrap(), Some(session));
    assert_eq!(journal.find_session(2).unwrap(), None);
}

fn matches_filter(stored: &StoredRecord, filter: &RecordFilter) -> bool {
    let record = &stored.record;
    let verdict = as_decision(&record.entry).map(|decision| decision.result.verdict);
    (filter.states.is_empty() || filter.states.contains(&record.state))
        && (filter.verdicts.is_empty() || verdict.is_some_and(|verdict| filter.verdicts.contains(&verdict)))
        && filter.since.is_none_or(|since| since <= record.time)
        && filter.until.is_none_or(|until| record.time < until)
}

/// Pages backwards through all results of `filter`, and returns their sequence numbers, oldest first.
fn list_seqs_by_page(journal: &Journal, mut filter: RecordFilter) -> Vec<u64> {
    let mut seqs = Vec::new();
    while let page @ [oldest, ..] = &journal.list_records(&filter, PAGE_SIZE).unwrap()[..] {
        filter.before_seq = Some(oldest.seq);
        seqs.splice(..0, page.iter().map(|stored| stored.seq));
    }
    seqs
}

#[test]
fn paginates_same_records_as_full_scan() {
    let states = vec![StrategyState::Active, StrategyState::Paused, StrategyState::Restricted];
    let mut records: Vec<_> = build_sample_records().into_iter().cycle().take(70).collect();
    for (index, record) in records.iter_mut().enumerate() {
        record.time = Timestamp(index as u64 / 9);
        record.state = states[index % states.len()];
    }
    let journal = create_journal(&records);
    let all_records = journal.list_records_after(0, 100).unwrap();

    let time_bounds = proptest::option::of((0..9u64).prop_map(Timestamp));
    let verdicts = vec![Verdict::Pass, Verdict::Reject];
    let filters = (subsequence(states, 0..3), subsequence(verdicts, 0..3), time_bounds.clone(), time_bounds)
        .prop_map(|(states, verdicts, since, until)| RecordFilter { states, verdicts, since, until, before_seq: None });
    let config =
        ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    proptest!(config, |(filter in filters)| {
        let matching_records = all_records.iter().filter(|stored| matches_filter(stored, &filter));
        let expected_seqs: Vec<_> = matching_records.map(|stored| stored.seq).collect();
        prop_assert_eq!(list_seqs_by_page(&journal, filter), expected_seqs);
    });
}
