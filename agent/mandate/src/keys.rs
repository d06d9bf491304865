//! The table of a mandate's keys, which parsing, rendering and diffing all traverse.
//!
//! Each row gives a key's name, field, codec, loosening rule and description. The keys of guardrails and of rule
//! planners are declared with their types, in `belay-core` and `belay-rules`.

use std::sync::LazyLock;

use belay_core::{
    Bps, Seconds,
    account::{AssetKind, BASE_ASSET, SequencerConfig},
    mandate::{
        AccountLimits, AssetConfig, AutonomyLevel, DurationRange, ExpiryPolicy, LadderConfig,
        LooseningRule::{Always, Never, OnChange, OnDecrease, OnIncrease},
        Mandate, ModelConfig, ModelProvider, NetworkConfig, PercentRange, PlannerConfig, PlanningConfig, PricingMode,
        ResearchKind, RuleConfig, Timeouts,
    },
    venue::Venue,
};

use crate::{
    codec::{
        AddressCodec, AmountCodec, EnumCodec, IntegerCodec, NameCodec, OptionCodec, SetCodec, TextCodec, WeiCodec,
    },
    elements::{ElementVisitor, MandateElement},
    entries::ConfigEntries,
    planners::{PlannerCodec, format_choices, list_planner_names},
};

/// The codec of `level`.
pub const LEVEL_CODEC: EnumCodec<AutonomyLevel> =
    EnumCodec(&[AutonomyLevel::Shadow, AutonomyLevel::Approved, AutonomyLevel::Bounded]);
/// The codec of `term`.
pub const TERM_CODEC: OptionCodec<DurationRange> =
    OptionCodec(DurationRange::new(Seconds(1), Seconds::from_days(3650)));
/// The codec of `network.chain_id`. The maximum is the largest integer that JavaScript represents exactly.
pub const CHAIN_ID_CODEC: IntegerCodec<u64> = IntegerCodec::new(1, (1 << 53) - 1);
/// The codec of `network.block_time`.
pub const BLOCK_TIME_CODEC: DurationRange = DurationRange::new(Seconds(1), Seconds::from_minutes(10));
/// The codec of an asset's `kind`.
pub const ASSET_KIND_CODEC: EnumCodec<AssetKind> = EnumCodec(&[AssetKind::Token, AssetKind::Vault, AssetKind::Aave]);
/// The codec of an asset's `decimals`.
pub const DECIMALS_CODEC: IntegerCodec<u8> = IntegerCodec::new(0, 24);
/// The codec of a research source's `kind`.
pub const RESEARCH_KIND_CODEC: EnumCodec<ResearchKind> =
    EnumCodec(&[ResearchKind::Feed, ResearchKind::Json, ResearchKind::Notes]);
/// The codec of a planner's or reviewer's `model`.
pub const MODEL_NAME_CODEC: TextCodec = TextCodec { max_bytes: 128 };
const PROMPT_CODEC: TextCodec = TextCodec { max_bytes: 8 * 1024 };
const PRICING_CODEC: EnumCodec<PricingMode> = EnumCodec(&[PricingMode::LowerOfOracleAndPool, PricingMode::Oracle]);
const EXPIRY_POLICY_CODEC: EnumCodec<ExpiryPolicy> = EnumCodec(&[ExpiryPolicy::Settle, ExpiryPolicy::Hold]);
const PROVIDER_CODEC: EnumCodec<ModelProvider> = EnumCodec(&[ModelProvider::OpenAi, ModelProvider::Anthropic]);

static PLANNER_CHOICES: LazyLock<String> = LazyLock::new(|| format_choices(&list_planner_names()));

/// Lists every key of `mandate`, in file order.
pub fn list_elements(mandate: &Mandate) -> Vec<MandateElement> {
    let no_entries = ConfigEntries::default();
    let mut visitor = ElementVisitor::new(&no_entries);
    visitor.visit_mandate(&mut mandate.clone());
    visitor.into_elements()
}

