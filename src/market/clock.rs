//! When a stock's day opens and closes, by the user's settings or else by its ticker.

use std::fmt;

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::exchange::Exchange;
use crate::{Error, Result};

/// With the open cut-off, a day stops collecting posts this long before the next open.
const BEFORE_OPEN: SignedDuration = SignedDuration::from_mins(5);

/// What the user has set of an exchange's hours.
#[derive(Clone, Copy)]
pub(super) struct Hours<'a> {
    pub exchange: Option<&'a str>,
    pub timezone: Option<&'a str>,
    pub open: Option<Time>,
    pub close: Option<Time>,
}

#[derive(Clone, Debug)]
pub(super) struct Clock {
    /// `None` in a zone where no exchange is known.
    pub exchange: Option<&'static Exchange>,
    pub zone: TimeZone,
    /// These overrule the exchange's regular hours.
    open: Option<Time>,
    close: Option<Time>,
    /// How it was chosen, in words.
    reason: &'static str,
}

impl Clock {
    /// The one that the settings name, if they name an exchange or a zone.
    pub fn named(hours: Hours) -> Result<Option<Self>> {
        let refuse = |cause: String| Err(Error::Setting(cause));
        let (exchange, name, reason) = match (hours.exchange, hours.timezone) {
            (None, None) => return Ok(None),
            (None, Some(name)) => (Exchange::in_zone(name), name, "by the time zone"),
            (Some(code), name) => match (Exchange::with_code(code), name) {
                (None, _) => {
                    let (known, other) = (Exchange::all_codes(), "For any other, set `timezone` and `close_time`");
                    return refuse(format!("`exchange` {code:?} is not one of {known}. {other}"));
                }
                (Some(exchange), Some(name)) if !exchange.has_zone(name) => {
                    return refuse(format!(
                        "exchange {code} is in {}, and not in {name}: set only one",
                        exchange.zone()
                    ));
                }
                (Some(exchange), _) => (Some(exchange), exchange.zone(), "as named"),
            },
        };
        Self::new(exchange, name, hours, reason).map(Some)
    }

    /// The named one, else that of the ticker's suffix, else New York's.
    pub fn of_ticker(ticker: &str, hours: Hours) -> Result<Self> {
        let (exchange, reason) = match (Self::named(hours)?, Exchange::of_ticker(ticker).0) {
            (Some(clock), _) => return Ok(clock),
            (None, Some(exchange)) => (exchange, "by the tickers"),
            (None, None) => (Exchange::new_york(), "by default"),
        };
        Self::new(Some(exchange), exchange.zone(), hours, reason)
    }

    fn new(exchange: Option<&'static Exchange>, name: &str, hours: Hours, reason: &'static str) -> Result<Self> {
        Ok(Self { exchange, zone: zone("timezone", name)?, open: hours.open, close: hours.close, reason })
    }

    /// A half day ends early whatever the user's own closing time is.
    pub fn close(&self, date: Date) -> Result<Timestamp> {
        let regular = self.close.or(self.exchange.map(|exchange| exchange.hours(date).1));
        let early = self.exchange.and_then(|exchange| exchange.early_close(date));
        let regular = regular.ok_or_else(|| self.ask("closes", "close_time"))?;
        self.instant(date, early.map_or(regular, |early| early.min(regular)))
    }

    pub fn just_before_open(&self, date: Date) -> Result<Timestamp> {
        let open = self.open.or(self.exchange.map(|exchange| exchange.hours(date).0));
        Ok(self.instant(date, open.ok_or_else(|| self.ask("opens", "open_time"))?)? - BEFORE_OPEN)
    }

    /// Where the close is not known, a day lasts until midnight.
    pub fn has_closed(&self, date: Date, now: Timestamp) -> bool {
        date < self.date(now) || self.close(date).is_ok_and(|close| close <= now)
    }

    pub fn date(&self, instant: Timestamp) -> Date {
        self.zone.to_datetime(instant).date()
    }

    /// The day of a bar that is stamped in UTC. In New York, which may just be the default, it is `None` if the stamp
    /// looks like another exchange's: midnight in Tokyo is the day before there.
    pub fn bar_date(&self, stamp: Timestamp) -> Option<Date> {
        let (utc, local) = (Offset::UTC.to_datetime(stamp), self.zone.to_datetime(stamp));
        if utc.time() == Time::MIN {
            return Some(utc.date());
        }
        let new_york = Exchange::new_york();
        let (open, close) = new_york.hours(local.date());
        let is_usual = [Some(Time::MIN), Some(open), Some(close), new_york.early_close(local.date())]
            .contains(&Some(local.time()));
        let is_new_york = self.code() == Some(new_york.code()) && self.close.is_none_or(|own| own == close);
        (is_usual || !is_new_york).then_some(local.date())
    }

    pub fn code(&self) -> Option<&'static str> {
        self.exchange.map(Exchange::code)
    }

    fn instant(&self, date: Date, time: Time) -> Result<Timestamp> {
        self.zone.to_timestamp(date.to_datetime(time)).map_err(|error| Error::Setting(error.to_string()))
    }

    fn ask(&self, event: &str, option: &str) -> Error {
        Error::Setting(format!(
            "posts cannot be given their day without knowing when the market {event}, and no exchange is known in {}: \
             name one with `exchange`, or give `{option}`",
            self.zone.iana_name().unwrap_or_default()
        ))
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.exchange {
            Some(exchange) => write!(f, "{} ({})", exchange.code(), exchange.name)?,
            None => write!(f, "one in {}", self.zone.iana_name().unwrap_or_default())?,
        }
        self.close.map_or(Ok(()), |close| write!(f, " closing at {}", close.strftime("%H:%M")))?;
        write!(f, ", {}", self.reason)
    }
}

pub(super) fn zone(setting: &str, name: &str) -> Result<TimeZone> {
    let unknown = |_| format!("`{setting}` {name:?} is not an IANA time zone such as America/New_York or UTC");
    TimeZone::get(name).map_err(unknown).map_err(Error::Setting)
}
