//! Confirms and sends a transaction plan, or prints it for another wallet with `--unsigned`.

use std::time::Duration;

use alloy::signers::local::PrivateKeySigner;
use belay_chain::RpcProvider;
use belay_owner::{TransactionOutcome, TransactionPlan};
use belay_runtime::AgentClient;
use belay_strategy::Strategy;
use eyre::Result;
use serde_json::{Value, json};

use crate::{args::keystore::KeystoreArgs, context::CommandContext, exit_status::ExitStatus};

/// The maximum time that a command spends recording the account's events after it has sent a plan.
pub const JOURNAL_SYNC_TIMEOUT: Duration = Duration::from_secs(10);

/// The way that a command's transactions are signed.
#[derive(clap::Args)]
pub struct WalletArgs {
    #[command(flatten)]
    keystore: KeystoreArgs,
    /// Print the unsigned transactions for another wallet, and send nothing.
    #[arg(long = "unsigned", value_name = "FORMAT", help_heading = "Signing")]
    unsigned_format: Option<UnsignedFormat>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum UnsignedFormat {
    /// A batch file for Safe's Transaction Builder.
    Safe,
    /// `cast send --ledger` commands.
    Cast,
}

impl WalletArgs {
    /// Returns whether `--unsigned` is given.
    pub fn is_unsigned(&self) -> bool {
        self.unsigned_format.is_some()
    }

    /// Loads the key that signs transactions on `chain_id`.
    pub fn load_signer(&self, chain_id: u64) -> Result<PrivateKeySigner> {
        self.keystore.load_signer(chain_id, "print the transactions for a Safe or a Ledger with --unsigned")
    }

    /// Prints `plan`, asks for confirmation and returns the key that signs it.
    ///
    /// Uses `loaded_signer` if the caller has already loaded the key. Returns `None` without asking if `plan` has no
    /// transactions or `--unsigned` is given.
    pub fn confirm_plan(
        &self,
        context: &CommandContext,
        plan: &TransactionPlan,
        loaded_signer: Option<PrivateKeySigner>,
    ) -> Result<Option<PrivateKeySigner>> {
        if !plan.notes.is_empty() || !plan.transactions.is_empty() {
            context.print_progress(plan);
        }
        if self.is_unsigned() || plan.transactions.is_empty() {
            return Ok(None);
        }
        context.require_confirmation("Sign and send?")?;
        if loaded_signer.is_some() {
            return Ok(loaded_signer);
        }
        self.load_signer(plan.chain_id).map(Some)
    }

    /// Creates the execution of `plan` in which no transaction has been sent.
    pub fn create_unsent_execution<'a>(&self, plan: &'a TransactionPlan) -> PlanExecution<'a> {
        let unsigned_format = if plan.transactions.is_empty() { None } else { self.unsigned_format };
        PlanExecution { plan, unsigned_format, outcomes: Vec::new() }
    }

    /// Sends the transactions of `plan` and prints each outcome. Sends nothing if `signer` is `None`.
    pub async fn send_plan<'a>(
        &self,
        context: &CommandContext,
        rpc: &RpcProvider,
        plan: &'a TransactionPlan,
        signer: Option<PrivateKeySigner>,
    ) -> Result<PlanExecution<'a>> {
        let mut execution = self.create_unsent_execution(plan);
        if let Some(signer) = signer {
            execution.outcomes =
                plan.send_transactions(rpc, &signer, |outcome| context.print_progress(outcome)).await?;
        }
        Ok(execution)
    }

    /// Confirms and sends `plan`, and then records the resulting account events in the journal.
    pub async fn execute_plan<'a>(
        &self,
        context: &CommandContext,
        rpc: &RpcProvider,
        plan: &'a TransactionPlan,
    ) -> Result<PlanExecution<'a>> {
        let signer = self.confirm_plan(context, plan, None)?;
        let execution = self.send_plan(context, rpc, plan, signer).await?;
        if !execution.outcomes.is_empty() {
            sync_journal(context).await;
        }
        Ok(execution)
    }
}

/// Records the account's new events in the journal, within [`JOURNAL_SYNC_TIMEOUT`].
///
/// A failure is not an error, because the next command or the agent records the same events.
pub async fn sync_journal(context: &CommandContext) {
    let sync_task = async {
        let strategy = Strategy::open_directory(&context.directory, context.load_settings()?)?;
        AgentClient::new(&strategy).sync_journal().await
    };
    if let Ok(Err(error)) = tokio::time::timeout(JOURNAL_SYNC_TIMEOUT, sync_task).await {
        tracing::debug!("cannot record the account's new events in the journal: {error:#}");
    }
}

/// A transaction plan with the outcomes of its steps.
pub struct PlanExecution<'a> {
    plan: &'a TransactionPlan,
    /// Set if the plan has transactions and they are printed instead of sent.
    unsigned_format: Option<UnsignedFormat>,
    outcomes: Vec<TransactionOutcome>,
}

impl PlanExecution<'_> {
    /// Returns whether the plan has transactions that another wallet must still send.
    pub fn is_unsigned(&self) -> bool {
        self.unsigned_format.is_some()
    }

    /// Counts the steps that failed.
    pub fn count_failures(&self) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.error.is_some()).count()
    }

    /// Prints and appends the `outcomes` of steps that are not among the plan's transactions.
    pub fn add_outcomes(&mut self, context: &CommandContext, outcomes: impl IntoIterator<Item = TransactionOutcome>) {
        for outcome in outcomes {
            context.print_progress(&outcome);
            self.outcomes.push(outcome);
        }
    }

    /// Prints the unsigned transactions, the number of failed steps, or `success_message`.
    ///
    /// Ends with exit code 1 if any step failed.
    pub fn print_result(&self, context: &CommandContext, success_message: &str) -> Result<()> {
        self.print_result_with_fields(context, success_message, json!({}))
    }

    /// Like [`Self::print_result`], and adds the fields of the object `extra_fields` to the JSON result.
    pub fn print_result_with_fields(
        &self,
        context: &CommandContext,
        success_message: &str,
        extra_fields: Value,
    ) -> Result<()> {
        let mut result = json!(self.plan);
        result["sent"] = json!(self.outcomes);
        if let Value::Object(fields) = extra_fields {
            for (name, value) in fields {
                result[name] = value;
            }
        }

        let failure_count = self.count_failures();
        let text = match self.unsigned_format {
            Some(UnsignedFormat::Safe) => {
                result["unsigned"] = self.plan.to_safe_batch();
                format!("{:#}", result["unsigned"])
            }
            Some(UnsignedFormat::Cast) => {
                let cast_commands = self.plan.to_cast_commands();
                result["unsigned"] = cast_commands.as_str().into();
                cast_commands
            }
            None if failure_count > 0 => format!("{failure_count} of {} steps failed.", self.outcomes.len()),
            None => success_message.to_owned(),
        };
        context.print_result(&result, text)?;

        if self.is_unsigned() {
            context
                .print_progress("Nothing has been sent. Send these transactions, in order, from the owner's wallet.");
        }
        if failure_count > 0 {
            return Err(ExitStatus::Failure.into_silent_error());
        }
        Ok(())
    }
}
