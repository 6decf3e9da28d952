//! Tables whose cells are separated by commas or the like.

use std::io::{self, Cursor, Read, Take};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use super::file::{Text, open_text};
use super::header::{Places, Title, headings, no_column};
use super::line_feed::{LineFeed, find_cell_ends};
use super::request::Request;
use super::rows::TextRows;
use super::value::is_null;
use super::{Heading, NOT_UTF8};
use crate::limits::{HEADER_MIB, ROW_BYTES, ROW_MIB, too_long};
use crate::{Error, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for in this many bytes and lines.
const HEAD_BYTES: usize = HEADER_MIB << 20;
const HEAD_LINES: usize = 50;
/// So many bytes usually hold those lines.
const SHORT_HEAD_BYTES: usize = 8 << 10;

pub struct Delimited<'a> {
    path: &'a Path,
    reader: csv::Reader<Take<LineFeed>>,
    pub separator: u8,
    /// The header's rows, which come again where files were joined.
    header: Vec<ByteRecord>,
    pub titles: Vec<Title>,
    /// The cells that a row must have: up to the last heading.
    width: usize,
    /// The cells that a row may have: those of the latest header.
    most_cells: usize,
    places: Vec<Places>,
    /// A ruler added after the file's last line. It is part of a cell only if a quote was left open.
    end: [u8; 5],
    /// The lines that `reader` has not seen: those up to the header's last, and the plain lines so far.
    skipped_line_count: u64,
    line: u64,
    record: ByteRecord,
    /// Whether a cell of the record has a line break.
    has_breaks: bool,
    /// Scratch space for a plain line.
    cell_ends: Vec<usize>,
}

impl<'a> Delimited<'a> {
    pub fn open(path: &'a Path, request: &Request) -> Result<Self> {
        let mut text = open_text(path, request.encoding)?;
        let mut head = read_head(&mut text).map_err(|error| Error::file(path, error))?;
        let newline = line_ending(&head);
        let mut lines: Vec<_> = head.split_inclusive(|&byte| byte == newline).take(HEAD_LINES).collect();
        lines.pop_if(|last| head.len() == HEAD_BYTES && !last.ends_with(&[newline]));
        if lines.is_empty() && !head.is_empty() {
            return Err(Error::line(path, 1, too_long("header", HEADER_MIB)));
        }
        let Header { rows: header, titles, separator, first } = find_header(path, &lines, request)?;
        let places = request.places(&titles).map_err(|cause| Error::line(path, first as u64 + 1, cause))?;

        let above = first + header.len();
        let body = head.split_off(lines[..above].iter().map(|line| line.len()).sum());
        // With a final newline every record ends in one, which `advance` counts lines by.
        let end = [newline, b'=', b'-', b'=', newline];
        let rows: Text = Box::new(Cursor::new(body).chain(text).chain(Cursor::new(end)));
        Ok(Self {
            path,
            reader: dialect(separator)
                .terminator(Terminator::Any(newline))
                .from_reader(LineFeed::new(rows, newline).take(0)),
            separator,
            most_cells: header[0].len(),
            header,
            width: titles.iter().rposition(|(name, _)| !name.is_empty()).map_or(0, |last| last + 1),
            titles,
            places,
            end,
            skipped_line_count: above as u64,
            line: above as u64,
            record: ByteRecord::new(),
            has_breaks: false,
            cell_ends: Vec::new(),
        })
    }

