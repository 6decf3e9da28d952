//! The files of a generated market.

use std::fmt::Arguments;
use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use jiff::ToSpan;
use jiff::civil::{Date, date};

use super::Signal;
use super::simulation::{QUARTER, SECTORS, Simulation, StockDay, edges};
use crate::market::exchange::is_weekend;
use crate::{Error, Result};

const FIRST_DAY: Date = date(2020, 1, 6);
/// A longer market starts earlier, because bars that lie in the future are not read.
const DAYS_FROM_FIRST: usize = 1250;
const VOLUME: u32 = 1_000_000;
const TRUTH: &str = "truth.csv";
const TRUTH_HEADER: &str = "date,ticker,p_up,price,text,interaction,neighbour,planted_post,planted_neighbour";

/// Whether the folder holds a generated market, by its file of what was planted.
pub fn is_generated(folder: &Path) -> bool {
    let mut start = [0; TRUTH_HEADER.len()];
    File::open(folder.join(TRUTH)).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == TRUTH_HEADER.as_bytes()
}

/// Streams posts and truth. Bars wait for the end, since a file for each stock could not all be open.
pub struct Output {
    prices: PathBuf,
    tickers: Vec<String>,
    dates: Vec<Date>,
    bars: Vec<Vec<[f64; 4]>>,
    posts: Lines,
    has_posts: bool,
    features: Option<Lines>,
    truth: Lines,
}

impl Output {
    pub fn create(folder: &Path, simulation: &Simulation) -> Result<Self> {
        let recipe = simulation.recipe;
        let tickers: Vec<String> = (0..recipe.stocks).map(ticker).collect();
        let first = FIRST_DAY - (recipe.days.saturating_sub(DAYS_FROM_FIRST).div_ceil(5) as i64).weeks();
        let dates: Vec<Date> = first.series(1.day()).filter(|date| !is_weekend(*date)).take(recipe.days).collect();

        let mut companies = Lines::create(folder.join("companies.csv"))?;
        writeln!(companies, "ticker,name,sector")?;
        for (ticker, sector) in tickers.iter().zip(SECTORS.iter().cycle()) {
            writeln!(companies, "{ticker},{ticker} {sector},{sector}")?;
        }
        companies.finish()?;

        let mut relations = Lines::create(folder.join("relations.csv"))?;
        let [header, no_dates] = if simulation.suppliers.is_empty() { [""; 2] } else { [",start,end", ",,"] };
        writeln!(relations, "source,target,relation{header}")?;
        for (a, b) in simulation.edges() {
            writeln!(relations, "{},{},partner{no_dates}", tickers[a], tickers[b])?;
        }
        for (quarter, suppliers) in dates.chunks(QUARTER).zip(&simulation.suppliers) {
            for (a, b) in edges(suppliers) {
                writeln!(
                    relations,
                    "{},{},supplier,{},{}",
                    tickers[a],
                    tickers[b],
                    quarter[0],
                    quarter[quarter.len() - 1]
                )?;
            }
        }
        relations.finish()?;

        let has_features = recipe.signals.contains(&Signal::Feature);
        let mut features = has_features.then(|| Lines::create(folder.join("features.csv"))).transpose()?;
        features.iter_mut().try_for_each(|file| writeln!(file, "date,ticker,planted,noise,quarterly"))?;

        let mut truth = Lines::create(folder.join(TRUTH))?;
        writeln!(truth, "{TRUTH_HEADER},feature,dated_edge")?;
        Ok(Self {
            prices: folder.join("prices"),
            tickers,
            dates,
            bars: vec![Vec::new(); recipe.stocks],
            posts: Lines::create(folder.join("posts.jsonl"))?,
            has_posts: false,
            features,
            truth,
        })
    }

    pub fn write(&mut self, day: usize, stock: usize, today: &StockDay) -> Result<()> {
        let (date, ticker) = (self.dates[day], &self.tickers[stock]);
        self.bars[stock].push(today.bar);
        self.has_posts |= !today.posts.is_empty();
        for post in &today.posts {
            let (id, sentence) = (post.id, post.sentence);
            let (hour, minute, second) = (post.second / 3600, post.second / 60 % 60, post.second % 60);
            let time = format_args!("{date}T{hour:02}:{minute:02}:{second:02}Z");
            writeln!(
                self.posts,
                r#"{{"id":{id},"ticker":"{ticker}","created_at":"{time}","text":"${ticker} {sentence}"}}"#
            )?;
        }
        if let Some((file, [planted, noise, quarterly])) = self.features.as_mut().zip(today.features) {
            let quarterly = if (day + stock).is_multiple_of(QUARTER) { quarterly.to_string() } else { String::new() };
            writeln!(file, "{date},{ticker},{planted},{noise},{quarterly}")?;
        }
        let (p_up, [price, text, interaction, spill, feature, dated]) = (today.causes.p_up(), today.causes.terms);
        let post = today.causes.post.map(|id| id.to_string()).unwrap_or_default();
        let neighbour = today.causes.neighbour.map_or("", |other| &self.tickers[other]);
        writeln!(
            self.truth,
            "{date},{ticker},{p_up:.6},{price},{text},{interaction},{spill},{post},{neighbour},{feature},{dated}"
        )
    }

    pub fn finish(self) -> Result<()> {
        fs::create_dir(&self.prices).map_err(|error| Error::file(&self.prices, error))?;
        for (ticker, bars) in self.tickers.iter().zip(&self.bars) {
            let mut file = Lines::create(self.prices.join(format!("{ticker}.csv")))?;
            writeln!(file, "Date,Open,High,Low,Close,Adj Close,Volume")?;
            for (date, [open, high, low, close]) in self.dates.iter().zip(bars) {
                writeln!(file, "{date},{open},{high},{low},{close},{close},{VOLUME}")?;
            }
            file.finish()?;
        }
        let path = self.posts.path.clone();
        self.posts.finish()?;
        // An empty file of posts reads as a failed export, and earns a warning.
        if !self.has_posts {
            fs::remove_file(&path).map_err(|error| Error::file(&path, error))?;
        }
        self.features.map_or(Ok(()), Lines::finish)?;
        self.truth.finish()
    }
}

/// `ZAAA`, `ZAAB` and so on, which sort in the order of their stocks.
fn ticker(stock: usize) -> String {
    let letters = [25, stock / (26 * 26), stock / 26 % 26, stock % 26];
    letters.into_iter().map(|letter| char::from(b'A' + letter as u8)).collect()
}

/// A buffered file whose errors name it.
struct Lines {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Lines {
    fn create(path: PathBuf) -> Result<Self> {
        let file = File::create(&path).map_err(|error| Error::file(&path, error))?;
        Ok(Self { path, file: BufWriter::with_capacity(1 << 16, file) })
    }

    fn write_fmt(&mut self, text: Arguments) -> Result<()> {
        self.file.write_fmt(text).map_err(|error| Error::file(&self.path, error))
    }

    fn finish(mut self) -> Result<()> {
        self.file.flush().map_err(|error| Error::file(&self.path, error))
    }
}
