//! Research sources that the mandate lists. Their content is model input only and never becomes a verified fact.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use belay_core::{
    Timestamp,
    facts::{Freshness, ResearchResult, ResearchTrustLevel},
    mandate::{ResearchConfig, ResearchKind},
};
use eyre::{Result, WrapErr, ensure, eyre};
use reqwest::{
    Url,
    redirect::{Action, Attempt, Policy},
};
use rust_decimal::Decimal;
use serde_json::Value;
use tokio::{fs::File, io::AsyncReadExt, time::timeout};

use crate::text::truncate_text;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 3;
const MAX_SOURCE_MEBIBYTES: usize = 2;
const MAX_SOURCE_BYTES: usize = MAX_SOURCE_MEBIBYTES * 1024 * 1024;
const MAX_RESULT_CHARS: usize = 2000;
const MAX_ERROR_CHARS: usize = 200;
const MAX_FEED_ENTRIES: usize = 8;
const HEADLINE_SEPARATOR: &str = " | ";
const MAX_HEADLINE_CHARS: usize = MAX_RESULT_CHARS / MAX_FEED_ENTRIES - HEADLINE_SEPARATOR.len();

/// The location of a research source. It does not implement `Debug`, because a URL can contain an API key.
#[derive(Clone, PartialEq, Eq)]
pub enum SourceLocation {
    /// An HTTP or HTTPS resource.
    Url(Url),
    /// A local file.
    Path(PathBuf),
}

/// A research source and the result of its most recent read.
pub struct ResearchSource {
    config: ResearchConfig,
    location: SourceLocation,
    client: reqwest::Client,
    latest_result: ResearchResult,
}

/// The value extracted from a source, with its trust level.
struct SourceContent {
    trust: ResearchTrustLevel,
    value: String,
}

impl SourceContent {
    fn from_tainted_text(text: &str) -> Self {
        Self { trust: ResearchTrustLevel::Tainted, value: truncate_text(text, MAX_RESULT_CHARS) }
    }
}

impl ResearchSource {
    /// Creates a source without reading it. Fails if the HTTP client cannot be initialised.
    pub fn new(config: ResearchConfig, location: SourceLocation) -> Result<Self> {
        let client = reqwest::Client::builder().redirect(Policy::custom(check_redirect)).user_agent("belay").build()?;
        let latest_result = ResearchResult {
            source: config.name.clone(),
            trust: ResearchTrustLevel::Tainted,
            value: None,
            observed_at: Timestamp::EPOCH,
            refresh_interval: config.refresh_interval,
            freshness: Freshness::Missing,
        };
        Ok(Self { config, location, client, latest_result })
    }

    /// Returns the latest result, first reading the source if its last read failed or its refresh interval has elapsed.
    ///
    /// After a failed read, the result keeps its previous value and is marked stale.
    pub async fn refresh_result(&mut self, now: Timestamp) -> ResearchResult {
        if self.is_refresh_due(now) {
            match self.read_content().await {
                Ok(content) => self.record_content(content, now),
                Err(error) => self.record_failure(&error),
            }
        }
        self.latest_result.clone()
    }

    fn is_refresh_due(&self, now: Timestamp) -> bool {
        self.latest_result.freshness != Freshness::Live
            || now >= self.latest_result.observed_at + self.config.refresh_interval
    }

    fn record_content(&mut self, content: SourceContent, now: Timestamp) {
        self.latest_result.trust = content.trust;
        self.latest_result.value = Some(content.value);
        self.latest_result.observed_at = now;
        self.latest_result.freshness = Freshness::Live;
    }

    fn record_failure(&mut self, error: &eyre::Report) {
        let cause = truncate_text(&format!("{error:#}"), MAX_ERROR_CHARS);
        tracing::warn!("cannot read research source `{}`: {cause}", self.config.name);
        let has_value = self.latest_result.value.is_some();
        self.latest_result.freshness = if has_value { Freshness::Stale } else { Freshness::Missing };
    }

