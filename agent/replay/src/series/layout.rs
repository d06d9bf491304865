//! Detection of each column's role.

use strum::{EnumCount, VariantArray};

use super::{
    cells::{COMPACT_DATE_LENGTH, parse_time_of_day},
    column_kind::ColumnKind::{self, Borrowed, Close, FeedAnswer, High, Low, Open, Rate, Time, TimeOfDay, Utilisation},
    error::LayoutError,
    hints::ParseHints,
};

/// Cell values that mean "no value", in any letter case.
const NULL_VALUES: [&str; 7] = ["", "-", "null", "nan", "na", "n/a", "#n/a"];

/// Maps each [`ColumnKind`] to a column of one file.
pub(super) struct ColumnLayout {
    /// The column index of each kind, indexed by the kind's discriminant.
    indices: [Option<usize>; ColumnKind::COUNT],
    /// The column names, which are empty if the file has no header.
    pub header: Vec<String>,
    pub column_count: usize,
}

impl ColumnLayout {
    /// Assigns the columns that `hints` names, and infers the others.
    ///
    /// `header` is empty if the file has none. `first_row` is the first data row.
    pub fn detect_layout(header: &[&str], first_row: &[&str], hints: &ParseHints) -> Result<Self, LayoutError> {
        let normalized_names: Vec<String> = header.iter().map(|name| normalize_header(name)).collect();
        let mut layout = Self {
            indices: [None; ColumnKind::COUNT],
            header: header.iter().map(|&name| name.to_owned()).collect(),
            column_count: if header.is_empty() { first_row.len() } else { header.len() },
        };
        for hint in &hints.columns {
            let index = layout.resolve_column(&hint.name, &normalized_names)?;
            layout.set_index(hint.kind, Some(index));
        }
        if header.is_empty() {
            layout.assign_by_position(first_row);
        } else {
            layout.assign_by_name(&normalized_names, first_row)?;
            layout.check_rate_ambiguity(&normalized_names)?;
            layout.assign_time_of_day(first_row);
        }
        match layout.find_missing_kind() {
            Some(kind) => {
                Err(LayoutError::MissingKind { kind, header: layout.header, column_count: layout.column_count })
            }
            None => Ok(layout),
        }
    }

    /// Returns the index of the column that `name` identifies: by exact name, by normalized name, or by number from 1.
    fn resolve_column(&self, name: &str, normalized_names: &[String]) -> Result<usize, LayoutError> {
        let normalized_name = normalize_header(name);
        let exact_match = self.header.iter().position(|candidate| candidate == name);
        let normalized_match = normalized_names.iter().position(|candidate| *candidate == normalized_name);
        let column_number = name.parse().ok().filter(|number| (1..=self.column_count).contains(number));
        let index = exact_match.or(normalized_match).or(column_number.map(|number| number - 1));
        index.ok_or_else(|| LayoutError::UnknownName {
            name: name.to_owned(),
            header: self.header.clone(),
            column_count: self.column_count,
        })
    }

    /// Assigns the conventional column order for the width of `first_row`. If there are hints, assigns only the time.
    fn assign_by_position(&mut self, first_row: &[&str]) {
        let has_hints = self.indices.iter().any(Option::is_some);
        let last_index = first_row.iter().rposition(|cell| !cell.is_empty());
        let kinds: &[ColumnKind] = match last_index {
            _ if has_hints => &[Time],
            Some(1) => &[Time, Close],
            Some(5..) if parse_time_of_day(first_row[1]).is_some() => &[Time, TimeOfDay, Open, High, Low, Close],
            Some(4..) => &[Time, Open, High, Low, Close],
            _ => &[Time],
        };
        for (index, &kind) in kinds.iter().enumerate() {
            if !self.has_column(kind) {
                self.set_index(kind, Some(index));
            }
        }
    }

    /// Assigns each kind that has no hint to the column that has one of its header aliases.
    fn assign_by_name(&mut self, normalized_names: &[String], first_row: &[&str]) -> Result<(), LayoutError> {
        let market_suffix = self.find_market_suffix(normalized_names).unwrap_or_default();
        let has_value_hint = self.has_price_column() || self.is_lending();
        for &kind in ColumnKind::VARIANTS {
            if self.has_column(kind) || (has_value_hint && matches!(kind, Close | FeedAnswer)) {
                continue;
            }
            let suffix = if kind.is_lending() { market_suffix } else { "" };
            let candidates = find_columns_by_alias(normalized_names, kind, suffix);
            if let [index, other_index, ..] = candidates[..]
                && first_row.get(index) != first_row.get(other_index)
            {
                let candidates = vec![(index + 1).to_string(), (other_index + 1).to_string()];
                return Err(LayoutError::AmbiguousKind { kind, candidates });
            }
            self.set_index(kind, candidates.first().copied());
        }
        Ok(())
    }

