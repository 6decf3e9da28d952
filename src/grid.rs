//! A table of text.

use std::fmt;

use serde::Serialize;

/// Rows of cells under a header. The first column holds names, and the others figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Grid {
    /// A cell for each column.
    pub header: Vec<String>,
    /// Each as long as the header.
    pub rows: Vec<Vec<String>>,
}

impl Grid {
    pub(crate) fn new<'a>(header: impl IntoIterator<Item = &'a str>, rows: impl Iterator<Item = Vec<String>>) -> Self {
        Self { header: header.into_iter().map(String::from).collect(), rows: rows.collect() }
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let all = || [&self.header].into_iter().chain(&self.rows);
        let width = |column| all().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for (index, row) in all().enumerate() {
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                match (index, column) {
                    (0, 0) => write!(f, "{cell:<width$}"),
                    (_, 0) => write!(f, "\n{cell:<width$}"),
                    _ => write!(f, "  {cell:>width$}"),
                }?;
            }
        }
        Ok(())
    }
}