    async fn read_content(&self) -> Result<SourceContent> {
        let bytes = timeout(FETCH_TIMEOUT, self.fetch_bytes())
            .await
            .wrap_err_with(|| format!("timed out after {} s", FETCH_TIMEOUT.as_secs()))??;
        match self.config.kind {
            ResearchKind::Notes => Ok(SourceContent::from_tainted_text(&decode_text(&bytes))),
            ResearchKind::Feed => parse_feed(&bytes),
            ResearchKind::Json => parse_json(&decode_text(&bytes), self.config.pointer.as_deref().unwrap_or_default()),
        }
    }

    async fn fetch_bytes(&self) -> Result<Vec<u8>> {
        let bytes = match &self.location {
            SourceLocation::Path(path) => read_file_prefix(path).await?,
            // The URL can contain an API key, so the error must not include it.
            SourceLocation::Url(url) => self.download_prefix(url).await.map_err(reqwest::Error::without_url)?,
        };
        ensure!(bytes.len() <= MAX_SOURCE_BYTES, "content exceeds {MAX_SOURCE_MEBIBYTES} MiB");
        Ok(bytes)
    }

    /// Downloads `url`, stopping after the first chunk that exceeds [`MAX_SOURCE_BYTES`].
    async fn download_prefix(&self, url: &Url) -> reqwest::Result<Vec<u8>> {
        let mut response = self.client.get(url.clone()).send().await?.error_for_status()?;
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_SOURCE_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

/// Reads `path`, stopping one byte past [`MAX_SOURCE_BYTES`].
async fn read_file_prefix(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).await?.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

/// Follows same-site redirects only, so that a source cannot direct requests to a host on the owner's network.
fn check_redirect(attempt: Attempt<'_>) -> Action {
    if let [original_url, redirect_urls @ ..] = attempt.previous()
        && redirect_urls.len() < MAX_REDIRECTS
        && is_same_site(original_url, attempt.url())
    {
        return attempt.follow();
    }
    attempt.error(format!("redirected to another site, or more than {MAX_REDIRECTS} times; configure the final URL"))
}

/// Returns whether `target` has the origin of `original`, or is the same host on the default HTTPS port.
fn is_same_site(original: &Url, target: &Url) -> bool {
    let is_https_upgrade = original.host() == target.host() && target.scheme() == "https" && target.port().is_none();
    original.origin() == target.origin() || is_https_upgrade
}

/// Decodes `bytes` as UTF-8, unless a byte order mark selects UTF-16.
fn decode_text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    text
}

fn parse_feed(bytes: &[u8]) -> Result<SourceContent> {
    let feed = feed_rs::parser::parse(bytes)?;
    let headlines: Vec<_> = feed.entries.into_iter().take(MAX_FEED_ENTRIES).map(format_headline).collect();
    Ok(SourceContent::from_tainted_text(&headlines.join(HEADLINE_SEPARATOR)))
}

fn format_headline(entry: feed_rs::model::Entry) -> String {
    let mut parts = Vec::new();
    parts.extend(entry.published.or(entry.updated).map(|time| time.date_naive().to_string()));
    parts.extend(entry.title.map(|title| title.content));
    parts.extend(entry.summary.map(|summary| summary.content));
    truncate_text(&parts.join(": "), MAX_HEADLINE_CHARS)
}

/// Extracts the value at the JSON pointer `pointer`. A number is `Discovered`; anything else is `Tainted`.
fn parse_json(json: &str, pointer: &str) -> Result<SourceContent> {
    let document: Value = serde_json::from_str(json)?;
    let text = match document.pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
        None => return Err(eyre!("the JSON document has no value at pointer `{pointer}`")),
    };
    Ok(match Decimal::from_str_exact(&text) {
        Ok(number) => SourceContent { trust: ResearchTrustLevel::Discovered, value: number.to_string() },
        Err(_) => SourceContent::from_tainted_text(&text),
    })
}
