//! Which file of a folder holds what.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::market::input::columns::TICKER;
use crate::market::{Source, Tables};
use crate::table::Heading;
use crate::table::file::{Format, has_extension, plain_name};
use crate::{Error, Result, limits};

/// Endings that mark a file as data, rather than as a script or a backup that shares its name.
const DATA: &[&str] = &[
    "csv", "tsv", "txt", "json", "jsonl", "ndjson", "parquet", "feather", "xls", "xlsx", "gz", "bz2", "xz", "zst",
    "zip", "pq", "gzip",
];

/// What people add to the name of a file that they keep as a backup.
const BACKUPS: [&str; 7] = ["old", "bak", "backup", "orig", "original", "prev", "copy"];

impl Tables {
    /// The tables of a StockNet checkout or a data folder. None is read yet.
    pub fn find(folder: &Path) -> Result<Self> {
        find_tables(folder)
    }
}

fn find_tables(folder: &Path) -> Result<Tables> {
    if !folder.is_dir() {
        return Err(Error::file(
            folder,
            if folder.exists() { "this is a file, not a folder" } else { "no such folder" },
        ));
    }
    let stocknet_layout = folder.join("price/raw").is_dir();
    let mut tables = Tables { name: folder.to_owned(), stocknet_layout, ..Tables::default() };
    let Tables { prices, posts, features, relations, companies, passed_over, .. } = &mut tables;
    for (path, is_folder) in entries(folder)? {
        let name = file_name(&path).to_lowercase();
        let is_data = has_extension(&path, DATA);
        // The name without its ending, and without that of its compression.
        let stem = name.split_once('.').map_or(&*name, |(stem, endings)| {
            if endings.split('.').all(|ending| DATA.contains(&ending)) { stem } else { &name }
        });
        match (stem, is_folder) {
            ("price" | "tweet", true) if stocknet_layout => {
                let (raw, is_price) = (path.join("raw"), stem == "price");
                passed_over.extend(entries(&path)?.into_iter().map(|(path, _)| path).filter(|path| *path != raw));
                let (unnamed, sources) =
                    if is_price { (None, &mut *prices) } else { (Some(Format::JsonLines), &mut *posts) };
                Walk { unnamed, sources, passed_over }.enter(&raw, &[])?;
            }
            ("stocktable", false) if stocknet_layout => only(companies, Source::file(path))?,
            ("prices", true) => Walk { unnamed: None, sources: prices, passed_over }.enter(&path, &[])?,
            ("posts", true) => Walk { unnamed: None, sources: posts, passed_over }.enter(&path, &[])?,
            ("prices", false) if is_data => prices.push(source(path, None)?),
            ("posts", false) if is_data => posts.push(source(path, None)?),
            ("features", false) if Format::of(&path).is_some() => only(features, source(path, None)?)?,
            ("relations", false) if is_data => only(relations, source(path, None)?)?,
            ("companies", false) if is_data => only(companies, source(path, None)?)?,
            _ => passed_over.push(path),
        }
    }
    if prices.is_empty() {
        let found = crate::market::examples(passed_over.iter().map(|path| file_name(path)));
        let expected = "expected prices/TICKER.csv, prices.csv, or a StockNet checkout's price/raw";
        let found = if found.is_empty() { found } else { format!(", and passed over what is here{found}") };
        return Err(Error::file(folder, format!("no prices here: {expected}{found}")));
    }
    refuse_copies(posts)?;
    Ok(tables)
}

/// `unnamed` is the format of a file whose name does not tell.
fn source(path: PathBuf, unnamed: Option<Format>) -> Result<Source> {
    let advice = "this form of file is not read; save it as .csv, .json, .jsonl or .parquet, gzipped or not";
    let format = Format::of(&path).or(unnamed).ok_or_else(|| Error::file(&path, advice))?;
    Ok(Source::file_of(path, format))
}

fn only(slot: &mut Option<Source>, source: Source) -> Result<()> {
    let path = source.name().to_owned();
    slot.replace(source).map_or(Ok(()), |other| Err(same_table(&path, other.name())))
}

