//! The stored form of a mandate: the JSON that is journalled and hashed.
//!
//! Grants hold the hash on-chain, so the bytes of an existing mandate must never change. A key that is added after a
//! release must therefore be omitted at its default, as `"ladder"` is.

use std::fmt;

use alloy_primitives::Address;
use belay_primitives::{
    Amount, Bps, Seconds, Symbol,
    account::{AssetKind, SequencerConfig},
    stored_enum, stored_struct,
};
use rust_decimal::Decimal;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Unexpected, Visitor},
};

use super::{
    asset::{AssetConfig, MarketConfig},
    config::{AccountLimits, ExpiryPolicy, Mandate, PricingMode, Timeouts},
    guardrails::Guardrails,
    level::{AutonomyLevel, LadderConfig},
    network::NetworkConfig,
    parameters::ParameterValue,
    planning::{
        ModelConfig, ModelProvider, PlannerConfig, PlanningConfig, ResearchConfig, ResearchKind, RuleConfig,
        RuleParameter,
    },
};
use crate::venue::Venue;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

stored_struct!(Mandate {
    "network" => network: NetworkConfig,
    "capital" => capital: Decimal,
    "goal" => goal: Option<Decimal>,
    "risk_threshold" => risk_threshold: Decimal,
    "level" => level: AutonomyLevel,
    "trial_capital" => trial_capital: Decimal,
    "term" => term: Option<Seconds>,
    "session" => session: Seconds,
    "pricing" => pricing: PricingMode,
    "approver" => approver: Option<Address>,
    "guardian" => guardian: Option<Address>,
    "assets" => assets: Vec<AssetConfig>,
    "venues" => venues: Vec<Venue>,
    "limits" => limits: AccountLimits,
    "guardrails" => guardrails: Guardrails,
    "timeouts" => timeouts: Timeouts,
    "planning" => planning: PlanningConfig,
    #[serde(default, skip_serializing_if = "is_default")]
    "ladder" => ladder: LadderConfig,
});

stored_struct!(NetworkConfig {
    "name" => name: String,
    "chain_id" => chain_id: u64,
    "entry_point" => entry_point: Address,
    "uniswap_factory" => uniswap_factory: Address,
    "native_feed" => native_feed: Address,
    "native_max_age" => native_max_age: Seconds,
    "sequencer" => sequencer: Option<SequencerConfig>,
    "confirmations" => confirmations: u64,
    "block_time" => block_time: Seconds,
});

stored_enum!(AutonomyLevel {
    "shadow" => Shadow,
    "approved" => Approved,
    "bounded" => Bounded,
});

stored_struct!(LadderConfig {
    "shadow_time" => shadow_time: Seconds,
    "approved_trades" => approved_trades: u32,
});

stored_enum!(PricingMode {
    "oracle" => Oracle,
    "lower_of_oracle_and_pool" => LowerOfOracleAndPool,
});

stored_struct!(AssetConfig {
    "symbol" => symbol: Symbol,
    "kind" => kind: AssetKind,
    "token" => token: Address,
    "decimals" => decimals: u8,
    "feed" => feed: Address,
    "heartbeat" => heartbeat: Seconds,
    "max_age" => max_age: Seconds,
    "tolerance" => tolerance: Bps,
    "feed_lag" => feed_lag: Bps,
    "concentration_cap" => concentration_cap: Bps,
    "stop_loss" => stop_loss: Option<Bps>,
    "take_profit" => take_profit: Option<Bps>,
    "market" => market: Option<MarketConfig>,
});

stored_struct!(MarketConfig {
    "band" => band: Bps,
    "max_share" => max_share: Bps,
    "max_utilisation" => max_utilisation: Bps,
    "needs" => required_facts: Vec<String>,
});

stored_struct!(AccountLimits {
    "order_cap" => order_cap: Bps,
    "turnover_cap" => turnover_cap: Bps,
    "unsigned_share" => unsigned_share: Bps,
    "loss_budget" => loss_budget: Bps,
    "gas_budget" => gas_budget: Amount,
    "crash_fee" => crash_fee: Amount,
});

// A new row needs `#[serde(default, skip_serializing_if = "is_default")]`, or equivalent functions if the key's
// default differs from its type's.
stored_struct!(Guardrails {
    "autonomous_order" => autonomous_order: Bps,
    "min_order" => min_order: Decimal,
    "max_price_impact" => max_price_impact: Bps,
    "max_slippage" => max_slippage: Bps,
    "max_gas_share" => max_gas_share: Bps,
    "max_fee" => max_fee: Amount,
    "max_depeg" => max_depeg: Bps,
    "max_trades_per_hour" => max_trades_per_hour: u32,
    "reversal_window" => reversal_window: Seconds,
    "max_drawdown" => max_drawdown: Option<Bps>,
    "liquid_reserve" => liquid_reserve: Bps,
});

stored_struct!(Timeouts {
    "order" => order: Seconds,
    "approval" => approval: Seconds,
    "at_expiry" => at_expiry: ExpiryPolicy,
    "settle_ahead" => settlement_lead_time: Seconds,
});

stored_enum!(ExpiryPolicy {
    "settle" => Settle,
    "hold" => Hold,
});

