//! Relations from claims, and claims from a query service on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mansf::market::wikidata::{Report, Settings, build};

use crate::folder::{Folder, zigzag};

const HEADER: &str = "source,target,relation,via,via_label,start,end\n";
const CLAIMS: &str = "ticker,qid,property,value,value_label
A,Q1,P127,Q2,B
A,Q1,P361,Q242345,S&P 500
B,Q2,P361,Q242345,S&P 500
b,Q2,P3320,Q9,=Ann
C,Q3,P127,Q9,=Ann
C,Q3,P17,Q1,A
GONE,Q4,P127,Q9,=Ann
";

/// With no address to ask, a test that asks by mistake fails and reaches nobody.
pub fn offline() -> Settings {
    Settings { endpoint: "not an address".into(), ..Settings::default() }
}

fn stocks(tickers: &[&str]) -> Folder {
    tickers.iter().fold(Folder::new(), |folder, ticker| folder.stock(ticker, "2024-01-01", &zigzag(2)))
}

fn run(folder: &Folder, settings: &Settings) -> mansf::Result<Report> {
    build(folder.0.path(), settings, |_| {})
}

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.0.path().join(name)).unwrap()
}

#[test]
fn relations_have_their_path_and_middle_entity() {
    let folder = stocks(&["A", "B", "C", "D"]).file("claims.csv", CLAIMS).file("mine.txt", "P17 # country\r\n");
    let report = run(&folder, &offline()).unwrap();
    assert_eq!(text(&folder, "relations.csv"), format!("{HEADER}A,B,P127,,,,\nB,C,P3320_P127,Q9,'=Ann,,\n"));
    assert_eq!((report.edges, report.stocks_without_claims), (2, vec!["D".into()]));
    assert_eq!(folder.read().edges(), [(0, 1), (1, 2)]);
    assert!(run(&folder, &offline()).unwrap_err().to_string().contains("`overwrite`"));

    let again = || Settings { overwrite: true, ..offline() };
    for (settings, relations) in [
        (Settings { leave_out: Vec::new(), ..again() }, 3),
        (Settings { max_companies: Some(1), ..again() }, 1),
        (Settings { paths: Some(folder.0.path().join("mine.txt")), ..again() }, 1),
    ] {
        assert_eq!(run(&folder, &settings).unwrap().relations, relations);
    }
    let onto_claims = Settings { out: Some(folder.0.path().join("claims.csv")), ..again() };
    assert!(run(&folder, &onto_claims).is_err());
    assert_eq!(text(&folder, "claims.csv"), CLAIMS);
}

#[test]
fn a_relation_holds_while_both_of_its_claims_do() {
    let claims = "ticker,qid,property,value,start,end\nA,Q1,P127,Q9,2010-01-01,2020-06-30\nB,Q2,P127,Q9,2015-03-01,\n\
        C,Q3,P127,Q9,2023-01-01,\n";
    let folder = stocks(&["A", "B", "C"]).file("claims.csv", claims);
    assert_eq!(run(&folder, &offline()).unwrap().undated_relations, 0);
    let rows = "A,B,P127_P127,Q9,,2015-03-01,2020-06-30\nB,C,P127_P127,Q9,,2023-01-01,\n";
    assert_eq!(text(&folder, "relations.csv"), format!("{HEADER}{rows}"));
    let market = folder.read();
    assert_eq!((market.edges(), market.summary().dropped.relations_on_other_days), (&[(1, 2)][..], 1));
}

#[test]
fn bad_claims_and_paths_name_their_line() {
    let folder = stocks(&["A"]).file("claims.csv", CLAIMS.replace("P17", "country")).file("paths.txt", "P1\nP1_P2_P3");
    assert!(run(&folder, &offline()).unwrap_err().to_string().contains("claims.csv:7: \"country\" is not"));
    let settings = Settings { paths: Some(folder.0.path().join("paths.txt")), ..offline() };
    assert!(run(&folder, &settings).unwrap_err().to_string().contains("paths.txt:2: "));
}

/// Answers each request with the next status (with any headers) and body, and returns the requests.
fn mock(replies: Vec<(&'static str, &'static str)>) -> (Settings, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}/sparql", listener.local_addr().unwrap());
    let answer = move |(status, body): (&str, &str)| {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let head = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let head: Vec<_> = head.map(|line| line.to_lowercase()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut form = vec![0; length.parse().unwrap()];
        stream.read_exact(&mut form).unwrap();
        let reply = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.get_mut().write_all(reply.as_bytes()).unwrap();
        head.join("\n") + &String::from_utf8(form).unwrap()
    };
    let settings = Settings { endpoint, contact: Some("me@example.org".into()), ..offline() };
    (settings, thread::spawn(move || replies.into_iter().map(answer).collect()))
}

