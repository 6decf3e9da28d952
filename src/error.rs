//! The one error type. Every message names what went wrong and, for input, where.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::Mention;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Where a setting is at fault or would help, the message has it as a [`Mention`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder cannot be read, written or understood.
    #[error("{}{}: {cause}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// The line at fault, counted from 1.
        line: Option<u64>,
        /// What is wrong with it.
        cause: String,
    },
    /// Another process is writing this run folder.
    #[error("{}: another process is writing this run", .0.display())]
    Busy(PathBuf),
    /// A setting is out of range, or does not suit the data.
    #[error("{0}")]
    Setting(String),
    /// There is no usable adapter, or it failed.
    #[error("{0}")]
    Gpu(String),
    /// A service cannot be reached, or refused.
    #[error("{0}")]
    Network(String),
    /// The call was [cancelled](crate::Interrupt::cancel).
    #[error("the call was cancelled")]
    Cancelled,
}

impl Error {
    /// The setting that is at fault or would help, by its name in `config.toml`.
    pub fn setting(&self) -> Option<&str> {
        match self {
            Self::File { cause, .. } | Self::Setting(cause) | Self::Gpu(cause) | Self::Network(cause) => {
                Mention::first(cause).map(|mention| mention.name)
            }
            Self::Busy(_) | Self::Cancelled => None,
        }
    }

    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.to_owned(), line: None, cause: cause.to_string() }
    }

    /// The same error with a sentence more.
    pub(crate) fn followed_by(mut self, advice: &str) -> Self {
        if let Self::File { cause, .. } | Self::Setting(cause) | Self::Gpu(cause) | Self::Network(cause) = &mut self {
            *cause = format!("{cause}. {advice}");
        }
        self
    }

    /// Refuses a value that is out of range, or not a number. `what` is a setting's name, or several words.
    pub(crate) fn within<T: PartialOrd + Display>(what: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
        if range.contains(&value) {
            return Ok(());
        }
        let what = if what.contains(' ') { what.into() } else { format!("`{what}`") };
        Err(Self::Setting(format!("{what} must be from {} to {}, not {value}", range.start(), range.end())))
    }

    pub(crate) fn line(path: &Path, line: u64, cause: impl ToString) -> Self {
        Self::File { path: path.to_owned(), line: Some(line), cause: cause.to_string() }
    }
}
