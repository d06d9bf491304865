//! A temporary strategy directory, and the `belay` commands that run in it.

use std::{env, fs, path::Path, process::Command};

use alloy::primitives::Address;
use belay_devnet::Devnet;
use belay_journal::Journal;
use belay_signer::KeyDirectory;
use belay_strategy::directory::StrategyDirectory;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    paths::BELAY_BINARY,
    process::{ChildProcess, ProcessOutput},
    wait::wait_until,
};

/// An instruction with a capital of 10,000 USDC, a goal of 15,000 and a risk threshold of 8,500.
pub const DEFAULT_INSTRUCTION: &str = "trade my $10,000 toward $15,000, but stop at $8,500";
/// A loopback URL that refuses every connection, because nothing can listen on port 0.
pub const UNREACHABLE_URL: &str = "http://127.0.0.1:0";
/// Commands do not inherit the developer's environment variables that start with these.
const REMOVED_VARIABLE_PREFIXES: [&str; 3] = ["BELAY_", "ETH_", "FOUNDRY_"];

/// A strategy directory that is deleted on drop.
pub struct TestStrategy {
    directory: TempDir,
    /// The `ETH_RPC_URL` of its commands.
    pub rpc_url: String,
}

impl TestStrategy {
    /// Creates an empty directory whose commands use `devnet`.
    pub fn from_devnet(devnet: &Devnet) -> Self {
        Self::from_rpc_url(devnet.rpc_url())
    }

    /// Creates an empty directory whose commands cannot reach any node, not even the developer's own.
    pub fn new_offline() -> Self {
        Self::from_rpc_url(UNREACHABLE_URL)
    }

    /// Creates an empty directory whose commands use the node at `rpc_url`.
    pub fn from_rpc_url(rpc_url: &str) -> Self {
        Self { directory: TempDir::new().unwrap(), rpc_url: rpc_url.into() }
    }

    /// Runs `init` with `init_arguments`, then [`Self::deploy_and_authorise`].
    pub async fn create_authorised(devnet: &Devnet, init_arguments: &[&str]) -> Self {
        let strategy = Self::from_devnet(devnet);
        strategy.run_json_command(&[&["init"], init_arguments].concat()).await;
        strategy.deploy_and_authorise().await;
        strategy
    }

    /// Creates an authorised strategy for `instruction` whose planner proposes nothing.
    pub async fn create_manual(devnet: &Devnet, instruction: &str) -> Self {
        Self::create_authorised(devnet, &[instruction, "--planner", "manual"]).await
    }

    /// Runs `deploy`, `fund` and `authorise`.
    pub async fn deploy_and_authorise(&self) {
        for command in ["deploy", "fund", "authorise"] {
            self.run_json_command(&[command]).await;
        }
    }

    /// Returns the path of the directory.
    pub fn get_path(&self) -> &Path {
        self.directory.path()
    }

    /// Returns the account that `deploy` or `attach` recorded.
    pub fn read_account_address(&self) -> Address {
        StrategyDirectory::new(self.get_path()).require_deployment().unwrap().account
    }

    /// Returns the address of the relay key.
    pub fn read_relay_address(&self) -> Address {
        KeyDirectory::new(self.get_path()).list_key_addresses().unwrap().relay.unwrap()
    }

    /// Opens the journal for reading and writing.
    pub fn open_journal(&self) -> Journal {
        Journal::open(&self.get_path().join("journal.sqlite")).unwrap()
    }

    /// Grants a session to `session_key`, which the strategy's signer does not hold.
    pub async fn authorise_external_key(&self, session_key: Address) {
        let relay = self.read_relay_address().to_string();
        self.run_json_command(&["authorise", "--session-key", &session_key.to_string(), "--relay", &relay]).await;
    }

    /// Replaces the first occurrence of `old_text` in the file `file_name`. Panics if there is none.
    pub fn replace_in_file(&self, file_name: &str, old_text: &str, new_text: &str) {
        let path = self.get_path().join(file_name);
        let content = fs::read_to_string(&path).unwrap();
        assert!(content.contains(old_text), "{file_name} does not contain `{old_text}`:\n{content}");
        fs::write(path, content.replacen(old_text, new_text, 1)).unwrap();
    }

    /// Builds the command `belay {arguments}`, to run in the directory.
    pub fn build_command(&self, arguments: &[&str]) -> Command {
        self.configure_command(Command::new(BELAY_BINARY), arguments)
    }

    /// Like [`Self::build_command`], but a shell first runs `setup_script`, such as a `ulimit`.
    pub fn build_command_with_setup(&self, setup_script: &str, arguments: &[&str]) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"{setup_script} && exec "$0" "$@""#), BELAY_BINARY]);
        self.configure_command(shell, arguments)
    }

    fn configure_command(&self, mut command: Command, arguments: &[&str]) -> Command {
        for (name, _) in env::vars_os() {
            if REMOVED_VARIABLE_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.get_path()).env("ETH_RPC_URL", &self.rpc_url).args(arguments);
        command
    }

    /// Runs `belay {arguments}` until it exits.
    pub async fn run_command(&self, arguments: &[&str]) -> ProcessOutput {
        self.spawn_command(arguments).wait_for_exit().await
    }

    /// Runs `belay {arguments} --json --yes`, asserts that it succeeds, and returns its output.
    pub async fn run_json_command(&self, arguments: &[&str]) -> Value {
        self.run_command(&[arguments, &["--json", "--yes"]].concat()).await.assert_success().parse_json()
    }

    /// Starts `belay {arguments}` in the background.
    pub fn spawn_command(&self, arguments: &[&str]) -> ChildProcess {
        ChildProcess::spawn(self.build_command(arguments))
    }

    /// Starts `belay run`, and waits until the agent has reconciled with the chain.
    pub async fn start_agent(&self) -> ChildProcess {
        let mut agent = self.spawn_command(&["run"]);
        agent.wait_for_line("the agent is running").await;
        agent
    }

    /// Proposes a purchase of WETH of `size`, such as `100 USDC`, and asserts that it commits.
    pub async fn buy_weth(&self, size: &str) {
        assert_eq!(self.run_json_command(&["propose", "buy", "WETH", "--size", size]).await["outcome"], "committed");
    }

    /// Proposes a purchase of WETH of `size`, asserts that it is held, escalated or rejected, and returns the decision.
    pub async fn propose_unexecuted_buy(&self, size: &str) -> Value {
        let arguments = ["propose", "buy", "WETH", "--size", size, "--json"];
        self.run_command(&arguments).await.assert_failure(3, &[]).parse_json()
    }

    /// Returns the state that `belay status` reports.
    pub async fn read_state(&self) -> String {
        self.run_json_command(&["status"]).await["state"].as_str().unwrap().to_owned()
    }

    /// Waits until `belay status` reports `state`.
    pub async fn wait_for_state(&self, state: &str) {
        let is_reached = async || self.read_state().await == state;
        wait_until(&format!("the state `{state}`"), is_reached).await;
    }

    /// Asserts that `belay verify` accepts the journal.
    pub async fn assert_journal_verifies(&self) {
        assert_eq!(self.run_json_command(&["verify"]).await["ok"], true);
    }
}
