//! Shares one stream between the CSV parser and a faster splitter for lines without quotes.

use std::io::{self, BufRead, BufReader, Read};

use memchr::{memchr, memchr2};

use super::decimal::match_bytes;
use super::file::Text;

const BUFFER_BYTES: usize = 1 << 16;

/// A reader that returns at most one line from each `read`. The CSV parser therefore buffers nothing beyond the record
/// that it has returned, and the next line can be taken from here directly.
pub struct LineFeed {
    stream: BufReader<Text>,
    terminator: u8,
}

impl LineFeed {
    pub fn new(text: Text, terminator: u8) -> Self {
        Self { stream: BufReader::with_capacity(BUFFER_BYTES, text), terminator }
    }

    /// The next line without its `\n`, if it is wholly buffered, is UTF-8 and has no quote.
    pub fn peek_unquoted_line(&self) -> Option<&str> {
        let buffer = self.stream.buffer();
        let end = memchr2(self.terminator, b'"', buffer).filter(|&end| buffer[end] == b'\n')?;
        str::from_utf8(&buffer[..end]).ok()
    }

    /// Skips a line of `length` bytes and its terminator.
    pub fn skip_line(&mut self, length: usize) {
        self.stream.consume(length + 1);
    }
}

impl Read for LineFeed {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let buffer = self.stream.fill_buf()?;
        let buffer = &buffer[..buffer.len().min(output.len())];
        let length = memchr(self.terminator, buffer).map_or(buffer.len(), |end| end + 1);
        output[..length].copy_from_slice(&buffer[..length]);
        self.stream.consume(length);
        Ok(length)
    }
}

/// Overwrites `ends` with the offset at which each cell of `line` ends.
pub fn find_cell_ends(line: &[u8], separator: u8, ends: &mut Vec<usize>) {
    ends.clear();
    // Cells are too short for `memchr` to pay for a call each, so this compares eight bytes in one integer.
    let (words, remainder) = line.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let mut matches = match_bytes(u64::from_le_bytes(*word), separator);
        while matches != 0 {
            ends.push(8 * index + matches.trailing_zeros() as usize / 8);
            matches &= matches - 1;
        }
    }
    ends.extend((line.len() - remainder.len()..line.len()).filter(|&offset| line[offset] == separator));
    ends.push(line.len());
}
