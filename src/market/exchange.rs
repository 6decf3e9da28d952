//! The main exchanges' hours, half days and holidays. `tools/make_exchanges.py` makes the table.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::{Date, Time, Weekday};
use serde::Deserialize;

/// What `exchange` calls a market that never closes, and whose days are those of UTC.
const ALWAYS_OPEN: &str = "24/7";
/// The endings of the tickers of coins.
const COINS: [&str; 9] = ["-USD", "/USD", "-USDT", "/USDT", "USDT", "-USDC", "-EUR", "-BTC", "/BTC"];
/// The suffixes that some vendors put in front, as in `SZ.000001`.
const PREFIXES: [&str; 3] = ["SH", "SZ", "BJ"];

static EXCHANGES: LazyLock<Vec<Exchange>> = LazyLock::new(|| {
    let mut all: Vec<Exchange> =
        serde_json::from_str(include_str!("../../assets/exchanges.json")).expect("the built-in exchanges are valid");
    all.push(Exchange {
        codes: vec![ALWAYS_OPEN, "CRYPTO"],
        name: "always open",
        suffixes: Vec::new(),
        zones: vec!["UTC"],
        hours: vec![(Date::MIN, Time::MIN, Time::MAX)],
        known_until: Date::MAX,
        half_days: BTreeMap::new(),
        holidays: HashMap::new(),
    });
    all
});

#[derive(Debug, Deserialize)]
pub(super) struct Exchange {
    /// Its market identifier code, then others that mean the same calendar.
    codes: Vec<&'static str>,
    pub name: &'static str,
    suffixes: Vec<&'static str>,
    /// Its IANA zone, then other names of that zone.
    zones: Vec<&'static str>,
    /// The regular open and close, from each date on.
    hours: Vec<(Date, Time, Time)>,
    /// Later holidays are not in the table.
    known_until: Date,
    half_days: BTreeMap<Date, Time>,
    /// Each year's weekdays without trading, as `MMDD` with spaces between.
    holidays: HashMap<i16, &'static str>,
}

impl Exchange {
    pub fn new_york() -> &'static Self {
        &EXCHANGES[0]
    }

    pub fn with_code(code: &str) -> Option<&'static Self> {
        EXCHANGES.iter().find(|exchange| exchange.codes.iter().any(|own| own.eq_ignore_ascii_case(code)))
    }

    pub fn all_codes() -> String {
        Vec::from_iter(EXCHANGES.iter().map(Self::code)).join(", ")
    }

    /// UTC names none, since the files of any exchange may be stamped in it.
    pub fn in_zone(zone: &str) -> Option<&'static Self> {
        EXCHANGES.iter().find(|exchange| exchange.has_zone(zone) && !exchange.is_always_open())
    }

    /// The exchange that a ticker in capitals names, and the ticker without it, as in `VOD.L`, `LSE:VOD` and
    /// TradingView's `LSE_VOD, 1D`.
    pub fn of_ticker(ticker: &str) -> (Option<&'static Self>, &str) {
        let ticker = ticker.split_once(", ").map_or(ticker, |(ticker, _)| ticker);
        let with_suffix = |suffix: &str| EXCHANGES.iter().find(|exchange| exchange.suffixes.contains(&suffix));
        let suffixed = || ticker.rsplit_once('.').and_then(|(rest, suffix)| Some((with_suffix(suffix)?, rest)));
        let prefixed = || {
            let (prefix, rest) = ticker.split_once([':', '_', '.'])?;
            let is_code = !ticker[prefix.len()..].starts_with('.');
            let exchange = if is_code {
                Self::with_code(prefix)
            } else {
                with_suffix(prefix).filter(|_| PREFIXES.contains(&prefix))
            };
            Some((exchange?, rest))
        };
        let coin = || {
            let rest = COINS.iter().find_map(|ending| ticker.strip_suffix(ending)).filter(|rest| !rest.is_empty())?;
            Some((Self::with_code(ALWAYS_OPEN)?, rest))
        };
        suffixed().or_else(prefixed).or_else(coin).map_or((None, ticker), |(exchange, rest)| (Some(exchange), rest))
    }

    pub fn code(&self) -> &'static str {
        self.codes[0]
    }

    pub fn zone(&self) -> &'static str {
        self.zones[0]
    }

    pub fn has_zone(&self, zone: &str) -> bool {
        self.zones.iter().any(|own| own.eq_ignore_ascii_case(zone))
    }

    /// The regular open and close on a date.
    pub fn hours(&self, date: Date) -> (Time, Time) {
        let (_, open, close) = self.hours[self.hours.partition_point(|&(from, ..)| from <= date).saturating_sub(1)];
        (open, close)
    }

    pub fn early_close(&self, date: Date) -> Option<Time> {
        self.half_days.get(&date).copied()
    }

    /// Whether it is meant to trade on a date. Beyond the table, every weekday is.
    pub fn is_scheduled(&self, date: Date) -> bool {
        let is_date = |day: &str| day.parse() == Ok(100 * i16::from(date.month()) + i16::from(date.day()));
        let is_holiday = || self.holidays.get(&date.year()).is_some_and(|days| days.split(' ').any(is_date));
        self.is_always_open() || !(is_weekend(date) || is_holiday())
    }

    /// The next trading day, unless that lies beyond the table.
    pub fn day_after(&self, date: Date) -> Option<Date> {
        date.series(1.day()).skip(1).find(|&date| self.is_scheduled(date)).filter(|&date| date <= self.known_until)
    }

    fn is_always_open(&self) -> bool {
        self.code() == ALWAYS_OPEN
    }
}

pub(crate) fn is_weekend(date: Date) -> bool {
    matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday)
}
