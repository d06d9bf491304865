//! Ordinary transactions, such as the owner's: filling, signing, sending and waiting for the receipt.

mod error;
mod filler;
mod sender;
#[cfg(test)]
mod tests;

pub use error::TransactionError;
pub use sender::{SubmittedTransaction, TransactionSigner};
