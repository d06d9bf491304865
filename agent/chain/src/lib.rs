//! Belay's access to an EVM chain: JSON-RPC with failover, state reads, venue quotes, user operations and owner
//! transactions.
//!
//! This crate performs network I/O and makes no trading decision. It depends on no Belay crate above `belay-core`, and
//! it stores neither keys nor files. An RPC URL may contain an API key, so errors and logs name only a URL's origin.

mod account;
pub mod artifacts;
mod assets;
mod events;
mod feed_history;
mod fees;
mod lens;
mod operation;
mod reader;
mod revert;
mod rpc;
mod submission;
mod transaction;
pub mod venues;

pub use assets::AssetDecimals;
pub use events::decode_account_logs;
pub use fees::{GasFees, PendingFees};
pub use operation::{
    PricedOperation, RelayGas, RelayUnderfundedError, SubmissionRoutes, UnpricedOperation, UserOperationBuilder,
};
pub use reader::{ChainObservation, ChainReader};
pub use revert::{explain_revert, format_revert_data};
pub use rpc::{RpcError, RpcProvider, RpcRequest, RpcResponse, configure_http_client};
pub use submission::SubmissionStatus;
pub use transaction::{SubmittedTransaction, TransactionError, TransactionSigner};
