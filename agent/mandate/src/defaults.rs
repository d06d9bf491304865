//! The defaults of a mandate. Some depend on other keys: budgets on the session, and the planner on the assets.

use belay_core::{
    Amount, Bps, InvalidInputError, Seconds,
    account::{AssetKind, BASE_ASSET},
    mandate::{
        AccountLimits, AssetConfig, AutonomyLevel, DurationRange, ExpiryPolicy, Guardrails, LadderConfig, Mandate,
        ModelConfig, ModelProvider, NetworkConfig, PercentRange, PlannerConfig, PlanningConfig, PricingMode,
        ResearchConfig, Timeouts, compute_exit_gas_reserve, compute_prefund,
    },
    venue::{self, VenueCategory},
};
use rust_decimal::{Decimal, RoundingStrategy, dec};

use crate::{
    codec::{AmountCodec, NameCodec, OptionCodec, ValueCodec},
    entries::ConfigEntries,
    keys::{LEVEL_CODEC, MODEL_NAME_CODEC, RESEARCH_KIND_CODEC, TERM_CODEC},
    networks::NetworkPreset,
    planners::{PlannerCodec, parse_planner},
};

const MAX_RESEARCH_SOURCE_COUNT: usize = 16;
const DEFAULT_TRIAL_CAPITAL: Decimal = dec!(1000);

/// The defaults that differ between mandates that trade tokens and mandates that only lend.
struct DefaultProfile {
    session: Seconds,
    /// The risk threshold as a fraction of the capital.
    risk_threshold_ratio: Decimal,
    order_cap: Bps,
    turnover_cap: Bps,
    /// The upper bound on the default `autonomous_order`, which otherwise equals the order cap.
    max_autonomous_order: Bps,
    /// Replaces each asset's default concentration cap.
    concentration_cap: Option<Bps>,
    /// Computes the loss budget from the number of days in a session.
    compute_loss_budget: fn(u32) -> Bps,
    /// The number of days that one allotment of operations in the gas budget covers.
    gas_period_days: u32,
    at_expiry: ExpiryPolicy,
    planner_name: &'static str,
    baseline_name: &'static str,
}

const TRADING_PROFILE: DefaultProfile = DefaultProfile {
    session: Seconds::DAY,
    risk_threshold_ratio: dec!(0.8),
    order_cap: Bps::from_percent(20),
    turnover_cap: Bps::ONE,
    max_autonomous_order: Guardrails::DEFAULT.autonomous_order,
    concentration_cap: None,
    compute_loss_budget: |day_count| Bps::from_percent(day_count.min(5)),
    gas_period_days: 1,
    at_expiry: ExpiryPolicy::Settle,
    planner_name: "rebalance",
    baseline_name: "rebalance",
};

const LENDING_PROFILE: DefaultProfile = DefaultProfile {
    // Not longer, because each day of a session adds one day's turnover across a vault's band to the loss bound.
    session: Seconds::from_days(3),
    risk_threshold_ratio: dec!(0.95),
    order_cap: Bps::ONE,
    turnover_cap: Bps::from_percent(250),
    max_autonomous_order: Bps::ONE,
    concentration_cap: Some(Bps::ONE),
    compute_loss_budget: |_| Bps(25),
    gas_period_days: 7,
    at_expiry: ExpiryPolicy::Hold,
    planner_name: "yield",
    baseline_name: "even",
};

/// Multiplies `capital` by `ratio`, rounding up to the `decimals` of the base asset.
pub fn scale_capital(capital: Decimal, ratio: Decimal, decimals: u8) -> Decimal {
    capital.saturating_mul(ratio).round_dp_with_strategy(decimals.into(), RoundingStrategy::AwayFromZero).normalize()
}

