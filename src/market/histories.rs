//! Every stock's bars, from all of the tables of prices.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::{Date, date};
use rayon::prelude::*;

use super::cleaning::{Bar, Fault, PriceRow, clean};
use super::input::columns::PRICES;
use super::input::prices;
use super::rules::BarRules;
use super::stock_splits::{SplitGap, adjust};
use super::tickers::{self, Tickers};
use super::{Dropped, Glitch, Rules, Tables};
use crate::table::Source;
use crate::{Error, Result, limits};

/// The first and last day of StockNet's prices, and between them those of its samples.
const STOCKNET: [Date; 4] = [date(2012, 9, 4), date(2014, 1, 1), date(2015, 12, 31), date(2017, 9, 1)];
/// A table is taken for misread if most of its bars are glitches, and at least this many.
const FEWEST_MISREAD: usize = 5;

/// Every stock that has a bar, in order of ticker, with its bars in order of date.
pub(super) struct Histories {
    pub tickers: Tickers,
    pub bars: Vec<Vec<Bar>>,
    /// Whether these are StockNet's own prices, and not just laid out like them.
    pub is_stocknet: bool,
    pub bar_rules: BarRules,
    pub unadjusted_files: usize,
    pub applied_splits: usize,
    /// The latest first.
    pub split_gaps: Vec<SplitGap>,
}

impl Histories {
    /// Bars that close after `now` are left out.
    pub fn read(tables: &Tables, rules: &Rules, now: Timestamp, dropped: &mut Dropped) -> Result<Self> {
        // All are gathered before any `?`, so that the same error comes first on every run.
        let read = |(index, source)| prices::read(source, index as u32, rules, now);
        let files: Vec<_> = tables.prices.par_iter().enumerate().map(read).collect();
        let (mut stocks, mut rows_in, mut unadjusted_files) =
            (BTreeMap::<_, (String, Vec<PriceRow>)>::new(), Vec::new(), 0);
        for file in files {
            let file = file?;
            unadjusted_files += usize::from(file.adjusted == Some(false));
            dropped.unfinished_bars += file.unfinished;
            dropped.blank_bars += file.blank;
            dropped.incomplete_bars += file.incomplete;
            dropped.filtered_rows += file.filtered;
            rows_in.push(file.rows.values().map(Vec::len).sum());
            for (ticker, rows) in file.rows {
                let (_, all) =
                    stocks.entry(tickers::key(&ticker)).or_insert_with(|| (tickers::name(&ticker), Vec::new()));
                if all.is_empty() { *all = rows } else { all.extend(rows) }
            }
        }
        let mut stocks: Vec<_> = stocks.into_values().collect();
        stocks.sort_by(|a, b| a.0.cmp(&b.0));
        let dates = || stocks.iter().flat_map(|(_, rows)| rows).map(|row| row.date);
        let span = tables.stocknet_layout.then(|| dates().min().zip(dates().max())).flatten();
        let is_stocknet = span.is_some_and(|(first, last)| {
            (STOCKNET[0]..=STOCKNET[1]).contains(&first) && (STOCKNET[2]..=STOCKNET[3]).contains(&last)
        });

        let bar_rules = rules.bar_rules(is_stocknet);
        let cleaned = stocks.into_par_iter().map(|(ticker, mut rows)| {
            rows.sort_by_key(|row| row.date);
            (ticker, clean(&rows, bar_rules.drop_halts))
        });
        let (mut names, mut bars, mut lost) = (Vec::new(), Vec::new(), vec![Vec::new(); tables.prices.len()]);
        for (ticker, cleaned) in cleaned.collect::<Vec<_>>() {
            if let Some(pair) = cleaned.conflict {
                return Err(conflict(&tables.prices, &ticker, pair));
            }
            dropped.duplicate_bars += cleaned.repeats;
            dropped.halted_bars += cleaned.halts;
            for (date, place, fault) in cleaned.faults {
                lost[place.table as usize].extend((fault != Fault::Open).then_some((place.line, fault)));
                let table = || tables.prices[place.table as usize].name().to_owned();
                dropped.note(fault, || Glitch {
                    ticker: ticker.clone(),
                    date,
                    table: table(),
                    line: place.line,
                    fault,
                });
            }
            if cleaned.bars.is_empty() {
                dropped.stocks_without_bars.push(ticker);
            } else {
                names.push(ticker);
                bars.push(cleaned.bars);
            }
        }
        tables
            .prices
            .iter()
            .zip(lost)
            .zip(rows_in)
            .try_for_each(|((source, lost), rows)| refuse_misread(source, &lost, rows))?;
        if bars.is_empty() {
            let cause = "the prices hold no bar with a positive high, low and close on a day that has closed";
            return Err(Error::file(&tables.name, cause));
        }
        limits::check_count("stocks", bars.len(), limits::STOCKS).map_err(|cause| Error::file(&tables.name, cause))?;

        let tickers = Tickers::new(names);
        let (applied_splits, split_gaps) = (0, Vec::new());
        let mut histories =
            Self { tickers, bars, is_stocknet, bar_rules, unadjusted_files, applied_splits, split_gaps };
        histories.adjust_for_splits(rules);
        Ok(histories)
    }

