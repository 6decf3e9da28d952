//! Which days, posts and neighbours a prediction attended to.

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::prediction::Prediction;
use super::predictor::Predictor;
use crate::market::Market;
use crate::schedule::{Attention, Output, Window, Work};
use crate::train::calibration::ensemble;
use crate::train::inputs::Reuse;
use crate::{Error, Grid, Result};

/// How many posts and neighbours the text lists, and how many characters of a post.
const LISTED: usize = 10;
const POST_CHARACTERS: usize = 200;

/// One prediction and its attention, as the mean over the run's seeds. Attention shows where a model looked, and not
/// which way that moved it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// The prediction.
    #[serde(flatten)]
    pub prediction: Prediction,
    /// The stock's return on the target day, once it is known.
    #[serde(rename = "return")]
    pub day_return: Option<f64>,
    /// The window, oldest first.
    pub days: Vec<AttendedDay>,
    /// The window's posts, most attended first.
    pub posts: Vec<AttendedPost>,
    /// The stock itself and its neighbours that have a window that day, most attended first.
    pub neighbours: Vec<AttendedStock>,
    /// For the `attention` ablation, the share of prices in its fusion. The rest is the posts'.
    pub price_share: Option<f32>,
}

/// An input day. Each kind of attention sums to 1 over the window, and is `None` in a model without it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AttendedDay {
    /// The day.
    pub date: Date,
    /// The stock's return on it.
    #[serde(rename = "return")]
    pub day_return: Option<f64>,
    /// From MAN-SF's price encoder.
    pub price_attention: Option<f32>,
    /// From MAN-SF's encoder of days of posts.
    pub post_attention: Option<f32>,
    /// From StockNet's temporal auxiliary, which weighs the days before the last.
    pub auxiliary_attention: Option<f32>,
}

/// A post in the window.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AttendedPost {
    /// The trading day that it belongs to.
    pub date: Date,
    /// Its place among that day's posts, from 0 for the oldest.
    pub place: usize,
    /// With entities such as Twitter's `&amp;` decoded; empty if it has only a vector.
    pub text: String,
    /// Its share among its day's posts.
    pub within_day: f32,
    /// That times the day's [`post_attention`](AttendedDay::post_attention), or without one an equal share.
    pub attention: f32,
}

/// A neighbour, or the stock itself.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AttendedStock {
    /// The stock.
    pub ticker: String,
    /// Its return on the window's last day.
    pub last_return: Option<f64>,
    /// The mean over the two graph layers.
    pub attention: f32,
    /// Each layer's mean over its heads.
    pub layers: [f32; 2],
}

/// Explains predictions of one run on one market.
pub struct Explainer<'a>(pub(super) Predictor<'a>);

/// A prediction, and its mean attention over the seeds. The vector holds those of all seeds, side by side.
pub(super) struct Attended {
    pub at: Window,
    pub prediction: Prediction,
    pub attention: Attention,
}

impl Explainer<'_> {
    /// The prediction for a stock on a date; without one, on the day after the last bar. It is made by the fold that
    /// has the date among its test days, so it is the one that the run stores, or else by the newest model.
    pub fn explain(&self, ticker: &str, date: Option<Date>) -> Result<Explanation> {
        let (market, dates) = (self.0.market, self.0.market.dates());
        let refuse = |cause: String| Error::file(market.folder(), cause);
        let stock = market.stock(ticker).ok_or_else(|| refuse(format!("there are no prices for {ticker:?}")))?;
        let tomorrow = market.target_date(dates.len(), stock).unwrap_or(market.tomorrow()).max(market.tomorrow());
        let date = date.unwrap_or(tomorrow);
        let target = dates.partition_point(|&day| day < date);
        if date != dates.get(target).copied().unwrap_or(tomorrow) {
            let next = dates
                .get(target)
                .map_or(format!("the last to predict is {tomorrow}"), |next| format!("the next is {next}"));
            return Err(refuse(format!("{date} is not a trading day here: {next}")));
        }
        if let Some(why) = market.absence(target, stock) {
            return Err(refuse(format!("{ticker:?} has no prediction for {date}: {why}")));
        }
        Ok(self.explain_day(target, &[stock])?.remove(0))
    }

    /// The predictions for these stocks, which are sorted and present on the target.
    pub fn explain_day(&self, target: usize, stocks: &[usize]) -> Result<Vec<Explanation>> {
        let step = stocks.iter().map(|&stock| Window { target, stock }).collect();
        self.attend(vec![step])?.into_iter().map(|attended| Explanation::new(self.0.market, attended)).collect()
    }

    /// The fold that has the target among its test days, or else the newest model.
    pub(super) fn fit_for(&self, target: usize) -> usize {
        let (fits, date) = (&self.0.run.models.fits, self.0.market.date_or_tomorrow(target));
        fits.iter()
            .position(|fit| (fit.dates.test_from..fit.dates.test_until).contains(&date))
            .unwrap_or(fits.len() - 1)
    }

    /// The steps are in order, and one model is for them all.
    pub(super) fn attend(&self, steps: Vec<Vec<Window>>) -> Result<Vec<Attended>> {
        let (market, windows) = (self.0.market, steps.concat());
        let (Some(first), Some(last)) = (windows.first(), windows.last()) else { return Ok(Vec::new()) };
        let (index, targets) = (self.fit_for(first.target), first.target..last.target + 1);
        let loaded = self.0.load(index, targets, Reuse::Prediction, &mut |_| {})?;
        let (fit, work) = (loaded.fit, Work { explain: steps, ..Work::default() });
        let by_seed = loaded.for_all_seeds(&work, |scheduler| scheduler.explain())?;
        let (outputs, mut attention): (Vec<Vec<Output>>, Vec<Vec<Attention>>) =
            by_seed.into_iter().map(|seed| seed.into_iter().unzip()).unzip();
        let mut mean = attention.remove(0);
        for (count, seed) in (2u16..).zip(&mut attention) {
            let pairs = mean.iter_mut().flat_map(Attention::weights).zip(seed.iter_mut().flat_map(Attention::weights));
            pairs.for_each(|(mean, weight)| *mean += (*weight - *mean) / f32::from(count));
            mean.iter_mut().zip(seed).for_each(|(all, own)| all.vector.append(&mut own.vector));
        }
        let estimates = windows.into_iter().zip(ensemble(&outputs, fit.calibration.as_ref())?);
        let attended = estimates.zip(mean).map(|((at, estimate), attention)| Attended {
            at,
            prediction: Prediction::new(market, estimate.at(market, at), fit.dates.test_from),
            attention,
        });
        Ok(attended.collect())
    }
}

