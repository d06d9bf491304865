//! The on-chain account's data model and ABI: its grant, its state, and the calls that a session key can make.

pub mod abi;
mod call;
mod conversions;
mod encoding;
mod grant;
mod halt;
mod operation;
mod state;
mod stored;

pub use call::{Approval, CallPurpose, Restriction, SessionAction, SessionCall, Trade};
pub use grant::{AssetIndex, AssetKind, BASE_ASSET, Grant, GrantedAsset, MAX_ASSETS, SequencerConfig, TURNOVER_WINDOW};
pub use halt::HaltReason;
pub use operation::UserOperation;
pub use state::{AccountState, EquityThresholds};
