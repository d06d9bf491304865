//! The errors of sending a transaction.

use alloy::{
    primitives::{Address, B256, U256, utils::format_ether},
    transports::TransportError,
};

use crate::rpc::RpcError;

/// A transaction was not sent, or is not known to have succeeded.
#[derive(Debug, thiserror::Error)]
pub enum TransactionError {
    /// A read before signing failed, or the gas estimate reverted. Nothing was sent.
    #[error(transparent)]
    Rpc(#[from] RpcError),
    /// The sender cannot pay the value and the maximum gas cost. Nothing was sent.
    #[error(
        "{sender} holds {} ETH and needs at least {}; send it ETH and try again",
        format_ether(*.balance),
        format_ether(*.required)
    )]
    InsufficientBalance {
        /// The signer's address.
        sender: Address,
        /// The sender's balance, in wei.
        balance: U256,
        /// The required balance, in wei.
        required: U256,
    },
    /// The signer returned this error. Nothing was sent.
    #[error("could not sign the transaction: {0}")]
    Signing(String),
    /// The node rejected the transaction with this message.
    #[error("{0}")]
    Rejected(String),
    /// The transaction with this hash was included in a block and reverted.
    #[error("transaction {0} reverted on-chain and changed nothing; try again")]
    Reverted(B256),
    /// The transaction with this hash was sent, but no receipt appeared within the timeout.
    #[error("transaction {0} was sent and may still be included; check its status before you repeat the command")]
    ReceiptTimeout(B256),
}

impl TransactionError {
    /// Wraps this error so that it can pass through alloy's filler interface.
    pub(super) fn into_filler_error(self) -> TransportError {
        TransportError::local_usage(self)
    }

    /// Unwraps the result of [`Self::into_filler_error`]. Any other error comes from the wallet filler.
    pub(super) fn from_filler_error(error: TransportError) -> Self {
        match error {
            TransportError::LocalUsageError(source) => match source.downcast::<Self>() {
                Ok(error) => *error,
                Err(source) => Self::Signing(source.to_string()),
            },
            error => Self::Signing(error.to_string()),
        }
    }
}
