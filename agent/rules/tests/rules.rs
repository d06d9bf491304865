//! The proposals of each rule planner, and the invariants of the registry.

use belay_core::{
    Bps, DecisionNumber, Seconds,
    facts::Freshness,
    mandate::{ModelConfig, ModelProvider, PlannerConfig, RuleConfig},
    proposal::{DecisionOutcome, Proposal, ProposalIntent, Verdict},
    testing::{build_asset_view, build_fact, build_live_fact, build_market_view, build_planner_view, build_weth_view},
    view::{PlannerView, RecentDecision},
};
use belay_rules::{
    BuildPlannerError, RULES, RulePlanner, build_planner, compute_history_window, find_rule,
    testing::build_rule_config, validate_parameters,
};
use rust_decimal::{Decimal, dec};

fn build_default_planner(name: &str) -> Box<dyn RulePlanner> {
    build_planner(&build_rule_config(name, &[])).unwrap()
}

fn build_trend_planner() -> Box<dyn RulePlanner> {
    let overrides = [
        ("fast", Seconds::from_hours(4).into()),
        ("slow", Seconds::from_hours(48).into()),
        ("stop", Bps::from_percent(5).into()),
    ];
    build_planner(&build_rule_config("trend", &overrides)).unwrap()
}

/// Builds a trend planner that has recorded two days of a linear price rise to 2,000.
fn build_trend_planner_in_uptrend() -> Box<dyn RulePlanner> {
    let mut planner = build_trend_planner();
    let now = build_weth_view(dec!(0)).time;
    for hours_ago in (1..=48).rev() {
        let price = Decimal::from(2000 - 10 * hours_ago);
        planner.record_price("WETH".parse().unwrap(), now - Seconds::from_hours(hours_ago), price);
    }
    planner
}

fn build_yield_planner() -> Box<dyn RulePlanner> {
    let overrides = [
        ("low", Bps::from_percent(3).into()),
        ("high", Bps::from_percent(12).into()),
        ("ease_from", Bps::from_percent(85).into()),
    ];
    build_planner(&build_rule_config("yield", &overrides)).unwrap()
}

fn build_later_view(elapsed_hours: u64, price: u32, weight: Decimal) -> PlannerView {
    let mut view = build_planner_view([build_asset_view("WETH", price.into(), weight)]);
    view.time += Seconds::from_hours(elapsed_hours);
    view
}

/// Formats `proposal`, and asserts that a trade cites its asset's price and lists an alternative.
fn summarize_proposal(proposal: Proposal) -> String {
    let Some(action) = proposal.action else { return "hold".into() };
    assert!(proposal.citations.iter().any(|citation| citation.fact == format!("{}.price", action.asset)));
    assert!(!proposal.alternatives.is_empty());
    let funding = action.execution.funding_asset.map(|symbol| format!(" from {symbol}")).unwrap_or_default();
    format!("{} {} {}{funding}", action.side, action.asset, action.size)
}

fn record_unfilled_decision(view: &mut PlannerView, intent: ProposalIntent, symbol: &str, outcome: DecisionOutcome) {
    view.recent_decisions.push(RecentDecision {
        number: DecisionNumber(1),
        time: view.time,
        intent,
        asset: symbol.parse().ok(),
        verdict: Verdict::Hold,
        outcome,
    });
}

#[test]
fn accepts_defaults_of_every_rule() {
    for rule in RULES {
        let config = rule.build_default_config();
        assert_eq!(RULES.iter().filter(|other| other.name == rule.name).count(), 1, "{}", rule.name);
        assert_eq!(validate_parameters(&config), Ok(()), "{}", rule.name);
        assert!((rule.build_planner)(&config).is_ok(), "{}", rule.name);
    }
}

#[test]
fn rejects_model_unknown_rule_and_missing_parameter() {
    let get_error = |name: &str| {
        build_planner(&PlannerConfig::Rule(RuleConfig { name: name.into(), parameters: Vec::new() })).err()
    };
    assert_eq!(get_error("other"), Some(BuildPlannerError::UnknownRule("other".into())));
    assert!(matches!(get_error("trend"), Some(BuildPlannerError::InvalidParameter(error)) if error.key == "weight"));
    let model = PlannerConfig::Model(ModelConfig::new(ModelProvider::OpenAi, "any"));
    assert_eq!(build_planner(&model).err(), Some(BuildPlannerError::ModelPlanner));
}

