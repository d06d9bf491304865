//! Identifies each check, and defines the violations that checks return, with their verdicts and messages.

use rust_decimal::Decimal;

use super::{input::ExitReason, limits::OrderLimit};
use crate::{
    Amount, Bps, Seconds, Symbol,
    account::{AccountError, AssetIndex, BASE_ASSET},
    facts::Freshness,
    failure::QuoteError,
    lifecycle::StrategyState,
    portfolio::{DataFault, Portfolio},
    proposal::{Side, Verdict},
    stored_enum,
    text::{format_duration, format_ether, format_gwei, round_amount},
};

/// Identifies a check in the journal and in reports. Reports sort by the order of declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumCount)]
#[strum(serialize_all = "kebab-case")]
pub enum CheckKind {
    /// The proposal's symbols resolve to a pair of the mandate's assets.
    Normalise,
    /// The strategy's state allows the action.
    State,
    /// The data that the trade depends on is live.
    Freshness,
    /// The mandate allows the origin, the autonomy level and the venue.
    Authority,
    /// The account holds the amount to sell.
    Balance,
    /// A purchase fits every exposure limit.
    Exposure,
    /// The size resolves to an amount that is large enough to trade.
    Size,
    /// The venue's quote is close enough to the oracle price.
    Liquidity,
    /// The gas price and the gas cost are within their limits.
    Gas,
    /// The leverage is 1.
    Leverage,
    /// The base asset is close enough to one dollar.
    Depeg,
    /// The hourly trade count is below its limit.
    Rate,
    /// The contract's own checks would accept the trade.
    Account,
    /// Each citation matches a live fact.
    Evidence,
    /// The order is neither unusually large nor a quick reversal.
    #[strum(serialize = "unusual")]
    Anomaly,
    /// The reviewing model accepts the proposal.
    SecondModel,
    /// The trade needs no approval, or has one.
    #[strum(serialize = "person")]
    Approval,
}

stored_enum!(CheckKind {
    "normalise" => Normalise,
    "state" => State,
    "freshness" => Freshness,
    "authority" => Authority,
    "balance" => Balance,
    "exposure" => Exposure,
    "size" => Size,
    "liquidity" => Liquidity,
    "gas" => Gas,
    "leverage" => Leverage,
    "depeg" => Depeg,
    "rate" => Rate,
    "account" => Account,
    "evidence" => Evidence,
    "unusual" => Anomaly,
    "second_model" => SecondModel,
    "person" => Approval,
});

impl CheckKind {
    /// Returns the stage that this check belongs to. A check is a guardrail unless it is listed here.
    pub fn get_stage(self) -> CheckStage {
        match self {
            Self::Normalise => CheckStage::Normalisation,
            Self::Account => CheckStage::ContractPrecheck,
            Self::Evidence | Self::Anomaly | Self::SecondModel => CheckStage::Reviewer,
            Self::Approval => CheckStage::Approval,
            _ => CheckStage::Guardrails,
        }
    }
}

/// A group of checks, as `belay explain` labels it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum CheckStage {
    /// Resolves the proposal's symbols.
    #[strum(to_string = "normalise")]
    Normalisation,
    /// Applies the mandate's limits.
    #[strum(to_string = "guardrails")]
    Guardrails,
    /// Applies the contract's limits off-chain.
    #[strum(to_string = "contract pre-check")]
    ContractPrecheck,
    /// Examines the proposal's evidence and plausibility.
    #[strum(to_string = "reviewer")]
    Reviewer,
    /// Decides whether the approver must sign.
    #[strum(to_string = "person")]
    Approval,
}

/// The output of a check that passes, or its violation.
pub(super) type CheckResult<T = ()> = Result<T, Violation>;

