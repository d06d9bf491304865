//! Stored forms of the research results in a model's transcript.

use super::{Freshness, ResearchResult, ResearchTrustLevel};
use crate::{Seconds, Timestamp, stored_enum, stored_struct};

stored_enum!(Freshness {
    "live" => Live,
    "stale" => Stale,
    "missing" => Missing,
});

stored_struct!(ResearchResult {
    "source" => source: String,
    "trust" => trust: ResearchTrustLevel,
    "value" => value: Option<String>,
    "observed_at" => observed_at: Timestamp,
    "refresh" => refresh_interval: Seconds,
    "freshness" => freshness: Freshness,
});

stored_enum!(ResearchTrustLevel {
    "discovered" => Discovered,
    "tainted" => Tainted,
});
