//! Compatibility with the stored formats and JSON outputs of release 0.1.0.
//!
//! The fixtures in `tests/fixtures/v1` are immutable (see the README there): if one of these tests fails, change the
//! code. A renamed field keeps its stored key. No test compares prose, and outputs may gain fields.

mod chain;
mod corpus;
mod json;
mod mandates;
mod outputs;
mod shadow;
mod strategy;

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use crate::support::{TestStrategy, get_repository_root};

/// Returns the absolute path of the fixture `name`.
fn get_fixture_path(name: &str) -> PathBuf {
    get_repository_root().join("tests/fixtures/v1").join(name)
}

fn read_fixture(name: &str) -> String {
    read_text(&get_fixture_path(name))
}

fn read_json_fixture(name: &str) -> Value {
    read_json(&get_fixture_path(name))
}

/// Parses the JSON Lines fixture `name`, which must not be empty.
fn read_json_lines_fixture(name: &str) -> Vec<Value> {
    let values: Vec<_> = read_fixture(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!values.is_empty(), "fixture {name} is empty");
    values
}

fn read_text(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&read_text(path)).unwrap()
}

/// Copies the fixture `name` to `file_name` in the directory of `strategy`.
fn copy_fixture(name: &str, strategy: &TestStrategy, file_name: &str) {
    copy_recursively(&get_fixture_path(name), &strategy.get_path().join(file_name));
}

/// Fills the directory of `strategy` with a copy of the fixture directory `name`.
fn restore_directory(name: &str, strategy: TestStrategy) -> TestStrategy {
    copy_recursively(&get_fixture_path(name), strategy.get_path());
    strategy
}

/// Makes each copy private to its user: git does not store modes, and the signer refuses keys that others can read.
fn copy_recursively(source: &Path, destination: &Path) {
    if source.is_dir() {
        fs::create_dir_all(destination).unwrap();
        fs::set_permissions(destination, Permissions::from_mode(0o700)).unwrap();
        for entry in fs::read_dir(source).unwrap() {
            let name = entry.unwrap().file_name();
            copy_recursively(&source.join(&name), &destination.join(&name));
        }
    } else {
        fs::copy(source, destination).unwrap();
        fs::set_permissions(destination, Permissions::from_mode(0o600)).unwrap();
    }
}

/// Reads the checkpoint of the journal in `directory` with SQL, independently of the code under test.
fn read_checkpoint(directory: &Path) -> Value {
    let path = directory.join("journal.sqlite");
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let text: String = database.query_row("SELECT memory FROM checkpoint", [], |row| row.get(0)).unwrap();
    serde_json::from_str(&text).unwrap()
}
