//! The vectors and the attention of many predictions, as tables.

use jiff::civil::Date;

use super::explanation::{Attended, Explainer};
use super::prediction::{Prediction, Targets, prediction_steps};
use crate::market::{Cells, Market, Table};
use crate::schedule::Attention;
use crate::{Error, Result};

/// About how many windows are on the adapter at once.
const WINDOWS_AT_ONCE: usize = 100_000;

/// The vectors and attention weights that a run computes for each stock-day. Attention is the mean over the seeds.
#[derive(Debug)]
pub struct Embeddings<'a> {
    market: &'a Market,
    /// By target, then stock.
    pub predictions: Vec<Prediction>,
    /// Each with a value for every prediction.
    columns: Vec<(String, Vec<f32>)>,
    /// A prediction's place, a neighbour, and each graph layer's attention to it.
    edges: Vec<(u32, u32, [f32; 2])>,
    /// A prediction's place, an input day, a post's place in that day, and its share of that day's attention.
    posts: Vec<(u32, u32, u32, f32)>,
}

impl<'a> Explainer<'a> {
    /// The vector and attention of every prediction for these targets, or else for all days and tomorrow. Each is made
    /// by the model that [`explain`](Self::explain) would use.
    pub fn embeddings(&self, targets: Option<Targets>) -> Result<Embeddings<'a>> {
        let (market, stocks) = (self.0.market, self.0.market.tickers().len());
        let days = Vec::from_iter(targets.map_or(0..market.dates().len() + 1, |targets| targets.days(market)));
        let mut all =
            Embeddings { market, predictions: Vec::new(), columns: Vec::new(), edges: Vec::new(), posts: Vec::new() };
        let by_model = days.chunk_by(|&a, &b| self.fit_for(a) == self.fit_for(b));
        for days in by_model.flat_map(|days| days.chunks(WINDOWS_AT_ONCE.div_ceil(stocks))) {
            let targets = days[0]..days[days.len() - 1] + 1;
            let steps = prediction_steps(market, targets);
            if !steps.is_empty() {
                self.attend(steps)?.into_iter().for_each(|attended| all.push(attended));
            }
        }
        if all.predictions.is_empty() {
            return Err(Error::file(market.folder(), "no stock has a prediction for those days"));
        }
        Ok(all)
    }
}

impl Embeddings<'_> {
    fn push(&mut self, Attended { at, prediction, attention }: Attended) {
        let Attention { vector, price_days, post_days, earlier_days, modalities, neighbours, graph_layers, posts } =
            attention;
        let parts = [
            ("x", vector),
            ("price_attention", price_days),
            ("post_attention", post_days),
            ("auxiliary_attention", earlier_days),
            ("fusion_attention", modalities),
        ];
        if self.columns.is_empty() {
            let names =
                parts.iter().flat_map(|(name, values)| (0..values.len()).map(move |place| format!("{name}_{place}")));
            self.columns = names.map(|name| (name, Vec::new())).collect();
        }
        let values = parts.into_iter().flat_map(|(_, values)| values).chain(std::iter::repeat(f32::NAN));
        self.columns.iter_mut().zip(values).for_each(|((_, column), value)| column.push(value));

        let row = self.predictions.len() as u32;
        let layers = |edge: usize| graph_layers.each_ref().map(|layer| layer[edge]);
        self.edges.extend(neighbours.iter().enumerate().map(|(edge, &other)| (row, other as u32, layers(edge))));
        for (day, shares) in self.market.input_days(at.target, at.stock).into_iter().zip(posts) {
            self.posts.extend((0..).zip(shares).map(|(place, share)| (row, day as u32, place, share)));
        }
        self.predictions.push(prediction);
    }

    /// A row for each prediction: its own columns; `x_0` onwards, the vectors of all seeds side by side; and each
    /// attention over the input days, from the oldest.
    pub fn table(&self) -> Table<'_> {
        let own = Prediction::table(&self.predictions);
        self.columns.iter().fold(own, |table, (name, values)| table.with(name.clone(), Cells::BorrowedFloats(values)))
    }

    /// A row for each prediction and neighbour, the stock itself among them.
    pub fn neighbour_table(&self) -> Table<'_> {
        let layer = |layer: usize| Cells::Floats(self.edges.iter().map(|edge| edge.2[layer]).collect());
        (self.keys(Vec::from_iter(self.edges.iter().map(|edge| edge.0))))
            .with(
                "neighbour",
                Cells::Text(self.edges.iter().map(|edge| &*self.market.tickers()[edge.1 as usize]).collect()),
            )
            .with("attention_1", layer(0))
            .with("attention_2", layer(1))
    }

    /// A row for each prediction and post in its window.
    pub fn post_table(&self) -> Table<'_> {
        let date = |day: u32| -> Option<Date> { Some(self.market.dates()[day as usize]) };
        (self.keys(Vec::from_iter(self.posts.iter().map(|post| post.0))))
            .with("date", Cells::Dates(self.posts.iter().map(|post| date(post.1)).collect()))
            .with("place", Cells::Floats(self.posts.iter().map(|post| post.2 as f32).collect()))
            .with("attention", Cells::Floats(self.posts.iter().map(|post| post.3).collect()))
    }

    fn keys(&self, rows: Vec<u32>) -> Table<'_> {
        let all = || rows.iter().map(|&row| &self.predictions[row as usize]);
        Table::new(vec![
            ("as_of", Cells::Dates(all().map(|one| Some(one.as_of)).collect())),
            ("ticker", Cells::Text(all().map(|one| one.ticker.as_str()).collect())),
        ])
    }
}
