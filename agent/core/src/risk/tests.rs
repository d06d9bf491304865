//! Tests that each violation carries the requested value and the limit, and that checks run in order.

use std::sync::Arc;

use alloy_primitives::{Address, Bytes};
use rust_decimal::dec;

use super::{
    CheckKind, ProposalOrigin, RiskCheckInput, RiskContext, RiskEvaluation, checks, evaluate_risk_with_portfolio,
    limits::{LimitKind, OrderLimit},
    liquidity::check_liquidity,
    pair::{AssetPair, resolve_pair},
    review,
    sizing::{SizedOrder, compute_order_size},
    violation::{CheckResult, MissingData, Violation},
};
use crate::testing::build_local_mandate;
use crate::{
    Amount, Bps, Seconds, Timestamp,
    account::{AccountError, AccountState, Approval, AssetIndex, BASE_ASSET},
    lifecycle::StrategyState,
    mandate::{AutonomyLevel, GrantInputs},
    portfolio::{DataFault, Portfolio},
    proposal::{Citation, Proposal, Side, StrategyAction, Verdict},
    quote::Quote,
    request::SignedApproval,
    session::Session,
    snapshot::{AssetReading, Block, FeedRound, GasReading, SequencerReading, Snapshot},
};

const WETH: AssetIndex = 1;
const PURCHASE: AssetPair = AssetPair { asset_in: BASE_ASSET, asset_out: WETH };
const NOW: Timestamp = Timestamp(1_800_000_000);
const ONE_ETHER: u128 = 10u128.pow(18);
const ONE_GWEI: u128 = 10u128.pow(9);

fn to_usdc(dollars: u128) -> Amount {
    Amount(dollars * 1_000_000)
}

fn build_round(cents: u128) -> Option<FeedRound> {
    Some(FeedRound { answer: Amount(cents * 1_000_000), updated_at: NOW })
}

/// Builds a quote that pays `value_out` dollars of WETH for 500 USDC.
fn build_quote(value_out: u128) -> Quote {
    Quote { route: 500, amount_in: to_usdc(500), amount_out: Amount(ONE_ETHER * value_out / 2_000) }
}

/// A proposal to buy WETH at 2,000 USDC, for an account that holds 10,000 USDC at the `bounded` level.
struct RiskFixture {
    session: Session,
    input: RiskCheckInput,
}

impl RiskFixture {
    fn new(size: &str) -> Self {
        let mandate = build_local_mandate("trade my $10,000 toward $15,000, but stop at $8,500");
        let grant_inputs = GrantInputs { equity: to_usdc(10_000), now: NOW, ..GrantInputs::default() };
        let (mut grant, thresholds) = mandate.build_grant(&grant_inputs).unwrap();
        grant.number = 1;
        for asset in &mut grant.assets {
            asset.feed_decimals = 8;
        }
        let snapshot = Snapshot {
            block: Block { time: NOW, ..Block::default() },
            account: AccountState { grant: 1, thresholds, ..AccountState::default() },
            assets: vec![
                AssetReading { balance: Some(to_usdc(10_000)), round: build_round(100), ..AssetReading::default() },
                AssetReading { balance: Some(Amount::ZERO), round: build_round(200_000), ..AssetReading::default() },
            ],
            sequencer: Some(SequencerReading { is_up: true, since: Timestamp(1) }),
            gas: GasReading { price: Amount(1_000_000), native_round: build_round(200_000), ..GasReading::default() },
        };
        let action = StrategyAction::new(Side::Buy, "WETH".parse().unwrap(), size.parse().unwrap(), "a test");
        let input = RiskCheckInput {
            origin: ProposalOrigin::Planner,
            proposal: Proposal::from_action(action, vec![Citation { fact: "WETH.price".into(), value: dec!(2000) }]),
            parent_decision: None,
            snapshot: Arc::new(snapshot),
            context: RiskContext::new_active(AutonomyLevel::Bounded),
            quote: None,
            review: None,
            signed_approval: None,
        };
        Self { session: Session { mandate, grant }, input }
    }

    fn edit_snapshot(&mut self) -> &mut Snapshot {
        Arc::make_mut(&mut self.input.snapshot)
    }

    fn get_action(&self) -> &StrategyAction {
        self.input.proposal.action.as_deref().unwrap()
    }

    fn add_approval(&mut self, max_amount_in: Amount, min_amount_out: Amount) {
        let approval = Approval { max_amount_in, min_amount_out, expiry: Timestamp::MAX, signature: Bytes::new() };
        self.input.signed_approval = Some(Box::new(SignedApproval { approver: Address::ZERO, approval }));
    }

    fn build_portfolio(&self) -> Portfolio {
        Portfolio::new(Arc::new(self.session.clone()), Arc::clone(&self.input.snapshot))
    }

