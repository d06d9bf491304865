//! Decoding of revert data and bundler messages to an [`AccountError`].

use alloy_sol_types::SolInterface;
use belay_primitives::account::abi::{IBelayAccount::IBelayAccountErrors as AbiError, IEntryPoint::IEntryPointErrors};

use super::error::AccountError;
use crate::{Seconds, Timestamp};

impl AccountError {
    /// Decodes revert data of the account or the EntryPoint. Returns `None` for other data, such as a venue's error.
    pub fn from_revert_data(revert_data: &[u8]) -> Option<Self> {
        match IEntryPointErrors::abi_decode(revert_data) {
            Ok(IEntryPointErrors::FailedOp(error)) => Self::from_message(&error.reason),
            Ok(IEntryPointErrors::FailedOpWithRevert(error)) => {
                Self::from_account_revert_data(&error.inner).or_else(|| Self::from_message(&error.reason))
            }
            Err(_) => Self::from_account_revert_data(revert_data),
        }
    }

    /// Extracts the first EntryPoint error code, such as `AA25`, from a bundler's or the EntryPoint's `message`.
    pub fn from_message(message: &str) -> Option<Self> {
        let mut words = message.split(|character: char| !character.is_ascii_alphanumeric());
        words.find_map(parse_entry_point_code).map(|code| Self::EntryPoint { code })
    }

    fn from_account_revert_data(revert_data: &[u8]) -> Option<Self> {
        let account_error = match AbiError::abi_decode(revert_data).ok()? {
            AbiError::Unauthorised(error) => Self::Unauthorised { caller: error.caller },
            AbiError::Reentered(_) => Self::ReentrantCall,
            AbiError::BadRoles(_) => Self::InvalidRoles,
            AbiError::BadLimits(_) => Self::InvalidLimits,
            AbiError::BadAsset(error) => Self::InvalidAsset { asset: error.asset.saturating_to() },
            AbiError::NoSession(_) => Self::NoSession,
            AbiError::WrongGrant(error) => {
                Self::GrantMismatch { provided: error.named.saturating_to(), current: error.current.saturating_to() }
            }
            AbiError::SessionExpired(error) => Self::SessionExpired { expiry: Timestamp(error.expiry.saturating_to()) },
            AbiError::DeadlinePassed(error) => {
                Self::DeadlinePassed { deadline: Timestamp(error.deadline.saturating_to()) }
            }
            AbiError::ForbiddenOperation(_) => Self::ForbiddenOperation,
            AbiError::GasBudgetExceeded(error) => {
                Self::GasBudgetExceeded { requested: error.requested.into(), remaining: error.remaining.into() }
            }
            AbiError::WrongCount(error) => Self::TradeNonceMismatch {
                provided: error.named.saturating_to(),
                current: error.current.saturating_to(),
            },
            AbiError::NotAllowed(error) => Self::TradeNotAllowed {
                asset_in: error.give.saturating_to(),
                asset_out: error.get.saturating_to(),
                venue: error.venue.saturating_to(),
            },
            AbiError::ApprovalExpired(error) => {
                Self::ApprovalExpired { expiry: Timestamp(error.expiry.saturating_to()) }
            }
            AbiError::OutsideApproval(error) => Self::ApprovalLimitsExceeded {
                max_amount_in: error.maxAmountIn.into(),
                min_amount_out: error.minAmountOut.into(),
            },
            AbiError::ApprovalUsed(_) => Self::ApprovalUsed,
            AbiError::NotApproved(_) => Self::InvalidApprovalSignature,
            AbiError::SequencerDown(_) => Self::SequencerDown,
            AbiError::SequencerInGrace(error) => Self::SequencerInGracePeriod {
                uptime: Seconds(error.upFor.saturating_to()),
                grace_period: Seconds(error.grace.saturating_to()),
            },
            AbiError::PriceUnusable(error) => Self::PriceUnusable { asset: error.asset.saturating_to() },
            AbiError::PriceStale(error) => Self::PriceStale {
                asset: error.asset.saturating_to(),
                age: Seconds(error.age.saturating_to()),
                max_age: Seconds(error.maxAge.saturating_to()),
            },
            AbiError::SharePriceOutsideBand(error) => Self::SharePriceOutsideBand {
                asset: error.asset.saturating_to(),
                price: error.price.into(),
                low: error.low.into(),
                high: error.high.into(),
            },
            AbiError::BalanceUnreadable(error) => Self::BalanceUnreadable { token: error.token },
            AbiError::Overspent(error) => {
                Self::ExcessiveAmountIn { amount_in: error.given.into(), max_amount_in: error.allowed.into() }
            }
            AbiError::ReceivedTooLittle(error) => Self::InsufficientAmountOut {
                amount_out: error.received.into(),
                min_amount_out: error.minAmountOut.into(),
            },
            AbiError::ToleranceExceeded(error) => {
                Self::ToleranceExceeded { shortfall: error.shortfall.into(), max_shortfall: error.allowed.into() }
            }
            AbiError::ExitsOnly(error) => Self::ExitsOnly { reason: error.reason.to_halt_reason()? },
            AbiError::LossBudgetSpent(error) => {
                Self::LossBudgetExhausted { loss: error.loss.into(), budget: error.budget.into() }
            }
            AbiError::AtRiskThreshold(error) => {
                Self::AtRiskThreshold { equity: error.equity.into(), threshold: error.threshold.into() }
            }
            AbiError::AboveRiskThreshold(error) => {
                Self::AboveRiskThreshold { equity: error.equity.into(), threshold: error.threshold.into() }
            }
            AbiError::OrderCapExceeded(error) => {
                Self::OrderCapExceeded { value: error.value.into(), cap: error.cap.into() }
            }
            AbiError::ConcentrationExceeded(error) => {
                Self::ConcentrationExceeded { position_value: error.held.into(), cap: error.cap.into() }
            }
            AbiError::TurnoverExceeded(error) => {
                Self::TurnoverExceeded { value: error.value.into(), remaining: error.remaining.into() }
            }
            AbiError::ApprovalNeeded(error) => {
                Self::ApprovalRequired { value: error.value.into(), remaining: error.remaining.into() }
            }
        };
        Some(account_error)
    }
}

/// Parses `AA` followed by exactly two digits.
fn parse_entry_point_code(word: &str) -> Option<u8> {
    word.strip_prefix("AA").filter(|digits| digits.len() == 2)?.parse().ok()
}