/// A file beside its converted copy, or its second download, would count each post without an id twice.
fn refuse_copies(sources: &[Source]) -> Result<()> {
    let mut seen = HashMap::new();
    sources.iter().map(Source::name).try_for_each(|path| {
        let stem = (path.parent(), without_number(&stem(path)).to_owned());
        seen.insert(stem, path).map_or(Ok(()), |other| Err(same_table(path, other)))
    })
}

fn same_table(path: &Path, other: &Path) -> Error {
    Error::file(path, format!("{} is named as the same table; keep one, or rename one if they differ", other.display()))
}

/// Gathers the files below `prices/` or `posts/`.
struct Walk<'a> {
    unnamed: Option<Format>,
    sources: &'a mut Vec<Source>,
    passed_over: &'a mut Vec<PathBuf>,
}

impl Walk<'_> {
    /// `labels` are the names of the folders that lead here.
    fn enter(&mut self, folder: &Path, labels: &[String]) -> Result<()> {
        limits::check_count("folders within each other", labels.len(), limits::FOLDER_DEPTH)
            .map_err(|cause| Error::file(folder, format!("{cause}; does a link lead back up?")))?;
        let named = |(path, is_folder): (PathBuf, bool)| {
            (if is_folder { file_name(&path).into_owned() } else { stem(&path) }, path, is_folder)
        };
        let entries: Vec<_> = entries(folder)?
            .into_iter()
            .filter(|(path, _)| !is_clutter(&file_name(path).to_lowercase()))
            .map(named)
            .collect();
        let names: HashSet<_> = entries.iter().map(|(name, ..)| name.to_lowercase()).collect();
        for (name, path, is_folder) in entries {
            if original_of(&name.to_lowercase()).is_some_and(|original| names.contains(original))
                || has_extension(&path, &BACKUPS)
            {
                self.passed_over.push(path);
                continue;
            }
            let labels = [labels, &[without_number(&name).to_owned()]].concat();
            if is_folder {
                self.enter(&path, &labels)?;
                continue;
            }
            let labels = labels.iter().find_map(|name| partition(name)).map_or(labels.clone(), |ticker| vec![ticker]);
            self.sources.push(source(path, self.unnamed)?.labelled(labels));
        }
        Ok(())
    }
}

fn stem(path: &Path) -> String {
    plain_name(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// `AAA` for `AAA (1)`, as a browser names a second download.
fn without_number(name: &str) -> &str {
    let parts = name.strip_suffix(')').and_then(|name| name.rsplit_once('('));
    parts.filter(|(_, number)| number.parse::<u16>().is_ok()).map_or(name, |(name, _)| name.trim_end())
}

/// `aaa` for `aaa.old`, `aaa - copy (2)`, `aaa copy 2` and `copy of aaa`.
fn original_of(name: &str) -> Option<&str> {
    let marks = ['.', '_', '-', ' '];
    let (whole, name) = (name, without_number(name).trim_end_matches(|c: char| c.is_ascii_digit() || c == ' '));
    let before = |backup: &&str| name.strip_suffix(backup).filter(|rest| rest.ends_with(marks));
    BACKUPS.iter().find_map(before).map(|rest| rest.trim_end_matches(marks)).or(whole.strip_prefix("copy of "))
}

/// The ticker in `ticker=M%26M.NS`, as a partitioned data set names its folders.
fn partition(name: &str) -> Option<String> {
    let (key, ticker) = name.split_once('=')?;
    TICKER.rank(&Heading::new(key)).map(|_| percent_decode_str(ticker).decode_utf8_lossy().into_owned())
}

/// A folder's entries that are not hidden, in order of name, each with whether it is a folder.
fn entries(folder: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let fail = |error| Error::file(folder, error);
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).map_err(fail)? {
        let entry = entry.map_err(fail)?;
        let (path, kind) = (entry.path(), entry.file_type().map_err(fail)?);
        if !file_name(&path).starts_with('.') {
            let is_folder = kind.is_dir() || kind.is_symlink() && path.is_dir();
            entries.push((path, is_folder));
        }
    }
    entries.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    Ok(entries)
}

/// What file managers, editors and archivers leave beside the data.
fn is_clutter(name: &str) -> bool {
    name.starts_with('~')
        || name.starts_with("readme")
        || name.ends_with('~')
        || ["thumbs.db", "desktop.ini", "__macosx", "_success", "_metadata", "_common_metadata"].contains(&name)
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
