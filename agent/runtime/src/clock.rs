//! The system clock.

use std::time::SystemTime;

use belay_core::Timestamp;

/// Returns the system time in whole seconds, or the epoch if the clock is set before 1970.
pub fn read_wall_clock() -> Timestamp {
    SystemTime::UNIX_EPOCH.elapsed().map_or(Timestamp::EPOCH, |elapsed| Timestamp(elapsed.as_secs()))
}
