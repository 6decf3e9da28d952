//! Writing a file whole or not at all, and never over an input.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use crate::{Error, Result};

const EXISTS: &str = "this file exists already: choose another name, or pass `overwrite`";

/// A file that may be written.
#[derive(Clone, Debug)]
pub struct OutputFile {
    path: PathBuf,
    overwrite: bool,
}

impl OutputFile {
    /// Refuses a file that exists, unless it is to be overwritten and is none of `inputs`. It writes nothing.
    pub fn new(path: &Path, overwrite: bool, inputs: &[PathBuf]) -> Result<Self> {
        if path.symlink_metadata().is_ok() {
            if is_among(path, inputs) {
                return Err(Error::file(path, "this file is an input, and is never replaced: choose another name"));
            } else if !path.is_file() {
                return Err(Error::file(path, "something other than a file has this name: choose another"));
            } else if !overwrite {
                return Err(Error::file(path, EXISTS));
            }
        }
        Ok(Self { path: path.to_owned(), overwrite })
    }

    /// Where it will be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whenever it is cut short, the file is the old one or the new one.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.write_with(|file| file.write_all(bytes))
    }

    /// The same, for what is too large to be held in memory a second time.
    pub(crate) fn write_with(&self, write: impl FnOnce(&mut fs::File) -> io::Result<()>) -> Result<()> {
        let path = &self.path;
        let put =
            |draft: NamedTempFile| if self.overwrite { draft.persist(path) } else { draft.persist_noclobber(path) };
        match draft(path, write).and_then(|draft| Ok(put(draft)?)) {
            Ok(_) => Ok(()),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(Error::file(path, EXISTS)),
            Err(error) => Err(Error::file(path, error)),
        }
    }
}

/// Writes one of our own files, in place of any that is there.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    OutputFile { path: path.to_owned(), overwrite: true }.write(bytes)
}

/// Whether the file exists and is one of these, however their paths are spelt.
pub(crate) fn is_among(path: &Path, files: &[PathBuf]) -> bool {
    path.canonicalize().is_ok_and(|own| files.iter().any(|file| file.canonicalize().is_ok_and(|other| other == own)))
}

/// Whether a lock failed because the file system has none, as on many clusters. NFS without its lock service says `ENOLCK`.
pub(crate) fn has_no_locks(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported || (cfg!(unix) && error.raw_os_error() == Some(libc::ENOLCK))
}

/// A hidden file beside `path`, which is removed unless it is put in place.
fn draft(path: &Path, write: impl FnOnce(&mut fs::File) -> io::Result<()>) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Made like any other file, it gets the user's usual permissions.
    let mut draft = Builder::new().prefix(".mansf-").make_in(folder, |name| fs::File::create_new(name))?;
    write(draft.as_file_mut())?;
    draft.as_file().sync_all().map(|()| draft)
}
