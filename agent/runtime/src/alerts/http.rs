//! HTTP requests to webhooks and monitors. Their URLs contain secrets, so no error includes one.

use eyre::{Result, ensure};
use reqwest::{Client, RequestBuilder};
use url::Url;

pub(super) fn build_http_client(url: &Url) -> Result<Client> {
    Ok(belay_chain::configure_http_client(url).user_agent("belay").build()?)
}

/// Sends `request`, and fails unless the response has a 2xx status.
pub(super) async fn send_request(request: RequestBuilder) -> Result<()> {
    let status = request.send().await.map_err(reqwest::Error::without_url)?.status();
    ensure!(status.is_success(), "the server returned HTTP {status}");
    Ok(())
}
