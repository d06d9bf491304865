//! The signer as a separate process, and the secrets that it keeps out of the agent.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use alloy::primitives::Address;
use belay_core::{
    DecisionId, Timestamp,
    account::{Restriction, SessionAction, SessionCall, UserOperation},
    local,
};
use belay_signer::{AccountBinding, KeyDirectory, SignerClient, SignerError};

use crate::support::*;

/// Distinctive, so that a search of a process's memory cannot match it by chance.
const PASSWORD: &str = "test keystore password 8f3a61c2";
const PASSWORD_FILE_NAME: &str = "password";
const ACCOUNT: Address = Address::repeat_byte(0xac);
const BASE_SEPOLIA_CHAIN_ID: u64 = 84_532;

/// Creates a strategy whose keys are bound to a public network, and so need the password in its password file.
fn create_public_network_strategy() -> TestStrategy {
    let strategy = TestStrategy::new_offline();
    let binding = AccountBinding {
        chain_id: BASE_SEPOLIA_CHAIN_ID,
        entry_point: local::ENTRY_POINT_V09,
        account: ACCOUNT,
        owner: local::OWNER,
    };
    KeyDirectory::new(strategy.get_path()).write_binding(binding).unwrap();
    write_password_file(&strategy, PASSWORD);
    strategy
}

fn get_password_path(strategy: &TestStrategy) -> PathBuf {
    strategy.get_path().join(PASSWORD_FILE_NAME)
}

fn write_password_file(strategy: &TestStrategy, password: &str) {
    fs::write(get_password_path(strategy), format!("{password}\n")).unwrap();
}

/// Starts a signer as a child of the test process, as the agent does.
async fn spawn_child_signer(strategy: &TestStrategy) -> Result<SignerClient, SignerError> {
    let password_path = get_password_path(strategy);
    SignerClient::connect_or_spawn_program(strategy.get_path(), Path::new(BELAY_BINARY), Some(&password_path)).await
}

async fn start_standalone_signer(strategy: &TestStrategy) -> ChildProcess {
    let mut signer = strategy.spawn_command(&["signer", "--password-file", PASSWORD_FILE_NAME]);
    signer.wait_for_line("ready").await;
    signer
}

fn build_revoke_operation() -> UserOperation {
    let call = SessionCall { grant: 1, deadline: Timestamp(1), action: SessionAction::Restrict(Restriction::Revoke) };
    UserOperation { sender: ACCOUNT, call_data: call.encode(DecisionId::default()), ..UserOperation::default() }
}

