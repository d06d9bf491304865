//! Verified facts and unverified research results, each with its source and its age.

mod stored;

use rust_decimal::Decimal;
use serde::Serialize;

use crate::{Seconds, Timestamp};

/// Whether a value is recent enough to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Freshness {
    /// The value is current.
    Live,
    /// The value is the last one observed, and cannot support a trade.
    Stale,
    /// There is no value.
    Missing,
}

/// The origin of a fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FactSource {
    /// An oracle's price feed.
    Feed,
    /// A swap pool.
    Pool,
    /// A token contract.
    Token,
    /// A lending market.
    Market,
    /// A computation on other verified facts.
    Derived,
}

/// A number that Belay read from the chain at one block. Only this crate can construct one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "trust", rename = "verified")]
pub struct Fact {
    pub(crate) value: Option<Decimal>,
    /// The origin of the value.
    pub source: FactSource,
    /// The time at which the source last updated the value.
    pub observed_at: Timestamp,
    /// The expected time between updates. Zero means every block.
    #[serde(rename = "refresh")]
    pub refresh_interval: Seconds,
    pub(crate) freshness: Freshness,
}

impl Fact {
    /// Returns the value if it is live, and so may support a trade.
    pub fn get_live_value(&self) -> Option<Decimal> {
        self.value.filter(|_| self.freshness == Freshness::Live)
    }

    /// Returns the last observed value, whatever its age. Use it only for display.
    pub fn get_last_value(&self) -> Option<Decimal> {
        self.value
    }

    /// Returns whether the value is live, stale or missing.
    pub fn freshness(&self) -> Freshness {
        self.freshness
    }
}

/// Data from an external source. It informs a planner, and cannot be converted to a [`Fact`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResearchResult {
    /// The research source's name in the mandate.
    pub source: String,
    /// Whether `value` is a number or free text.
    pub trust: ResearchTrustLevel,
    /// The fetched content, if any.
    pub value: Option<String>,
    /// The time of the fetch.
    pub observed_at: Timestamp,
    /// The time between fetches.
    pub refresh_interval: Seconds,
    /// Whether `value` is current.
    pub freshness: Freshness,
}

/// The trust level of a research result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ResearchTrustLevel {
    /// A number that a research tool fetched.
    Discovered,
    /// Free text, which may contain a prompt injection.
    Tainted,
}
