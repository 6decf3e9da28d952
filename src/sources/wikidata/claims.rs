//! The claims table: what Wikidata says of each company.

use std::fmt;
use std::path::Path;

use jiff::civil::Date;

use crate::market::input::columns::{END, START, TICKER};
use crate::market::tickers::Tickers;
use crate::table::output::{csv_bytes, inert, unguarded};
use crate::table::spelling::Dates;
use crate::table::{Column, Source, Wanted};

const ITEM: Column = Column::new("qid", &["qid", "item", "wikidata"]);
const PROPERTY: Column = Column::new("property", &["property"]);
const VALUE: Column = Column::new("value", &["value"]);
const VALUE_LABEL: Column = Column::new("value_label", &["valuelabel"]);
const CLAIMS: Wanted = Wanted::new("claims", &[TICKER, ITEM, PROPERTY, VALUE, VALUE_LABEL, START, END], 4);

/// An item such as `Q312`, or a property such as `P127`. It is only ever a letter and a number, so it is safe in a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(char, u64);

impl Id {
    /// Takes the id alone or at the end of an address.
    pub fn parse(letter: char, text: &str) -> Result<Self, String> {
        let id = text.trim().rsplit('/').next().unwrap_or_default();
        let number = id.strip_prefix([letter, letter.to_ascii_lowercase()]).and_then(|digits| digits.parse().ok());
        number
            .map(|number| Self(letter, number))
            .ok_or_else(|| format!("{text:?} is not a Wikidata id such as {letter}127"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.0, self.1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    pub stock: usize,
    pub item: Id,
    pub property: Id,
    pub value: Id,
    pub span: Span,
    /// The value's name.
    pub label: String,
}

/// The first and the last date on which something holds, as far as they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Option<Date>,
    pub end: Option<Date>,
}

impl Span {
    /// When both hold, if they ever do.
    pub fn meet(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end.into_iter().chain(other.end).min());
        start.zip(end).is_none_or(|(start, end)| start <= end).then_some(Self { start, end })
    }

    pub fn cells(self) -> [String; 2] {
        [self.start, self.end].map(|date| date.map(|date| date.to_string()).unwrap_or_default())
    }
}

/// Sorts the claims and keeps each once. One that has dates stands for the same claim without them.
pub fn tidy(claims: &mut Vec<Claim>) {
    claims.sort_unstable();
    claims.reverse();
    claims.dedup_by(|claim, kept| {
        let is_same = (claim.stock, claim.property, claim.value) == (kept.stock, kept.property, kept.value);
        if is_same && claim.span == kept.span {
            kept.label = std::mem::take(&mut claim.label);
        }
        is_same && [kept.span, Span::default()].contains(&claim.span)
    });
    claims.reverse();
}

/// The claims about stocks that have prices, in order and each once.
pub fn read(path: &Path, tickers: &Tickers) -> crate::Result<Vec<Claim>> {
    let source = Source::file(path);
    let (mut table, dates) = (source.open(CLAIMS)?, Dates::new(&source, CLAIMS, &[START, END]));
    let mut claims = Vec::new();
    while let Some(row) = table.next_row()? {
        let id = |letter, column| Id::parse(letter, &row.get(column)).map_err(|cause| row.error(cause));
        let (item, property, value) = (id('Q', ITEM)?, id('P', PROPERTY)?, id('Q', VALUE)?);
        let span = Span { start: dates.get(&row, START)?, end: dates.get(&row, END)? };
        if let Some(stock) = tickers.find(unguarded(&row.filled(TICKER)?)) {
            claims.push(Claim { stock, item, property, value, span, label: inert(row.raw(VALUE_LABEL).trim()).into() });
        }
    }
    tidy(&mut claims);
    Ok(claims)
}

pub fn to_csv(claims: &[Claim], tickers: &Tickers) -> std::io::Result<Vec<u8>> {
    let cells = |Claim { stock, item, property, value, span, label }: &Claim| {
        let [start, end] = span.cells();
        [
            inert(&tickers.names()[*stock]).into_owned(),
            item.to_string(),
            property.to_string(),
            value.to_string(),
            inert(label).into(),
            start,
            end,
        ]
    };
    csv_bytes(["ticker", "qid", "property", "value", "value_label", "start", "end"], claims.iter().map(cells))
}