/// Runs `cast wallet {subcommand}` on the keystore of `key`, and returns its output.
fn run_cast_wallet(subcommand: &str, strategy: &TestStrategy, key: Address) -> String {
    let mut paths = fs::read_dir(strategy.get_path().join("keys")).unwrap().map(|entry| entry.unwrap().path());
    let keystore_path = paths.find(|path| path.to_string_lossy().contains(&key.to_string())).unwrap();
    let output = Command::new(get_repository_root().join("node_modules/.bin/cast"))
        .args(["wallet", subcommand, "--keystore"])
        .arg(keystore_path)
        .arg("--password-file")
        .arg(get_password_path(strategy))
        .output()
        .unwrap();
    assert!(output.status.success(), "cast wallet {subcommand} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[tokio::test]
async fn reconnects_to_restarted_signer_and_writes_keystores_that_cast_opens() {
    let strategy = create_public_network_strategy();
    let signer = start_standalone_signer(&strategy).await;
    let client = SignerClient::connect(strategy.get_path()).await.unwrap();
    let session_key = client.create_session_key().await.unwrap();
    let sign_revocation = async || client.sign_operation(session_key, &build_revoke_operation(), None).await;
    let expected_signature = sign_revocation().await.unwrap();

    signer.stop_with_signal(Signal::KILL).await;
    assert!(sign_revocation().await.is_err());
    let signer = start_standalone_signer(&strategy).await;
    assert_eq!(sign_revocation().await.unwrap(), expected_signature);

    let socket_path = strategy.get_path().join("keys/signer.sock");
    assert!(socket_path.exists());
    signer.stop_with_signal(Signal::TERM).await.assert_success();
    assert!(!socket_path.exists());

    for key in [session_key, client.relay()] {
        assert_eq!(run_cast_wallet("address", &strategy, key), key.to_string());
    }
}

#[tokio::test]
async fn reports_wrong_or_missing_password_to_parent_process() {
    let strategy = create_public_network_strategy();
    spawn_child_signer(&strategy).await.unwrap();

    write_password_file(&strategy, "wrong password");
    let message = spawn_child_signer(&strategy).await.err().unwrap().to_string();
    assert!(message.contains("the password does not open"), "{message}");

    fs::remove_file(get_password_path(&strategy)).unwrap();
    let message = spawn_child_signer(&strategy).await.err().unwrap().to_string();
    assert!(message.contains("cannot read the password file"), "{message}");
}

/// These tests inspect, through `/proc`, the processes that they start.
#[cfg(target_os = "linux")]
mod isolation {
    use std::{io::ErrorKind, os::unix::fs::FileExt};

    use alloy::primitives::{B256, hex, keccak256};
    use memchr::memmem;

    use super::*;

    const PAGE_SIZE: usize = 4096;

    /// Data that must contain no secret.
    struct SearchTarget {
        name: &'static str,
        content: Vec<u8>,
        /// Public data that `content` must contain, which shows that it was read.
        positive_control: Vec<u8>,
    }

    /// Returns the ids of the child signers of `strategy`, whose command lines contain its absolute path.
    fn list_signer_pids(strategy: &TestStrategy) -> Vec<u32> {
        let arguments = format!("{}\0signer", strategy.get_path().display());
        procfs::list_pids().filter(|&pid| procfs::has_text_in_file(pid, "cmdline", &arguments)).collect()
    }

    /// Returns the writable memory of `pid`, without the pages that are all zeros.
    fn read_writable_memory(pid: u32) -> Vec<u8> {
        let memory_file = fs::File::open(format!("/proc/{pid}/mem")).unwrap();
        let parse_address = |digits| u64::from_str_radix(digits, 16).unwrap();
        let mappings = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
        let mut content = Vec::new();
        for mapping in mappings.lines() {
            let Some((range, _)) = mapping.split_once(" rw") else { continue };
            let (start, end) = range.split_once('-').unwrap();
            let mut page = [0; PAGE_SIZE];
            for address in (parse_address(start)..parse_address(end)).step_by(PAGE_SIZE) {
                // The running process may have unmapped the page since `maps` was read.
                if memory_file.read_exact_at(&mut page, address).is_ok() && page != [0; PAGE_SIZE] {
                    content.extend_from_slice(&page);
                }
            }
        }
        content
    }

    /// Returns each form in which `private_key` could be stored. k256 stores the least significant byte first.
    fn list_key_encodings(private_key: B256) -> [Vec<u8>; 3] {
        [private_key.to_vec(), private_key.into_iter().rev().collect(), hex::encode(private_key).into()]
    }

    #[tokio::test]
    async fn hardens_child_signer_restarts_it_and_stops_it_with_client() {
        let strategy = create_public_network_strategy();
        let client = spawn_child_signer(&strategy).await.unwrap();
        let session_key = client.create_session_key().await.unwrap();
        let [signer_pid] = list_signer_pids(&strategy)[..] else { panic!("expected exactly one signer process") };

        let limits = fs::read_to_string(format!("/proc/{signer_pid}/limits")).unwrap();
        let core_limit = limits.lines().find_map(|line| line.strip_prefix("Max core file size")).unwrap();
        assert_eq!(core_limit.split_whitespace().collect::<Vec<_>>(), ["0", "0", "bytes"]);
        // Only root may read the signer's environment, which is empty.
        match fs::read(format!("/proc/{signer_pid}/environ")) {
            Ok(environment) => assert!(rustix::process::geteuid().is_root() && environment.is_empty()),
            Err(error) => assert_eq!(error.kind(), ErrorKind::PermissionDenied),
        }

        procfs::send_kill_signal(signer_pid);
        wait_until("the killed signer to exit", async || list_signer_pids(&strategy).is_empty()).await;
        client.sign_operation(session_key, &build_revoke_operation(), None).await.unwrap();
        assert_eq!(list_signer_pids(&strategy).len(), 1);
        drop(client);
        wait_until("the signer to exit with its client", async || list_signer_pids(&strategy).is_empty()).await;
    }

    #[tokio::test]
    async fn keeps_keys_and_password_out_of_agent_memory_environment_logs_and_journal() {
        let devnet = start_devnet().await;
        let strategy = TestStrategy::from_devnet(&devnet);
        strategy.run_json_command(&["init", "trade my $1,000, but stop at $500"]).await;
        // A user of forge may keep a private key in `.env` or in the environment.
        let forge_key = keccak256("a private key for forge");
        write_password_file(&strategy, PASSWORD);
        let dotenv =
            format!("PRIVATE_KEY={forge_key}\nBELAY_PASSWORD_FILE={}\n", get_password_path(&strategy).display());
        fs::write(strategy.get_path().join(".env"), dotenv).unwrap();
        strategy.deploy_and_authorise().await;
        let mut command = strategy.build_command(&["run", "--log-level", "trace"]);
        command.env("DEPLOYER_PRIVATE_KEY", forge_key.to_string());
        let mut agent = ChildProcess::spawn(command);
        agent.wait_for_line("committed").await;

        let agent_pid = agent.get_pid();
        let session_key = devnet.read_grant(strategy.read_account_address()).await.unwrap().key;
        let read_file = |file_name| fs::read(strategy.get_path().join(file_name)).unwrap();
        let targets = [
            SearchTarget {
                name: "memory",
                content: read_writable_memory(agent_pid),
                positive_control: session_key.to_vec(),
            },
            SearchTarget {
                name: "environment",
                content: fs::read(format!("/proc/{agent_pid}/environ")).unwrap(),
                positive_control: "ETH_RPC_URL".into(),
            },
            SearchTarget {
                name: "logs",
                content: agent.read_output().stderr.into_bytes(),
                positive_control: "committed".into(),
            },
            SearchTarget {
                name: "journal",
                content: [read_file("journal.sqlite"), read_file("journal.sqlite-wal")].concat(),
                positive_control: hex::encode(session_key).into(),
            },
        ];

        let mut secrets = vec![PASSWORD.as_bytes().to_vec()];
        secrets.extend(list_key_encodings(forge_key));
        for key in [session_key, strategy.read_relay_address()] {
            secrets.extend(list_key_encodings(run_cast_wallet("private-key", &strategy, key).parse().unwrap()));
        }
        for SearchTarget { name, content, positive_control } in targets {
            assert!(memmem::find(&content, &positive_control).is_some(), "the agent's {name} lacks the control");
            for (index, secret) in secrets.iter().enumerate() {
                assert!(memmem::find(&content, secret).is_none(), "the agent's {name} contains secret {index}");
            }
        }

        let signer_pid = procfs::list_child_pids(agent_pid)[0];
        let is_signer_running = || procfs::has_text_in_file(signer_pid, "cmdline", "signer");
        assert!(is_signer_running());
        agent.stop_with_signal(Signal::KILL).await;
        wait_until("the signer to exit with the agent", async || !is_signer_running()).await;
    }
}