    fn size_order(&self) -> CheckResult<SizedOrder> {
        compute_order_size(&self.build_portfolio(), &self.input, self.get_action(), PURCHASE, 0)
    }

    fn check_exposure(&self) -> CheckResult {
        checks::check_exposure(&self.build_portfolio(), &self.size_order()?)
    }

    fn check_gas_cost(&self) -> CheckResult {
        checks::check_gas_cost(&self.build_portfolio(), &self.input, PURCHASE, self.size_order()?.value)
    }

    fn check_liquidity(&self, quotes: Vec<Quote>) -> CheckResult<Quote> {
        check_liquidity(&self.build_portfolio(), &self.input, &self.size_order()?, &Ok(quotes))
    }
}

#[track_caller]
fn assert_violation<T>(result: CheckResult<T>, verdict: Verdict, expected: Violation) {
    assert_eq!(expected.get_verdict(), verdict);
    assert_eq!(result.err(), Some(expected));
}

#[test]
fn runs_checks_in_order_of_precedence() {
    let mut fixture = RiskFixture::new("500 USDC");
    let portfolio = fixture.build_portfolio();
    let order = fixture.size_order().unwrap().order;
    assert_eq!(evaluate_risk_with_portfolio(&portfolio, &fixture.input), RiskEvaluation::NeedsQuote(order));

    fixture.input.quote = Some(Ok(vec![build_quote(500)]));
    let RiskEvaluation::Complete(result) = evaluate_risk_with_portfolio(&portfolio, &fixture.input) else {
        panic!("expected a complete result");
    };
    assert_eq!(result.verdict, Verdict::Pass);
    let kinds: Vec<_> = result.checks.iter().map(|check| check.kind).collect();
    let expected = {
        use CheckKind::*;
        [
            State, Normalise, Freshness, Authority, Balance, Exposure, Size, Liquidity, Gas, Leverage, Depeg, Rate,
            Account, Evidence, Anomaly, Approval,
        ]
    };
    // A new check may be inserted anywhere, but the existing ones keep their order.
    assert!(kinds.into_iter().filter(|kind| expected.contains(kind)).eq(expected));
}

#[test]
fn holds_disallowed_action_with_session_and_rejects_it_without() {
    for (state, verdict) in [(StrategyState::Paused, Verdict::Hold), (StrategyState::Expired, Verdict::Reject)] {
        let mut input = RiskFixture::new("500 USDC").input;
        input.context.state = state;
        assert_violation(
            checks::check_state(&input),
            verdict,
            Violation::ActionNotAllowed { state, reason: String::new() },
        );
    }
}

#[test]
fn reports_exit_prices_and_oracle_price() {
    let fixture = RiskFixture::new("500 USDC");
    let portfolio = fixture.build_portfolio();
    let price = dec!(2000);
    let action = StrategyAction { stop_loss: Some(dec!(2100)), ..fixture.get_action().clone() };
    let expected = Violation::StopLossNotBelowPrice { stop_loss: dec!(2100), price };
    assert_violation(resolve_pair(&portfolio, &action), Verdict::Reject, expected);

    let action = StrategyAction { take_profit: Some(dec!(1900)), ..fixture.get_action().clone() };
    let expected = Violation::TakeProfitNotAbovePrice { take_profit: dec!(1900), price };
    assert_violation(resolve_pair(&portfolio, &action), Verdict::Reject, expected);
}

#[test]
fn lists_all_missing_data() {
    let mut fixture = RiskFixture::new("500 USDC");
    let max_age = fixture.session.grant.assets[WETH].max_age;
    let age = max_age + Seconds(1);
    let snapshot = fixture.edit_snapshot();
    snapshot.assets[BASE_ASSET].balance = None;
    snapshot.assets[WETH].round.as_mut().unwrap().updated_at = NOW - age;
    snapshot.gas.native_round = None;
    let expected = Violation::DataUnavailable(vec![
        MissingData::Asset(DataFault::BalanceUnavailable(BASE_ASSET)),
        MissingData::Asset(DataFault::PriceRejected(AccountError::PriceStale { asset: WETH, age, max_age })),
        MissingData::GasPrice,
    ]);
    assert_violation(
        checks::check_freshness(&fixture.build_portfolio(), &fixture.input, PURCHASE),
        Verdict::Hold,
        expected,
    );
}

#[test]
fn reports_capital_and_trial_capital() {
    let mut fixture = RiskFixture::new("500 USDC");
    fixture.input.context.level = AutonomyLevel::Approved;
    fixture.session.mandate.trial_capital = dec!(100);
    let expected = Violation::TrialCapitalExceeded { capital: to_usdc(10_000), trial_capital: to_usdc(100) };
    assert_violation(
        checks::check_authority(&fixture.build_portfolio(), &fixture.input, PURCHASE),
        Verdict::Hold,
        expected,
    );
}

