//! Counts of the defects in a series.

use belay_core::{Seconds, text::format_duration};
use serde::Serialize;

/// The duplicates, blank rows and gaps of a series. Missing values are never interpolated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct DataQualityStats {
    /// The number of rows that were dropped because an earlier row of the file has the same time.
    #[serde(rename = "duplicates")]
    pub duplicate_count: usize,
    /// The number of those duplicates whose values differ from the row that was kept.
    #[serde(rename = "conflicts")]
    pub conflict_count: usize,
    /// The number of rows that were dropped because they have a time but no values.
    #[serde(rename = "blanks")]
    pub blank_count: usize,
    /// The number of intervals between consecutive rows that exceed the gap threshold.
    #[serde(rename = "gaps")]
    pub gap_count: usize,
    /// The longest of those intervals, or zero if there is no gap.
    pub longest_gap: Seconds,
}

impl DataQualityStats {
    /// Returns one warning for each kind of defect that occurred.
    pub fn format_warnings(&self) -> Vec<String> {
        let Self { duplicate_count, conflict_count, blank_count, gap_count, longest_gap } = *self;
        let mut warnings = Vec::new();
        if duplicate_count > 0 {
            warnings.push(format!(
                "duplicate times: {duplicate_count}, {conflict_count} conflicting; the first row of each is kept"
            ));
        }
        if blank_count > 0 {
            warnings.push(format!("rows without values: {blank_count}, skipped"));
        }
        if gap_count > 0 {
            let longest_gap = format_duration(longest_gap);
            warnings.push(format!("gaps: {gap_count}, the longest {longest_gap}; data is stale during a gap"));
        }
        warnings
    }
}
