//! A model of the account contract: its pricing, its checks, its errors and the loss bound that they imply.
//!
//! The account's data types are defined in [`belay_primitives::account`] and re-exported here.

mod approval;
mod error;
mod error_messages;
mod events;
mod grant_file;
mod loss_bound;
mod precheck;
mod prices;
mod revert_data;
mod stored;

/// The contracts' bindings, and decoding of the account's logs.
pub mod abi {
    pub use belay_primitives::account::abi::*;

    pub use super::events::decode_account_event;
}

pub use approval::ApprovalMessage;
pub use belay_primitives::account::{
    AccountState, Approval, AssetIndex, AssetKind, BASE_ASSET, CallPurpose, EquityThresholds, Grant, GrantedAsset,
    HaltReason, MAX_ASSETS, Restriction, SequencerConfig, SessionAction, SessionCall, TURNOVER_WINDOW, Trade,
    UserOperation,
};
pub use error::AccountError;
pub use grant_file::GrantFile;
pub use loss_bound::{LossBound, compute_loss_bound};
pub use precheck::precheck_call;
pub use prices::OraclePrices;
