//! The part of a page that needs the model itself: its training, its attention and its latest ranking.

use std::collections::BTreeSet;

use jiff::civil::Date;
use serde_json::{Value, json};

use super::network::{self, Network};
use super::page::{MOST_STOCKS, cause};
use super::style::Drawn;
use super::{Settings, charts};
use crate::analysis::{Importance, TrackRecord};
use crate::compare::departures;
use crate::market::{Graph, IndexedScore, Market};
use crate::run::{Explanation, Forecast, Stale};
use crate::train::Event;
use crate::{Gpu, Model, Result, Run, Targets};

/// How many of the most confident predictions are explained, up and down alike.
const EXPLAINED: usize = 3;
/// What keeps the page small: an explanation's days, posts, and characters of a post.
const MOST_DAYS: usize = 10;
const MOST_POSTS: usize = 4;
const POST_CHARACTERS: usize = 300;

pub(super) struct ModelPart<'a> {
    run: &'a Run,
    /// For the day after the last bar, with positions; or why there is none.
    forecast: Result<Forecast>,
    /// The most confident predictions up, then down, each of another stock.
    explanations: Vec<Explanation>,
    /// The linked stocks' attention on the last test day.
    last_day: Vec<Explanation>,
    importance: Result<Option<Importance>>,
}

impl<'a> ModelPart<'a> {
    pub fn new(
        gpu: &Gpu,
        run: &'a Run,
        market: &Market,
        record: &TrackRecord,
        settings: Settings,
        mut progress: impl FnMut(Event),
    ) -> Result<Self> {
        // The forecast, the importance and each explanation would each compute the features. If that fails, they report why.
        let Model { features, standardise, .. } = &run.config.model;
        let first_target_day = market.targets(run.folds()[0].valid_from, Date::MAX).start;
        let precomputed =
            market.with_precomputed_features(features, *standardise, first_target_day..market.dates().len() + 1);
        let market = precomputed.as_ref().unwrap_or(market);

        let forecast = run.forecast_with_progress(gpu, market, Targets::Tomorrow, Stale::Allow, &mut progress);
        let forecast = forecast.and_then(|mut forecast| {
            run.weigh(gpu, market, &mut forecast.predictions, settings.trading.strategy).map(|()| forecast)
        });

        let importance = run.importance(gpu, market, settings.importance_days, &mut progress);
        let explainer = run.explainer(gpu, market, progress)?;
        let predictions = || record.predictions.iter().filter(|one| market.present(one.target, one.stock));
        let mut last_day = Vec::new();
        if let Some(last) = predictions().next_back().filter(|_| run.config.model.name.attends_to_neighbours()) {
            let stocks = network::best_linked(market, last.target);
            if !stocks.is_empty() {
                last_day = explainer.explain_day(last.target, &stocks)?;
            }
        }
        // Only a stock's highest and its lowest prediction can be among the most confident.
        let mut extremes: Vec<Option<[&IndexedScore; 2]>> = vec![None; market.tickers().len()];
        for one in predictions() {
            let [highest, lowest] = extremes[one.stock].get_or_insert([one; 2]);
            *highest = if one.score > highest.score { one } else { highest };
            *lowest = if one.score < lowest.score { one } else { lowest };
        }
        let mut extremes: Vec<&IndexedScore> = extremes.into_iter().flatten().flatten().collect();
        extremes.sort_by(|a, b| b.score.total_cmp(&a.score));
        let middle = if run.config.training.loss.ranks() { 0.0 } else { 0.5 };
        let (up, down) = extremes.split_at(extremes.partition_point(|one| one.score > middle));
        let mut seen = BTreeSet::new();
        let mut confident: Vec<_> = up.iter().filter(|one| seen.insert(one.stock)).take(EXPLAINED).collect();
        confident.extend(down.iter().rev().filter(|one| seen.insert(one.stock)).take(EXPLAINED));
        let mut explanations = Vec::new();
        for prediction in confident {
            explanations.extend(explainer.explain_day(prediction.target, &[prediction.stock])?);
        }
        if !settings.quote_posts {
            explanations.iter_mut().for_each(|explanation| explanation.posts.clear());
        }
        Ok(Self { run, forecast, explanations, last_day, importance })
    }

    /// What the template knows as `model`.
    pub fn context(&self, market: &Market) -> Drawn<Value> {
        let (run, config, name) = (self.run, &self.run.config, self.run.config.model.name);
        let graph = match market.graph() {
            _ if !name.reads_graph() => "none".into(),
            Graph::File(path) => path.file_name().unwrap_or_default().display().to_string(),
            other => other.to_string(),
        };
        Ok(json!({
            "posts": run.post_vectors().to_string(),
            "graph": graph,
            "labels": config.rules.labels,
            "seeds": config.training.seeds,
            "retrain_every": config.training.retrain_every,
            "folds": Vec::from_iter(run.folds().iter().take(run.metrics.folds()).map(ToString::to_string)),
            "seed_mean": run.metrics.test,
            "published": name.published().filter(|_| market.is_stocknet()).map(|scores| (scores.to_string(), departures(config))),
            "learning": charts::learning(&run.metrics, config.training.stop_on)?,
            "ranks": config.training.loss.ranks(),
            "features": config.model.features.len(),
            "undated_edges": run.metrics.undated_edges,
            "importance": match &self.importance {
                Ok(Some(importance)) => json!({ "caption": importance.caption(), "rows": importance.features, "largest": largest(importance) }),
                Ok(None) => Value::Null,
                Err(error) => json!({ "caption": cause(error), "rows": [], "largest": 1 }),
            },
            "network": self.last_day.first().map(|one| (one.prediction.target_date, Network::new(market, &self.last_day))),
            "ranking": self.forecast.as_ref().map_or_else(|error| json!({ "error": cause(error) }), ranking),
            "explanations": Vec::from_iter(self.explanations.iter().map(card)),
        }))
    }
}

/// What the longest bar stands for.
fn largest(importance: &Importance) -> f64 {
    importance.features.iter().filter_map(|one| one.loss.value).fold(1e-9, f64::max)
}

fn ranking(Forecast { predictions, basis }: &Forecast) -> Value {
    let mut ranked: Vec<_> = predictions.iter().collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut rows: Vec<_> = (1..).zip(ranked).collect();
    if rows.len() > MOST_STOCKS {
        rows.drain(MOST_STOCKS / 2..rows.len() - MOST_STOCKS / 2);
    }
    json!({ "as_of": basis.last_bar, "warnings": basis.warnings, "rows": rows })
}

fn card(explanation: &Explanation) -> Value {
    let skipped = explanation.days.len().saturating_sub(MOST_DAYS);
    let attention = explanation.day_attention().into_iter().map(|(name, weights)| (name, weights[skipped..].to_vec()));
    let posts = explanation.posts.iter().take(MOST_POSTS).map(|post| {
        json!({ "date": post.date, "attention": post.attention, "text": format!("{:.POST_CHARACTERS$}", post.text) })
    });
    json!({
        "prediction": explanation.prediction,
        "return": explanation.day_return,
        "days": explanation.days[skipped..],
        "attention": Vec::from_iter(attention),
        "posts": Vec::from_iter(posts),
        "neighbours": Vec::from_iter(explanation.neighbours.iter().take(6)),
    })
}
