//! `belay init`.

use std::{
    fmt::{self, Write},
    path::Path,
};

use belay_core::{
    InvalidInputError,
    account::BASE_ASSET,
    invalid_input,
    mandate::{AutonomyLevel, ModelConfig, ModelProvider, PlannerConfig},
    snapshot::NATIVE_TOKEN_DECIMALS,
    text::sanitize_text,
};
use belay_mandate::{
    DraftElement, DraftMandate, DraftOptions, EXAMPLE_INSTRUCTION, NetworkPreset, ParsedInstruction, build_advisories,
    count_required_signatures, draft_mandate, format_choices, list_planner_names, parse_planner,
};
use belay_owner::compute_relay_gas;
use belay_strategy::files::read_text;
use eyre::Result;
use serde_json::json;

use crate::context::CommandContext;

const AFTER_HELP: &str = "\
Examples:
  belay init 'trade my $10 toward $100, but stop at $5'
  belay init 'trade 2.5k for 7 days, only ETH, max 10% per trade, stop if I lose 20%' --network base-sepolia
  belay init 'earn yield on my 5,000 USDC, stop at 4,900'

Use single quotes: inside double quotes, a shell expands $100 to 00.";

/// Write mandate.toml from a plain-language instruction.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct InitArgs {
    /// The activity, the capital and the risk threshold. On a terminal, missing values are prompted for.
    #[arg(value_name = "INSTRUCTION")]
    instruction_words: Vec<String>,
    #[arg(long, default_value = "local", help = format_network_help())]
    network: String,
    /// The autonomy level: shadow, approved or bounded [default: bounded on test networks, shadow with real money]
    #[arg(long)]
    level: Option<AutonomyLevel>,
    #[arg(long, value_parser = parse_planner, help = format_planner_help())]
    planner: Option<PlannerConfig>,
    /// The language model that proposes trades. Set its URL and API key in settings.toml.
    #[arg(long = "model", value_name = "NAME")]
    planner_model: Option<String>,
    /// The language model that reviews each trade.
    #[arg(long = "reviewer", value_name = "NAME")]
    reviewer_model: Option<String>,
    /// The models' provider: openai (or any compatible endpoint) or anthropic.
    #[arg(long, default_value = "openai")]
    provider: ModelProvider,
}

fn format_network_help() -> String {
    format!("The network: {}, or the path of a network file", NetworkPreset::NAMES.join(", "))
}

fn format_planner_help() -> String {
    format!("The planner: {} [default: rebalance; yield for lending]", format_choices(&list_planner_names()))
}

impl InitArgs {
    /// Drafts the mandate, creates the strategy directory and prints a summary.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        context.directory.ensure_no_mandate()?;
        let preset = self.load_network_preset()?;
        let options = self.build_draft_options()?;
        let mut instruction = self.instruction_words.join(" ");
        if context.can_prompt() {
            ParsedInstruction::parse(&instruction, &preset).map_err(|error| add_quoting_hint(error, &instruction))?;
            instruction = prompt_for_missing_fields(instruction, &preset)?;
        }

        let draft =
            draft_mandate(&instruction, &preset, options).map_err(|error| add_quoting_hint(error, &instruction))?;
        context.directory.create_strategy(&draft.mandate)?;
        print_draft_summary(context, &draft)?;
        context.print_next_command(if draft.mandate.level == AutonomyLevel::Shadow { "run" } else { "deploy" });
        Ok(())
    }

    /// Resolves `--network` as the name of a built-in preset, or else as the path of a network file.
    fn load_network_preset(&self) -> Result<NetworkPreset> {
        let name_error = match NetworkPreset::from_name(&self.network) {
            Ok(preset) => return Ok(preset),
            Err(error) => error,
        };
        let Some(text) = read_text(Path::new(&self.network))? else {
            return Err(invalid_input!("{name_error}, and no file has that path").into());
        };
        Ok(NetworkPreset::parse(&text).map_err(|error| invalid_input!("{}: {error}", self.network))?)
    }

    fn build_draft_options(&self) -> Result<DraftOptions, InvalidInputError> {
        let build_model_config = |name: &str| ModelConfig::new(self.provider, name.trim());
        let planner = match (&self.planner, &self.planner_model) {
            (None | Some(PlannerConfig::Model(_)), Some(name)) => Some(PlannerConfig::Model(build_model_config(name))),
            (Some(PlannerConfig::Model(_)), None) => {
                return Err(invalid_input!("--planner model requires the model's name: pass --model NAME"));
            }
            (Some(planner), Some(_)) => {
                return Err(invalid_input!("the `{planner}` planner uses no model: remove --planner or --model"));
            }
            (planner, None) => planner.clone(),
        };
        let reviewer = self.reviewer_model.as_deref().map(build_model_config);
        Ok(DraftOptions { level: self.level, planner, reviewer })
    }
}

