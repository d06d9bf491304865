//! Text formatting that log summaries and explanations share. Callers sanitize the results.

use alloy_primitives::{Address, B256, hex};
use belay_core::{
    Amount, DecisionId,
    account::{AssetIndex, BASE_ASSET, Restriction, SessionAction, Trade},
    mandate::{AssetConfig, Mandate},
    proposal::{DecisionOutcome, OrderSize, Proposal},
    record::{Fill, Holdings, OutcomeUpdate},
    session::Session,
    text::{format_ether, round_amount},
};
use rust_decimal::Decimal;

/// Enough to distinguish a hash from a million others.
const SHORT_HASH_BYTES: usize = 5;
const ETHER_DECIMALS: u8 = 18;

/// Formats the first five bytes of `id` in hexadecimal, with a `0x` prefix.
pub fn format_short_id(id: DecisionId) -> String {
    format_short_hash(id.0)
}

pub(crate) fn format_short_hash(hash: B256) -> String {
    hex::encode_prefixed(&hash[..SHORT_HASH_BYTES])
}

pub(crate) fn to_ether(wei: Amount) -> Decimal {
    wei.to_decimal(ETHER_DECIMALS)
}

/// Returns `{text}: {detail}`, or `text` alone if `detail` is empty.
pub(crate) fn append_detail(text: String, detail: &str) -> String {
    if detail.is_empty() { text } else { text + ": " + detail }
}

/// Formats a `snake_case` enum value with spaces between its words.
pub(crate) fn format_enum_value(value: impl ToString) -> String {
    value.to_string().replace('_', " ")
}

pub(crate) fn format_proposal(proposal: &Proposal) -> String {
    let Some(action) = &proposal.action else { return "hold".into() };
    let side = action.side;
    let asset = action.asset;
    let order = match action.size {
        OrderSize::Amount(amount, unit) if unit == asset => format!("{side} {amount} {asset}"),
        OrderSize::Amount(amount, unit) => format!("{side} {asset} for {amount} {unit}"),
        OrderSize::Share(share) => format!("{side} {asset} ({share})"),
        OrderSize::Target(weight) => format!("{side} {asset} toward {weight} of equity"),
    };
    match action.execution.funding_asset {
        Some(funding_asset) => format!("{order}, paying with {funding_asset}"),
        None => order,
    }
}

pub(crate) fn format_outcome_update(update: &OutcomeUpdate) -> String {
    let prefix = if update.is_correction { "corrected to " } else { "" };
    let outcome = format!("{prefix}{}", format_enum_value(update.outcome));
    let text = match &update.fill {
        Some(fill) => format!("{outcome}: {}", format_fill(fill)),
        None if update.outcome == DecisionOutcome::Unknown => format!("outcome {outcome}"),
        None => outcome,
    };
    append_detail(text, &update.detail)
}

fn format_fill(fill: &Fill) -> String {
    let amount_in = round_amount(fill.amount_in);
    let amount_out = round_amount(fill.amount_out);
    format!("paid {amount_in} {}, received {amount_out} {}", fill.asset_in, fill.asset_out)
}

pub(crate) fn format_holdings(holdings: &Holdings) -> String {
    let equity = match (holdings.equity, holdings.assets.get(BASE_ASSET)) {
        (Some(equity), Some(base_asset)) => format!("{} {}", round_amount(equity), base_asset.symbol),
        _ => "unknown".into(),
    };
    let balances = holdings.assets.iter().map(|holding| match holding.balance {
        Some(balance) => format!("{} {}", round_amount(balance), holding.symbol),
        None => format!("{} (balance unavailable)", holding.symbol),
    });
    format!("equity {equity}, holding {}", balances.collect::<Vec<_>>().join(", "))
}

/// Formats amounts and trades with the symbols and decimals of a mandate. Without one, it shows base units.
#[derive(Clone, Copy)]
pub(crate) struct AssetFormatter<'a> {
    assets: &'a [AssetConfig],
}

impl<'a> AssetFormatter<'a> {
    pub fn new(mandate: Option<&'a Mandate>) -> Self {
        Self { assets: mandate.map_or(&[], |mandate| &mandate.assets) }
    }

    pub fn from_session(session: Option<&'a Session>) -> Self {
        Self::new(session.map(|session| &session.mandate))
    }

    pub fn format_asset_name(self, asset: AssetIndex) -> String {
        match self.assets.get(asset) {
            Some(config) => config.symbol.to_string(),
            None => format!("asset {asset}"),
        }
    }

    pub fn format_amount(self, amount: Amount, asset: AssetIndex) -> String {
        match self.assets.get(asset) {
            Some(config) => format!("{} {}", round_amount(amount.to_decimal(config.decimals)), config.symbol),
            None => format!("{amount} base units of asset {asset}"),
        }
    }

    pub fn format_base_amount(self, amount: Amount) -> String {
        self.format_amount(amount, BASE_ASSET)
    }

    /// Formats `amount` of `token`. The zero address means ether.
    pub fn format_token_amount(self, amount: Amount, token: Address) -> String {
        match self.assets.iter().position(|config| config.token == token) {
            Some(asset) => self.format_amount(amount, asset),
            None if token.is_zero() => format_ether(amount),
            None => format!("{amount} base units of {token}"),
        }
    }

    pub fn format_trade(self, trade: &Trade) -> String {
        let max_amount_in = self.format_amount(trade.max_amount_in, trade.asset_in);
        let min_amount_out = self.format_amount(trade.min_amount_out, trade.asset_out);
        format!("pay at most {max_amount_in} for at least {min_amount_out}")
    }

    pub fn format_action(self, action: &SessionAction) -> String {
        match action {
            SessionAction::Trade(trade) => self.format_trade(trade),
            SessionAction::Restrict(Restriction::Halt(reason)) => format!("halt, because {reason}"),
            SessionAction::Restrict(Restriction::RequireSignature) => {
                "require the approver's signature from now on".into()
            }
            SessionAction::Restrict(Restriction::Revoke) => "revoke the session".into(),
        }
    }
}
