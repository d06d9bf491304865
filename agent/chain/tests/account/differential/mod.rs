//! Differential tests: the Rust pre-check and the compiled account must return the same result for every case,
//! including the error's values and the resulting state. `BELAY_TWIN_CASES` sets the number of cases.

mod boundary;
mod cases;
mod evm_harness;

use std::{collections::BTreeMap, env};

use belay_core::{
    Amount,
    account::{AccountError, AccountState, Grant, SessionAction},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use self::{
    boundary::find_boundary_cases,
    cases::{DifferentialCase, generate_grant, generate_valid_case, inject_fault},
    evm_harness::{EvmHarness, VenuePayment},
};

const DEFAULT_CASE_COUNT: usize = 2_000;
const CASES_PER_GRANT: usize = 50;
const MAX_BOUNDARY_SEARCH_ATTEMPTS: usize = 8;

/// Every outcome of execution, except the two errors that depend on a signature.
const EXPECTED_OUTCOMES: [&str; 29] = [
    "bought",
    "exited",
    "lent",
    "redeemed",
    "restricted",
    "NoSession",
    "GrantMismatch",
    "SessionExpired",
    "DeadlinePassed",
    "TradeNonceMismatch",
    "TradeNotAllowed",
    "ApprovalExpired",
    "ApprovalLimitsExceeded",
    "ExitsOnly",
    "LossBudgetExhausted",
    "SequencerDown",
    "SequencerInGracePeriod",
    "PriceUnusable",
    "PriceStale",
    "SharePriceOutsideBand",
    "BalanceUnreadable",
    "ExcessiveAmountIn",
    "InsufficientAmountOut",
    "AtRiskThreshold",
    "OrderCapExceeded",
    "ConcentrationExceeded",
    "TurnoverExceeded",
    "ApprovalRequired",
    "ToleranceExceeded",
];

#[test]
fn matches_precheck_with_contract_execution() {
    let case_count = env::var("BELAY_TWIN_CASES").map_or(DEFAULT_CASE_COUNT, |count| count.parse().unwrap());
    let mut rng = StdRng::seed_from_u64(1);
    let mut harness = EvmHarness::new();
    let mut outcome_counts = BTreeMap::<String, usize>::new();
    let mut case_index = 0;
    while case_index < case_count {
        let grant = harness.authorise_grant(&generate_grant(&mut rng));
        let end_index = case_count.min(case_index + CASES_PER_GRANT);
        while case_index < end_index {
            for case in generate_cases(&mut rng, &grant).into_iter().take(end_index - case_index) {
                let expected = case.run_precheck(&grant);
                let payment = if rng.random() { VenuePayment::PartlyDirect } else { VenuePayment::ThroughPay };
                let actual = harness.execute_case(&grant, &case, payment);
                assert_eq!(actual, expected, "case {case_index}: {grant:#?} {case:#?}");
                *outcome_counts.entry(classify_outcome(&grant, &case, &expected)).or_default() += 1;
                case_index += 1;
            }
        }
    }
    println!("{case_count} cases: {outcome_counts:#?}");
    for outcome in EXPECTED_OUTCOMES {
        assert!(outcome_counts.contains_key(outcome), "no case had the outcome {outcome}");
    }
}

#[test]
fn accepts_prefund_up_to_remaining_gas_budget() {
    let mut rng = StdRng::seed_from_u64(2);
    let mut harness = EvmHarness::new();
    let grant = harness.authorise_grant(&generate_grant(&mut rng));
    for _ in 0..40 {
        let mut case = generate_valid_case(&mut rng, &grant);
        let gas_spent = Amount(rng.random_range(0..=grant.gas_budget.0));
        case.snapshot.account.gas_spent = gas_spent;
        let remaining = case.snapshot.account.compute_available_gas_budget(&grant, case.call.get_purpose());
        assert_eq!(harness.validate_operation(&grant, &case, remaining), Ok(gas_spent + remaining));

        let requested = remaining + Amount(1);
        assert_eq!(
            harness.validate_operation(&grant, &case, requested),
            Err(AccountError::GasBudgetExceeded { requested, remaining })
        );
    }
}

/// Generates one case, possibly with injected faults, or two cases on either side of a boundary.
fn generate_cases(rng: &mut StdRng, grant: &Grant) -> Vec<DifferentialCase> {
    let mut case = generate_valid_case(rng, grant);
    while rng.random_bool(0.25) {
        inject_fault(rng, grant, &mut case);
    }
    if rng.random_bool(0.3) {
        return vec![case];
    }
    for _ in 0..MAX_BOUNDARY_SEARCH_ATTEMPTS {
        if let Some(cases) = find_boundary_cases(rng, grant, &case) {
            return cases.into();
        }
    }
    vec![case]
}

/// Returns the entry of [`EXPECTED_OUTCOMES`] for `result`. For an error, that is the variant's name.
fn classify_outcome(grant: &Grant, case: &DifferentialCase, result: &Result<AccountState, AccountError>) -> String {
    if let Err(error) = result {
        return format!("{error:?}").split(' ').next().unwrap().to_owned();
    }
    let outcome = match &case.call.action {
        SessionAction::Restrict(_) => "restricted",
        SessionAction::Trade(trade) => match trade.is_exit() {
            true if grant.assets[trade.asset_in].kind.is_lending() => "redeemed",
            true => "exited",
            false if grant.assets[trade.asset_out].kind.is_lending() => "lent",
            false => "bought",
        },
    };
    outcome.to_owned()
}
