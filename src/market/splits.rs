//! Training, validation and test days.

use std::fmt;
use std::ops::Range;

use jiff::civil::{Date, date};
use serde::{Deserialize, Serialize};

use super::{Graph, Market, Rules};
use crate::{Error, Result};

const STOCKNET: [Date; 4] = [date(2014, 1, 1), date(2015, 8, 1), date(2015, 10, 1), date(2016, 1, 1)];

/// The training, validation and test days, in percent, where no dates are given.
pub(crate) const SHARES: [usize; 3] = [70, 10, 20];

/// Consecutive runs of target days. Each holds a label, and every target has room for a whole window before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splits {
    /// The training targets.
    pub train: Range<usize>,
    /// The validation targets.
    pub valid: Range<usize>,
    /// The test targets.
    pub test: Range<usize>,
    /// The same bounds as dates.
    pub dates: SplitDates,
}

/// The bounds of the splits, each including its start and excluding its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitDates {
    /// Where training starts.
    pub train_from: Date,
    /// Where validation starts.
    pub valid_from: Date,
    /// Where the test starts.
    pub test_from: Date,
    /// Where the test ends.
    pub test_until: Date,
}

impl fmt::Display for SplitDates {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { train_from, valid_from, test_from, test_until } = self;
        write!(f, "training from {train_from}, validation from {valid_from}, test from {test_from} until {test_until}")
    }
}

impl Splits {
    /// The first training target of a window of days that ends at `end`.
    fn window_before(&self, end: usize, window: Option<usize>) -> usize {
        window.map_or(0, |window| end.saturating_sub(window)).max(self.train.start)
    }
}

impl SplitDates {
    /// `rules` with these dates set, which gives the same splits after the data has grown.
    pub fn pin(&self, rules: &Rules) -> Rules {
        Rules {
            train_from: Some(self.train_from),
            valid_from: Some(self.valid_from),
            test_from: Some(self.test_from),
            test_until: Some(self.test_until),
            ..rules.clone()
        }
    }
}

impl Market {
    /// The targets from one date until another.
    pub fn targets(&self, from: Date, until: Date) -> Range<usize> {
        let [start, end] = [from, until].map(|bound| self.dates().partition_point(|&date| date < bound));
        start..end
    }

    /// Splits the targets by the rules' dates, else by StockNet's for its own data, else 70 / 10 / 20%.
    pub fn splits(&self) -> Result<Splits> {
        self.check_posts_from(0)?;
        let (rules, dates) = (self.rules(), self.dates());
        let refuse = |cause: String| Err(Error::file(self.folder(), cause));
        let (first, last) = (dates[0], dates[dates.len() - 1]);
        let needed = rules.history().saturating_add(4);
        if dates.len() < needed {
            return refuse(format!(
                "too few days: {} trading days ({first} to {last}), and a lookback of {} needs at least {needed}",
                dates.len(),
                rules.history()
            ));
        }

        let mut given = [rules.train_from, rules.valid_from, rules.test_from, rules.test_until];
        if self.stocknet {
            given = std::array::from_fn(|bound| given[bound].or(Some(STOCKNET[bound])));
        }
        let day_of = |bound| dates.partition_point(|&date| date < bound).max(rules.history() + 1);
        let covered = covered_targets(dates.len(), rules.history(), self.posts.days());
        let days = bounds(covered, given.map(|bound| bound.map(day_of)));
        let splits = self.splits_at(days, given);
        self.precompute_labels();
        self.check_splits(&splits, 3)?;
        Ok(splits)
    }

    /// Cuts the test days into folds of `every` days. Each fold validates on as many days as `whole`, just before its
    /// own, and trains on those before them: all, or the last `window`.
    pub(crate) fn folds(&self, whole: &Splits, every: usize, window: Option<usize>) -> Result<Vec<Splits>> {
        let fold = |test: usize| {
            let (valid, end) = (test - whole.valid.len(), whole.test.end.min(test + every));
            let fold = self.splits_at([whole.window_before(valid, window), valid, test, end], [None; 4]);
            self.check_splits(&fold, 2).map(|()| fold)
        };
        whole.test.clone().step_by(every).map(fold).collect()
    }

    /// Training days up to the latest that prices and posts cover, and no others.
    pub(crate) fn final_split(&self, whole: &Splits, window: Option<usize>) -> Result<Splits> {
        let end = covered_targets(self.dates().len(), self.rules.history(), self.posts.days()).end.max(whole.test.end);
        let splits = self.splits_at([whole.window_before(end, window), end, end, end], [None; 4]);
        self.check_splits(&splits, 1).map(|()| splits)
    }