fn with_items() -> Folder {
    stocks(&["A", "B"]).file("companies.csv", "ticker,wikidata\nA,Q1\nB,https://www.wikidata.org/wiki/Q2\n")
}

const OWNED: &str = r#"{"results":{"bindings":[{"item":{"value":"http://www.wikidata.org/entity/Q1"},
    "property":{"value":"http://www.wikidata.org/prop/direct/P127"},
    "value":{"value":"http://www.wikidata.org/entity/Q2"}}]}}"#;
const NOTHING: &str = r#"{"results":{"bindings":[]}}"#;
const CUT_OFF: &str = "{\"results\":{\"bindings\":[ SPARQL-QUERY: ...\njava.util.concurrent.TimeoutException\n\tat ...";

/// For each request, whether it asks about each of the two items.
fn asked(server: JoinHandle<Vec<String>>) -> Vec<[bool; 2]> {
    server.join().unwrap().iter().map(|request| ["wd%3AQ1", "wd%3AQ2"].map(|item| request.contains(item))).collect()
}

#[test]
fn a_query_that_fails_is_asked_again_in_halves() {
    for failure in [("500 Oops", "java.lang.OutOfMemoryError"), ("502 Bad Gateway", ""), ("200 OK", CUT_OFF)] {
        let (settings, server) = mock(vec![failure, ("200 OK", OWNED), ("200 OK", NOTHING)]);
        assert_eq!(run(&with_items(), &settings).unwrap().edges, 1);
        assert_eq!(asked(server), [[true, true], [true, false], [false, true]]);
    }
}

#[test]
fn what_has_come_is_kept_for_the_next_try() {
    let (settings, server) =
        mock(vec![("502 Bad Gateway", ""), ("200 OK", OWNED), ("403 No", "You have been banned.")]);
    let folder = with_items();
    let message = run(&folder, &settings).unwrap_err().to_string();
    assert!(
        message.contains("403 Forbidden: You have been banned.") && message.contains("claims.partial.csv"),
        "{message}"
    );
    server.join().unwrap();

    let (settings, server) = mock(vec![("200 OK", NOTHING)]);
    assert_eq!(run(&folder, &settings).unwrap().edges, 1);
    assert_eq!(asked(server), [[false, true]]);
    assert!(!folder.0.path().join("claims.partial.csv").exists());
}

#[test]
fn a_redirect_keeps_the_query() {
    let (settings, server) =
        mock(vec![("301 Moved\r\nLocation: /new", ""), ("308 Moved\r\nLocation: newer", ""), ("200 OK", OWNED)]);
    assert_eq!(run(&with_items(), &settings).unwrap().edges, 1);
    let last = &server.join().unwrap()[2];
    assert!(last.starts_with("post /newer ") && last.contains("wd%3AQ1"), "{last}");
}

#[test]
fn the_client_names_itself_and_waits_when_told() {
    let (settings, server) = mock(vec![
        ("429 Slow\r\nRetry-After: 1", ""),
        ("503 Busy\r\nRetry-After: Mon, 01 Jan 2024 00:00:00 GMT", ""),
        ("200 OK", OWNED),
    ]);
    let started = Instant::now();
    assert_eq!(run(&with_items(), &settings).unwrap().edges, 1);
    assert!((1..50).contains(&started.elapsed().as_secs()));
    let agent = format!("user-agent: mansf/{} (me@example.org)", env!("CARGO_PKG_VERSION"));
    assert!(server.join().unwrap().iter().all(|head| head.contains(&agent)));
}

#[test]
fn a_failed_fetch_writes_nothing() {
    for (replies, cause) in [
        (vec![("429 Slow\r\nRetry-After: 0", ""); 5], "answered 429"),
        (vec![("429 Slow\r\nRetry-After: 86400", "")], "a pause of 86400 s"),
        (vec![("403 No", "")], "answered 403"),
        (vec![("200 OK", CUT_OFF); 6], "not a whole SPARQL result: java.util.concurrent.TimeoutException"),
        (vec![("400 Bad", "<html><title>No such service</title>")], "400 Bad Request: No such service"),
        (vec![("200 OK", NOTHING)], "no claim about any"),
    ] {
        let (folder, (settings, server)) = (with_items(), mock(replies));
        let message = run(&folder, &settings).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        server.join().unwrap();
        assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
    }
}

