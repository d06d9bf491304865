//! `belay replay`, and its agreement with the same strategy on a devnet.

use std::fs;

use axum::{Json, response::IntoResponse};
use belay_core::{
    Amount, Seconds,
    agent::AgentState,
    proposal::Verdict,
    record::{Fill, JournalEntry},
};
use belay_journal::{Journal, RecordFilter};
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::{
    planners::{mcp_stdio::StdioMcpClient, mock::MockServer},
    support::*,
};

/// The price of WETH in dollars, at intervals of one hour.
const PRICES: [u32; 9] = [2500, 2380, 2150, 1900, 2310, 2640, 2990, 2720, 2400];
/// A price feed's answer for one dollar.
const FEED_UNITS_PER_DOLLAR: u128 = 100_000_000;
/// The relative difference allowed between the final equity on the devnet and in the replay.
const EQUITY_TOLERANCE: Decimal = dec!(0.001);
/// The relative difference allowed between the amounts of corresponding trades.
const TRADE_AMOUNT_TOLERANCE: Decimal = dec!(0.05);
/// Replays an instruction, which needs no strategy directory.
const REPLAY_ARGUMENTS: &[&str] = &["replay", "--instruction", "trade $1,000"];

/// Writes [`PRICES`] to `eth.csv` in the directory of `strategy`.
fn write_price_file(strategy: &TestStrategy) {
    let rows: String = (0..).zip(PRICES).map(|(hour, price)| format!("2024-05-13 {hour:02}:00,{price}\n")).collect();
    fs::write(strategy.get_path().join("eth.csv"), format!("time,price\n{rows}")).unwrap();
}

/// Opens the journal in `directory`, which is relative to the directory of `strategy`.
fn open_journal(strategy: &TestStrategy, directory: &str) -> Journal {
    Journal::open_read_only(&strategy.get_path().join(directory).join("journal.sqlite")).unwrap()
}

fn list_fills(journal: &Journal) -> Vec<Fill> {
    let mut fills = Vec::new();
    for stored in journal.list_records_after(0, 100_000).unwrap() {
        if let JournalEntry::OutcomeUpdate(update) = stored.record.entry {
            fills.extend(update.fill);
        }
    }
    fills
}

fn parse_decimal(value: &Value) -> Decimal {
    value.as_str().unwrap().parse().unwrap()
}

/// Returns whether the planner's latest decision found no drift at `price`, and no operation is in flight.
fn is_rebalanced(journal: &Journal, price: u32) -> bool {
    let agent_state: AgentState = journal.read_checkpoint().unwrap().unwrap_or_default();
    let filter = RecordFilter { verdicts: vec![Verdict::Pass, Verdict::Hold], ..RecordFilter::default() };
    let latest_entry = journal.list_records(&filter, 1).unwrap().pop().map(|stored| stored.record.entry);
    let Some(JournalEntry::Decision(decision)) = latest_entry else { return false };
    decision.input.snapshot.assets[1].round.unwrap().answer == Amount(u128::from(price) * FEED_UNITS_PER_DOLLAR)
        && decision.input.proposal.reason.contains("within its range")
        && !agent_state.operations().iter().any(|operation| operation.is_in_flight())
}

fn build_buy_action() -> Value {
    json!({ "action": "add", "asset": "WETH", "size": "150 USDC", "cited": ["WETH.price"] })
}

fn build_hold_action() -> Value {
    json!({ "action": "hold" })
}

#[tokio::test]
async fn matches_devnet_trades_and_equity_for_same_prices() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::create_authorised(&devnet, &["trade $100,000, stop at $50,000"]).await;
    write_price_file(&strategy);
    let agent = strategy.start_agent().await;
    let live_journal = open_journal(&strategy, ".");
    for price in PRICES {
        devnet.market().advance_time_and_set_price(Seconds::HOUR, price.into()).await.unwrap();
        wait_until(&format!("the portfolio to be rebalanced at {price}"), async || {
            // The planner runs again only after its cadence has elapsed in chain time.
            devnet.market().advance_time(Seconds(2)).await.unwrap();
            is_rebalanced(&live_journal, price)
        })
        .await;
    }
    agent.stop_with_signal(Signal::TERM).await.assert_success();

    let report = strategy.run_json_command(&["replay", "--prices", "eth.csv", "--journal", "replayed"]).await;
    let live_equity = parse_decimal(&strategy.run_json_command(&["status"]).await["equity"]);
    let replayed_equity = parse_decimal(&report["final_equity"]);
    assert!(
        (live_equity - replayed_equity).abs() <= live_equity * EQUITY_TOLERANCE,
        "the final equity is {live_equity} on the devnet and {replayed_equity} in the replay"
    );
    let live_fills = list_fills(&live_journal);
    let replayed_fills = list_fills(&open_journal(&strategy, "replayed"));
    assert!(live_fills.iter().any(|fill| fill.asset_in.to_string() == "WETH"), "no sale of WETH in {live_fills:?}");
    assert_eq!(live_fills.len(), replayed_fills.len(), "{live_fills:?}\n{replayed_fills:?}");
    for (live, replayed) in live_fills.iter().zip(&replayed_fills) {
        assert_eq!(live.asset_in, replayed.asset_in);
        let difference = (live.amount_in - replayed.amount_in).abs();
        assert!(difference <= live.amount_in * TRADE_AMOUNT_TOLERANCE, "{live:?}\n{replayed:?}");
    }

    let comparison = strategy.run_json_command(&["replay", "--decisions"]).await;
    assert!(comparison["decisions"].as_u64().unwrap() > PRICES.len() as u64, "{comparison}");
    assert_eq!(comparison["changed"], 0, "{comparison}");
    let output = strategy.run_command(&["replay", "--decisions", "--planner", "manual"]).await.assert_failure(1, &[]);
    assert!(output.stdout.contains("REGRESSION: an exit that was made is no longer made"), "{}", output.stdout);
}

