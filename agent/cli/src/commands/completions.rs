//! `belay completions`.

use clap_complete::Shell;
use eyre::Result;
use serde_json::json;

use crate::{context::CommandContext, output::write_stdout};

/// Print a shell completion script.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  belay completions bash > ~/.local/share/bash-completion/completions/belay")]
pub struct CompletionsArgs {
    /// The shell that will load the script.
    shell: Shell,
}

impl CompletionsArgs {
    /// Generates the script from the definition of the command line.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let mut definition = (context.build_command_definition)();
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition, "belay", &mut script);
        if context.is_json() {
            return context.print_result(&json!({ "script": String::from_utf8(script)? }), "");
        }
        write_stdout(&script)
    }
}