#[test]
fn requests_two_slow_windows_of_history_for_trend() {
    let compute_window = |name| compute_history_window(&find_rule(name).unwrap().build_default_config());
    assert_eq!(compute_window("trend"), Some(Seconds::from_days(14)));
    assert_eq!(compute_window("rebalance"), None);
}

#[test]
fn holds_on_stale_price() {
    let mut view = build_planner_view([
        build_asset_view("WETH", dec!(2000), dec!(0)),
        build_market_view("aUSDC", dec!(0), dec!(0.05), dec!(0.5)),
    ]);
    for asset in &mut view.assets[1..] {
        asset.price = build_fact(asset.price.get_live_value(), Freshness::Stale);
    }
    for rule in RULES {
        let proposal = build_default_planner(rule.name).create_proposal(&view);
        assert_eq!(proposal, Proposal::new_hold("a price or a balance is not live"), "{}", rule.name);
    }
}

#[test]
fn backs_off_after_rejected_or_denied_purchase() {
    for (outcome, attempt_count, expected_delay) in [
        (DecisionOutcome::NotSubmitted, 1, Seconds(60)),
        (DecisionOutcome::NotSubmitted, 3, Seconds(960)),
        (DecisionOutcome::Denied, 1, Seconds::DAY),
    ] {
        let mut planner = build_default_planner("rebalance");
        let mut view = build_weth_view(dec!(0));
        for _ in 0..attempt_count {
            record_unfilled_decision(&mut view, ProposalIntent::Add, "WETH", outcome);
        }
        view.time += expected_delay - Seconds(1);
        assert_eq!(summarize_proposal(planner.create_proposal(&view)), "hold");
        view.time += Seconds(1);
        assert_eq!(summarize_proposal(planner.create_proposal(&view)), "buy WETH target 50%");
    }
}

mod buy_and_hold {
    use super::*;

    #[test]
    fn buys_once_despite_price_drop_or_restart() {
        let mut planner = build_default_planner("buy-and-hold");
        let summaries = [dec!(0), dec!(0.2), dec!(0.5), dec!(0.2), dec!(0)]
            .map(|weight| summarize_proposal(planner.create_proposal(&build_weth_view(weight))));
        assert_eq!(summaries, ["buy WETH target 50%", "buy WETH target 50%", "hold", "hold", "hold"]);

        let mut restarted = build_default_planner("buy-and-hold");
        assert_eq!(summarize_proposal(restarted.create_proposal(&build_weth_view(dec!(0.2)))), "hold");
    }
}

mod rebalance {
    use super::*;

    #[test]
    fn trades_only_outside_drift_range() {
        let mut planner = build_default_planner("rebalance");
        let summaries = [dec!(0.44), dec!(0.45), dec!(0.55), dec!(0.56)]
            .map(|weight| summarize_proposal(planner.create_proposal(&build_weth_view(weight))));
        assert_eq!(summaries, ["buy WETH target 50%", "hold", "hold", "sell WETH target 50%"]);
    }
}

mod trend {
    use super::*;

    #[test]
    fn buys_recorded_uptrend_with_stop() {
        let proposal = build_trend_planner_in_uptrend().create_proposal(&build_weth_view(dec!(0)));
        assert_eq!(proposal.action.as_ref().unwrap().stop_loss, Some(dec!(1900)));
        assert_eq!(summarize_proposal(proposal), "buy WETH target 50%");
    }

    #[test]
    fn holds_without_price_history() {
        assert_eq!(summarize_proposal(build_trend_planner().create_proposal(&build_weth_view(dec!(0)))), "hold");
    }

    #[test]
    fn trails_stop_and_reenters_only_above_previous_peak() {
        let mut planner = build_trend_planner_in_uptrend();
        let steps = [(1, 2200, dec!(0.5)), (2, 2080, dec!(0.5)), (3, 2150, dec!(0)), (4, 2210, dec!(0))];
        let summaries = steps.map(|(elapsed_hours, price, weight)| {
            summarize_proposal(planner.create_proposal(&build_later_view(elapsed_hours, price, weight)))
        });
        assert_eq!(summaries, ["hold", "sell WETH target 0%", "hold", "buy WETH target 50%"]);
    }

