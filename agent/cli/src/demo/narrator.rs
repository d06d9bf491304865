//! Produces the demo's narration.

use belay_core::{chain_log::ChainEvent, lifecycle::StrategyState, proposal::Verdict, record::JournalEntry};
use belay_strategy::{directory::StrategyDirectory, journal_follower::JournalFollower};
use eyre::Result;

/// One line of the narration.
pub enum DemoOutput {
    /// The title of a section.
    Heading(String),
    /// A line within the current section.
    Line(String),
}

/// Passes lines of narration to a callback.
pub struct Narrator<'a> {
    on_output: &'a mut dyn FnMut(DemoOutput) -> Result<()>,
    deferred_line: Option<String>,
}

impl<'a> Narrator<'a> {
    /// Creates a narrator that calls `on_output` for each line.
    pub fn new(on_output: &'a mut dyn FnMut(DemoOutput) -> Result<()>) -> Self {
        Self { on_output, deferred_line: None }
    }

    /// Starts a section, and discards the deferred line.
    pub fn emit_heading(&mut self, title: impl Into<String>) -> Result<()> {
        self.deferred_line = None;
        (self.on_output)(DemoOutput::Heading(title.into()))
    }

    /// Emits the deferred line, if there is one, and then `line`.
    pub fn emit_line(&mut self, line: impl Into<String>) -> Result<()> {
        if let Some(deferred_line) = self.deferred_line.take() {
            (self.on_output)(DemoOutput::Line(deferred_line))?;
        }
        (self.on_output)(DemoOutput::Line(line.into()))
    }

    /// Replaces the deferred line with `line`, which is emitted only if another line follows it in this section.
    pub fn defer_line(&mut self, line: String) {
        self.deferred_line = Some(line);
    }
}

/// Narrates a journal's new records, and tracks the strategy's states.
pub struct JournalNarrator {
    follower: JournalFollower,
    visited_states: Vec<StrategyState>,
}

impl JournalNarrator {
    /// Starts following the journal in `directory`, whose strategy must still be a draft.
    pub fn new(directory: &StrategyDirectory) -> Result<Self> {
        Ok(Self { follower: JournalFollower::new(directory)?, visited_states: vec![StrategyState::Draft] })
    }

    /// Returns the states of the records read so far, in order and without consecutive duplicates.
    pub fn visited_states(&self) -> &[StrategyState] {
        &self.visited_states
    }

    /// Emits the summary of each significant record that was appended since the previous call.
    pub fn emit_new_records(&mut self, narrator: &mut Narrator<'_>) -> Result<()> {
        let mut summaries = Vec::new();
        self.follower.drain_records(|stored_record, log_line| {
            if is_significant(&stored_record.record.entry) {
                summaries.push(log_line.summary);
            }
            self.visited_states.push(stored_record.record.state);
            Ok(())
        })?;
        self.visited_states.dedup();
        for summary in summaries {
            narrator.emit_line(format!("  {summary}"))?;
        }
        Ok(())
    }
}

/// Returns whether `entry` is a newly proposed trade, an outcome, a state change or a halt.
fn is_significant(entry: &JournalEntry) -> bool {
    match entry {
        JournalEntry::Decision(decision) => {
            let is_new_trade = decision.input.parent_decision.is_none() && decision.input.proposal.action.is_some();
            let is_held_without_order = decision.result.verdict == Verdict::Hold && decision.result.order.is_none();
            is_new_trade && !is_held_without_order
        }
        JournalEntry::Chain(chain_log) => matches!(chain_log.event, ChainEvent::Halted { .. }),
        JournalEntry::StateChanged { .. } | JournalEntry::OutcomeUpdate(_) => true,
        _ => false,
    }
}
