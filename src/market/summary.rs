//! What was read, what was dropped, and what the user should hear about.

use std::collections::BTreeSet;
use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::{Coverage, Cutoff, Dropped, FeatureSummary, Graph, Jump, Market, SplitDates, SplitGap, examples};

/// How many glitches the text lists.
const SHOWN_GLITCHES: usize = 20;
/// StockNet's own copies, the edges that another `graph` replaces, and an editor's backups.
const IGNORED_ON_PURPOSE: [&str; 3] = ["preprocessed", "relations.csv", "~"];
/// Any other file that is passed over is worth a warning if its name has one of these.
const DATA_WORDS: [&str; 10] =
    ["feature", "price", "post", "tweet", "news", "reddit", "stocktwits", "relation", "edge", "compan"];

const UNADJUSTED: &str =
    "price files without an adjusted close: unless already adjusted, a split or dividend may look like a move";
const UNLISTED: &str =
    "stocks that the table of companies does not list, and that are kept on all days without a sector";
const SPLIT_GAPS: &str = "gaps taken for splits and not for returns, which `real_moves=TICKER:DATE` overrules";

/// A market in figures.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// Stocks with at least one bar.
    pub stocks: usize,
    /// Trading days.
    pub days: usize,
    /// The first trading day.
    pub first_day: Date,
    /// The last trading day.
    pub last_day: Date,
    /// Which exchanges' hours count, and why.
    pub exchanges: String,
    /// Posts kept, counting a post once for each of its stocks.
    pub posts: usize,
    /// The width of the posts' own vectors, if they have them.
    pub embedding_width: Option<usize>,
    /// The user's own features, if their table has been [read](Market::feature_table).
    pub features: Option<FeatureSummary>,
    /// Linked pairs, without self-loops.
    pub edges: usize,
    /// Those that count on all days, for want of a start.
    pub undated_edges: usize,
    /// Where the edges came from.
    pub graph: Graph,
    /// Stocks without an edge.
    pub isolated_stocks: usize,
    /// Labelled stock-days; zero if the days cannot be split.
    pub samples: PerSplit,
    /// The samples labelled up.
    pub up_samples: PerSplit,
    /// The bounds of the splits.
    pub splits: Option<SplitDates>,
    /// Why the days cannot be split.
    pub split_error: Option<String>,
    /// Price files without an adjusted close.
    pub unadjusted_files: usize,
    /// The splits that a table lists and its prices did not reflect.
    pub applied_splits: usize,
    /// The gaps that were taken for splits, the latest first.
    pub split_gaps: Vec<SplitGap>,
    /// What was read and not used.
    pub dropped: Dropped,
    /// Moves that may be bad data, the largest first. They are kept.
    pub jumps: Vec<Jump>,
    /// Each stock on its own.
    pub coverage: Vec<Coverage>,
}

/// A count for each split.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PerSplit {
    /// On training days.
    pub train: usize,
    /// On validation days.
    pub valid: usize,
    /// On test days.
    pub test: usize,
}

impl Market {
    /// Counts what was read and dropped.
    pub fn summary(&self) -> Summary {
        let splits = self.splits();
        let count = |keep: fn(&bool) -> bool| {
            let Ok(splits) = &splits else { return PerSplit::default() };
            let [train, valid, test] = [&splits.train, &splits.valid, &splits.test]
                .map(|targets| self.labels(targets.clone()).filter(keep).count());
            PerSplit { train, valid, test }
        };
        let coverage = self.coverage();
        Summary {
            stocks: self.tickers().len(),
            days: self.dates().len(),
            first_day: self.dates()[0],
            last_day: self.dates()[self.dates().len() - 1],
            exchanges: self.exchanges(),
            posts: self.posts.len(),
            embedding_width: self.posts.embedding_width(),
            edges: self.edges.len(),
            undated_edges: self.undated_edges(),
            features: self.feature_table.get().map(|table| table.summary().clone()),
            graph: self.graph.clone(),
            isolated_stocks: coverage.iter().filter(|stock| stock.neighbours == 0).count(),
            samples: count(|_| true),
            up_samples: count(|&up| up),
            splits: splits.as_ref().ok().map(|splits| splits.dates),
            split_error: splits.as_ref().err().map(ToString::to_string),
            unadjusted_files: self.unadjusted_files,
            applied_splits: self.applied_splits,
            split_gaps: self.split_gaps.clone(),
            dropped: self.dropped.clone(),
            jumps: self.jumps(),
            coverage,
        }
    }

