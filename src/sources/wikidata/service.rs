//! A client of a SPARQL service. It waits when it is told to, and asks for less when a query fails.

use std::collections::HashMap;
use std::fmt::Display;
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body};

use crate::http::{LONGEST_PAUSE, backoff, client, header, pause_asked};
use crate::{Error, Result};

/// Stocks in one query at first. It must finish within the service's minute.
const BATCH: usize = 50;
/// How often one query is sent, if it cannot be made smaller.
const ATTEMPTS: u32 = 5;
/// What Wikidata's operators ask for where a refusal names no time.
const USUAL_PAUSE: Duration = Duration::from_secs(60);
/// Twice what the service allows a query.
const TIMEOUT: Duration = Duration::from_secs(120);
const MOST_REDIRECTS: usize = 5;
const REPLY_BYTES: u64 = 1 << 30;
const REASON_CHARACTERS: usize = 200;

pub struct Service<'a> {
    agent: Agent,
    endpoint: &'a str,
    note: &'a mut dyn FnMut(String),
}

#[derive(Deserialize)]
struct Reply {
    results: Results,
}

#[derive(Deserialize)]
struct Results {
    bindings: Vec<Solution>,
}

#[derive(Deserialize)]
pub struct Solution(HashMap<String, Term>);

#[derive(Deserialize)]
struct Term {
    value: String,
}

/// Why a query had no answer.
enum Failure {
    /// The service asks for this pause.
    Busy(String, Duration),
    /// It ran out of time or memory, or the connection broke.
    Broken(String),
    Refused(String),
}

impl Solution {
    /// Empty if the variable is not bound.
    pub fn get(&self, variable: &str) -> &str {
        self.0.get(variable).map_or("", |term| &term.value)
    }
}

impl<'a> Service<'a> {
    /// Wikimedia slows down and then blocks a client that gives no contact, so for its services one is required.
    pub fn new(endpoint: &'a str, contact: Option<&str>, note: &'a mut dyn FnMut(String)) -> Result<Self> {
        let contact = contact.map(str::trim).filter(|contact| !contact.is_empty());
        let address = endpoint.parse::<ureq::http::Uri>().unwrap_or_default();
        if contact.is_none() && address.host().is_some_and(|host| host.ends_with("wikidata.org")) {
            let cause = "Wikidata asks each client for an e-mail or web address at which its user can be reached";
            return Err(Error::Setting(format!("{cause}: give yours with `contact`, or in MANSF_CONTACT")));
        }
        let client =
            client(contact).accept("application/sparql-results+json").max_redirects(0).timeout_global(Some(TIMEOUT));
        Ok(Self { agent: client.build().new_agent(), endpoint, note })
    }

    pub fn note(&mut self, text: String) {
        (self.note)(text);
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::Network(format!("{}: {cause}; try again later, or pass a claims table with `claims`", self.endpoint))
    }

    /// Asks `query` about the stocks, a batch at a time, and gives `take` each batch with its solutions.
    pub fn select<T>(
        &mut self,
        mut stocks: &[T],
        query: impl Fn(&[T]) -> String,
        mut take: impl FnMut(&mut Self, &[T], Vec<Solution>) -> Result<()>,
    ) -> Result<()> {
        let (mut size, mut failed) = (BATCH, 0);
        while !stocks.is_empty() {
            let (batch, rest) = stocks.split_at(size.min(stocks.len()));
            let (cause, pause) = match self.ask(&query(batch)) {
                Ok(solutions) => {
                    take(self, batch, solutions)?;
                    (stocks, size, failed) = (rest, BATCH.min(size + size.div_ceil(4)), 0);
                    continue;
                }
                Err(Failure::Refused(cause)) => return Err(self.error(cause)),
                Err(Failure::Broken(cause)) if batch.len() > 1 => {
                    size = batch.len() / 2;
                    self.note(format!("{cause}; trying again with {size} stock(s) in a query"));
                    thread::sleep(backoff(0));
                    continue;
                }
                Err(Failure::Broken(cause)) => (cause, backoff(failed)),
                Err(Failure::Busy(cause, pause)) => {
                    (format!("{cause}, and asks for a pause of {} s", pause.as_secs()), pause)
                }
            };
            failed += 1;
            if failed == ATTEMPTS || pause > LONGEST_PAUSE {
                return Err(self.error(cause));
            }
            self.note(cause);
            thread::sleep(pause);
        }
        Ok(())
    }

