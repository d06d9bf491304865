//! The subcommands.
//!
//! Each is a `clap::Args` struct with the method `async fn run_command(self, &CommandContext) -> eyre::Result<()>` and
//! a line in `define_commands!`. The doc comments of the struct and its fields are the command's `--help` text.

mod approve;
mod authorise;
mod completions;
mod console;
mod control;
mod demo;
mod deploy;
mod devnet;
mod doctor;
mod export;
mod fund;
mod init;
mod journal;
mod ladder;
mod mcp;
mod move_capital;
mod propose;
mod replay;
mod resume;
mod run;
mod signer;
mod status;
mod verify;
mod wind_down;

use crate::context::CommandContext;

/// Defines the `Command` enum and its dispatch from a list of `Variant(ArgsType)` entries.
macro_rules! define_commands {
    ($($(#[$attribute:meta])* $variant:ident($args_type:ty),)*) => {
        /// A subcommand with its arguments.
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$attribute])* $variant(Box<$args_type>),)*
        }

        impl Command {
            /// Runs the subcommand.
            pub async fn run(self, context: &CommandContext) -> eyre::Result<()> {
                match self {
                    $(Self::$variant(args) => Box::pin(args.run_command(context)).await,)*
                }
            }
        }
    };
}

// `--help` lists the commands in this order.
define_commands! {
    // Local chain
    Demo(demo::DemoArgs),
    Devnet(devnet::DevnetArgs),

    // Setup
    Init(init::InitArgs),
    Deploy(deploy::DeployArgs),
    Attach(deploy::AttachArgs),
    Fund(fund::FundArgs),
    #[command(alias = "authorize")]
    Authorise(authorise::AuthoriseArgs),
    Doctor(doctor::DoctorArgs),

    // Trading
    Run(run::RunArgs),
    Status(status::StatusArgs),
    Propose(propose::ProposeArgs),

    // Control
    Approve(approve::ApproveArgs),
    Deny(control::DenyArgs),
    Pause(control::PauseArgs),
    Resume(resume::ResumeArgs),
    Settle(control::SettleArgs),
    Exit(wind_down::ExitArgs),
    Revoke(wind_down::RevokeArgs),
    Withdraw(wind_down::WithdrawArgs),
    Move(move_capital::MoveArgs),

    // Journal
    Log(journal::LogArgs),
    Explain(journal::ExplainArgs),
    Verify(verify::VerifyArgs),
    Export(export::ExportArgs),

    // Evaluation and autonomy levels
    Ladder(ladder::LadderArgs),
    Promote(ladder::PromoteArgs),
    Demote(ladder::DemoteArgs),
    Replay(replay::ReplayArgs),

    // Servers
    Console(console::ConsoleArgs),
    Signer(signer::SignerArgs),
    Mcp(mcp::McpArgs),

    // Shell integration
    Completions(completions::CompletionsArgs),
}