    /// Returns the part of a hinted lending column's name that follows its alias.
    ///
    /// In a file with several markets, a hint for `supply_rate_x` thereby selects `total_supply_x` too.
    fn find_market_suffix<'a>(&self, normalized_names: &'a [String]) -> Option<&'a str> {
        ColumnKind::VARIANTS.iter().filter(|kind| kind.is_lending()).find_map(|&kind| {
            let name = &normalized_names[self.get_index(kind)?];
            kind.iter_header_aliases().find_map(|alias| name.strip_prefix(alias))
        })
    }

    /// Fails if the file has a supply rate for each of its markets, and no hint selects a market.
    fn check_rate_ambiguity(&self, normalized_names: &[String]) -> Result<(), LayoutError> {
        if self.has_column(Rate) || self.has_column(Close) {
            return Ok(());
        }
        let candidates: Vec<String> = (0..self.header.len())
            .filter(|&index| normalized_names[index].starts_with("supplyrate"))
            .map(|index| self.header[index].clone())
            .collect();
        if candidates.is_empty() { Ok(()) } else { Err(LayoutError::AmbiguousKind { kind: Rate, candidates }) }
    }

    /// Looks for a time-of-day column if the time column of `first_row` contains only a date.
    fn assign_time_of_day(&mut self, first_row: &[&str]) {
        let time_cell = self.get_index(Time).and_then(|index| first_row.get(index)).copied().unwrap_or_default();
        let is_unix_time = time_cell.len() > COMPACT_DATE_LENGTH && time_cell.bytes().all(|byte| byte.is_ascii_digit());
        let is_date_only = !time_cell.is_empty() && !time_cell.contains(':') && !is_unix_time;
        if is_date_only && !self.has_column(TimeOfDay) {
            self.set_index(TimeOfDay, first_row.iter().position(|cell| parse_time_of_day(cell).is_some()));
        }
    }

    /// Returns a required kind that has no column.
    fn find_missing_kind(&self) -> Option<ColumnKind> {
        if !self.has_column(Time) {
            Some(Time)
        } else if !self.has_price_column() && !self.is_lending() {
            Some(Close)
        } else {
            None
        }
    }

    fn get_index(&self, kind: ColumnKind) -> Option<usize> {
        self.indices[kind as usize]
    }

    fn set_index(&mut self, kind: ColumnKind, index: Option<usize>) {
        self.indices[kind as usize] = index;
    }

    pub fn has_column(&self, kind: ColumnKind) -> bool {
        self.get_index(kind).is_some()
    }

    fn has_price_column(&self) -> bool {
        self.has_column(Close) || self.has_column(FeedAnswer)
    }

    /// Returns whether the file describes a lending market. A price column takes precedence over lending columns.
    pub fn is_lending(&self) -> bool {
        !self.has_price_column() && (self.has_column(Rate) || self.has_column(Utilisation) || self.has_column(Borrowed))
    }

    /// Returns whether the header of the `kind` column marks its values as percentages.
    pub fn is_percentage_column(&self, kind: ColumnKind) -> bool {
        let Some(name) = self.get_index(kind).and_then(|index| self.header.get(index)) else { return false };
        let name = name.to_lowercase();
        ["%", "pct", "percent"].iter().any(|marker| name.contains(marker))
    }

    /// Returns the `kind` cell of `row`, or `None` if there is no such column or the cell is in [`NULL_VALUES`].
    pub fn get_cell<'a>(&self, row: &[&'a str], kind: ColumnKind) -> Option<&'a str> {
        let cell = *row.get(self.get_index(kind)?)?;
        let is_null = NULL_VALUES.iter().any(|null_value| cell.eq_ignore_ascii_case(null_value));
        (!is_null).then_some(cell)
    }
}

/// Lowercases `name`, and removes its punctuation and unit suffix: `Close (USD)` and `close_usd` both become `close`.
fn normalize_header(name: &str) -> String {
    let name: String = name.to_lowercase().chars().filter(|character| character.is_alphanumeric()).collect();
    let units = ["usd", "usdt", "usdc", "utc", "pct", "percent"];
    units.iter().find_map(|unit| name.strip_suffix(unit)).unwrap_or(&name).to_owned()
}

/// Returns the indices of the columns named `{alias}{suffix}`, for the first alias of `kind` that matches any.
fn find_columns_by_alias(normalized_names: &[String], kind: ColumnKind, suffix: &str) -> Vec<usize> {
    for alias in kind.iter_header_aliases() {
        let indices: Vec<_> = (0..normalized_names.len())
            .filter(|&index| normalized_names[index].strip_prefix(alias) == Some(suffix))
            .collect();
        if !indices.is_empty() {
            return indices;
        }
    }
    Vec::new()
}
