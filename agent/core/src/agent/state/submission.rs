//! How far an operation has progressed toward a mempool, and why it may not be included.

use std::mem;

use alloy_primitives::B256;

use crate::{DecisionId, failure::SubmissionError};

/// Why an operation failed, is no longer sent, or has an unknown result. A failure's message starts with its stage.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum OperationError {
    #[error(transparent)]
    Submission(#[from] SubmissionError),
    #[error("contract: {reason}")]
    Reverted { reason: String },
    #[error("submit: a more urgent operation replaced it")]
    Replaced,
    #[error("submit: its deadline has passed")]
    DeadlinePassed,
    #[error("submit: its deadline passed and it was never included")]
    Expired,
    #[error("submit: a reorg removed the preceding trade")]
    NonceGap,
    #[error("submit: another trade used its trade nonce")]
    NonceUsed,
    #[error("submit: its session ended before it was included")]
    SessionEnded,
    #[error("the agent stopped before it observed the result")]
    Interrupted,
    #[error("it has not been included yet")]
    InclusionTimeout,
    #[error("a reorg undid its result")]
    Reorged,
    /// Loaded from a checkpoint, which stores only the message.
    #[error("{message}")]
    Restored { message: String },
}

/// What identifies an operation on-chain.
#[derive(Clone, Debug)]
pub(super) struct Signatures {
    /// The decision id in the call data.
    pub decision_id: DecisionId,
    /// The user operation hash of each signing. Never empty.
    pub hashes: Vec<B256>,
}

/// The furthest stage that any copy of an operation has reached.
#[derive(Clone, Debug, Default)]
pub(super) enum SubmissionState {
    /// It cannot be included.
    #[default]
    Unsigned,
    /// No copy is known to have reached a mempool.
    Signed(Signatures),
    /// A copy reached a mempool.
    Submitted(Signatures),
    /// A copy may be in a mempool, and it is not known whether it will be included.
    Unknown { signatures: Signatures, reason: OperationError },
}

impl SubmissionState {
    pub fn get_signatures(&self) -> Option<&Signatures> {
        match self {
            Self::Unsigned => None,
            Self::Signed(signatures) | Self::Submitted(signatures) | Self::Unknown { signatures, .. } => {
                Some(signatures)
            }
        }
    }

    pub fn get_hashes(&self) -> &[B256] {
        self.get_signatures().map_or(&[], |signatures| &signatures.hashes)
    }

    pub fn get_unknown_reason(&self) -> Option<&OperationError> {
        match self {
            Self::Unknown { reason, .. } => Some(reason),
            _ => None,
        }
    }

    /// Returns whether a copy reached a mempool, or may have.
    pub fn is_broadcast(&self) -> bool {
        matches!(self, Self::Submitted(_) | Self::Unknown { .. })
    }

    pub fn add_signature(&mut self, decision_id: DecisionId, hash: B256) {
        match self {
            Self::Unsigned => *self = Self::Signed(Signatures { decision_id, hashes: vec![hash] }),
            Self::Signed(signatures) | Self::Submitted(signatures) | Self::Unknown { signatures, .. } => {
                signatures.decision_id = decision_id;
                signatures.hashes.push(hash);
            }
        }
    }

    /// Records that a mempool accepted a copy. An earlier unknown result remains unknown.
    pub fn mark_accepted(&mut self) {
        if !self.is_broadcast() {
            self.reset_to_submitted();
        }
    }

    /// Moves a signed operation to [`Self::Submitted`], discarding the reason for an unknown result.
    pub fn reset_to_submitted(&mut self) {
        if let Some(signatures) = mem::take(self).into_signatures() {
            *self = Self::Submitted(signatures);
        }
    }

    /// Moves a signed operation to [`Self::Unknown`].
    pub fn mark_unknown(&mut self, reason: OperationError) {
        if let Some(signatures) = mem::take(self).into_signatures() {
            *self = Self::Unknown { signatures, reason };
        }
    }

    fn into_signatures(self) -> Option<Signatures> {
        match self {
            Self::Unsigned => None,
            Self::Signed(signatures) | Self::Submitted(signatures) | Self::Unknown { signatures, .. } => {
                Some(signatures)
            }
        }
    }
}