/// The reason that a check does not pass, with the requested value and the limit.
///
/// An [`Amount`] is in base units of the base asset unless its variant says otherwise. A price is in whole tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Violation {
    /// `state` does not allow this kind of action.
    ActionNotAllowed { state: StrategyState, reason: String },
    /// A protective exit from the proposal's asset is in progress.
    ExitInProgress { reason: ExitReason },
    /// The agent's record of its positions may differ from the chain.
    ReconciliationRequired { reason: String },
    /// The mandate does not list `symbol`.
    UnknownAsset { symbol: Symbol },
    /// The proposal names the base asset instead of the position.
    BaseAssetNamed { symbol: Symbol },
    /// A sale names a funding asset.
    FundingAssetOnSale,
    /// The funding asset is the asset to buy.
    IdenticalAssets,
    /// The stop-loss would trigger immediately.
    StopLossNotBelowPrice { stop_loss: Decimal, price: Decimal },
    /// The take-profit would trigger immediately.
    TakeProfitNotAbovePrice { take_profit: Decimal, price: Decimal },
    /// Data that the trade depends on is stale or unreadable.
    DataUnavailable(Vec<MissingData>),
    /// The mandate does not list the external agent.
    UnknownExternalAgent { identity: String },
    /// The `shadow` level allows only protective exits.
    ShadowLevel,
    /// The account holds more capital than the `approved` level allows.
    TrialCapitalExceeded { capital: Amount, trial_capital: Amount },
    /// None of the mandate's venues trades the pair.
    NoVenue { asset_in: AssetIndex, asset_out: AssetIndex },
    /// A price or a balance that the order's value depends on is unavailable.
    OrderUnpriced,
    /// A price or a balance that equity depends on is unavailable.
    PortfolioUnpriced,
    /// The size's unit is neither a traded asset nor the base asset.
    UnrelatedSizeUnit { unit: Symbol },
    /// `amount`, in whole tokens, does not convert exactly to base units of `unit`.
    AmountNotRepresentable { amount: Decimal, unit: Symbol, decimals: u8 },
    /// The size now resolves to much less than was approved. Both amounts are of `asset`.
    AmountBelowApproved { asset: AssetIndex, amount: Amount, approved_amount: Amount },
    /// The position needs no order on `side` to be within tolerance of `weight`.
    TargetAlreadyMet { asset: AssetIndex, side: Side, weight: Bps },
    /// The asset that pays for a target's order is worth less than the smallest such order.
    FundingExhausted { asset: AssetIndex, value: Amount, min_value: Amount },
    /// The usable part of `limit` is less than the smallest order toward `weight`.
    TargetBlockedByLimit { weight: Bps, limit: OrderLimit },
    /// The order exceeds the balance. Both amounts are of `asset`.
    InsufficientBalance { asset: AssetIndex, amount: Amount, balance: Amount },
    /// The lending market is paused or frozen.
    MarketSuspended,
    /// The lending market's utilisation is at or above the mandate's limit.
    UtilisationLimitReached { utilisation: Bps, max_utilisation: Bps },
    /// The order exceeds the binding exposure limit.
    ExposureLimitExceeded { value: Amount, limit: OrderLimit },
    /// The order's value rounds to zero.
    ZeroOrderValue,
    /// The order is below `min_order`.
    OrderTooSmall { value: Amount, min_value: Amount },
    /// The quote request failed.
    QuoteFailed(QuoteError),
    /// An asset of the quote has no oracle price.
    QuoteUnpriced,
    /// The quote pays less than the approval's minimum. Both amounts are of `asset`.
    QuoteBelowApproved { asset: AssetIndex, amount_out: Amount, min_amount_out: Amount },
    /// The quote pays too far below the oracle price.
    PriceImpactExceeded { price_impact: Bps, max_price_impact: Bps },
    /// The venue quoted no acceptable amount.
    NoLiquidity,
    /// The gas price is above `max_fee`. Both are in wei for a unit of gas.
    GasPriceExceeded { gas_price: Amount, max_fee: Amount },
    /// The trade's fee exceeds the session's remaining gas budget for new risk. Both are in wei.
    GasBudgetExceeded { fee: Amount, remaining: Amount },
    /// The gas cost cannot be converted to the base asset.
    GasUnpriced,
    /// The gas cost exceeds `max_share` of the order's value.
    GasShareExceeded { gas_cost: Amount, value: Amount, max_share: Bps },
    /// The leverage is not 1.
    LeverageUnsupported { leverage: Decimal },
    /// The proposal adds risk while the base asset is depegged.
    PurchaseDuringDepeg { usd_price: Decimal, max_depeg: Bps },
    /// The proposal sells into the base asset while it is depegged.
    ExitDuringDepeg { usd_price: Decimal, max_depeg: Bps },
    /// The last hour's trades have reached `max_trades_per_hour`.
    TradeRateLimitReached { trade_count: u32, max_trade_count: u32 },
    /// The contract would revert the trade.
    AccountWouldRevert(AccountError),
    /// The proposal cites no fact.
    NoCitations,
    /// A citation names no verified fact.
    UnknownFact { name: String },
    /// A cited fact is stale or missing.
    FactNotLive { name: String, freshness: Freshness },
    /// A cited value is outside the tolerance around the fact's value.
    CitationMismatch { name: String, cited_value: Decimal, actual_value: Decimal },
    /// The purchase is at least `multiplier` times the median of recent trades.
    AnomalousSize { value: Amount, median_value: Amount, multiplier: u128 },
    /// The asset traded in the opposite direction within `reversal_window`.
    EarlyReversal { elapsed: Seconds, reversal_window: Seconds },
    /// The reviewing model did not pass the proposal.
    ModelReviewNotPassed { verdict: Verdict, reason: String },
    /// The autonomy level requires approval of every proposal.
    LevelRequiresApproval,
    /// The purchase exceeds what may run without approval.
    AutonomousLimitExceeded { value: Amount, limit: OrderLimit },
    /// The trade requires approval, and no further approval may be requested.
    EscalationBlocked { reason: String },
}

