//! URLs and credentials. They are not part of the mandate, so changing them needs no grant.
//!
//! Precedence, highest first: a flag, the environment, `.env`, `settings.toml`, the network's preset.

mod stored;

use std::{collections::BTreeMap, fmt, path::PathBuf};

use belay_core::{InvalidInputError, invalid_input, mandate::ModelProvider, text::get_line_number};
use belay_planner::{EndpointResolver, model::LlmEndpoint, research::SourceLocation};
use eyre::Result;
use serde::de::IgnoredAny;
use url::Url;
use zeroize::Zeroizing;

use crate::{directory::StrategyDirectory, files::read_text};

const SETTINGS_VERSION: u32 = 1;
/// The most text of `.env` that one variable may depend on.
const MAX_DOTENV_BYTES: usize = 8 * 1024;

/// A strategy's resolved settings. Paths are already joined to the strategy directory.
#[derive(Clone, Default)]
pub struct Settings {
    version: Option<u32>,
    rpc_urls: Vec<Url>,
    /// Bundlers, tried in order. With none, the relay key submits.
    pub bundler_urls: Vec<Url>,
    /// The file that holds the password of the signer's keys, never of the owner's.
    pub password_file: Option<PathBuf>,
    planner: ModelSettings,
    reviewer: ModelSettings,
    research: BTreeMap<String, String>,
    /// Where alerts and heartbeats are sent.
    pub alerts: AlertSettings,
    directory: PathBuf,
}

#[derive(Clone, Default)]
struct ModelSettings {
    url: Option<Url>,
    api_key_variable: Option<String>,
}

/// The `[alerts]` section.
#[derive(Clone, Default)]
pub struct AlertSettings {
    /// Receives a POST for each alert.
    pub webhook_url: Option<Url>,
    /// The body of that POST: JSON in which `{message}` is replaced by the alert's text.
    pub webhook_body: Option<String>,
    /// Receives a GET periodically while the agent is healthy.
    pub heartbeat_url: Option<Url>,
}

/// Prints no field, because any part of a URL can contain an API key.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").finish_non_exhaustive()
    }
}

impl Settings {
    /// Reads `settings.toml`, then applies the environment, `.env` and `rpc_url_flag`. No file has to exist.
    pub fn load(directory: &StrategyDirectory, rpc_url_flag: Option<&str>) -> Result<Self> {
        let path = directory.get_settings_path();
        let mut settings = match read_text(&path)? {
            Some(text) => Self::parse(&text).map_err(|error| invalid_input!("{}: {error}", path.display()))?,
            None => Self::default(),
        };
        settings.directory = directory.path().into();

        if let Some(flag) = rpc_url_flag {
            settings.rpc_urls = parse_url_list("--rpc-url", flag)?;
        } else if let Some(list) = read_variable(directory, "ETH_RPC_URL")? {
            settings.rpc_urls = parse_url_list("ETH_RPC_URL", &list)?;
        }
        if let Some(list) = read_variable(directory, "BELAY_BUNDLER_URL")? {
            settings.bundler_urls = parse_url_list("BELAY_BUNDLER_URL", &list)?;
        }
        let Self { alerts, password_file, .. } = &mut settings;
        for (name, url) in
            [("BELAY_WEBHOOK_URL", &mut alerts.webhook_url), ("BELAY_HEARTBEAT_URL", &mut alerts.heartbeat_url)]
        {
            *url = read_variable(directory, name)?.map(|text| parse_http_url(name, &text)).transpose()?.or(url.take());
        }
        let password_path = read_variable(directory, "BELAY_PASSWORD_FILE")?.map(|text| PathBuf::from(text.as_str()));
        *password_file = password_path.or(password_file.take()).map(|path| directory.path().join(path));
        Ok(settings)
    }