stored_struct!(PlanningConfig {
    "planner" => planner: PlannerConfig,
    "baseline" => baseline: PlannerConfig,
    "cadence" => cadence: Seconds,
    "guidance" => guidance: String,
    "reviewer" => reviewer: Option<ModelConfig>,
    "research" => research: Vec<ResearchConfig>,
    "mcp_identities" => mcp_identities: Vec<String>,
});

stored_struct!(ModelConfig {
    "provider" => provider: ModelProvider,
    "model" => model: String,
    "prompt" => prompt: String,
    "timeout" => timeout: Seconds,
    "daily_tokens" => daily_tokens: u64,
});

stored_enum!(ModelProvider {
    "openai" => OpenAi,
    "anthropic" => Anthropic,
});

stored_struct!(ResearchConfig {
    "name" => name: String,
    "kind" => kind: ResearchKind,
    "pointer" => pointer: Option<String>,
    "refresh" => refresh_interval: Seconds,
});

stored_enum!(ResearchKind {
    "feed" => Feed,
    "json" => Json,
    "notes" => Notes,
});

// Stored as a JSON number, a string or `null`. The variant names are not written.
stored_enum!(#[serde(untagged)] ParameterValue {
    "integer" => Integer(u64),
    "decimal" => Decimal(Decimal),
    "unset" => Unset,
});

/// A rule's parameters as a JSON object whose key order is preserved.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct StoredParameters {
    #[serde(with = "serde_with::As::<serde_with::Map<serde_with::Same, serde_with::Same>>")]
    entries: Vec<(String, ParameterValue)>,
}

/// A planner without parameters is stored as its name (`"even"`), and any other as an object with one key
/// (`{"rebalance":{"weight":5000,"drift":500}}`).
impl Serialize for PlannerConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = self.get_name();
        match self {
            Self::Model(model) => serializer.collect_map([(name, model)]),
            Self::Rule(rule) if !rule.parameters.is_empty() => {
                let entries = rule.parameters.iter().map(|parameter| (parameter.key.clone(), parameter.value));
                serializer.collect_map([(name, StoredParameters { entries: entries.collect() })])
            }
            Self::Rule(_) | Self::Manual => serializer.serialize_str(name),
        }
    }
}

impl<'de> Deserialize<'de> for PlannerConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PlannerVisitor)
    }
}

struct PlannerVisitor;

impl PlannerVisitor {
    /// Rejects a `name` that is reserved or is unsafe to print. `belay-rules` checks that the rule exists.
    fn build_rule<E: de::Error>(self, name: &str, parameters: Vec<RuleParameter>) -> Result<PlannerConfig, E> {
        let is_reserved = name == PlannerConfig::MANUAL_NAME || name == PlannerConfig::MODEL_NAME;
        let is_kebab_case = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if name.is_empty() || is_reserved || !is_kebab_case {
            return Err(E::invalid_value(Unexpected::Str(name), &self));
        }
        Ok(PlannerConfig::Rule(RuleConfig { name: name.into(), parameters }))
    }
}

impl<'de> Visitor<'de> for PlannerVisitor {
    type Value = PlannerConfig;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a planner name, or an object that maps one planner name to its parameters")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<PlannerConfig, E> {
        if name == PlannerConfig::MANUAL_NAME { Ok(PlannerConfig::Manual) } else { self.build_rule(name, Vec::new()) }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<PlannerConfig, A::Error> {
        let name: String = map.next_key()?.ok_or_else(|| de::Error::invalid_length(0, &self))?;
        if name == PlannerConfig::MODEL_NAME {
            return map.next_value().map(PlannerConfig::Model);
        }
        let StoredParameters { entries } = map.next_value()?;
        self.build_rule(&name, entries.into_iter().map(|(key, value)| RuleParameter { key, value }).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn omits_guardrails_added_after_release_at_their_defaults() {
        let expected = concat!(
            r#"{"autonomous_order":1000,"min_order":"1","max_price_impact":80,"max_slippage":30,"max_gas_share":200,"#,
            r#""max_fee":"100000000","max_depeg":200,"max_trades_per_hour":60,"reversal_window":600,"#,
            r#""max_drawdown":null,"liquid_reserve":0}"#,
        );
        assert_eq!(serde_json::to_string(&Guardrails::DEFAULT).unwrap(), expected);
        assert_eq!(serde_json::from_str::<Guardrails>(expected).unwrap(), Guardrails::DEFAULT);
    }

    #[test]
    fn preserves_bytes_of_stored_planners() {
        for stored in [
            r#""manual""#,
            r#""even""#,
            r#"{"rebalance":{"weight":5000,"drift":500}}"#,
            r#"{"new-rule":{"size":"1.5","cap":null}}"#,
            r#"{"model":{"provider":"openai","model":"small","prompt":"","timeout":60,"daily_tokens":1}}"#,
        ] {
            let planner: PlannerConfig = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::to_string(&planner).unwrap(), stored);
        }
    }

    #[test]
    fn rejects_malformed_stored_planners() {
        for stored in [
            r#""model""#,
            r#""\u001b[2J""#,
            "{}",
            r#"{"manual":{"weight":1}}"#,
            r#"{"trend":{"weight":-1}}"#,
            r#"{"trend":{"weight":1},"even":{}}"#,
        ] {
            assert!(serde_json::from_str::<PlannerConfig>(stored).is_err(), "{stored}");
        }
    }
}