impl Explanation {
    fn new(
        market: &Market,
        Attended { at: Window { target, stock }, prediction, attention }: Attended,
    ) -> Result<Self> {
        let lookback = market.rules().lookback;
        let (mut days, mut posts) = (Vec::new(), Vec::new());
        for (step, day) in market.input_days(target, stock).into_iter().enumerate() {
            let (date, post_attention) = (market.dates()[day], attention.post_days.get(step).copied());
            days.push(AttendedDay {
                date,
                day_return: market.day_return(day, stock),
                price_attention: attention.price_days.get(step).copied(),
                post_attention,
                auxiliary_attention: attention.earlier_days.get(step).copied(),
            });
            let shares = attention.posts.get(step).into_iter().flatten();
            for (place, (row, &within_day)) in market.posts().rows(day, stock).zip(shares).enumerate() {
                let attention = within_day * post_attention.unwrap_or((lookback as f32).recip());
                let text = html_escape::decode_html_entities(&market.posts().text(row)?).into_owned();
                posts.push(AttendedPost { date, place, text, within_day, attention });
            }
        }
        let neighbour = |(edge, &other): (usize, &usize)| {
            let layers = attention.graph_layers.each_ref().map(|layer| layer[edge]);
            let (ticker, last_return) = (market.tickers()[other].clone(), market.day_return(target - 1, other));
            AttendedStock { ticker, last_return, attention: layers[0].midpoint(layers[1]), layers }
        };
        let mut neighbours: Vec<_> = attention.neighbours.iter().enumerate().map(neighbour).collect();
        neighbours.sort_by(|a, b| b.attention.total_cmp(&a.attention));
        posts.sort_by(|a, b| b.attention.total_cmp(&a.attention));
        Ok(Self {
            prediction,
            day_return: market.day_return(target, stock),
            days,
            posts,
            neighbours,
            price_share: attention.modalities.first().copied(),
        })
    }

    /// The prediction and what came of it, in a sentence.
    pub fn headline(&self) -> String {
        let Prediction { as_of, target_date, ticker, p_up, .. } = &self.prediction;
        let day = target_date.map_or(format!("the day after {as_of}"), |date| date.to_string());
        let outcome = self.day_return.map_or_default(|change| format!("; it moved {}", signed(Some(change))));
        format!("{ticker} on {day}: {:.1}% up{outcome}", 100.0 * p_up)
    }

    /// The kinds of attention over days that the model has, by name, each with a weight for every day.
    pub fn day_attention(&self) -> Vec<(&'static str, Vec<Option<f32>>)> {
        let row = |of: fn(&AttendedDay) -> Option<f32>| Vec::from_iter(self.days.iter().map(of));
        let rows = [
            ("prices", row(|day| day.price_attention)),
            ("posts", row(|day| day.post_attention)),
            ("earlier days", row(|day| day.auxiliary_attention)),
        ];
        rows.into_iter().filter(|(_, weights)| weights.iter().any(Option::is_some)).collect()
    }
}

fn signed(change: Option<f64>) -> String {
    change.map_or("-".into(), |change| format!("{:+.2}%", 100.0 * change))
}

fn share(weight: Option<f32>) -> String {
    weight.map_or("-".into(), |weight| format!("{:.1}%", 100.0 * weight))
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kinds = self.day_attention();
        let day = |(step, day): (usize, &AttendedDay)| {
            let shares = kinds.iter().map(|(_, weights)| share(weights[step]));
            [day.date.to_string(), signed(day.day_return)].into_iter().chain(shares).collect()
        };
        let header = ["day", "return"].into_iter().chain(kinds.iter().map(|kind| kind.0));
        write!(f, "{}\n\n{}", self.headline(), Grid::new(header, self.days.iter().enumerate().map(day)))?;
        if let Some(prices) = self.price_share {
            write!(f, "\n\nThe fusion gives prices {} and posts the rest.", share(Some(prices)))?;
        }
        if !self.posts.is_empty() {
            write!(f, "\n\nposts, {} of {}", self.posts.len().min(LISTED), self.posts.len())?;
        }
        for post in self.posts.iter().take(LISTED) {
            let line = post.text.split_whitespace().collect::<Vec<_>>().join(" ");
            write!(f, "\n{:>6}  {}  {line:.POST_CHARACTERS$}", share(Some(post.attention)), post.date)?;
        }
        if self.neighbours.is_empty() {
            return Ok(());
        }
        let heading =
            format!("itself and neighbours, {} of {}", self.neighbours.len().min(LISTED), self.neighbours.len());
        let stock =
            |stock: &AttendedStock| vec![stock.ticker.clone(), share(Some(stock.attention)), signed(stock.last_return)];
        write!(
            f,
            "\n\n{}",
            Grid::new([&heading, "attention", "last return"], self.neighbours.iter().take(LISTED).map(stock))
        )
    }
}
