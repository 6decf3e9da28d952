//! Where mansf keeps what it can work out again.

use std::path::PathBuf;

use crate::{Error, Result};

/// Where sentence vectors and tuned tiles are kept: `MANSF_CACHE`, or `mansf` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("MANSF_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    (chosen.or_else(|| Some(dirs::cache_dir()?.join("mansf"))))
        .ok_or_else(|| Error::Setting("there is no home folder to keep a cache in: set MANSF_CACHE".into()))
}
