//! What the clients of the model hub and of Wikidata share.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::HeaderMap;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// A service that asks for a longer pause than this is not waited for.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// A client that trusts the system's certificates, and so works behind a company's proxy. It hands back any status.
pub(crate) fn client(contact: Option<&str>) -> ConfigBuilder<AgentScope> {
    let contact = contact.map(|contact| format!(" ({contact})")).unwrap_or_default();
    Agent::config_builder()
        .user_agent(format!("mansf/{}{contact}", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(30)))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The pause that a reply asks for: in `Retry-After` as seconds or a date, or as the `t` of `RateLimit`.
pub(crate) fn pause_asked(headers: &HeaderMap) -> Option<Duration> {
    let reset = || header(headers, "ratelimit")?.split([';', ',']).find_map(|part| part.trim().strip_prefix("t="));
    let text = header(headers, "retry-after").or_else(reset)?;
    if let Ok(seconds) = text.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let until = DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(until.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}

/// The pause after an attempt, counted from 0, that failed without saying how long to wait.
pub(crate) fn backoff(attempt: u32) -> Duration {
    Duration::from_millis(250 << attempt)
}
