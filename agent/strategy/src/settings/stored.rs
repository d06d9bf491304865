//! The keys of `settings.toml`. Every key is optional, and an unknown key is an error, so a typo is never ignored.

use std::{collections::BTreeMap, path::PathBuf};

use belay_core::stored_struct;
use serde_with::{As, OneOrMany, Same};
use url::Url;

use super::{AlertSettings, ModelSettings, Settings};

stored_struct!(#[serde(deny_unknown_fields, expecting = "a table")] Settings {
    "version" => version: Option<u32>,
    #[serde(default, with = "As::<OneOrMany<Same>>")]
    "rpc_urls" => rpc_urls: Vec<Url>,
    #[serde(default, with = "As::<OneOrMany<Same>>")]
    "bundler_urls" => bundler_urls: Vec<Url>,
    "password_file" => password_file: Option<PathBuf>,
    #[serde(default)]
    "planner" => planner: ModelSettings,
    #[serde(default)]
    "reviewer" => reviewer: ModelSettings,
    #[serde(default)]
    "research" => research: BTreeMap<String, String>,
    #[serde(default)]
    "alerts" => alerts: AlertSettings,
    #[serde(skip)]
    "directory" => directory: PathBuf,
});

stored_struct!(#[serde(deny_unknown_fields, expecting = "a table")] ModelSettings {
    "url" => url: Option<Url>,
    "api_key_variable" => api_key_variable: Option<String>,
});

stored_struct!(#[serde(deny_unknown_fields, expecting = "a table")] AlertSettings {
    "webhook_url" => webhook_url: Option<Url>,
    "webhook_body" => webhook_body: Option<String>,
    "heartbeat_url" => heartbeat_url: Option<Url>,
});
