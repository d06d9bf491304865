//! Explanations, CSV exports and statements.

use alloy_primitives::B256;
use belay_core::{
    Amount, DecisionNumber, Seconds,
    account::{Approval, EquityThresholds},
    chain_log::{ChainEvent, ChainLog},
    local,
    proposal::{DecisionOutcome, Proposal},
    record::{Holding, Holdings, JournalEntry, JournalRecord},
    request::SignedApproval,
    risk::RiskCheckInput,
};
use rust_decimal::{Decimal, dec};

use super::fixtures::*;
use crate::{Journal, TimeRange};

#[track_caller]
fn assert_contains_in_order(text: &str, expected_fragments: &[&str]) {
    let mut remainder = text;
    for fragment in expected_fragments {
        let Some((_, after)) = remainder.split_once(fragment) else { panic!("expected `{fragment}` next in:\n{text}") };
        remainder = after;
    }
}

#[test]
fn explains_approved_trade_under_its_original_id() {
    let fixture = RecordFixture::new();
    let journal = create_sample_journal();
    let escalated = fixture.build_decision(4, build_buy_proposal(1_500));
    let number = escalated.number;
    let original_id = journal.find_decision_id(number).unwrap().unwrap();
    assert_eq!(journal.read_decision_status(number).unwrap().unwrap().outcome, DecisionOutcome::AwaitingApproval);

    let trade = escalated.result.trade.unwrap();
    let approval = Approval {
        max_amount_in: trade.max_amount_in,
        min_amount_out: trade.min_amount_out,
        expiry: START_TIME + Seconds::from_minutes(10),
        signature: [0; 65].into(),
    };
    let signed_approval = Box::new(SignedApproval { approver: local::OWNER, approval });
    let approved_input = RiskCheckInput { signed_approval: Some(signed_approval.clone()), ..escalated.input };
    journal.append_records(&[build_record(JournalEntry::Approved { decision: number, signed_approval })]).unwrap();
    journal.append_records(&fixture.build_execution_records(fixture.evaluate_input(number, approved_input))).unwrap();

    let explanation = journal.explain_decision(number).unwrap();
    assert_eq!(explanation.status.id, original_id);
    assert_contains_in_order(
        &explanation.to_string(),
        &[
            "#4: pass, committed",
            "by the planner: buy WETH for 1500 USDC",
            "alternative: wait for a better price",
            &fixture.session.mandate.compute_hash().to_string(),
            "balance 0 WETH; feed price $2000, 5s old",
            "quote: 0.75 WETH for 1500 USDC",
            "escalate  person",
            &format!("approved by {}", local::OWNER),
            "Admitted trade\n  pay at most 1500 USDC",
            "committed: paid 1500 USDC",
            "state active; equity 10000 USDC",
        ],
    );
    assert_eq!(journal.verify().unwrap().problems.count, 0);
}

fn export_csv_rows(journal: &Journal, period: TimeRange) -> Vec<csv::StringRecord> {
    let mut csv = Vec::new();
    let record_count = journal.write_csv(period, &mut csv).unwrap();
    let rows: Vec<_> = csv::Reader::from_reader(&csv[..]).into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len() as u64, record_count);
    rows
}

#[test]
fn sanitizes_untrusted_text_in_explanation_and_csv() {
    let journal = create_sample_journal();
    let proposal = Proposal::new_hold("=1\n\u{1b}[2J\",@2;=3\t+4");
    journal.append_records(&RecordFixture::new().build_proposal_records(5, proposal)).unwrap();
    assert!(journal.explain_decision(DecisionNumber(5)).unwrap().to_string().contains("reason: =1  [2J\",@2;=3 +4\n"));

    let rows = export_csv_rows(&journal, TimeRange::default());
    assert_eq!(rows.len(), 8);
    assert_eq!(&rows[7][14], "#5 the planner: hold: =1  [2J\",@2,=3 +4");
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
}

