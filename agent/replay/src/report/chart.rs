//! A line chart as inline SVG. Lengths are in SVG user units.

use belay_core::{Seconds, Timestamp};
use rust_decimal::{Decimal, dec};

use super::timestamp::ReportTimestamp;

const LEFT_MARGIN: u64 = 72;
const RIGHT_MARGIN: u64 = 8;
const TOP_MARGIN: u32 = 10;
const BOTTOM_MARGIN: u32 = 24;
const PLOT_WIDTH: u64 = 790;
const PLOT_RIGHT: u64 = LEFT_MARGIN + PLOT_WIDTH;
/// The distance from the bottom of the plot to the baseline of the time labels.
const TIME_LABEL_OFFSET: u32 = 18;
/// The approximate number of intervals between horizontal grid lines.
const GRID_INTERVAL_COUNT: Decimal = dec!(6);

#[derive(Clone, Copy)]
pub struct ChartPoint {
    pub time: Timestamp,
    pub value: Decimal,
}

/// A labelled horizontal line.
#[derive(Clone, Copy)]
pub struct ReferenceLine {
    pub label: &'static str,
    pub value: Decimal,
}

pub struct LineChart<'a> {
    pub title: &'a str,
    /// The height of the plot, without margins.
    pub height: u32,
    /// One line for each portfolio. Line `n` has the CSS class `pn`.
    pub lines: [Vec<ChartPoint>; 3],
    /// Omitted if its distance below the lowest point exceeds the range of the points.
    pub reference_line: Option<ReferenceLine>,
    /// The suffix of each value label.
    pub unit: &'a str,
}

/// Maps times and values to coordinates.
struct ChartScale {
    start_time: Timestamp,
    duration: Seconds,
    min_value: Decimal,
    max_value: Decimal,
    tick_step: Decimal,
    height: u32,
}

impl ChartScale {
    fn compute_x(&self, time: Timestamp) -> u64 {
        LEFT_MARGIN + (time - self.start_time) * PLOT_WIDTH / self.duration.max(Seconds(1))
    }

    fn compute_y(&self, value: Decimal) -> Decimal {
        let fraction_from_top = (self.max_value - value) / (self.max_value - self.min_value);
        (Decimal::from(TOP_MARGIN) + fraction_from_top * Decimal::from(self.height)).round_dp(1)
    }
}

impl LineChart<'_> {
    /// Renders the title and the chart. Texts are not escaped.
    pub fn render_svg(&self) -> String {
        let min_value = self.iter_points().map(|point| point.value).min().unwrap_or_default();
        let max_value = self.iter_points().map(|point| point.value).max().unwrap_or_default();
        let reference_line = self.reference_line.filter(|line| line.value >= min_value - (max_value - min_value));
        let scale = self.build_scale(reference_line.map_or(min_value, |line| line.value.min(min_value)), max_value);

        let title = self.title;
        let width = PLOT_RIGHT + RIGHT_MARGIN;
        let height = TOP_MARGIN + self.height + BOTTOM_MARGIN;
        let mut svg =
            format!(r#"<h3>{title}</h3><svg viewBox="0 0 {width} {height}" role="img" aria-label="{title}">"#);
        svg += &render_value_axis(&scale, self.unit);
        svg += &render_time_axis(&scale);
        if let Some(ReferenceLine { label, value }) = reference_line {
            let y = scale.compute_y(value);
            svg += &format!(r#"<path class="reference" d="M{LEFT_MARGIN} {y}H{PLOT_RIGHT}"/>"#);
            svg += &format!(r#"<text x="{}" y="{y}" dy="-5">{label}</text>"#, LEFT_MARGIN + 6);
        }
        // The first line is drawn last, so that it is on top.
        for (index, line) in self.lines.iter().enumerate().rev() {
            let coordinates: Vec<String> = line
                .iter()
                .map(|point| format!("{},{}", scale.compute_x(point.time), scale.compute_y(point.value)))
                .collect();
            svg += &format!(r#"<polyline class="line p{index}" points="{}"/>"#, coordinates.join(" "));
        }
        svg + "</svg>"
    }

    fn iter_points(&self) -> impl Iterator<Item = &ChartPoint> {
        self.lines.iter().flatten()
    }

    /// Returns a scale that covers `min_value..=max_value`, extended to whole ticks.
    fn build_scale(&self, min_value: Decimal, max_value: Decimal) -> ChartScale {
        let start_time = self.iter_points().map(|point| point.time).min().unwrap_or_default();
        let end_time = self.iter_points().map(|point| point.time).max().unwrap_or_default();
        let tick_step = compute_tick_step((max_value - min_value) / GRID_INTERVAL_COUNT);
        let min_tick = (min_value / tick_step).floor() * tick_step;
        let max_tick = (max_value / tick_step).ceil() * tick_step;
        ChartScale {
            start_time,
            duration: end_time - start_time,
            min_value: if min_tick == max_tick { min_tick - tick_step } else { min_tick },
            max_value: max_tick,
            tick_step,
            height: self.height,
        }
    }
}

fn render_value_axis(scale: &ChartScale, unit: &str) -> String {
    let mut svg = String::new();
    let ticks = (0..).map(|tick_index| scale.min_value + scale.tick_step * Decimal::from(tick_index));
    for tick in ticks.take_while(|tick| *tick <= scale.max_value) {
        let y = scale.compute_y(tick);
        let label = tick.normalize();
        svg += &format!(r#"<path class="grid" d="M{LEFT_MARGIN} {y}H{PLOT_RIGHT}"/>"#);
        svg += &format!(r#"<text x="{}" y="{y}" dy="4" text-anchor="end">{label}{unit}</text>"#, LEFT_MARGIN - 8);
    }
    svg
}

fn render_time_axis(scale: &ChartScale) -> String {
    let mut svg = String::new();
    let y = TOP_MARGIN + scale.height + TIME_LABEL_OFFSET;
    for (quarter, anchor) in (0..).zip(["start", "middle", "middle", "middle", "end"]) {
        let time = scale.start_time + scale.duration * quarter / 4;
        let x = scale.compute_x(time);
        svg += &format!(r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{}</text>"#, ReportTimestamp(time));
    }
    svg
}

/// Rounds `min_step` up to 1, 2 or 5 times a power of ten.
fn compute_tick_step(min_step: Decimal) -> Decimal {
    if min_step.is_zero() {
        return Decimal::ONE;
    }
    let powers = std::iter::successors(Some(dec!(0.000001)), |power| power.checked_mul(Decimal::TEN));
    let mut steps = powers.flat_map(|power| [dec!(1), dec!(2), dec!(5)].map(|digit| power.saturating_mul(digit)));
    steps.find(|step| *step >= min_step).unwrap_or(min_step)
}
