//! Prepares user operations: simulation and gas limits first, then fees.

mod builder;
mod gas;
mod pricing;

pub use builder::{SubmissionRoutes, UserOperationBuilder};
pub use pricing::{PricedOperation, RelayGas, RelayUnderfundedError, UnpricedOperation};
