//! Responds to the agent's sign and send effects on paper. The driver supplies the ids, the market and the quote.

use super::{account::PaperAccount, operation::PaperOperation};
use crate::{
    Amount, OperationId,
    agent::{AgentEvent, SubmissionResult},
    failure::{QuoteError, SubmissionError, SubmissionStage},
    mandate::Mandate,
    quote::Quote,
    snapshot::Snapshot,
};

/// Why a paper operation was not executed. The account is unchanged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PaperSubmissionError {
    /// The operation is not the one that was signed last.
    #[error("a more urgent operation replaced it")]
    Replaced,
    /// The driver has no market snapshot yet.
    #[error("the market has not been read")]
    MarketUnavailable,
    /// The venue could not be queried.
    #[error(transparent)]
    Quote(#[from] QuoteError),
    /// The venue returned no quote for the trade.
    #[error("the venue returned no quote: no liquidity")]
    NoLiquidity,
    /// The account would revert.
    #[error("{message}")]
    Reverted {
        /// The account's error, formatted with the mandate's symbols and decimals.
        message: String,
    },
}

/// Holds the operation that was signed last, which is the only one that can be sent.
#[derive(Debug, Default)]
pub struct PaperSubmitter {
    signed_operation: Option<PaperOperation>,
}

impl PaperSubmitter {
    /// Keeps `operation` for sending, and returns its [`AgentEvent::Signed`].
    pub fn sign_operation(&mut self, operation: PaperOperation) -> AgentEvent {
        let event =
            AgentEvent::Signed { operation: operation.id, decision: operation.decision_id, hash: operation.hash };
        self.signed_operation = Some(operation);
        event
    }

    /// Removes and returns the signed operation `id`, for [`submit_operation`].
    pub fn take_operation(&mut self, id: OperationId) -> Result<PaperOperation, PaperSubmissionError> {
        self.signed_operation.take_if(|operation| operation.id == id).ok_or(PaperSubmissionError::Replaced)
    }
}

/// Executes `operation` on `account` at the prices of `market`, and returns its gas cost in wei.
///
/// `quote` is the venue's quote for [`PaperOperation::to_order`]. A restriction needs none.
pub fn submit_operation(
    account: &mut PaperAccount,
    mandate: &Mandate,
    market: Snapshot,
    operation: &PaperOperation,
    quote: Option<Quote>,
) -> Result<Amount, PaperSubmissionError> {
    let quote = match operation.as_trade() {
        Some(_) => quote.ok_or(PaperSubmissionError::NoLiquidity)?,
        None => Quote { route: 0, amount_in: Amount::ZERO, amount_out: Amount::ZERO },
    };
    account
        .execute_operation(market, operation, quote)
        .map_err(|error| PaperSubmissionError::Reverted { message: error.format_message(&mandate.assets) })
}

/// Returns the [`AgentEvent::Sent`] for `result`. On paper, every failure is a rejection in simulation.
pub fn build_sent_event(operation: OperationId, result: Result<(), PaperSubmissionError>) -> AgentEvent {
    let result = match result {
        Ok(()) => SubmissionResult::Accepted,
        Err(error) => SubmissionResult::Rejected(SubmissionError::new(SubmissionStage::Simulate, error)),
    };
    AgentEvent::Sent { operation, result }
}
