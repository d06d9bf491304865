//! Grants that are sized from mandate files.

use alloy_primitives::Address;
use belay_core::{
    Amount, Bps, Seconds, Timestamp, account::EquityThresholds, mandate::GrantInputs, venue::VenueAddresses,
};

use crate::fixtures::{
    FULL_MANDATE, MINIMAL_MANDATE, insert_line, list_mutations, parse_valid_mandate, parse_with_line,
};

const NOW: Timestamp = Timestamp(Seconds::from_days(100).0);
const OWNER: Address = Address::repeat_byte(2);

fn to_usdc_units(whole_tokens: u128) -> Amount {
    Amount(whole_tokens * 1_000_000)
}

fn build_grant_inputs() -> GrantInputs<'static> {
    GrantInputs {
        equity: to_usdc_units(500),
        key: Address::repeat_byte(1),
        owner: OWNER,
        now: NOW,
        venues: VenueAddresses::from_fn(|venue| Address::repeat_byte(3 + venue as u8)),
        ..GrantInputs::default()
    }
}

#[test]
fn sizes_grant_from_equity() {
    let (grant, thresholds) = parse_valid_mandate(MINIMAL_MANDATE).build_grant(&build_grant_inputs()).unwrap();
    assert_eq!(grant.turnover_cap, to_usdc_units(500));
    assert_eq!(grant.unsigned_cap, to_usdc_units(400));
    assert_eq!(grant.loss_budget, to_usdc_units(5));
    assert_eq!(grant.expiry, NOW + Seconds::DAY);
    assert_eq!(grant.approver, OWNER);
    assert_eq!(grant.exit_gas_reserve, Amount(600_000_000_000_000));
    assert_eq!(thresholds.risk_threshold, to_usdc_units(800));
}

#[test]
fn grants_zero_unsigned_cap_below_bounded_level() {
    let (grant, _) = parse_with_line("level = 'approved'").build_grant(&build_grant_inputs()).unwrap();
    assert_eq!(grant.unsigned_cap, Amount::ZERO);
}

#[test]
fn scales_default_loss_budget_with_session() {
    assert_eq!(parse_with_line("session = '3d'").limits.loss_budget, Bps::from_percent(3));
}

#[test]
fn limits_expiry_to_end_of_term() {
    let mandate = parse_with_line("term = '36h'");
    let build_grant =
        |term_start| mandate.build_grant(&GrantInputs { term_start: Some(term_start), ..build_grant_inputs() });
    let (grant, _) = build_grant(NOW - Seconds::DAY).unwrap();
    assert_eq!(grant.expiry, NOW + Seconds::from_hours(12));
    assert!(build_grant(NOW - Seconds::from_days(2)).unwrap_err().to_string().contains("term ended"));
}

#[test]
fn keeps_threshold_scaling_unless_capital_changes() {
    let previous_mandate = parse_valid_mandate(MINIMAL_MANDATE);
    let current_thresholds = EquityThresholds { capital: to_usdc_units(3_000), ..EquityThresholds::default() };
    let inputs = GrantInputs { previous_grant: Some((&previous_mandate, current_thresholds)), ..build_grant_inputs() };
    for (text, expected_threshold) in [
        (MINIMAL_MANDATE.to_owned(), 2_400),
        (insert_line(MINIMAL_MANDATE, "risk_threshold = 900"), 2_700),
        (MINIMAL_MANDATE.replace("1000", "500"), 400),
    ] {
        let (_, thresholds) = parse_valid_mandate(&text).build_grant(&inputs).unwrap();
        assert_eq!(thresholds.risk_threshold, to_usdc_units(expected_threshold), "{text}");
    }
}

#[test]
fn detects_mismatch_in_every_granted_limit() {
    let mandate = parse_valid_mandate(FULL_MANDATE);
    let inputs = build_grant_inputs();
    let (grant, thresholds) = mandate.build_grant(&inputs).unwrap();
    let unconstrained_fields = ["/number", "/start", "/key", "/share_anchor", "/feed_decimals"];
    for mutation in list_mutations(&grant) {
        let mismatches = mandate.find_grant_mismatches(&mutation.value, &thresholds, OWNER, &inputs.venues);
        let is_unconstrained = unconstrained_fields.iter().any(|field| mutation.pointer.ends_with(field));
        assert_eq!(mismatches.is_empty(), is_unconstrained, "{}", mutation.pointer);
    }
}

#[test]
fn accepts_rescaled_thresholds_and_detects_lowered_one() {
    let mandate = parse_valid_mandate(FULL_MANDATE);
    let inputs = build_grant_inputs();
    let (grant, thresholds) = mandate.build_grant(&inputs).unwrap();
    let rescaled = EquityThresholds {
        capital: thresholds.capital.mul_div(1, 3),
        goal: thresholds.goal.mul_div(1, 3),
        risk_threshold: thresholds.risk_threshold.mul_div(1, 3),
    };
    assert_eq!(mandate.find_grant_mismatches(&grant, &rescaled, OWNER, &inputs.venues), [""; 0]);
    let lowered = EquityThresholds { risk_threshold: to_usdc_units(799), ..thresholds };
    assert_eq!(
        mandate.find_grant_mismatches(&grant, &lowered, OWNER, &inputs.venues),
        ["risk_threshold is 799000000 on the chain, where the mandate gives 800000000"]
    );
}
