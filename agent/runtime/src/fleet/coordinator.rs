//! Starts the services that a fleet's members share, and runs the members until shutdown.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    path::PathBuf,
    sync::Arc,
};

use belay_core::lifecycle::StrategyState;
use belay_signer::FleetSigner;
use belay_strategy::FleetMember;
use eyre::Result;
use futures::future::join_all;
use tokio::task::JoinSet;
use url::Url;

use super::{
    log::LogThread,
    member_supervisor::{MemberSupervisor, SharedFleetState},
    tasks::raise_open_file_limit,
};
use crate::{alerts::send_heartbeats, metrics::MetricsRegistry};

/// The strategies that `belay run` runs in one process. They share node connections, head pollers and signers.
pub struct Fleet {
    members: Vec<FleetMember>,
    /// The metrics and health of all members.
    pub metrics: MetricsRegistry,
}

impl Fleet {
    /// Creates a fleet of `members`. Performs no I/O.
    pub fn new(members: Vec<FleetMember>) -> Self {
        let metrics = MetricsRegistry::new(members.iter().map(|member| member.name.as_str()));
        Self { members, metrics }
    }

    /// Runs every member's agent until `shutdown` completes, or until all of them are in a failed state at once.
    ///
    /// Returns each member's last state or last error, in the order of the members.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Vec<Result<StrategyState>> {
        raise_open_file_limit();
        let _signers = self.start_signers().await;
        let _heartbeat_tasks = self.start_heartbeats();
        let recorders = self.metrics.recorders();
        let log_thread = LogThread::spawn(&self.members, recorders);
        let shared = Arc::new(SharedFleetState::new(self.members.len(), log_thread.create_logger()));

        let mut supervisors = Vec::new();
        for (member_index, member) in self.members.into_iter().enumerate() {
            let metrics_recorder = recorders[member_index].clone();
            let supervisor = MemberSupervisor { member_index, member, metrics_recorder, shared: Arc::clone(&shared) };
            supervisors.push(supervisor.run());
        }
        let mut all_members = join_all(supervisors);
        let results = tokio::select! {
            results = &mut all_members => results,
            () = shutdown => {
                shared.request_shutdown();
                all_members.await
            }
        };
        log_thread.flush_and_stop().await;
        results
    }

    /// Starts one task for each distinct heartbeat URL. Each task requires all members that use its URL to be healthy.
    fn start_heartbeats(&self) -> JoinSet<Result<Infallible>> {
        let member_urls: Vec<Result<Option<Url>>> =
            self.members.iter().map(|member| Ok(member.load_settings()?.alerts.heartbeat_url)).collect();
        let distinct_urls: BTreeSet<&Url> = member_urls.iter().flatten().flatten().collect();
        let mut tasks = JoinSet::new();
        for url in distinct_urls {
            let mut recorders = Vec::new();
            for (member_url, recorder) in member_urls.iter().zip(self.metrics.recorders()) {
                let may_use_url = match member_url {
                    Ok(member_url) => member_url.as_ref() == Some(url),
                    // Unreadable settings could contain any URL.
                    Err(_) => true,
                };
                if may_use_url {
                    recorders.push(recorder.clone());
                }
            }
            tasks.spawn(send_heartbeats(url.clone(), recorders));
        }
        tasks
    }

    /// Starts one signer process for each group of two or more members that have the same password file.
    ///
    /// A member that no shared signer serves starts its own signer, and reports any error from it.
    async fn start_signers(&self) -> Vec<FleetSigner> {
        let mut directories_by_password_file = BTreeMap::<Option<PathBuf>, Vec<PathBuf>>::new();
        for member in &self.members {
            if let Ok(settings) = member.load_settings() {
                let password_file = settings.password_file.map(|path| path.canonicalize().unwrap_or(path));
                directories_by_password_file.entry(password_file).or_default().push(member.directory.path().into());
            }
        }
        let mut signers = Vec::new();
        for (password_file, directories) in directories_by_password_file {
            if directories.len() > 1 {
                signers.extend(FleetSigner::spawn(&directories, password_file.as_deref()).await);
            }
        }
        signers
    }
}
