//! `belay demo`.

use std::path::PathBuf;

use belay_core::{Symbol, account::BASE_ASSET, text::sanitize_text};
use belay_strategy::directory::StrategyDirectory;
use eyre::{Result, bail};

use crate::{
    commands::status::format_optional_amount,
    context::CommandContext,
    demo::{DemoOutput, DemoReport, PricePath, run_demo},
    inputs::{draft_local_mandate, read_close_prices},
    output::write_stdout,
    shutdown::listen_for_shutdown,
};

/// Run a full session on a temporary chain: authorise, block an attacker, trade, halt, exit and revoke.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  belay demo
  belay demo --prices eth.csv --keep demo-run && belay -C demo-run log
  belay demo --instruction 'earn yield on my 5,000 USDC, stop at 4,900'")]
pub struct DemoArgs {
    /// Use this file's ETH prices, with time compressed to fit one session [default: a synthetic path]
    #[arg(long = "prices", value_name = "FILE")]
    price_file: Option<PathBuf>,
    /// The instruction from which the mandate is drafted.
    #[arg(long, value_name = "TEXT", default_value = "trade my $10,000 toward $15,000, but stop at $8,500")]
    instruction: String,
    /// Write the strategy, with its mandate and journal, to this directory instead of a temporary one.
    #[arg(long = "keep", value_name = "DIR")]
    output_directory: Option<PathBuf>,
}

impl DemoArgs {
    /// Runs the demo, printing each step and then a summary.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let shutdown = listen_for_shutdown()?;
        let mandate = draft_local_mandate(&self.instruction)?;
        let price_path = self.load_price_path(context)?;
        let temporary_directory = tempfile::tempdir()?;
        let directory = StrategyDirectory::new(self.output_directory.as_deref().unwrap_or(temporary_directory.path()));
        directory.ensure_no_mandate()?;

        context.print_progress(format_args!("Instruction: {}", sanitize_text(&self.instruction)));
        let mut on_output = |output| print_demo_output(context, output);
        let report = tokio::select! {
            report = run_demo(&directory, &mandate, price_path, &mut on_output) => report?,
            () = shutdown => bail!("interrupted"),
        };
        context.print_result(&report, format_summary(&report, mandate.assets[BASE_ASSET].symbol))?;

        if self.output_directory.is_some() {
            context.with_directory(directory).print_next_command("log");
        } else {
            context.print_next_command("devnet");
        }
        Ok(())
    }

    fn load_price_path(&self, context: &CommandContext) -> Result<PricePath> {
        let Some(price_file) = &self.price_file else {
            return Ok(PricePath::generate_synthetic());
        };
        let file_name = price_file.file_name().unwrap_or_default().to_string_lossy();
        Ok(PricePath::from_close_prices(&file_name, &read_close_prices(context, price_file)?)?)
    }
}

/// Prints `output` to standard output, or to standard error if standard output is reserved for the JSON report.
fn print_demo_output(context: &CommandContext, output: DemoOutput) -> Result<()> {
    let line = match output {
        DemoOutput::Heading(title) => format!("\n{}", sanitize_text(&title)),
        DemoOutput::Line(text) => format!("  {}", sanitize_text(&text)),
    };
    if context.is_json() {
        context.print_progress(line);
        return Ok(());
    }
    write_stdout(format!("{line}\n").as_bytes())
}

fn format_summary(report: &DemoReport, base_symbol: Symbol) -> String {
    let state_names: Vec<_> = report.states.iter().map(ToString::to_string).collect();
    format!(
        "\n{} trades. Capital {} {base_symbol}, final equity {}. States: {}.",
        report.trade_count,
        report.capital,
        format_optional_amount(report.final_equity),
        state_names.join(", ")
    )
}
