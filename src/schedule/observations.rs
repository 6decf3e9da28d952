//! A market as numbers that a model can read.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::token_ids::TokenizedPosts;
use super::{Loss, TokenIds};
use crate::market::{Features, Links, Market, Relation, Scale, Splits, Standardise};
use crate::sentence::Vectors;
use crate::text::Vocabulary;
use crate::{Error, Result, Variant, text};

/// One stock's input days before one target day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window {
    /// The day predicted.
    pub target: usize,
    /// The stock.
    pub stock: usize,
}

/// What the scheduler reads of a market. Days, targets and stocks count as in [`Market`].
pub trait Observations: Sync {
    /// The number of stocks.
    fn stocks(&self) -> usize;
    /// How many past days each prediction reads.
    fn lookback(&self) -> usize;
    /// A day's standardised price features; zero where it has none.
    fn prices(&self, day: usize, stock: usize) -> [f32; 3];
    /// How many numbers the price encoder reads for a stock and day.
    fn feature_count(&self) -> usize {
        3
    }
    /// Writes those numbers.
    fn write_features(&self, day: usize, stock: usize, features: &mut [f32]) {
        features.copy_from_slice(&self.prices(day, stock));
    }
    /// Whether the stock can be predicted, and takes part in the graph.
    fn present(&self, window: Window) -> bool;
    /// A present window's days, oldest first. There are `lookback` of them, and they may step over days without a bar.
    fn input_days(&self, window: Window) -> Vec<usize> {
        (window.target - self.lookback()..window.target).collect()
    }
    /// Appends the same days to `days`, which spares an allocation for each window.
    fn append_input_days(&self, window: Window, days: &mut Vec<usize>) {
        days.extend(self.input_days(window));
    }
    /// No window of this target or a later one starts before this day.
    fn first_input_day(&self, target: usize) -> usize {
        target.saturating_sub(self.lookback())
    }
    /// The stock's place in an order that a later listing only adds to. Random numbers and the order of sums go by
    /// it, so that such a listing changes no earlier result.
    fn listing_rank(&self, stock: usize) -> usize {
        stock
    }
    /// `true` for up; `None` if the window is absent or has no label.
    fn label(&self, window: Window) -> Option<bool>;
    /// The return that a ranking loss learns, if the window has one. Only the order within a day counts.
    fn forward_return(&self, window: Window) -> Option<f64> {
        self.label(window).map(f64::from)
    }
    /// Whether the window has the label or the return that this loss needs.
    fn has_outcome(&self, window: Window, loss: Loss) -> bool {
        if loss.ranks() { self.forward_return(window).is_some() } else { self.label(window).is_some() }
    }
    /// Whether the stock closed no lower than on its bar before. It is asked of input days only.
    fn rose(&self, day: usize, stock: usize) -> bool;
    /// Each linked pair of stocks once.
    fn edges(&self) -> &[(u32, u32)];
    /// The edges, with the days on which they count. A pair may come several times.
    fn relations(&self) -> Vec<Relation> {
        self.edges().iter().copied().map(Relation::plain).collect()
    }
    /// How many kinds of relation have a bias of their own.
    fn relation_kinds(&self) -> usize {
        0
    }
    /// A day's posts, oldest first. Posts are numbered without gaps by day, then stock.
    fn posts(&self, day: usize, stock: usize) -> Range<usize>;
    /// All stocks' posts on these days.
    fn posts_on(&self, days: Range<usize>) -> Range<usize> {
        match days.clone().last() {
            Some(last) => self.posts(days.start, 0).start..self.posts(last, self.stocks() - 1).end,
            None => 0..0,
        }
    }
    /// Floats in a post's vector.
    fn post_width(&self) -> usize;
    /// Writes a post's vector.
    fn post_vector(&self, post: usize, vector: &mut [f32]) -> Result<()>;
    /// A key that only posts with equal vectors share, so that those are stored once.
    fn post_content(&self, post: usize) -> Option<u128>;
    /// How many words are numbered.
    fn vocabulary(&self) -> usize;
    /// A post's words, for StockNet.
    fn post_words(&self, post: usize) -> Result<TokenIds>;
}

/// How posts become vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PostVectors {
    /// Posts are not read.
    None,
    /// By [`text::hashed`].
    Hashed,
    /// Each post brings its own, this wide.
    Embedding(usize),
    /// By a [`sentence`](crate::sentence) model, this wide.
    Sentences(usize),
    /// By StockNet itself, from their words.
    Words,
}

impl PostVectors {
    /// The kind that suits a market's posts.
    pub fn of(market: &Market) -> Self {
        match market.posts().embedding_width() {
            _ if market.posts().is_empty() => Self::None,
            Some(width) => Self::Embedding(width),
            None => Self::Hashed,
        }
    }

