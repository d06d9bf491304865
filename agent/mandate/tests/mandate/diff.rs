//! Comparisons of two mandates.

use belay_core::mandate::{ModelConfig, ModelProvider, PlannerConfig};
use belay_mandate::diff_mandates;

use crate::fixtures::{FULL_MANDATE, MINIMAL_MANDATE, list_mutations, parse_valid_mandate, parse_with_line};

#[test]
fn marks_loosening_changes() {
    for (tight_line, loose_line) in [
        ("risk_threshold = 900", "risk_threshold = 899"),
        ("limits.order_cap = '20%'", "limits.order_cap = '21%'"),
        ("term = '7d'", "term = 'none'"),
        ("level = 'approved'", "level = 'bounded'"),
        ("timeouts.at_expiry = 'settle'", "timeouts.at_expiry = 'hold'"),
        ("guardrails.max_drawdown = '5%'", ""),
        ("guardian = '0x1111111111111111111111111111111111111111'", ""),
        ("reviewer.model = 'any'", ""),
        ("", "planner.mcp_identities = ['analyst']"),
        ("", "research.news.kind = 'feed'"),
        ("planner.weight = '50%'", "planner.weight = '51%'"),
    ] {
        let tight = parse_with_line(tight_line);
        let loose = parse_with_line(loose_line);
        let changes = diff_mandates(&tight, &loose);
        assert!(changes.iter().any(|change| change.is_loosening), "{changes:?}");
        let changes = diff_mandates(&loose, &tight);
        assert!(!changes.is_empty() && changes.iter().all(|change| !change.is_loosening), "{changes:?}");
    }
}

#[test]
fn marks_added_asset_as_loosening() {
    let extended = parse_valid_mandate(&format!("{MINIMAL_MANDATE}[assets.aUSDC]"));
    let changes = diff_mandates(&parse_valid_mandate(MINIMAL_MANDATE), &extended);
    assert!(changes.iter().any(|change| change.key == "assets.aUSDC.token" && change.is_loosening));
}

#[test]
fn reports_no_change_for_equal_mandates() {
    assert_eq!(diff_mandates(&parse_valid_mandate(FULL_MANDATE), &parse_valid_mandate(FULL_MANDATE)), []);
}

#[test]
fn reports_change_of_every_number_and_address() {
    let mandate = parse_valid_mandate(FULL_MANDATE);
    let mut unreported_pointers: Vec<_> = list_mutations(&mandate)
        .into_iter()
        .filter(|mutation| diff_mandates(&mandate, &mutation.value).is_empty())
        .map(|mutation| mutation.pointer)
        .collect();
    unreported_pointers.sort();
    // No key sets these fields: the base asset has no concentration cap, and a vault has no feed.
    let constant_fields = ["0/concentration_cap", "3/feed", "3/feed_lag", "3/heartbeat", "3/max_age"];
    assert_eq!(unreported_pointers, constant_fields.map(|field| format!("/assets/{field}")));
}

#[test]
fn identifies_model_planner_by_name_prompt_and_guidance() {
    let mut original = parse_valid_mandate(MINIMAL_MANDATE).planning;
    original.planner = PlannerConfig::Model(ModelConfig::new(ModelProvider::OpenAi, "one"));
    let is_same_after = |edit: fn(&mut ModelConfig, &mut String)| {
        let mut planning = original.clone();
        let PlannerConfig::Model(model) = &mut planning.planner else { unreachable!() };
        edit(model, &mut planning.guidance);
        planning.has_same_planner(&original)
    };
    assert!(is_same_after(|model, _| model.daily_tokens = 1));
    assert!(!is_same_after(|model, _| model.model = "two".into()));
    assert!(!is_same_after(|model, _| model.prompt = "be bold".into()));
    assert!(!is_same_after(|_, guidance| *guidance = "be bold".into()));
}
