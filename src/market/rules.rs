//! The settings that turn tables into samples.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::StockDay;
use super::clock::{Clock, Hours, zone};
use super::input::columns::TABLES;
use crate::table::{Filter, ReadOptions};
use crate::{Error, Result, limits};

const PAPER_BARS: BarRules = BarRules { missing_bars: 0, drop_halts: false, split_gaps: false };
const USUAL_BARS: BarRules = BarRules { missing_bars: 3, drop_halts: true, split_gaps: true };
const MOST_MISSING_BARS: usize = 60;

/// Keeps rounding in the division from moving a return that lies on a threshold across it.
const ROUNDING: f64 = 1e-12;

/// How prices and posts become windows, labels and splits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// How many past days each prediction reads.
    pub lookback: usize,
    /// A stock is predicted only if it has this many days of history, if that is more than `lookback`. It gives runs of
    /// different lookbacks the same samples.
    pub min_history: Option<usize>,
    /// The trading days that a prediction looks ahead, from the next open. Unset, a ranking looks one day ahead, and a
    /// label is the papers', from close to close.
    pub horizon: Option<usize>,
    /// How a return becomes a label.
    pub labels: Labels,
    /// With [`Labels::Band`], a return above this is up.
    pub up: f64,
    /// With [`Labels::Band`], a return at or below this is down.
    pub down: f64,
    /// Price features are clipped to plus or minus this.
    pub clip: f64,
    /// Keep at most this many posts for each stock and day, the latest first.
    pub max_posts: usize,
    /// When a day stops collecting posts.
    pub cutoff: Cutoff,
    /// The exchange's code, such as `XLON`. Unset, the one in `timezone`, else that of each ticker's suffix, else New York.
    pub exchange: Option<String>,
    /// The exchange's IANA time zone.
    pub timezone: Option<String>,
    /// Overrules the exchange's opening time.
    pub open_time: Option<Time>,
    /// Overrules the exchange's closing time, except on half days.
    pub close_time: Option<Time>,
    /// The IANA zone of post times that name none. Unset, such a time is an error.
    pub posts_timezone: Option<String>,
    /// Unset, `relations.csv`, else sectors where they are known, else none.
    pub graph: Option<Graph>,
    /// With [`Graph::Correlation`], how many stocks each one picks.
    pub neighbours: usize,
    /// The first training target.
    pub train_from: Option<Date>,
    /// The first validation target.
    pub valid_from: Option<Date>,
    /// The first test target.
    pub test_from: Option<Date>,
    /// The day after the last test target.
    pub test_until: Option<Date>,
    /// The most bars in a row that a window steps over. At 0 it is the papers' strict window, on one calendar for all
    /// stocks. If unset, it is 0 on StockNet's own data and otherwise 3. The next two likewise default to false there
    /// and to true elsewhere.
    pub missing_bars: Option<usize>,
    /// Whether a repeated close at no volume is a halt, and so no bar.
    pub drop_halts: Option<bool>,
    /// Whether an overnight gap near a common split ratio, on usual volume, is taken for a split.
    pub split_gaps: Option<bool>,
    /// Such gaps that are real moves all the same.
    pub real_moves: Vec<StockDay>,
    /// The encoding of delimited text, such as `gbk`, or that of some tables, such as `prices=gbk,posts=utf-8`. Unset,
    /// UTF-8.
    pub encoding: Option<String>,
    /// Only the rows that pass all of these are read.
    #[serde(rename = "where")]
    pub filters: Vec<Filter>,
    /// Headings by the column that they hold, such as `close`, or `posts.ticker` for one kind of table.
    pub columns: BTreeMap<String, String>,
}

/// The rules for bars, with none left unset.
#[derive(Clone, Copy, Debug)]
pub(super) struct BarRules {
    pub missing_bars: usize,
    pub drop_halts: bool,
    pub split_gaps: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            lookback: 5,
            min_history: None,
            horizon: None,
            labels: Labels::Band,
            up: 0.0055,
            down: -0.005,
            clip: 0.2,
            max_posts: 30,
            cutoff: Cutoff::Close,
            exchange: None,
            timezone: None,
            open_time: None,
            close_time: None,
            posts_timezone: None,
            graph: None,
            neighbours: 5,
            train_from: None,
            valid_from: None,
            test_from: None,
            test_until: None,
            missing_bars: None,
            drop_halts: None,
            split_gaps: None,
            real_moves: Vec::new(),
            encoding: None,
            filters: Vec::new(),
            columns: BTreeMap::new(),
        }
    }
}

impl Rules {
    /// These rules with the papers' for bars: a strict window, and every row taken as it is written.
    pub fn paper(self) -> Self {
        self.with_bar_rules(PAPER_BARS)
    }

    pub(crate) fn usual_missing_bars() -> usize {
        USUAL_BARS.missing_bars
    }

    /// The same for those of them that are unset.
    pub(crate) fn or_paper(self) -> Self {
        let rules = self.bar_rules(true);
        self.with_bar_rules(rules)
    }

    pub(super) fn with_bar_rules(self, BarRules { missing_bars, drop_halts, split_gaps }: BarRules) -> Self {
        Self { missing_bars: Some(missing_bars), drop_halts: Some(drop_halts), split_gaps: Some(split_gaps), ..self }
    }

    pub(super) fn bar_rules(&self, is_stocknet: bool) -> BarRules {
        let unset = if is_stocknet { PAPER_BARS } else { USUAL_BARS };
        BarRules {
            missing_bars: self.missing_bars.unwrap_or(unset.missing_bars),
            drop_halts: self.drop_halts.unwrap_or(unset.drop_halts),
            split_gaps: self.split_gaps.unwrap_or(unset.split_gaps),
        }
    }

