//! The rows of the comparison table, which the text and HTML reports share.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use belay_core::{Seconds, Symbol, text};

use super::{
    comparison::ScenarioComparison,
    format::{format_amount, format_percent, format_signed_percent},
    performance::{ALL_CHECKS_KEY, BlockedExitStats, PerformanceReport},
    timestamp::ReportTimestamp,
};

const EMPTY_CELL: &str = "-";

type CountsByLabel = BTreeMap<String, u64>;

#[derive(Clone, Copy)]
pub enum RowLevel {
    Main,
    /// Elaborates on the preceding main row.
    Detail,
}

pub struct TableRow {
    pub level: RowLevel,
    pub label: String,
    /// In the order of [`ScenarioComparison::list_portfolios`].
    pub cells: [String; 3],
}

struct TableBuilder<'a> {
    run: &'a ScenarioComparison,
    rows: Vec<TableRow>,
}

pub fn build_rows(run: &ScenarioComparison, base: Symbol) -> Vec<TableRow> {
    let mut builder = TableBuilder { run, rows: Vec::new() };
    builder.add_performance_rows(base);
    builder.add_exit_rows();
    builder.add_compliance_rows();
    builder.rows
}

impl TableBuilder<'_> {
    fn add_performance_rows(&mut self, base: Symbol) {
        use RowLevel::{Detail, Main};

        self.add_row(Main, &format!("final equity, {base}"), |report| format_amount(report.final_equity));
        if self.run.planner.final_equity_usd != self.run.planner.final_equity {
            self.add_row(Detail, "in dollars", |report| format_amount(report.final_equity_usd));
        }
        self.add_row(Main, "return after gas", |report| format_signed_percent(report.net_return));
        self.add_row(Main, "maximum drawdown", |report| format_percent(report.drawdown.depth));
        self.add_row(Detail, "from", |report| format_drawdown_time(report, report.drawdown.peak_time));
        self.add_row(Detail, "to", |report| format_drawdown_time(report, report.drawdown.trough_time));
        self.add_row(Main, "worst day", |report| format_signed_percent(report.worst_day.daily_return));
        self.add_row(Detail, "on", |report| report.worst_day.day.format_date());
        self.add_row(Main, "liquidity, lowest", |report| format_percent(report.liquidity.minimum));
        self.add_row(Detail, "average", |report| format_percent(report.liquidity.average));
        self.add_row(Main, "trades", |report| report.trade_count.to_string());
        self.add_row(Detail, "turnover", |report| format_amount(report.turnover));
        self.add_row(Detail, "fees and impact", |report| format_amount(report.fees));
        self.add_row(Detail, "gas", |report| format_amount(report.gas_cost));
    }

    fn add_exit_rows(&mut self) {
        use RowLevel::{Detail, Main};

        self.add_count_rows("exits", |report| collect_counts(&report.exit_counts));
        self.add_mandate_row(Main, "exits blocked for", |report| {
            let minutes = report.blocked_exits.duration.0.div_ceil(Seconds::MINUTE.0);
            text::format_duration(Seconds::from_minutes(minutes)).to_string()
        });
        if self.run.list_portfolios().iter().any(|report| report.blocked_exits != BlockedExitStats::default()) {
            self.add_mandate_row(Detail, "loss while blocked", |report| format_amount(report.blocked_exits.cost));
            self.add_mandate_row(Detail, "unsold at the end", |report| {
                format_amount(report.blocked_exits.remaining_value)
            });
        }
    }

    fn add_compliance_rows(&mut self) {
        self.add_count_rows("verdicts on trades", collect_verdict_counts);
        self.add_mandate_row(RowLevel::Main, "escalations", |report| report.escalation_count.to_string());
        self.add_count_rows("near misses", |report| collect_counts(&report.near_misses));
        self.add_count_rows("breaches", |report| collect_counts(&report.breaches_by_rule));
        self.add_mandate_row(RowLevel::Main, "final state", |report| {
            report.final_state.map(|state| state.to_string()).unwrap_or_default()
        });
    }

    fn add_row(&mut self, level: RowLevel, label: &str, format_cell: impl Fn(&PerformanceReport) -> String) {
        self.rows.push(TableRow { level, label: label.into(), cells: self.run.list_portfolios().map(format_cell) });
    }

    /// Adds a row that does not apply to buy-and-hold, which has no mandate.
    fn add_mandate_row(&mut self, level: RowLevel, label: &str, format_cell: impl Fn(&PerformanceReport) -> String) {
        let cells = [format_cell(&self.run.planner), format_cell(&self.run.baseline), EMPTY_CELL.into()];
        self.rows.push(TableRow { level, label: label.into(), cells });
    }

    /// Adds a row with the total of the counts, and a detail row for each label that any portfolio has.
    fn add_count_rows(&mut self, label: &str, get_counts: fn(&PerformanceReport) -> CountsByLabel) {
        self.add_mandate_row(RowLevel::Main, label, |report| get_counts(report).values().sum::<u64>().to_string());
        let detail_labels: BTreeSet<String> =
            self.run.list_portfolios().into_iter().flat_map(|report| get_counts(report).into_keys()).collect();
        for detail_label in &detail_labels {
            self.add_mandate_row(RowLevel::Detail, detail_label, |report| {
                get_counts(report).get(detail_label).unwrap_or(&0).to_string()
            });
        }
    }
}

fn collect_counts(counts: &BTreeMap<impl Display, u64>) -> CountsByLabel {
    counts.iter().map(|(key, count)| (key.to_string(), *count)).collect()
}

fn collect_verdict_counts(report: &PerformanceReport) -> CountsByLabel {
    let mut counts = CountsByLabel::new();
    for (check, counts_by_verdict) in &report.verdict_counts {
        for (verdict, count) in counts_by_verdict {
            let label = if check == ALL_CHECKS_KEY { verdict.to_string() } else { format!("{verdict}: {check}") };
            counts.insert(label, *count);
        }
    }
    counts
}

fn format_drawdown_time(report: &PerformanceReport, time: ReportTimestamp) -> String {
    if report.drawdown.depth.is_zero() { EMPTY_CELL.into() } else { time.to_string() }
}