#[test]
fn reports_order_amount_and_balance() {
    let fixture = RiskFixture::new("10001 USDC");
    let result = checks::check_balance(&fixture.build_portfolio(), &fixture.size_order().unwrap());
    let expected =
        Violation::InsufficientBalance { asset: BASE_ASSET, amount: to_usdc(10_001), balance: to_usdc(10_000) };
    assert_violation(result, Verdict::Reject, expected);
}

#[test]
fn reports_order_value_and_binding_limit() {
    let build_violation = |kind, remaining| Violation::ExposureLimitExceeded {
        value: to_usdc(2_001),
        limit: OrderLimit { kind, remaining: to_usdc(remaining) },
    };
    assert_eq!(RiskFixture::new("2000 USDC").check_exposure(), Ok(()));
    let mut fixture = RiskFixture::new("2001 USDC");
    assert_violation(fixture.check_exposure(), Verdict::Reject, build_violation(LimitKind::OrderCap, 2_000));
    fixture.session.grant.assets[WETH].concentration_cap = Bps::from_percent(15);
    assert_violation(fixture.check_exposure(), Verdict::Reject, build_violation(LimitKind::ConcentrationCap, 1_500));
    fixture.session.grant.turnover_cap = to_usdc(700);
    assert_violation(fixture.check_exposure(), Verdict::Reject, build_violation(LimitKind::TurnoverCap, 700));
    fixture.session.mandate.guardrails.liquid_reserve = Bps::from_percent(96);
    assert_violation(fixture.check_exposure(), Verdict::Reject, build_violation(LimitKind::LiquidReserve, 400));

    let message = build_violation(LimitKind::OrderCap, 2_000).format_message(&fixture.build_portfolio());
    assert_eq!(message, "the order value is 2001 USDC, but the order cap allows 2000 USDC");
}

#[test]
fn reports_order_value_and_minimum() {
    let mut fixture = RiskFixture::new("4 USDC");
    fixture.session.mandate.guardrails.min_order = dec!(5);
    let result = checks::check_order_size(&fixture.build_portfolio(), &fixture.input, &fixture.size_order().unwrap());
    assert_violation(result, Verdict::Reject, Violation::OrderTooSmall { value: to_usdc(4), min_value: to_usdc(5) });
}

#[test]
fn reports_limit_that_blocks_target() {
    let mut fixture = RiskFixture::new("target 50%");
    fixture.session.grant.turnover_cap = to_usdc(3);
    let limit = OrderLimit { kind: LimitKind::TurnoverCap, remaining: to_usdc(3) };
    let expected = Violation::TargetBlockedByLimit { weight: Bps::from_percent(50), limit };
    assert_violation(fixture.size_order(), Verdict::Hold, expected);
}

#[test]
fn reports_current_and_approved_amounts() {
    let mut fixture = RiskFixture::new("500 USDC");
    fixture.add_approval(to_usdc(600), Amount::ZERO);
    let expected =
        Violation::AmountBelowApproved { asset: BASE_ASSET, amount: to_usdc(500), approved_amount: to_usdc(600) };
    assert_violation(fixture.size_order(), Verdict::Hold, expected);

    let quote = build_quote(500);
    let min_amount_out = quote.amount_out + Amount(1);
    fixture.add_approval(to_usdc(500), min_amount_out);
    let expected = Violation::QuoteBelowApproved { asset: WETH, amount_out: quote.amount_out, min_amount_out };
    assert_violation(fixture.check_liquidity(vec![quote]), Verdict::Hold, expected);
}

#[test]
fn reports_price_impact_and_limit() {
    let mut fixture = RiskFixture::new("500 USDC");
    fixture.session.mandate.guardrails.max_price_impact = Bps(20);
    // A shortfall of 2% less one base unit, rounded down.
    let expected = Violation::PriceImpactExceeded { price_impact: Bps(199), max_price_impact: Bps(20) };
    assert_violation(fixture.check_liquidity(vec![build_quote(490)]), Verdict::Hold, expected);
    assert_violation(fixture.check_liquidity(Vec::new()), Verdict::Hold, Violation::NoLiquidity);
}

