//! Amounts that the owner passes on the command line.

use belay_core::{
    Amount, InvalidInputError,
    account::{AssetIndex, BASE_ASSET},
    invalid_input,
    mandate::{AssetConfig, Mandate},
    text::sanitize_text,
};

use crate::codec::{AmountCodec, ValueCodec};

/// Parses a positive amount of `asset` in the notation of `mandate.toml`: `250`, `1,500.50 USDC` or `2.5k`.
///
/// Only the base asset accepts `$` or `USD` as its unit.
pub fn parse_amount(mandate: &Mandate, asset: AssetIndex, text: &str) -> Result<Amount, InvalidInputError> {
    let AssetConfig { symbol, decimals, .. } = mandate.assets[asset];
    let printable_text = sanitize_text(text);
    if asset != BASE_ASSET && (text.contains('$') || text.to_lowercase().ends_with("usd")) {
        return Err(invalid_input!("`{printable_text}`: expected an amount in {symbol}, not in dollars"));
    }
    let whole_tokens =
        AmountCodec(symbol).parse_value(text.trim()).map_err(|error| invalid_input!("`{printable_text}`: {error}"))?;
    match Amount::from_decimal_exact(whole_tokens, decimals) {
        Some(amount) if !amount.is_zero() => Ok(amount),
        _ => Err(invalid_input!("`{printable_text}`: expected more than 0 {symbol}, with at most {decimals} decimals")),
    }
}