const TRIPLES: &str = r#"
@prefix wd: <http://www.wikidata.org/entity/> .
@prefix wdt: <http://www.wikidata.org/prop/direct/> .
@prefix p: <http://www.wikidata.org/prop/> .
@prefix ps: <http://www.wikidata.org/prop/statement/> .
@prefix pq: <http://www.wikidata.org/prop/qualifier/> .
@prefix pqv: <http://www.wikidata.org/prop/qualifier/value/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix wikibase: <http://wikiba.se/ontology#> .
wd:Q1 p:P414 [ ps:P414 wd:Q13677 ; pq:P249 "BRK.B" ] ; wdt:P169 wd:Q9 ; wdt:P1128 7 ; wdt:P856 <http://example.org/> .
wd:Q2 p:P414 [ ps:P414 wd:Q82059 ; pq:P249 "T" ] ; wdt:P127 wd:Q1 ; wdt:P3320 wd:Q9 ;
    p:P3320 [ ps:P3320 wd:Q9 ; pq:P580 "2015-01-01T00:00:00Z"^^xsd:dateTime ; pqv:P580 [ wikibase:timePrecision 9 ] ] ;
    p:P127 [ ps:P127 wd:Q1 ; pq:P580 "1999-01-01T00:00:00Z"^^xsd:dateTime ; wikibase:rank wikibase:DeprecatedRank ] ;
    p:P749 [ ps:P749 wd:Q1 ; pq:P580 "2001-02-03T00:00:00Z"^^xsd:dateTime ; pq:P582 "2004-05-06T00:00:00Z"^^xsd:dateTime ] .
wd:Q3 p:P414 [ ps:P414 wd:Q100 ; pq:P249 "T" ] ; wdt:P127 wd:Q8 .
wd:Q4 p:P414 [ ps:P414 wd:Q13677 ; pq:P249 "T" ; pq:P582 "2005" ] ; wdt:P127 wd:Q8 .
wd:Q5 p:P414 [ ps:P414 wd:Q13677 ; pq:P249 "T" ; wikibase:rank wikibase:DeprecatedRank ] ; wdt:P127 wd:Q8 .
wd:Q6 p:P414 [ ps:P414 wd:Q13677 ; pq:P249 "TWO" ] ; wdt:P127 wd:Q8 .
wd:Q7 p:P414 [ ps:P414 wd:Q82059 ; pq:P249 "TWO" ] ; wdt:P127 wd:Q8 .
wd:Q9 rdfs:label "Ann, Jr."@en, "Anne"@fr .
"#;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs Oxigraph's command on the PATH, or named by MANSF_OXIGRAPH"]
fn oxigraph_answers_the_queries() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new(std::env::var_os("MANSF_OXIGRAPH").unwrap_or("oxigraph".into()));
    let _server = Server(command.args(["serve", "--bind", &address]).stderr(Stdio::null()).spawn().expect("oxigraph"));
    let load = || ureq::post(format!("http://{address}/store?default")).content_type("text/turtle").send(TRIPLES);
    let loaded = (0..200).any(|_| load().inspect_err(|_| thread::sleep(Duration::from_millis(100))).is_ok());
    assert!(loaded, "{:?}", load());
    let settings = Settings { endpoint: format!("http://{address}/query"), ..offline() };

    let rows =
        ["BRK-B", "T", "TWO", "NONE", "X\"\" }", "X\\", "} #"].map(|ticker| format!("\"{ticker}\",2024-01-02,1,1,1\n"));
    let folder = Folder::new().file("prices.csv", format!("ticker,date,high,low,close\n{}", rows.concat()));
    let mut notes = Vec::new();
    let report = build(folder.0.path(), &settings, |note| notes.push(note)).unwrap();
    assert_eq!((report.stocks, report.claims), (7, 4));
    let rows =
        "BRK-B,T,P169_P3320,Q9,\"Ann, Jr.\",2015-12-31,\nT,BRK-B,P127,,,,\nT,BRK-B,P749,,,2001-02-03,2004-05-06\n";
    assert_eq!(text(&folder, "relations.csv"), format!("{HEADER}{rows}"));
    assert!(notes[0].contains("TWO is left out, as it may be any of Q6, Q7"), "{notes:?}");

    let abroad = stocks(&["T.TO"]);
    run(&abroad, &Settings { exchanges: vec!["Q100".into()], ..settings }).unwrap();
    assert_eq!(text(&abroad, "claims.csv"), "ticker,qid,property,value,value_label,start,end\nT.TO,Q3,P127,Q8,,,\n");
}
