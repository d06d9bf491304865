//! The formats of a time in a report.

use std::fmt;

use belay_core::{Timestamp, text};
use serde::{Serialize, Serializer};

/// A UTC time that serializes as RFC 3339 and displays as `YYYY-MM-DD HH:MM`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReportTimestamp(pub Timestamp);

impl ReportTimestamp {
    pub(super) fn format_date(self) -> String {
        self.to_string().chars().take("YYYY-MM-DD".len()).collect()
    }
}

impl fmt::Display for ReportTimestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.16}", text::format_timestamp(self.0).to_string().replace('T', " "))
    }
}

impl Serialize for ReportTimestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&text::format_timestamp(self.0))
    }
}
