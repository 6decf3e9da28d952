//! Turns windows into a batch of indices into the resident market.

use super::residence::Residence;
use super::{Observations, TokenIds, Window};
use crate::Result;
use crate::gpu::NONE;
use crate::hash_map::HashMap;
use crate::layers::{Dropout, Neighbours};
use crate::models::{Batch, Needs, PostForm, Readings};

/// A batch of the `wanted` windows, which are sorted, and of the neighbours' windows that can affect them; and the row
/// of each wanted window. Without `has_labels` every label is `None`.
pub(super) fn batch(
    data: &dyn Observations,
    residence: &Residence,
    Needs { hops, is_row_wise, inputs, .. }: Needs,
    wanted: &[Window],
    training: bool,
    has_labels: bool,
) -> Result<(Batch, Vec<u32>)> {
    let neighbours = &residence.resident.graph;
    let days: Vec<&[Window]> = wanted.chunk_by(|a, b| a.target == b.target).collect();
    let mut input_days = Vec::new();
    let mut is_quiet = |window: Window| {
        input_days.clear();
        data.append_input_days(window, &mut input_days);
        input_days.iter().all(|&day| data.posts(day, window.stock).is_empty())
    };
    let post_row = |post: usize| match inputs.post_form {
        PostForm::Vector => residence.store.posts.row(post),
        PostForm::Words => post as u32,
    };
    let reached = |(day, windows): (usize, &&[Window])| {
        within_hops(data, neighbours, windows, hops).into_iter().map(move |window| (day, window))
    };
    let mut loud = Vec::with_capacity(wanted.len());
    days.iter().enumerate().for_each(|day| loud.extend(reached(day)));
    let quiet = if inputs.quiet_last { loud.extract_if(.., |row| is_quiet(row.1)).collect() } else { Vec::new() };

    let mut batch = Batch { quiet: quiet.len(), days: vec![vec![NONE; data.stocks()]; days.len()], ..Batch::default() };
    if hops > 0 {
        let latest = |target: usize| {
            residence.resident.graph.by_rank.iter().rposition(|&stock| data.present(Window { target, stock }))
        };
        batch.listed = days.iter().map(|windows| latest(windows[0].target).map_or(0, |rank| rank + 1)).collect();
    }
    let mut stock_days = HashMap::default();
    for (row, &(day, window)) in loud.iter().chain(&quiet).enumerate() {
        let Window { target, stock } = window;
        batch.days[day][stock] = row as u32;
        input_days.clear();
        data.append_input_days(window, &mut input_days);
        if hops > 0 {
            batch.nodes.push((day, neighbours.list(target, stock)));
        }
        if !is_row_wise {
            batch.dropout_keys.push(Dropout::key(target, data.listing_rank(stock)));
        }
        let is_labelled = has_labels && (hops == 0 || days[day].binary_search(&window).is_ok());
        batch.labels.push(is_labelled.then(|| data.label(window)).flatten());
        batch.price_windows.push(input_days.iter().map(|&day| residence.price_row(day, stock)));
        if inputs.rises {
            batch.rises.push(input_days[1..].iter().map(|&day| data.rose(day, stock).into()));
        }
        // A GRU of one step passes a gradient straight back to its day, and so may name each day once.
        if training && inputs.posts && (!inputs.shared_days || data.lookback() == 1) {
            stock_days.clear();
        }
        if inputs.degrees {
            let present = |&stock: &usize| data.present(Window { target, stock });
            batch.degrees.push(neighbours.stocks(neighbours.list(target, stock)).filter(present).count() as u32);
        }
        if inputs.posts && row <= loud.len() {
            batch.post_windows.push(input_days.iter().map(|&day| {
                let posts = data.posts(day, stock);
                if posts.is_empty() {
                    return NONE;
                }
                *stock_days.entry((day, stock)).or_insert_with(|| {
                    batch.posts.push(posts.map(post_row));
                    batch.posts.len() as u32 - 1
                })
            }));
        }
    }
    if inputs.post_form == PostForm::Words {
        batch.readings = readings(data, &batch.posts.indices)?;
    }
    let rows = days.iter().zip(&batch.days).flat_map(|(windows, rows)| windows.iter().map(|window| rows[window.stock]));
    let rows = rows.collect();
    Ok((batch, rows))
}

/// One day's windows, and the neighbours' windows that can affect them, by stock.
fn within_hops(data: &dyn Observations, neighbours: &Neighbours, windows: &[Window], hops: usize) -> Vec<Window> {
    if hops == 0 {
        return windows.to_vec();
    }
    let target = windows[0].target;
    let mut seen = vec![false; data.stocks()];
    windows.iter().for_each(|window| seen[window.stock] = true);
    let mut reached = windows.to_vec();
    let mut frontier = 0..reached.len();
    for _ in 0..hops {
        for from in frontier.clone() {
            for stock in neighbours.stocks(neighbours.list(target, reached[from].stock)) {
                let window = Window { target, stock };
                if !std::mem::replace(&mut seen[window.stock], true) && data.present(window) {
                    reached.push(window);
                }
            }
        }
        frontier = frontier.end..reached.len();
    }
    reached.sort_unstable();
    reached
}

/// Each direction reads up to the symbol, or without one the whole post. A post without a word is one unknown word.
fn readings(data: &dyn Observations, posts: &[u32]) -> Result<Readings> {
    let mut readings = Readings::default();
    let mut known = [HashMap::default(), HashMap::default()];
    let mut of_posts = Vec::new();
    for &post in posts {
        let TokenIds { mut words, symbol } = data.post_words(post as usize)?;
        words.resize(words.len().max(1), 0);
        // The kernels trust every index.
        words.iter_mut().filter(|word| **word as usize >= data.vocabulary()).for_each(|word| *word = 0);
        let (start, end) = symbol.filter(|&place| place < words.len()).map_or((0, words.len() - 1), |at| (at, at));
        let sides = [words[..=end].to_vec(), words[start..].iter().rev().copied().collect()];
        for ((side, known), direction) in sides.into_iter().zip(&mut known).zip(&mut readings.directions) {
            of_posts.push(*known.entry(side).or_insert_with_key(|side| {
                direction.push(side.iter().copied());
                direction.len() as u32 - 1
            }));
        }
    }
    let forward = readings.directions[0].len() as u32;
    readings.of_posts = of_posts.chunks(2).map(|sides| [sides[0], forward + sides[1]]).collect();

    readings.words = readings.directions.iter().flat_map(|direction| &direction.indices).copied().collect();
    readings.words.sort_unstable();
    readings.words.dedup();
    for word in readings.directions.iter_mut().flat_map(|direction| &mut direction.indices) {
        *word = readings.words.partition_point(|other| other < word) as u32;
    }
    Ok(readings)
}
