//! Pins the bytes of prompts and schemas. Their hash names a cache file, so any change invalidates users' caches.

use std::path::Path;

use belay_core::{
    DecisionNumber, Seconds,
    facts::Freshness,
    mandate::{ModelProvider, ResearchConfig, ResearchKind},
    proposal::{DecisionOutcome, ProposalIntent, Verdict},
    testing::{build_asset_view, build_fact, build_market_view, build_planner_view},
    view::{PlannerView, RecentDecision},
};
use belay_planner::{
    model::{ModelPlanner, ModelReviewer},
    research::{ResearchSource, SourceLocation},
};
use rust_decimal::{Decimal, dec};

use crate::support::{build_client, start_buying_provider};

const PLANNER_CACHE_FILE: &str = "65e88bf9d6c0082fde1dfed7f89ef2928492024a4483f4412ed0db1c89b8f115.json";
const REVIEWER_CACHE_FILE: &str = "fcdbf79f4353ff02f9eaaf7e200f43b67c31d404706698b0d7703e4938a488fd.json";

/// Returns a view with live, stale and missing facts, and enough assets for a `move`.
fn build_mixed_view() -> PlannerView {
    let mut view = build_planner_view([
        build_asset_view("WETH", dec!(2000), dec!(0.25)),
        build_market_view("aUSDC", dec!(0.1), dec!(0.04), dec!(0.7)),
    ]);
    view.gas_cost = build_fact(Some(dec!(0.02)), Freshness::Stale);
    view.recent_decisions.push(RecentDecision {
        number: DecisionNumber(1),
        time: view.time - Seconds::HOUR,
        intent: ProposalIntent::Hold,
        asset: "WETH".parse().ok(),
        verdict: Verdict::Pass,
        outcome: DecisionOutcome::Committed,
    });
    view
}

fn build_notes_source(path: &Path) -> ResearchSource {
    let config = ResearchConfig {
        name: "notes".into(),
        kind: ResearchKind::Notes,
        pointer: None,
        refresh_interval: Seconds::HOUR,
    };
    ResearchSource::new(config, SourceLocation::Path(path.into())).unwrap()
}

fn read_single_file_name(directory: &Path) -> String {
    let mut entries: Vec<_> = directory.read_dir().unwrap().collect();
    assert_eq!(entries.len(), 1);
    entries.remove(0).unwrap().file_name().into_string().unwrap()
}

#[tokio::test]
async fn keeps_released_cache_keys() {
    let provider = start_buying_provider().await;
    let directory = tempfile::tempdir().unwrap();
    let build_cached_client = |name: &str| {
        build_client(ModelProvider::OpenAi, &provider.url, 0).with_cache_directory(directory.path().join(name))
    };
    let view = build_mixed_view();
    let preferences = ["No buying on Fridays.".to_owned()];
    let notes_path = directory.path().join("notes.txt");
    std::fs::write(&notes_path, "A \"quoted\" note.").unwrap();
    let sources = vec![build_notes_source(&notes_path), build_notes_source(&directory.path().join("absent.txt"))];

    let mut planner = ModelPlanner::new(build_cached_client("planner"), "Prefer small orders.", sources);
    for hours_ago in (1..=200).rev() {
        let price = Decimal::from(1900 + hours_ago * 7 % 300);
        planner.record_price("WETH".parse().unwrap(), view.time - Seconds::from_hours(hours_ago), price);
    }
    let proposal = planner.request_proposal(&view, &preferences).await.proposal;
    let mut reviewer = ModelReviewer::new(build_cached_client("reviewer"), "Prefer small orders.");
    reviewer.review_proposal(&view, &proposal, &preferences).await;

    assert_eq!(read_single_file_name(&directory.path().join("planner")), PLANNER_CACHE_FILE);
    assert_eq!(read_single_file_name(&directory.path().join("reviewer")), REVIEWER_CACHE_FILE);
}
