//! The re-evaluation of recorded decisions.

use belay_core::{
    Bps,
    mandate::{Mandate, PlannerConfig},
};
use rust_decimal::dec;

use super::fixtures::{build_rebalancing_mandate, record_journal};
use crate::{
    DEFAULT_SEED, ReplayRunner, StressScenario,
    reevaluate::{ReevaluationReport, RegressionKind},
};

fn find_first_regression(report: &ReevaluationReport) -> Option<RegressionKind> {
    report.changes.iter().find_map(|change| change.regression)
}

#[tokio::test]
async fn verifies_replay_journal_and_reports_changes_under_draft() {
    let mandate = build_rebalancing_mandate(Bps::from_percent(70));
    let recording = record_journal(&mandate, &StressScenario::Crash.build_scenario(&mandate, DEFAULT_SEED)).await;
    assert_eq!(recording.journal.verify().unwrap().problems, Default::default());
    let reevaluate_draft = async |edit: fn(&mut Mandate)| {
        let mut draft = mandate.clone();
        edit(&mut draft);
        ReplayRunner::new(&draft).reevaluate_journal(&recording.journal).await.unwrap()
    };

    let report = reevaluate_draft(|_| ()).await;
    assert_eq!(report.changed_count, 0);
    assert_eq!(find_first_regression(&report), None);

    let report = reevaluate_draft(|draft| draft.limits.order_cap = Bps::from_percent(5)).await;
    assert!(report.changed_count > 0);
    assert_eq!(find_first_regression(&report), None);

    let report = reevaluate_draft(|draft| draft.planning.planner = PlannerConfig::Manual).await;
    assert!(report.changed_count > 0);
    assert_eq!(find_first_regression(&report), None);

    let report = reevaluate_draft(|draft| draft.risk_threshold = dec!(100)).await;
    assert_eq!(find_first_regression(&report), Some(RegressionKind::ExitDropped));

    let report = reevaluate_draft(|draft| draft.assets[1].concentration_cap = Bps::ONE).await;
    assert_eq!(find_first_regression(&report), Some(RegressionKind::PurchaseAllowed));
}