    /// The bounds keep the dates that they were `given`, which need not be trading days.
    fn splits_at(&self, days: [usize; 4], given: [Option<Date>; 4]) -> Splits {
        let last = self.dates()[self.dates().len() - 1];
        let date_of = |day: usize| self.dates().get(day).copied().unwrap_or(last.tomorrow().unwrap_or(last));
        let [train_from, valid_from, test_from, test_until] =
            std::array::from_fn(|bound| given[bound].unwrap_or(date_of(days[bound])));
        Splits {
            train: days[0]..days[1],
            valid: days[1]..days[2],
            test: days[2]..days[3],
            dates: SplitDates { train_from, valid_from, test_from, test_until },
        }
    }

    /// Each of the first `count` splits must hold a label.
    fn check_splits(&self, splits: &Splits, count: usize) -> Result<()> {
        let refuse = |cause: String| Err(Error::file(self.folder(), cause));
        let (dates, SplitDates { train_from, valid_from, test_from, test_until }) = (self.dates(), splits.dates);
        let all = [
            ("training", &splits.train, train_from, valid_from),
            ("validation", &splits.valid, valid_from, test_from),
            ("test", &splits.test, test_from, test_until),
        ];
        for (name, targets, from, until) in all.into_iter().take(count) {
            let span = format!("the {name} split ({from} until {until})");
            if targets.is_empty() {
                let posts =
                    self.posts.days().map(|days| format!(", posts {} to {}", dates[days.start], dates[days.end - 1]));
                let (first, last, posts) = (dates[0], dates[dates.len() - 1], posts.unwrap_or_default());
                return refuse(format!("too few days: {span} has none; prices cover {first} to {last}{posts}"));
            }
            if let Some(horizon) = self.rules.horizon.filter(|&horizon| targets.len() <= horizon) {
                let days = targets.len();
                return refuse(format!("too few days: {span} has {days}, and a horizon of {horizon} needs more"));
            }
            if self.labels(targets.clone()).next().is_none() {
                return refuse(format!(
                    "{span} has no labelled sample: no stock in the universe moves enough for a label"
                ));
            }
        }
        Ok(())
    }

    /// Its rules with the split dates, the graph and the rules for bars that they came to, an edge file by its absolute path.
    /// Outside a folder, its own table of relations has no path to be found by again, and so the graph is left unset.
    pub(crate) fn resolved_rules(&self) -> Result<Rules> {
        let graph = match &self.graph {
            Graph::File(path) if !self.tables.is_folder() && self.tables.relations_name() == Some(path) => None,
            Graph::File(path) => {
                Some(Graph::File(std::path::absolute(path).map_err(|error| Error::file(path, error))?))
            }
            other => Some(other.clone()),
        };
        Ok(Rules { graph, ..self.splits()?.dates.pin(&self.rules) }.with_bar_rules(self.bar_rules))
    }

    pub(super) fn labels(&self, targets: Range<usize>) -> impl Iterator<Item = bool> {
        self.labelled_within(targets).flat_map(|target_day| self.get_labels(target_day)).flatten().copied()
    }
}

/// The targets with room for a window whose last day lies within the posts' days, if there are posts.
pub(crate) fn covered_targets(days: usize, lookback: usize, posts: Option<Range<usize>>) -> Range<usize> {
    let posts = posts.unwrap_or(0..days);
    (posts.start.max(lookback) + 1)..(posts.end + 1).min(days)
}

/// Fills in the bounds that are not given, sharing the days between the others by [`SHARES`].
pub(crate) fn bounds(covered: Range<usize>, given: [Option<usize>; 4]) -> [usize; 4] {
    let (start, end) = (given[0].unwrap_or(covered.start), given[3].unwrap_or(covered.end));
    let part = |from: usize, until: usize, parts: usize, of: usize| from + until.saturating_sub(from) * parts / of;
    let [training, validation, testing] = SHARES;
    let (valid, test) = match (given[1], given[2]) {
        (Some(valid), Some(test)) => (valid, test),
        (Some(valid), None) => (valid, part(valid, end, validation, validation + testing)),
        (None, Some(test)) => (part(start, test, training, training + validation), test),
        (None, None) => (part(start, end, training, 100), part(start, end, training + validation, 100)),
    };
    [start, valid, test, end]
}
