//! Mandates from instructions.

use belay_core::{
    InvalidInputError,
    mandate::{AutonomyLevel, ModelConfig, ModelProvider, PlannerConfig},
};
use belay_mandate::{
    DraftMandate, DraftOptions, EXAMPLE_INSTRUCTION, NetworkPreset, draft_mandate, parse_mandate, render_mandate,
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

/// Rows of `instruction | expected result of summarize_draft`.
const ACCEPTED_INSTRUCTIONS: &str = "
trade my $10 toward $100, but stop at $5                        | WETH capital=10 goal=100 stop=5
trade my $10,000 toward $15,000, but stop at $8,500             | WETH capital=10000 goal=15000 stop=8500
TRADE MY $10 TOWARDS $100 BUT STOP AT $5!                       | WETH capital=10 goal=100 stop=5
trade 10 USDC, stop at 5                                        | WETH capital=10 stop=5
trade 10usdc to 100usdc stop 5usdc                              | WETH capital=10 goal=100 stop=5
$10                                                             | WETH capital=10
$10 -> $100, stop $5                                            | WETH capital=10 goal=100 stop=5
10$ to 100$                                                     | WETH capital=10 goal=100
trade 2.5k                                                      | WETH capital=2500
invest $2.5K, aim for 3k, floor of 2k                           | WETH capital=2500 goal=3000 stop=2000
trade 10,000 and stop if I lose 20%                             | WETH capital=10000 stop=8000
trade $1,234.56. Stop below $1,000.                             | WETH capital=1234.56 stop=1000
manage $1.5m with a floor of $1.2 million                       | WETH capital=1500000 stop=1200000
turn 100 bucks into 150                                         | WETH capital=100 goal=150
Turn my 50 dollars into 75 dollars, and don't go below 40       | WETH capital=50 goal=75 stop=40
capital: 500, goal: 800, stop: 400                              | WETH capital=500 goal=800 stop=400
capital=500 target=800 risk threshold=400                       | WETH capital=500 goal=800 stop=400
stop at $5, trade $10                                           | WETH capital=10 stop=5
stop if I lose 20%; I have a budget of $200                     | WETH capital=200 stop=160
I have $300, please grow it to $400                             | WETH capital=300 goal=400
I want to invest $1000 in ETH                                   | WETH capital=1000
I’d like you to trade $500 worth of ether                       | WETH capital=500
trade $500, only ETH                                            | WETH capital=500
trade ETH with $500                                             | WETH capital=500
trade WETH/USDC with 500 USD                                    | WETH capital=500
trade $100 for 7 days                                           | WETH capital=100 term=7d
trade $100 for a week                                           | WETH capital=100 term=7d
trade $100 for the next two weeks                               | WETH capital=100 term=14d
trade $100 over the next month                                  | WETH capital=100 term=30d
trade $100 for 36h                                              | WETH capital=100 term=36h
trade $100 for 90 minutes                                       | WETH capital=100 term=90m
trade $100 for 1.5 days                                         | WETH capital=100 term=36h
trade $100 and stop after 3 days                                | WETH capital=100 term=3d
trade $100 for 30 days in 12-hour sessions                      | WETH capital=100 term=30d session=12h
trade $100 for a year, renewing weekly                          | WETH capital=100 term=365d session=7d
trade $100, renew every 6 hours                                 | WETH capital=100 session=6h
trade $100, max 10% per trade                                   | WETH capital=100 order_cap=10%
trade $100, no more than 5 percent on each trade                | WETH capital=100 order_cap=5%
trade $100, at most 2.5% of capital per order                   | WETH capital=100 order_cap=2.5%
trade $100, limit each trade to 15%                             | WETH capital=100 order_cap=15%
trade $100, no trades larger than 8%                            | WETH capital=100 order_cap=8%
trade $100, stop if I lose $30                                  | WETH capital=100 stop=70
trade $100, stop if I'm down 15%                                | WETH capital=100 stop=85
trade $100, stop if it drops 10%                                | WETH capital=100 stop=90
trade $100, stop if it falls by $10                             | WETH capital=100 stop=90
trade $100, stop if it falls to $10                             | WETH capital=100 stop=10
trade $100, halt when my balance drops below 60                 | WETH capital=100 stop=60
trade $100, get out if I lose half                              | WETH capital=100 stop=50
trade $100, never lose more than 25%                            | WETH capital=100 stop=75
trade $100 without losing more than $5                          | WETH capital=100 stop=95
trade $100, risking at most $12.50                              | WETH capital=100 stop=87.5
trade $100, max loss 10%                                        | WETH capital=100 stop=90
trade $100, stop at a 30% loss                                  | WETH capital=100 stop=70
trade $100, stop at -20%                                        | WETH capital=100 stop=80
trade $100, stop at 90% of capital                              | WETH capital=100 stop=90
trade $100 with a stop-loss at $70                              | WETH capital=100 stop=70
trade $100, cut my losses at 80, take profit at 130             | WETH capital=100 goal=130 stop=80
double my $100                                                  | WETH capital=100 goal=200
trade $100 until it doubles                                     | WETH capital=100 goal=200
2x my $100                                                      | WETH capital=100 goal=200
grow my $100 by 25%                                             | WETH capital=100 goal=125
use $100 to make a $20 profit                                   | WETH capital=100 goal=120
trade $100 until I reach $180                                   | WETH capital=100 goal=180
trade $100, stop when I'm up 10% or if I lose 10%               | WETH capital=100 goal=110 stop=90
trade $100 with a 10% stop loss and take profit at 25%          | WETH capital=100 stop_loss=10% take_profit=25%
trade $100, at most 40% in ETH                                  | WETH capital=100 concentration_cap=40%
trade $100, max drawdown 15%                                    | WETH capital=100 max_drawdown=15%
trade $100, stop if it falls 15% from the peak                  | WETH capital=100 max_drawdown=15%
trade $100, keep 30% in cash, max slippage 0.2%                 | WETH capital=100 max_slippage=0.2% liquid_reserve=30%
trade $100, no more than 5 trades an hour                       | WETH capital=100 max_trades_per_hour=5
trade $100 on Uniswap with no leverage                          | WETH capital=100 borrowing=disabled
trade $100 - never borrow                                       | WETH capital=100 borrowing=disabled
trade $100 but ask me before every trade                        | WETH capital=100 level=approved
paper trade $5k                                                 | WETH capital=5000 level=shadow
buy and hold $100 of ETH                                        | WETH capital=100 kind=buy-and-hold
follow the trend with $100                                      | WETH capital=100 kind=trend
earn yield on my 5,000 USDC, stop at 4,900                      | aUSDC vUSDC capital=5000 stop=4900
lend $5k on Aave for 3 months                                   | aUSDC capital=5000 term=90d
put 2,000 USDC to work earning interest, max 50% per market     | aUSDC vUSDC capital=2000 concentration_cap=50% concentration_cap=50%
deposit $800 into a vault                                       | vUSDC capital=800
trade and lend $1,000, stop at $900                             | WETH aUSDC vUSDC capital=1000 stop=900
trade $1,000 in ETH and earn yield on Aave                      | WETH aUSDC capital=1000
";

/// Rows of `instruction | expected fragment of the error`.
const REJECTED_INSTRUCTIONS: &str = "
trade $10, stop at $15                        | below the capital
trade $10, stop at $10                        | below the capital
trade $10 toward $5                           | above the capital
trade $10, stop if I lose $11                 | more than the capital
trade $10, stop if I lose 120%                | more than the capital
borrow $100 and trade it                      | cannot borrow
trade $100 with 3x leverage                   | cannot borrow
short ETH with $100                           | cannot borrow
trade $100 at 3x                              | understand \"at 3 x\"
trade toward $100                             | has no capital
trade $0                                      | more than zero
trade -$10                                    | understand \"- $10\"
trade $10 on weekdays                         | understand \"on weekdays\"
trade $10 in DOGE                             | doge
trade $10, not ETH                            | understand \"not\"
trade $10, don't stop at $5                   | understand \"don't\"
trade $100, stop if I lose 5% a day           | understand \"a day\"
trade $100 a day                              | understand \"a day\"
trade $5000, stop if ETH drops below 1800     | understand
trade $5000, sell ETH at 1800                 | understand
trade $5000 in ETH, stop loss at 1800         | could be a price
buy ETH with $5000, stop if it falls to 1800  | could be a price
trade $5000, buy at 1800                      | understand
trade 2 ETH                                   | amounts are in USDC
trade €10                                     | understand
trade $10.000                                 | write 10000 or 10.0000
trade $1,5                                    | expected an amount
trade $1.000,50                               | expected an amount
trade $10 000                                 | without spaces
trade $1e18                                   | understand
trade $10.1234567                             | 6 decimals
trade $100 for 5m                             | minutes
trade $100, stop at 80%                       | 80% of capital
trade $100, stop loss of $30                  | is ambiguous
trade $100, stop when it hits $50             | is ambiguous
trade $100, max $10 per trade                 | write a percentage
trade $100, max 150% per trade                | 100%
trade $100, stop at 50, stop at 60            | contradicts
trade $100, 50                                | understand
trade $100 on Base                            | --network base
lend $100 of ETH                              | only the base asset
";

struct TableRow {
    instruction: &'static str,
    expected: &'static str,
}

fn parse_rows(table: &'static str) -> impl Iterator<Item = TableRow> {
    table
        .lines()
        .filter_map(|line| line.split_once(" | "))
        .map(|(instruction, expected)| TableRow { instruction: instruction.trim(), expected })
}

fn build_draft(instruction: &str, network: &str, options: DraftOptions) -> Result<DraftMandate, InvalidInputError> {
    draft_mandate(instruction, &NetworkPreset::from_name(network)?, options)
}

/// Lists the non-base assets and then every explicit value, so that a value that was set by mistake also appears.
fn summarize_draft(instruction: &str) -> Result<String, InvalidInputError> {
    let draft = build_draft(instruction, "local", DraftOptions::default())?;
    let mut parts: Vec<_> = draft.mandate.assets[1..].iter().map(|asset| asset.symbol.to_string()).collect();
    for element in draft.elements.iter().filter(|element| element.is_explicit && element.key != "assets") {
        let name = element.key.rsplit('.').next().unwrap().replace("risk_threshold", "stop");
        parts.push(format!("{name}={}", element.value.replace(" USDC", "")));
    }
    Ok(parts.join(" "))
}

#[test]
fn parses_accepted_instructions() {
    assert!(parse_rows(ACCEPTED_INSTRUCTIONS).count() >= 60);
    for TableRow { instruction, expected } in parse_rows(ACCEPTED_INSTRUCTIONS) {
        assert_eq!(summarize_draft(instruction).as_deref(), Ok(expected), "{instruction}");
    }
}

#[test]
fn rejects_unknown_ambiguous_or_invalid_instructions() {
    for TableRow { instruction, expected } in parse_rows(REJECTED_INSTRUCTIONS) {
        let error = summarize_draft(instruction).expect_err(instruction).to_string();
        assert!(error.contains(expected), "{instruction}: {error}");
    }
}

#[test]
fn rejects_oversized_instruction() {
    assert!(summarize_draft(&"trade ".repeat(200)).unwrap_err().to_string().contains("1000 bytes"));
}

#[test]
fn restricts_initial_level_with_real_money() {
    let get_level = |network, level, planner| {
        let options = DraftOptions { level, planner, reviewer: None };
        build_draft(EXAMPLE_INSTRUCTION, network, options).map(|draft| draft.mandate.level)
    };
    assert_eq!(get_level("base-sepolia", None, None), Ok(AutonomyLevel::Bounded));
    assert_eq!(get_level("base", None, None), Ok(AutonomyLevel::Shadow));
    assert_eq!(get_level("ethereum", None, Some(PlannerConfig::Manual)), Ok(AutonomyLevel::Approved));
    assert!(get_level("base", Some(AutonomyLevel::Approved), None).unwrap_err().to_string().contains("real money"));
}

#[test]
fn excludes_instruction_numbers_from_planning_config() {
    let build_planning_config = |instruction| {
        let planner = Some(PlannerConfig::Model(ModelConfig::new(ModelProvider::Anthropic, "any")));
        build_draft(instruction, "local", DraftOptions { planner, ..DraftOptions::default() }).unwrap().mandate.planning
    };
    let planning = build_planning_config("trade $7331 toward $9119, stop at $6446, max 13% per trade, for 9 days");
    assert_eq!(planning, build_planning_config(EXAMPLE_INSTRUCTION));
    assert!(!planning.guidance.contains(|character: char| character.is_ascii_digit()));
}

/// Generates instructions from known words and clauses, extreme numbers and arbitrary characters.
fn generate_instruction() -> impl Strategy<Value = String> {
    let words: Vec<_> = parse_rows(ACCEPTED_INSTRUCTIONS).flat_map(|row| row.instruction.split(' ')).collect();
    let clauses: Vec<_> =
        parse_rows(ACCEPTED_INSTRUCTIONS).flat_map(|row| row.instruction.split(", ").skip(1)).collect();
    let number =
        "(stop if I lose|grow by|max loss|to|for|renew every)? \\$?[0-9]{1,30}(\\.[0-9]{1,28})?(%|x|k| years|s)?";
    let part =
        prop_oneof![select(words).prop_map(String::from), select(clauses).prop_map(String::from), number, ".{0,4}"];
    prop::collection::vec(part, 0..4).prop_map(|parts| format!("trade $100 {}", parts.join(" ")))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(600)
    })]

    #[test]
    fn round_trips_every_accepted_instruction(instruction in generate_instruction()) {
        if let Ok(DraftMandate { mandate, .. }) = build_draft(&instruction, "local", DraftOptions::default()) {
            prop_assert_eq!(parse_mandate(&render_mandate(&mandate)), Ok(mandate));
        }
    }
}
