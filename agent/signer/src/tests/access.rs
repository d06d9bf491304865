//! The password, file permissions and connection limits.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
};

use super::fixtures::*;
use crate::{
    AccountBinding, KeyDirectory, SignerClient,
    keyring::Keyring,
    protocol::{MAX_MESSAGE_BYTES, MessageStream, SignerResponse},
    server::{ConnectionPolicy, MAX_CONNECTIONS},
    socket::{connect_socket, get_socket_path},
};

fn read_mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn requires_correct_non_empty_password_on_public_chain() {
    let strategy_directory = create_bound_directory(AccountBinding { chain_id: 84_532, ..BINDING });
    let unlock_keyring = |password: &str| {
        let password_file = strategy_directory.path().join("password");
        fs::write(&password_file, password).unwrap();
        Keyring::unlock(KeyDirectory::new(strategy_directory.path()), Some(&password_file))
    };
    assert_error_contains(unlock_keyring("\n"), "password is empty");
    assert_error_contains(unlock_keyring(&"x".repeat(5000)), "longer than");
    let relay = unlock_keyring("two words").unwrap().relay_key.address;
    assert_eq!(unlock_keyring("two words\r\n").unwrap().relay_key.address, relay);
    assert_error_contains(unlock_keyring("another"), "does not open");
}

#[tokio::test]
async fn creates_private_files_and_rejects_permissive_modes() {
    let (strategy_directory, client) = start_signer().await;
    client.create_session_key().await.unwrap();
    let directory = KeyDirectory::new(strategy_directory.path());
    let keystores = directory.list_keystores().unwrap();
    let relay_keystore_path = directory.get_keystore_path(keystores[0]);
    let socket_path = get_socket_path(&directory);

    assert_eq!(read_mode(&relay_keystore_path), 0o600);
    assert_eq!(read_mode(&directory.get_keystore_path(keystores[1])), 0o600);
    assert_eq!(read_mode(&socket_path), 0o600);
    assert_eq!(read_mode(&directory.to_path()), 0o700);

    set_mode(&socket_path, 0o666);
    assert_error_contains(SignerClient::connect(strategy_directory.path()).await, "world-accessible");
    set_mode(&relay_keystore_path, 0o644);
    assert_error_contains(Keyring::unlock(directory.clone(), None), "chmod 600");
    set_mode(&directory.to_path(), 0o770);
    assert_error_contains(Keyring::unlock(directory, None), "chmod go-w");
}

#[test]
fn authorises_only_owner_uid_and_allowed_uid() {
    let owner_only_policy = ConnectionPolicy { owner_uid: 1, allowed_uid: None };
    let shared_policy = ConnectionPolicy { owner_uid: 1, allowed_uid: Some(2) };
    assert!(owner_only_policy.authorise_connection(1, 0).is_ok());
    assert!(shared_policy.authorise_connection(2, 0).is_ok());
    assert_error_contains(shared_policy.authorise_connection(0, 0), "--allow-uid 0");
}

#[tokio::test]
async fn enforces_message_size_and_connection_limits() {
    let (strategy_directory, client) = start_signer().await;
    let socket = connect_socket(&KeyDirectory::new(strategy_directory.path())).await.unwrap().unwrap();
    let mut stream = MessageStream::new(socket);
    let _handshake = stream.receive_message().await.unwrap();
    stream.send_message(&[b' '; MAX_MESSAGE_BYTES]).await.unwrap();
    let response: SignerResponse<()> = serde_json::from_slice(&stream.receive_message().await.unwrap()).unwrap();
    assert_error_contains(response, "at most");
    assert!(stream.receive_message().await.is_err());

    let mut other_clients = Vec::new();
    for _ in 1..MAX_CONNECTIONS {
        other_clients.push(SignerClient::connect(strategy_directory.path()).await.unwrap());
    }
    assert_error_contains(SignerClient::connect(strategy_directory.path()).await, "16 connections");
    client.create_session_key().await.unwrap();
}