    /// Returns settings with the node `rpc_url` and nothing else, ignoring the environment and every file.
    pub fn from_rpc_url(directory: &StrategyDirectory, rpc_url: &str) -> Result<Self> {
        Ok(Self {
            rpc_urls: parse_url_list("the node", rpc_url)?,
            directory: directory.path().into(),
            ..Self::default()
        })
    }

    fn parse(text: &str) -> Result<Self, InvalidInputError> {
        if belay_mandate::parse_toml(text)?.is_empty() {
            return Ok(Self::default());
        }
        let settings: Self = toml::from_str(text).map_err(|error| {
            let line = get_line_number(text, error.span().unwrap_or_default().start);
            // The message quotes the value, which may contain an API key.
            let unquoted: Vec<_> = error.message().split('"').step_by(2).collect();
            invalid_input!("line {line}: {}", unquoted.join("(value hidden)"))
        })?;
        if settings.version != Some(SETTINGS_VERSION) {
            return Err(invalid_input!("this Belay reads settings that start with `version = {SETTINGS_VERSION}`"));
        }
        let Self { rpc_urls, bundler_urls, planner, reviewer, alerts, .. } = &settings;
        let is_template =
            |body: &String| body.contains("{message}") && serde_json::from_str::<IgnoredAny>(body).is_ok();
        if !alerts.webhook_body.iter().all(is_template) {
            return Err(InvalidInputError(
                r#"`alerts.webhook_body` must be JSON, such as '{"text": "{message}"}'"#.into(),
            ));
        }
        for (key, urls) in [
            ("rpc_urls", rpc_urls.as_slice()),
            ("bundler_urls", bundler_urls),
            ("planner.url", planner.url.as_slice()),
            ("reviewer.url", reviewer.url.as_slice()),
            ("alerts.webhook_url", alerts.webhook_url.as_slice()),
            ("alerts.heartbeat_url", alerts.heartbeat_url.as_slice()),
        ] {
            urls.iter().try_for_each(|url| parse_http_url(key, url.as_str()).map(drop))?;
        }
        Ok(settings)
    }

    /// Returns the nodes to try for `chain_id`, in order. The list is never empty.
    pub fn resolve_rpc_urls(&self, chain_id: u64) -> Result<Vec<Url>> {
        if !self.rpc_urls.is_empty() {
            return Ok(self.rpc_urls.clone());
        }
        let preset = belay_mandate::get_public_rpc_url(chain_id).ok_or_else(|| {
            invalid_input!(
                "no node is set for chain {chain_id}: give --rpc-url, ETH_RPC_URL or `rpc_urls` in settings.toml"
            )
        })?;
        Ok(vec![preset.parse()?])
    }

    fn resolve_endpoint(&self, role: &str, model: &ModelSettings, provider: ModelProvider) -> Result<LlmEndpoint> {
        let url = model.url.clone();
        let name = match (&model.api_key_variable, &url, provider) {
            (Some(name), ..) => name,
            // A custom URL receives an API key only if `api_key_variable` names one.
            (None, Some(_), _) => return Ok(LlmEndpoint { url, api_key: None }),
            (None, None, ModelProvider::OpenAi) => "OPENAI_API_KEY",
            (None, None, ModelProvider::Anthropic) => "ANTHROPIC_API_KEY",
        };
        if !name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_') {
            let remedy = "must be a variable's name in capitals, and the key itself belongs in .env";
            return Err(invalid_input!("`{role}.api_key_variable` in settings.toml {remedy}").into());
        }
        if name.contains("PRIVATE_KEY") || name.contains("MNEMONIC") {
            return Err(invalid_input!(
                "`{role}.api_key_variable` names {name}: a wallet key is never sent to a model provider"
            )
            .into());
        }
        let api_key = read_variable(&StrategyDirectory::new(&self.directory), name)?.ok_or_else(|| {
            invalid_input!(
                "the {role} has no API key: set {name} in .env, or only `{role}.url` in settings.toml if it needs none"
            )
        })?;
        Ok(LlmEndpoint { url, api_key: Some(api_key) })
    }
}

