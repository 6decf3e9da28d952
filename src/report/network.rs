//! The company graph, laid out by forces and weighted by attention.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use glam::{Vec2, vec2};
use serde::Serialize;

use crate::market::Market;
use crate::run::Explanation;

const MOST_NODES: usize = 600;
const MOST_EDGES: usize = 6000;
const MOST_LABELS: usize = 70;
const ROUNDS: usize = 150;
const CANVAS: Vec2 = vec2(980.0, 620.0);
const MARGIN: f32 = 30.0;

#[derive(Serialize)]
pub(super) struct Network<'a> {
    size: [f32; 2],
    nodes: Vec<Node<'a>>,
    edges: Vec<Edge>,
    sectors: Vec<&'a str>,
}

#[derive(Serialize)]
struct Node<'a> {
    ticker: &'a str,
    /// Its place in `sectors`.
    sector: Option<usize>,
    at: [i32; 2],
    radius: f32,
    labelled: bool,
}

#[derive(Serialize)]
struct Edge {
    ends: [usize; 2],
    /// From 0 to 1.
    strength: f32,
}

/// Among the stocks that have a window that day, those with the most neighbours, in order.
pub(super) fn best_linked(market: &Market, target: usize) -> Vec<usize> {
    let present: Vec<bool> = (0..market.tickers().len()).map(|stock| market.present(target, stock)).collect();
    let mut degrees = vec![0; present.len()];
    let pairs = market.edges_on(target - 1..target).into_iter().map(|(a, b)| [a as usize, b as usize]);
    pairs.filter(|&[a, b]| present[a] && present[b]).flatten().for_each(|stock| degrees[stock] += 1);
    let mut stocks: Vec<usize> = (0..present.len()).filter(|&stock| degrees[stock] > 0).collect();
    stocks.sort_by_key(|&stock| Reverse(degrees[stock]));
    stocks.truncate(MOST_NODES);
    stocks.sort_unstable();
    stocks
}

impl<'a> Network<'a> {
    /// A node for each explanation. An edge weighs as much as the greater attention between its ends.
    pub fn new(market: &'a Market, day: &'a [Explanation]) -> Self {
        let tickers: Vec<&str> = day.iter().map(|one| one.prediction.ticker.as_str()).collect();
        let (mut weights, mut received) = (BTreeMap::<[usize; 2], f32>::new(), vec![0.0; day.len()]);
        for (node, one) in day.iter().enumerate() {
            for neighbour in &one.neighbours {
                let Some(other) = tickers.binary_search(&&*neighbour.ticker).ok().filter(|&other| other != node) else {
                    continue;
                };
                let weight = weights.entry([node.min(other), node.max(other)]).or_default();
                *weight = weight.max(neighbour.attention);
                received[other] += neighbour.attention;
            }
        }
        let mut edges: Vec<_> = weights.into_iter().collect();
        edges.sort_by(|a, b| b.1.total_cmp(&a.1));
        edges.truncate(MOST_EDGES);
        let places = lay_out(day.len(), &edges);

        let sector = |ticker: &str| market.sector(market.stock(ticker)?);
        let sectors = Vec::from_iter(tickers.iter().filter_map(|ticker| sector(ticker)).collect::<BTreeSet<_>>());
        let (labelled, size) = (labelled(&places, &received), (60.0 / (day.len() as f32).sqrt()).clamp(2.5, 7.0));
        let node = |(node, &ticker): (usize, &&'a str)| Node {
            ticker,
            sector: sector(ticker).and_then(|name| sectors.binary_search(&name).ok()),
            at: places[node].to_array().map(|place| place as i32),
            radius: size * (0.6 + 0.6 * f32::sqrt(received[node])),
            labelled: labelled.contains(&node),
        };
        let strongest = edges.first().map_or(1.0, |edge| edge.1.max(1e-6));
        Self {
            size: CANVAS.into(),
            nodes: tickers.iter().enumerate().map(node).collect(),
            edges: edges.into_iter().rev().map(|(ends, weight)| Edge { ends, strength: weight / strongest }).collect(),
            sectors,
        }
    }
}

/// Fruchterman and Reingold's method: all nodes repel each other, and edges pull by their weight. A pull towards the
/// middle keeps separate parts near.
fn lay_out(nodes: usize, edges: &[([usize; 2], f32)]) -> Vec<Vec2> {
    let (golden_angle, radius) = (std::f32::consts::PI * (3.0 - 5f32.sqrt()), (nodes as f32).sqrt());
    let start = |node: usize| Vec2::from_angle(golden_angle * node as f32) * (node as f32 + 0.5).sqrt();
    let mut places: Vec<Vec2> = (0..nodes).map(start).collect();
    for round in 0..ROUNDS {
        let repel =
            |own: Vec2| places.iter().map(|&other| (own - other) / (own.distance_squared(other) + 0.01)).sum::<Vec2>();
        let mut forces: Vec<Vec2> = places.iter().map(|&own| repel(own) - own * vec2(0.7, 1.2)).collect();
        for &([a, b], weight) in edges {
            let pull = (places[b] - places[a]) * places[a].distance(places[b]) * weight;
            (forces[a], forces[b]) = (forces[a] + pull, forces[b] - pull);
        }
        let reach = 0.3 * radius * (1.0 - round as f32 / ROUNDS as f32).powi(2);
        places.iter_mut().zip(forces).for_each(|(place, force)| *place += force.clamp_length_max(reach));
    }
    let (low, high) = places.iter().fold((Vec2::MAX, Vec2::MIN), |(low, high), &at| (low.min(at), high.max(at)));
    let scale = (CANVAS - 2.0 * MARGIN) / (high - low).max(Vec2::ONE);
    places.iter().map(|&place| CANVAS / 2.0 + (place - low.midpoint(high)) * scale).collect()
}

/// The nodes that get most attention, as far as their labels do not overlap.
fn labelled(places: &[Vec2], received: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..places.len()).collect();
    order.sort_by(|&a, &b| received[b].total_cmp(&received[a]));
    let mut labelled = Vec::<usize>::new();
    for node in order {
        let clear = |&other: &usize| (places[node] - places[other]).abs().cmpgt(vec2(38.0, 15.0)).any();
        if labelled.len() < MOST_LABELS && labelled.iter().all(clear) {
            labelled.push(node);
        }
    }
    labelled
}
