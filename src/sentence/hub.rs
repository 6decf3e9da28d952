//! Fetches a model's files from the Hugging Face hub, into the cache that Python's client uses too.
//!
//! The crate `hf-hub` (1.0) would not do: it remembers a 404 as a missing file without asking for the error's code, and it
//! sets no limit on a stalled download.

use std::cell::OnceCell;
use std::fmt::Display;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;
use ureq::config::RedirectAuthHeaders;
use ureq::http::{Method, Request, Response, StatusCode};
use ureq::{Agent, Body};

use super::Progress;
use super::hub_settings::HubSettings;
use crate::http::{LONGEST_PAUSE, backoff, client, header, pause_asked};
use crate::table::whole::write_whole;
use crate::{Error, Result};

pub(super) const WEIGHTS: &str = "model.safetensors";
const ATTEMPTS: u32 = 4;
const MOST_REDIRECTS: u32 = 5;
const WITHOUT_HUB: &str = "give `encoder` a folder that holds the model, or use `encoder=hashed`";

/// One commit of one model.
pub(super) struct Hub {
    name: String,
    commit: String,
    /// The model's part of the cache.
    folder: PathBuf,
    settings: HubSettings,
    agent: Agent,
    /// The commit's files, once they have been asked for.
    listing: OnceCell<Vec<String>>,
}

/// Why one attempt failed.
enum Failure {
    /// Another may succeed, after the pause that the hub has asked for, if any.
    Passing(String, Option<Duration>),
    Lasting(Error),
}