impl Violation {
    /// Returns the verdict of the check that reported this violation.
    pub fn get_verdict(&self) -> Verdict {
        match self {
            Self::ActionNotAllowed { state, .. } if state.has_session() => Verdict::Hold,
            Self::ModelReviewNotPassed { verdict, .. } => *verdict,

            Self::ActionNotAllowed { .. }
            | Self::UnknownAsset { .. }
            | Self::BaseAssetNamed { .. }
            | Self::FundingAssetOnSale
            | Self::IdenticalAssets
            | Self::StopLossNotBelowPrice { .. }
            | Self::TakeProfitNotAbovePrice { .. }
            | Self::UnknownExternalAgent { .. }
            | Self::NoVenue { .. }
            | Self::UnrelatedSizeUnit { .. }
            | Self::AmountNotRepresentable { .. }
            | Self::InsufficientBalance { .. }
            | Self::ExposureLimitExceeded { .. }
            | Self::OrderTooSmall { .. }
            | Self::LeverageUnsupported { .. }
            | Self::NoCitations
            | Self::UnknownFact { .. }
            | Self::CitationMismatch { .. } => Verdict::Reject,

            Self::ExitInProgress { .. }
            | Self::ReconciliationRequired { .. }
            | Self::DataUnavailable(_)
            | Self::ShadowLevel
            | Self::TrialCapitalExceeded { .. }
            | Self::OrderUnpriced
            | Self::PortfolioUnpriced
            | Self::AmountBelowApproved { .. }
            | Self::TargetAlreadyMet { .. }
            | Self::FundingExhausted { .. }
            | Self::TargetBlockedByLimit { .. }
            | Self::MarketSuspended
            | Self::UtilisationLimitReached { .. }
            | Self::ZeroOrderValue
            | Self::QuoteFailed(_)
            | Self::QuoteUnpriced
            | Self::QuoteBelowApproved { .. }
            | Self::PriceImpactExceeded { .. }
            | Self::NoLiquidity
            | Self::GasPriceExceeded { .. }
            | Self::GasBudgetExceeded { .. }
            | Self::GasUnpriced
            | Self::GasShareExceeded { .. }
            | Self::PurchaseDuringDepeg { .. }
            | Self::TradeRateLimitReached { .. }
            | Self::AccountWouldRevert(_)
            | Self::FactNotLive { .. }
            | Self::EscalationBlocked { .. } => Verdict::Hold,

            Self::ExitDuringDepeg { .. }
            | Self::AnomalousSize { .. }
            | Self::EarlyReversal { .. }
            | Self::LevelRequiresApproval
            | Self::AutonomousLimitExceeded { .. } => Verdict::Escalate,
        }
    }

