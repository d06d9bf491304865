//! Origin checks and authentication. Any web page can make a browser send requests to loopback, so a local peer is not
//! trusted.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use belay_core::invalid_input;
use belay_strategy::{directory::StrategyDirectory, settings::read_variable};
use eyre::Result;
use subtle::ConstantTimeEq;

const MIN_TOKEN_LENGTH: usize = 32;
const LOOPBACK_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const SECURITY_HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// Rejects requests for another host or from another origin, and adds the security headers to every response.
/// `allowed_hosts` are the host names accepted besides loopback's, such as a tunnel's.
pub(crate) async fn enforce_same_origin(
    State(allowed_hosts): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match find_origin_violation(request.headers(), &allowed_hosts) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().extend(SECURITY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Returns the reason to reject a request whose `Host` indicates DNS rebinding or whose `Origin` is another site.
fn find_origin_violation(headers: &HeaderMap, allowed_hosts: &[String]) -> Option<&'static str> {
    let get_header = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
    let host = get_header(header::HOST).unwrap_or_default();
    let is_allowed_host = |name: &str| allowed_hosts.iter().any(|allowed_host| allowed_host.eq_ignore_ascii_case(name));
    if !host.parse().is_ok_and(|host: Authority| LOOPBACK_HOSTS.contains(&host.host()) || is_allowed_host(host.host()))
    {
        return Some("the Host header is not one of this server's names: for a tunnel, see --allow-host");
    }
    // Some tunnels rewrite `Host` to the local address but keep `Origin`.
    let is_same_origin = |origin: &str| {
        origin
            .split_once("://")
            .is_some_and(|(scheme, name)| name == host || (scheme == "https" && is_allowed_host(name)))
    };
    (!get_header(header::ORIGIN).is_none_or(is_same_origin)).then_some("requests from another origin are refused")
}

/// Bearer tokens. The page sends them in a header, never in a cookie, so that another site cannot use them.
#[derive(Clone)]
pub struct AccessTokens {
    /// Allows every request.
    pub operator: String,
    /// Allows GET requests only.
    pub auditor: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessRole {
    Operator,
    Auditor,
}

impl AccessTokens {
    /// Reads each token from the environment or the directory's `.env`, or else generates one for this process.
    pub fn load_or_generate(directory: &StrategyDirectory) -> Result<Self> {
        let load_token = |name: &str| match read_variable(directory, name)? {
            None => Ok(format!("{:032x}", rand::random::<u128>())),
            Some(token) if token.len() >= MIN_TOKEN_LENGTH && token.chars().all(|c| c.is_ascii_alphanumeric()) => {
                eyre::Ok(token.to_string())
            }
            Some(_) => Err(invalid_input!(
                "{name} must be at least {MIN_TOKEN_LENGTH} letters and digits: `openssl rand -hex 16` makes one"
            )
            .into()),
        };
        let operator = load_token("BELAY_CONSOLE_TOKEN")?;
        let auditor = load_token("BELAY_AUDITOR_TOKEN")?;
        if operator == auditor {
            return Err(invalid_input!("BELAY_AUDITOR_TOKEN must differ from BELAY_CONSOLE_TOKEN").into());
        }
        Ok(Self { operator, auditor })
    }
}

/// Checks the bearer token in constant time, and stores the caller's [`AccessRole`] in the request.
pub(crate) async fn authenticate_request(
    State(tokens): State<Arc<AccessTokens>>,
    mut request: Request,
    next: Next,
) -> Response {
    let bearer_token =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let matches_token =
        |token: &str| bearer_token.is_some_and(|bearer_token| bearer_token.ct_eq(token.as_bytes()).into());
    let role = match (matches_token(&tokens.operator), matches_token(&tokens.auditor)) {
        (true, _) => AccessRole::Operator,
        (_, true) if request.method() == Method::GET => AccessRole::Auditor,
        (_, true) => return (StatusCode::FORBIDDEN, "this token can only read").into_response(),
        _ => return (StatusCode::UNAUTHORIZED, "open the link that `belay console` printed").into_response(),
    };
    request.extensions_mut().insert(role);
    next.run(request).await
}
