//! When a post was written. A wrong guess would leak the future, so a time that could be two is refused, or taken for
//! the later one.

use std::borrow::Cow;
use std::sync::OnceLock;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::rfc2822;
use jiff::tz::{Offset, TimeZone};

use super::columns::{CREATED_AT, POSTS, TIME, UTC_NAMES};
use crate::Result;
use crate::table::spelling::{Dates, parse_date, plain_date, since_epoch, split_time, typed_date, with_offset};
use crate::table::{Heading, Row, Source, Value};

const TWITTER: &str = "%a %b %d %H:%M:%S %z %Y";
const CLOCKS: [&str; 6] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%I:%M:%S%p", "%I:%M%p"];
/// Midnight in any zone is a whole number of these seconds since 1970.
const QUARTER_HOUR: i64 = 900;

/// What a table says of a post's time.
#[derive(Clone, Copy)]
pub enum Written {
    /// Certainly an instant.
    At(Timestamp),
    /// An instant, unless it is a date that was written as its midnight, at this offset or in another zone.
    Stamped(Timestamp, Offset),
    On(Date),
}

/// Reads the times of one table.
pub struct PostClock<'a> {
    source: &'a Source,
    /// The zone of times that name none.
    zone: Option<&'a TimeZone>,
    dates: Dates<'a>,
    /// This takes another look at the table, which most tables never need.
    says_utc: OnceLock<bool>,
}

impl<'a> PostClock<'a> {
    pub fn new(source: &'a Source, zone: Option<&'a TimeZone>) -> Self {
        Self { source, zone, dates: Dates::new(source, POSTS, &[CREATED_AT]), says_utc: OnceLock::new() }
    }

    pub fn read(&self, row: &Row) -> Result<Written> {
        let value = row.value(CREATED_AT);
        match value {
            Value::Text(_) => {}
            _ if !row.get(TIME).is_empty() => {}
            Value::Instant(instant, offset) if typed_date(&value).is_some() => {
                return Ok(Written::Stamped(instant, offset.unwrap_or(Offset::UTC)));
            }
            Value::Local(local) if typed_date(&value).is_some() => return self.without_zone(row, local),
            _ => {}
        }
        let text = as_one_text(row);
        if let Some(time) = with_zone(&text) {
            return Ok(time);
        } else if let Some(instant) = since_epoch(&Value::Text(&text)) {
            return self.unix_time(row, instant);
        }
        let unreadable = || row.error(format!("created_at {text:?} is not a time such as 2024-01-31T15:30:00Z"));
        let date = self.date(row, &text)?.ok_or_else(unreadable)?;
        let clock = split_time(&text).1;
        match time_of_day(clock) {
            Some(time) => self.without_zone(row, date.to_datetime(time)),
            None if clock.is_empty() => Ok(Written::On(date)),
            None => with_zone(&format!("{date} {clock}")).ok_or_else(unreadable),
        }
    }

    /// The instant at which a post counts as written, for a stock whose exchange is in this zone.
    ///
    /// Spreadsheets and data frames write a date as its midnight, which would put the evening's news before that day's
    /// close. So an exact midnight is a date, and a date ends with its day. That can only delay a post.
    pub fn instant(&self, written: Written, exchange: &TimeZone) -> Timestamp {
        let usual = self.zone.unwrap_or(exchange);
        let end_of = |date: Date, zone: &TimeZone| later(date.to_datetime(Time::MAX), zone).unwrap_or(Timestamp::MAX);
        match written {
            Written::On(date) => end_of(date, usual),
            Written::Stamped(instant, offset) if instant.as_second() % QUARTER_HOUR == 0 => {
                let end = |zone: &TimeZone| {
                    let local = Some(zone.to_datetime(instant)).filter(|local| local.time() == Time::MIN)?;
                    Some(end_of(local.date(), zone).max(end_of(local.date(), usual)))
                };
                [&offset.to_time_zone(), usual, exchange, &TimeZone::UTC].into_iter().find_map(end).unwrap_or(instant)
            }
            Written::At(instant) | Written::Stamped(instant, _) => instant,
        }
    }

    fn without_zone(&self, row: &Row, local: DateTime) -> Result<Written> {
        if local.time() == Time::MIN {
            return Ok(Written::On(local.date()));
        }
        let ask = || format!("created_at {local} has no time zone; name the posts' zone with `posts_timezone`");
        let instant = later(local, self.zone.ok_or_else(|| row.error(ask()))?);
        instant.map(Written::At).map_err(|error| row.error(format!("created_at {local}: {error}")))
    }

    /// pandas writes a time without a zone as if it were in UTC, so with a zone named a Unix time could be either.
    fn unix_time(&self, row: &Row, instant: Timestamp) -> Result<Written> {
        let is_date = || Offset::UTC.to_datetime(instant).time() == Time::MIN;
        let says_utc = || {
            let headings = self.source.headings(POSTS).unwrap_or_default();
            headings.iter().any(|heading| UTC_NAMES.iter().any(|name| Heading::new(heading).is(name)))
        };
        match self.zone.filter(|zone| zone.to_offset(instant) != Offset::UTC) {
            Some(zone) if !is_date() && !self.says_utc.get_or_init(says_utc) => Err(row.error(format!(
                "created_at {} is Unix time, which is in UTC, and `posts_timezone` says {}. pandas' to_json writes local \
                 times that way too, so which is meant cannot be told. If they are local, save them with \
                 date_format=\"iso\"; if they are in UTC, pass `posts_timezone=UTC` or leave it out",
                row.get(CREATED_AT),
                zone.iana_name().unwrap_or_default()
            ))),
            _ => Ok(Written::Stamped(instant, Offset::UTC)),
        }
    }

    fn date(&self, row: &Row, text: &str) -> Result<Option<Date>> {
        if let Some(date) = plain_date(text) {
            return Ok(Some(date));
        }
        parse_date(text, true).or(parse_date(text, false)).map_or(Ok(None), |_| self.dates.get(row, CREATED_AT))
    }
}

/// In the hour that autumn repeats, the later reading is the one that cannot leak.
fn later(local: DateTime, zone: &TimeZone) -> std::result::Result<Timestamp, jiff::Error> {
    zone.to_ambiguous_timestamp(local).later()
}

/// Where a table gives the date and the time a column each, both.
fn as_one_text<'a>(row: &Row<'a>) -> Cow<'a, str> {
    let (first, second) = (row.get(CREATED_AT), row.get(TIME));
    if second.is_empty() || first == second || parse_date(&first, true).or(parse_date(&first, false)).is_none() {
        return first;
    }
    let (date, clock) = split_time(&first);
    match (clock.is_empty() || time_of_day(clock) == Some(Time::MIN), split_time(&second).0) {
        (false, _) => first,
        (true, "") => format!("{date} {second}").into(),
        (true, _) => second,
    }
}

pub fn time_of_day(clock: &str) -> Option<Time> {
    CLOCKS.iter().find_map(|format| Time::strptime(format, clock).ok())
}

/// Only Twitter writes Twitter's format, and never for a date alone.
fn with_zone(text: &str) -> Option<Written> {
    if !text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return with_offset(text).map(|(instant, offset)| Written::Stamped(instant, offset));
    }
    let mailed = || rfc2822::parse(text).ok().map(|time| Written::Stamped(time.timestamp(), time.offset()));
    Timestamp::strptime(TWITTER, text).ok().map(Written::At).or_else(mailed)
}
