//! The SQLite connection: opening a journal, transactions and query helpers.

use std::{
    cell::{Cell, RefCell},
    fs::File,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use belay_core::{invalid_input, session::Session};
use eyre::{Report, Result, WrapErr, ensure, eyre};
use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row, Transaction, TransactionBehavior, types::FromSql,
};

use crate::row::StoredRecord;

const SCHEMA_VERSION: u32 = 1;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"BLAY");
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const BUSY_RETRY_DELAY: Duration = Duration::from_millis(2);
const STATEMENT_CACHE_CAPACITY: usize = 32;

/// A connection to a journal. Any number of processes may read and append concurrently, each with its own.
pub struct Journal {
    pub(crate) connection: Connection,
    /// SQLite's `data_version` at the last call of [`Self::poll_for_changes`].
    pub(crate) last_data_version: Cell<Option<i64>>,
    /// The most recently loaded session. Formatting a page of the log loads the same one for each record.
    pub(crate) session_cache: RefCell<Option<CachedSession>>,
}

/// A decoded session with the sequence number of its record.
pub(crate) struct CachedSession {
    pub seq: u64,
    pub session: Arc<Session>,
}

impl Journal {
    /// Opens the journal at `path` for reading and writing. Creates it with mode 0600 if it does not exist.
    pub fn open(path: &Path) -> Result<Self> {
        Self::connect_read_write(path).wrap_err_with(|| describe_open_error(path))
    }

    /// Opens the journal at `path` for reading.
    ///
    /// # Errors
    /// Returns an [`InvalidInputError`](belay_core::InvalidInputError) if `path` does not exist.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        ensure!(
            path.exists(),
            invalid_input!("there is no journal at {}: `belay authorise` or `belay run` creates one", path.display())
        );
        Self::connect_read_only(path).wrap_err_with(|| describe_open_error(path))
    }

    /// Creates an empty journal in a temporary file that is deleted when the journal is dropped.
    pub fn open_temporary() -> Result<Self> {
        let journal = Self::from_connection(Connection::open("")?)?;
        journal.create_schema_if_missing()?;
        Ok(journal)
    }

    fn connect_read_write(path: &Path) -> Result<Self> {
        // Do not open an existing file here: closing any descriptor of it releases this process's SQLite locks.
        if !path.exists() {
            File::options().create(true).append(true).mode(0o600).open(path)?;
        }
        let journal = Self::from_connection(Connection::open(path)?)?;
        journal.connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        journal.create_schema_if_missing()?;
        journal.validate_schema()?;
        Ok(journal)
    }

    fn connect_read_only(path: &Path) -> Result<Self> {
        let journal = Self::from_connection(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?)?;
        if !journal.has_schema()? {
            return Self::open_temporary();
        }
        journal.validate_schema()?;
        Ok(journal)
    }

    fn from_connection(connection: Connection) -> Result<Self> {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(STATEMENT_CACHE_CAPACITY);
        Ok(Self { connection, last_data_version: Cell::default(), session_cache: RefCell::default() })
    }

    fn has_schema(&self) -> Result<bool> {
        Ok(self.connection.query_row("SELECT count(*) > 0 FROM sqlite_schema", [], |row| row.get(0))?)
    }

    fn create_schema_if_missing(&self) -> Result<()> {
        if self.has_schema()? {
            return Ok(());
        }
        self.enable_wal_mode()?;
        self.run_write_transaction(|| {
            if !self.has_schema()? {
                self.connection.execute_batch(include_str!("schema.sql"))?;
                self.connection.pragma_update(None, "application_id", APPLICATION_ID)?;
                self.connection.pragma_update(None, "user_version", SCHEMA_VERSION)?;
            }
            Ok(())
        })
    }

    /// Retries until [`BUSY_TIMEOUT`]: another process may be creating the same journal, and a change of
    /// `journal_mode` does not use SQLite's busy handler.
    fn enable_wal_mode(&self) -> Result<()> {
        let deadline = Instant::now() + BUSY_TIMEOUT;
        while let Err(error) = self.connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > deadline {
                return Err(error.into());
            }
            thread::sleep(BUSY_RETRY_DELAY);
        }
        Ok(())
    }

    fn validate_schema(&self) -> Result<()> {
        let application_id: i32 = self.connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
        ensure!(application_id == APPLICATION_ID, "the database belongs to another program");
        let version: u32 = self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version == SCHEMA_VERSION, "unsupported schema version {version}: upgrade Belay to read it");
        Ok(())
    }

    /// Runs `operation` on a snapshot of the journal, which concurrent appends do not change. Calls may be nested.
    pub fn run_read_transaction<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_outermost = self.connection.is_autocommit();
        let _transaction = is_outermost.then(|| self.connection.unchecked_transaction()).transpose()?;
        operation()
    }

    /// Runs `operation` under the write lock. Commits if it succeeds, and rolls back otherwise.
    pub(crate) fn run_write_transaction<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let run_and_commit = || -> Result<T> {
            let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
            let output = operation()?;
            transaction.commit()?;
            Ok(output)
        };
        run_and_commit().map_err(add_recovery_hint)
    }

    /// Returns the first column of the first row, or `None` if `sql` selects no row.
    pub(crate) fn query_scalar<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(parameters, |row| row.get(0)).optional()?)
    }

    /// Returns the records that `sql` selects. Its first three columns must be `seq, hash, body`.
    pub(crate) fn query_records(&self, sql: &str, parameters: impl Params) -> Result<Vec<StoredRecord>> {
        self.connection.prepare_cached(sql)?.query_and_then(parameters, StoredRecord::from_row)?.collect()
    }

    /// Calls `visit` for each row that `sql` selects, and stops at the first error.
    pub(crate) fn visit_rows(
        &self,
        sql: &str,
        parameters: impl Params,
        visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        self.connection.prepare_cached(sql)?.query_and_then(parameters, visit)?.collect()
    }
}

fn describe_open_error(path: &Path) -> String {
    format!("cannot open the journal {}", path.display())
}

/// Replaces a SQLite error that the operator can fix with a message that says how.
fn add_recovery_hint(error: Report) -> Report {
    let hint = match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::DiskFull) => "the disk is full; free some space",
        Some(ErrorCode::SystemIoFailure) => "I/O error; check whether the disk is full or failing",
        Some(ErrorCode::DatabaseBusy) => "another process holds the write lock; stop that process",
        _ => return error,
    };
    eyre!("cannot write to the journal: {hint}. Existing records are intact")
}