/// Appends a hint to `error` if a shell appears to have expanded the dollar amounts in `instruction`.
///
/// Inside double quotes, a shell expands `$100` to `00` and `$5` to an empty string.
fn add_quoting_hint(error: InvalidInputError, instruction: &str) -> InvalidInputError {
    let has_expansion_artifact =
        [" 0", " ,", "  "].iter().any(|artifact| instruction.contains(artifact)) || instruction.ends_with(' ');
    if instruction.contains('$') || !has_expansion_artifact {
        return error;
    }
    invalid_input!(
        "{error}\nBelay received \"{}\". If your shell expanded the dollar signs, use single quotes.",
        sanitize_text(instruction)
    )
}

/// Prompts for the parts that `instruction` lacks, and returns it with the answers appended.
fn prompt_for_missing_fields(mut instruction: String, preset: &NetworkPreset) -> Result<String> {
    if instruction.trim().is_empty() {
        let question = format!("What should the strategy do? (for example: {EXAMPLE_INSTRUCTION})");
        instruction = ClausePrompt { question, keyword: "", is_optional: false }.extend_instruction("", preset)?;
    }
    if !ParsedInstruction::parse(&instruction, preset)?.has_capital() {
        let question = format!("How much {} may it use as capital?", preset.assets[BASE_ASSET].symbol);
        let prompt = ClausePrompt { question, keyword: "capital", is_optional: false };
        instruction = prompt.extend_instruction(&instruction, preset)?;
    }
    if !ParsedInstruction::parse(&instruction, preset)?.has_stop() {
        let default_threshold = draft_mandate(&instruction, preset, DraftOptions::default())?.mandate.risk_threshold;
        let question = format!("Stop when equity falls to how much? [{default_threshold}]");
        let prompt = ClausePrompt { question, keyword: "stop at", is_optional: true };
        instruction = prompt.extend_instruction(&instruction, preset)?;
    }
    Ok(instruction)
}

/// A prompt whose answer becomes a clause of the instruction, so that the instruction parser validates it.
struct ClausePrompt {
    question: String,
    /// The words to insert before an answer that starts with an amount, such as `stop at`.
    keyword: &'static str,
    /// Whether an empty answer is accepted.
    is_optional: bool,
}

impl ClausePrompt {
    /// Prompts until `instruction` parses with the answer appended, and returns that longer instruction.
    fn extend_instruction(&self, instruction: &str, preset: &NetworkPreset) -> Result<String> {
        let validate_answer =
            |answer: &String| ParsedInstruction::parse(&self.append_clause(instruction, answer), preset).map(drop);
        let answer: String = dialoguer::Input::new()
            .with_prompt(&self.question)
            .allow_empty(self.is_optional)
            .validate_with(validate_answer)
            .interact_text()?;
        Ok(self.append_clause(instruction, &answer))
    }

    fn append_clause(&self, instruction: &str, answer: &str) -> String {
        let starts_with_amount = answer.starts_with(|character: char| character == '$' || character.is_ascii_digit());
        let keyword = if starts_with_amount { self.keyword } else { "" };
        format!("{instruction}; {keyword} {answer}")
    }
}

fn print_draft_summary(context: &CommandContext, draft: &DraftMandate) -> Result<()> {
    let mandate = &draft.mandate;
    let (explicit_elements, default_elements): (Vec<_>, Vec<_>) =
        draft.elements.iter().partition(|element| element.is_explicit);
    let mandate_path = context.directory.get_mandate_path();
    let advisories = build_advisories(mandate);
    let gas_wei = mandate.limits.gas_budget + compute_relay_gas(mandate);
    let gas_eth = gas_wei.to_decimal(NATIVE_TOKEN_DECIMALS).normalize();

    let mut text = String::new();
    write_element_table(&mut text, "You stated", &explicit_elements)?;
    write_element_table(&mut text, "Defaults applied", &default_elements)?;
    writeln!(text, "ETH needed for gas: {gas_eth} ETH, for a session and its relay key. Unspent ETH stays yours.")?;
    writeln!(text, "{}\n", advisories.join("\n"))?;
    write!(text, "Wrote {}. Nothing runs until you authorise it.", mandate_path.display())?;

    let result = json!({
        "path": mandate_path.to_string_lossy(),
        "hash": mandate.compute_hash(),
        "mandate": mandate,
        "stated": explicit_elements,
        "defaults": default_elements,
        "gas_eth": gas_eth,
        "signatures": count_required_signatures(mandate),
        "notes": advisories,
    });
    context.print_result(&result, text)
}

fn write_element_table(output: &mut String, title: &str, elements: &[&DraftElement]) -> fmt::Result {
    writeln!(output, "{title}:")?;
    for element in elements {
        writeln!(output, "  {:<32} {:<15} {}", element.key, element.value, element.description)?;
    }
    writeln!(output)
}