#[test]
fn reports_gas_price_fee_and_cost_with_their_limits() {
    let mut fixture = RiskFixture::new("50 USDC");
    let gas_price = Amount(2 * ONE_GWEI);
    fixture.edit_snapshot().gas.price = gas_price;
    fixture.session.mandate.guardrails.max_fee = Amount(ONE_GWEI);
    let expected = Violation::GasPriceExceeded { gas_price, max_fee: Amount(ONE_GWEI) };
    assert_violation(fixture.check_gas_cost(), Verdict::Hold, expected);

    fixture.session.mandate.guardrails.max_fee = gas_price;
    fixture.session.grant.gas_budget = fixture.session.grant.exit_gas_reserve + Amount(7);
    let expected = Violation::GasBudgetExceeded { fee: Amount(500_000 * ONE_GWEI), remaining: Amount(7) };
    assert_violation(fixture.check_gas_cost(), Verdict::Hold, expected);

    let max_share = Bps::from_percent(1);
    fixture.session.grant.gas_budget = Amount::MAX;
    fixture.session.mandate.guardrails.max_gas_share = max_share;
    let expected = Violation::GasShareExceeded { gas_cost: to_usdc(1), value: to_usdc(50), max_share };
    assert_violation(fixture.check_gas_cost(), Verdict::Hold, expected);
}

#[test]
fn reports_depeg_price_and_limit() {
    let mut fixture = RiskFixture::new("500 USDC");
    let usd_price = dec!(0.9);
    let max_depeg = Bps::from_percent(2);
    fixture.session.mandate.guardrails.max_depeg = max_depeg;
    fixture.edit_snapshot().assets[BASE_ASSET].round = build_round(90);
    let portfolio = fixture.build_portfolio();
    let result = checks::check_depeg(&portfolio, &fixture.input, PURCHASE);
    assert_violation(result, Verdict::Hold, Violation::PurchaseDuringDepeg { usd_price, max_depeg });

    fixture.input.proposal.action.as_mut().unwrap().side = Side::Sell;
    let result = checks::check_depeg(&portfolio, &fixture.input, AssetPair { asset_in: WETH, asset_out: BASE_ASSET });
    assert_violation(result, Verdict::Escalate, Violation::ExitDuringDepeg { usd_price, max_depeg });
}

#[test]
fn reports_trade_count_and_rate_limit() {
    let mut fixture = RiskFixture::new("500 USDC");
    fixture.session.mandate.guardrails.max_trades_per_hour = 3;
    fixture.input.context.hourly_trade_count = 4;
    let expected = Violation::TradeRateLimitReached { trade_count: 4, max_trade_count: 3 };
    assert_violation(checks::check_trade_rate(&fixture.build_portfolio(), &fixture.input), Verdict::Hold, expected);
}

#[test]
fn reports_cited_and_actual_values() {
    let mut fixture = RiskFixture::new("500 USDC");
    fixture.input.proposal.citations[0].value = dec!(2021);
    let expected =
        Violation::CitationMismatch { name: "WETH.price".into(), cited_value: dec!(2021), actual_value: dec!(2000) };
    assert_violation(review::check_evidence(&fixture.build_portfolio(), &fixture.input), Verdict::Reject, expected);
}

#[test]
fn reports_anomalous_size_and_early_reversal() {
    let mut fixture = RiskFixture::new("500 USDC");
    fixture.session.mandate.guardrails.reversal_window = Seconds::HOUR;
    fixture.input.context.median_trade_value = Some(to_usdc(100));
    fixture.input.context.last_opposite_trade_at = Some(NOW - Seconds::MINUTE);
    let check_value = |value| review::check_anomaly(&fixture.build_portfolio(), &fixture.input, PURCHASE, value);
    let expected = Violation::AnomalousSize { value: to_usdc(300), median_value: to_usdc(100), multiplier: 3 };
    assert_violation(check_value(to_usdc(300)), Verdict::Escalate, expected);
    let expected = Violation::EarlyReversal { elapsed: Seconds::MINUTE, reversal_window: Seconds::HOUR };
    assert_violation(check_value(to_usdc(299)), Verdict::Escalate, expected);
}

#[test]
fn reports_order_value_and_autonomous_limit() {
    let mut fixture = RiskFixture::new("500 USDC");
    let value = to_usdc(500);
    fixture.session.mandate.guardrails.autonomous_order = Bps::from_percent(4);
    let result = review::check_approval(&fixture.build_portfolio(), &fixture.input, value, Verdict::Pass);
    let limit = OrderLimit { kind: LimitKind::AutonomousOrder, remaining: to_usdc(400) };
    assert_violation(result, Verdict::Escalate, Violation::AutonomousLimitExceeded { value, limit });

    fixture.session.grant.unsigned_cap = to_usdc(250);
    let result = review::check_approval(&fixture.build_portfolio(), &fixture.input, value, Verdict::Pass);
    let limit = OrderLimit { kind: LimitKind::UnsignedAllowance, remaining: to_usdc(250) };
    assert_violation(result, Verdict::Escalate, Violation::AutonomousLimitExceeded { value, limit });
}
