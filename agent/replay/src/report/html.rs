//! The report as one HTML file, without scripts or external resources.

use std::fmt::Display;

use rust_decimal::Decimal;

use super::{
    chart::{ChartPoint, LineChart, ReferenceLine},
    comparison::{PORTFOLIO_ROLES, ScenarioComparison},
    format::format_percent,
    performance::{EquityPoint, PerformanceReport},
    summary::{ASSUMPTIONS_NOTE, ReplayReport},
    table::{RowLevel, TableRow, build_rows},
};

const STYLESHEET: &str = include_str!("style.css");
const EQUITY_CHART_HEIGHT: u32 = 240;
const PERCENT_CHART_HEIGHT: u32 = 110;

impl ReplayReport {
    /// Renders the report as a self-contained HTML document with charts.
    pub fn render_html(&self) -> String {
        let summary = self.format_summary();
        let mandate_hash = self.mandate_hash;
        let overview = if self.runs.len() > 1 { self.render_overview() } else { String::new() };
        let sections: String =
            self.runs.iter().enumerate().map(|(run_index, run)| self.render_section(run_index, run)).collect();
        format!(
            r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Belay replay</title><style>{STYLESHEET}</style>
<h1>Belay replay</h1><p class="summary">{summary}</p><p class="muted">{ASSUMPTIONS_NOTE}<br>Mandate {mandate_hash}</p>
{overview}{sections}</html>
"#
        )
    }

    fn render_overview(&self) -> String {
        let rows: String =
            self.runs.iter().enumerate().map(|(run_index, run)| render_overview_row(run_index, run)).collect();
        format!(
            r#"<table><thead><tr><th><th colspan="3">return after gas<th colspan="2">lowest liquidity
<tr><th><th class="p0">planner<th class="p1">baseline<th class="p2">buy-and-hold<th class="p0">planner<th class="p1">baseline<th>trades<th>breaches<tbody>{rows}</table>"#
        )
    }

    fn render_section(&self, run_index: usize, run: &ScenarioComparison) -> String {
        let title = escape_html(&run.format_title());
        let notes = render_list(&run.notes);
        let legend = render_portfolio_labels(run, "span");
        let charts = self.render_charts(run);
        let headers = render_portfolio_labels(run, "th");
        let rows: String = build_rows(run, self.base).iter().map(render_table_row).collect();
        let state_changes = render_list(&run.planner.state_changes);
        format!(
            r#"<h2 id="run{run_index}">{title}</h2>{notes}<p class="legend">{legend}</p>{charts}
<table><thead><tr><th>{headers}<tbody>{rows}</table><h3>The planner's state changes</h3>{state_changes}
"#
        )
    }

    /// Renders the equity chart, and the drawdown and liquidity charts unless they would be constant.
    fn render_charts(&self, run: &ScenarioComparison) -> String {
        let portfolios = run.list_portfolios();
        let equity_chart = LineChart {
            title: &format!("Equity, {}", self.base),
            height: EQUITY_CHART_HEIGHT,
            lines: portfolios.map(|report| extract_line(report, |point| point.equity)),
            reference_line: Some(ReferenceLine { label: "risk threshold", value: self.risk_threshold }),
            unit: "",
        };
        let mut html = equity_chart.render_svg();
        if portfolios.iter().any(|report| !report.drawdown.depth.is_zero()) {
            html += &render_percent_chart("Drawdown", portfolios.map(compute_drawdown_line));
        }
        if portfolios.iter().any(|report| report.liquidity.minimum < Decimal::ONE) {
            let lines = portfolios.map(|report| extract_line(report, |point| point.liquidity * Decimal::ONE_HUNDRED));
            html += &render_percent_chart("Liquidity, as a share of equity", lines);
        }
        html
    }
}

fn render_percent_chart(title: &str, lines: [Vec<ChartPoint>; 3]) -> String {
    LineChart { title, height: PERCENT_CHART_HEIGHT, lines, reference_line: None, unit: "%" }.render_svg()
}

fn render_overview_row(run_index: usize, run: &ScenarioComparison) -> String {
    let name = escape_html(&run.scenario);
    let mut html = format!(r##"<tr><th><a href="#run{run_index}">{name}</a>"##);
    for report in run.list_portfolios() {
        html += &format!("<td>{}", format_percent(report.net_return));
    }
    for report in [&run.planner, &run.baseline] {
        html += &format!("<td>{}", format_percent(report.liquidity.minimum));
    }
    html + &format!("<td>{}<td>{}", run.planner.trade_count, run.planner.breach_count)
}

/// Renders each portfolio's role and name in an element of type `tag`.
fn render_portfolio_labels(run: &ScenarioComparison, tag: &str) -> String {
    let mut html = String::new();
    for (index, (role, report)) in PORTFOLIO_ROLES.into_iter().zip(run.list_portfolios()).enumerate() {
        html += &format!(r#"<{tag} class="p{index}">{role} ({})</{tag}>"#, escape_html(&report.name));
    }
    html
}

fn render_table_row(row: &TableRow) -> String {
    let attributes = match row.level {
        RowLevel::Main => "",
        RowLevel::Detail => r#" class="detail""#,
    };
    let cells: Vec<String> = row.cells.iter().map(|cell| escape_html(cell)).collect();
    format!("<tr{attributes}><th>{}<td>{}\n", escape_html(&row.label), cells.join("<td>"))
}

fn render_list(items: &[impl Display]) -> String {
    let mut html = String::from("<ul>");
    for item in items {
        html += &format!("<li>{}</li>", escape_html(&item.to_string()));
    }
    html + "</ul>"
}

fn escape_html(text: &str) -> String {
    html_escape::encode_quoted_attribute(text).into_owned()
}

fn extract_line(report: &PerformanceReport, mut get_value: impl FnMut(&EquityPoint) -> Decimal) -> Vec<ChartPoint> {
    report.equity_curve.iter().map(|point| ChartPoint { time: point.time, value: get_value(point) }).collect()
}

/// Returns each point's change from the running peak, in percent.
fn compute_drawdown_line(report: &PerformanceReport) -> Vec<ChartPoint> {
    let mut peak = Decimal::ZERO;
    extract_line(report, |point| {
        peak = peak.max(point.equity);
        (point.equity - peak).checked_div(peak).unwrap_or_default() * Decimal::ONE_HUNDRED
    })
}
