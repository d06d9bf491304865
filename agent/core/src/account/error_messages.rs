//! The message of each [`AccountError`], which states its cause and a remedy.

use std::{error::Error, fmt};

use belay_primitives::account::{AssetIndex, BASE_ASSET};

use super::error::AccountError;
use crate::{
    Amount,
    mandate::AssetConfig,
    text::{format_duration, format_timestamp},
};

const RENEWAL_HINT: &str = "run `belay authorise` to start a new session";

impl AccountError {
    /// Formats the error with the symbols of `assets`, and with values in whole tokens of the base asset.
    ///
    /// If `assets` is empty, the message has asset indices and base units, as `Display` does.
    pub fn format_message(&self, assets: &[AssetConfig]) -> String {
        let format_asset = |index: AssetIndex| match assets.get(index) {
            Some(asset) => asset.symbol.to_string(),
            None => format!("asset {index}"),
        };
        let format_value = |value: Amount| match assets.get(BASE_ASSET) {
            Some(base_asset) => format!("{} {}", value.to_decimal(base_asset.decimals).normalize(), base_asset.symbol),
            None => format!("{value} base units"),
        };
        match *self {
            Self::Unauthorised { caller } => {
                format!("caller {caller} is not authorised; send the call from the account's owner")
            }
            Self::ReentrantCall => "the account rejected a reentrant call; check the venue and tokens".into(),
            Self::InvalidRoles => {
                "a grant requires a session key and an approver, and the key must differ from approver and owner".into()
            }
            Self::InvalidLimits => {
                "the grant has inconsistent limits, or more than 8 assets or 4 venues; check the mandate".into()
            }
            Self::InvalidAsset { asset } => format!(
                "{} is listed twice, has a limit or decimals out of range, or is a lending position in an asset other \
                than the base asset; correct it in the mandate",
                format_asset(asset)
            ),
            Self::NoSession => format!("the session was revoked, or none was granted; {RENEWAL_HINT}"),
            Self::GrantMismatch { provided, current } => {
                format!("the call is for grant {provided}, but the current grant is {current}; propose the trade again")
            }
            Self::SessionExpired { expiry } => {
                format!("the session expired at {}; {RENEWAL_HINT}", format_timestamp(expiry))
            }
            Self::DeadlinePassed { deadline } => {
                format!("the operation's deadline passed at {}; propose the trade again", format_timestamp(deadline))
            }
            Self::ForbiddenOperation => "a session key may only trade or restrict its session, without a paymaster; \
                other calls require the owner"
                .into(),
            Self::GasBudgetExceeded { requested, remaining } => format!(
                "the operation's prefund is {} ETH and the session's gas budget has {} left; wait for lower fees, or \
                {RENEWAL_HINT}",
                requested.to_decimal(18).normalize(),
                remaining.to_decimal(18).normalize()
            ),
            Self::TradeNonceMismatch { provided, current } => format!(
                "the call's trade nonce is {provided}, but the account's is {current}: this trade or another has \
                already executed; see `belay log`"
            ),
            Self::TradeNotAllowed { asset_in, asset_out, venue } => format!(
                "the grant does not allow trading {} for {} through venue {venue}; add them to the mandate and \
                authorise it",
                format_asset(asset_in),
                format_asset(asset_out)
            ),
            Self::ApprovalExpired { expiry } => {
                format!("the approval expired at {}; propose the trade again", format_timestamp(expiry))
            }
            Self::ApprovalLimitsExceeded { max_amount_in, min_amount_out } => format!(
                "the approval covers an input of at most {max_amount_in} units and an output of at least \
                {min_amount_out} units; propose the trade again"
            ),
            Self::ApprovalUsed => "the approval is already used; each trade requires a new approval".into(),
            Self::InvalidApprovalSignature => {
                "the signature is not the approver's signature of this trade; sign it with the approver's key".into()
            }
            Self::SequencerDown => {
                "the network's sequencer is reported down; trading is suspended until it recovers".into()
            }
            Self::SequencerInGracePeriod { uptime, grace_period } => format!(
                "the network's sequencer restarted {} ago; trading is suspended for a grace period of {}",
                format_duration(uptime),
                format_duration(grace_period)
            ),
            Self::PriceUnusable { asset } => format!(
                "the price of {} is missing, out of range or dated in the future; `belay exit` sells without an oracle",
                format_asset(asset)
            ),
            Self::PriceStale { asset, age, max_age } => format!(
                "the price of {} is {} old and the maximum age is {}; wait for a feed update, or run `belay exit` to \
                sell without an oracle",
                format_asset(asset),
                format_duration(age),
                format_duration(max_age)
            ),
            Self::SharePriceOutsideBand { asset, price, low, high } => format!(
                "the share price of {} is {}, outside the granted band of {} to {}; only the owner can sell the \
                position, with `belay exit`",
                format_asset(asset),
                format_value(price),
                format_value(low),
                format_value(high)
            ),
            Self::BalanceUnreadable { token } => {
                format!("the balance of token {token} is unreadable or out of range; other assets can still be sold")
            }
            Self::ExcessiveAmountIn { amount_in, max_amount_in } => format!(
                "the venue would take an input of {amount_in} units, but the order and the balance allow \
                {max_amount_in}; reduce the order"
            ),
            Self::InsufficientAmountOut { amount_out, min_amount_out } => format!(
                "the venue's output is {amount_out} units, below the order's minimum of {min_amount_out}; the price \
                has moved, so propose the trade again"
            ),
            Self::ToleranceExceeded { shortfall, max_shortfall } => format!(
                "the fill's shortfall against the oracle price is {} and the tolerance is {}; reduce the order, or \
                wait for the pool and feed prices to converge",
                format_value(shortfall),
                format_value(max_shortfall)
            ),
            Self::ExitsOnly { reason } => {
                format!("only exits are allowed, because {reason}; run `belay resume` to clear the halt")
            }
            Self::LossBudgetExhausted { loss, budget } => format!(
                "the cumulative shortfall of {} has reached the loss budget of {}; {RENEWAL_HINT}",
                format_value(loss),
                format_value(budget)
            ),
            Self::AtRiskThreshold { equity, threshold } => format!(
                "priced equity is {}, at or below the risk threshold of {}; lower the threshold in the mandate and \
                authorise it",
                format_value(equity),
                format_value(threshold)
            ),
            Self::AboveRiskThreshold { equity, threshold } => format!(
                "equity is {}, above the risk threshold of {}, so the risk halt cannot be triggered",
                format_value(equity),
                format_value(threshold)
            ),
            Self::OrderCapExceeded { value, cap } => format!(
                "the order's value is {} and the order cap is {}; reduce the order",
                format_value(value),
                format_value(cap)
            ),
            Self::ConcentrationExceeded { position_value, cap } => format!(
                "the position's value would be {} and the concentration cap is {}; reduce the order",
                format_value(position_value),
                format_value(cap)
            ),
            Self::TurnoverExceeded { value, remaining } => format!(
                "the order's value is {} and the turnover cap has {} left; reduce the order, or wait for the next \
                24-hour window",
                format_value(value),
                format_value(remaining)
            ),
            Self::ApprovalRequired { value, remaining } => format!(
                "the order's value is {} and the unsigned allowance has {} left; it requires `belay approve`",
                format_value(value),
                format_value(remaining)
            ),
            Self::EntryPoint { code } => format!("{} (AA{code:02})", describe_entry_point_error(code)),
        }
    }
}

impl fmt::Display for AccountError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.format_message(&[]))
    }
}

impl Error for AccountError {}

fn describe_entry_point_error(code: u8) -> &'static str {
    match code {
        20 => "the account does not exist on this chain; check the RPC URL, or run `belay deploy`",
        21 => "the gas deposit is below the operation's prefund; run `belay fund`",
        22 => "the session has expired or the operation's deadline has passed; `belay status` shows which",
        23 => "the account's validation reverted; `belay status` shows the session's state and remaining gas budget",
        24 => "the operation is not signed by the granted session key; `belay authorise` grants this signer's key",
        25 => "the nonce is already used, or a replacement's fee increase is too small; see `belay log`",
        26 | 40 | 41 => "validation exceeded the verification gas limit; resubmit the operation with a higher limit",
        30..=39 => "the operation has a paymaster, which the account does not support; resubmit it without one",
        94 => "a gas limit or fee is too large; check the bundler's estimates",
        95 => "the bundle's gas limit is too low for the operation; resubmit it, or use another bundler",
        _ => "the EntryPoint rejected the operation; run `belay doctor` to check the configuration",
    }
}
