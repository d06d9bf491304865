//! The request rate limit of one strategy, shared by all of its connections.

use std::time::{Duration, Instant};

use crate::error::ServerError;

/// A token bucket in which one permit pays for one request.
pub(crate) struct RateLimiter {
    /// The time at which the bucket is full again.
    refilled_at: Instant,
}

impl RateLimiter {
    /// The bucket's capacity, in permits.
    pub const MAX_BURST: u32 = 5_000;
    /// The additional permits that encrypting or decrypting a keystore costs, since key derivation is slow by design.
    pub const KEYSTORE_COST: u32 = 50;
    const MAX_REQUESTS_PER_SECOND: u32 = 100;

    /// Returns a limiter that is full at `now`.
    pub fn new(now: Instant) -> Self {
        Self { refilled_at: now }
    }

    /// Consumes `permit_count` permits, or none if fewer are available at `now`.
    pub fn acquire_permits(&mut self, permit_count: u32, now: Instant) -> Result<(), ServerError> {
        let refill_interval = Duration::from_secs(1) / Self::MAX_REQUESTS_PER_SECOND;
        let refilled_at = self.refilled_at.max(now) + refill_interval * permit_count;
        if refilled_at > now + refill_interval * Self::MAX_BURST {
            return Err(ServerError::RateLimited { limit: Self::MAX_REQUESTS_PER_SECOND });
        }
        self.refilled_at = refilled_at;
        Ok(())
    }
}
