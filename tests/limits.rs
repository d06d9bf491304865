//! Input above its documented size limit is rejected by a process that has too little memory to hold that input.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::{fs::symlink, net::UnixStream},
    path::Path,
    process::{Command, Stdio},
};

use crate::support::*;

const MEMORY_LIMIT_KIB: usize = 128 << 10;
const INFINITE_FILE: &str = "/dev/zero";
const INVALID_INPUT_EXIT_CODE: i32 = 2;

fn build_memory_limited_command(strategy: &TestStrategy, arguments: &[&str]) -> Command {
    let mut command = strategy.build_command_with_setup(&format!("ulimit -d {MEMORY_LIMIT_KIB}"), arguments);
    // The stack of each worker thread counts against the limit.
    command.env("TOKIO_WORKER_THREADS", "2");
    command
}

/// Asserts that `belay {arguments}` rejects its input with a message that contains `expected_limit`.
async fn assert_rejected(strategy: &TestStrategy, arguments: &[&str], expected_limit: &str) {
    let output = ChildProcess::spawn(build_memory_limited_command(strategy, arguments)).wait_for_exit().await;
    output.assert_failure(INVALID_INPUT_EXIT_CODE, &[expected_limit]);
}

/// Writes one unterminated line of twice the memory limit. Fails when the reader closes its end.
fn write_oversized_line(mut writer: impl Write) -> io::Result<()> {
    const CHUNK_KIB: usize = 64;
    for _ in 0..2 * MEMORY_LIMIT_KIB / CHUNK_KIB {
        writer.write_all(&[b'['; CHUNK_KIB << 10])?;
    }
    Ok(())
}

/// Writes `content` to `path`, and pads the file with zeros to `byte_count` without using disk space.
fn write_sparse_file(path: &Path, content: &str, byte_count: u64) {
    let mut file = File::create(path).unwrap();
    file.write_all(content.as_bytes()).unwrap();
    file.set_len(byte_count).unwrap();
}

#[tokio::test]
async fn rejects_oversized_instruction_and_configuration_files() {
    let strategy = TestStrategy::new_offline();
    assert_rejected(&strategy, &["init", &"trade $10 ".repeat(101)], "1000 bytes").await;
    assert_rejected(&strategy, &["init", "trade $10", "--network", INFINITE_FILE], "256 KiB").await;

    strategy.run_json_command(&["init", "trade $10"]).await;
    fs::write(strategy.get_path().join(".env"), "").unwrap();
    for (file_name, command) in [("mandate.toml", "replay"), ("settings.toml", "deploy"), (".env", "deploy")] {
        let path = strategy.get_path().join(file_name);
        let original_content = fs::read(&path).unwrap();
        write_sparse_file(&path, "", 4 << 30);
        assert_rejected(&strategy, &[command], "256 KiB").await;
        fs::write(&path, original_content).unwrap();
    }

    let many_comments = "# a comment\n".repeat(6_000);
    let many_keys: String = (0..600).map(|index| format!("key{index} = 1\n")).collect();
    let nested_arrays = format!("a = {}", "[".repeat(60_000));
    for (mandate_text, expected_limit) in [(many_comments, "64 KiB"), (many_keys, "512"), (nested_arrays, "line 1")] {
        fs::write(strategy.get_path().join("mandate.toml"), mandate_text).unwrap();
        assert_rejected(&strategy, &["replay"], expected_limit).await;
    }
}

#[tokio::test]
async fn rejects_oversized_price_files_and_exports() {
    let strategy = TestStrategy::new_offline();
    let path = strategy.get_path().join("input");
    let replay_arguments = ["replay", "--instruction", "trade $10", "--prices", "input"];
    write_sparse_file(&path, "", 3 << 30);
    assert_rejected(&strategy, &replay_arguments, "2 GiB").await;
    assert_rejected(&strategy, &["verify", "--offline", "--file", "input"], "16777216 bytes").await;

    let valid_rows = "time,close\n1715558400,2000\n1715562000,2001\n";
    let unterminated_field = format!("{valid_rows}\"");
    for (prefix, repeated_text, expected_limit) in [
        (unterminated_field.as_str(), "x", "1 MiB"),
        (valid_rows, ",", "1 MiB"),
        ("[[", "1,", "1 MiB"),
        ("[", "[", "recursion limit"),
    ] {
        write_sparse_file(&path, &format!("{prefix}{}", repeated_text.repeat(2 << 20)), 1 << 30);
        assert_rejected(&strategy, &replay_arguments, expected_limit).await;
    }
}

#[tokio::test]
async fn rejects_oversized_mcp_request_signer_request_and_password_file() {
    let devnet = start_devnet().await;
    let strategy = TestStrategy::from_devnet(&devnet);
    strategy.run_json_command(&["init", DEFAULT_INSTRUCTION, "--planner", "manual"]).await;
    strategy.replace_in_file("mandate.toml", "mcp_identities = []", r#"mcp_identities = ["client"]"#);
    strategy.deploy_and_authorise().await;

    let mut mcp_command = build_memory_limited_command(&strategy, &["mcp", "--identity", "client"]);
    let mut mcp_server =
        mcp_command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // The server discards the line as it reads it, and then fails because its input ends before the handshake.
    write_oversized_line(mcp_server.stdin.take().unwrap()).expect("the MCP server exited while reading the line");
    let output = mcp_server.wait_with_output().unwrap();
    // A failed allocation would abort the process, which leaves no exit code.
    assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stderr));

    let mut signer = ChildProcess::spawn(build_memory_limited_command(&strategy, &["signer"]));
    signer.wait_for_line("signer ready").await;
    let connection = UnixStream::connect(strategy.get_path().join("keys/signer.sock")).unwrap();
    assert!(write_oversized_line(connection).is_err(), "the signer read the whole line");
    strategy.buy_weth("100 USDC").await;
    assert_eq!(devnet.read_account_state(strategy.read_account_address()).await.trade_nonce, 1);
    signer.stop_with_signal(Signal::TERM).await.assert_success();

    symlink(INFINITE_FILE, strategy.get_path().join("password")).unwrap();
    assert_rejected(&strategy, &["signer", "--password-file", "password"], "4096 bytes").await;
}