    fn adjust_for_splits(&mut self, rules: &Rules) {
        let real: Vec<_> = rules.real_moves.iter().map(|day| (self.tickers.find(&day.ticker), day.date)).collect();
        let adjust_stock = |(stock, bars): (usize, &mut Vec<Bar>)| {
            adjust(bars, |date| self.bar_rules.split_gaps && !real.contains(&(Some(stock), date)))
        };
        let adjustments: Vec<_> = self.bars.par_iter_mut().enumerate().map(adjust_stock).collect();
        for (ticker, done) in self.tickers.names().iter().zip(adjustments) {
            self.applied_splits += done.listed;
            self.split_gaps.extend(done.gaps.into_iter().map(|(date, ratio)| SplitGap {
                ticker: ticker.clone(),
                date,
                ratio,
            }));
        }
        self.split_gaps.sort_by_key(|gap| std::cmp::Reverse(gap.date));
    }
}

fn refuse_misread(source: &Source, lost: &[(u64, Fault)], rows: usize) -> Result<()> {
    let Some(&(line, fault)) =
        lost.iter().min_by_key(|(line, _)| line).filter(|_| lost.len() >= FEWEST_MISREAD && 2 * lost.len() > rows)
    else {
        return Ok(());
    };
    let advice = "name the columns as in `columns=close=HEADING`, or else mend or remove the file";
    let cause =
        format!("{fault}. {} of its {rows} bars are as bad, so the file was probably misread: {advice}", lost.len());
    Err(Error::line(source.name(), line, cause))
}

/// Names the column that tells the two rows apart, if one does.
fn conflict(sources: &[Source], ticker: &str, bars: [Bar; 2]) -> Error {
    let [first, second] = bars.map(|bar| (&sources[bar.place.table as usize], bar.place.line));
    let [own, other] = [first, second].map(|(source, line)| source.cells_on(PRICES, line).unwrap_or_default());
    let is_word = |cell: &str| cell.starts_with(char::is_alphabetic);
    let differing = own.iter().find_map(|(heading, cell)| {
        let (_, rival) = other.iter().find(|(name, _)| name == heading)?;
        (tickers::key(cell) != tickers::key(rival) && is_word(cell) && is_word(rival)).then_some((heading, cell, rival))
    });
    let advice = match differing {
        Some((heading, cell, rival)) => {
            format!(
                "{heading} is {cell:?} there and {rival:?} here, so keep one kind of row with `where={heading}={cell}`"
            )
        }
        None => {
            "each split or dividend re-adjusts all earlier prices, so download the whole history again rather than \
                 append to it"
                .into()
        }
    };
    let cause =
        format!("this bar of {ticker:?} on {} conflicts with {}:{}", bars[0].date, first.0.name().display(), first.1);
    Error::line(second.0.name(), second.1, format!("{cause}; {advice}"))
}