    /// What may make results differ from what the user expects, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings =
            Vec::from_iter((self.unadjusted_files > 0).then(|| format!("{UNADJUSTED}: {}", self.unadjusted_files)));
        warnings.extend(self.dropped.surprises().map(|(count, what, examples)| format!("{what}: {count}{examples}")));
        let is_like_data = |path: &&std::path::PathBuf| {
            let name = path.strip_prefix(self.folder()).unwrap_or(path).to_string_lossy().to_lowercase();
            DATA_WORDS.iter().any(|word| name.contains(word))
                && !IGNORED_ON_PURPOSE.iter().any(|end| name.ends_with(end))
        };
        let files: Vec<_> = self.dropped.files.iter().filter(is_like_data).map(|path| path.display()).collect();
        let unlisted = &self.dropped.stocks_not_in_companies;
        let counted = [
            (self.split_gaps.len(), SPLIT_GAPS, examples(&self.split_gaps)),
            (unlisted.len(), UNLISTED, examples(unlisted)),
            (files.len(), "files skipped, because they are copies or are not named like a table", examples(files)),
        ];
        warnings.extend(
            counted.iter().filter(|kind| kind.0 > 0).map(|(count, what, named)| format!("{what}: {count}{named}")),
        );
        warnings.extend(self.feature_table.get().iter().flat_map(|table| table.summary().warnings()));
        if self.posts.is_empty() && self.has_post_files {
            warnings.push("no post is used: the files hold none about a known stock on a trading day".into());
        }
        if self.rules.cutoff == Cutoff::Open {
            warnings.push("with the open cut-off, the overnight part of each label was already in the news".into());
        }
        warnings
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", Coverage::HEADER)?;
        self.coverage.iter().try_for_each(|stock| writeln!(f, "{stock}"))?;
        writeln!(f, "\nstocks   {:>9}", self.stocks)?;
        writeln!(f, "days     {:>9}  {} to {}", self.days, self.first_day, self.last_day)?;
        writeln!(f, "exchange {:>9}  {}", "", self.exchanges)?;
        let vectors = self.embedding_width.map(|width| format!("  with their own vectors, {width} wide"));
        writeln!(f, "posts    {:>9}{}", self.posts, vectors.unwrap_or_default())?;
        if let Some(features) = &self.features {
            writeln!(
                f,
                "features {:>9}  in {} rows{}",
                features.columns.len(),
                features.rows,
                examples(&features.columns)
            )?;
            features.warnings().iter().try_for_each(|warning| writeln!(f, "{:20}{warning}", ""))?;
        }
        let Self { edges, graph, isolated_stocks, undated_edges, .. } = self;
        write!(
            f,
            "edges    {edges:>9}  graph: {graph}; isolated stocks: {isolated_stocks}; undated edges: {undated_edges}"
        )?;
        if let Some(dates) = self.splits {
            for (name, samples, up, from, until) in [
                ("train", self.samples.train, self.up_samples.train, dates.train_from, dates.valid_from),
                ("valid", self.samples.valid, self.up_samples.valid, dates.valid_from, dates.test_from),
                ("test", self.samples.test, self.up_samples.test, dates.test_from, dates.test_until),
            ] {
                let share = 100.0 * up as f64 / samples as f64;
                write!(f, "\n{name:<9}{samples:>9}  samples, {share:.1}% up, from {from} until {until}")?;
            }
        }
        for (count, reason) in self.dropped.reasons() {
            write!(f, "\nunused   {count:>9}  {reason}")?;
        }
        let Dropped { glitches, bad_bars, bad_opens, files, stocks_not_in_companies: unlisted, .. } = &self.dropped;
        let mut list = |word: &str, count: usize, what: &str, items: Vec<String>| {
            if count > 0 {
                write!(f, "\n{word:<9}{count:>9}  {what}")?;
            }
            items.iter().try_for_each(|item| write!(f, "\n{:20}{item}", ""))
        };
        let what = if glitches.len() > SHOWN_GLITCHES {
            "glitches; these are the first, and `json` lists more"
        } else {
            "glitches"
        };
        list(
            "unused",
            files.len(),
            "files and folders passed over",
            files.iter().map(|path| path.display().to_string()).collect(),
        )?;
        list(
            "check",
            bad_bars + bad_opens,
            what,
            glitches.iter().take(SHOWN_GLITCHES).map(ToString::to_string).collect(),
        )?;
        list("check", self.split_gaps.len(), SPLIT_GAPS, self.split_gaps.iter().map(ToString::to_string).collect())?;
        list("check", self.applied_splits, "splits applied from a table's own column", Vec::new())?;
        list("check", unlisted.len(), &format!("{UNLISTED}{}", examples(unlisted)), Vec::new())?;
        list("check", self.unadjusted_files, UNADJUSTED, Vec::new())?;
        if !self.jumps.is_empty() {
            write!(
                f,
                "\ncheck    {:>9}  suspect jumps, all kept: each is a real move, a split or a bad bar",
                self.jumps.len()
            )?;
        }
        // One line for each stock, or a single junk history would crowd out the rest.
        let mut listed = BTreeSet::new();
        for jump in self.jumps.iter().filter(|jump| listed.insert(&jump.ticker)) {
            let others = self.jumps.iter().filter(|other| other.ticker == jump.ticker).count() - 1;
            let more = (others > 0).then(|| format!(", and {others} more that `json` lists"));
            write!(f, "\n         {jump}{}", more.unwrap_or_default())?;
        }
        if let Some(error) = &self.split_error {
            write!(f, "\ncannot train: {error}")?;
        }
        Ok(())
    }
}
