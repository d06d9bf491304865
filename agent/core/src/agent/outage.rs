//! A failure that persists over several observations.

use crate::Timestamp;

/// An uninterrupted sequence of failures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outage<E> {
    /// The latest failure.
    pub error: E,
    /// The time of the first failure.
    pub since: Timestamp,
}

impl<E> Outage<E> {
    /// Continues `previous` with `error`, or starts an outage at `now` if there is none.
    pub(super) fn from_previous(previous: Option<&Self>, error: E, now: Timestamp) -> Self {
        Self { error, since: previous.map_or(now, |outage| outage.since) }
    }
}
