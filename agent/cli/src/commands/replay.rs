//! `belay replay`.

use std::{
    path::{Path, PathBuf},
    slice,
    time::{Duration, Instant},
};

use belay_core::{
    invalid_input,
    mandate::{Mandate, PlannerConfig, PlanningConfig},
};
use belay_mandate::{format_choices, list_deterministic_planner_names, parse_planner};
use belay_replay::{
    DEFAULT_SEED, ReplayRunner, ReplayScenario, SeriesSource, StressScenario,
    report::ReplayReport,
    series::{ColumnHint, DateOrder, DecimalSeparator, ParseHints},
};
use belay_runtime::planning::build_replay_planners;
use belay_strategy::files::write_atomic;
use eyre::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::{
    args::journal_source::JournalSourceArgs, context::CommandContext, exit_status::ExitStatus,
    inputs::draft_local_mandate,
};

const AFTER_HELP: &str = "\
Examples:
  belay replay --prices eth.csv --html report.html
  belay replay --prices WETH=eth.csv --prices USDC=usdc.csv --journal decisions
  belay replay --scenario all --instruction 'earn yield on $5,000'
  belay replay --decisions

Exits with code 1 on a breach or a regression.";

const PARSE_HINTS_HEADING: &str = "Ambiguous files";
/// The subdirectory of the strategy directory in which model responses are cached.
const MODEL_CACHE_DIRECTORY: &str = "model-answers";
/// A replay that is shorter than this shows no progress bar.
const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(500);
/// [`ReplayRunner`] reports its progress in thousandths of a scenario.
const PROGRESS_BAR_LENGTH: u64 = 1000;

/// Replay the mandate on price files or stress scenarios, and compare it with its baseline and buy-and-hold.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct ReplayArgs {
    /// A CSV or JSON file of prices, feed rounds or lending rates. Repeat the option for each asset.
    #[arg(long = "prices", value_name = "[ASSET=]FILE")]
    series_sources: Vec<SeriesSource>,
    #[arg(long = "scenario", value_name = "NAME", value_parser = parse_stress_scenarios, help = format_scenario_help())]
    stress_scenarios: Option<&'static [StressScenario]>,
    /// The seed of the stress scenarios' random noise.
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// Re-evaluate the decisions in the journal, or in the file EXPORT, under the current mandate.toml.
    #[arg(
        long = "decisions",
        value_name = "EXPORT",
        num_args = 0..=1,
        conflicts_with_all = ["series_sources", "stress_scenarios", "html_path", "journal_directory", "use_mcp_client"]
    )]
    decision_source: Option<Option<PathBuf>>,
    /// Use a mandate that is drafted from this instruction instead of mandate.toml.
    #[arg(long, value_name = "TEXT")]
    instruction: Option<String>,
    #[arg(long, value_parser = parse_planner, help = format_planner_help())]
    planner: Option<PlannerConfig>,
    /// Use an MCP client on standard input and output as the planner. The report is written to standard error.
    #[arg(long = "mcp", conflicts_with = "planner")]
    use_mcp_client: bool,
    /// Also write the report, with charts, to this HTML file.
    #[arg(long = "html", value_name = "FILE")]
    html_path: Option<PathBuf>,
    /// Record every decision in this new directory, for `belay -C DIR log`, `explain` and `verify`.
    #[arg(long = "journal", value_name = "DIR")]
    journal_directory: Option<PathBuf>,
    /// Specify a column's meaning, such as close=Last or time=1.
    #[arg(long = "column", value_name = "MEANING=NAME", help_heading = PARSE_HINTS_HEADING)]
    column_hints: Vec<ColumnHint>,
    /// The order of a date's fields: day-first or month-first.
    #[arg(long, value_name = "ORDER", help_heading = PARSE_HINTS_HEADING)]
    date_order: Option<DateOrder>,
    /// The decimal separator: point or comma.
    #[arg(long = "decimal-mark", value_name = "MARK", help_heading = PARSE_HINTS_HEADING)]
    decimal_separator: Option<DecimalSeparator>,
}

impl ReplayArgs {
    /// Replays the scenarios or the recorded decisions. Ends with exit code 1 on a breach or a regression.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let mandate = self.load_mandate(context)?;
        let cache_directory = context.directory.path().join(MODEL_CACHE_DIRECTORY);
        let model_factory =
            |config: &PlanningConfig| build_replay_planners(config, &context.load_settings()?, &cache_directory);
        let progress_bar = create_progress_bar()?;
        let started_at = Instant::now();
        let on_progress = |position: u64| {
            if started_at.elapsed() >= PROGRESS_BAR_DELAY {
                progress_bar.set_position(position);
            }
        };
        let runner = ReplayRunner { mandate: &mandate, model_factory: &model_factory, on_progress: &on_progress };

