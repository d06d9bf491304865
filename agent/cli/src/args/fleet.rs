//! The `DIR...` argument of the commands that accept several strategies, and the output of those commands.

use std::{fmt::Display, path::PathBuf};

use belay_core::text::sanitize_text;
use belay_strategy::FleetMember;
use eyre::Result;
use serde::Serialize;
use serde_json::json;

use crate::{context::CommandContext, exit_status::ExitStatus};

/// The strategy directories on which a command acts.
#[derive(clap::Args)]
pub struct FleetArgs {
    /// The strategy directories [default: the one given with -C]
    #[arg(value_name = "DIR")]
    directories: Vec<PathBuf>,
}

/// The strategies that [`FleetArgs`] selects.
pub enum StrategySelection {
    /// One strategy, with the context that `-C` would have given it.
    Single(CommandContext),
    /// Two or more distinct strategies.
    Multiple(Vec<FleetMember>),
}

impl FleetArgs {
    /// Lists the distinct strategies in the arguments, or the strategy of `context` if there are no arguments.
    pub fn list_members(&self, context: &CommandContext) -> Vec<FleetMember> {
        let default_paths = [context.directory.path().to_path_buf()];
        let paths = if self.directories.is_empty() { default_paths.as_slice() } else { &self.directories };
        FleetMember::from_paths(paths, context.rpc_url.as_deref())
    }

    /// Like [`Self::list_members`], but distinguishes a single strategy, for which commands print more detail.
    pub fn select_strategies(&self, context: &CommandContext) -> StrategySelection {
        let members = self.list_members(context);
        if let [member] = members.as_slice() {
            return StrategySelection::Single(context.with_directory(member.directory.clone()));
        }
        StrategySelection::Multiple(members)
    }
}

/// Prints one line for each of `members`, or a JSON array. Ends with exit code 1 if any of `results` is an error.
///
/// `results` is in the order of `members`, and each `T` must serialize as a JSON object.
pub fn print_fleet_results<T: Serialize, D: Display>(
    context: &CommandContext,
    members: &[FleetMember],
    results: &[Result<T>],
    format_value: impl Fn(&T) -> D,
) -> Result<()> {
    let name_width = members.iter().map(|member| member.name.chars().count()).max().unwrap_or_default();
    let mut objects = Vec::new();
    let mut lines = Vec::new();
    for (member, result) in members.iter().zip(results) {
        let mut object = match result {
            Ok(value) => json!(value),
            Err(error) => json!({ "error": format!("{error:#}") }),
        };
        object["folder"] = member.directory.path().to_string_lossy().into();
        objects.push(object);

        let text = match result {
            Ok(value) => format_value(value).to_string(),
            Err(error) => format!("error: {error:#}"),
        };
        lines.push(format!("{:<name_width$}  {}", member.name, sanitize_text(&text)));
    }
    context.print_result(&objects, lines.join("\n"))?;
    if results.iter().any(Result::is_err) {
        return Err(ExitStatus::Failure.into_silent_error());
    }
    Ok(())
}
