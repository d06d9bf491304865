//! The request queue from commands to the agent.
//!
//! A command enqueues a request. The agent writes the reply in the transaction that records the request's effect.

use belay_core::{
    Timestamp, invalid_input,
    request::{AgentReply, AgentRequest},
};
use eyre::{Result, ensure};
use rusqlite::{MAIN_DB, params};

use crate::database::Journal;

const MAX_ID_BYTES: usize = 256;
const MAX_REQUEST_BYTES: usize = 64 * 1024;
pub(crate) const MAX_PENDING_REQUESTS: usize = 256;
/// Lower than [`MAX_PENDING_REQUESTS`], so that proposals cannot fill the queue and block a pause or a denial.
pub(crate) const MAX_PENDING_PROPOSALS: usize = 64;
/// The number of subsequent requests during which an id is still detected as a duplicate.
pub(crate) const DEDUPLICATION_WINDOW: i64 = 100_000;

/// A request that has no reply yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InboxRequest {
    /// The idempotency key that the sender chose.
    pub id: String,
    /// The wall-clock time at which the request was enqueued.
    pub posted_at: Timestamp,
    /// The request's content.
    pub request: AgentRequest,
}

/// The agent's reply to an [`InboxRequest`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InboxReply {
    /// The request's [`InboxRequest::id`].
    pub id: String,
    /// The reply's content.
    pub reply: AgentReply,
}

impl Journal {
    /// Enqueues `request` under `id`. Returns `false` and changes nothing if `id` was used before, with any request.
    pub fn enqueue_request(&self, id: &str, request: &AgentRequest) -> Result<bool> {
        let json = serde_json::to_string(request)?;
        ensure!(
            (1..=MAX_ID_BYTES).contains(&id.len()) && json.len() <= MAX_REQUEST_BYTES,
            invalid_input!("a request must be at most {MAX_REQUEST_BYTES} bytes, and its id 1 to {MAX_ID_BYTES} bytes")
        );
        let max_pending_count = match request {
            AgentRequest::Propose { .. } => MAX_PENDING_PROPOSALS,
            _ => MAX_PENDING_REQUESTS,
        };
        self.run_write_transaction(|| {
            if self.query_scalar::<i64>("SELECT arrival FROM inbox WHERE id = ?", [id])?.is_some() {
                return Ok(false);
            }
            let pending_count: usize =
                self.query_scalar("SELECT count(*) FROM inbox WHERE reply IS NULL", [])?.unwrap_or(0);
            ensure!(
                pending_count < max_pending_count,
                "{pending_count} requests are already waiting for the agent: check that `belay run` is running"
            );
            self.connection.execute("INSERT INTO inbox VALUES (NULL, ?, unixepoch(), ?, NULL)", [id, &json])?;
            let last_expired_arrival = self.connection.last_insert_rowid() - DEDUPLICATION_WINDOW;
            self.connection
                .execute("DELETE FROM inbox WHERE arrival <= ? AND reply IS NOT NULL", [last_expired_arrival])?;
            // `data_version` does not change for this connection's own writes.
            self.last_data_version.set(None);
            Ok(true)
        })
    }

    /// Returns the requests that have no reply, oldest first.
    ///
    /// A request that cannot be decoded is omitted, so that it does not block the queue. A writable connection also
    /// rejects it.
    pub fn list_pending_requests(&self) -> Result<Vec<InboxRequest>> {
        let sql = "SELECT id, posted_at, request FROM inbox WHERE reply IS NULL ORDER BY arrival";
        let mut requests = Vec::new();
        let mut undecodable_ids = Vec::new();
        self.visit_rows(sql, [], |row| {
            let id = row.get(0)?;
            let posted_at = Timestamp(row.get(1)?);
            match serde_json::from_str(row.get_ref(2)?.as_str()?) {
                Ok(request) => requests.push(InboxRequest { id, posted_at, request }),
                Err(_) => undecodable_ids.push(id),
            }
            Ok(())
        })?;
        if !self.connection.is_readonly(MAIN_DB)? {
            for id in undecodable_ids {
                let reason = "the running agent cannot decode the request: restart the agent";
                self.write_reply(&id, &AgentReply::Rejected(reason.into()))?;
            }
        }
        Ok(requests)
    }

    /// Returns the reply to request `id`, or `None` if the request is pending or unknown.
    pub fn read_reply(&self, id: &str) -> Result<Option<AgentReply>> {
        let sql = "SELECT reply FROM inbox WHERE id = ? AND reply IS NOT NULL";
        let json: Option<String> = self.query_scalar(sql, [id])?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    /// Returns whether another connection has written, or this one has enqueued a request, since the last call.
    ///
    /// It reads no table, so it is cheap to call frequently.
    pub fn poll_for_changes(&self) -> Result<bool> {
        let data_version = self.query_scalar("PRAGMA data_version", [])?;
        Ok(self.last_data_version.replace(data_version) != data_version)
    }

    /// Stores `reply` unless request `id` already has one.
    pub(crate) fn write_reply(&self, id: &str, reply: &AgentReply) -> Result<()> {
        let sql = "UPDATE inbox SET request = NULL, reply = ? WHERE id = ? AND reply IS NULL";
        self.connection.prepare_cached(sql)?.execute(params![serde_json::to_string(reply)?, id])?;
        Ok(())
    }
}