    #[test]
    fn sells_on_downward_crossover() {
        let proposal = build_trend_planner_in_uptrend().create_proposal(&build_later_view(24, 1500, dec!(0.4)));
        assert!(proposal.reason.contains("fallen below the slow"), "{}", proposal.reason);
        assert_eq!(summarize_proposal(proposal), "sell WETH target 0%");
    }
}

mod equal_weight {
    use super::*;

    #[test]
    fn ignores_rates_and_utilisation() {
        let view = build_planner_view([
            build_market_view("A", dec!(0.5), dec!(0.09), dec!(0.94)),
            build_market_view("B", dec!(0), dec!(0), dec!(0.9)),
        ]);
        assert_eq!(summarize_proposal(build_default_planner("even").create_proposal(&view)), "buy B target 50%");
    }
}

mod yield_band {
    use super::*;

    #[test]
    fn supplies_to_highest_eligible_rate() {
        let view = build_planner_view([
            build_market_view("A", dec!(0), dec!(0.04), dec!(0.5)),
            build_market_view("B", dec!(0), dec!(0.06), dec!(0.7)),
            build_market_view("C", dec!(0), dec!(0.2), dec!(0.5)),
            build_market_view("D", dec!(0), dec!(0.1), dec!(0.84)),
        ]);
        assert_eq!(summarize_proposal(build_yield_planner().create_proposal(&view)), "buy B target 100%");
    }

    #[test]
    fn moves_only_below_min_rate_when_monthly_gain_covers_gas() {
        for (source_rate, gas_cost, expected) in [
            (dec!(0.02), dec!(1.6), "buy B target 100% from A"),
            (dec!(0.02), dec!(1.7), "hold"),
            (dec!(0.03), dec!(0), "hold"),
        ] {
            let mut view = build_planner_view([
                build_market_view("A", dec!(1), source_rate, dec!(0.3)),
                build_market_view("B", dec!(0), dec!(0.06), dec!(0.7)),
            ]);
            view.gas_cost = build_live_fact(gas_cost);
            assert_eq!(summarize_proposal(build_yield_planner().create_proposal(&view)), expected);
        }
    }

    #[test]
    fn unwinds_in_thirds_as_utilisation_rises() {
        let mut planner = build_yield_planner();
        for (weight, utilisation, expected) in [
            (dec!(0.6), dec!(0.84), "hold"),
            (dec!(0.6), dec!(0.85), "sell A target 40%"),
            (dec!(0.4), dec!(0.87), "hold"),
            (dec!(0.4), dec!(0.88), "sell A target 20%"),
            (dec!(0.2), dec!(0.9), "sell A target 0%"),
        ] {
            let view = build_planner_view([build_market_view("A", weight, dec!(0.06), utilisation)]);
            assert_eq!(summarize_proposal(planner.create_proposal(&view)), expected);
        }
    }

    #[test]
    fn selects_other_market_after_rejected_purchase() {
        let mut view = build_planner_view([
            build_market_view("A", dec!(0.1), dec!(0.08), dec!(0.5)),
            build_market_view("B", dec!(0.1), dec!(0.04), dec!(0.5)),
        ]);
        record_unfilled_decision(&mut view, ProposalIntent::Add, "A", DecisionOutcome::NotSubmitted);
        view.time += Seconds::DAY;
        assert_eq!(summarize_proposal(build_yield_planner().create_proposal(&view)), "buy B target 90%");
    }

    #[test]
    fn unwinds_despite_pending_approval_and_failed_exit() {
        let mut view = build_planner_view([
            build_market_view("A", dec!(0.1), dec!(0.08), dec!(0.5)),
            build_market_view("B", dec!(0.3), dec!(0.08), dec!(0.92)),
            build_market_view("C", dec!(0.3), dec!(0.08), dec!(0.92)),
        ]);
        record_unfilled_decision(&mut view, ProposalIntent::Add, "A", DecisionOutcome::AwaitingApproval);
        record_unfilled_decision(&mut view, ProposalIntent::Reduce, "B", DecisionOutcome::Failed);
        view.labels.verification_pending = true;
        view.time += Seconds::HOUR;
        assert_eq!(summarize_proposal(build_yield_planner().create_proposal(&view)), "sell C target 0%");
    }
}
