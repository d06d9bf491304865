//! Strategies and assertions that the tests of the owner's commands share.

use alloy::primitives::Address;
use belay_core::Amount;
use rust_decimal::Decimal;

use crate::support::*;

/// The `init` arguments of a manual strategy with a capital of 1,000 USDC.
pub const MANUAL_INIT_ARGUMENTS: &[&str] = &["trade my $1,000 toward $2,000, but stop at $800", "--planner", "manual"];

/// An account's equity thresholds, each rounded to the nearest USDC.
#[derive(Debug, PartialEq)]
pub struct RoundedThresholds {
    /// The capital.
    pub capital: u64,
    /// The goal, or 0 if the mandate has none.
    pub goal: u64,
    /// The equity at which the account halts.
    pub risk_threshold: u64,
}

/// Creates a strategy from [`MANUAL_INIT_ARGUMENTS`] that has bought 100 USDC of WETH at a price of 2,500.
pub async fn create_strategy_with_weth(devnet: &Devnet) -> TestStrategy {
    let strategy = TestStrategy::create_authorised(devnet, MANUAL_INIT_ARGUMENTS).await;
    strategy.buy_weth("100 USDC").await;
    strategy
}

/// Reads the equity thresholds of `account` from the chain.
pub async fn read_thresholds(devnet: &Devnet, account: Address) -> RoundedThresholds {
    let thresholds = devnet.read_account_state(account).await.thresholds;
    RoundedThresholds {
        capital: round_to_whole_usdc(thresholds.capital),
        goal: round_to_whole_usdc(thresholds.goal),
        risk_threshold: round_to_whole_usdc(thresholds.risk_threshold),
    }
}

/// Parses a JSON string that holds a decimal number. Panics on any other value, such as a missing field's `null`.
#[track_caller]
pub fn parse_decimal(value: &serde_json::Value) -> Decimal {
    value.as_str().unwrap().parse().unwrap()
}

fn round_to_whole_usdc(amount: Amount) -> u64 {
    amount.to_decimal(USDC_DECIMALS).round().try_into().unwrap()
}