type Attempt<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl Hub {
    /// `wanted` is `model`, `owner/model` or either with `@revision`. A revision that the cache knows is not asked for.
    pub fn open(wanted: &str) -> Result<Self> {
        let (name, revision) = wanted.split_once('@').unwrap_or((wanted, "main"));
        if name.matches('/').count() > 1 || !is_plain_path(name) || !is_plain_path(revision) {
            return Err(Error::file(Path::new(wanted), "no such folder, and not a model's name such as owner/model"));
        }
        let name = if name.contains('/') { name.to_owned() } else { format!("sentence-transformers/{name}") };
        let settings = HubSettings::read()?;
        let client =
            client(None).redirect_auth_headers(RedirectAuthHeaders::SameHost).timeout_per_read(Some(settings.stalled));
        let folder = settings.cache.join(format!("models--{}", name.replace('/', "--")));
        let reference = folder.join("refs").join(revision);
        let mut hub = Self {
            name,
            commit: revision.into(),
            folder,
            settings,
            agent: client.build().new_agent(),
            listing: OnceCell::new(),
        };
        match fs::read_to_string(&reference) {
            _ if is_commit(revision) => {}
            Ok(known) if is_commit(&known) => hub.commit = known,
            _ => {
                hub.commit = hub.retrying(|| hub.resolve(revision))?;
                // This only saves a request next time, and the cache may be read-only.
                _ = write_whole(&reference, hub.commit.as_bytes());
            }
        }
        Ok(hub)
    }

    /// A name that always stands for these files.
    pub fn pinned(&self) -> String {
        format!("{}@{}", self.name, self.commit)
    }

    /// Where the files lie once they are fetched.
    pub fn snapshot(&self) -> PathBuf {
        self.folder.join("snapshots").join(&self.commit)
    }

    /// Brings a file into the snapshot, unless the model has none of that name. A missing file changes how the model is
    /// run, so that is believed only when the hub says so explicitly.
    pub fn fetch(&self, file: &str, progress: &mut dyn FnMut(Progress)) -> Result<()> {
        let (path, mark) = (self.snapshot().join(file), self.folder.join(".no_exist").join(&self.commit).join(file));
        if path.is_file() || mark.is_file() || self.is_known_to_lack(file) {
            return Ok(());
        }
        let route = format!("/{}/resolve/{}/{file}", self.name, self.commit);
        self.retrying(|| {
            let response = self.request(Method::GET, &route, MOST_REDIRECTS)?;
            let code = header(response.headers(), "x-error-code");
            match response.status() {
                StatusCode::OK => self.save(response.into_body(), &path, progress),
                // Every model has a config.json, so without one it is the name or the commit that is wrong.
                StatusCode::NOT_FOUND if file != "config.json" && code.is_none_or(|code| code == "EntryNotFound") => {
                    // Some mirrors give no code, and then the list of files decides.
                    if code.is_none() && self.listing()?.iter().any(|listed| listed == file) {
                        return Err(Failure::Passing(format!("it lists {file}, and answers 404 for it"), None));
                    }
                    _ = write_whole(&mark, &[]);
                    Ok(())
                }
                status => Err(self.refusal(status).into()),
            }
        })
    }

    /// `hf download` marks no file as missing. Newer versions keep the commit's list of files. Without that list, and offline,
    /// a snapshot that has the weights is taken for whole, as Python takes it.
    fn is_known_to_lack(&self, file: &str) -> bool {
        let tree = fs::read(self.folder.join("trees").join(format!("{}.json", self.commit))).unwrap_or_default();
        match serde_json::from_slice::<Value>(&tree).unwrap_or_default()["files"].as_object() {
            Some(files) => !files.contains_key(file),
            None => self.settings.is_offline && self.snapshot().join(WEIGHTS).is_file(),
        }
    }

    fn listing(&self) -> Attempt<&Vec<String>> {
        if let Some(known) = self.listing.get() {
            return Ok(known);
        }
        let route = format!("/api/models/{}/revision/{}", self.name, self.commit);
        let body = self.request(Method::GET, &route, MOST_REDIRECTS)?.into_body().read_to_vec().unwrap_or_default();
        let about: Value = serde_json::from_slice(&body).unwrap_or_default();
        let unlisted =
            || Failure::Passing("it answers 404 without a reason, and has no list of the model's files".into(), None);
        let files = about["siblings"].as_array().ok_or_else(unlisted)?.iter();
        Ok(self.listing.get_or_init(|| files.filter_map(|file| Some(file["rfilename"].as_str()?.into())).collect()))
    }

    /// The commit that a branch or tag points to.
    fn resolve(&self, revision: &str) -> Attempt<String> {
        let mut route = format!("/{}/resolve/{}/config.json", self.name, revision.replace('/', "%2F"));
        for _ in 0..MOST_REDIRECTS {
            // The commit is named by the hub's own reply, and not by the server that it redirects to.
            let response = self.request(Method::HEAD, &route, 0)?;
            match ["x-repo-commit", "location"].map(|name| header(response.headers(), name)) {
                _ if response.status().as_u16() >= 400 => return Err(self.refusal(response.status()).into()),
                [Some(commit), _] if is_commit(commit) => return Ok(commit.into()),
                [_, Some(renamed)] if renamed.starts_with('/') => route = renamed.into(),
                _ => break,
            }
        }
        Err(self.unreachable("its reply names no commit").into())
    }

    fn retrying<T>(&self, mut attempt: impl FnMut() -> Attempt<T>) -> Result<T> {
        let mut failed = 0;
        loop {
            let (cause, pause) = match attempt() {
                Ok(result) => return Ok(result),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(cause, pause)) => (cause, pause.unwrap_or(backoff(failed))),
            };
            failed += 1;
            if failed == ATTEMPTS || pause > LONGEST_PAUSE {
                return Err(self.unreachable(cause));
            }
            thread::sleep(pause);
        }
    }

    fn request(&self, method: Method, route: &str, redirects: u32) -> Attempt<Response<Body>> {
        if self.settings.is_offline {
            let (name, folder) = (&self.name, self.folder.display());
            let cause = format!(
                "{name} is not wholly in {folder}, and HF_HUB_OFFLINE is set. Unset it for one run, {WITHOUT_HUB}"
            );
            return Err(Error::Network(cause).into());
        }
        let mut request = Request::builder().method(method).uri(format!("{}{route}", self.settings.endpoint));
        if let Some(token) = &self.settings.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = self.agent.configure_request(request.body(()).map_err(|error| self.unreachable(error))?);
        match self.agent.run(request.max_redirects(redirects).build()) {
            Ok(response)
                if response.status() == StatusCode::TOO_MANY_REQUESTS || response.status().is_server_error() =>
            {
                Err(Failure::Passing(format!("it answers {}", response.status()), pause_asked(response.headers())))
            }
            Ok(response) => Ok(response),
            Err(error @ ureq::Error::Timeout(ureq::Timeout::Connect)) => Err(self.unreachable(error).into()),
            Err(error @ (ureq::Error::Io(_) | ureq::Error::Timeout(_))) => {
                Err(Failure::Passing(error.to_string(), None))
            }
            Err(error) => Err(self.unreachable(error).into()),
        }
    }

    /// The file gets its name only when it is whole.
    fn save(&self, body: Body, path: &Path, progress: &mut dyn FnMut(Progress)) -> Attempt<()> {
        let failed = |error| Error::file(path, format!("{error}; set HF_HOME to a folder with room for the model"));
        let folder = path.parent().unwrap_or(&self.folder);
        fs::create_dir_all(folder).map_err(failed)?;
        let partial = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path));
        let mut partial = partial.map_err(failed)?;
        let bytes = body.content_length().unwrap_or(0) as usize;
        let (mut reader, mut buffer, mut done) = (body.into_reader(), vec![0; 1 << 16], 0);
        let broken = |error| Failure::Passing(format!("the download broke off or stalled ({error})"), None);
        while let count @ 1.. = reader.read(&mut buffer).map_err(broken)? {
            partial.write_all(&buffer[..count]).map_err(failed)?;
            done += count;
            progress(Progress::Download { done, bytes: bytes.max(done) });
        }
        partial.persist(path).map_err(|error| failed(error.error))?;
        Ok(())
    }

    fn refusal(&self, status: StatusCode) -> Error {
        // The hub answers 401 for a name that does not exist, so as not to reveal private ones.
        if !matches!(status.as_u16(), 401 | 403 | 404) {
            return self.unreachable(status);
        }
        Error::Network(format!(
            "{} is not a folder here, and {} offers no such model at revision {} ({status}). Check the spelling, as in \
             sentence-transformers/all-MiniLM-L6-v2; for a private or gated model, set HF_TOKEN",
            self.name, self.settings.endpoint, self.commit
        ))
    }

    fn unreachable(&self, cause: impl Display) -> Error {
        Error::Network(format!(
            "cannot download {} from {}: {cause}. Check the connection and try again, set HF_HUB_OFFLINE=1 if the model \
             is in the cache, {WITHOUT_HUB}",
            self.name, self.settings.endpoint
        ))
    }
}

fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether it needs no escaping in a URL, and stays within the folder that it is joined to.
pub(super) fn is_plain_path(path: &str) -> bool {
    let plain = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    path.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && plain(part))
}
