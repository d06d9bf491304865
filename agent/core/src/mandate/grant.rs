//! Sizes the grant that the account enforces from a mandate, and checks that an on-chain grant matches its mandate.

use alloy_primitives::Address;
use belay_primitives::{
    Amount, InvalidInputError, Timestamp,
    account::{EquityThresholds, Grant, GrantedAsset},
    invalid_input, text,
};
use serde_json::{Value, json};

use super::{config::Mandate, level::AutonomyLevel};
use crate::venue::VenueAddresses;

/// The assumed sum of one operation's gas limits.
const OPERATION_GAS: u128 = 750_000;
/// The operations reserved for selling one asset, because an exit may be split or retried.
const EXIT_OPERATIONS_PER_ASSET: u128 = 3;

/// The inputs of a grant besides the mandate.
#[derive(Clone, Copy, Debug, Default)]
pub struct GrantInputs<'a> {
    /// The account's equity, from which the budgets are sized.
    pub equity: Amount,
    /// The session key.
    pub key: Address,
    /// The account's owner.
    pub owner: Address,
    /// The latest block's timestamp.
    pub now: Timestamp,
    /// The start of the strategy's first grant. `None` if this is the first grant.
    pub term_start: Option<Timestamp>,
    /// The venue contracts on the mandate's network.
    pub venues: VenueAddresses,
    /// The last granted mandate and the account's current thresholds, which `fund` and `withdraw` may have rescaled.
    pub previous_grant: Option<(&'a Mandate, EquityThresholds)>,
}

/// Computes the wei that `operation_count` operations reserve at `gas_price`.
pub fn compute_prefund(operation_count: u128, gas_price: Amount) -> Amount {
    gas_price.mul_div(operation_count * OPERATION_GAS, 1)
}

/// Computes the wei needed at `crash_fee` for one halt and for selling each of `asset_count` assets except the base.
pub fn compute_exit_gas_reserve(asset_count: usize, crash_fee: Amount) -> Amount {
    let exit_count = EXIT_OPERATIONS_PER_ASSET * asset_count.saturating_sub(1) as u128;
    compute_prefund(1 + exit_count, crash_fee)
}

impl Mandate {
    /// Computes the part of the gas budget that purchases may not use, in wei.
    pub fn compute_exit_gas_reserve(&self) -> Amount {
        compute_exit_gas_reserve(self.assets.len(), self.limits.crash_fee)
    }

    /// Converts the capital, goal and risk threshold to base units, without scaling for deposits or withdrawals.
    pub fn to_thresholds(&self) -> EquityThresholds {
        EquityThresholds {
            capital: self.to_base_units(self.capital),
            goal: self.to_base_units(self.goal.unwrap_or_default()),
            risk_threshold: self.to_base_units(self.risk_threshold),
        }
    }

    fn scale_thresholds(&self, capital: Amount) -> EquityThresholds {
        let unscaled = self.to_thresholds();
        let scale = |threshold: Amount| threshold.mul_div(capital.0, unscaled.capital.0);
        EquityThresholds { capital, goal: scale(unscaled.goal), risk_threshold: scale(unscaled.risk_threshold) }
    }

    /// Sizes a session's grant and equity thresholds.
    ///
    /// The thresholds keep the scaling from deposits and withdrawals, unless `capital` changed since the last grant.
    pub fn build_grant(&self, inputs: &GrantInputs) -> Result<(Grant, EquityThresholds), InvalidInputError> {
        let term_end = self.term.map(|term| inputs.term_start.unwrap_or(inputs.now).saturating_add(term));
        if let Some(term_end) = term_end
            && term_end <= inputs.now
        {
            let term_end = text::format_timestamp(term_end);
            return Err(invalid_input!("the term ended at {term_end}: increase `term` in mandate.toml to continue"));
        }
        if inputs.equity.is_zero() {
            return Err(invalid_input!(
                "the account is empty, and budgets are sized from its equity: run `belay fund`"
            ));
        }
        if self.approver == Some(inputs.key) {
            return Err(invalid_input!("the session key cannot approve its own trades: set another `approver`"));
        }
        let thresholds = match inputs.previous_grant {
            Some((previous, current)) if previous.capital == self.capital && !current.capital.is_zero() => {
                self.scale_thresholds(current.capital)
            }
            _ => self.to_thresholds(),
        };
        let mut grant = self.build_full_session_grant(inputs);
        grant.expiry = grant.expiry.min(term_end.unwrap_or(Timestamp::MAX));
        Ok((grant, thresholds))
    }