#[test]
fn exports_fill_columns_and_filters_csv_by_period() {
    let journal = create_sample_journal();
    let id = journal.find_decision_id(DecisionNumber(2)).unwrap().unwrap();
    let fill_row = &export_csv_rows(&journal, TimeRange::default())[4];
    assert_eq!(fill_row[5], id.to_string());
    assert_eq!(&fill_row[7], "committed");
    assert_eq!(&fill_row[8], "USDC");
    assert_eq!(&fill_row[9], "500");

    let later_period = TimeRange { since: Some(START_TIME + Seconds(1)), until: None };
    assert!(export_csv_rows(&journal, later_period).is_empty());
}

/// Builds a holdings record whose time is `block` seconds after [`START_TIME`].
fn build_valuation_record(block: u64, usdc: Decimal, weth: Decimal, weth_price: Option<Decimal>) -> JournalRecord {
    let holdings = Holdings {
        block,
        equity: weth_price.map(|price| usdc + weth * price),
        liquid_equity: None,
        thresholds: EquityThresholds::default(),
        assets: vec![
            Holding { symbol: "USDC".parse().unwrap(), balance: Some(usdc), price: Some(Decimal::ONE) },
            Holding { symbol: "WETH".parse().unwrap(), balance: Some(weth), price: weth_price },
        ],
    };
    JournalRecord { time: START_TIME + Seconds(block), ..build_record(JournalEntry::Holdings(Box::new(holdings))) }
}

fn build_chain_log(block: u64, event: ChainEvent) -> Box<ChainLog> {
    Box::new(ChainLog { block, transaction: B256::ZERO, log_index: 0, event })
}

fn create_journal_with_transfers() -> Journal {
    let fixture = RecordFixture::new();
    let mut trade_records = fixture.build_proposal_records(1, build_buy_proposal(500));
    let JournalEntry::OutcomeUpdate(update) = &mut trade_records[2].entry else { panic!("expected an outcome update") };
    update.fill.as_mut().unwrap().amount_out = dec!(0.25);
    let build_deposit = |usdc: u128| ChainEvent::Funded { token: local::USDC, amount: Amount(usdc * ONE_USDC) };
    let withdrawal = ChainEvent::Withdrawn { token: local::WETH, amount: Amount(10u128.pow(17)) };

    let mut records =
        vec![fixture.build_session_record(), build_valuation_record(100, dec!(10_000), dec!(0), Some(dec!(2_000)))];
    records.extend(trade_records);
    records.extend([
        build_record(JournalEntry::Chain(build_chain_log(102, build_deposit(9_999)))),
        build_record(JournalEntry::Reorged(build_chain_log(102, build_deposit(9_999)))),
        build_record(JournalEntry::Chain(build_chain_log(103, withdrawal))),
        // The USDC balance includes a plain transfer of 70, and a deposit of 1,000 whose event is recorded later.
        build_valuation_record(110, dec!(10_570), dec!(0.15), Some(dec!(2_400))),
        build_record(JournalEntry::Chain(build_chain_log(104, build_deposit(1_000)))),
        build_valuation_record(120, dec!(10_570), dec!(0.15), Some(dec!(2_200))),
        build_valuation_record(130, dec!(10_570), dec!(0.15), None),
    ]);
    create_journal(&records)
}

#[test]
fn excludes_deposits_withdrawals_and_transfers_from_profit() {
    let journal = create_journal_with_transfers();
    let build_statement = |start_offset, end_offset| {
        let since = Some(START_TIME + Seconds(start_offset));
        let until = Some(START_TIME + Seconds(end_offset));
        journal.build_statement(TimeRange { since, until })
    };

    let first = build_statement(0, 111).unwrap();
    assert_eq!(first.deposits, Some(dec!(1_000)));
    assert_eq!(first.withdrawals, Some(dec!(240)));
    assert_eq!(first.other_transfers, Some(dec!(70)));
    assert_eq!(first.profit, Some(dec!(100)));
    assert_eq!(first.closing_equity, Some(dec!(10_930)));
    assert_eq!(first.trade_count, 1);
    assert!(first.to_string().contains("-240.0000"), "{first}");

    let second = build_statement(111, 121).unwrap();
    assert_eq!(second.deposits, Some(dec!(0)));
    assert_eq!(second.profit, Some(dec!(-30)));
    assert_eq!(second.trade_count, 0);

    assert_eq!(build_statement(121, 131).unwrap().profit, None);
    assert_invalid_input(build_statement(131, 140), "no valuation");
}
