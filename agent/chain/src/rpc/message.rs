//! JSON-RPC requests, responses and errors.

use std::borrow::Cow;

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{Address, Bytes},
    sol_types::SolCall,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};

use crate::revert::format_revert_data;

/// One request of a batch.
#[derive(Clone, Debug)]
pub struct RpcRequest {
    pub(super) method: Cow<'static, str>,
    pub(super) params: Value,
}

impl RpcRequest {
    /// Creates a request for `method`. `params` is a JSON array.
    pub fn new(method: &'static str, params: Value) -> Self {
        Self { method: method.into(), params }
    }

    /// Creates an `eth_call` of `call` on `contract` at the latest block.
    pub fn call_contract(contract: Address, call: &impl SolCall) -> Self {
        Self::new("eth_call", json!([{ "to": contract, "data": Bytes::from(call.abi_encode()) }, "latest"]))
    }

    /// Creates a request for the code at `address` in the latest block.
    pub fn get_code(address: Address) -> Self {
        Self::new("eth_getCode", json!([address, "latest"]))
    }

    /// Creates a request for the header of `block`, without transaction bodies.
    pub fn get_block(block: BlockNumberOrTag) -> Self {
        Self::new("eth_getBlockByNumber", json!([block, false]))
    }

    /// Creates a request for the nonce of `address` at `block`.
    pub(crate) fn get_nonce(address: Address, block: BlockNumberOrTag) -> Self {
        Self::new("eth_getTransactionCount", json!([address, block]))
    }
}

/// The response to one request of a batch.
#[derive(Debug)]
pub struct RpcResponse {
    pub(super) method: Cow<'static, str>,
    pub(super) result: Result<Box<RawValue>, RpcError>,
}

impl RpcResponse {
    /// Deserializes the result, or returns the node's error.
    pub fn parse_result<T: DeserializeOwned>(self) -> Result<T, RpcError> {
        serde_json::from_str(self.result?.get()).map_err(|_| RpcError::MalformedResponse(self.method))
    }

    /// ABI-decodes the result of an `eth_call` of `C`.
    pub fn decode_return<C: SolCall>(self) -> Result<C::Return, RpcError> {
        C::abi_decode_returns(&self.parse_result::<Bytes>()?)
            .map_err(|_| RpcError::MalformedResponse(C::SIGNATURE.into()))
    }
}

/// A failed JSON-RPC request. No variant contains more of a URL than its origin.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RpcError {
    /// Every endpoint failed. The value lists each origin with its failure.
    #[error(
        "no response from {0}; check that it is running and that its URL is correct (`belay devnet` starts a local \
         chain)"
    )]
    Unreachable(String),
    /// The only endpoint serves another chain.
    #[error("{origin} serves chain {actual}, but this strategy is on chain {expected}; use a URL of chain {expected}")]
    WrongChain {
        /// The endpoint's origin.
        origin: String,
        /// The chain id that the endpoint returned.
        actual: u64,
        /// The mandate's chain id.
        expected: u64,
    },
    /// The node lacks the state, header or logs of a block that is known to exist.
    #[error(
        "{origin} is behind: its data for block {block} is incomplete; wait for it to sync, or add another RPC URL"
    )]
    NodeBehind {
        /// The endpoint's origin.
        origin: String,
        /// The block number.
        block: u64,
    },
    /// A call or gas estimate reverted with this data.
    #[error("{}", format_revert_data(.0))]
    Reverted(Bytes),
    /// The node returned a JSON-RPC error without revert data.
    #[error("{message}")]
    ErrorResponse {
        /// The JSON-RPC error code.
        code: i64,
        /// The node's message, redacted, sanitized and truncated.
        message: String,
    },
    /// The result of the named method or contract function could not be decoded.
    #[error("the response to {0} could not be decoded; check the network and the contract addresses")]
    MalformedResponse(Cow<'static, str>),
    /// This many blocks of logs remain to be scanned. Repeating the call resumes the scan.
    #[error("{0} blocks remain to be scanned for the account's events")]
    CatchingUp(u64),
}
