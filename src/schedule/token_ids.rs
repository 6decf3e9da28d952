//! A market's posts as the numbers of their words.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use crate::layers::Ragged;
use crate::market::Market;
use crate::text::{Vocabulary, words};
use crate::{Error, Result, StockNetSettings};

/// One post's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenIds {
    /// Their numbers in the vocabulary, 0 standing for any other word.
    pub words: Vec<u32>,
    /// The place of the first that is the cashtag of the post's stock.
    pub symbol: Option<usize>,
}

/// The posts of some days.
pub(super) struct TokenizedPosts {
    pub vocabulary: usize,
    first_post: usize,
    /// Each post's words, then its symbol's place or `u32::MAX`.
    posts: Ragged,
}

/// The days that the windows of these targets read.
fn input_days(market: &Market, targets: Range<usize>) -> Range<usize> {
    market.first_input_day(targets.start)..targets.end.saturating_sub(1)
}

/// Each post of a day, with its stock.
fn posts_of(market: &Market, day: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..market.tickers().len()).flat_map(move |stock| market.posts().rows(day, stock).map(move |post| (post, stock)))
}

/// The vocabulary of the posts that the windows of these targets read.
pub fn vocabulary(market: &Market, targets: Range<usize>, settings: &StockNetSettings) -> Result<Vocabulary> {
    type Uses = HashMap<String, usize>;
    let count = |mut uses: Uses, day| {
        for (post, _) in posts_of(market, day) {
            for word in words(&market.posts().text(post)?, settings.max_words) {
                *uses.entry(word).or_default() += 1;
            }
        }
        Ok(uses)
    };
    let add = |mut sum: Uses, uses: Uses| {
        uses.into_iter().for_each(|(word, uses)| *sum.entry(word).or_default() += uses);
        Ok(sum)
    };
    let uses = input_days(market, targets).into_par_iter().try_fold(Uses::new, count).try_reduce(Uses::new, add)?;
    if uses.is_empty() && market.posts().embedding_width().is_some() {
        return Err(Error::file(
            market.folder(),
            "StockNet reads words, and these posts have an embedding but no text",
        ));
    }
    Ok(Vocabulary::new(uses, settings.vocabulary))
}

impl TokenizedPosts {
    pub fn new(market: &Market, targets: Range<usize>, vocabulary: &Vocabulary, max_words: usize) -> Result<Self> {
        let number = |(post, stock): (usize, usize)| {
            let words = words(&market.posts().text(post)?, max_words);
            let symbol = words.iter().position(|word| word.starts_with('$') && market.stock(word) == Some(stock));
            let numbers = words.iter().map(|word| vocabulary.number(word).unwrap_or(0));
            Ok(numbers.chain([symbol.map_or(u32::MAX, |place| place as u32)]).collect::<Vec<_>>())
        };
        let days = input_days(market, targets);
        let first_post = days.clone().next().map_or(0, |day| market.posts().rows(day, 0).start);
        let days: Vec<Ragged> =
            days.into_par_iter().map(|day| posts_of(market, day).map(number).collect()).collect::<Result<_>>()?;
        let posts = days.iter().flat_map(|day| (0..day.len()).map(|post| day.get(post).iter().copied())).collect();
        Ok(Self { vocabulary: vocabulary.words().len(), first_post, posts })
    }

    pub fn get(&self, post: usize) -> Option<TokenIds> {
        let place = post.checked_sub(self.first_post).filter(|&place| place < self.posts.len())?;
        let (&symbol, words) = self.posts.get(place).split_last()?;
        Some(TokenIds { words: words.to_vec(), symbol: (symbol != u32::MAX).then_some(symbol as usize) })
    }
}
