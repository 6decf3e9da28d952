//! The parts of a post, from the cells of its row.

use std::borrow::Cow;

use serde_json::Value;

use super::columns::{BODY, CONTENT, EMBEDDING, ID, LONG_TAGS, LONG_TEXT, TAGS, TEXT, TITLE};
use crate::table::Row;
use crate::table::spelling::is_null;
use crate::{Result, limits};

/// What Reddit leaves of a body that is gone.
const GONE: [&str; 2] = ["[removed]", "[deleted]"];

/// The whole text of a long tweet, else the text, else the title and the body, else the content.
pub fn text<'a>(row: &Row<'a>) -> Result<Cow<'a, str>> {
    let filled = |text: Cow<'a, str>| Some(text).filter(|text| !text.is_empty());
    let whole = filled(row.raw(LONG_TEXT)).and_then(|cell| match serde_json::from_str::<Value>(&cell) {
        Ok(Value::Object(nested)) => Some(nested.get("full_text").or(nested.get("text"))?.as_str()?.to_owned().into()),
        // Python's spelling of an object.
        _ if cell.starts_with("{'") => None,
        _ => Some(cell),
    });
    let titled = || match (filled(row.raw(TITLE)), filled(row.raw(BODY))) {
        (Some(title), Some(body)) if title != body && !GONE.contains(&&*body) => {
            Some(format!("{title}\n{body}").into())
        }
        (title, body) => title.or(body),
    };
    match whole.or_else(|| filled(row.raw(TEXT))).or_else(titled).or_else(|| filled(row.raw(CONTENT))) {
        None if ![TEXT, TITLE, BODY, CONTENT, EMBEDDING].iter().any(|&column| row.has(column)) => {
            Err(row.error(format!("the post has neither text nor embedding: {}", row.no_column(TEXT))))
        }
        text => Ok(text.unwrap_or_default()),
    }
}

/// Empty if the post has none.
pub fn id<'a>(row: &Row<'a>) -> Result<Cow<'a, str>> {
    let id = row.get(ID);
    // A hexadecimal id can have an `e` between digits too, but no point or sign.
    if id.contains(['e', 'E']) && (id.contains(['.', '+']) || id.len() < 5) && id.parse::<f64>().is_ok() {
        return Err(
            row.error(format!("id {id} may have been rounded, so it cannot tell posts apart; write ids as text"))
        );
    }
    Ok(if is_null(&id) { "".into() } else { id.strip_suffix(".0").map(|whole| whole.to_owned().into()).unwrap_or(id) })
}

/// Empty if the post has none.
pub fn embedding<'a>(row: &Row<'a>) -> Result<Cow<'a, [f32]>> {
    let vector = match row.value(EMBEDDING).floats() {
        Some(floats) => Some(floats),
        None => {
            let list = row.get(EMBEDDING);
            if list.is_empty() {
                return Ok(Cow::Borrowed(&[]));
            }
            let numbers = list.split(['[', ']', ',', ' ', '\t', '\r', '\n']).filter(|number| !number.is_empty());
            // By way of 64 bits, to round as a Parquet column of them does.
            numbers.map(|number| number.parse::<f64>().ok().map(|number| number as f32)).collect()
        }
    };
    let width = vector.as_ref().map_or(0, |vector| vector.len());
    limits::check_count("numbers in an embedding", width, limits::EMBEDDING_WIDTH).map_err(|cause| row.error(cause))?;
    let vector = vector.filter(|vector| !vector.is_empty() && vector.iter().all(|number| number.is_finite()));
    vector.ok_or_else(|| row.error("embedding must be a list of one or more finite 32-bit numbers"))
}

/// The items of a list as JSON, Python or a person writes it, or the one ticker that the cell is.
pub fn tickers(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(['[', ']', ',', ';', '|', '"', '\'']).map(str::trim).filter(|ticker| !ticker.is_empty())
}

/// The symbols that the platform found in the post, else those that its text has.
pub fn cashtags(row: &Row, text: &str) -> Vec<String> {
    let mut tags = Vec::new();
    for cell in [LONG_TAGS, TAGS].map(|column| row.raw(column)).iter().filter(|cell| !cell.is_empty()) {
        match serde_json::from_str(cell) {
            Ok(value @ (Value::Array(_) | Value::Object(_))) => gather_tags(&value, &mut tags),
            // Python's spelling of an object: the text has the same tags.
            _ if cell.contains('{') => {}
            _ => tags.extend(tickers(cell).map(str::to_owned)),
        }
    }
    // A long tweet's own entities are those of its whole text.
    if let Some(long) = Some(row.raw(LONG_TEXT)).filter(|cell| cell.starts_with('{'))
        && let Ok(long) = serde_json::from_str::<Value>(&long)
    {
        gather_tags(&long["entities"], &mut tags);
    }
    if tags.is_empty() {
        let starts = text.split('$').skip(1).filter(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()));
        tags.extend(starts.map(|rest| {
            let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-').unwrap_or(rest.len());
            rest[..end].trim_end_matches(['.', '-']).to_owned()
        }));
    }
    tags
}

fn gather_tags(value: &Value, tags: &mut Vec<String>) {
    match value {
        Value::String(tag) => tags.push(tag.clone()),
        Value::Array(items) => items.iter().for_each(|item| gather_tags(item, tags)),
        Value::Object(fields) => {
            let keys = ["cashtags", "symbols", "tag", "symbol", "text"];
            keys.iter().filter_map(|key| fields.get(*key)).take(1).for_each(|inner| gather_tags(inner, tags));
        }
        _ => {}
    }
}