        let has_failed = if let Some(export_path) = &self.decision_source {
            let journal = JournalSourceArgs { export_path: export_path.clone() }.load_journal(context)?.journal;
            let report = runner.reevaluate_journal(&journal).await?;
            progress_bar.finish_and_clear();
            context.print_result(&report, &report)?;
            report.regression_count > 0
        } else {
            let report = self.run_scenarios(runner, &progress_bar).await?;
            progress_bar.finish_and_clear();
            self.print_report(context, &report)?;
            report.breach_count > 0
        };
        if has_failed {
            return Err(ExitStatus::Failure.into_silent_error());
        }
        Ok(())
    }

    /// Drafts the mandate from `--instruction` or reads `mandate.toml`, and then applies `--planner`.
    fn load_mandate(&self, context: &CommandContext) -> Result<Mandate> {
        if matches!(self.planner, Some(PlannerConfig::Model(_))) {
            return Err(invalid_input!(
                "--planner cannot select a model: remove it, and set the model in the [planner] table of mandate.toml"
            )
            .into());
        }
        let mut mandate = if let Some(instruction) = &self.instruction {
            draft_local_mandate(instruction)?
        } else if context.directory.get_mandate_path().exists() {
            context.directory.read_mandate()?
        } else {
            return Err(invalid_input!(
                "the strategy directory has no mandate.toml: run `belay init`, or add --instruction 'trade $1,000'"
            )
            .into());
        };
        if let Some(planner) = &self.planner {
            mandate.planning.planner = planner.clone();
        }
        Ok(mandate)
    }

    async fn run_scenarios(&self, runner: ReplayRunner<'_>, progress_bar: &ProgressBar) -> Result<ReplayReport> {
        let scenarios = self.build_scenarios(runner.mandate)?;
        let mut comparisons = Vec::new();
        for scenario in &scenarios {
            progress_bar.set_prefix(scenario.name.clone());
            let journal_directory = self.get_journal_directory(scenario, scenarios.len());
            let comparison = if self.use_mcp_client {
                runner.compare_mcp_client(scenario, journal_directory.as_deref()).await?
            } else {
                runner.compare_with_baselines(scenario, journal_directory.as_deref()).await?
            };
            comparisons.push(comparison);
        }
        Ok(ReplayReport::new(runner.mandate, comparisons))
    }

    /// Builds the scenario of the `--prices` files, if there are any, followed by the selected stress scenarios.
    fn build_scenarios(&self, mandate: &Mandate) -> Result<Vec<ReplayScenario>> {
        let mut scenarios = Vec::new();
        if !self.series_sources.is_empty() {
            let hints = ParseHints {
                columns: self.column_hints.clone(),
                date_order: self.date_order,
                decimal_separator: self.decimal_separator,
            };
            scenarios.push(ReplayScenario::from_files(mandate, &self.series_sources, &hints)?);
        }
        let default_stress_scenarios = if self.series_sources.is_empty() { StressScenario::ALL } else { &[] };
        for stress_scenario in self.stress_scenarios.unwrap_or(default_stress_scenarios) {
            scenarios.push(stress_scenario.build_scenario(mandate, self.seed));
        }
        if self.use_mcp_client && scenarios.len() > 1 {
            return Err(invalid_input!(
                "an MCP client can run only one scenario: pass either --prices or one name with --scenario"
            )
            .into());
        }
        Ok(scenarios)
    }

    /// Returns the `--journal` directory, or its subdirectory for `scenario` if `scenario_count` is more than 1.
    fn get_journal_directory(&self, scenario: &ReplayScenario, scenario_count: usize) -> Option<PathBuf> {
        let directory = self.journal_directory.as_ref()?;
        if scenario_count <= 1 {
            return Some(directory.clone());
        }
        Some(directory.join(if scenario.is_synthetic { &scenario.name } else { "prices" }))
    }

    /// Prints `report`, to standard error if an MCP client uses standard output, and writes the `--html` file.
    fn print_report(&self, context: &CommandContext, report: &ReplayReport) -> Result<()> {
        if !self.use_mcp_client {
            context.print_result(report, report)?;
        } else if context.is_json() {
            context.print_progress(serde_json::to_string(report)?);
        } else {
            context.print_progress(report);
        }
        if let Some(html_path) = &self.html_path {
            write_html_report(html_path, report)?;
            context.print_progress(format_args!("Wrote {}.", html_path.display()));
        }
        Ok(())
    }
}

/// The value of `--scenario` is not recognised.
#[derive(Debug, thiserror::Error)]
#[error("expected {}", format_scenario_choices())]
struct UnknownScenarioError;

/// Parses `all` or the name of one stress scenario, ignoring letter case and accepting `_` for `-`.
fn parse_stress_scenarios(name: &str) -> Result<&'static [StressScenario], UnknownScenarioError> {
    if name.eq_ignore_ascii_case("all") {
        return Ok(StressScenario::ALL);
    }
    let selected: StressScenario = name.replace('_', "-").parse().map_err(|_| UnknownScenarioError)?;
    StressScenario::ALL.iter().find(|scenario| **scenario == selected).map(slice::from_ref).ok_or(UnknownScenarioError)
}

fn format_scenario_choices() -> String {
    let names: Vec<_> = StressScenario::ALL.iter().map(ToString::to_string).collect();
    format!("{} or all", names.join(", "))
}

fn format_scenario_help() -> String {
    format!("The stress scenario: {} [default: all, unless --prices is given]", format_scenario_choices())
}

fn format_planner_help() -> String {
    format!("Use this planner instead of the mandate's: {}", format_choices(&list_deterministic_planner_names()))
}

/// Writes `report` to `path`. Overwrites only an HTML file, so that `--html eth.csv` loses no data.
fn write_html_report(path: &Path, report: &ReplayReport) -> Result<()> {
    let has_html_extension = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("html") || extension.eq_ignore_ascii_case("htm"));
    if path.exists() && !has_html_extension {
        return Err(invalid_input!("{} exists and is not an .html file: pass another path", path.display()).into());
    }
    write_atomic(path, report.render_html())
}

/// Creates a progress bar that is drawn only if standard error is a terminal.
fn create_progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent}%")?;
    let progress_bar = ProgressBar::with_draw_target(Some(PROGRESS_BAR_LENGTH), ProgressDrawTarget::stderr());
    Ok(progress_bar.with_style(style).with_finish(ProgressFinish::AndClear))
}
