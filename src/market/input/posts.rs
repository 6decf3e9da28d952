//! Tables of posts, read in parallel and a few chunks at a time.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rayon::prelude::*;

use super::columns::{POSTS, TICKERS};
use super::post_time::PostClock;
use super::{post_fields, post_owner};
use crate::market::calendar::Calendar;
use crate::market::collector::{Collector, Packet};
use crate::market::prices::Prices;
use crate::market::tickers::{self, Tickers};
use crate::market::{Dropped, Rules, Tables};
use crate::table::{Row, Rows, Source};
use crate::{Error, Result};

/// What a run of rows held, besides the posts that were collected.
#[derive(Default)]
struct Tally<'a> {
    /// The file, line and embedding width (0 for none) of the first post, and of the first that differs from it.
    widths: Vec<(&'a Path, u64, usize)>,
    unknown: usize,
    unknown_tickers: BTreeSet<String>,
    early: usize,
    late: usize,
    filtered: usize,
}

impl<'a> Tally<'a> {
    fn note_width(&mut self, found: (&'a Path, u64, usize)) {
        if self.widths.len() < 2 && self.widths.first().is_none_or(|first| first.2 != found.2) {
            self.widths.push(found);
        }
    }

    /// Adds the tallies in order, so that the same error comes first on every run.
    fn add(&mut self, later: Vec<Result<Self>>) -> Result<()> {
        for tally in later {
            let tally = tally?;
            tally.widths.into_iter().for_each(|found| self.note_width(found));
            self.unknown += tally.unknown;
            self.unknown_tickers.extend(tally.unknown_tickers);
            self.early += tally.early;
            self.late += tally.late;
            self.filtered += tally.filtered;
        }
        Ok(())
    }

    fn common_width(&self) -> Result<Option<usize>> {
        let [(first_path, first_line, expected), (path, line, found)] = self.widths[..] else {
            return Ok(self.widths.first().map(|first| first.2).filter(|&width| width > 0));
        };
        let [expected, found] = [expected, found]
            .map(|width| if width == 0 { "no embedding".to_owned() } else { format!("an embedding {width} wide") });
        let cause = format!("this post has {found}, but {}:{first_line} has {expected}", first_path.display());
        Err(Error::line(path, line, cause))
    }
}

/// A post whose embedding, the costly part, is still unread.
struct Placed<'a> {
    row: Row<'a>,
    text: Cow<'a, str>,
    id: Cow<'a, str>,
    /// The day, the stock and the time, for each stock that keeps it.
    cells: Vec<(usize, usize, Timestamp)>,
}

impl Placed<'_> {
    fn last_day(&self) -> Option<usize> {
        self.cells.iter().map(|cell| cell.0).max()
    }
}

/// Gives each post its stock and trading day.
pub struct PostReader<'a> {
    tables: &'a Tables,
    tickers: &'a Tickers,
    calendar: &'a Calendar,
    prices: &'a Prices,
    /// By venue.
    cutoffs: Vec<Vec<Timestamp>>,
    posts_zone: Option<TimeZone>,
    /// Posts of earlier days are not wanted.
    first_day: usize,
    collector: Collector,
}

impl<'a> PostReader<'a> {
    pub fn new(
        tables: &'a Tables,
        tickers: &'a Tickers,
        calendar: &'a Calendar,
        prices: &'a Prices,
        rules: &Rules,
        first_day: usize,
    ) -> Result<Self> {
        if let Some(suffix) = tickers.unknown_suffix().filter(|_| rules.exchange.is_none() && rules.timezone.is_none())
        {
            return Err(Error::file(
                &tables.name,
                format!(
                    "posts cannot be given their day, because tickers that end in .{suffix} are of no known exchange: name \
                     one with `exchange`, or give `timezone` and `close_time`"
                ),
            ));
        }
        let (cutoffs, posts_zone) = (calendar.cutoffs(rules.cutoff)?, rules.posts_zone()?);
        Ok(Self { tables, tickers, calendar, prices, cutoffs, posts_zone, first_day, collector: Collector::default() })
    }