    pub fn read(&mut self, rows: &mut TextRows, bytes: usize) -> Result<()> {
        rows.reserve_text(bytes);
        while rows.bytes() < bytes && self.advance()? {
            let fail = |cause: &str| Error::line(self.path, self.line, cause);
            if self.has_open_quote() {
                return Err(fail("a quote opens a cell here and runs on over later rows; close it, or double it"));
            }
            let cells = self.record.len();
            let mut beyond = self.record.iter().skip(self.most_cells);
            if cells < self.width || beyond.any(|cell| !cell.trim_ascii().is_empty()) {
                return Err(fail(&format!("the header has {} cells and this row has {cells}", self.width)));
            }
            // Only the cells that are used need be text. Most rows are, and are checked in one go.
            let text = str::from_utf8(self.record.as_slice()).ok();
            let cell = |place: usize| {
                let checked = text.zip(self.record.range(place)).and_then(|(text, range)| text.get(range));
                let cell = checked.map_or_else(|| str::from_utf8(self.record.get(place).unwrap_or_default()), Ok);
                let advice =
                    |_| format!("{NOT_UTF8}, or name its encoding with `encoding`, such as gbk or windows-1252");
                cell.map(|cell| cell.trim_end_matches('\r').into()).map_err(advice)
            };
            self.places.iter().try_for_each(|places| rows.push(self.line, places, |place, _| cell(place)))?;
            self.read_plain_lines(rows, bytes);
        }
        Ok(())
    }

    /// Adds lines to `rows` without the CSV parser, until `rows` has `max_bytes` or a line may be anything but a valid
    /// row of unquoted data.
    fn read_plain_lines(&mut self, rows: &mut TextRows, max_bytes: usize) {
        let [Places { group: None, cells: cell_indices }] = &self.places[..] else { return };
        let parser_line = self.reader.position().line();
        let (feed, ends) = (self.reader.get_mut().get_mut(), &mut self.cell_ends);
        while rows.bytes() < max_bytes
            && let Some(line) = feed.peek_unquoted_line()
            && line.as_bytes().first().is_some_and(u8::is_ascii_alphanumeric)
        {
            let (line_length, line) = (line.len(), line.strip_suffix('\r').unwrap_or(line));
            find_cell_ends(line.as_bytes(), self.separator, ends);
            let first_cell = line.as_bytes()[..ends[0]].trim_ascii();
            let may_be_header =
                self.header.iter().any(|header| header.get(0).map(<[u8]>::trim_ascii) == Some(first_cell));
            if may_be_header || !(self.width..=self.most_cells).contains(&ends.len()) {
                break;
            }
            self.line = self.skipped_line_count + parser_line;
            self.skipped_line_count += 1;
            rows.push_line(self.line, line, ends, cell_indices);
            feed.skip_line(line_length);
        }
    }

