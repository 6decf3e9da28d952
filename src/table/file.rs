//! What a file's name says of it, and its bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::{Error, Result, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Delimited,
    /// Objects, laid out over lines in any way.
    Json,
    /// One object on each line.
    JsonLines,
    Parquet,
}

const ENDINGS: [(Format, &[&str]); 4] = [
    (Format::Delimited, &["csv", "tsv", "txt"]),
    (Format::Json, &["json"]),
    (Format::JsonLines, &["jsonl", "ndjson"]),
    (Format::Parquet, &["parquet", "pq"]),
];

pub type Text = Box<dyn Read + Send>;

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        ENDINGS.iter().find(|(_, endings)| has_extension(plain_name(path), endings)).map(|&(format, _)| format)
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn is_gzipped(path: &Path) -> bool {
    has_extension(path, &["gz", "gzip"])
}

/// The file's name without `.gz`.
pub fn plain_name(path: &Path) -> &Path {
    Path::new(if is_gzipped(path) { path.file_stem() } else { path.file_name() }.unwrap_or_default())
}

/// A file's text as a stream of UTF-8, going by its byte-order mark if it has one, and else by `encoding`.
pub fn open_text(path: &Path, encoding: Option<&'static Encoding>) -> Result<Text> {
    let file = File::open(path).map_err(|error| Error::file(path, error))?;
    let bytes: Text = if is_gzipped(path) { Box::new(Gunzip::new(file)) } else { Box::new(file) };
    Ok(Box::new(
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes),
    ))
}

/// A file that can be read at any position.
pub fn open_seekable(path: &Path) -> io::Result<File> {
    let mut unpacked = Gunzip::new(File::open(path)?);
    // pandas gives the same ending to a plain Parquet file whose pages are gzipped.
    if unpacked.decoder.header().is_none() {
        return File::open(path);
    }
    let mut file = tempfile::tempfile()?;
    io::copy(&mut unpacked, &mut file).map(|_| file)
}

/// Stops at the limit on what a file unpacks to.
struct Gunzip {
    decoder: MultiGzDecoder<File>,
    unpacked: u64,
}

impl Gunzip {
    fn new(file: File) -> Self {
        Self { decoder: MultiGzDecoder::new(file), unpacked: 0 }
    }
}

impl Read for Gunzip {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(bytes)?;
        self.unpacked += read as u64;
        limits::check_expansion(self.decoder.get_ref().stream_position()?, self.unpacked).map_err(io::Error::other)?;
        Ok(read)
    }
}
