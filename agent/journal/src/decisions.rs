//! Lookups of a decision by number or id.

use alloy_primitives::B256;
use belay_core::{
    DecisionId, DecisionNumber, invalid_input,
    proposal::{DecisionOutcome, Verdict},
    text::sanitize_text,
};
use eyre::{Result, bail};
use rusqlite::params;
use serde::Serialize;

use crate::{
    database::Journal,
    row::{StoredRecord, as_decision, compute_id_prefix, to_sqlite_integer},
};

/// A shorter string of decimal digits is never treated as an id prefix, because it may be a mistyped decision number.
const MIN_UNPREFIXED_ID_DIGITS: usize = 6;
/// The maximum number of characters of user input that an error message quotes.
const MAX_QUOTED_CHARS: usize = 80;

/// A decision's current verdict and outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct DecisionStatus {
    /// The decision's number.
    pub number: DecisionNumber,
    /// The hash of the decision's first record.
    pub id: DecisionId,
    /// The verdict of the latest evaluation. An approved decision is evaluated a second time.
    pub verdict: Verdict,
    /// The latest recorded outcome.
    pub outcome: DecisionOutcome,
}

impl DecisionStatus {
    /// Derives the status from all `records` of one decision, oldest first, which must include a decision record.
    pub fn from_records(records: &[StoredRecord]) -> Option<Self> {
        let first_record = records.iter().find(|stored| as_decision(&stored.record.entry).is_some())?;
        let latest_decision = records.iter().rev().find_map(|stored| as_decision(&stored.record.entry))?;
        Some(Self {
            number: first_record.record.entry.get_decision_number()?,
            id: DecisionId(first_record.hash),
            verdict: latest_decision.result.verdict,
            outcome: records.iter().rev().find_map(|stored| stored.record.entry.get_outcome())?,
        })
    }
}

impl Journal {
    /// Returns the id of decision `number`: the hash of its first record, which its trade carries on-chain.
    pub fn find_decision_id(&self, number: DecisionNumber) -> Result<Option<DecisionId>> {
        let sql = "SELECT hash FROM records WHERE decision = ? AND id_prefix IS NOT NULL";
        let hash = self.query_scalar(sql, [to_sqlite_integer(number.0)])?;
        Ok(hash.map(B256::new).map(DecisionId))
    }

    /// Returns the number of the decision with `id`.
    pub fn find_decision_number(&self, id: DecisionId) -> Result<Option<DecisionNumber>> {
        Ok(self.find_decisions_in_id_range(id.0, id.0)?.pop())
    }

    /// Resolves `reference`, which is a decision number (`12`, `#12`) or an id prefix with or without `0x`.
    ///
    /// # Errors
    /// Returns an [`InvalidInputError`](belay_core::InvalidInputError) unless exactly one decision matches.
    pub fn resolve_decision(&self, reference: &str) -> Result<DecisionNumber> {
        let reference = reference.trim().to_ascii_lowercase();
        let number = reference.strip_prefix('#').unwrap_or(&reference).parse().ok().map(DecisionNumber);
        if let Some(number) = number
            && !reference.starts_with('0')
            && self.find_decision_id(number)?.is_some()
        {
            return Ok(number);
        }

        let hex_digits = reference.strip_prefix("0x").unwrap_or(&reference);
        let can_be_id = !hex_digits.is_empty() && (number.is_none() || hex_digits.len() >= MIN_UNPREFIXED_ID_DIGITS);
        let candidates = if can_be_id { self.find_decisions_by_id_prefix(hex_digits)? } else { Vec::new() };
        let quoted: String = sanitize_text(&reference).chars().take(MAX_QUOTED_CHARS).collect();
        match candidates[..] {
            [number] => Ok(number),
            [] => bail!(invalid_input!("no decision has the number or id `{quoted}`: `belay log` lists decisions")),
            _ => bail!(invalid_input!("more than one decision id starts with `{quoted}`: use a longer prefix")),
        }
    }

    /// Returns up to two decisions whose id starts with `hex_digits`, or none if `hex_digits` is not a valid prefix.
    fn find_decisions_by_id_prefix(&self, hex_digits: &str) -> Result<Vec<DecisionNumber>> {
        if let Ok(min_id) = format!("{hex_digits:0<64}").parse()
            && let Ok(max_id) = format!("{hex_digits:f<64}").parse()
        {
            return self.find_decisions_in_id_range(min_id, max_id);
        }
        Ok(Vec::new())
    }

    /// Returns up to two decisions with an id in `min_id..=max_id`, which is enough to detect ambiguity.
    fn find_decisions_in_id_range(&self, min_id: B256, max_id: B256) -> Result<Vec<DecisionNumber>> {
        let sql = "SELECT decision FROM records WHERE id_prefix BETWEEN ? AND ? AND hash BETWEEN ? AND ? LIMIT 2";
        let bounds = params![compute_id_prefix(min_id), compute_id_prefix(max_id), min_id.0, max_id.0];
        let mut statement = self.connection.prepare_cached(sql)?;
        let numbers = statement.query_map(bounds, |row| row.get(0).map(DecisionNumber))?;
        Ok(numbers.collect::<Result<_, _>>()?)
    }

    /// Returns every record of decision `number`, oldest first.
    pub fn list_decision_records(&self, number: DecisionNumber) -> Result<Vec<StoredRecord>> {
        let sql = "SELECT seq, hash, body FROM records WHERE decision = ? ORDER BY seq";
        self.query_records(sql, [to_sqlite_integer(number.0)])
    }

    /// Returns the status of decision `number`, or `None` if it does not exist.
    pub fn read_decision_status(&self, number: DecisionNumber) -> Result<Option<DecisionStatus>> {
        Ok(DecisionStatus::from_records(&self.list_decision_records(number)?))
    }
}
