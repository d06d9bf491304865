//! Accounting of model tokens against a daily limit.

use belay_core::{Seconds, Timestamp};

/// A token limit that resets at midnight UTC.
pub struct TokenBudget {
    daily_limit: u64,
    spent_token_count: u64,
    /// The UTC day of `spent_token_count`, in days since the Unix epoch. `None` until the first request.
    day_index: Option<u64>,
}

impl TokenBudget {
    /// Creates a budget that attributes `spent_token_count` to the day of the first request.
    pub fn new(daily_limit: u64, spent_token_count: u64) -> Self {
        Self { daily_limit, spent_token_count, day_index: None }
    }

    /// Resets the spent count if `now` is in a later UTC day than every previous call.
    pub fn advance_day(&mut self, now: Timestamp) {
        let current_day_index = (now - Timestamp::EPOCH) / Seconds::DAY;
        if self.day_index.is_some_and(|day_index| day_index < current_day_index) {
            self.spent_token_count = 0;
        }
        self.day_index = self.day_index.max(Some(current_day_index));
    }

    /// Returns the number of tokens that can still be spent today.
    pub fn get_remaining_tokens(&self) -> u64 {
        self.daily_limit.saturating_sub(self.spent_token_count)
    }

    /// Adds `token_count` to today's spent count.
    pub fn record_usage(&mut self, token_count: u64) {
        self.spent_token_count = self.spent_token_count.saturating_add(token_count);
    }
}

/// Estimates the token count of `text` at two bytes per token, which is high because prompts contain many digits.
pub fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(2) as u64
}