// rustfmt would spread each row over seven lines.
#[rustfmt::skip]
impl ElementVisitor<'_> {
    /// Visits every key.
    ///
    /// A row that passes a temporary is a key that was parsed earlier, because other keys or defaults depend on it.
    pub fn visit_mandate(&mut self, mandate: &mut Mandate) {
        let base_symbol = mandate.assets[BASE_ASSET].symbol;
        let amount_codec = AmountCodec(base_symbol);
        self.visit_key("capital", &mut mandate.capital, amount_codec,
            OnIncrease, "Amount that you deposit");
        self.visit_key("goal", &mut mandate.goal, OptionCodec(amount_codec),
            OnIncrease, "Equity at which the agent sells all positions");
        self.visit_key("risk_threshold", &mut mandate.risk_threshold, amount_codec,
            OnDecrease, "Equity at which the agent halts and sells; a price gap can overshoot it");
        self.visit_key("term", &mut mandate.term, TERM_CODEC,
            OnIncrease, "Lifetime of the strategy, from the first grant");
        self.visit_key("session", &mut mandate.session, DurationRange::POSITIVE,
            OnIncrease, "Duration of one grant");
        self.visit_key("level", &mut mandate.level, LEVEL_CODEC,
            OnIncrease, "shadow (paper trading), approved (you approve each proposal) or bounded (autonomous)");
        self.visit_key("trial_capital", &mut mandate.trial_capital, amount_codec,
            OnIncrease, "Maximum capital at the `approved` level");
        self.visit_key("base", &mut base_symbol.to_string(), NameCodec,
            OnChange, "Asset in which values are denominated");
        self.visit_key("venues", &mut mandate.venues, SetCodec(EnumCodec(Venue::ALL)),
            OnIncrease, "Allowed trading venues");
        self.visit_key("pricing", &mut mandate.pricing, PRICING_CODEC,
            OnIncrease, "Price source for stops: oracle or lower_of_oracle_and_pool");
        self.visit_key("borrowing", &mut "disabled".into(), NameCodec,
            Never, "The account does not support borrowing");
        self.visit_key("approver", &mut mandate.approver, OptionCodec(AddressCodec),
            Always, "Address that co-signs trades instead of the owner");
        self.visit_key("guardian", &mut mandate.guardian, OptionCodec(AddressCodec),
            OnChange, "Additional address that may halt or revoke");

        self.visit_network(&mut mandate.network);
        for (index, asset) in mandate.assets.iter_mut().enumerate() {
            self.visit_asset_definition(asset);
            if index != BASE_ASSET {
                self.visit_asset_limits(asset);
            }
        }
        self.visit_limits(&mut mandate.limits);
        self.enter_section("guardrails");
        mandate.guardrails =
            mandate.guardrails.map_values(|spec, value| self.visit_parameter(spec, value, amount_codec));
        self.visit_timeouts(&mut mandate.timeouts);
        self.visit_ladder(&mut mandate.ladder);
        self.visit_planning(&mut mandate.planning, amount_codec);
    }

    /// Visits the `[network]` section.
    pub fn visit_network(&mut self, network: &mut NetworkConfig) {
        self.enter_section("network");
        self.visit_key("name", &mut network.name.clone(), NameCodec,
            OnChange, "A preset network needs no other keys in this section");
        self.visit_key("chain_id", &mut network.chain_id, CHAIN_ID_CODEC,
            OnChange, "Any chain except a known test chain counts as real money");
        self.visit_key("entry_point", &mut network.entry_point, AddressCodec,
            OnChange, "ERC-4337 EntryPoint contract");
        self.visit_key("uniswap_factory", &mut network.uniswap_factory, AddressCodec,
            OnChange, "Uniswap V3 factory contract");
        self.visit_key("native_feed", &mut network.native_feed, AddressCodec,
            OnChange, "USD price feed of the gas token");
        self.visit_key("native_max_age", &mut network.native_max_age, DurationRange::POSITIVE,
            OnIncrease, "Maximum age of the gas token's price");
        self.visit_sequencer(&mut network.sequencer);
        self.visit_key("confirmations", &mut network.confirmations, IntegerCodec::new(0, 10_000),
            OnDecrease, "Number of blocks after which a block counts as final");
        self.visit_key("block_time", &mut network.block_time, BLOCK_TIME_CODEC,
            Never, "Interval between blocks");
    }

    fn visit_sequencer(&mut self, sequencer: &mut Option<SequencerConfig>) {
        let mut feed = sequencer.map(|sequencer| sequencer.feed);
        let mut grace_period = sequencer.map_or(Seconds::HOUR, |sequencer| sequencer.grace_period);
        self.visit_key("sequencer_feed", &mut feed, OptionCodec(AddressCodec),
            OnChange, "Uptime feed of an L2's sequencer");
        if feed.is_some() {
            let range = DurationRange::new(Seconds::ZERO, Seconds::from_hours(12));
            self.visit_key("sequencer_grace", &mut grace_period, range,
                OnDecrease, "Grace period after a sequencer outage");
        }
        *sequencer = feed.map(|feed| SequencerConfig { feed, grace_period });
    }

    /// Visits the keys of an asset that a network preset defines: its contracts and their accuracy.
    pub fn visit_asset_definition(&mut self, asset: &mut AssetConfig) {
        self.enter_section(format!("assets.{}", asset.symbol));
        self.visit_key("kind", &mut asset.kind, ASSET_KIND_CODEC,
            OnChange, "token, vault (ERC-4626) or aave (an aToken)");
        self.visit_key("token", &mut asset.token, AddressCodec,
            Always, "Token contract");
        self.visit_key("decimals", &mut asset.decimals, DECIMALS_CODEC,
            OnChange, "Must match the token contract");
        if !asset.kind.is_lending() {
            self.visit_key("feed", &mut asset.feed, AddressCodec,
                OnChange, "Chainlink USD price feed");
            self.visit_key("heartbeat", &mut asset.heartbeat, DurationRange::POSITIVE,
                Never, "Update interval of the feed");
            self.visit_key("max_age", &mut asset.max_age, DurationRange::POSITIVE,
                OnIncrease, "Maximum age of a price for trading");
            self.visit_key("feed_lag", &mut asset.feed_lag, PercentRange::UP_TO_TEN_PERCENT,
                OnDecrease, "Feed deviation that the loss bound assumes");
        }
        self.visit_key("tolerance", &mut asset.tolerance, PercentRange::new(Bps(1), Bps::from_percent(10)),
            OnIncrease, "Maximum shortfall of a fill against the oracle");
    }

    fn visit_asset_limits(&mut self, asset: &mut AssetConfig) {
        self.visit_key("concentration_cap", &mut asset.concentration_cap, PercentRange::ANY,
            OnIncrease, "Maximum share of equity in this asset");
        self.visit_key("stop_loss", &mut asset.stop_loss, OptionCodec(PercentRange::PROPER_FRACTION),
            OnIncrease, "Loss from the average cost at which the position is sold");
        self.visit_key("take_profit", &mut asset.take_profit, OptionCodec(PercentRange::MULTIPLIER),
            OnIncrease, "Gain over the average cost at which the position is sold");
        let Some(market) = &mut asset.market else { return };
        if asset.kind == AssetKind::Vault {
            self.visit_key("band", &mut market.band, PercentRange::UP_TO_TEN_PERCENT,
                OnIncrease, "Maximum change of the share price during a session");
        }
        self.visit_key("max_share", &mut market.max_share, PercentRange::POSITIVE,
            OnIncrease, "Maximum share of the market that the account may own");
        self.visit_key("max_utilisation", &mut market.max_utilisation, PercentRange::POSITIVE,
            OnIncrease, "Utilisation at which the position is withdrawn");
        self.visit_key("needs", &mut market.required_facts, SetCodec(NameCodec),
            OnDecrease, "Facts that must be live before supplying");
    }

    fn visit_limits(&mut self, limits: &mut AccountLimits) {
        self.enter_section("limits");
        self.visit_key("order_cap", &mut limits.order_cap, PercentRange::POSITIVE,
            OnIncrease, "Maximum purchase, as a share of equity");
        self.visit_key("turnover_cap", &mut limits.turnover_cap, PercentRange::MULTIPLIER,
            OnIncrease, "Maximum purchases per 24 hours, as a share of equity at the grant");
        self.visit_key("unsigned_share", &mut limits.unsigned_share, PercentRange::ANY,
            OnIncrease, "Share of the turnover cap that needs no approval at `bounded`");
        self.visit_key("loss_budget", &mut limits.loss_budget, PercentRange::POSITIVE,
            OnIncrease, "Maximum shortfall against the oracle per session, as a share of equity at the grant");
        self.visit_key("gas_budget", &mut limits.gas_budget, WeiCodec::ETH,
            OnIncrease, "Maximum gas spending per session");
        self.visit_key("crash_fee", &mut limits.crash_fee, WeiCodec::GWEI,
            OnDecrease, "Gas price at which the reserve for exits is sized");
    }

    fn visit_timeouts(&mut self, timeouts: &mut Timeouts) {
        self.enter_section("timeouts");
        self.visit_key("order", &mut timeouts.order, DurationRange::new(Seconds(1), Seconds::DAY),
            OnIncrease, "Time after which a pending order expires");
        self.visit_key("approval", &mut timeouts.approval, DurationRange::POSITIVE,
            OnIncrease, "Time after which an approval request expires");
        self.visit_key("at_expiry", &mut timeouts.at_expiry, EXPIRY_POLICY_CODEC,
            OnIncrease, "settle or hold; stops cannot trigger without a session");
        self.visit_key("settle_ahead", &mut timeouts.settlement_lead_time, DurationRange::ANY,
            OnDecrease, "Time before session expiry at which settlement starts");
    }

    fn visit_ladder(&mut self, ladder: &mut LadderConfig) {
        self.enter_section("ladder");
        self.visit_key("shadow_time", &mut ladder.shadow_time, DurationRange::new(Seconds::HOUR, Seconds::YEAR),
            OnDecrease, "Paper trading time required for `approved`");
        self.visit_key("approved_trades", &mut ladder.approved_trades, IntegerCodec::new(1, 10_000),
            OnDecrease, "Approved trades required for `bounded`");
    }

    fn visit_planning(&mut self, planning: &mut PlanningConfig, amount_codec: AmountCodec) {
        self.enter_section("planner");
        self.visit_planner(&mut planning.planner, amount_codec, &PLANNER_CHOICES);
        self.visit_key("cadence", &mut planning.cadence, DurationRange::ANY,
            OnDecrease, "Minimum interval between planner requests");
        self.visit_key("guidance", &mut planning.guidance, PROMPT_CODEC,
            OnChange, "Instructions that are sent to models; do not include limits");
        self.visit_key("mcp_identities", &mut planning.mcp_identities, SetCodec(NameCodec),
            OnIncrease, "External agents that may propose trades");

        self.enter_section("baseline");
        self.visit_planner(&mut planning.baseline, amount_codec, "Rule that the planner is compared with");

        self.enter_section("reviewer");
        match &mut planning.reviewer {
            Some(model) => self.visit_model(model),
            None => self.visit_key("model", &mut None, OptionCodec(MODEL_NAME_CODEC),
                OnChange, "Model that reviews each trade"),
        }

        for source in &mut planning.research {
            self.enter_section(format!("research.{}", source.name));
            self.visit_key("kind", &mut source.kind, RESEARCH_KIND_CODEC,
                Always, "feed, json or notes; the URL or path is in settings.toml");
            self.visit_key("pointer", &mut source.pointer, OptionCodec(TextCodec { max_bytes: 256 }),
                Always, "For json: the JSON pointer to the value");
            self.visit_key("refresh", &mut source.refresh_interval, DurationRange::POSITIVE,
                Never, "Interval between reads");
        }
    }

    fn visit_planner(&mut self, planner: &mut PlannerConfig, amount_codec: AmountCodec, description: &'static str) {
        self.visit_key("kind", &mut planner.clone(), PlannerCodec, OnChange, description);
        match planner {
            PlannerConfig::Manual => {}
            PlannerConfig::Rule(config) => self.visit_rule(config, amount_codec),
            PlannerConfig::Model(model) => self.visit_model(model),
        }
    }

    fn visit_rule(&mut self, config: &mut RuleConfig, amount_codec: AmountCodec) {
        let Some(rule) = belay_rules::find_rule(&config.name) else { return };
        for spec in rule.parameters {
            if let Some(parameter) = config.parameters.iter_mut().find(|parameter| parameter.key == spec.key) {
                parameter.value = self.visit_parameter(spec, parameter.value, amount_codec);
            }
        }
    }

    fn visit_model(&mut self, model: &mut ModelConfig) {
        self.visit_key("model", &mut model.model, MODEL_NAME_CODEC,
            OnChange, "Model name at the provider");
        self.visit_key("provider", &mut model.provider, PROVIDER_CODEC,
            OnChange, "openai (or any compatible endpoint) or anthropic");
        self.visit_key("prompt", &mut model.prompt, PROMPT_CODEC,
            OnChange, "Appended to the built-in system prompt; do not include limits");
        self.visit_key("timeout", &mut model.timeout, DurationRange::new(Seconds(1), Seconds::HOUR),
            Never, "Request timeout, after which the result is a hold");
        self.visit_key("daily_tokens", &mut model.daily_tokens, IntegerCodec::new(1, 1_000_000_000_000),
            OnIncrease, "Maximum number of tokens per day");
    }
}
