//! Identifiers. Each is its own type, so that one cannot be passed for another.

use std::fmt;

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

/// Defines an identifier that is allocated from a counter.
macro_rules! define_sequential_id {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl $name {
            /// Returns the identifier that is allocated after this one.
            pub fn next(self) -> Self {
                Self(self.0.saturating_add(1))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

define_sequential_id! {
    /// A decision's sequence number in its journal, from 1.
    DecisionNumber
}

define_sequential_id! {
    /// Identifies one operation of the agent across all of its signing attempts.
    OperationId
}

define_sequential_id! {
    /// Matches a quote or a review to the effect that requested it.
    RequestId
}

define_sequential_id! {
    /// Matches a reply to the inbox request that the driver delivered.
    InboxId
}

/// The hash of a decision's first journal record. The decision's trade carries it on-chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DecisionId(pub B256);

impl fmt::Display for DecisionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
