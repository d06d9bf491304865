//! The file lock that allows one agent per journal.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    thread,
    time::Duration,
};

use eyre::{Result, WrapErr, bail};

/// [`AgentLock::is_held`] takes a shared lock for an instant, so acquiring retries while only shared locks exist.
const MAX_LOCK_ATTEMPTS: u32 = 1_000;
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(1);

/// The exclusive right to run a strategy's agent. It is released on drop, or when the process exits.
#[derive(Debug)]
pub struct AgentLock(File);

impl AgentLock {
    /// Locks the file at `path`, or returns `None` while another agent holds it.
    pub(crate) fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let format_error = || format!("cannot lock {}", path.display());
        let file = File::options().create(true).append(true).open(path).wrap_err_with(format_error)?;
        for _ in 0..MAX_LOCK_ATTEMPTS {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::WouldBlock) if Self::is_held(path)? => return Ok(None),
                Err(TryLockError::WouldBlock) => thread::sleep(LOCK_RETRY_DELAY),
                Err(TryLockError::Error(error)) => return Err(error).wrap_err_with(format_error),
            }
        }
        bail!("{}: another program holds a shared lock on it", format_error())
    }

    /// Returns whether an agent holds the file at `path`. Calling this never prevents an agent from starting.
    pub(crate) fn is_held(path: &Path) -> Result<bool> {
        match File::open(path).map_err(TryLockError::Error).and_then(|file| file.try_lock_shared()) {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(TryLockError::Error(error)) => Err(error).wrap_err_with(|| format!("cannot read {}", path.display())),
        }
    }
}

impl Drop for AgentLock {
    fn drop(&mut self) {
        // Closing the file does not release the lock while a child process that is being spawned shares it.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excludes_second_agent_but_not_concurrent_status_checks() {
        let temp_directory = tempfile::tempdir().unwrap();
        let path = temp_directory.path().join("agent.lock");
        assert!(!AgentLock::is_held(&path).unwrap());

        let lock = AgentLock::try_acquire(&path).unwrap().unwrap();
        assert!(AgentLock::is_held(&path).unwrap());
        assert!(AgentLock::try_acquire(&path).unwrap().is_none());
        drop(lock);

        thread::scope(|scope| {
            let status_checks = scope.spawn(|| (0..2000).for_each(|_| drop(AgentLock::is_held(&path))));
            while !status_checks.is_finished() {
                assert!(AgentLock::try_acquire(&path).unwrap().is_some());
            }
        });
    }
}
