//! Everything that a planner may see. No type here can hold a threshold, a limit's remainder or revert data.

mod stored;

use serde::Serialize;

use crate::{
    DecisionNumber, Symbol, Timestamp,
    facts::Fact,
    mandate::AutonomyLevel,
    proposal::{Citation, DecisionOutcome, ProposalIntent, Verdict},
};

/// The portfolio and its markets at one block, as a planner sees them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PlannerView {
    /// The block's timestamp.
    pub time: Timestamp,
    /// The effective autonomy level.
    pub level: AutonomyLevel,
    /// A summary of the agent's state.
    pub labels: StatusFlags,
    /// The value of all holdings, in the base asset.
    pub equity: Fact,
    /// The gas cost of one trade, in the base asset.
    pub gas_cost: Fact,
    /// The mandate's assets, with the base asset first.
    pub assets: Vec<AssetView>,
    /// The latest decisions, oldest first.
    #[serde(rename = "recent")]
    pub recent_decisions: Vec<RecentDecision>,
}

/// The agent's state, reduced to flags that reveal no threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct StatusFlags {
    /// Only exits may run.
    pub protective_mode: bool,
    /// The base asset's balance covers the minimum order.
    pub balance_sufficient: bool,
    /// A proposal awaits review, approval or inclusion in a block.
    pub verification_pending: bool,
    /// The agent's record of its positions may differ from the chain.
    pub reconciliation_required: bool,
}

/// The facts about one asset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AssetView {
    /// The asset's symbol in the mandate.
    pub symbol: Symbol,
    /// Whether the asset can be bought now.
    pub tradable: bool,
    /// The price of one whole token, in the base asset.
    pub price: Fact,
    /// The balance in whole tokens.
    pub balance: Fact,
    /// The position's fraction of equity.
    pub weight: Fact,
    /// The lending market's facts, if the asset is a lending position.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub market: Option<Box<MarketView>>,
}

/// The facts about a lending market. Rates and shares are fractions, amounts are in the base asset, and flags are 0
/// or 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MarketView {
    /// The annual simple interest rate for suppliers.
    pub supply_rate: Fact,
    /// The borrowed share of the total supply.
    pub utilisation: Fact,
    /// The part of the account's position that can be withdrawn now.
    pub withdrawable: Fact,
    /// The account's share of the total supply.
    pub market_share: Fact,
    /// Whether the market is paused.
    pub paused: Fact,
    /// Whether the market is frozen.
    pub frozen: Fact,
    /// Whether the market accepts no further deposit.
    pub capped: Fact,
    /// The debt that no collateral backs.
    pub bad_debt: Fact,
}

/// An earlier decision, without the details of its checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecentDecision {
    /// The decision's sequence number.
    pub number: DecisionNumber,
    /// The time of the decision.
    pub time: Timestamp,
    /// The proposal's effect on positions.
    pub intent: ProposalIntent,
    /// The asset that the proposal named, if any.
    pub asset: Option<Symbol>,
    /// The overall verdict.
    pub verdict: Verdict,
    /// The latest execution status.
    pub outcome: DecisionOutcome,
}

impl PlannerView {
    /// Returns the asset whose symbol matches `name`, as [`Symbol::matches_name`] defines it.
    pub fn find_asset(&self, name: &str) -> Option<&AssetView> {
        self.assets.iter().find(|asset| asset.symbol.matches_name(name))
    }

    /// Returns the fact with the citation name `name`, such as `equity`, `gas_cost` or `WETH.price`.
    pub fn find_fact(&self, name: &str) -> Option<&Fact> {
        match name.split_once('.') {
            Some((symbol, metric)) => find_named_fact(self.find_asset(symbol)?.iter_facts(), metric),
            None => find_named_fact(self.iter_portfolio_facts(), name),
        }
    }

    /// Iterates over every fact, keyed by its citation name.
    pub fn iter_facts(&self) -> impl Iterator<Item = (String, &Fact)> {
        let portfolio_facts = self.iter_portfolio_facts().map(|(name, fact)| (name.to_owned(), fact));
        let asset_facts = self.assets.iter().flat_map(|asset| {
            asset.iter_facts().map(move |(metric, fact)| (format!("{}.{metric}", asset.symbol), fact))
        });
        portfolio_facts.chain(asset_facts)
    }

    /// Returns a citation of the current value of the fact `name`, or `None` unless that fact is live.
    pub fn cite_fact(&self, name: String) -> Option<Citation> {
        let value = self.find_fact(&name)?.get_live_value()?;
        Some(Citation { fact: name, value })
    }

    fn iter_portfolio_facts(&self) -> impl Iterator<Item = (&'static str, &Fact)> {
        [("equity", &self.equity), ("gas_cost", &self.gas_cost)].into_iter()
    }
}

impl AssetView {
    fn iter_facts(&self) -> impl Iterator<Item = (&'static str, &Fact)> {
        let market_facts = self.market.iter().flat_map(|market| {
            [
                ("supply_rate", &market.supply_rate),
                ("utilisation", &market.utilisation),
                ("withdrawable", &market.withdrawable),
                ("market_share", &market.market_share),
                ("paused", &market.paused),
                ("frozen", &market.frozen),
                ("capped", &market.capped),
                ("bad_debt", &market.bad_debt),
            ]
        });
        [("price", &self.price), ("balance", &self.balance), ("weight", &self.weight)].into_iter().chain(market_facts)
    }
}

fn find_named_fact<'a>(mut facts: impl Iterator<Item = (&'static str, &'a Fact)>, name: &str) -> Option<&'a Fact> {
    facts.find_map(|(fact_name, fact)| (fact_name == name).then_some(fact))
}
