//! Who may use the HTTP interface, and from which pages.
//!
//! Loopback alone is no protection: any page that the operator opens can send requests there, and
//! one whose name resolves to it can read the answers too.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Admin;
use crate::error::{Error, Result};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const REJECTION_BYTES_MAX: usize = 64 << 10;

pub(crate) async fn guard(
    State(admin): State<Arc<Admin>>,
    ConnectInfo(remote): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let (path, is_loopback) = (request.uri().path(), admin.access.bind.is_loopback());
    let is_api = path.starts_with("/api/");
    let verdict = match path {
        _ if is_loopback => {
            check_host(request.headers()).and_then(|host| check_origin(request.headers(), host, is_api))
        }
        "/metrics" if admin.access.trusts(remote.ip()) => Ok(()),
        _ => Err(forbidden(
            "the broker listens beyond loopback and has no user accounts, so nobody may administer it",
        )),
    };
    let mut response = match verdict {
        Ok(()) if is_api => as_json(next.run(request).await).await,
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Nobody else can make `localhost` or an address mean this machine.
fn check_host(headers: &HeaderMap) -> Result<&str> {
    let host = text(headers, "host").unwrap_or_default();
    let is_ours = host.parse::<Authority>().is_ok_and(|authority| {
        authority.host().eq_ignore_ascii_case("localhost")
            || authority.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    });
    if is_ours { Ok(host) } else { Err(forbidden("the Host header must be localhost or an IP address")) }
}

/// A link from elsewhere may lead to the console, but not into the API.
fn check_origin(headers: &HeaderMap, host: &str, is_api: bool) -> Result<()> {
    let is_own = |origin: &HeaderValue| origin.as_bytes().strip_prefix(b"http://") == Some(host.as_bytes());
    let is_foreign =
        is_api && text(headers, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    if is_foreign || !headers.get_all(header::ORIGIN).iter().all(is_own) {
        return Err(forbidden("a page of another site may not use this API"));
    }
    Ok(())
}

/// The framework words its own refusals as plain text.
async fn as_json(response: Response) -> Response {
    let status = response.status();
    if status.is_success() || text(response.headers(), "content-type") == Some("application/json") {
        return response;
    }
    let body = axum::body::to_bytes(response.into_body(), REJECTION_BYTES_MAX).await.unwrap_or_default();
    Error(status, if body.is_empty() { status.to_string() } else { String::from_utf8_lossy(&body).into() })
        .into_response()
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn forbidden(reason: &str) -> Error {
    Error(StatusCode::FORBIDDEN, reason.into())
}
