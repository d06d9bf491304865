//! Checks the requirements that involve more than one key. Codecs check each key's own range.

use belay_core::{
    Amount, Seconds, Symbol,
    account::BASE_ASSET,
    local,
    mandate::{AssetConfig, ExpiryPolicy, InvalidParameterError, Mandate, PlannerConfig, ResearchKind},
    venue::{self, VenueCategory},
};
use rust_decimal::Decimal;

use crate::codec::format_short_duration;

/// The facts that a market's `needs` may list.
const MARKET_FACTS: [&str; 8] =
    ["supply_rate", "utilisation", "withdrawable", "market_share", "paused", "frozen", "capped", "bad_debt"];

/// A violated requirement, and the key to correct.
#[derive(Debug, thiserror::Error)]
#[error("`{key}`: {violation}")]
pub struct ValidationError {
    /// The flat key.
    pub key: String,
    /// The violated requirement.
    pub violation: MandateViolation,
}

/// A requirement that a mandate violates.
#[derive(Debug, thiserror::Error)]
pub enum MandateViolation {
    #[error("{symbol} has only {decimals} decimals; round the amount")]
    TooManyDecimals { symbol: Symbol, decimals: u8 },
    #[error("must be more than zero")]
    ZeroCapital,
    #[error("a threshold of {threshold} would halt immediately; set it below the capital of {capital} {symbol}")]
    ThresholdNotBelowCapital { threshold: Decimal, capital: Decimal, symbol: Symbol },
    #[error("a goal of {goal} is already met; set it above the capital of {capital} {symbol}")]
    GoalNotAboveCapital { goal: Decimal, capital: Decimal, symbol: Symbol },
    #[error("exceeds the order cap of {max_order} {symbol}; decrease it or increase `limits.order_cap`")]
    MinOrderAboveOrderCap { max_order: Decimal, symbol: Symbol },
    #[error("a lending position cannot be the base asset; name a token")]
    LendingBaseAsset,
    #[error("{other_symbol} has the same address; list each token once")]
    DuplicateToken { other_symbol: Symbol },
    #[error("must be at least the heartbeat of {}, or a current price is stale", format_short_duration(*heartbeat))]
    MaxAgeBelowHeartbeat { heartbeat: Seconds },
    #[error("expected items from: {}", MARKET_FACTS.join(", "))]
    UnknownMarketFact,
    #[error("an asset has no venue; add \"{}\", or remove this key", category.get_default_venue())]
    MissingVenue { category: VenueCategory },
    #[error(
        "real money requires EntryPoint v0.9, because with earlier versions anyone can make an operation fail at the \
         account's expense; remove this key"
    )]
    UnsafeEntryPoint,
    #[error(
        "settlement would start immediately; make it less than the session of {}, or remove this key",
        format_short_duration(*session)
    )]
    SettlementCoversSession { session: Seconds },
    #[error(
        "exits at the crash fee need {} ETH, which leaves no gas for purchases; increase it, or remove this key",
        reserve.to_decimal(18).normalize()
    )]
    GasBudgetNotAboveReserve { reserve: Amount },
    #[error("the baseline must be a rule, not a model")]
    ModelBaseline,
    #[error("`{planner_name}` requires a lending market; add a market or choose another planner")]
    MissingLendingMarket { planner_name: String },
    #[error("{}", .0.requirement)]
    InvalidRuleParameter(InvalidParameterError),
    #[error("the model name is required")]
    MissingPlannerModel,
    #[error("expected a model name or \"none\"")]
    MissingReviewerModel,
    #[error("only a json source accepts a pointer, in the form \"/data/0/value\"")]
    InvalidJsonPointer,
}

fn reject_key(key: impl Into<String>, violation: MandateViolation) -> Result<(), ValidationError> {
    Err(ValidationError { key: key.into(), violation })
}

/// Returns the first requirement that `mandate` violates.
pub fn validate_mandate(mandate: &Mandate) -> Result<(), ValidationError> {
    check_amounts(mandate)?;
    check_assets(mandate)?;
    check_session(mandate)?;
    check_planning(mandate)
}

