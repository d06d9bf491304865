//! `belay propose`.

use belay_core::{
    DecisionNumber, InvalidInputError, Symbol,
    account::BASE_ASSET,
    invalid_input,
    mandate::Mandate,
    proposal::{DecisionOutcome, OrderSize, Proposal, Side, StrategyAction, parse_plain_decimal},
    record::JournalEntry,
    request::{AgentReply, AgentRequest},
};
use belay_journal::format_short_id;
use belay_mandate::parse_amount;
use belay_runtime::{AgentClient, project_state};
use belay_strategy::Strategy;
use clap::builder::NonEmptyStringValueParser;
use eyre::{OptionExt, Result, bail};
use rust_decimal::Decimal;

use crate::{context::CommandContext, exit_status::ExitStatus};

/// Propose a trade, subject to the same checks as a planner's, and wait for its outcome.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  belay propose buy WETH --size '1 USDC'
  belay propose buy WETH --size 'target 40%'
  belay propose sell WETH --size 20% --stop-loss 2400")]
pub struct ProposeArgs {
    /// The side of the trade: buy or sell.
    side: Side,
    /// The symbol of the asset to buy or sell.
    asset: Symbol,
    /// An amount with its unit (2 USDC, $1,500, 0.5 WETH), a share (20%, all), or a target weight (target 50%).
    #[arg(long)]
    size: String,
    /// Sell the whole position at or below this price. It can raise an existing stop-loss, but never lower it.
    #[arg(long, value_name = "PRICE", value_parser = parse_plain_decimal)]
    stop_loss: Option<Decimal>,
    /// Sell the whole position at or above this price.
    #[arg(long, value_name = "PRICE", value_parser = parse_plain_decimal)]
    take_profit: Option<Decimal>,
    /// Pay with this position instead of the base asset.
    #[arg(long = "from", value_name = "ASSET")]
    funding_asset: Option<Symbol>,
    /// The reason to record in the journal.
    #[arg(long, default_value = "proposed at the command line", value_parser = NonEmptyStringValueParser::new())]
    reason: String,
}

impl ProposeArgs {
    /// Sends the proposal to the agent and prints the outcome.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let strategy = context.open_strategy()?;
        let agent = project_state(&strategy).await?;
        let session = agent.session().ok_or_eyre("the account's session has not been read from the chain")?;
        let size = parse_order_size(&self.size, &session.mandate)?;

        let mut action = StrategyAction::new(self.side, self.asset, size, self.reason);
        action.stop_loss = self.stop_loss;
        action.take_profit = self.take_profit;
        action.execution.funding_asset = self.funding_asset;
        let price_evidence =
            agent.build_planner_view().and_then(|view| view.cite_fact(format!("{}.price", self.asset)));
        let proposal = Proposal::from_action(action, price_evidence.into_iter().collect());

        match AgentClient::new(&strategy).send_request(AgentRequest::Propose { identity: None, proposal }).await? {
            AgentReply::Decided(decision_number) => print_decision_outcome(context, &strategy, decision_number).await,
            AgentReply::Rejected(reason) => bail!("{reason}"),
            AgentReply::Done => bail!("the agent replied to the proposal without a verdict"),
        }
    }
}

/// Parses `--size`, which also accepts base asset amounts that a model may not use, such as `$1,500` and `2k USDC`.
///
/// A number without a unit is rejected, because it could be an amount of either asset.
fn parse_order_size(text: &str, mandate: &Mandate) -> Result<OrderSize, InvalidInputError> {
    let size_error = match text.parse() {
        Ok(size) => return Ok(size),
        Err(error) => error,
    };
    let base_asset = &mandate.assets[BASE_ASSET];
    let has_base_unit = text.contains('$') || text.to_uppercase().contains(&base_asset.symbol.as_str().to_uppercase());
    if !has_base_unit {
        return Err(invalid_input!("--size: {size_error}"));
    }
    let amount = parse_amount(mandate, BASE_ASSET, text)?;
    Ok(OrderSize::Amount(amount.to_decimal(base_asset.decimals).normalize(), base_asset.symbol))
}

/// Waits for the outcome of a decision and prints it.
///
/// Succeeds if the trade was filled. Ends with exit code 1 if the outcome is still unknown, and otherwise with 3.
pub async fn print_decision_outcome(
    context: &CommandContext,
    strategy: &Strategy,
    decision_number: DecisionNumber,
) -> Result<()> {
    let status = AgentClient::new(strategy).wait_for_outcome(decision_number).await?;
    let summaries = read_decision_summaries(strategy, decision_number)?;
    let short_id = format_short_id(status.id);

    let mut result = serde_json::to_value(status)?;
    result["summary"] = summaries.join("; ").into();
    if strategy.directory.is_paper() {
        result["on_paper"] = true.into();
        context.print_progress("This trade is on paper: the `shadow` level sends nothing to the chain.");
    }
    context.print_result(&result, format_args!("{short_id}  {}", summaries.join("\n")))?;

    match status.outcome {
        DecisionOutcome::Committed | DecisionOutcome::PartiallyFilled => return Ok(()),
        DecisionOutcome::AwaitingApproval => context.print_next_command(format_args!("approve {short_id}")),
        _ => context.print_next_command(format_args!("explain {short_id}")),
    }
    let exit_status = if status.outcome.is_in_flight() { ExitStatus::Failure } else { ExitStatus::ProposalNotExecuted };
    Err(exit_status.into_silent_error())
}

/// Reads the one-line summaries of a decision and of each update to its outcome.
fn read_decision_summaries(strategy: &Strategy, decision_number: DecisionNumber) -> Result<Vec<String>> {
    let journal = strategy.lock_journal();
    let mut summaries = Vec::new();
    for stored_record in journal.list_decision_records(decision_number)? {
        if matches!(stored_record.record.entry, JournalEntry::Decision(_) | JournalEntry::OutcomeUpdate(_)) {
            summaries.push(journal.build_log_line(&stored_record)?.summary);
        }
    }
    Ok(summaries)
}
