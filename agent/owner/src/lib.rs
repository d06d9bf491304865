//! Owner administration: deployment, funding, session grants, trade approvals, withdrawals, diagnostics, the journal
//! audit, promotion evidence, level transitions and fleet-wide actions.
//!
//! Each on-chain action reads the chain and returns a [`TransactionPlan`], which a signer or an external wallet then
//! sends. This crate may depend on `belay-runtime`, `belay-strategy` and the crates below them, on `belay-replay` only
//! to run stress scenarios, and never on `belay-devnet`.

mod account;
mod approve;
mod attach;
pub mod audit;
mod authorise;
mod deploy;
pub mod doctor;
pub mod fleet;
mod fund;
mod keystore;
pub mod ladder;
pub mod level_transitions;
mod loss_bound;
mod plan;
mod plan_export;
mod relay_sweep;
mod resume;
mod revoke;
mod sell;
mod token;
mod valuation;
mod withdraw;
mod withdraw_all;

pub use account::AccountClient;
pub use approve::ApprovalRequest;
pub use attach::attach_account;
pub use authorise::{AuthorisationPlan, FundingOrder, SessionKeySource, get_max_grantable_level};
pub use deploy::{AccountDeploymentPlan, list_shared_contracts, plan_deployment};
pub use fund::compute_relay_gas;
pub use keystore::Keystore;
pub use loss_bound::LossBoundSummary;
pub use plan::{PartialPlan, PlannedTransaction, TransactionOutcome, TransactionPlan};
