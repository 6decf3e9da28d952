//! The variables of Hugging Face's Python client, read as it reads them.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use crate::{Error, Result};

/// Unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise, a download that is silent for this long has stalled.
const STALLED: Duration = Duration::from_secs(60);

pub(super) struct HubSettings {
    pub cache: PathBuf,
    pub endpoint: String,
    pub token: Option<String>,
    pub is_offline: bool,
    pub stalled: Duration,
}

impl HubSettings {
    pub fn read() -> Result<Self> {
        let caches = || path("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches()?.join("huggingface")));
        let cache =
            path("HF_HUB_CACHE").or(path("HUGGINGFACE_HUB_CACHE")).or(home.as_ref().map(|home| home.join("hub")));
        let stored = || fs::read_to_string(path("HF_TOKEN_PATH").or(home.map(|home| home.join("token")))?).ok();
        let token = variable("HF_TOKEN").or(variable("HUGGING_FACE_HUB_TOKEN")).or_else(stored);
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        Ok(Self {
            cache: cache
                .ok_or_else(|| Error::Setting("there is no home folder to keep models in: set HF_HOME".into()))?,
            endpoint: variable("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .into(),
            token: token
                .map(|token| token.trim().to_owned())
                .filter(|token| !token.is_empty() && !is_on(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))),
            is_offline: is_on(variable("HF_HUB_OFFLINE").or(variable("TRANSFORMERS_OFFLINE"))),
            stalled: seconds
                .filter(|&seconds| seconds > 0)
                .map_or(STALLED, |seconds| Duration::from_secs(seconds.into())),
        })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    Some(path.strip_prefix("~").ok().and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or(path))
}

fn is_on(value: Option<String>) -> bool {
    value.is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}