impl EndpointResolver for Settings {
    fn resolve_planner_endpoint(&self, provider: ModelProvider) -> Result<LlmEndpoint> {
        self.resolve_endpoint("planner", &self.planner, provider)
    }

    fn resolve_reviewer_endpoint(&self, provider: ModelProvider) -> Result<LlmEndpoint> {
        self.resolve_endpoint("reviewer", &self.reviewer, provider)
    }

    fn resolve_research_location(&self, name: &str) -> Result<SourceLocation> {
        let location = self.research.get(name).ok_or_else(|| {
            invalid_input!("the research source `{name}` has no URL or path: add it under [research] in settings.toml")
        })?;
        Ok(if location.contains("://") {
            SourceLocation::Url(parse_http_url(&format!("research.{name}"), location)?)
        } else {
            SourceLocation::Path(self.directory.join(location))
        })
    }
}

fn parse_url_list(origin: &str, list: &str) -> Result<Vec<Url>, InvalidInputError> {
    list.split(',').map(|text| parse_http_url(origin, text)).collect()
}

fn parse_http_url(origin: &str, text: &str) -> Result<Url, InvalidInputError> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| invalid_input!("{origin} must be a URL that starts with http:// or https://"))
}

/// Reads the variable `name` from the environment, or else from the directory's `.env`. An empty value counts as unset.
pub fn read_variable(directory: &StrategyDirectory, name: &str) -> Result<Option<Zeroizing<String>>> {
    if let Some(value) = std::env::var(name).ok().filter(|value| !value.is_empty()) {
        return Ok(Some(value.into()));
    }
    let path = directory.get_env_path();
    let text = Zeroizing::new(read_text(&path)?.unwrap_or_default());
    Ok(parse_dotenv_variable(&text, name).map_err(|error| invalid_input!("{}: {error}", path.display()))?)
}

