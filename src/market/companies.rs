//! Each stock's sector, and the dates between which it belongs to the market.

use jiff::civil::Date;
use unicode_normalization::UnicodeNormalization;

use super::Dropped;
use super::input::columns::{COMPANIES, END, SECTOR, START, TICKER, WIKIDATA};
use super::tickers::{self, Tickers};
use crate::Result;
use crate::table::Source;
use crate::table::spelling::{self, Spelling};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Company {
    /// In lower case.
    pub sector: Option<String>,
    /// As written.
    pub wikidata: Option<String>,
    /// Each row's start and end. A stock that the table does not list has none, and always belongs.
    spans: Vec<[Date; 2]>,
}

impl Company {
    pub fn covers(&self, date: Date) -> bool {
        self.spans.is_empty() || self.spans.iter().any(|&[start, end]| (start..=end).contains(&date))
    }
}

/// One company for each stock. A stock may have several rows, for an index that it left and rejoined. Its sector and
/// item are then those of the earliest, since a later one was not known before.
pub(super) fn read(source: Option<&Source>, tickers: &Tickers, dropped: &mut Dropped) -> Result<Vec<Company>> {
    let mut companies = vec![Company::default(); tickers.names().len()];
    let Some(source) = source else { return Ok(companies) };
    let spelling = Spelling::of(source.open(COMPANIES)?, &[START, END], &[])?;
    let (mut table, mut rows) = (source.open(COMPANIES)?, Vec::new());
    while let Some(row) = table.next_row()? {
        let filled = |column| Some(row.get(column)).filter(|cell| !spelling::is_null(cell));
        let sector: Option<String> = filled(SECTOR).map(|name| name.nfkc().flat_map(char::to_lowercase).collect());
        let [start, end] =
            [spelling.date(&row, START)?.unwrap_or(Date::MIN), spelling.date(&row, END)?.unwrap_or(Date::MAX)];
        if end < start {
            return Err(row.error(format!("end {end} is before start {start}")));
        }
        let ticker = row.filled(TICKER)?;
        if let Some(stock) = tickers.find(&ticker) {
            rows.push((stock, [start, end], row.line(), [sector, filled(WIKIDATA).map(String::from)]));
        } else {
            dropped.companies_of_unknown_tickers += 1;
            dropped.unknown_companies.insert(tickers::name(&ticker));
        }
    }
    dropped.filtered_rows += table.filtered();
    rows.sort();
    if let Some([(stock, _, first, _), (_, _, line, _)]) =
        rows.array_windows().find(|[a, b]| (a.0, a.1) == (b.0, b.1) && a.3 != b.3)
    {
        let cause = format!(
            "{:?} is on line {first} too, with the same dates and another sector or item",
            tickers.names()[*stock]
        );
        return Err(crate::Error::line(source.name(), *line, cause));
    }
    for (stock, span, _, [sector, wikidata]) in rows {
        let company = &mut companies[stock];
        if company.spans.is_empty() {
            company.sector = sector;
        }
        company.wikidata = company.wikidata.take().or(wikidata);
        company.spans.push(span);
    }
    let unlisted = tickers.names().iter().zip(&companies).filter(|(_, company)| company.spans.is_empty());
    dropped.stocks_not_in_companies = unlisted.map(|(ticker, _)| ticker.clone()).collect();
    Ok(companies)
}
