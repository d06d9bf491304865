//! Logs the members' journal records and stage failures.
//!
//! Logging has its own thread, so that a blocked output pipe cannot delay a protective exit.

use std::{
    collections::BTreeSet,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use alloy::primitives::Address;
use belay_core::{lifecycle::StrategyState, text::sanitize_text};
use belay_strategy::{FleetMember, journal_follower::JournalFollower};
use tokio::{sync::oneshot, time::timeout};

use super::record_log::log_record;
use crate::metrics::{MetricsRecorder, PipelineStage};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// A member's message to the log thread.
pub(super) enum LogMessage {
    /// Log this journal's records from now on.
    FollowJournal(Box<JournalFollower>),
    /// The agent has started. `account` is `None` for a paper run.
    Running { account: Option<Address>, state: StrategyState },
    /// The agent has failed and will be restarted.
    Failed { error_message: String },
}

enum LogCommand {
    Handle { member_index: usize, message: LogMessage },
    Stop,
}

/// Sends messages to the log thread without blocking.
pub(super) struct FleetLogger {
    commands: mpsc::Sender<LogCommand>,
}

impl FleetLogger {
    pub fn send_message(&self, member_index: usize, message: LogMessage) {
        let _ = self.commands.send(LogCommand::Handle { member_index, message });
    }
}

/// The handle of the log thread.
pub(super) struct LogThread {
    commands: mpsc::Sender<LogCommand>,
    finished: oneshot::Receiver<()>,
}

impl LogThread {
    /// Spawns the thread. `recorders` has one entry for each of `members`, in the same order.
    pub fn spawn(members: &[FleetMember], recorders: &[MetricsRecorder]) -> Self {
        let mut member_logs = Vec::new();
        for (member, recorder) in members.iter().zip(recorders) {
            member_logs.push(MemberLog {
                strategy_name: (members.len() > 1).then(|| member.name.clone()),
                metrics_recorder: recorder.clone(),
                follower: None,
                failing_stages: BTreeSet::new(),
            });
        }
        let (command_sender, command_receiver) = mpsc::channel();
        let (finished_sender, finished_receiver) = oneshot::channel();
        thread::spawn(move || {
            run_log_loop(&mut member_logs, &command_receiver);
            let _ = finished_sender.send(());
        });
        Self { commands: command_sender, finished: finished_receiver }
    }

    pub fn create_logger(&self) -> FleetLogger {
        FleetLogger { commands: self.commands.clone() }
    }

    /// Stops the thread, and waits up to [`FLUSH_TIMEOUT`] for it to log the remaining records.
    pub async fn flush_and_stop(self) {
        let _ = self.commands.send(LogCommand::Stop);
        let _ = timeout(FLUSH_TIMEOUT, self.finished).await;
    }
}

fn run_log_loop(member_logs: &mut [MemberLog], commands: &mpsc::Receiver<LogCommand>) {
    loop {
        match commands.recv_timeout(POLL_INTERVAL) {
            Ok(LogCommand::Handle { member_index, message }) => member_logs[member_index].handle_message(message),
            Err(RecvTimeoutError::Timeout) => member_logs.iter_mut().for_each(MemberLog::log_updates),
            Ok(LogCommand::Stop) | Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    member_logs.iter_mut().for_each(MemberLog::log_updates);
}

/// The log thread's state for one member.
struct MemberLog {
    /// The value of the `strategy` log field, which is omitted if the fleet has one member.
    strategy_name: Option<String>,
    metrics_recorder: MetricsRecorder,
    follower: Option<Box<JournalFollower>>,
    /// The stages whose current failure has been logged.
    failing_stages: BTreeSet<PipelineStage>,
}

impl MemberLog {
    fn handle_message(&mut self, message: LogMessage) {
        let strategy = self.strategy_name.as_deref();
        match message {
            LogMessage::FollowJournal(follower) => self.follower = Some(follower),
            LogMessage::Running { account: Some(account), state } => {
                tracing::info!(strategy, %account, %state, "the agent is running");
            }
            LogMessage::Running { account: None, state } => {
                tracing::info!(strategy, %state, "the agent is running on paper, in parallel with its baseline");
            }
            LogMessage::Failed { error_message } => {
                tracing::error!(
                    strategy,
                    "the agent failed and will be tried again: {}",
                    sanitize_text(&error_message)
                );
            }
        }
    }

    fn log_updates(&mut self) {
        self.log_new_records();
        self.log_new_failures();
    }

    fn log_new_records(&mut self) {
        let Some(follower) = &mut self.follower else { return };
        let strategy = self.strategy_name.as_deref();
        let result = follower.drain_records(|stored, line| {
            log_record(strategy, &stored.record.entry, line);
            Ok(())
        });
        if let Err(error) = result {
            tracing::error!(strategy, "cannot read the journal, so its records are no longer logged: {error:#}");
            self.follower = None;
        }
    }

    /// Logs each stage that has started to fail since the last call.
    fn log_new_failures(&mut self) {
        let strategy = self.strategy_name.as_deref();
        let mut failing_stages = BTreeSet::new();
        for (stage, last_run) in self.metrics_recorder.get_health().stages {
            let Some(error) = last_run.error else { continue };
            if !self.failing_stages.contains(&stage) {
                tracing::warn!(strategy, %stage, "failing: {error}");
            }
            failing_stages.insert(stage);
        }
        self.failing_stages = failing_stages;
    }
}
