//! Signs and sends a real account's operations in order, on a task separate from the event loop.

use alloy::primitives::{Address, B256};
use belay_core::{
    OperationId,
    agent::{AgentEvent, SubmissionResult},
    failure::{SubmissionError, SubmissionStage},
    session::Session,
};
use belay_signer::SignerClient;
use belay_strategy::Strategy;
use eyre::Result;
use tokio::sync::mpsc;

use crate::{
    metrics::{MetricsRecorder, PipelineStage},
    submission_command::{SignRequest, SubmissionCommand},
    submit::{OperationSubmitter, SignedSubmission},
};

/// Executes submission commands with the strategy's signer, node and bundlers.
pub(super) struct SubmissionWorker {
    strategy: Strategy,
    metrics_recorder: MetricsRecorder,
    signer: Option<SignerClient>,
    cached_submitter: Option<CachedSubmitter>,
    /// The operation that was signed last, which is the only one that can be sent.
    unsent_operation: Option<UnsentOperation>,
}

/// A submitter, which is valid for one mandate.
struct CachedSubmitter {
    mandate_hash: B256,
    submitter: OperationSubmitter,
}

struct UnsentOperation {
    id: OperationId,
    submission: SignedSubmission,
}

/// A send that ended because the agent requested another operation.
#[derive(Debug, thiserror::Error)]
enum PreemptionError {
    #[error("a more urgent operation replaced it")]
    BeforeSend,
    #[error("the wait for a response was cancelled by a more urgent operation")]
    DuringSend,
}

impl From<PreemptionError> for SubmissionResult {
    fn from(preemption: PreemptionError) -> Self {
        let error = SubmissionError::new(SubmissionStage::Submit, &preemption);
        match preemption {
            PreemptionError::BeforeSend => Self::Rejected(error),
            PreemptionError::DuringSend => Self::Unknown(error),
        }
    }
}

impl SubmissionWorker {
    /// Creates a worker. If `signer` is `None`, it connects to or spawns one for the first operation.
    pub fn new(strategy: Strategy, signer: Option<SignerClient>, metrics_recorder: MetricsRecorder) -> Self {
        Self { strategy, metrics_recorder, signer, cached_submitter: None, unsent_operation: None }
    }

    /// Executes `commands` in order and sends their results to `events`, until either channel closes.
    ///
    /// A `Sign` or `Send` command cancels a send in progress, so that an exit never waits for a bundler's timeout.
    pub async fn process_commands(
        mut self,
        mut commands: mpsc::UnboundedReceiver<SubmissionCommand>,
        events: mpsc::UnboundedSender<AgentEvent>,
    ) {
        let recorder = self.metrics_recorder.clone();
        let mut next_command = commands.recv().await;
        while let Some(command) = next_command.take() {
            let event = match command {
                SubmissionCommand::Sign(request) => {
                    Some(recorder.time_stage(PipelineStage::Sign, self.sign_operation(request)).await)
                }
                SubmissionCommand::Send { operation_id } => {
                    let send = recorder.time_stage(PipelineStage::Submit, self.send_operation(operation_id));
                    let result = tokio::select! {
                        // The send is polled first, so that an available result is never reported as unknown.
                        biased;
                        result = send => result,
                        command = receive_operation_command(&mut commands) => {
                            next_command = command;
                            PreemptionError::DuringSend.into()
                        }
                    };
                    Some(AgentEvent::Sent { operation: operation_id, result })
                }
                SubmissionCommand::RetireKeys { current_key } => self.retire_old_keys(current_key).await,
            };
            if let Some(event) = event
                && events.send(event).is_err()
            {
                return;
            }
            if next_command.is_none() {
                next_command = commands.recv().await;
            }
        }
    }

    /// Returns [`AgentEvent::Signed`], or [`AgentEvent::Sent`] with a rejection.
    async fn sign_operation(&mut self, request: SignRequest) -> AgentEvent {
        let SignRequest { operation_id, session, call, decision_id, urgency } = request;
        let result = match self.get_or_create_submitter(&session).await {
            Ok(submitter) => submitter.sign_operation(&call, decision_id, urgency).await,
            Err(error) => Err(SubmissionError::new(SubmissionStage::Sign, format_args!("{error:#}"))),
        };
        match result {
            Ok(submission) => {
                let hash = submission.hash;
                self.unsent_operation = Some(UnsentOperation { id: operation_id, submission });
                AgentEvent::Signed { operation: operation_id, decision: decision_id, hash }
            }
            Err(error) => AgentEvent::Sent { operation: operation_id, result: SubmissionResult::Rejected(error) },
        }
    }

    async fn send_operation(&mut self, operation_id: OperationId) -> SubmissionResult {
        if let Some(unsent) = self.unsent_operation.take_if(|unsent| unsent.id == operation_id)
            && let Some(cached) = &mut self.cached_submitter
        {
            return cached.submitter.send_operation(unsent.submission).await;
        }
        PreemptionError::BeforeSend.into()
    }

    /// Deletes the session keys before `current_key`, or returns [`AgentEvent::KeyMissing`] if that key does not
    /// unlock. Does nothing without a signer.
    async fn retire_old_keys(&mut self, current_key: Address) -> Option<AgentEvent> {
        let signer = self.signer.as_ref()?;
        if let Err(error) = signer.unlock_session_key(current_key).await {
            return Some(AgentEvent::KeyMissing(error.to_string()));
        }
        if let Err(error) = signer.delete_keys_before(current_key).await {
            tracing::warn!("failed to delete old session keys: {error}");
        }
        None
    }

    async fn get_or_connect_signer(&mut self) -> Result<SignerClient> {
        if let Some(signer) = &self.signer {
            return Ok(signer.clone());
        }
        let Strategy { directory, settings, .. } = &self.strategy;
        let signer = SignerClient::connect_or_spawn(directory.path(), settings.password_file.as_deref()).await?;
        Ok(self.signer.insert(signer).clone())
    }

    async fn get_or_create_submitter(&mut self, session: &Session) -> Result<&mut OperationSubmitter> {
        let signer = self.get_or_connect_signer().await?;
        let mandate_hash = session.grant.mandate_hash;
        let cached = match self.cached_submitter.take() {
            Some(cached) if cached.mandate_hash == mandate_hash => cached,
            _ => {
                let Strategy { settings, rpc, deployment, .. } = &self.strategy;
                let bundler_urls = &settings.bundler_urls;
                let submitter =
                    OperationSubmitter::new(rpc.clone(), bundler_urls, signer, &session.mandate, deployment.account)?;
                CachedSubmitter { mandate_hash, submitter }
            }
        };
        Ok(&mut self.cached_submitter.insert(cached).submitter)
    }
}

/// Receives the next `Sign` or `Send` command, or `None` if the channel is closed. Cancellation safe.
///
/// Discards `RetireKeys`, which the agent's next start sends again.
async fn receive_operation_command(
    commands: &mut mpsc::UnboundedReceiver<SubmissionCommand>,
) -> Option<SubmissionCommand> {
    loop {
        let command = commands.recv().await?;
        if !matches!(command, SubmissionCommand::RetireKeys { .. }) {
            return Some(command);
        }
    }
}
