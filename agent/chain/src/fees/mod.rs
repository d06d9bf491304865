//! EIP-1559 fees: estimating the market's, and bidding against a pending operation.

mod bidding;
mod estimate;

pub use bidding::PendingFees;
pub(crate) use bidding::compute_fee_bid;
pub use estimate::GasFees;
pub(crate) use estimate::{FeeEstimate, FeeHistoryParams};