    fn ask(&self, query: &str) -> std::result::Result<Vec<Solution>, Failure> {
        let mut response = self.post(query)?;
        let (status, pause) = (response.status(), pause_asked(response.headers()));
        let body = response.body_mut().with_config().limit(REPLY_BYTES).read_to_vec();
        let body = match body {
            Err(error) if status.is_success() => return Err(Failure::Broken(format!("the reply broke off ({error})"))),
            body => body.unwrap_or_default(),
        };
        let answered = || format!("the service answered {status}{}", reason(&body));
        match status.as_u16() {
            // A query that runs out of time ends a reply that began well with an exception.
            200..300 => serde_json::from_slice::<Reply>(&body)
                .map(|reply| reply.results.bindings)
                .map_err(|_| Failure::Broken(format!("the reply is not a whole SPARQL result{}", reason(&body)))),
            429 | 503 => Err(Failure::Busy(answered(), pause.unwrap_or(USUAL_PAUSE))),
            500..600 => Err(Failure::Broken(answered())),
            _ => Err(Failure::Refused(answered())),
        }
    }

    /// A client's usual way with a redirect is a GET without the form, which would lose the query.
    fn post(&self, query: &str) -> std::result::Result<Response<Body>, Failure> {
        let mut address = url::Url::parse(self.endpoint).map_err(|error| Failure::Refused(error.to_string()))?;
        let mut is_result = false;
        for _ in 0..=MOST_REDIRECTS {
            let sent = match is_result {
                true => self.agent.get(address.as_str()).call(),
                false => self.agent.post(address.as_str()).send_form([("query", query)]),
            };
            let response = sent.map_err(failure_to_send)?;
            let moved = header(response.headers(), "location").filter(|_| response.status().is_redirection());
            let Some(moved) = moved.and_then(|moved| address.join(moved).ok()) else { return Ok(response) };
            (address, is_result) = (moved, is_result || response.status() == StatusCode::SEE_OTHER);
        }
        Err(Failure::Refused("the service redirects too often".into()))
    }
}

/// A service that has hung up or is too slow may answer a smaller query. One that cannot be reached will not.
fn failure_to_send(error: ureq::Error) -> Failure {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match &error {
        ureq::Error::Io(io)
            if matches!(io.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof) =>
        {
            Failure::Broken(error.to_string())
        }
        ureq::Error::Timeout(ureq::Timeout::Global) => Failure::Broken(error.to_string()),
        _ => Failure::Refused(error.to_string()),
    }
}

/// What a body says of a failure, after a colon: the exception that follows Blazegraph's echo of the query, a page's
/// title, or the first line of plain text.
fn reason(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let exception = text.split(['\n', '"']).find(|line| line.contains("Exception"));
    let title = || Some(text.split_once("<title>")?.1.split_once('<')?.0);
    let plain = || text.trim().lines().next().filter(|line| !line.starts_with(['<', '{']));
    exception.or_else(title).or_else(plain).map_or_default(|line| format!(": {:.REASON_CHARACTERS$}", line.trim()))
}

#[cfg(test)]
mod tests {
    use super::Service;
    use crate::sources::wikidata::ENDPOINT;

    /// Making a client sends nothing.
    #[test]
    fn only_wikidatas_own_service_needs_a_contact() {
        let refusal = |endpoint, contact| Service::new(endpoint, contact, &mut |_| {}).err();
        assert_eq!(refusal(ENDPOINT, Some(" ")).unwrap().setting(), Some("contact"));
        assert!(refusal(ENDPOINT, Some("me@example.org")).is_none() && refusal("http://127.0.0.1:1/", None).is_none());
    }
}
