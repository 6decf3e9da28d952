//! Cuts a stream of JSON into objects, without parsing them or holding the whole file.

use std::io::{BufRead, BufReader, Read};
use std::mem;
use std::path::Path;

use super::file::{Text, open_text};
use super::json::PAGE_KEYS;
use crate::Error;
use crate::limits::{JSON_DEPTH, ROW_BYTES, ROW_MIB, check_count, too_long};

/// Unparsed objects.
#[derive(Default)]
pub struct Objects {
    bytes: Vec<u8>,
    /// Each one's first line, and where it ends.
    ends: Vec<(u64, usize)>,
}

impl Objects {
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.ends.iter().scan(0, |start, &(line, end)| Some((line, &self.bytes[mem::replace(start, end)..end])))
    }
}

pub struct JsonStream<'a> {
    path: &'a Path,
    reader: BufReader<Text>,
    by_line: bool,
    scanner: Scanner,
}

/// Follows brackets and strings, to find where objects end in a file that is not one to a line.
#[derive(Default)]
struct Scanner {
    /// Lines that have ended.
    lines: u64,
    object: Partial,
    /// The open lists of objects, each with the page that it interrupts, if any.
    lists: Vec<Partial>,
    in_string: bool,
    escaped: bool,
}

#[derive(Default)]
struct Partial {
    bytes: Vec<u8>,
    line: u64,
    depth: usize,
}

impl<'a> JsonStream<'a> {
    pub fn open(path: &'a Path, by_line: bool) -> crate::Result<Self> {
        Ok(Self { path, reader: BufReader::new(open_text(path, None)?), by_line, scanner: Scanner::default() })
    }

    /// The next chunk of objects; empty at the end.
    pub fn read(&mut self, bytes: usize) -> crate::Result<Objects> {
        let mut objects = Objects::default();
        let Self { path, reader, scanner, .. } = self;
        while objects.bytes.len() < bytes {
            let bytes = reader.fill_buf().map_err(|error| Error::file(path, error))?;
            if bytes.is_empty() && (scanner.object.depth > 0 || !scanner.lists.is_empty()) {
                return Err(Error::line(
                    path,
                    scanner.lines + 1,
                    "the file ends inside a list or object: is it cut short?",
                ));
            } else if bytes.is_empty() {
                break;
            } else if self.by_line {
                let read = reader.take(ROW_BYTES as u64).read_until(b'\n', &mut objects.bytes);
                scanner.lines += 1;
                if read.map_err(|error| Error::file(path, error))? == ROW_BYTES {
                    let advice = "; if it holds many objects, name the file .json";
                    return Err(Error::line(path, scanner.lines, too_long("line", ROW_MIB) + advice));
                }
                objects.ends.push((scanner.lines, objects.bytes.len()));
            } else {
                let scanned = bytes.iter().try_for_each(|&byte| scanner.take(byte, &mut objects));
                scanned.map_err(|cause| Error::line(path, scanner.lines + 1, cause))?;
                if scanner.object.bytes.len() > ROW_BYTES {
                    return Err(Error::line(path, scanner.object.line, too_long("object", ROW_MIB)));
                }
                let taken = bytes.len();
                reader.consume(taken);
            }
        }
        Ok(objects)
    }
}

impl Scanner {
    fn take(&mut self, byte: u8, objects: &mut Objects) -> Result<(), String> {
        self.lines += u64::from(byte == b'\n');
        if matches!(byte, b'{' | b'[') && !self.in_string {
            check_count("lists and objects within each other", self.lists.len() + self.object.depth + 1, JSON_DEPTH)?;
        }
        if self.object.depth == 0 {
            return self.between_objects(byte);
        }
        self.object.bytes.push(byte);
        match byte {
            b'\n' if self.in_string => {
                self.lines -= 1;
                return Err("a string is still open at the end of this line".into());
            }
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            // A page may be the whole file, so its objects go out one by one, and then the page with an empty list.
            b'[' if self.object.opens_page() => self.lists.push(mem::take(&mut self.object)),
            b'{' | b'[' => self.object.depth += 1,
            b'}' | b']' => self.object.depth -= 1,
            _ => {}
        }
        if self.object.depth == 0 && !self.object.bytes.is_empty() {
            objects.bytes.append(&mut self.object.bytes);
            objects.ends.push((self.object.line, objects.bytes.len()));
        }
        Ok(())
    }

    fn between_objects(&mut self, byte: u8) -> Result<(), String> {
        match byte {
            b'{' => {
                (self.object.line, self.object.depth) = (self.lines + 1, 1);
                self.object.bytes.push(byte);
            }
            b'[' => self.lists.push(Partial::default()),
            b']' => {
                self.object = self.lists.pop().ok_or("this ] closes no list")?;
                self.object.bytes.extend((self.object.depth > 0).then_some(byte));
            }
            _ if byte == b',' || byte.is_ascii_whitespace() => {}
            _ => return Err("expected a JSON object for each row; with pandas, write orient=\"records\"".into()),
        }
        Ok(())
    }
}

impl Partial {
    /// Whether the `[` at its end is the value of a page's key.
    fn opens_page(&self) -> bool {
        let key =
            || self.bytes.strip_suffix(b"[")?.trim_ascii_end().strip_suffix(b":")?.trim_ascii_end().strip_suffix(b"\"");
        let ends_in = |text: &[u8], key: &[u8]| text.strip_suffix(key).is_some_and(|rest| rest.ends_with(b"\""));
        self.depth == 1 && key().is_some_and(|text| PAGE_KEYS.iter().any(|key| ends_in(text, key)))
    }
}
