//! Who may write a run folder, and how its files are replaced.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::layout::{
    ALWAYS, CHECKPOINT, CONFIG, MANIFEST, REPORT, discard_checkpoint, files_of_run, has_checkpoint, has_epochs,
    if_there, is_manifest,
};
use crate::market::Graph;
use crate::table::whole::{has_no_locks, is_among, write_whole};
use crate::train::Config;
use crate::{Error, Result};

/// It is never removed, or two processes could each lock a file of this name.
const LOCK: &str = ".lock";

/// What to do with a run that is in the folder already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Leave it, and fail.
    Refuse,
    /// Start over. A finished run stays whole until the new one has finished.
    Overwrite,
    /// Go on from its checkpoint. Without one, start; with a finished run, there is nothing to do.
    Resume,
}

/// A folder that a run may be written to.
#[derive(Clone, Debug)]
pub struct Destination {
    folder: PathBuf,
    pub(super) existing: Existing,
}

impl Destination {
    /// Refuses a folder that another process is writing, that holds anything but a run, or whose run `existing`
    /// protects. It writes nothing.
    pub fn new(folder: &Path, existing: Existing) -> Result<Self> {
        if folder.join(LOCK).exists() {
            lock(folder)?;
        }
        Self::unlocked(folder, existing)
    }

    /// The same, whoever is writing it.
    pub(crate) fn unlocked(folder: &Path, existing: Existing) -> Result<Self> {
        let destination = Self { folder: folder.to_owned(), existing };
        destination.check().map(|()| destination)
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether a training has started here, and not finished.
    pub fn is_unfinished(&self) -> bool {
        has_checkpoint(&self.folder)
    }

    /// The settings of the run that would be resumed, if there is one.
    pub fn settings(&self) -> Result<Option<Config>> {
        match self.existing {
            Existing::Resume if self.is_unfinished() => {
                Config::read(&self.folder.join(CHECKPOINT).join(CONFIG)).map(Some)
            }
            Existing::Resume if self.is_finished() => Config::read(&self.folder.join(CONFIG)).map(Some),
            _ => Ok(None),
        }
    }

    pub(crate) fn is_finished(&self) -> bool {
        is_manifest(&self.folder.join(MANIFEST))
    }

    fn check(&self) -> Result<()> {
        let (folder, protected) = (&self.folder, self.existing == Existing::Refuse);
        let empty = match fs::read_dir(folder) {
            Ok(entries) => entries.flatten().all(|entry| entry.file_name() == LOCK),
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Err(error) => return Err(Error::file(folder, error)),
        };
        let cause = if protected && has_epochs(folder) {
            "an unfinished run is here: pass `resume` to go on with it, or `overwrite` to start over"
        } else if protected && self.is_finished() {
            "a run is already here: choose another folder, or pass `overwrite`"
        } else if !(empty || self.is_finished() || folder.join(CHECKPOINT).is_dir()) {
            "this folder holds something other than a run: choose a new or empty one"
        } else {
            return Ok(());
        };
        Err(Error::file(folder, cause))
    }

    /// Makes the folder, and keeps other writers out of it.
    pub(super) fn claim(&self) -> Result<Claim<'_>> {
        fs::create_dir_all(&self.folder).map_err(|error| Error::file(&self.folder, error))?;
        let claim = Claim::new(&self.folder)?;
        self.check().map(|()| claim)
    }
}

/// The sole right to write a run folder. The system takes it back however the process ends.
pub(crate) struct Claim<'a> {
    pub(super) folder: &'a Path,
    _lock: File,
}

impl<'a> Claim<'a> {
    pub fn new(folder: &'a Path) -> Result<Self> {
        Ok(Self { folder, _lock: lock(folder)? })
    }

    pub fn write_report(&self, html: &str) -> Result<PathBuf> {
        let path = self.folder.join(REPORT);
        write_whole(&path, html.as_bytes()).map(|()| path)
    }

    /// Refuses to write the `files` of a run, or to remove the old run's, where that would lose an input of `config` or
    /// any file that is not the old run's.
    pub(super) fn check_replaceable(&self, files: &[PathBuf], config: &Config) -> Result<()> {
        let (folder, manifest) = (self.folder, self.folder.join(MANIFEST));
        let edges = if let Some(Graph::File(path)) = &config.rules.graph { Some(path) } else { None };
        let inputs: Vec<_> = edges.into_iter().chain(&config.model.stocknet.word_vectors).cloned().collect();
        let old = files_of_run(&manifest, &folder.join(CONFIG));
        // Without a manifest the folder was empty when the training started, or a commit was cut short.
        let is_foreign = |file: &PathBuf| manifest.exists() && !old.contains(file) && folder.join(file).exists();
        for file in files.iter().chain(&old) {
            let cause = if is_among(&folder.join(file), &inputs) {
                "this file is an input, and the run would replace it: move it out of the run folder"
            } else if is_foreign(file) {
                "the old run did not write this file, and the new one would replace it: move it, or choose another folder"
            } else {
                continue;
            };
            return Err(Error::file(&folder.join(file), cause));
        }
        Ok(())
    }

    /// Puts a run in place of the one that is there, the last file last. All new files are on the disk before any old
    /// one goes, and the checkpoint goes only after that. Files that are not a run's stay.
    pub(super) fn commit(&self, files: &[(PathBuf, Vec<u8>)], config: &Config) -> Result<()> {
        self.check_replaceable(&Vec::from_iter(files.iter().map(|(file, _)| file.clone())), config)?;
        let (folder, staging) = (self.folder, self.folder.join(CHECKPOINT).join("run"));
        let at = |file: &Path, done: io::Result<()>| done.map_err(|error| Error::file(&folder.join(file), error));
        files.par_iter().try_for_each(|(file, bytes)| write_whole(&staging.join(file), bytes))?;

        // The old manifest is set aside and not removed, so that a second try still knows the old files.
        let replaced = staging.with_file_name("replaced.json");
        at(MANIFEST.as_ref(), if_there(fs::rename(folder.join(MANIFEST), &replaced)))?;
        for old in files_of_run(&replaced, &folder.join(CONFIG))
            .into_iter()
            .filter(|old| !ALWAYS.map(Path::new).contains(&&**old))
        {
            at(&old, if_there(fs::remove_file(folder.join(&old))))?;
            // A seed's or fold's folder goes with its weights; removing one that still holds anything fails.
            old.ancestors().skip(1).for_each(|within| _ = fs::remove_dir(folder.join(within)));
        }
        for (file, _) in files {
            let path = folder.join(file);
            at(file, make_parent(&path).and_then(|()| fs::rename(staging.join(file), &path)))?;
        }
        discard_checkpoint(folder)
    }
}

fn lock(folder: &Path) -> Result<File> {
    let path = folder.join(LOCK);
    let file = File::options().write(true).create(true).truncate(false).open(&path);
    let file = file.map_err(|error| Error::file(&path, error))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::Busy(folder.to_owned())),
        Err(TryLockError::Error(error)) if !has_no_locks(&error) => Err(Error::file(&path, error)),
        _ => Ok(file),
    }
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
