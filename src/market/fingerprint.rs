//! Telling whether two markets hold the same data.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_128};

use super::cache::KeyedCache;
use super::features::counts_posts;
use super::{Market, Relation, Splits, examples};
use crate::Result;

/// The number of days that are serialised in parallel before they are hashed.
const BATCH_DAY_COUNT: usize = 256;
/// The number of stocks that one parallel task hashes. It reads them day by day, since neighbours share cache lines.
const TASK_STOCK_COUNT: usize = 16;

/// The hashes that read every bar, so that the jobs of a comparison compute each once.
#[derive(Debug, Default)]
pub(super) struct HashCache {
    /// By input days and the hash of the edges.
    fingerprints: KeyedCache<(Range<usize>, u128), String>,
    /// Each stock's entry in [`Digests`], by input days.
    stock_digests: KeyedCache<Range<usize>, Vec<[u64; 2]>>,
    /// The hash of each stock's bars, by the end day and whether the post counts are included.
    bar_hashes: KeyedCache<(usize, bool), Vec<u64>>,
}

/// Hashes of a market's parts, which can tell where it has changed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Digests {
    /// Of each stock's prices and presence, and of its posts.
    stocks: BTreeMap<String, [u64; 2]>,
    edges: u64,
}

impl Digests {
    /// What is different `now`, in words.
    pub fn changes(&self, now: &Self) -> Vec<String> {
        let only =
            |of: &Self, other: &Self| examples(of.stocks.keys().filter(|name| !other.stocks.contains_key(*name)));
        let differing = |part: usize| {
            let differs =
                |name: &&String| now.stocks.get(*name).is_some_and(|new| new[part] != self.stocks[*name][part]);
            examples(self.stocks.keys().filter(differs))
        };
        let lists = [
            ("stocks have gone", only(self, now)),
            ("stocks have come", only(now, self)),
            ("prices or listing dates have changed", differing(0)),
            ("posts have changed", differing(1)),
        ];
        let listed =
            lists.into_iter().filter(|(_, stocks)| !stocks.is_empty()).map(|(what, stocks)| what.to_owned() + &stocks);
        listed.chain((self.edges != now.edges).then(|| "the edges have changed".into())).collect()
    }
}

impl Market {
    /// A hash of the edges, and of each stock's prices, posts and presence on the days that the splits read. Days
    /// added later do not change it.
    pub(crate) fn fingerprint(&self, splits: &Splits) -> String {
        let days = splits.train.start - self.rules.lookback..splits.test.end;
        let edges = self.serialize_edges(days.end);
        let serialize_day = |day: usize| {
            let mut bytes = Vec::with_capacity(16 * self.tickers().len());
            for stock in 0..self.tickers().len() {
                self.write_prices(day, stock, &mut bytes);
                if day + 1 < days.end {
                    self.write_posts(day, stock, &mut bytes);
                }
            }
            bytes
        };
        self.cache.hashes.fingerprints.get_or_compute((days.clone(), xxh3_128(&edges)), || {
            let mut hash = Xxh3::new();
            hash.update(self.tickers().join("\n").as_bytes());
            hash.update(&edges);
            for batch in Vec::from_iter(days.clone()).chunks(BATCH_DAY_COUNT) {
                let by_day: Vec<_> = batch.par_iter().copied().map(serialize_day).collect();
                by_day.iter().for_each(|bytes| hash.update(bytes));
            }
            format!("{:032x}", hash.digest128())
        })
    }

    /// The same for each part, on the days that these targets read.
    pub(crate) fn digests(&self, targets: Range<usize>) -> Digests {
        let days = targets.start - self.rules.lookback..targets.end;
        let hash_stocks = || {
            let prices = self.hash_each_stock(days.clone(), |day, stock, bytes| self.write_prices(day, stock, bytes));
            let posts = self.hash_each_stock(days.start..days.end - 1, |day, stock, bytes| {
                bytes.extend_from_slice(b"day");
                self.write_posts(day, stock, bytes);
            });
            prices.into_iter().zip(posts).map(Into::into).collect()
        };
        let digests = self.cache.hashes.stock_digests.get_or_compute(days.clone(), hash_stocks);
        Digests {
            stocks: self.tickers().iter().cloned().zip(digests).collect(),
            edges: xxh3_64(&self.serialize_edges(days.end)),
        }
    }

