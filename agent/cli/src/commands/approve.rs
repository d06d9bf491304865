//! `belay approve`.

use alloy::primitives::Bytes;
use belay_owner::ApprovalRequest;
use belay_runtime::AgentClient;
use eyre::Result;

use crate::{args::keystore::KeystoreArgs, commands::propose::print_decision_outcome, context::CommandContext};

/// Sign the approval of an escalated proposal, and wait for its outcome.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  belay approve 0x3fa9c1 --account me
  belay approve 0x3fa9c1 --typed-data > trade.json
  belay approve 0x3fa9c1 --signature SIGNATURE")]
pub struct ApproveArgs {
    /// The decision's id or number.
    #[arg(value_name = "ID")]
    decision_reference: String,
    /// Print the EIP-712 message, to sign it on another machine or with a Safe.
    #[arg(long = "typed-data", conflicts_with = "signature")]
    print_typed_data: bool,
    /// The approver's signature of the EIP-712 message.
    #[arg(long, value_name = "HEX")]
    signature: Option<Bytes>,
    #[command(flatten)]
    keystore: KeystoreArgs,
}

impl ApproveArgs {
    /// Verifies the approver's signature and sends it to the agent, or prints the message to sign.
    pub async fn run_command(self, context: &CommandContext) -> Result<()> {
        let account = context.open_account()?;
        let request = account.build_approval_request(&self.decision_reference).await?;
        context.print_progress(&request);
        if self.print_typed_data {
            return print_typed_data(context, &request);
        }

        let signature = match self.signature {
            Some(signature) => signature,
            None => {
                context.require_confirmation("Approve this trade?")?;
                let signer = self.keystore.load_signer(request.message.chain_id, "sign elsewhere with --typed-data")?;
                request.sign_approval(&signer).await?
            }
        };
        let approval = account.verify_approval(&request, signature).await?;
        let strategy = context.open_strategy()?;
        AgentClient::new(&strategy).send_command(approval).await?;
        print_decision_outcome(context, &strategy, request.decision_number).await
    }
}

fn print_typed_data(context: &CommandContext, request: &ApprovalRequest) -> Result<()> {
    let typed_data = request.message.to_typed_data();
    context.print_result(&typed_data, format_args!("{typed_data:#}"))?;
    context.print_progress(format_args!(
        "Sign this message as the approver, {}: `cast wallet sign --data --from-file FILE`.",
        request.approver
    ));
    context.print_next_command(format_args!("approve {} --signature SIGNATURE", request.decision_number));
    Ok(())
}
