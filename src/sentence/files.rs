//! A model's files, from a folder or the hub, and a fingerprint of those that were read.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use super::Progress;
use super::hub::Hub;
use crate::{Error, Result};

pub(super) struct Files<'a> {
    folder: PathBuf,
    hub: Option<Hub>,
    hasher: Xxh3,
    progress: &'a mut dyn FnMut(Progress),
}

impl<'a> Files<'a> {
    pub fn open(name: &str, progress: &'a mut dyn FnMut(Progress)) -> Result<Self> {
        let path = Path::new(name);
        let hub = if path.is_dir() { None } else { Some(Hub::open(name)?) };
        let folder = match &hub {
            Some(hub) => hub.snapshot(),
            None => std::path::absolute(path).map_err(|error| Error::file(path, error))?,
        };
        Ok(Self { folder, hub, hasher: Xxh3::new(), progress })
    }

    /// A name that finds the same model later, from any working folder.
    pub fn pinned(&self) -> String {
        self.hub.as_ref().map_or_else(|| self.folder.to_string_lossy().into_owned(), Hub::pinned)
    }

    pub fn fingerprint(&self) -> String {
        format!("{:032x}", self.hasher.digest128())
    }

    pub fn add_to_fingerprint(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    pub fn fault(&self, file: &str, cause: impl ToString) -> Error {
        Error::file(&self.path(file), cause)
    }

    pub fn bytes(&mut self, file: &str) -> Result<Vec<u8>> {
        self.optional_bytes(file)?.ok_or_else(|| {
            self.fault(file, "the model lacks this file; sentence-transformers writes it when it saves a model")
        })
    }

    pub fn json<T: DeserializeOwned>(&mut self, file: &str) -> Result<T> {
        let bytes = self.bytes(file)?;
        self.parse(file, &bytes)
    }

    /// The default, if the model has no such file.
    pub fn optional_json<T: DeserializeOwned + Default>(&mut self, file: &str) -> Result<T> {
        self.optional_bytes(file)?.map_or_else(|| Ok(T::default()), |bytes| self.parse(file, &bytes))
    }

    fn parse<T: DeserializeOwned>(&self, file: &str, bytes: &[u8]) -> Result<T> {
        serde_json::from_slice(bytes).map_err(|error| self.fault(file, error))
    }

    fn optional_bytes(&mut self, file: &str) -> Result<Option<Vec<u8>>> {
        if let Some(hub) = &self.hub {
            hub.fetch(file, self.progress)?;
        }
        match fs::read(self.path(file)) {
            Ok(bytes) => {
                self.hasher.update(file.as_bytes());
                self.hasher.update(&bytes);
                Ok(Some(bytes))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.fault(file, error)),
        }
    }
}