/// Parses only the lines of `text` that `name` depends on. dotenvy copies each value that it parses and zeroes none, so
/// this keeps an owner key that the same file holds for forge out of the agent's memory.
fn parse_dotenv_variable(text: &str, name: &str) -> Result<Option<Zeroizing<String>>, InvalidInputError> {
    let mut relevant_lines = String::new();
    for line in text.rsplit(['\n', '\r']).map(str::trim) {
        let assignment = line.strip_prefix("export").map_or(line, str::trim_start);
        let variable = assignment.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        let is_used = || {
            !variable.is_empty()
                && relevant_lines.split('$').skip(1).any(|rest| rest.trim_start_matches('{').starts_with(variable))
        };
        if variable.eq_ignore_ascii_case(name) || is_used() {
            relevant_lines = format!("{line}\n{relevant_lines}");
        }
        if relevant_lines.len() > MAX_DOTENV_BYTES {
            return Err(invalid_input!(
                "the lines that set {name} are over the limit of {} KiB",
                MAX_DOTENV_BYTES / 1024
            ));
        }
    }
    let mut found = None;
    for entry in dotenvy::from_read_iter(relevant_lines.as_bytes()) {
        let (variable, value) =
            entry.map_err(|_| invalid_input!("cannot read {name}: write it as {name}=\"value\""))?;
        if variable.eq_ignore_ascii_case(name) && !value.is_empty() {
            let value = Zeroizing::new(value);
            // Tools disagree on whether the first or the last assignment applies.
            if found.replace(value.clone()).is_some_and(|earlier| earlier != value) {
                return Err(invalid_input!("{name} is set twice: keep one line"));
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::directory::SETTINGS_TEMPLATE;

    fn load_settings(file: &str, env: &str, flag: Option<&str>) -> (Result<Settings>, tempfile::TempDir) {
        let temp_directory = tempfile::tempdir().unwrap();
        let directory = StrategyDirectory::new(temp_directory.path());
        std::fs::write(directory.get_settings_path(), format!("version = 1\n{file}")).unwrap();
        std::fs::write(directory.get_env_path(), env).unwrap();
        (Settings::load(&directory, flag), temp_directory)
    }

    #[test]
    fn parses_template_with_every_line_uncommented() {
        let uncommented = |line| str::strip_prefix(line, "# ").filter(|rest| rest.contains(" = ")).unwrap_or(line);
        let settings =
            Settings::parse(&SETTINGS_TEMPLATE.lines().map(uncommented).collect::<Vec<_>>().join("\n")).unwrap();
        assert!(matches!(settings.resolve_research_location("news"), Ok(SourceLocation::Url(_))));
        assert!(!format!("{settings:?}").contains("KEY"));
    }

    #[test]
    fn prefers_flag_then_file_then_preset() {
        let resolve_first_url = |file, env, flag| {
            load_settings(file, env, flag).0.unwrap().resolve_rpc_urls(84_532).unwrap()[0].to_string()
        };
        let file = "rpc_urls = 'http://file'";
        let env = "ETH_RPC_URL=http://dotenv,http://second";
        assert_eq!(resolve_first_url(file, env, Some("http://flag")), "http://flag/");
        // A developer who uses Foundry may have the variable set, and then it must win.
        let exported = std::env::var("ETH_RPC_URL").ok().and_then(|list| parse_url_list("", &list).ok());
        for (file, env, expected) in
            [(file, env, "http://dotenv/"), (file, "", "http://file/"), ("", "", "https://sepolia.base.org/")]
        {
            assert_eq!(resolve_first_url(file, env, None), exported.as_ref().map_or(expected, |urls| urls[0].as_str()));
        }
    }

    #[test]
    fn omits_values_from_error_messages() {
        for (file, env, cause) in [
            ("rpc_urls = 'node.example/SECRET'", "", "line 2"),
            ("rpc_urls = 'wss://node.example/SECRET'", "", "http://"),
            ("rpc_urls = https://node.example/SECRET", "", "line 2"),
            ("alerts.webhook_body = 'SECRET'", "", "must be JSON"),
            ("planner = 'SECRET'", "", "line 2"),
            ("rpc = 'https://node.example/SECRET'", "", "rpc_urls"),
            ("", "BELAY_BUNDLER_URL='https://a/SECRET", "BELAY_BUNDLER_URL"),
        ] {
            let error = format!("{:#}", load_settings(file, env, None).0.unwrap_err());
            assert!(error.contains(cause) && !error.contains("SECRET"), "{error}");
        }
    }

    #[test]
    fn sends_api_key_to_custom_url_only_when_named() {
        let file = "planner.url = 'http://a'\nreviewer = { url = 'http://b', api_key_variable = 'SECOND_OPINION' }";
        let (settings, _temp_directory) = load_settings(file, "OPENAI_API_KEY=first\nSECOND_OPINION=second", None);
        let settings = settings.unwrap();
        assert!(settings.resolve_planner_endpoint(ModelProvider::OpenAi).unwrap().api_key.is_none());
        assert_eq!(*settings.resolve_reviewer_endpoint(ModelProvider::OpenAi).unwrap().api_key.unwrap(), "second");
        let (misconfigured, _temp_directory) =
            load_settings("planner.api_key_variable = 'PRIVATE_KEY'", "PRIVATE_KEY=0x01", None);
        assert!(misconfigured.unwrap().resolve_planner_endpoint(ModelProvider::OpenAi).is_err());
    }

    #[test]
    fn parses_only_dotenv_lines_that_variable_needs() {
        let env = "PRIVATE_KEY='unclosed\r\nID=7\r\n# URL=old\r\nexport URL = \"http://a/${ID}\" # mine\r\nURLS=b";
        assert_eq!(*parse_dotenv_variable(env, "URL").unwrap().unwrap(), "http://a/7");
        assert_eq!(parse_dotenv_variable("URL=", "URL"), Ok(None));
        assert!(parse_dotenv_variable("URL=a\nURL=b", "URL").unwrap_err().0.contains("twice"));
    }
}
