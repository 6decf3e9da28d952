//! Fetching a model by name, from a mock of the hub on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use crate::fixtures::{assert_says, copy, fixture};
use crate::user::User;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// What the mock does in place of a proper reply.
#[derive(Clone, Copy)]
enum Fault {
    /// It answers with this status and any headers.
    Status(&'static str),
    /// It hangs up halfway through the body.
    HangUp,
    /// It falls silent there, until the client hangs up.
    Stall,
}

/// Serves the tiny model as `acme/tiny`, which was once `acme/old`. Each fault strikes once, at a route that ends with its
/// text. The receiver gets each request's head.
fn serve_with(mut faults: Vec<(&'static str, Fault)>) -> (Option<String>, Receiver<String>) {
    let (listener, (log, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let route = request[0].split(' ').nth(1).unwrap();
            _ = log.send(request.join("\n"));
            let fault = faults.iter().position(|fault| route.ends_with(fault.0)).map(|place| faults.remove(place).1);
            let (status, body) =
                if let Some(Fault::Status(status)) = fault { (status.into(), Vec::new()) } else { reply(route) };
            let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            _ = stream
                .write_all(&[head.as_bytes(), &body[..body.len() / if fault.is_some() { 2 } else { 1 }]].concat());
            if let Some(Fault::Stall) = fault {
                _ = std::io::copy(&mut stream, &mut std::io::sink());
            }
        }
    });
    (Some(address), requests)
}

fn serve() -> Option<String> {
    serve_with(Vec::new()).0
}

fn reply(route: &str) -> (String, Vec<u8>) {
    let status = if let Some(rest) = route.strip_prefix("/acme/old/") {
        format!("307 Moved\r\nlocation: /acme/tiny/{rest}")
    } else if route == "/acme/tiny/resolve/main/config.json" {
        format!("307 Moved\r\nlocation: /elsewhere\r\nx-repo-commit: {COMMIT}")
    } else if let Some(file) = route.strip_prefix(&format!("/acme/tiny/resolve/{COMMIT}/")) {
        match fs::read(fixture("tiny").join(file)) {
            Ok(body) => return ("200 OK".into(), body),
            Err(_) => "404 Not Found\r\nx-error-code: EntryNotFound".into(),
        }
    } else if route == format!("/api/models/acme/tiny/revision/{COMMIT}") {
        return (
            "200 OK".into(),
            br#"{"siblings": [{"rfilename": "config.json"}, {"rfilename": "modules.json"}]}"#.into(),
        );
    } else {
        "401 Unauthorized".into()
    };
    (status, Vec::new())
}

#[test]
fn a_run_pins_the_commit_and_predicts_offline_or_on_another_machine() {
    let mut user = User::new();
    user.hub = serve();
    user.train("--encoder acme/old").unwrap();
    assert_says(&fs::read_to_string(user.path("run/config.toml")).unwrap(), &[&format!("\"acme/old@{COMMIT}\"")]);

    let hub = user.hub.take();
    user.train("--encoder acme/old").unwrap();
    let [offline, _] = user.run("predict run").unwrap();
    fs::remove_dir_all(user.path("hf")).unwrap();
    assert_says(&user.run("predict run").unwrap_err(), &["HF_HUB_OFFLINE"]);
    user.hub = hub;
    assert_eq!(user.run("predict run").unwrap()[0], offline);
}

#[test]
fn each_failure_says_what_to_do_and_leaves_no_partial_file() {
    let mut user = User::new();
    assert_says(&user.train("--encoder acme/tiny").unwrap_err(), &["acme/tiny", "Unset it", "--encoder hashed"]);
    assert_says(&user.train("--encoder ./nowhere").unwrap_err(), &["./nowhere: no such folder"]);
    user.hub = serve_with(vec![(".safetensors", Fault::HangUp); 4]).0;
    assert_says(&user.train("--encoder acme/tiyn").unwrap_err(), &["acme/tiyn", "Check the spelling", "HF_TOKEN"]);
    assert_says(&user.train("--encoder acme/tiny").unwrap_err(), &["cannot download acme/tiny", "try again"]);
    user.hub = serve();
    user.train("--encoder acme/tiny").unwrap();
}

/// What a run on the model's own folder predicts, and what one on the hub's does.
fn predictions(user: &User) -> [Vec<u8>; 2] {
    copy(&fixture("tiny"), &user.path("model"));
    ["model", "acme/tiny"].map(|encoder| {
        user.train(&format!("--encoder {encoder}")).unwrap();
        fs::read(user.path("run/predictions.csv")).unwrap()
    })
}

#[test]
fn a_passing_fault_changes_nothing() {
    let mut user = User::new();
    user.variables = vec![("HF_HUB_DOWNLOAD_TIMEOUT", "1")];
    let requests;
    (user.hub, requests) = serve_with(vec![
        ("main/config.json", Fault::Status("429 Slow\r\nratelimit: \"resolvers\";r=0;t=1")),
        ("tokenizer.json", Fault::Status("503 Busy")),
        // The model has the first of these files, and not the second.
        ("modules.json", Fault::Status("404 Not Found")),
        ("config_sentence_transformers.json", Fault::Status("404 Not Found")),
        (".safetensors", Fault::Stall),
        (".safetensors", Fault::HangUp),
    ]);
    let [own, fetched] = predictions(&user);
    assert!(own == fetched);
    assert_eq!(requests.try_iter().filter(|request| request.contains(".safetensors")).count(), 3);
}

#[test]
fn a_404_that_cannot_be_explained_is_an_error_and_is_not_remembered() {
    let mut user = User::new();
    user.hub = serve_with(
        [("modules.json", Fault::Status("404 Not Found")), (COMMIT, Fault::Status("404 Not Found"))].repeat(4),
    )
    .0;
    assert_says(&user.train("--encoder acme/tiny").unwrap_err(), &["404 without a reason"]);
    let [own, fetched] = predictions(&user);
    assert!(own == fetched);
}

#[test]
fn the_cache_and_the_token_are_found_as_python_finds_them() {
    let mut user = User::new();
    for (file, token) in
        [("hf/token", "usual\n"), ("token", "beside the cache"), ("xdg/huggingface/token", "xdg"), ("own", "own")]
    {
        fs::create_dir_all(user.path(file).parent().unwrap()).unwrap();
        fs::write(user.path(file), token).unwrap();
    }
    for (variables, cache, token) in [
        (vec![("HF_HUB_CACHE", "models")], "models", Some("usual")),
        (vec![("HF_HOME", ""), ("XDG_CACHE_HOME", "xdg")], "xdg/huggingface/hub", Some("xdg")),
        (vec![("HF_TOKEN_PATH", "own")], "hf/hub", Some("own")),
        (vec![("HF_TOKEN", "given"), ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")], "hf/hub", None),
    ] {
        let requests;
        (user.variables, (user.hub, requests)) = (variables, serve_with(Vec::new()));
        user.train("--encoder acme/tiny").unwrap();
        let sent = |request: String| Some(request.split_once("authorization: Bearer ")?.1.lines().next()?.to_owned());
        let sent = std::collections::BTreeSet::from_iter(requests.try_iter().map(sent));
        assert_eq!(sent, [token.map(String::from)].into(), "{:?}", user.variables);
        fs::remove_dir_all(user.path(cache).join("models--acme--tiny")).unwrap();
    }
}

#[test]
fn a_cache_that_hf_download_made_works_offline() {
    let user = User::new();
    let (model, snapshot) = (user.path("hf/hub/models--acme--tiny"), format!("snapshots/{COMMIT}"));
    for folder in ["refs", "trees", "snapshots"] {
        fs::create_dir_all(model.join(folder)).unwrap();
    }
    fs::write(model.join("refs/main"), COMMIT).unwrap();
    copy(&fixture("tiny"), &model.join(&snapshot));
    let [own, cached] = predictions(&user);
    assert!(own == cached);

    // Its list of files shows that a download was cut short.
    fs::write(model.join(format!("trees/{COMMIT}.json")), r#"{"files": {"modules.json": {}}}"#).unwrap();
    fs::remove_file(model.join(snapshot).join("modules.json")).unwrap();
    assert_says(&user.train("--encoder acme/tiny").unwrap_err(), &["not wholly in"]);
}