fn check_amounts(mandate: &Mandate) -> Result<(), ValidationError> {
    let Mandate { capital, risk_threshold: threshold, .. } = *mandate;
    let AssetConfig { symbol, decimals, .. } = mandate.assets[BASE_ASSET];
    for (key, amount) in [
        ("capital", capital),
        ("goal", mandate.goal.unwrap_or_default()),
        ("risk_threshold", threshold),
        ("trial_capital", mandate.trial_capital),
        ("guardrails.min_order", mandate.guardrails.min_order),
    ] {
        if Amount::from_decimal_exact(amount, decimals).is_none() {
            return reject_key(key, MandateViolation::TooManyDecimals { symbol, decimals });
        }
    }
    if capital <= Decimal::ZERO {
        return reject_key("capital", MandateViolation::ZeroCapital);
    }
    if threshold >= capital {
        return reject_key("risk_threshold", MandateViolation::ThresholdNotBelowCapital { threshold, capital, symbol });
    }
    if let Some(goal) = mandate.goal
        && goal <= capital
    {
        return reject_key("goal", MandateViolation::GoalNotAboveCapital { goal, capital, symbol });
    }
    let max_order = (capital * mandate.limits.order_cap.to_fraction()).normalize();
    if mandate.guardrails.min_order > max_order {
        return reject_key("guardrails.min_order", MandateViolation::MinOrderAboveOrderCap { max_order, symbol });
    }
    Ok(())
}

fn check_assets(mandate: &Mandate) -> Result<(), ValidationError> {
    if mandate.assets[BASE_ASSET].kind.is_lending() {
        return reject_key("base", MandateViolation::LendingBaseAsset);
    }
    for (index, asset) in mandate.assets.iter().enumerate() {
        let build_key = |name| format!("assets.{}.{name}", asset.symbol);
        if let Some(other) = mandate.assets[..index].iter().find(|other| other.token == asset.token) {
            return reject_key(build_key("token"), MandateViolation::DuplicateToken { other_symbol: other.symbol });
        }
        if asset.max_age < asset.heartbeat {
            let violation = MandateViolation::MaxAgeBelowHeartbeat { heartbeat: asset.heartbeat };
            return reject_key(build_key("max_age"), violation);
        }
        if let Some(market) = &asset.market
            && market.required_facts.iter().any(|fact| !MARKET_FACTS.contains(&fact.as_str()))
        {
            return reject_key(build_key("needs"), MandateViolation::UnknownMarketFact);
        }
    }
    for category in venue::list_required_categories(mandate.assets.iter().map(|asset| asset.kind)) {
        if !venue::has_category(&mandate.venues, category) {
            return reject_key("venues", MandateViolation::MissingVenue { category });
        }
    }
    Ok(())
}

fn check_session(mandate: &Mandate) -> Result<(), ValidationError> {
    if mandate.network.is_real_money() && mandate.network.entry_point != local::ENTRY_POINT_V09 {
        return reject_key("network.entry_point", MandateViolation::UnsafeEntryPoint);
    }
    let session = mandate.session.min(mandate.term.unwrap_or(Seconds::MAX));
    if mandate.timeouts.at_expiry == ExpiryPolicy::Settle && mandate.timeouts.settlement_lead_time >= session {
        return reject_key("timeouts.settle_ahead", MandateViolation::SettlementCoversSession { session });
    }
    let reserve = mandate.compute_exit_gas_reserve();
    if mandate.limits.gas_budget <= reserve {
        return reject_key("limits.gas_budget", MandateViolation::GasBudgetNotAboveReserve { reserve });
    }
    Ok(())
}

fn check_planning(mandate: &Mandate) -> Result<(), ValidationError> {
    let planning = &mandate.planning;
    if matches!(planning.baseline, PlannerConfig::Model(_)) {
        return reject_key("baseline.kind", MandateViolation::ModelBaseline);
    }
    check_planner("planner", &planning.planner, &mandate.assets)?;
    check_planner("baseline", &planning.baseline, &mandate.assets)?;
    if planning.reviewer.as_ref().is_some_and(|reviewer| reviewer.model.is_empty()) {
        return reject_key("reviewer.model", MandateViolation::MissingReviewerModel);
    }
    for source in &planning.research {
        let Some(pointer) = &source.pointer else { continue };
        let is_well_formed = pointer.is_empty() || pointer.starts_with('/');
        if source.kind != ResearchKind::Json || !is_well_formed {
            return reject_key(format!("research.{}.pointer", source.name), MandateViolation::InvalidJsonPointer);
        }
    }
    Ok(())
}

fn check_planner(section: &str, planner: &PlannerConfig, assets: &[AssetConfig]) -> Result<(), ValidationError> {
    if belay_rules::requires_lending_market(planner) && !assets.iter().any(|asset| asset.kind.is_lending()) {
        let violation = MandateViolation::MissingLendingMarket { planner_name: planner.to_string() };
        return reject_key(format!("{section}.kind"), violation);
    }
    match planner {
        PlannerConfig::Rule(config) if let Err(error) = belay_rules::validate_parameters(config) => {
            reject_key(format!("{section}.{}", error.key), MandateViolation::InvalidRuleParameter(error))
        }
        PlannerConfig::Model(config) if config.model.is_empty() => {
            reject_key(format!("{section}.model"), MandateViolation::MissingPlannerModel)
        }
        _ => Ok(()),
    }
}
