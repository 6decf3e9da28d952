//! Bytes kept on disk, because the posts of a large market outgrow memory.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::{PoisonError, RwLock};

use crate::{Error, Result};

/// A temporary file without a name, so nothing is left behind however the process ends. It is made on first use.
#[derive(Debug, Default)]
pub struct Spill(RwLock<Option<File>>);

impl Spill {
    /// Returns where the bytes start.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| start)
        })
    }

    /// Fills `bytes` from the offset `start`. A positional read leaves the cursor alone, so threads read concurrently.
    #[cfg(unix)]
    pub fn read(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        let file = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let file = file.as_ref().ok_or(io::ErrorKind::UnexpectedEof.into());
        file.and_then(|file| std::os::unix::fs::FileExt::read_exact_at(file, bytes, start)).map_err(to_spill_error)
    }

    /// Fills `bytes` from the offset `start`.
    #[cfg(not(unix))]
    pub fn read(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        self.with_file(|file| file.seek(SeekFrom::Start(start)).and_then(|_| io::Read::read_exact(file, bytes)))
    }

    fn with_file<T>(&self, action: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut slot = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let file = slot.take().map_or_else(tempfile::tempfile, Ok);
        file.and_then(|file| action(slot.insert(file))).map_err(to_spill_error)
    }
}

fn to_spill_error(error: io::Error) -> Error {
    let message = format!("cannot keep the posts in a temporary file: {error}; set TMPDIR to a folder with room");
    Error::file(&std::env::temp_dir(), message)
}