    /// How a variant reads a market's posts, unless it is given a sentence model.
    pub fn for_variant(market: &Market, variant: Variant) -> Result<Self> {
        match Self::of(market) {
            Self::None if !variant.needs().inputs.prices => {
                Err(Error::file(market.folder(), format!("the model {variant} reads only posts, and there are none")))
            }
            Self::None => Ok(Self::None),
            _ if variant.reads_words() => Ok(Self::Words),
            found => Ok(if variant.reads_vectors() { found } else { Self::None }),
        }
    }
}

impl fmt::Display for PostVectors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => write!(f, "no posts"),
            Self::Hashed => write!(f, "hashed text"),
            Self::Embedding(width) => write!(f, "embeddings {width} wide"),
            Self::Sentences(width) => write!(f, "text as sentence vectors {width} wide"),
            Self::Words => write!(f, "words"),
        }
    }
}

/// A [`Market`] as a model sees it.
pub struct Observed<'a> {
    market: &'a Market,
    scale: Scale,
    vectors: PostVectors,
    sentences: Option<Vectors>,
    tokenized: Option<TokenizedPosts>,
    edges: Cow<'a, [(u32, u32)]>,
    /// If the edges have dates or kinds.
    links: Option<Cow<'a, Links>>,
    kinds: Vec<String>,
    features: Option<Arc<Features>>,
    /// For each target, whether its label, and whether its forward return, reads a day of a later split.
    purged: Vec<[bool; 2]>,
}

impl<'a> Observed<'a> {
    /// `scale` and `vectors` are those that the model is trained with; the market's posts must suit them.
    pub fn new(market: &'a Market, scale: Scale, vectors: PostVectors) -> Result<Self> {
        let found = PostVectors::of(market);
        let both_text =
            matches!((found, vectors), (PostVectors::Hashed, PostVectors::Sentences(_)) | (_, PostVectors::Words));
        if found != vectors && !both_text && found != PostVectors::None && vectors != PostVectors::None {
            return Err(Error::file(
                market.folder(),
                format!("the model reads {vectors}, and these posts are {found}"),
            ));
        }
        Ok(Self {
            market,
            scale,
            vectors,
            sentences: None,
            tokenized: None,
            edges: market.edges().into(),
            links: market.links().map(Cow::Borrowed),
            kinds: Vec::new(),
            features: None,
            purged: Vec::new(),
        })
    }

    /// Takes the posts' vectors from a sentence model. They must cover the days that are read.
    pub fn with_sentences(self, sentences: Vectors) -> Self {
        Self { sentences: Some(sentences), ..self }
    }

    /// Numbers the first `max_words` words of each post that the windows of these targets read.
    pub fn with_words(self, targets: Range<usize>, vocabulary: &Vocabulary, max_words: usize) -> Result<Self> {
        Ok(Self { tokenized: Some(TokenizedPosts::new(self.market, targets, vocabulary, max_words)?), ..self })
    }

    /// Takes these edges in place of the market's.
    pub(crate) fn with_edges(self, edges: Vec<(u32, u32)>) -> Self {
        Self { edges: edges.into(), links: None, ..self }
    }

    /// Takes these rows of a table of relations in place of the market's edges.
    pub(crate) fn with_links(self, links: Links) -> Self {
        let edges = links.edges(self.market, 0..self.market.dates().len());
        Self { edges: edges.into(), links: Some(Cow::Owned(links)), ..self }
    }

    /// Gives graph attention a bias for each of these kinds of relation, which are in lower case.
    pub fn with_relation_kinds(self, kinds: Vec<String>) -> Self {
        Self { kinds, ..self }
    }

    /// Reads these features in place of the papers' three. They must cover the days that are read.
    pub fn with_features(self, features: impl Into<Arc<Features>>) -> Self {
        Self { features: Some(features.into()), ..self }
    }

    /// Makes the features of these names for the windows of these targets, and reads those. With no names, it keeps the
    /// papers' three.
    pub fn with_named_features(
        self,
        names: &[String],
        standardise: Standardise,
        targets: Range<usize>,
    ) -> Result<Self> {
        if names.is_empty() {
            return Ok(self);
        }
        let features = self.market.make_features(names, standardise, targets)?;
        Ok(self.with_features(features))
    }

    pub(crate) fn post_vectors(&self) -> PostVectors {
        self.vectors
    }

    pub(crate) fn features(&self) -> Option<&Features> {
        self.features.as_deref()
    }

