//! The user's options for reading tables, and what they mean for one particular table.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::{Column, Heading, Wanted};
use crate::{Error, Interrupt, Result};

/// Keeps the rows in which a column has one of some values, or none of them: `SERIES=EQ,BE` or `lang!=fr`. It applies
/// to each table that has the column, or with `prices.SERIES=EQ` to one table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter {
    heading: String,
    excludes: bool,
    values: Vec<String>,
}

impl Filter {
    pub(super) fn keeps(&self, cell: &str) -> bool {
        self.values.iter().any(|value| value.eq_ignore_ascii_case(cell)) != self.excludes
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('=').filter(|(heading, _)| !heading.trim_matches(['!', ' ']).is_empty());
        let (heading, values) =
            parts.ok_or_else(|| Error::Setting(format!("a row filter is written like SERIES=EQ, not {text:?}")))?;
        Ok(Self {
            heading: heading.trim_end_matches('!').trim().into(),
            excludes: heading.ends_with('!'),
            values: values.split(',').map(|value| value.trim().into()).collect(),
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}={}", self.heading, if self.excludes { "!" } else { "" }, self.values.join(","))
    }
}

impl TryFrom<String> for Filter {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        filter.to_string()
    }
}

/// The user's column names, row filters and text encodings. Each may be limited to one kind of table.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The table, the column's label and its heading.
    columns: Vec<(Option<&'static str>, String, String)>,
    filters: Vec<(Option<&'static str>, Filter)>,
    encodings: Vec<(Option<&'static str>, &'static Encoding)>,
    /// It is checked before each chunk of rows.
    pub interrupt: Interrupt,
}

impl ReadOptions {
    /// Refuses a column that none of the kinds of `tables` has, and an unknown encoding.
    pub fn new(
        tables: &[Wanted],
        columns: &BTreeMap<String, String>,
        filters: &[Filter],
        encodings: Option<&str>,
    ) -> Result<Self> {
        let scoped = |text: &str, separator: char| {
            let within = |wanted: &Wanted| {
                Some((Some(wanted.table), text.strip_prefix(wanted.table)?.strip_prefix(separator)?.to_owned()))
            };
            tables.iter().find_map(within).unwrap_or((None, text.to_owned()))
        };
        let column = |(name, heading): (&String, &String)| {
            let (table, label) = scoped(name, '.');
            let known = || tables.iter().filter(|wanted| applies(table, wanted)).flat_map(|wanted| wanted.columns);
            if known().any(|column| column.has_label(&label)) {
                return Ok((table, label, heading.trim().to_owned()));
            }
            let mut labels: Vec<_> = known().map(|column| column.label.replace(' ', "_")).collect();
            labels.sort_unstable();
            labels.dedup();
            Err(Error::Setting(format!("`columns`: {name:?} is not one that is read; those are {}", labels.join(", "))))
        };
        let filter = |filter: &Filter| {
            let (table, heading) = scoped(&filter.heading, '.');
            (table, Filter { heading, ..filter.clone() })
        };
        let encoding = |text: &str| {
            let (table, name) = scoped(text.trim(), '=');
            let unknown =
                || format!("`encoding` {name:?} is not known; use a name such as gbk, shift_jis or windows-1252");
            Ok((table, Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| Error::Setting(unknown()))?))
        };
        Ok(Self {
            columns: columns.iter().map(column).collect::<Result<_>>()?,
            filters: filters.iter().map(filter).collect(),
            encodings: encodings.iter().flat_map(|all| all.split(',')).map(encoding).collect::<Result<_>>()?,
            interrupt: Interrupt::default(),
        })
    }

    pub(super) fn request(&self, wanted: Wanted) -> Request {
        let heading = |column: &Column| {
            let given =
                self.columns.iter().filter(|(table, label, _)| applies(*table, &wanted) && column.has_label(label));
            given.max_by_key(|(table, ..)| table.is_some()).map(|(.., heading)| heading.clone())
        };
        let encodings = self
            .encodings
            .iter()
            .filter(|(table, _)| applies(*table, &wanted) && (table.is_some() || !wanted.may_be_ours));
        let mut slot_hints = [0; 256];
        wanted.columns.iter().zip(0..).for_each(|(column, slot)| slot_hints[usize::from(column.key as u8)] = slot);
        let mut request = Request {
            wanted,
            slot_hints,
            slots: wanted.columns.iter().map(|column| Slot { column: *column, given: heading(column) }).collect(),
            filters: Vec::new(),
            others: 0..0,
            encoding: encodings.max_by_key(|(table, _)| table.is_some()).map(|&(_, encoding)| encoding),
        };
        for (_, filter) in self.filters.iter().filter(|(table, _)| applies(*table, &wanted)) {
            let slot = request.add(&filter.heading);
            request.filters.push((slot, filter.clone()));
        }
        request
    }

    /// Each heading that the user has named, with the kinds of `tables` that it could be in.
    pub fn named(&self, tables: &[Wanted]) -> Vec<(&str, Vec<&'static str>)> {
        let kinds = |table: Option<&str>, label: Option<&String>| {
            let has = |wanted: &Wanted| label.is_none_or(|label| wanted.columns.iter().any(|one| one.has_label(label)));
            tables.iter().filter(|wanted| applies(table, wanted) && has(wanted)).map(|wanted| wanted.table).collect()
        };
        let columns = self.columns.iter().map(|(table, label, heading)| (heading.as_str(), kinds(*table, Some(label))));
        columns
            .chain(self.filters.iter().map(|(table, filter)| (filter.heading.as_str(), kinds(*table, None))))
            .collect()
    }
}

fn applies(table: Option<&str>, wanted: &Wanted) -> bool {
    table.is_none_or(|table| table == wanted.table)
}

/// All that is asked of one table. The first slots are the wanted columns, the next serve the filters, and the last
/// are the `others`, which the reader knows only by their headings.
pub struct Request {
    pub wanted: Wanted,
    /// By the low byte of a column's key, its slot, unless another column has the same byte.
    slot_hints: [u8; 256],
    pub slots: Vec<Slot>,
    pub filters: Vec<(usize, Filter)>,
    pub others: Range<usize>,
    pub encoding: Option<&'static Encoding>,
}

pub struct Slot {
    pub column: Column,
    /// The heading that the user gave it.
    given: Option<String>,
}

impl Request {
    /// Like [`Wanted::slot`], usually without a search.
    #[inline]
    pub fn find_slot(&self, column: Column) -> Option<usize> {
        let hint = usize::from(self.slot_hints[usize::from(column.key as u8)]);
        let is_hit = self.wanted.columns.get(hint).is_some_and(|hinted| hinted.key == column.key);
        if is_hit { Some(hint) } else { self.wanted.slot(column) }
    }

    /// Also asks for the column with this heading, and returns its slot.
    pub fn add(&mut self, heading: &str) -> usize {
        self.slots.push(Slot { column: Column::new("equally named", &[]).nested(), given: Some(heading.into()) });
        self.slots.len() - 1
    }
}

impl Slot {
    /// How well the heading at a place fits, the lower the better: the user's, the known names, then no name.
    pub fn rank(&self, text: &[u8], heading: &Heading, place: usize) -> Option<usize> {
        if self.given.as_ref().is_some_and(|given| given.as_bytes().eq_ignore_ascii_case(text)) {
            return Some(0);
        }
        let is_unnamed = || text.is_empty() || heading.is("unnamed0") || heading.is("index");
        let unnamed = || (self.column.may_be_unnamed && place == 0 && is_unnamed()).then_some(usize::MAX);
        self.column.rank(heading).map(|rank| rank + 1).or_else(unnamed)
    }
}
