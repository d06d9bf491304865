//! Belay's side of `scripts/bench-replay`.
//!
//! `bench FILE RUN_COUNT [JOURNAL_ROOT]` loads a price file, and replays one rebalancing portfolio through it
//! `RUN_COUNT` times with every check enabled.

use std::path::PathBuf;

use belay_core::Bps;
use belay_mandate::testing::build_local_mandate;
use belay_replay::{ReplayRunner, ReplayScenario, series::ParseHints};
use belay_rules::testing::build_rule_config;
use eyre::{OptionExt, Result};

const USAGE: &str = "usage: bench FILE RUN_COUNT [JOURNAL_ROOT]";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let price_path = arguments.next().ok_or_eyre(USAGE)?;
    let run_count: u32 = arguments.next().ok_or_eyre(USAGE)?.parse()?;
    let journal_root = arguments.next().map(PathBuf::from);

    // The risk threshold is unreachable, because a halted strategy skips most of the measured work.
    let mut mandate = build_local_mandate("trade $10,000, stop at $1");
    mandate.planning.planner = build_rule_config(
        "rebalance",
        &[("weight", Bps::from_percent(50).into()), ("drift", Bps::from_percent(1).into())],
    );
    let source = format!("WETH={price_path}").parse()?;
    let scenario = ReplayScenario::from_files(&mandate, &[source], &ParseHints::default())?;
    let mut last_report = None;
    for run_index in 0..run_count {
        let journal_directory = journal_root.as_ref().map(|root| root.join(run_index.to_string()));
        last_report = Some(ReplayRunner::new(&mandate).run_scenario(&scenario, journal_directory.as_deref()).await?);
    }
    println!("{}", serde_json::json!({ "bars": scenario.count_bars(), "result": last_report }));
    Ok(())
}
