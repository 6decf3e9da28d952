//! A JSON object as a row. Only top-level keys count: a tweet nests others of the same names.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::header::{Places, no_column};
use super::request::Request;
use super::rows::TextRows;
use super::{Column, Heading, NOT_UTF8};
use crate::Error;

/// Under these keys, an API's page holds its rows.
pub const PAGE_KEYS: [&[u8]; 4] = [b"data", b"messages", b"articles", b"results"];
/// All that is left of X's page when a search finds nothing.
const EMPTY_PAGE_KEY: &[u8] = b"meta";

/// Where the wanted cells lay in the last object. Most objects of a file have the same keys.
#[derive(Default)]
pub struct Shape<'a> {
    /// Each with whether its value was null.
    keys: Vec<(Cow<'a, [u8]>, bool)>,
    records: Vec<Places>,
}

impl<'a> Shape<'a> {
    fn fit(&mut self, fields: &[Field<'a>], request: &Request) -> Result<(), String> {
        let keys = || fields.iter().map(|(key, value)| (key, value.get() == "null"));
        if self.records.is_empty() || !keys().eq(self.keys.iter().map(|(key, null)| (key, *null))) {
            self.records = if fields.iter().any(|(key, _)| key.starts_with(b"('")) {
                request.places(&request.titles(names(fields).iter().map(String::as_str)))?
            } else {
                vec![places(fields, request)]
            };
            self.keys = keys().map(|(key, null)| (key.clone(), null)).collect();
        }
        Ok(())
    }
}

/// Adds the rows of one object that starts on `line`: itself, or those of the page that it is.
pub fn parse<'a>(bytes: &'a [u8], line: u64, rows: &mut TextRows, shape: &mut Shape<'a>) -> crate::Result<()> {
    let path = rows.source.name();
    let json = str::from_utf8(bytes).map_err(|_| Error::line(path, line, NOT_UTF8))?.trim_end();
    if json.is_empty() {
        return Ok(());
    }
    let fields = serde_json::from_str(json).map_err(|error| {
        Error::line(path, line + (error.line() as u64).saturating_sub(1), syntax_cause(json, &error))
    })?;
    add(&fields, line, rows, shape, true)
}

/// The keys of an object and, if it is a page, of its rows.
pub fn keys(bytes: &[u8]) -> Vec<String> {
    let Ok(Fields(fields)) = serde_json::from_slice(bytes) else { return Vec::new() };
    let rows = page(&fields).and_then(|page| items(page).ok()).unwrap_or_default();
    rows.iter().flat_map(|Fields(fields)| names(fields)).chain(names(&fields)).collect()
}

fn names(fields: &[Field]) -> Vec<String> {
    fields.iter().map(|(key, _)| String::from_utf8_lossy(key).into_owned()).collect()
}

fn page<'a>(fields: &[Field<'a>]) -> Option<&'a RawValue> {
    fields.iter().find(|(key, _)| PAGE_KEYS.contains(&key.as_ref())).map(|&(_, page)| page)
}

fn add<'a>(
    Fields(fields): &Fields<'a>,
    line: u64,
    rows: &mut TextRows,
    shape: &mut Shape<'a>,
    may_be_page: bool,
) -> crate::Result<()> {
    let (path, wanted) = (rows.source.name(), rows.request.wanted);
    let fail = |cause: String| Error::line(path, line, cause);
    shape.fit(fields, &rows.request).map_err(fail)?;
    if let Some(missing) = shape.records[0].cells[..wanted.required].iter().position(Option::is_none) {
        return match page(fields).filter(|_| may_be_page) {
            Some(page) => {
                items(page).map_err(fail)?.iter().try_for_each(|fields| add(fields, line, rows, shape, false))
            }
            None if matches!(&fields[..], [(key, _)] if key.as_ref() == EMPTY_PAGE_KEY) => Ok(()),
            None => Err(fail(no_column(&[wanted.columns[missing].label], &names(fields)))),
        };
    }
    shape.records.iter().try_for_each(|places| rows.push(line, places, |place, column| cell(fields[place].1, column)))
}

/// Unlike in a header, a null gives way to a less trusted name that has a value.
fn places(fields: &[Field], request: &Request) -> Places {
    let mut best = vec![None; request.slots.len()];
    for (place, (key, value)) in fields.iter().enumerate() {
        let heading = Heading::new(key);
        for (best, slot) in best.iter_mut().zip(&request.slots) {
            if let Some(rank) = slot.rank(key, &heading, place) {
                let found = (value.get() == "null", rank, place);
                *best = Some(best.unwrap_or(found).min(found));
            }
        }
    }
    Places { group: None, cells: best.into_iter().map(|found| found.map(|(.., place)| place)).collect() }
}

fn items(page: &RawValue) -> Result<Vec<Fields<'_>>, String> {
    let json = page.get();
    let items = if json.starts_with('{') {
        serde_json::from_str(json).map(|one| vec![one])
    } else {
        serde_json::from_str(json)
    };
    items.map_err(|_| "a page must hold a list of objects".into())
}

/// A string's text, or anything else as written: ids outgrow a double.
fn cell<'a>(value: &'a RawValue, column: &Column) -> Result<Cow<'a, str>, String> {
    let json = value.get();
    match json.as_bytes().first() {
        Some(b'"') if !json.contains('\\') => Ok(json[1..json.len() - 1].into()),
        Some(b'"') => match serde_json::from_str(json) {
            Ok(Bytes(bytes)) => Ok(String::from_utf8_lossy(&bytes).into_owned().into()),
            Err(error) => Err(format!("{}: {error}", column.label)),
        },
        Some(b'n') => Ok("".into()),
        Some(b'-' | b'0'..=b'9') => Ok(json.strip_suffix(".0").unwrap_or(json).into()),
        Some(b't' | b'f') => Ok(json.into()),
        Some(b'[' | b'{') if column.nested => Ok(json.into()),
        _ => Err(format!("{} must be a string or a number; with pandas, write orient=\"records\"", column.label)),
    }
}

fn syntax_cause(json: &str, error: &serde_json::Error) -> String {
    let column = error.column();
    let line = json.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let at = line.get(column.saturating_sub(1)..).unwrap_or_default();
    // Python's json module writes these, although JSON has no such words.
    if at.starts_with("NaN") || at.starts_with("Infinity") {
        return format!("the number at column {column} is not finite; write null for a missing value");
    }
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    format!("expected one JSON object: {cause} at column {column}")
}

type Field<'a> = (Cow<'a, [u8]>, &'a RawValue);

/// An object's keys and their unparsed values.
struct Fields<'a>(Vec<Field<'a>>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Bytes(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

/// A string read as bytes, which lets through the half of an emoji that ends a truncated tweet.
struct Bytes<'a>(Cow<'a, [u8]>);

impl<'de> Deserialize<'de> for Bytes<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(BytesVisitor)
    }
}

struct BytesVisitor;

impl<'de> Visitor<'de> for BytesVisitor {
    type Value = Bytes<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E: de::Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Bytes(bytes.into()))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Bytes(bytes.to_vec().into()))
    }
}
