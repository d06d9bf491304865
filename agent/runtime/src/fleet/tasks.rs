//! Runs one task for each member of a fleet.

use belay_strategy::FleetMember;
use eyre::Result;
use futures::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// A strategy keeps about ten files open, and many systems have a default limit of 256 or 1,024.
const TARGET_OPEN_FILE_LIMIT: u64 = 10_240;

/// Spawns `create_task` for all `members` concurrently, and returns the results in the order of `members`.
///
/// A task that panics results in an error for that member only.
pub async fn run_for_each_member<T, F>(
    members: &[FleetMember],
    create_task: impl Fn(FleetMember) -> F,
) -> Vec<Result<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    raise_open_file_limit();
    let tasks: Vec<_> = members.iter().cloned().map(create_task).map(tokio::spawn).collect();
    join_all(tasks).await.into_iter().map(|join_result| join_result?).collect()
}

/// Raises the soft limit on open files to [`TARGET_OPEN_FILE_LIMIT`], or to the hard limit if that is lower.
pub(super) fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let target_limit = maximum.unwrap_or(TARGET_OPEN_FILE_LIMIT).min(TARGET_OPEN_FILE_LIMIT);
    if current.is_some_and(|current_limit| current_limit < target_limit) {
        // If this fails, a strategy that reaches the limit reports its own error.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(target_limit), maximum });
    }
}