    /// Drops the labels and returns at the end of the training and validation days that read a later day. Of the test
    /// days it drops only such labels, whose scores are then the same when more days have come.
    pub fn with_splits(self, Splits { train, valid, test, .. }: Splits) -> Self {
        let mut purged = vec![[false; 2]; self.market.dates().len()];
        for (split, is_fitted) in [(train, true), (valid, true), (test, false)] {
            let (labels, returns) =
                (self.market.labelled_within(split.clone()), self.market.returns_within(split.clone()));
            split.for_each(|target| purged[target] = [target >= labels.end, is_fitted && target >= returns.end]);
        }
        Self { purged, ..self }
    }

    fn is_purged(&self, target: usize) -> [bool; 2] {
        self.purged.get(target).copied().unwrap_or_default()
    }

    pub(crate) fn with_scale(self, scale: Scale) -> Self {
        Self { scale, ..self }
    }
}

impl Observations for Observed<'_> {
    fn stocks(&self) -> usize {
        self.market.tickers().len()
    }

    fn lookback(&self) -> usize {
        self.market.rules().lookback
    }

    fn prices(&self, day: usize, stock: usize) -> [f32; 3] {
        let standardise =
            |features: [f32; 3]| std::array::from_fn(|k| (features[k] - self.scale.mean[k]) / self.scale.std[k]);
        self.market.features(day, stock).map_or([0.0; 3], standardise)
    }

    fn feature_count(&self) -> usize {
        self.features().map_or(3, Features::count)
    }

    fn write_features(&self, day: usize, stock: usize, features: &mut [f32]) {
        match &self.features {
            Some(all) => features.copy_from_slice(all.get(day, stock)),
            None => features.copy_from_slice(&self.prices(day, stock)),
        }
    }

    fn present(&self, window: Window) -> bool {
        self.market.present(window.target, window.stock)
    }

    fn input_days(&self, window: Window) -> Vec<usize> {
        self.market.input_days(window.target, window.stock)
    }

    fn append_input_days(&self, window: Window, days: &mut Vec<usize>) {
        days.extend(self.market.input_day_iter(window.target, window.stock));
    }

    fn first_input_day(&self, target: usize) -> usize {
        self.market.first_input_day(target)
    }

    fn listing_rank(&self, stock: usize) -> usize {
        self.market.listing_rank(stock)
    }

    fn label(&self, window: Window) -> Option<bool> {
        let [is_purged, _] = self.is_purged(window.target);
        self.market.label(window.target, window.stock).filter(|_| !is_purged)
    }

    fn forward_return(&self, window: Window) -> Option<f64> {
        let [_, is_purged] = self.is_purged(window.target);
        self.market.forward_return(window.target, window.stock).filter(|_| !is_purged && self.present(window))
    }

    fn rose(&self, day: usize, stock: usize) -> bool {
        self.market.features(day, stock).is_some_and(|[close, ..]| close >= 0.0)
    }

    fn edges(&self) -> &[(u32, u32)] {
        &self.edges
    }

    fn relations(&self) -> Vec<Relation> {
        match &self.links {
            Some(links) => links.relations(self.market, &self.kinds),
            None => self.edges.iter().copied().map(Relation::plain).collect(),
        }
    }

    fn relation_kinds(&self) -> usize {
        self.kinds.len()
    }

    fn posts(&self, day: usize, stock: usize) -> Range<usize> {
        if self.vectors == PostVectors::None { 0..0 } else { self.market.posts().rows(day, stock) }
    }

    fn post_width(&self) -> usize {
        match self.vectors {
            PostVectors::Embedding(width) | PostVectors::Sentences(width) => width,
            PostVectors::None | PostVectors::Hashed | PostVectors::Words => text::HASHED_WIDTH,
        }
    }

    fn post_vector(&self, post: usize, vector: &mut [f32]) -> Result<()> {
        let posts = self.market.posts();
        match self.vectors {
            PostVectors::Embedding(_) => posts.embedding(post, vector),
            PostVectors::Sentences(_) => match &self.sentences {
                Some(sentences) => sentences.read(posts.content(post), vector),
                None => Err(Error::Setting("the posts have not been encoded: see Observed::with_sentences".into())),
            },
            PostVectors::None | PostVectors::Hashed | PostVectors::Words => {
                posts.text(post).map(|text| text::hashed(&text, vector))
            }
        }
    }

    fn post_content(&self, post: usize) -> Option<u128> {
        Some(self.market.posts().content(post))
    }

    fn vocabulary(&self) -> usize {
        self.tokenized.as_ref().map_or(1, |tokenized| tokenized.vocabulary)
    }

    fn post_words(&self, post: usize) -> Result<TokenIds> {
        let ids = self.tokenized.as_ref().and_then(|tokenized| tokenized.get(post));
        ids.ok_or_else(|| Error::Setting("the posts' words have not been numbered: see Observed::with_words".into()))
    }
}
