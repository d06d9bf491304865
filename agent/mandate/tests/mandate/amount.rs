//! Amounts from the command line.

use belay_core::{
    Amount,
    account::{AssetIndex, BASE_ASSET},
};
use belay_mandate::{EXAMPLE_INSTRUCTION, parse_amount, testing::build_local_mandate};

const WETH_INDEX: AssetIndex = 1;

#[test]
fn parses_amount_in_every_notation() {
    let mandate = build_local_mandate(EXAMPLE_INSTRUCTION);
    for text in ["2500", "$2,500", "2.5k", " 2500.00 usdc "] {
        assert_eq!(parse_amount(&mandate, BASE_ASSET, text), Ok(Amount(2_500_000_000)), "{text}");
    }
}

#[test]
fn rejects_invalid_amount() {
    let mandate = build_local_mandate(EXAMPLE_INSTRUCTION);
    for text in ["0", "-1", "2,5", "0.0000001", "1 WETH"] {
        assert!(parse_amount(&mandate, BASE_ASSET, text).is_err(), "{text}");
    }
    assert!(parse_amount(&mandate, WETH_INDEX, "$5").is_err());
}
