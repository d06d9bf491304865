//! Strict conversion of a draft into a typed [`Proposal`].

use belay_core::{
    Symbol,
    amounts::{ParseDecimalError, ParseSymbolError},
    proposal::{Citation, OrderSize, ParseSizeError, Proposal, Side, StrategyAction, parse_plain_decimal},
    view::PlannerView,
};
use rust_decimal::Decimal;
use serde::Deserialize;

use crate::text::truncate_text;

const MAX_REPORT_CHARS: usize = 4000;
const MAX_ALTERNATIVE_CHARS: usize = 500;
const MAX_LIST_LENGTH: usize = 32;
/// Limits how much of an unknown fact's name an error repeats.
const MAX_QUOTED_NAME_CHARS: usize = 40;

/// A field of a draft has an invalid value. Planners and MCP clients see this error, so it contains no threshold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct InvalidProposalError {
    /// The JSON key of the invalid field.
    pub field: &'static str,
    /// The requirement that the value violates.
    pub reason: InvalidFieldReason,
}

impl InvalidProposalError {
    fn new(field: &'static str, reason: impl Into<InvalidFieldReason>) -> Self {
        Self { field, reason: reason.into() }
    }
}

/// The ways in which a field of a draft can be invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidFieldReason {
    /// The report is blank or too long.
    #[error("must contain 1 to {MAX_REPORT_CHARS} characters")]
    InvalidReportLength,
    /// A list has too many items. Holds the item count.
    #[error("has {0} items; the maximum is {MAX_LIST_LENGTH}")]
    TooManyItems(usize),
    /// The action is not one of the four that exist.
    #[error("must be `hold`, `add`, `reduce` or `move`")]
    UnknownAction,
    /// A `move` names no funding asset.
    #[error("is required when action is `move`")]
    MissingFundingAsset,
    /// An `add` or a `reduce` names a funding asset.
    #[error("is allowed only when action is `move`")]
    UnexpectedFundingAsset,
    /// The value is not a well-formed asset symbol.
    #[error(transparent)]
    InvalidSymbol(#[from] ParseSymbolError),
    /// The value is not a well-formed order size.
    #[error(transparent)]
    InvalidSize(#[from] ParseSizeError),
    /// The value is not a plain decimal number.
    #[error(transparent)]
    InvalidNumber(#[from] ParseDecimalError),
    /// The view has no value for a cited fact. Holds the fact's name, truncated.
    #[error("`{0}` is not a verified fact")]
    UnknownFact(String),
}

/// An unvalidated proposal, as a model or an MCP client writes it.
///
/// Numbers are strings, so that no JSON parser rounds them. Unknown fields are rejected.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DraftProposal {
    report: String,
    #[serde(default)]
    alternatives: Vec<String>,
    strategy: DraftStrategy,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct DraftStrategy {
    action: String,
    asset: Option<String>,
    #[serde(rename = "from")]
    funding_asset: Option<String>,
    size: Option<String>,
    /// Absent from the schema. It is parsed so that the journal shows the request and the check that rejected it.
    leverage: Option<String>,
    stop_loss: Option<String>,
    take_profit: Option<String>,
    /// Each item is a fact's name (`WETH.price`), optionally with a value to verify (`WETH.price=2000`).
    #[serde(default, rename = "cited")]
    citations: Vec<String>,
}

impl DraftProposal {
    /// Converts the draft to a proposal, resolving assets and cited facts against `view`.
    ///
    /// Only the format is validated. The guardrails decide whether the trade is allowed, and record their reasons.
    pub fn into_proposal(self, view: &PlannerView) -> Result<Proposal, InvalidProposalError> {
        let Self { report, alternatives, strategy } = self;
        if report.trim().is_empty() || report.chars().count() > MAX_REPORT_CHARS {
            return Err(InvalidProposalError::new("report", InvalidFieldReason::InvalidReportLength));
        }
        check_list_length("alternatives", &alternatives)?;
        check_list_length("cited", &strategy.citations)?;

        let report = truncate_text(&report, MAX_REPORT_CHARS);
        let mut proposal = match strategy.parse_side()? {
            Some(side) => {
                let action = strategy.parse_action(side, report, view)?;
                Proposal::from_action(action, strategy.parse_citations(view)?)
            }
            None => Proposal::new_hold(report),
        };
        proposal.alternatives = alternatives.iter().map(|text| truncate_text(text, MAX_ALTERNATIVE_CHARS)).collect();
        Ok(proposal)
    }
}

impl DraftStrategy {
    /// Returns the side of the trade, or `None` for a hold.
    fn parse_side(&self) -> Result<Option<Side>, InvalidProposalError> {
        // Providers do not guarantee the letter case of an enum value.
        match (self.action.to_ascii_lowercase().as_str(), &self.funding_asset) {
            ("hold", _) => Ok(None),
            ("add", None) | ("move", Some(_)) => Ok(Some(Side::Buy)),
            ("reduce", None) => Ok(Some(Side::Sell)),
            ("move", None) => Err(InvalidProposalError::new("from", InvalidFieldReason::MissingFundingAsset)),
            ("add" | "reduce", Some(_)) => {
                Err(InvalidProposalError::new("from", InvalidFieldReason::UnexpectedFundingAsset))
            }
            _ => Err(InvalidProposalError::new("action", InvalidFieldReason::UnknownAction)),
        }
    }

    fn parse_action(
        &self,
        side: Side,
        report: String,
        view: &PlannerView,
    ) -> Result<StrategyAction, InvalidProposalError> {
        let asset = parse_symbol("asset", self.asset.as_deref().unwrap_or_default(), view)?;
        let size_text = self.size.as_deref().unwrap_or_default();
        let size: OrderSize = size_text.parse().map_err(|error| InvalidProposalError::new("size", error))?;
        let mut action = StrategyAction::new(side, asset, size, report);
        if let Some(name) = &self.funding_asset {
            action.execution.funding_asset = Some(parse_symbol("from", name, view)?);
        }
        action.leverage = parse_optional_number("leverage", self.leverage.as_deref())?.unwrap_or(Decimal::ONE);
        action.stop_loss = parse_optional_number("stop_loss", self.stop_loss.as_deref())?;
        action.take_profit = parse_optional_number("take_profit", self.take_profit.as_deref())?;
        Ok(action)
    }

    fn parse_citations(&self, view: &PlannerView) -> Result<Vec<Citation>, InvalidProposalError> {
        self.citations.iter().map(|text| parse_citation(text, view)).collect()
    }
}

fn check_list_length(field: &'static str, items: &[String]) -> Result<(), InvalidProposalError> {
    if items.len() > MAX_LIST_LENGTH {
        return Err(InvalidProposalError::new(field, InvalidFieldReason::TooManyItems(items.len())));
    }
    Ok(())
}

/// Accepts a well-formed symbol that is not in `view`, so that the guardrails reject it and record the reason.
fn parse_symbol(field: &'static str, name: &str, view: &PlannerView) -> Result<Symbol, InvalidProposalError> {
    match view.find_asset(name) {
        Some(asset) => Ok(asset.symbol),
        None => name.parse::<Symbol>().map_err(|error| InvalidProposalError::new(field, error)),
    }
}

fn parse_optional_number(field: &'static str, text: Option<&str>) -> Result<Option<Decimal>, InvalidProposalError> {
    text.map(parse_plain_decimal).transpose().map_err(|error| InvalidProposalError::new(field, error))
}

/// Parses `NAME` or `NAME=VALUE`. Without a value, the citation takes the fact's value in `view`.
fn parse_citation(text: &str, view: &PlannerView) -> Result<Citation, InvalidProposalError> {
    let (name, claimed_value) = match text.split_once('=') {
        Some((name, value)) => (name.trim(), Some(value.trim())),
        None => (text.trim(), None),
    };
    // A stale value is accepted here, so that the guardrails record why it cannot support a trade.
    let Some(view_value) = view.find_fact(name).and_then(|fact| fact.get_last_value()) else {
        let reason = InvalidFieldReason::UnknownFact(truncate_text(name, MAX_QUOTED_NAME_CHARS));
        return Err(InvalidProposalError::new("cited", reason));
    };
    let value = parse_optional_number("cited", claimed_value)?.unwrap_or(view_value);
    Ok(Citation { fact: name.into(), value })
}
