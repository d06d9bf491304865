//! Executes the agent's effects on background tasks, which return their results as events.

use std::sync::Arc;

use alloy::primitives::Address;
use belay_core::{
    DecisionId, DecisionNumber, OperationId, RequestId,
    agent::{Agent, AgentEffect, AgentEvent, SubmissionResult},
    failure::{SubmissionError, SubmissionStage},
    quote::Order,
    record::{JournalEntry, JournalRecord},
};
use belay_signer::SignerClient;
use belay_strategy::{SessionContext, Strategy};
use eyre::{Report, Result, eyre};
use tokio::{sync::mpsc, task::JoinSet};

use super::{planner_service::PlannerService, submission_worker::SubmissionWorker};
use crate::{
    metrics::{MetricsRecorder, PipelineStage},
    paper_executor::PaperExecutor,
    submission_command::{SignRequest, SubmissionCommand},
};

/// The session that the agent has loaded, and the planner of its mandate.
pub(super) struct ActiveSession {
    pub context: SessionContext,
    pub planner_service: Arc<PlannerService>,
}

/// Owns the tasks that execute effects. Dropping it aborts them.
pub(super) struct EffectExecutor {
    strategy: Strategy,
    metrics_recorder: MetricsRecorder,
    /// The planner, reviewer and quote requests in progress. Each completes with one event.
    pub query_tasks: JoinSet<AgentEvent>,
    submission_commands: mpsc::UnboundedSender<SubmissionCommand>,
    /// The results of `submission_commands`, in order.
    pub submission_events: mpsc::UnboundedReceiver<AgentEvent>,
    /// The one task that processes `submission_commands`. It ends early only by a panic.
    pub submission_task: JoinSet<()>,
}

impl EffectExecutor {
    /// Spawns the submission task: `paper_executor` if there is one, or else a [`SubmissionWorker`] with `signer`.
    pub fn start(
        strategy: Strategy,
        paper_executor: Option<PaperExecutor>,
        signer: Option<SignerClient>,
        metrics_recorder: MetricsRecorder,
    ) -> Self {
        let (command_sender, command_receiver) = mpsc::unbounded_channel();
        let (event_sender, event_receiver) = mpsc::unbounded_channel();
        let mut submission_task = JoinSet::new();
        if let Some(paper_executor) = paper_executor {
            submission_task.spawn(paper_executor.process_commands(command_receiver, event_sender));
        } else {
            let worker = SubmissionWorker::new(strategy.clone(), signer, metrics_recorder.clone());
            submission_task.spawn(worker.process_commands(command_receiver, event_sender));
        }
        Self {
            strategy,
            metrics_recorder,
            query_tasks: JoinSet::new(),
            submission_commands: command_sender,
            submission_events: event_receiver,
            submission_task,
        }
    }

    /// Starts executing `effect` without waiting for it. The records of the same step must already be committed.
    pub fn execute_effect(&mut self, effect: AgentEffect, agent: &Agent, session: &ActiveSession) {
        match effect {
            AgentEffect::Record(JournalRecord { entry: JournalEntry::Denied { note, .. }, .. }) => {
                session.planner_service.add_preference(&note);
            }
            AgentEffect::Record(_) | AgentEffect::Reply { .. } => {}
            AgentEffect::Plan => {
                let Some(view) = agent.build_planner_view() else { return };
                let service = Arc::clone(&session.planner_service);
                self.query_tasks.spawn(async move { AgentEvent::Planned(service.request_proposal(&view).await) });
            }
            AgentEffect::Review { request_id, proposal } => {
                let Some(view) = agent.build_planner_view() else { return };
                let service = Arc::clone(&session.planner_service);
                self.query_tasks.spawn(async move {
                    AgentEvent::Reviewed { request_id, review: service.review_proposal(&view, &proposal).await }
                });
            }
            AgentEffect::Quote { request_id, order } => self.request_quote(request_id, order, &session.context),
            AgentEffect::Sign { operation, decision, call, urgency } => match self.read_decision_id(decision) {
                Ok(decision_id) => self.send_command(SubmissionCommand::Sign(SignRequest {
                    operation_id: operation,
                    session: Arc::clone(&session.context.session),
                    call,
                    decision_id,
                    urgency,
                })),
                Err(error) => self.reject_operation(operation, &error),
            },
            AgentEffect::Send { operation } => self.send_command(SubmissionCommand::Send { operation_id: operation }),
        }
    }

    /// Requests the deletion of the session keys before `current_key`, whose grant must be at confirmation depth.
    pub fn retire_old_keys(&self, current_key: Address) {
        self.send_command(SubmissionCommand::RetireKeys { current_key });
    }

    fn request_quote(&mut self, request_id: RequestId, order: Order, context: &SessionContext) {
        let chain_reader = context.chain_reader.clone();
        let recorder = self.metrics_recorder.clone();
        self.query_tasks.spawn(async move {
            let quote = recorder.time_stage(PipelineStage::Quote, chain_reader.quote_order(&order)).await;
            AgentEvent::Quoted { request_id, quote }
        });
    }

    /// Queues the rejection of an operation whose decision id could not be read from the journal.
    fn reject_operation(&mut self, operation: OperationId, cause: &Report) {
        let error = SubmissionError::new(SubmissionStage::Journal, format_args!("{cause:#}"));
        let event = AgentEvent::Sent { operation, result: SubmissionResult::Rejected(error) };
        self.query_tasks.spawn(async { event });
    }

    /// Returns the id of `decision`, or the zero id for an operation without a decision.
    fn read_decision_id(&self, decision: Option<DecisionNumber>) -> Result<DecisionId> {
        let Some(decision) = decision else { return Ok(DecisionId::default()) };
        let decision_id = self.strategy.lock_journal().find_decision_id(decision)?;
        decision_id.ok_or_else(|| eyre!("decision {decision} is not in the journal"))
    }

    fn send_command(&self, command: SubmissionCommand) {
        // The channel is closed only if the task has ended, which the runner detects through `submission_task`.
        let _ = self.submission_commands.send(command);
    }
}
