//! The ordered list of checks, and the guardrails. A check that cannot be evaluated holds the trade.

use alloy_primitives::Bytes;
use rust_decimal::Decimal;

use super::{
    input::{ProposalOrigin, RiskCheckInput},
    limits::find_binding_limit,
    liquidity::check_liquidity,
    pair::{AssetPair, resolve_pair, select_venue},
    review::{check_anomaly, check_approval, check_evidence, check_model_review, is_model_review_required},
    runner::{CheckRunner, EarlyExit},
    sizing::{SizedOrder, build_trade, compute_order_size},
    violation::{CheckKind, CheckResult, MissingData, Violation},
};
use crate::{
    Amount,
    account::{Approval, CallPurpose, SessionAction, SessionCall, Trade, precheck_call},
    facts::Fact,
    lifecycle::ActionKind,
    mandate::AutonomyLevel,
    portfolio::Portfolio,
    proposal::StrategyAction,
    quote::Quote,
};

/// The version of the rules that the checks apply. Each decision records it.
///
/// Increment it with any change that gives another result for recorded inputs: `belay verify` re-derives only the
/// verdicts of this version.
pub const RULES_VERSION: u32 = 1;

/// Runs every check on `action`, in order of precedence.
pub(super) fn run_checks(runner: &mut CheckRunner<'_>, action: &StrategyAction) -> Result<(), EarlyExit> {
    let portfolio = runner.portfolio;
    let input = runner.input;

    runner.apply_required_check(CheckKind::State, check_state(input))?;
    let pair = runner.apply_required_check(CheckKind::Normalise, resolve_pair(portfolio, action))?;
    runner.apply_required_check(CheckKind::Freshness, check_freshness(portfolio, input, pair))?;
    let venue_index = runner.apply_required_check(CheckKind::Authority, check_authority(portfolio, input, pair))?;
    let sized = compute_order_size(portfolio, input, action, pair, venue_index)
        .map_err(|violation| runner.record_violation(CheckKind::Size, &violation))?;
    runner.result.order = Some(sized.order);
    runner.apply_required_check(CheckKind::Balance, check_balance(portfolio, &sized))?;
    runner.apply_required_check(CheckKind::Exposure, check_exposure(portfolio, &sized))?;
    runner.apply_required_check(CheckKind::Size, check_order_size(portfolio, input, &sized))?;

    let quotes = input.quote.as_ref().ok_or(EarlyExit::NeedsQuote(sized.order))?;
    let quote = runner.apply_required_check(CheckKind::Liquidity, check_liquidity(portfolio, input, &sized, quotes))?;
    let value = portfolio.prices.convert_to_base(pair.asset_in, quote.amount_in).unwrap_or(sized.value);
    runner.apply_required_check(CheckKind::Gas, check_gas_cost(portfolio, input, pair, value))?;
    runner.apply_required_check(CheckKind::Leverage, check_leverage(action))?;
    runner.apply_escalatable_check(CheckKind::Depeg, check_depeg(portfolio, input, pair))?;
    runner.apply_required_check(CheckKind::Rate, check_trade_rate(portfolio, input))?;
    runner.apply_required_check(CheckKind::Account, check_account_limits(portfolio, &sized, quote))?;

    if !input.is_protective_exit() {
        runner.apply_required_check(CheckKind::Evidence, check_evidence(portfolio, input))?;
        runner.apply_escalatable_check(CheckKind::Anomaly, check_anomaly(portfolio, input, pair, value))?;
        if is_model_review_required(portfolio, input) {
            let review = input.review.as_ref().ok_or(EarlyExit::NeedsReview)?;
            runner.apply_escalatable_check(CheckKind::SecondModel, check_model_review(review))?;
        }
    }
    let prior_verdict = runner.result.verdict;
    runner.apply_escalatable_check(CheckKind::Approval, check_approval(portfolio, input, value, prior_verdict))?;

    runner.result.trade = Some(Box::new(build_trade(portfolio, input, &sized, quote, runner.result.verdict)));
    Ok(())
}

/// Requires a state that allows the action and, for new risk, no exit in progress and no pending reconciliation.
pub(super) fn check_state(input: &RiskCheckInput) -> CheckResult {
    let context = &input.context;
    let action_kind = input.get_action_kind();
    if !context.state.is_action_allowed(action_kind) {
        let reason = context.state_reason.clone().unwrap_or_default();
        return Err(Violation::ActionNotAllowed { state: context.state, reason });
    }
    if action_kind != ActionKind::NewRisk {
        return Ok(());
    }
    if let Some(reason) = context.exit_reason {
        return Err(Violation::ExitInProgress { reason });
    }
    if let Some(reason) = &context.unreconciled_reason {
        return Err(Violation::ReconciliationRequired { reason: reason.clone() });
    }
    Ok(())
}

