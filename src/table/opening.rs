//! Opening a table, for its rows or only for its headings.

use super::header::listed;
use super::rows::trimmed;
use super::{Heading, Source, TableReader, Wanted};
use crate::{Error, Result};

impl Source {
    pub(crate) fn open(&self, wanted: Wanted) -> Result<TableReader<'_>> {
        TableReader::open(self, self.options.request(wanted))
    }

    pub(crate) fn headings(&self, wanted: Wanted) -> Result<Vec<String>> {
        self.open(wanted)?.headings()
    }

    /// The headings that hold none of the wanted columns.
    pub(crate) fn other_headings(&self, wanted: Wanted) -> Result<Vec<String>> {
        let (mut headings, request) = (self.headings(wanted)?, self.options.request(wanted));
        for slot in &request.slots[..wanted.columns.len()] {
            let rank = |(place, text): (usize, &String)| {
                Some((slot.rank(text.as_bytes(), &Heading::new(text), usize::MAX)?, place))
            };
            headings
                .iter()
                .enumerate()
                .filter_map(rank)
                .min()
                .into_iter()
                .for_each(|(_, place)| _ = headings.remove(place));
        }
        Ok(headings)
    }

    /// Also reads the columns with these headings, for [`Row::others`](super::Row::others).
    pub(crate) fn open_with_others(&self, wanted: Wanted, headings: &[String]) -> Result<TableReader<'_>> {
        let mut request = self.options.request(wanted);
        request.others = request.slots.len()..request.slots.len() + headings.len();
        headings.iter().for_each(|heading| _ = request.add(heading));
        TableReader::open(self, request)
    }

    /// Refuses a heading that the user has named if none of these tables has it, so that a typing error is not ignored.
    pub(crate) fn check_heading(heading: &str, tables: &[(Wanted, &Self)]) -> Result<()> {
        let mut first = None;
        for &(wanted, source) in tables {
            let headings = source.headings(wanted)?;
            if headings.iter().any(|found| found.eq_ignore_ascii_case(heading)) {
                return Ok(());
            }
            first.get_or_insert((source, headings));
        }
        first.map_or(Ok(()), |(source, headings)| {
            let cause = format!("no table has a column {heading:?}; the columns found here are {}", listed(&headings));
            Err(Error::file(source.name(), cause))
        })
    }

    /// The cells of the row on a line, each with its heading.
    pub(crate) fn cells_on(&self, wanted: Wanted, line: u64) -> Result<Vec<(String, String)>> {
        let (headings, mut request) = (self.headings(wanted)?, self.options.request(wanted));
        let slots: Vec<_> = headings.iter().map(|heading| request.add(heading)).collect();
        let mut table = TableReader::open(self, request)?;
        while let Some(row) = table.next_row()? {
            if row.line() == line {
                return Ok(headings
                    .into_iter()
                    .zip(slots.iter().map(|&slot| trimmed(row.in_slot(slot)).into()))
                    .collect());
            }
        }
        Ok(Vec::new())
    }
}