    /// The posts, and the width of their embeddings if they have them.
    pub fn read(self, dropped: &mut Dropped) -> Result<(Collector, Option<usize>)> {
        let (owners, mut all) = (post_owner::owners(self.tables, self.tickers)?, Tally::default());
        all.add(
            self.tables.posts.par_iter().zip(owners).map(|(source, owner)| self.read_table(source, owner)).collect(),
        )?;
        let width = all.common_width()?;
        dropped.posts_of_unknown_tickers = all.unknown;
        dropped.unknown_tickers = all.unknown_tickers;
        dropped.posts_before_first_day = all.early;
        dropped.posts_after_last_day = all.late;
        dropped.filtered_rows += all.filtered;
        Ok((self.collector, width))
    }

    fn read_table(&self, source: &'a Source, owner: Option<&str>) -> Result<Tally<'a>> {
        let clock = PostClock::new(source, self.posts_zone.as_ref());
        let mut table = source.open(POSTS)?;
        let (mut tally, mut chunks) = (Tally::default(), table.next_chunks()?);
        while !chunks.is_empty() {
            let parse =
                chunks.into_par_iter().map(|chunk| self.read_rows(source.name(), &chunk.parse()?, owner, &clock));
            let (next, tallies) = rayon::join(|| table.next_chunks(), || parse.collect());
            tally.add(tallies)?;
            chunks = next?;
        }
        Ok(tally)
    }

    fn read_rows(&self, path: &'a Path, rows: &Rows, owner: Option<&str>, clock: &PostClock) -> Result<Tally<'a>> {
        let (mut tally, mut packet) = (Tally { filtered: rows.filtered(), ..Tally::default() }, Packet::default());
        let mut latest_unwanted: Option<Placed> = None;
        for row in rows.iter() {
            let post = self.place(row, owner, clock, &mut tally)?;
            if post.last_day().is_none_or(|day| day >= self.first_day) {
                self.collect(post, path, &mut tally, &mut packet)?;
            } else if latest_unwanted.as_ref().is_none_or(|latest| latest.last_day() < post.last_day()) {
                latest_unwanted = Some(post);
            }
        }
        // An old post is not kept, but its day can still tell when a feed that has stopped ended.
        latest_unwanted.map_or(Ok(()), |post| self.collect(post, path, &mut tally, &mut packet))?;
        self.collector.add(packet)?;
        Ok(tally)
    }

    fn place<'r>(&self, row: Row<'r>, owner: Option<&str>, clock: &PostClock, tally: &mut Tally) -> Result<Placed<'r>> {
        let (text, id, written) = (post_fields::text(&row)?, post_fields::id(&row)?, clock.read(&row)?);
        let listed = row.raw(TICKERS);
        let cashtags = match (post_fields::tickers(&listed).next(), owner) {
            (Some(_), _) => Vec::new(),
            (None, Some(owner)) => vec![owner.to_owned()],
            (None, None) => post_fields::cashtags(&row, &text),
        };
        let named = || post_fields::tickers(&listed).chain(cashtags.iter().map(String::as_str));
        let (mut cells, mut is_early, mut is_late) = (Vec::new(), false, false);
        for stock in named().filter_map(|ticker| self.tickers.find(ticker)) {
            let venue = self.calendar.venue_of(stock);
            let time = clock.instant(written, &self.calendar.venues[venue].clock.zone);
            match self.cutoffs[venue].partition_point(|&cutoff| cutoff < time) {
                0 => is_early = true,
                passed if passed == self.cutoffs[venue].len() => is_late = true,
                passed => cells.push((self.prices.day_for_posts(passed - 1, stock), stock, time)),
            }
        }
        cells.sort_unstable();
        cells.dedup();
        if cells.is_empty() {
            *(if is_late {
                &mut tally.late
            } else if is_early {
                &mut tally.early
            } else {
                &mut tally.unknown
            }) += 1;
            if !is_early && !is_late {
                tally.unknown_tickers.extend(named().map(tickers::name));
            }
        }
        Ok(Placed { row, text, id, cells })
    }

    fn collect(&self, post: Placed, path: &'a Path, tally: &mut Tally<'a>, packet: &mut Packet) -> Result<()> {
        let embedding = post_fields::embedding(&post.row)?;
        tally.note_width((path, post.row.line(), embedding.len()));
        if !post.cells.is_empty() {
            let stocks = self.tickers.names().len();
            let cells = post.cells.into_iter().map(|(day, stock, time)| (day * stocks + stock, time));
            packet.push(cells, &post.id, &post.text, &embedding);
        }
        Ok(())
    }
}