    /// Formats the detail that the journal stores, with the symbols and decimals of `portfolio`.
    ///
    /// The message names limits, so it must never reach a planner.
    pub fn format_message(&self, portfolio: &Portfolio) -> String {
        let get_symbol = |asset: &AssetIndex| portfolio.get_symbol(*asset);
        let format_value = |value: &Amount| portfolio.format_value(*value);
        let format_amount = |asset: &AssetIndex, amount: &Amount| portfolio.format_amount(*asset, *amount);
        let format_limit = |limit: &OrderLimit| format!("{} allows {}", limit.kind, format_value(&limit.remaining));
        let format_depeg = |usd_price: &Decimal, max_depeg: &Bps| {
            let symbol = get_symbol(&BASE_ASSET);
            format!("{symbol} trades at {} dollars, more than {max_depeg} from its peg", round_amount(*usd_price))
        };
        match self {
            Self::ActionNotAllowed { state, reason } => {
                format!("the strategy is {state} ({reason}): {}", state.describe_allowed_actions())
            }
            Self::ExitInProgress { reason } => format!("a {reason} exit from this asset is in progress"),
            Self::ReconciliationRequired { reason } => format!("reconciliation is required: {reason}"),
            Self::UnknownAsset { symbol } => {
                let symbols: Vec<_> = portfolio.mandate().assets.iter().map(|asset| asset.symbol.as_str()).collect();
                format!("{symbol} is not in the mandate, which lists {}", symbols.join(", "))
            }
            Self::BaseAssetNamed { symbol } => format!("{symbol} is the base asset: name the asset to buy or sell"),
            Self::FundingAssetOnSale => "`from` is valid only for a purchase".into(),
            Self::IdenticalAssets => "`from` must differ from the asset to buy".into(),
            Self::StopLossNotBelowPrice { stop_loss, price } => {
                format!("the stop-loss, {stop_loss}, must be below the price, {}", round_amount(*price))
            }
            Self::TakeProfitNotAbovePrice { take_profit, price } => {
                format!("the take-profit, {take_profit}, must be above the price, {}", round_amount(*price))
            }
            Self::DataUnavailable(missing) => {
                let messages: Vec<_> = missing.iter().map(|data| data.format_message(portfolio)).collect();
                format!("required data is unavailable: {}", messages.join("; "))
            }
            Self::UnknownExternalAgent { identity } => {
                format!("the mandate does not list the external agent \"{identity}\"")
            }
            Self::ShadowLevel => "the shadow level does not allow trading".into(),
            Self::TrialCapitalExceeded { capital, trial_capital } => {
                format!(
                    "the capital, {}, exceeds the trial capital, {}",
                    format_value(capital),
                    format_value(trial_capital)
                )
            }
            Self::NoVenue { asset_in, asset_out } => {
                format!("no allowed venue trades {} for {}", get_symbol(asset_in), get_symbol(asset_out))
            }
            Self::OrderUnpriced => "the order cannot be valued: a price or a balance is unavailable".into(),
            Self::PortfolioUnpriced => "equity cannot be valued: a price or a balance is unavailable".into(),
            Self::UnrelatedSizeUnit { unit } => format!("the size's unit, {unit}, is not an asset of this trade"),
            Self::AmountNotRepresentable { amount, unit, decimals } => {
                format!("{unit} has {decimals} decimals and cannot represent {amount}")
            }
            Self::AmountBelowApproved { asset, amount, approved_amount } => format!(
                "the position has changed: the order is now {}, but {} was approved",
                format_amount(asset, amount),
                format_amount(asset, approved_amount)
            ),
            Self::TargetAlreadyMet { asset, side, weight } => {
                format!("{} needs no {side} order to reach the target weight of {weight}", get_symbol(asset))
            }
            Self::FundingExhausted { asset, value, min_value } => format!(
                "the {} balance is worth {}; the minimum order is {}",
                get_symbol(asset),
                format_value(value),
                format_value(min_value)
            ),
            Self::TargetBlockedByLimit { weight, limit } => {
                format!("{}, too little for an order toward the target weight of {weight}", format_limit(limit))
            }
            Self::InsufficientBalance { asset, amount, balance } => {
                format!(
                    "the order needs {}, but the balance is {}",
                    format_amount(asset, amount),
                    format_amount(asset, balance)
                )
            }
            Self::MarketSuspended => "the market is paused or frozen".into(),
            Self::UtilisationLimitReached { utilisation, max_utilisation } => {
                format!("utilisation is {utilisation}; the hard limit is {max_utilisation}")
            }
            Self::ExposureLimitExceeded { value, limit } | Self::AutonomousLimitExceeded { value, limit } => {
                format!("the order value is {}, but {}", format_value(value), format_limit(limit))
            }
            Self::ZeroOrderValue => "the order value is zero".into(),
            Self::OrderTooSmall { value, min_value } => {
                format!("the order value is {}; the minimum is {}", format_value(value), format_value(min_value))
            }
            Self::QuoteFailed(error) => format!("the quote request failed: {error}"),
            Self::QuoteUnpriced => "the quote cannot be valued: a price is unavailable".into(),
            Self::QuoteBelowApproved { asset, amount_out, min_amount_out } => format!(
                "the quote pays {}; the approved minimum is {}",
                format_amount(asset, amount_out),
                format_amount(asset, min_amount_out)
            ),
            Self::PriceImpactExceeded { price_impact, max_price_impact } => {
                format!("the venue pays {price_impact} less than the oracle; the limit is {max_price_impact}")
            }
            Self::NoLiquidity => "the venue has no liquidity for this order".into(),
            Self::GasPriceExceeded { gas_price, max_fee } => {
                format!("the gas price is {}; the limit is {}", format_gwei(*gas_price), format_gwei(*max_fee))
            }
            Self::GasBudgetExceeded { fee, remaining } => format!(
                "the fee is about {}, but the session's gas budget for new risk has {} left; `belay authorise` renews it",
                format_ether(*fee),
                format_ether(*remaining)
            ),
            Self::GasUnpriced => MissingData::GasPrice.format_message(portfolio),
            Self::GasShareExceeded { gas_cost, value, max_share } => format!(
                "the gas cost, about {}, exceeds {max_share} of the order value, {}",
                format_value(gas_cost),
                format_value(value)
            ),
            Self::LeverageUnsupported { leverage } => format!("leverage is {leverage}; only 1 is supported"),
            Self::PurchaseDuringDepeg { usd_price, max_depeg } => format_depeg(usd_price, max_depeg),
            Self::ExitDuringDepeg { usd_price, max_depeg } => {
                format!("{}, so selling into it requires approval", format_depeg(usd_price, max_depeg))
            }
            Self::TradeRateLimitReached { trade_count, max_trade_count } => {
                format!("{trade_count} trades executed in the last hour; the limit is {max_trade_count}")
            }
            Self::AccountWouldRevert(error) => error.format_message(&portfolio.mandate().assets),
            Self::NoCitations => "the proposal cites no fact".into(),
            Self::UnknownFact { name } => format!("the proposal cites \"{name}\", which is not a verified fact"),
            Self::FactNotLive { name, freshness } => format!("the proposal cites {name}, which is {freshness}"),
            Self::CitationMismatch { name, cited_value, actual_value } => {
                format!("the proposal cites {name} as {cited_value}, but it is {}", round_amount(*actual_value))
            }
            Self::AnomalousSize { value, median_value, multiplier } => format!(
                "the order value, {}, is at least {multiplier} times the median trade, {}",
                format_value(value),
                format_value(median_value)
            ),
            Self::EarlyReversal { elapsed, reversal_window } => format!(
                "the order reverses a trade made {} ago; the reversal window is {}",
                format_duration(*elapsed),
                format_duration(*reversal_window)
            ),
            Self::ModelReviewNotPassed { reason, .. } => reason.clone(),
            Self::LevelRequiresApproval => "at the approved level, every proposal requires approval".into(),
            Self::EscalationBlocked { reason } => format!("the trade requires approval, but {reason}"),
        }
    }
}

/// An input of the freshness check that is stale or unreadable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum MissingData {
    /// The chain cannot be read, so the snapshot is old.
    ChainState { reason: String },
    /// An asset's price or balance is unusable.
    Asset(DataFault),
    /// The gas cost cannot be converted to the base asset.
    GasPrice,
    /// A fact that the mandate requires of a lending market is not live.
    MarketFact { name: String },
}

impl MissingData {
    fn format_message(&self, portfolio: &Portfolio) -> String {
        match self {
            Self::ChainState { reason } => reason.clone(),
            Self::Asset(fault) => fault.format_message(&portfolio.mandate().assets),
            Self::GasPrice => "the price of gas could not be read".into(),
            Self::MarketFact { name } => format!("{name} is missing"),
        }
    }
}