    /// Builds a grant that lasts a whole `session`, regardless of the term.
    fn build_full_session_grant(&self, inputs: &GrantInputs) -> Grant {
        let turnover_cap = self.limits.turnover_cap.mul_floor(inputs.equity);
        let unsigned_cap = match self.level {
            AutonomyLevel::Bounded => self.limits.unsigned_share.mul_floor(turnover_cap),
            AutonomyLevel::Shadow | AutonomyLevel::Approved => Amount::ZERO,
        };
        let assets = self.assets.iter().map(|asset| GrantedAsset {
            token: asset.token,
            kind: asset.kind,
            feed: asset.feed,
            max_age: asset.max_age,
            tolerance: asset.tolerance,
            concentration_cap: asset.concentration_cap,
            band: asset.market.as_ref().map(|market| market.band).unwrap_or_default(),
            decimals: asset.decimals,
            ..GrantedAsset::default()
        });
        Grant {
            number: 0,
            start: inputs.now,
            expiry: inputs.now.saturating_add(self.session),
            mandate_hash: self.compute_hash(),
            key: inputs.key,
            approver: self.approver.unwrap_or(inputs.owner),
            guardian: self.guardian,
            sequencer: self.network.sequencer,
            reference_equity: inputs.equity,
            turnover_cap,
            unsigned_cap,
            loss_budget: self.limits.loss_budget.mul_floor(inputs.equity),
            order_cap: self.limits.order_cap,
            gas_budget: self.limits.gas_budget,
            exit_gas_reserve: self.compute_exit_gas_reserve(),
            assets: assets.collect(),
            venues: self.venues.iter().map(|venue| inputs.venues[*venue]).collect(),
        }
    }

    /// Describes each value in which the on-chain `grant` and `thresholds` differ from this mandate.
    pub fn find_grant_mismatches(
        &self,
        grant: &Grant,
        thresholds: &EquityThresholds,
        owner: Address,
        venues: &VenueAddresses,
    ) -> Vec<String> {
        let mut expected = self.build_full_session_grant(&GrantInputs {
            equity: grant.reference_equity,
            key: grant.key,
            owner,
            now: grant.start,
            venues: *venues,
            ..GrantInputs::default()
        });
        expected.number = grant.number;
        // A grant is shorter than a session if it is included late or the term ends first.
        expected.expiry = expected.expiry.min(grant.expiry);
        for (expected_asset, granted_asset) in expected.assets.iter_mut().zip(&grant.assets) {
            expected_asset.share_anchor = granted_asset.share_anchor;
            expected_asset.feed_decimals = granted_asset.feed_decimals;
        }

        let mut mismatches = Vec::new();
        // Comparing the JSON forms covers every field, including any that is added later.
        collect_mismatches("grant", &json!(grant), &json!(expected), &mut mismatches);
        self.collect_threshold_mismatches(thresholds, &mut mismatches);
        mismatches
    }

    fn collect_threshold_mismatches(&self, actual: &EquityThresholds, mismatches: &mut Vec<String>) {
        let unscaled = self.to_thresholds();
        let expected = self.scale_thresholds(actual.capital);
        let mut compare_threshold = |name, actual: Amount, expected: Amount, unscaled_threshold: Amount| {
            // Each rescaling rounds the threshold and the capital by one unit, and a later deposit scales that error.
            let tolerance =
                expected.mul_div(1, 10_000) + Amount(100) + unscaled_threshold.mul_div(100, unscaled.capital.0);
            if actual.0.abs_diff(expected.0) > tolerance.0 {
                collect_mismatches(name, &json!(actual), &json!(expected), mismatches);
            }
        };
        compare_threshold("goal", actual.goal, expected.goal, unscaled.goal);
        compare_threshold("risk_threshold", actual.risk_threshold, expected.risk_threshold, unscaled.risk_threshold);
    }
}

/// Appends a message to `mismatches` for each leaf below `path` at which `actual` differs from `expected`.
fn collect_mismatches(path: &str, actual: &Value, expected: &Value, mismatches: &mut Vec<String>) {
    match (actual, expected) {
        (Value::Object(fields), Value::Object(_)) => {
            for (field, value) in fields {
                collect_mismatches(&format!("{path}.{field}"), value, &expected[field], mismatches);
            }
        }
        (Value::Array(items), Value::Array(expected_items)) if items.len() == expected_items.len() => {
            for (index, (item, expected_item)) in items.iter().zip(expected_items).enumerate() {
                collect_mismatches(&format!("{path}[{index}]"), item, expected_item, mismatches);
            }
        }
        _ if actual != expected => {
            let message = format!("{path} is {actual} on the chain, where the mandate gives {expected}");
            mismatches.push(message.replace('"', ""));
        }
        _ => {}
    }
}
