//! A minimal MCP client, for tests that inspect the JSON-RPC results or the server's exit.

use std::{
    process::{Output, Stdio},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

use crate::support::TestStrategy;

const RESPONSE_TIMEOUT: Duration = Duration::from_mins(1);

/// A JSON-RPC client on the standard input and output of a `belay` process, which is killed on drop.
pub struct StdioMcpClient {
    server: Child,
    responses: Lines<BufReader<ChildStdout>>,
    request_count: u64,
}

impl StdioMcpClient {
    /// Starts `belay {arguments}` and completes the MCP handshake.
    pub async fn connect(strategy: &TestStrategy, arguments: &[&str]) -> Self {
        let mut command = Command::from(strategy.build_command(arguments));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut server = command.spawn().unwrap();
        let responses = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Self { server, responses, request_count: 0 };
        let parameters = json!({
            "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" },
        });
        assert!(client.send_request("initialize", &parameters).await.is_object(), "`initialize` returned no result");
        client.send_message(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
        client
    }

    /// Sends a request, and returns the response's `result`, which is `null` for a JSON-RPC error.
    pub async fn send_request(&mut self, method: &str, parameters: &Value) -> Value {
        self.request_count += 1;
        let request = json!({ "jsonrpc": "2.0", "id": self.request_count, "method": method, "params": parameters });
        self.send_message(request).await;
        let line = timeout(RESPONSE_TIMEOUT, self.responses.next_line()).await.unwrap().unwrap();
        serde_json::from_str::<Value>(&line.expect("the MCP server closed its output")).unwrap()["result"].take()
    }

    /// Sends `tools/call` with `parameters`, and returns the result's `structuredContent`.
    pub async fn call_tool(&mut self, parameters: &Value) -> Value {
        self.send_request("tools/call", parameters).await["structuredContent"].take()
    }

    /// Closes the server's input, and returns its exit status and standard error.
    pub async fn disconnect(self) -> Output {
        timeout(RESPONSE_TIMEOUT, self.server.wait_with_output()).await.unwrap().unwrap()
    }

    async fn send_message(&mut self, message: Value) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }
}
