//! Checks the `belay` commands in the manual. The testnet guide and the forge scripts have their own tests.

use std::{collections::BTreeSet, fs};

use crate::support::*;

/// A command's arguments end at the first of these.
const SHELL_OPERATORS: [&str; 4] = [">", "&", "|", "&&"];
/// In `--help`, an entry is indented by at most this many spaces, and a wrapped description by more.
const MAX_ENTRY_INDENT: usize = 6;

/// Returns the arguments of each `belay` command in the code blocks of `page`, without comments and redirections.
fn read_commands(page: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(get_repository_root().join(page)).unwrap().replace("\\\n", " ");
    let code_blocks = text.split("```").skip(1).step_by(2);
    let mut commands = Vec::new();
    for line in code_blocks.flat_map(str::lines) {
        if let Some(argument_text) = line.strip_prefix("belay ") {
            let words = shlex::split(argument_text).unwrap().into_iter();
            commands.push(words.take_while(|word| !SHELL_OPERATORS.contains(&word.as_str())).collect());
        }
    }
    commands
}

/// Runs the commands of `page` that `is_selected` accepts, in order, and returns their count. `belay run` is stopped
/// after its first trade.
async fn run_commands(strategy: &TestStrategy, page: &str, is_selected: impl Fn(&[&str]) -> bool) -> usize {
    let mut command_count = 0;
    for command in read_commands(page) {
        let arguments: Vec<_> = command.iter().map(String::as_str).collect();
        if !is_selected(&arguments) {
            continue;
        }
        let mut process = strategy.spawn_command(&arguments);
        if arguments == ["run"] {
            process.wait_for_line("committed").await;
            process.send_signal(Signal::TERM);
        }
        let output = process.wait_for_exit().await;
        assert_eq!(output.exit_code, Some(0), "{page}: belay {arguments:?}\n{}", output.stderr);
        command_count += 1;
    }
    command_count
}

/// Writes a price file with 48 hourly rows.
fn write_price_file(strategy: &TestStrategy, file_name: &str, compute_price: impl Fn(u32) -> u32) {
    let mut content = String::from("time,close\n");
    for hour in 0..48 {
        content += &format!("{},{}\n", 1_700_000_000 + 3_600 * hour, compute_price(hour));
    }
    fs::write(strategy.get_path().join(file_name), content).unwrap();
}

fn is_flag(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|name| name.trim_start_matches('-').starts_with(char::is_alphabetic))
}

/// Returns the long and short flags that `help` defines. A mention in a description or an example is no definition.
fn parse_defined_flags(help: &str) -> BTreeSet<&str> {
    let mut flags = BTreeSet::new();
    for line in help.lines() {
        let entry = line.trim_start();
        if (1..=MAX_ENTRY_INDENT).contains(&(line.len() - entry.len())) {
            // Two spaces separate an entry, such as `-C, --folder <DIR>`, from its description.
            let signature = entry.split("  ").next().unwrap();
            flags.extend(signature.split(", ").map(strip_flag_value).take_while(|word| is_flag(word)));
        }
    }
    flags
}

/// Returns `word` up to the start of its value or placeholder.
fn strip_flag_value(word: &str) -> &str {
    word.split([' ', '=', '[', '.']).next().unwrap()
}

/// Returns the flags among `arguments` that `help` does not define.
fn find_undefined_flags<'a>(arguments: &[&'a str], help: &str) -> Vec<&'a str> {
    let defined_flags = parse_defined_flags(help);
    let used_flags = arguments.iter().filter(|word| is_flag(word)).map(|word| word.split('=').next().unwrap());
    used_flags.filter(|flag| !defined_flags.contains(flag)).collect()
}

/// Returns the help of the innermost subcommand that `arguments` name.
async fn read_command_help(strategy: &TestStrategy, arguments: &[&str]) -> String {
    let help = strategy.run_command(&[arguments[0], "--help"]).await.assert_success().stdout;
    match arguments {
        [command, subcommand, ..] if help.contains("\nCommands:\n") && !is_flag(subcommand) => {
            strategy.run_command(&[command, subcommand, "--help"]).await.assert_success().stdout
        }
        _ => help,
    }
}

#[tokio::test]
async fn makes_trade_with_readme_commands() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    assert_eq!(run_commands(&strategy, "README.md", |_| true).await, 5);
    assert!(devnet.read_account_state(strategy.read_account_address()).await.trade_nonce > 0);
}

#[tokio::test]
async fn runs_commands_of_operations_journal_replay_and_devnet_pages() {
    let devnet = start_lending_devnet().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    write_price_file(&strategy, "eth.csv", |hour| 2_000 + 10 * hour);
    write_price_file(&strategy, "usdc.csv", |_| 1);

    // An example id, or the verification of an export against an auditor's node, needs the reader's own values.
    let is_self_contained =
        |arguments: &[&str]| !arguments.iter().any(|word| word.starts_with("0x") || *word == "--file");
    for page in ["docs/operations.md", "docs/journal.md", "docs/replay.md"] {
        assert!(run_commands(&strategy, page, is_self_contained).await > 3, "{page}");
    }
    // `belay devnet` without arguments would start a second chain.
    assert!(run_commands(&strategy, "docs/devnet.md", |arguments| arguments.len() > 1).await > 2);
}

/// Many commands need a wallet, a second machine or a public network, so this test checks only their syntax.
#[tokio::test]
async fn finds_every_documented_command_and_flag_in_help() {
    let strategy = TestStrategy::new_offline();
    let mut flag_count = 0;
    for entry in fs::read_dir(get_repository_root().join("docs")).unwrap() {
        let file_name = entry.unwrap().file_name().into_string().unwrap();
        if !file_name.ends_with(".md") {
            continue;
        }
        for command in read_commands(&format!("docs/{file_name}")) {
            let mut arguments: Vec<_> = command.iter().map(String::as_str).collect();
            if arguments[0] == "-C" {
                arguments.drain(..2);
            }
            let help = read_command_help(&strategy, &arguments).await;
            let undefined_flags = find_undefined_flags(&arguments, &help);
            assert!(undefined_flags.is_empty(), "{file_name}: `belay {}` lacks {undefined_flags:?}", arguments[0]);
            flag_count += arguments.iter().filter(|word| is_flag(word)).count();
        }
    }
    assert!(flag_count > 20, "only {flag_count} flags were found in the manual");
}

#[test]
fn matches_only_whole_flags_that_help_defines() {
    let help = "Import prices, like --in-summary

Usage: belay import [OPTIONS] --from-file <FILE>

Options:
      --from-file <FILE>  The file to read, unlike --in-description, --after-comma
                          --in-wrapped-line continues the description
  -n, --limit <COUNT>     The maximum row count
      --json              Print the result as JSON

Example:
  belay import --in-example, --in-example-too
";
    assert_eq!(parse_defined_flags(help), BTreeSet::from(["--from-file", "--json", "--limit", "-n"]));

    let valid_arguments = ["import", "--from-file", "prices.csv", "--limit=5", "-n", "-1", "--json", "-"];
    assert_eq!(find_undefined_flags(&valid_arguments, help), [] as [&str; 0]);
    for flag in ["--from", "--from-files", "--file", "--js", "-f", "--in-description", "--in-example"] {
        assert_eq!(find_undefined_flags(&["import", flag], help), [flag]);
    }
}
