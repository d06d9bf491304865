//! A mandate together with its on-chain grant.

use belay_primitives::account::Grant;

use crate::mandate::Mandate;

/// A mandate and the grant that was built from it. Both list the same assets and venues in the same order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// The limits that the agent enforces.
    pub mandate: Mandate,
    /// The limits that the account enforces. Before the first grant, those of the draft mandate, with number 0.
    pub grant: Grant,
}