    /// Moves to the next record that holds data, if there is one.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.reader.get_mut().set_limit(ROW_BYTES as u64);
            let found =
                self.reader.read_byte_record(&mut self.record).map_err(|error| Error::file(self.path, error))?;
            // The reader's own start of a record lies before any blank lines, so count back from its end.
            let (bytes, cut) = (self.record.as_slice(), self.reader.get_ref().limit() == 0);
            self.has_breaks = bytes.contains(&self.end[0]);
            let inner = if self.has_breaks { bytes.iter().filter(|&&byte| byte == b'\n').count() } else { 0 };
            let breaks = inner + usize::from(!cut && !bytes.ends_with(&self.end));
            self.line = (self.skipped_line_count + self.reader.position().line())
                .saturating_sub(breaks as u64)
                .max(self.line + 1);
            if cut {
                return Err(Error::line(self.path, self.line, too_long("row", ROW_MIB) + "; is a quote left open?"));
            }
            if found && self.extends_header() {
                self.most_cells = self.record.len();
            } else if !found || !self.is_filler() {
                return Ok(found);
            }
        }
    }

    /// The header again with more columns at its end, as in a log whose later entries say more. Those are not read.
    fn extends_header(&self) -> bool {
        let [header] = &self.header[..] else { return false };
        let own = header.iter().map(<[u8]>::trim_ascii);
        self.record.len() > header.len() && self.record.iter().take(header.len()).map(<[u8]>::trim_ascii).eq(own)
    }

    /// An empty row, a ruler, a comment, or the header again where files were joined.
    fn is_filler(&self) -> bool {
        let bytes = self.record.as_slice();
        let cells = || self.record.iter().map(<[u8]>::trim_ascii);
        // A post may start like a comment, but its row has more to it.
        let is_comment =
            bytes.starts_with(b"# ") && (self.record.len() != self.width || cells().skip(1).all(<[u8]>::is_empty));
        bytes.iter().all(|byte| byte.is_ascii_whitespace() || b"-=".contains(byte))
            || is_comment
            || self.header.iter().any(|header| cells().eq(header.iter().map(<[u8]>::trim_ascii)))
    }

    /// Files are often written without quoting, and a stray quote would swallow the rows up to the next one unseen.
    fn has_open_quote(&self) -> bool {
        let bytes = self.record.as_slice();
        let swallows = |(place, cell): (usize, &[u8])| cell.contains(&self.end[0]) && self.holds_rows(place, cell);
        self.has_breaks && (bytes.ends_with(&self.end) || self.record.iter().enumerate().any(swallows))
    }

    /// Whether the lines of the cell at a place look like rows of this table, and not like a text with line breaks.
    fn holds_rows(&self, place: usize, cell: &[u8]) -> bool {
        let lines: Vec<Vec<_>> = cell
            .split(|&byte| byte == self.end[0])
            .map(|line| line.split(|&byte| byte == self.separator).collect())
            .collect();
        let tabs = if self.separator == b'\t' { lines.iter().map(|line| line.len() - 1).sum() } else { 0 };
        let whole_lines = &lines[1..lines.len() - 1];
        let all_fit =
            self.width > 1 && whole_lines.len() > 1 && whole_lines.iter().all(|line| line.len() == self.width);
        // The first column that is asked for is the date, where there is one. A swallowed row has its own in that place.
        let is_dated = self.places[0].cells[0].is_some_and(|dates| {
            let own = self.record.get(dates).map(pattern).unwrap_or_default();
            let is_alike = |(index, line): (usize, &Vec<&[u8]>)| {
                let found = if index == 0 { dates.checked_sub(place) } else { Some(dates) }.and_then(|at| line.get(at));
                line.len() > 1 && found.is_some_and(|cell| pattern(cell) == own)
            };
            own.len() > 4 && own.contains(&b'0') && lines.iter().enumerate().any(is_alike)
        });
        tabs + 1 >= self.width.max(2) || all_fit || is_dated
    }
}

/// Reads at least [`HEAD_LINES`] whole lines, or else up to [`HEAD_BYTES`].
fn read_head(text: &mut Text) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(SHORT_HEAD_BYTES);
    text.take(SHORT_HEAD_BYTES as u64).read_to_end(&mut head)?;
    if memchr::memchr_iter(line_ending(&head), &head).count() <= HEAD_LINES {
        text.take((HEAD_BYTES - head.len()) as u64).read_to_end(&mut head)?;
    }
    Ok(head)
}

/// What the dates of one file share: their punctuation, with a mark for each word, short number and long number's digit.
fn pattern(cell: &[u8]) -> Vec<u8> {
    let kind = |byte: u8| match byte {
        b'0'..=b'9' => b'0',
        _ if byte.is_ascii_alphabetic() => b'a',
        _ => byte,
    };
    let runs = cell.trim_ascii().chunk_by(|&a, &b| kind(a) == kind(b));
    runs.flat_map(|run| std::iter::repeat_n(kind(run[0]), if run.len() > 7 { run.len() } else { 1 })).collect()
}

struct Header {
    rows: Vec<ByteRecord>,
    titles: Vec<Title>,
    separator: u8,
    /// The lines above it.
    first: usize,
}

