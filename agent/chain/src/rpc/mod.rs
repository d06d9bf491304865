//! A JSON-RPC client that fails over between several URLs of one chain and redacts their secrets.

mod endpoint;
mod head;
mod message;
mod provider;
mod reads;
mod transport;

pub use endpoint::configure_http_client;
pub use message::{RpcError, RpcRequest, RpcResponse};
pub use provider::RpcProvider;
pub(crate) use reads::build_transaction_request;