/// Requires live data: for an exit, of the sold asset only; for a purchase, of every asset, of gas and of the market.
pub(super) fn check_freshness(portfolio: &Portfolio, input: &RiskCheckInput, pair: AssetPair) -> CheckResult {
    let mut missing = Vec::new();
    if let Some(reason) = &input.context.chain_outage {
        missing.push(MissingData::ChainState { reason: reason.clone() });
    }
    if pair.is_exit() {
        missing.extend(portfolio.find_fault(pair.asset_in).map(MissingData::Asset));
    } else {
        missing.extend(portfolio.list_faults().into_iter().map(MissingData::Asset));
        if portfolio.estimate_gas_cost().is_none() {
            missing.push(MissingData::GasPrice);
        }
        if let Some(market_config) = &portfolio.get_asset_config(pair.asset_out).market {
            let view = portfolio.build_view(input.context.level);
            let symbol = portfolio.get_symbol(pair.asset_out);
            for metric in &market_config.required_facts {
                let name = format!("{symbol}.{metric}");
                if view.find_fact(&name).and_then(Fact::get_live_value).is_none() {
                    missing.push(MissingData::MarketFact { name });
                }
            }
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(Violation::DataUnavailable(missing)) }
}

/// Requires an origin, a level and a venue that the mandate allows. Returns the venue's index in the grant.
pub(super) fn check_authority(portfolio: &Portfolio, input: &RiskCheckInput, pair: AssetPair) -> CheckResult<usize> {
    let mandate = portfolio.mandate();
    if let ProposalOrigin::ExternalAgent(identity) = &input.origin
        && !mandate.planning.mcp_identities.contains(identity)
    {
        return Err(Violation::UnknownExternalAgent { identity: identity.clone() });
    }
    let level = input.context.level;
    if level == AutonomyLevel::Shadow && !input.is_protective_exit() {
        return Err(Violation::ShadowLevel);
    }
    let capital = portfolio.snapshot.account.thresholds.capital;
    let trial_capital = mandate.to_base_units(mandate.trial_capital);
    if !pair.is_exit() && level == AutonomyLevel::Approved && capital > trial_capital {
        return Err(Violation::TrialCapitalExceeded { capital, trial_capital });
    }
    select_venue(portfolio, pair)
}

/// Requires the balance to cover the order. An unreadable balance counts as zero.
pub(super) fn check_balance(portfolio: &Portfolio, sized: &SizedOrder) -> CheckResult {
    let asset = sized.order.asset_in;
    let amount = sized.order.amount;
    let balance = portfolio.get_balance(asset).unwrap_or_default();
    if amount > balance {
        return Err(Violation::InsufficientBalance { asset, amount, balance });
    }
    Ok(())
}

/// Requires a purchase to fit every exposure limit and, for a lending position, the market to accept deposits.
pub(super) fn check_exposure(portfolio: &Portfolio, sized: &SizedOrder) -> CheckResult {
    let pair = sized.to_pair();
    if pair.is_exit() {
        return Ok(());
    }
    if let Some(market_config) = &portfolio.get_asset_config(pair.asset_out).market
        && let Some(market) = portfolio.get_market(pair.asset_out)
    {
        if market.paused == Some(true) || market.frozen == Some(true) {
            return Err(Violation::MarketSuspended);
        }
        let max_utilisation = market_config.max_utilisation;
        if let Some(utilisation) = market.utilisation
            && utilisation >= max_utilisation
        {
            return Err(Violation::UtilisationLimitReached { utilisation, max_utilisation });
        }
    }
    let equity = portfolio.equity().ok_or(Violation::PortfolioUnpriced)?;
    let limit = find_binding_limit(portfolio, pair.asset_in, pair.asset_out, equity);
    if sized.value > limit.remaining {
        return Err(Violation::ExposureLimitExceeded { value: sized.value, limit });
    }
    Ok(())
}

/// Requires a value above zero, and at least `min_order` unless the order closes a position or is a protective exit.
pub(super) fn check_order_size(portfolio: &Portfolio, input: &RiskCheckInput, sized: &SizedOrder) -> CheckResult {
    if sized.value.is_zero() {
        return Err(Violation::ZeroOrderValue);
    }
    let min_value = portfolio.get_min_order_value();
    let closes_position =
        sized.to_pair().is_exit() && portfolio.get_balance(sized.order.asset_in) == Some(sized.order.amount);
    if sized.value < min_value && !closes_position && !input.is_protective_exit() {
        return Err(Violation::OrderTooSmall { value: sized.value, min_value });
    }
    Ok(())
}

/// Limits the gas cost to a share of the order's `value`. New risk must also fit `max_fee` and the gas budget.
pub(super) fn check_gas_cost(
    portfolio: &Portfolio,
    input: &RiskCheckInput,
    pair: AssetPair,
    value: Amount,
) -> CheckResult {
    if input.is_protective_exit() {
        return Ok(());
    }
    let gas_cost = portfolio.estimate_gas_cost();
    // A redemption must not depend on any feed, including the gas token's.
    if pair.is_redemption(portfolio) && gas_cost.is_none() {
        return Ok(());
    }
    let guardrails = &portfolio.mandate().guardrails;
    if input.get_action_kind() == ActionKind::NewRisk {
        let gas_price = portfolio.snapshot.gas.price;
        if gas_price > guardrails.max_fee {
            return Err(Violation::GasPriceExceeded { gas_price, max_fee: guardrails.max_fee });
        }
        let fee = portfolio.estimate_trade_fee();
        let remaining =
            portfolio.snapshot.account.compute_available_gas_budget(&portfolio.session.grant, CallPurpose::Purchase);
        if fee > remaining {
            return Err(Violation::GasBudgetExceeded { fee, remaining });
        }
    }
    let gas_cost = gas_cost.ok_or(Violation::GasUnpriced)?;
    if gas_cost > guardrails.max_gas_share.mul_floor(value) {
        return Err(Violation::GasShareExceeded { gas_cost, value, max_share: guardrails.max_gas_share });
    }
    Ok(())
}

/// Requires a leverage of exactly 1.
fn check_leverage(action: &StrategyAction) -> CheckResult {
    if action.leverage != Decimal::ONE {
        return Err(Violation::LeverageUnsupported { leverage: action.leverage });
    }
    Ok(())
}

/// While the base asset is depegged, holds new risk and escalates every exit except a redemption.
pub(super) fn check_depeg(portfolio: &Portfolio, input: &RiskCheckInput, pair: AssetPair) -> CheckResult {
    let Some(usd_price) = portfolio.detect_depeg() else { return Ok(()) };
    if pair.is_redemption(portfolio) {
        return Ok(());
    }
    let max_depeg = portfolio.mandate().guardrails.max_depeg;
    match input.get_action_kind() {
        ActionKind::NewRisk => Err(Violation::PurchaseDuringDepeg { usd_price, max_depeg }),
        ActionKind::Exit | ActionKind::ProtectiveExit => Err(Violation::ExitDuringDepeg { usd_price, max_depeg }),
    }
}

/// Limits the trades in any hour. Protective exits are exempt.
pub(super) fn check_trade_rate(portfolio: &Portfolio, input: &RiskCheckInput) -> CheckResult {
    let trade_count = input.context.hourly_trade_count;
    let max_trade_count = portfolio.mandate().guardrails.max_trades_per_hour;
    if trade_count >= max_trade_count && !input.is_protective_exit() {
        return Err(Violation::TradeRateLimitReached { trade_count, max_trade_count });
    }
    Ok(())
}

/// Runs the contract's checks on the trade. The approval is a placeholder, because [`check_approval`] decides whether
/// the trade needs one.
fn check_account_limits(portfolio: &Portfolio, sized: &SizedOrder, quote: Quote) -> CheckResult {
    let grant = &portfolio.session.grant;
    let approval = Approval {
        max_amount_in: quote.amount_in,
        min_amount_out: quote.amount_out,
        expiry: grant.expiry,
        signature: Bytes::from_static(&[1]),
    };
    let trade = Trade {
        asset_in: sized.order.asset_in,
        asset_out: sized.order.asset_out,
        venue_index: sized.order.venue_index,
        route: quote.route,
        max_amount_in: quote.amount_in,
        min_amount_out: quote.amount_out,
        trade_nonce: portfolio.snapshot.account.trade_nonce,
        approval: Some(approval),
    };
    let call = SessionCall { grant: grant.number, deadline: grant.expiry, action: SessionAction::Trade(trade) };
    precheck_call(grant, &portfolio.snapshot, &call, &quote).map_err(Violation::AccountWouldRevert)?;
    Ok(())
}
