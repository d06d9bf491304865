//! The result of `belay verify`, as JSON and as text.

use std::fmt;

use belay_journal::{ProblemList, VerificationReport};
use belay_strategy::directory::Deployment;
use eyre::Result;
use serde::Serialize;

/// The result of verifying a journal and matching it against the chain.
#[derive(Debug, Serialize)]
pub struct AuditReport {
    /// Whether every requested check ran and found no problem.
    #[serde(rename = "ok")]
    pub is_ok: bool,
    /// The result of the journal's internal consistency checks.
    pub journal: VerificationReport,
    /// The result of matching the journal against the chain. `None` if that was not requested or could not run.
    pub chain: Option<ChainMatchReport>,
    /// The error that prevented matching against the chain.
    #[serde(rename = "unchecked")]
    pub chain_error: Option<String>,
}

/// The result of matching a journal's trades and sessions against the account's events.
#[derive(Debug, Default, Serialize)]
pub struct ChainMatchReport {
    /// The account that was read. `None` if no account is deployed.
    pub deployment: Option<Deployment>,
    /// Whether the journal belongs to a paper run, whose trades are not on the chain.
    #[serde(rename = "on_paper")]
    pub is_paper: bool,
    /// The last block whose events were read.
    #[serde(rename = "through_block")]
    pub last_checked_block: u64,
    /// The number of trades on which the chain and the journal agree.
    #[serde(rename = "trades")]
    pub matched_trade_count: u64,
    /// The number of on-chain trades that the agent signed but whose outcome it has not recorded yet.
    #[serde(rename = "unsettled")]
    pub unsettled_trade_count: u64,
    /// The number of on-chain trades after the last block that an exported journal covers.
    #[serde(rename = "later")]
    pub post_export_trade_count: u64,
    /// The sequence number of the last record that an on-chain trade commits to, or 0 if there is none.
    #[serde(rename = "anchored_through")]
    pub last_anchored_seq: u64,
    /// The mismatches that were found.
    pub problems: ProblemList,
}

impl AuditReport {
    /// Combines the results of both checks. `chain_result` is `None` if only the journal was to be verified.
    pub fn new(journal: VerificationReport, chain_result: Option<Result<ChainMatchReport>>) -> Self {
        let mut report = Self { is_ok: journal.problems.count == 0, journal, chain: None, chain_error: None };
        match chain_result {
            Some(Ok(chain)) => {
                report.is_ok &= chain.problems.count == 0;
                report.chain = Some(chain);
            }
            Some(Err(error)) => {
                report.is_ok = false;
                report.chain_error = Some(format!("{error:#}"));
            }
            None => {}
        }
        report
    }

    fn get_conclusion(&self) -> &'static str {
        match (self.is_ok, &self.chain) {
            (true, Some(_)) => "Verified.",
            (true, None) => "The journal is internally consistent.",
            (false, None) if self.journal.problems.count == 0 => {
                "NOT verified: try again when the node responds, or pass --offline."
            }
            (false, _) => "NOT verified.",
        }
    }
}

impl fmt::Display for AuditReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_journal_section(formatter, &self.journal)?;
        if let Some(chain) = &self.chain {
            write!(formatter, "{chain}")?;
            write_problems(formatter, &chain.problems)?;
        } else {
            writeln!(formatter, "Chain: not checked ({})", self.chain_error.as_deref().unwrap_or("--offline"))?;
            writeln!(formatter, "  a fully rewritten journal or an unrecorded trade would not be detected")?;
        }
        formatter.write_str(self.get_conclusion())
    }
}

impl fmt::Display for ChainMatchReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_paper {
            return writeln!(formatter, "Chain: nothing to match, because this journal contains only paper trades");
        }
        let Some(Deployment { account, chain_id, .. }) = self.deployment else {
            return writeln!(formatter, "Chain: no account is deployed, and the journal records no session");
        };
        let Self { last_checked_block, matched_trade_count, unsettled_trade_count, post_export_trade_count, .. } =
            *self;
        writeln!(formatter, "Chain: {matched_trade_count} trades match, through block {last_checked_block}")?;
        writeln!(formatter, "  account {account} on chain {chain_id}")?;
        match self.last_anchored_seq {
            0 => writeln!(formatter, "  no trade anchors the journal yet")?,
            seq => writeln!(formatter, "  trades anchor records 1 to {seq}")?,
        }
        if unsettled_trade_count > 0 {
            writeln!(
                formatter,
                "  {unsettled_trade_count} more were signed and included, but have no outcome record yet"
            )?;
        }
        if post_export_trade_count > 0 {
            writeln!(formatter, "  {post_export_trade_count} more are later than this export and were not checked")?;
        }
        Ok(())
    }
}

fn write_journal_section(formatter: &mut fmt::Formatter<'_>, report: &VerificationReport) -> fmt::Result {
    writeln!(
        formatter,
        "Journal: {} records, {} decisions, {} verdicts re-derived",
        report.record_count, report.decision_count, report.reproduced_verdict_count
    )?;
    writeln!(formatter, "  head {}", report.head_hash)?;
    if report.verdicts_not_rederived > 0 {
        writeln!(
            formatter,
            "  {} verdicts were not re-derived, because they were produced by an older version of the risk rules, \
             which this release does not include",
            report.verdicts_not_rederived
        )?;
    }
    write_problems(formatter, &report.problems)
}

fn write_problems(formatter: &mut fmt::Formatter<'_>, problems: &ProblemList) -> fmt::Result {
    for message in &problems.messages {
        writeln!(formatter, "  PROBLEM: {message}")?;
    }
    let omitted_count = problems.count - problems.messages.len() as u64;
    if omitted_count > 0 {
        writeln!(formatter, "  and {omitted_count} more")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_verdicts_not_rederived_without_failing() {
        let journal = VerificationReport {
            record_count: 9,
            decision_count: 5,
            reproduced_verdict_count: 2,
            verdicts_not_rederived: 3,
            ..VerificationReport::default()
        };
        let report = AuditReport::new(journal, None);
        assert!(report.is_ok);

        let text = report.to_string();
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(lines[0], "Journal: 9 records, 5 decisions, 2 verdicts re-derived");
        assert_eq!(
            lines[2],
            "  3 verdicts were not re-derived, because they were produced by an older version of the risk rules, which \
             this release does not include"
        );
        assert_eq!(lines.last(), Some(&"The journal is internally consistent."));
    }

    #[test]
    fn omits_older_rules_sentence_when_all_verdicts_are_rederived() {
        let journal = VerificationReport { reproduced_verdict_count: 2, ..VerificationReport::default() };
        let text = AuditReport::new(journal, None).to_string();
        assert!(!text.contains("not re-derived"), "{text}");
    }
}