/// Builds the default mandate for the network and all the assets of `preset`.
///
/// Reads from `entries` only the required keys and the keys that other defaults depend on.
pub fn build_default_mandate(entries: &ConfigEntries, preset: NetworkPreset) -> Result<Mandate, InvalidInputError> {
    let NetworkPreset { network, mut assets, max_fee, crash_fee } = preset;
    let AssetConfig { symbol: base_symbol, decimals: base_decimals, .. } = assets[BASE_ASSET];
    let is_lending_only =
        venue::list_required_categories(assets.iter().map(|asset| asset.kind)) == [VenueCategory::Lending];
    let profile = if is_lending_only { &LENDING_PROFILE } else { &TRADING_PROFILE };

    let amount_codec = AmountCodec(base_symbol);
    let capital = entries.require_value("capital", &amount_codec, "set the amount to trade, such as \"100 USDC\"")?;
    let goal = entries.get_value("goal", &OptionCodec(amount_codec))?.flatten();
    let term = entries.get_value("term", &TERM_CODEC)?.flatten();
    let default_session = profile.session.min(term.unwrap_or(Seconds::MAX));
    let session = entries.get_value("session", &DurationRange::POSITIVE)?.unwrap_or(default_session);
    let session_day_count = u32::try_from(session.0.div_ceil(Seconds::DAY.0)).unwrap_or(u32::MAX);
    let planning = build_planning_config(entries, &network, profile)?;
    let order_cap = entries.get_value("limits.order_cap", &PercentRange::POSITIVE)?.unwrap_or(profile.order_cap);
    let level = entries.get_value("level", &LEVEL_CODEC)?;
    apply_asset_defaults(&mut assets, profile, session_day_count);

    let min_order_ratio = dec!(0.01).min(order_cap.to_fraction() / dec!(2));
    let guardrails = Guardrails {
        autonomous_order: order_cap.min(profile.max_autonomous_order),
        min_order: scale_capital(capital, min_order_ratio, base_decimals).min(Guardrails::DEFAULT.min_order),
        max_fee,
        ..Guardrails::DEFAULT
    };
    let gas_period_count = session_day_count.div_ceil(profile.gas_period_days);
    let trading_gas = compute_trading_gas_budget(&network, &guardrails, gas_period_count);
    let trial_capital = if network.is_real_money() {
        DEFAULT_TRIAL_CAPITAL
    } else {
        DEFAULT_TRIAL_CAPITAL.max(scale_capital(capital, dec!(2), base_decimals))
    };
    Ok(Mandate {
        capital,
        goal,
        risk_threshold: scale_capital(capital, profile.risk_threshold_ratio, base_decimals),
        level: level.unwrap_or(AutonomyLevel::select_initial_level(&network, &planning.planner)),
        trial_capital,
        term,
        session,
        pricing: PricingMode::Oracle,
        approver: None,
        guardian: None,
        venues: venue::list_default_venues(assets.iter().map(|asset| asset.kind)),
        limits: AccountLimits {
            order_cap,
            turnover_cap: profile.turnover_cap,
            unsigned_share: Bps::from_percent(80),
            loss_budget: (profile.compute_loss_budget)(session_day_count),
            gas_budget: compute_exit_gas_reserve(assets.len(), crash_fee) + trading_gas,
            crash_fee,
        },
        guardrails,
        timeouts: Timeouts {
            order: Seconds::from_minutes(2).max(network.block_time * 10),
            approval: Seconds::from_minutes(30),
            at_expiry: profile.at_expiry,
            settlement_lead_time: Seconds::from_minutes(15).min(session / 6),
        },
        ladder: LadderConfig::default(),
        planning,
        network,
        assets,
    })
}

/// Computes the part of the default gas budget that is not reserved for exits, in wei.
fn compute_trading_gas_budget(network: &NetworkConfig, guardrails: &Guardrails, period_count: u32) -> Amount {
    let operations_per_period = if network.is_local() { 200 } else { 40 };
    compute_prefund(operations_per_period * u128::from(period_count), guardrails.estimate_typical_fee())
}

fn apply_asset_defaults(assets: &mut [AssetConfig], profile: &DefaultProfile, session_day_count: u32) {
    for asset in assets.iter_mut() {
        asset.concentration_cap = profile.concentration_cap.unwrap_or(asset.concentration_cap);
        if asset.kind == AssetKind::Vault
            && let Some(market) = &mut asset.market
        {
            // Allows for interest at 25% per year, and at 40% during a short session.
            market.band = Bps((7 * session_day_count).clamp(35, 1_000));
        }
    }
    assets[BASE_ASSET].concentration_cap = Bps::ONE;
}

fn build_planning_config(
    entries: &ConfigEntries,
    network: &NetworkConfig,
    profile: &DefaultProfile,
) -> Result<PlanningConfig, InvalidInputError> {
    let read_planner = |key, default_name| match entries.get_value(key, &PlannerCodec)? {
        Some(planner) => Ok(planner),
        None => parse_planner(default_name),
    };
    let planner = read_planner("planner.kind", profile.planner_name)?;
    let reviewer_model = entries.get_value("reviewer.model", &OptionCodec(MODEL_NAME_CODEC))?.flatten();
    let cadence = match planner {
        PlannerConfig::Model(_) => Seconds::from_minutes(5),
        _ if network.is_local() => Seconds(2),
        _ => Seconds::MINUTE,
    };
    Ok(PlanningConfig {
        planner,
        baseline: read_planner("baseline.kind", profile.baseline_name)?,
        cadence,
        guidance: String::new(),
        reviewer: reviewer_model.map(|model| ModelConfig::new(ModelProvider::OpenAi, model)),
        research: read_research_configs(entries)?,
        mcp_identities: Vec::new(),
    })
}

fn read_research_configs(entries: &ConfigEntries) -> Result<Vec<ResearchConfig>, InvalidInputError> {
    let names = entries.list_subtables("research");
    if names.len() > MAX_RESEARCH_SOURCE_COUNT {
        return Err(entries.build_error("research", format!("expected at most {MAX_RESEARCH_SOURCE_COUNT} sources")));
    }
    let kind_hint = format!("expected one of: {}", RESEARCH_KIND_CODEC.format_names());
    let mut sources = Vec::new();
    for name in names {
        let section = format!("research.{name}");
        sources.push(ResearchConfig {
            name: NameCodec.parse_value(name).map_err(|error| entries.build_error(&section, error))?,
            kind: entries.require_value(&format!("{section}.kind"), &RESEARCH_KIND_CODEC, &kind_hint)?,
            pointer: None,
            refresh_interval: Seconds::from_minutes(15),
        });
    }
    Ok(sources)
}
