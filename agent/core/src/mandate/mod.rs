//! The mandate, which defines everything that the agent may do. Only the owner changes it.
//!
//! This module holds the parsed value, its stored form and hash, and the sizing of grants. The `belay-mandate` crate
//! parses, validates and renders `mandate.toml`.

mod asset;
mod config;
mod grant;
mod guardrails;
mod level;
mod network;
mod parameters;
mod planning;
mod stored;

pub use asset::{AssetConfig, MarketConfig};
pub use config::{AccountLimits, ExpiryPolicy, Mandate, PricingMode, Timeouts};
pub use grant::{GrantInputs, compute_exit_gas_reserve, compute_prefund};
pub use guardrails::Guardrails;
pub use level::{AutonomyLevel, LadderConfig};
pub use network::{BASE_SEPOLIA_CHAIN_ID, NetworkConfig, SEPOLIA_CHAIN_ID};
pub use parameters::{
    DurationRange, LooseningRule, ParameterKind, ParameterSpec, ParameterType, ParameterValue, PercentRange, ValueRange,
};
pub use planning::{
    InvalidParameterError, ModelConfig, ModelProvider, PlannerConfig, PlanningConfig, ResearchConfig, ResearchKind,
    RuleConfig, RuleParameter,
};

pub use crate::venue::{Venue, VenueAddresses};