    /// Those that decide which bars and posts a market has. The others only decide how samples are cut from them.
    pub(super) fn for_reading(&self, is_stocknet: bool) -> Self {
        let Self { lookback, labels, up, down, neighbours, .. } = Self::default();
        let (min_history, horizon, graph, train_from, valid_from, test_from, test_until) = Default::default();
        Self {
            lookback,
            min_history,
            horizon,
            labels,
            up,
            down,
            graph,
            neighbours,
            train_from,
            valid_from,
            test_from,
            test_until,
            ..self.clone()
        }
        .with_bar_rules(self.bar_rules(is_stocknet))
    }

    /// Whether `other` derives the same windows, returns and labels from the same bars.
    pub(super) fn has_same_samples(&self, other: &Self) -> bool {
        let to_key =
            |rules: &Self| (rules.lookback, rules.history(), rules.horizon, rules.labels, rules.up, rules.down);
        to_key(self) == to_key(other)
    }

    /// The days of history that a stock needs before it can be predicted.
    pub(crate) fn history(&self) -> usize {
        self.lookback.max(self.min_history.unwrap_or(0))
    }

    /// Whether they name a time zone in which no exchange is known.
    pub(crate) fn has_unknown_exchange(&self) -> bool {
        Clock::named(self.hours()).is_ok_and(|clock| clock.is_some_and(|clock| clock.exchange.is_none()))
    }

    /// Refuses settings that suit no data.
    pub fn check(&self) -> Result<()> {
        let refuse = |cause: String| Err(Error::Setting(cause));
        if self.lookback == 0 {
            return refuse("`lookback` must be at least 1".into());
        }
        if self.max_posts == 0 {
            return refuse("`max_posts` must be at least 1".into());
        }
        if self.neighbours == 0 {
            return refuse("`neighbours` must be at least 1".into());
        }
        if !(self.clip.is_finite() && self.clip > 0.0) {
            return refuse(format!("`clip` must be a positive number, not {}", self.clip));
        }
        if !(self.up.is_finite() && self.down.is_finite() && self.down <= self.up) {
            return refuse(format!("`down` ({}) must be a number no greater than `up` ({})", self.down, self.up));
        }
        self.missing_bars.map_or(Ok(()), |bars| Error::within("missing_bars", bars, 0..=MOST_MISSING_BARS))?;
        self.horizon.map_or(Ok(()), |days| Error::within("horizon", days, 1..=limits::HORIZON))?;
        Clock::named(self.hours())?;
        self.read_options()?;
        self.posts_zone()?;
        let bounds = [
            ("train_from", self.train_from),
            ("valid_from", self.valid_from),
            ("test_from", self.test_from),
            ("test_until", self.test_until),
        ];
        let given: Vec<_> = bounds.into_iter().filter_map(|(name, date)| Some((name, date?))).collect();
        for ((early, from), (late, until)) in given.iter().zip(given.iter().skip(1)) {
            if from >= until {
                return refuse(format!("`{early}` ({from}) must come before `{late}` ({until})"));
            }
        }
        Ok(())
    }

    /// The label of a day's return: `true` for up, `None` inside the band.
    pub fn label(&self, day_return: f64) -> Option<bool> {
        if self.labels == Labels::Sign {
            return Some(day_return >= 0.0);
        }
        // `|` compiles without a branch, which would be mispredicted for half of the returns.
        let is_up = day_return > self.up + ROUNDING;
        (is_up | (day_return <= self.down + ROUNDING)).then_some(is_up)
    }

    pub(super) fn read_options(&self) -> Result<ReadOptions> {
        ReadOptions::new(&TABLES, &self.columns, &self.filters, self.encoding.as_deref())
    }

    pub(super) fn hours(&self) -> Hours<'_> {
        let (exchange, timezone) = (self.exchange.as_deref(), self.timezone.as_deref());
        Hours { exchange, timezone, open: self.open_time, close: self.close_time }
    }

    pub(super) fn posts_zone(&self) -> Result<Option<TimeZone>> {
        self.posts_timezone.as_deref().map(|name| zone("posts_timezone", name)).transpose()
    }
}

/// How a return becomes a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Labels {
    /// Up above [`Rules::up`], down at or below [`Rules::down`], none in between.
    Band,
    /// Up at or above zero, else down.
    Sign,
    /// The band, on the return minus the day's median over all stocks.
    Relative,
}
named!(Labels, "labels", Band = "band", Sign = "sign", Relative = "relative");

/// When a trading day stops collecting posts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cutoff {
    /// At its close.
    Close,
    /// Five minutes before the next trading day opens.
    Open,
}
named!(Cutoff, "cutoff", Close = "close", Open = "open");

/// Where the edges between stocks come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Graph {
    /// A table with the columns `source` and `target`.
    File(PathBuf),
    /// Every pair within a sector.
    Sector,
    /// Each stock and those whose returns on the training days correlate most with its own.
    Correlation,
    /// No edges.
    None,
}

impl FromStr for Graph {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "" => Err(Error::Setting("`graph` must be an edge file, sector, correlation or none".into())),
            "sector" => Ok(Self::Sector),
            "correlation" => Ok(Self::Correlation),
            "none" => Ok(Self::None),
            _ => Ok(Self::File(text.into())),
        }
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => match path.to_string_lossy().parse() {
                Ok(Self::File(_)) => path.display().fmt(f),
                // A file called `sector` must still be a file when this is read back.
                _ => Path::new(".").join(path).display().fmt(f),
            },
            Self::Sector => f.pad("sector"),
            Self::Correlation => f.pad("correlation"),
            Self::None => f.pad("none"),
        }
    }
}

impl TryFrom<String> for Graph {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Graph> for String {
    fn from(graph: Graph) -> Self {
        graph.to_string()
    }
}