    /// A hash of what else a model reads before the day `end`: the edges' dates, these kinds of relation, these
    /// features, and with `quotes` the opens and volumes. It is empty if the model reads none of that.
    pub(crate) fn further_fingerprint(
        &self,
        end: usize,
        kinds: &[String],
        features: &[String],
        quotes: bool,
    ) -> Result<String> {
        let (mut hash, links) = (Xxh3::new(), self.links().filter(|links| links.has_dates() || !kinds.is_empty()));
        if links.is_none() && features.is_empty() && !quotes {
            return Ok(String::new());
        }
        let mut relations = links.map(|links| links.relations(self, kinds)).unwrap_or_default();
        relations.retain(|relation| relation.meets(&(0..end - 1)));
        relations.iter_mut().for_each(|relation| relation.days[1] = relation.days[1].min(end as u32 - 1));
        relations.sort_unstable();
        for Relation { stocks: (a, b), days: [first, last], kind } in relations {
            hash.update(bytemuck::cast_slice(&[a, b, first, last, kind.map_or(u32::MAX, u32::from)]));
        }
        let counts = features.iter().any(|name| counts_posts(name));
        let write_bar = |day: usize, stock: usize, bytes: &mut Vec<u8>| {
            let Some(bar) = self.quote(day, stock) else { return };
            let posts = if counts && day + 1 < end { self.posts.written(day, stock) } else { 0 };
            // Ratios in single precision stay the same when a later dividend adjusts all earlier prices.
            let known = [bar.entry() / bar.close, bar.dollar_volume.unwrap_or(-1.0), posts as f64];
            bytes.extend_from_slice(bytemuck::cast_slice(&known.map(|value| value as f32)));
            self.write_prices(day, stock, bytes);
        };
        if quotes || !features.is_empty() {
            let hash_stocks = || self.hash_each_stock(0..end, write_bar);
            hash.update(bytemuck::cast_slice(&self.cache.hashes.bar_hashes.get_or_compute((end, counts), hash_stocks)));
        }
        self.hash_own_features(features, end - 1, &mut hash)?;
        Ok(format!("{:032x}", hash.digest128()))
    }

    /// For each stock, the hash of the bytes that `write_day(day, stock, bytes)` appends over `days`.
    fn hash_each_stock(&self, days: Range<usize>, write_day: impl Fn(usize, usize, &mut Vec<u8>) + Sync) -> Vec<u64> {
        let mut hashes = vec![0; self.tickers().len()];
        let tasks = hashes.par_chunks_mut(TASK_STOCK_COUNT).enumerate();
        tasks.for_each_init(<[Vec<u8>; TASK_STOCK_COUNT]>::default, |buffers, (task, hashes)| {
            buffers.iter_mut().for_each(Vec::clear);
            for day in days.clone() {
                for (offset, bytes) in buffers[..hashes.len()].iter_mut().enumerate() {
                    write_day(day, task * TASK_STOCK_COUNT + offset, bytes);
                }
            }
            hashes.iter_mut().zip(buffers).for_each(|(hash, bytes)| *hash = xxh3_64(bytes));
        });
        hashes
    }

    fn serialize_edges(&self, end: usize) -> Vec<u8> {
        self.edges_on(0..end - 1).into_iter().flat_map(|(a, b)| [a, b]).flat_map(u32::to_le_bytes).collect()
    }

    #[inline]
    fn write_prices(&self, day: usize, stock: usize, bytes: &mut Vec<u8>) {
        let features = self.features(day, stock).unwrap_or([f32::MAX; 3]);
        bytes.extend_from_slice(features.map(f32::to_le_bytes).as_flattened());
        bytes.push(self.present(day, stock).into());
    }

    #[inline]
    fn write_posts(&self, day: usize, stock: usize, bytes: &mut Vec<u8>) {
        self.posts.rows(day, stock).for_each(|post| bytes.extend_from_slice(&self.posts.content(post).to_le_bytes()));
    }
}