#[tokio::test]
async fn writes_verifiable_journal_and_html_report_without_strategy_directory() {
    let strategy = TestStrategy::new_offline();
    write_price_file(&strategy);
    let arguments =
        [REPLAY_ARGUMENTS, &["--prices", "ETH=eth.csv", "--journal", "replayed", "--html", "report.html"]].concat();
    let report = strategy.run_json_command(&arguments).await;
    assert_eq!(report["bars"], PRICES.len());
    assert_eq!(report["breaches"], 0);
    assert_eq!(report["first_time"], "2024-05-13T00:00:00Z");
    assert_eq!(report["last_time"], "2024-05-13T08:00:00Z");
    let fill_count = list_fills(&open_journal(&strategy, "replayed")).len();
    assert!(fill_count > 0);
    assert_eq!(report["trades"], fill_count);

    assert!(fs::read_to_string(strategy.get_path().join("report.html")).unwrap().contains("<svg"));
    assert_eq!(strategy.run_json_command(&["-C", "replayed", "verify", "--offline"]).await["ok"], true);
    let explanation = strategy.run_json_command(&["-C", "replayed", "explain", "1"]).await;
    assert!(explanation.to_string().contains("below its range"), "{explanation}");
    strategy.run_command(&arguments).await.assert_failure(2, &["not empty"]);
}

#[tokio::test]
async fn runs_all_scenarios_without_breaches() {
    let strategy = TestStrategy::new_offline();
    let report = strategy.run_json_command(&[REPLAY_ARGUMENTS, &["--scenario", "all"]].concat()).await;
    assert_eq!(report["runs"].as_array().unwrap().len(), 6);
    assert_eq!(report["breaches"], 0);
    assert!(parse_decimal(&report["final_equity"]) < dec!(900), "{report}");
}

#[tokio::test]
async fn rejects_invalid_arguments() {
    let strategy = TestStrategy::new_offline();
    write_price_file(&strategy);
    strategy.run_command(&["replay", "--prices", "eth.csv"]).await.assert_failure(2, &["--instruction"]);
    for (arguments, expected_error) in [
        (["--prices", "BTC=eth.csv"], "BTC is not in the mandate"),
        (["--prices", "missing.csv"], "missing.csv"),
        (["--scenario", "flood"], "yield-shift"),
        (["--html", "eth.csv"], "not an .html file"),
    ] {
        strategy.run_command(&[REPLAY_ARGUMENTS, &arguments].concat()).await.assert_failure(2, &[expected_error]);
    }
}

#[tokio::test]
async fn repeats_model_replay_from_cached_responses() {
    // The responses omit `usage`, as some providers' do.
    let model = MockServer::start(|request_index, _| {
        let action = if request_index == 2 { build_buy_action() } else { build_hold_action() };
        let draft = json!({ "report": "So.", "strategy": action });
        let message = json!({ "role": "assistant", "content": draft.to_string() });
        Some(Json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] })).into_response())
    })
    .await;
    let strategy = TestStrategy::new_offline();
    write_price_file(&strategy);
    strategy.run_json_command(&["init", "trade $1,000", "--model", "scripted"]).await;
    let settings = format!("version = 1\n[planner]\nurl = '{}/v1'\n", model.url);
    fs::write(strategy.get_path().join("settings.toml"), settings).unwrap();

    let report = strategy.run_json_command(&["replay", "--prices", "eth.csv"]).await;
    let planner_summary = &report["runs"][0]["planner"];
    assert_eq!(planner_summary["trades"], 1, "{report}");
    assert_eq!(planner_summary["escalations"], 1, "{report}");
    assert_eq!(planner_summary["failures"], 0, "{report}");
    assert_eq!(strategy.run_json_command(&["replay", "--prices", "eth.csv"]).await, report);
    assert_eq!(model.requests().len(), PRICES.len());
}

#[tokio::test]
async fn advances_one_bar_per_new_mcp_proposal() {
    let strategy = TestStrategy::new_offline();
    write_price_file(&strategy);
    let arguments = [REPLAY_ARGUMENTS, &["--prices", "eth.csv", "--mcp", "--json"]].concat();
    let mut client = StdioMcpClient::connect(&strategy, &arguments).await;
    for (request_id, action, expected_outcome, expected_price) in [
        ("a", build_buy_action(), "committed", PRICES[1]),
        // A repeated request id returns the first outcome and does not advance the replay.
        ("a", build_buy_action(), "committed", PRICES[1]),
        ("b", build_hold_action(), "not_submitted", PRICES[2]),
    ] {
        let proposal = json!({ "request_id": request_id, "report": "So.", "strategy": action });
        let result = client.call_tool(&json!({ "name": "propose", "arguments": proposal })).await;
        assert_eq!(result["outcome"], expected_outcome);
        let view = client.call_tool(&json!({ "name": "view" })).await;
        assert_eq!(parse_decimal(&view["assets"][1]["price"]["value"]), expected_price.into());
    }

    let output = client.disconnect().await;
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stderr).unwrap();
    assert_eq!(report["trades"], 1);
    assert_eq!(report["runs"][0]["planner"]["name"], "MCP client");
}