/// The first line that, at some separator, has every required column.
fn find_header(path: &Path, lines: &[&[u8]], request: &Request) -> Result<Header> {
    let mut nearest: Option<(usize, Vec<&str>, Vec<Title>)> = None;
    for (first, text) in lines.iter().enumerate() {
        for separator in SEPARATORS {
            let split = |text: &&[u8]| split_line(text, separator);
            let Some(row) = split(text) else { continue };
            let below = lines[first + 1..].iter().map(|text| split(text).unwrap_or_default());
            let (rows, titles) = stacked(&row, below, request)
                .unwrap_or_else(|| (vec![row.clone()], names(&row).into_iter().map(|name| (name, None)).collect()));
            let missing = request.missing(&titles);
            // One cell that passes for a name is more likely a title, or a row cut at the wrong separator.
            let is_title = row.len() == 1 && text.iter().any(|byte| SEPARATORS.contains(byte));
            if missing.is_empty() && !is_title {
                return Ok(Header { rows, titles, separator, first });
            }
            let is_nearer = |(_, fewest, widest): &(usize, Vec<&str>, Vec<Title>)| {
                (missing.len(), widest.len().min(2)) < (fewest.len(), titles.len().min(2))
            };
            if !missing.is_empty() && nearest.as_ref().is_none_or(is_nearer) {
                nearest = Some((first, missing, titles));
            }
        }
    }
    Err(match nearest {
        Some((first, missing, titles)) => Error::line(path, first as u64 + 1, no_column(&missing, &headings(&titles))),
        None => Error::file(path, "the file is empty"),
    })
}

/// The header that pandas writes for two levels of headings, as yfinance has. There is a row for each level. With an
/// index, each has its level's name above the dates, and a third row names only the dates. Without one, the dates are
/// named in the first row, and the second is empty there.
fn stacked(
    top: &ByteRecord,
    below: impl Iterator<Item = ByteRecord>,
    request: &Request,
) -> Option<(Vec<ByteRecord>, Vec<Title>)> {
    request.wanted.group?;
    let (upper, mut rows) = (names(top), vec![top.clone()]);
    let mut filled = below.inspect(|row| rows.push(row.clone())).filter(|row| !row.as_slice().trim_ascii().is_empty());
    let lower = names(&filled.next()?);
    let mut pairs: Vec<_> = upper.iter().zip(&lower).map(|(top, bottom)| (top.as_str(), bottom.as_str())).collect();
    // A title above a plain header must not pass for a level, or the first row of data would be lost.
    if pairs.iter().any(|(top, bottom)| top.is_empty() && !bottom.is_empty()) {
        return None;
    }
    let names_dates = |name: &str| request.slots[0].rank(name.as_bytes(), &Heading::new(name), 1).is_some();
    let index;
    if pairs.iter().any(|&(top, bottom)| names_dates(top) && bottom.is_empty()) {
        // Nor must a row of data that lacks its date.
        let is_data = |cell: &str| is_null(cell) || !cell.contains(char::is_alphabetic);
        if lower.iter().all(|cell| is_data(cell)) || lower.iter().any(|cell| cell.contains('.') && is_data(cell)) {
            return None;
        }
    } else {
        index = names(&filled.next()?);
        let dates = index.iter().position(|cell| !cell.is_empty())?;
        let names_level = ["", "price", "ticker"]
            .iter()
            .any(|name| upper.get(dates).is_some_and(|cell| cell.eq_ignore_ascii_case(name)));
        if !names_level || index[dates + 1..].iter().any(|cell| !cell.is_empty()) {
            return None;
        }
        *pairs.get_mut(dates)? = (&index[dates], "");
    }
    let titles = request.two_levels(&pairs);
    request.missing(&titles).is_empty().then_some((rows, titles))
}

/// Going by the first line, since quoted cells may hold breaks of another kind.
fn line_ending(head: &[u8]) -> u8 {
    let from_break = head.iter().skip_while(|byte| !b"\r\n".contains(byte));
    if from_break.take_while(|byte| b"\r\n".contains(byte)).any(|&byte| byte == b'\n') { b'\n' } else { b'\r' }
}

/// The first record of `line`, if it has one.
fn split_line(line: &[u8], separator: u8) -> Option<ByteRecord> {
    // Building a parser costs as much as reading a hundred rows, so a line that needs none is split directly.
    let cells = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
    if !cells.is_empty() && cells.iter().all(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte)) {
        return Some(cells.split(|&byte| byte == separator).collect());
    }
    dialect(separator).from_reader(line).into_byte_records().next()?.ok()
}

fn names(row: &ByteRecord) -> Vec<String> {
    row.iter().map(|cell| String::from_utf8_lossy(cell).trim().trim_matches('"').to_owned()).collect()
}

fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}
