//! Explanations point at what was planted.

use std::collections::BTreeMap;
use std::fs;

use mansf::market::synthetic::{Recipe, Signal, generate};
use mansf::market::{Market, Rules};
use mansf::train::Explanation;
use mansf::{Model, Run, Training};

use crate::adapters::{HARDWARE, NATIVE};

/// How often the first pick was the planted one, and how often a blind pick would be.
#[derive(Debug, Default)]
struct Picks {
    cases: f64,
    hits: f64,
    chance: f64,
}

impl Picks {
    /// The candidates are in order of attention, and the planted one is true.
    fn add(&mut self, candidates: Vec<bool>) {
        if candidates.len() > 1 && candidates.contains(&true) {
            self.cases += 1.0;
            self.hits += f64::from(candidates[0]);
            self.chance += (candidates.len() as f64).recip();
        }
    }
}

fn assert_shares_sum_to_one(one: &Explanation) {
    let sums: [f32; 3] = [
        one.days.iter().filter_map(|day| day.price_attention).sum(),
        one.days.iter().filter_map(|day| day.post_attention).sum(),
        one.neighbours.iter().map(|stock| stock.attention).sum(),
    ];
    assert!(sums.iter().all(|sum| (sum - 1.0).abs() < 1e-4), "{one}");
}

#[test]
fn the_planted_post_and_neighbour_get_the_most_attention_far_more_often_than_by_chance() {
    let scratch = tempfile::tempdir().unwrap();
    let signals = vec![Signal::Text, Signal::Neighbour];
    generate(scratch.path(), &Recipe { posts_per_day: 3.0, signals, ..Recipe::default() }).unwrap();
    let market = Market::read(scratch.path(), &Rules::default()).unwrap();
    let model = Model { hidden: Some(16), heads: 4, dropout: 0.1, ..Model::default() };
    let training = Training { epochs: 8, batch_days: 4, learning_rate: Some(5e-3), ..Training::default() };
    let run = Run::train(&NATIVE, &market, &model, &training, |_| {}).unwrap();

    let truth = fs::read_to_string(scratch.path().join("truth.csv")).unwrap();
    let rows = truth.lines().map(|line| Vec::from_iter(line.split(',')));
    let planted: BTreeMap<_, _> = rows.map(|cells| ((cells[0].to_owned(), cells[1]), (cells[7], cells[8]))).collect();
    let (explainer, stocks) = (run.explainer(&NATIVE, &market, |_| {}).unwrap(), Vec::from_iter(0..48));
    let (mut posts, mut neighbours) = (Picks::default(), Picks::default());
    for target in market.splits().unwrap().test.take(40) {
        for one in explainer.explain_day(target, &stocks).unwrap() {
            assert_shares_sum_to_one(&one);
            let ticker = &*one.prediction.ticker;
            let (post, neighbour) = planted[&(market.dates()[target].to_string(), ticker)];
            // Of the window's posts that take a view, only the last day's counts.
            let is_planted = |post: &mansf::train::AttendedPost| {
                post.date == one.prediction.as_of && ["bullish", "bearish"].iter().any(|view| post.text.contains(view))
            };
            if !post.is_empty() {
                posts.add(one.posts.iter().map(is_planted).collect());
            }
            let others = one.neighbours.iter().filter(|other| other.ticker != ticker);
            neighbours.add(others.map(|other| other.ticker == neighbour).collect());
        }
    }
    for picks in [posts, neighbours] {
        println!("{picks:?}");
        assert!(picks.cases > 300.0 && picks.hits > 2.0 * picks.chance, "{picks:?}");
    }

    let on_hardware = run.explainer(&HARDWARE, &market, |_| {}).unwrap().explain("ZAAA", None).unwrap();
    let weights = |one: Explanation| {
        let posts = one.posts.iter().map(|post| post.attention);
        Vec::from_iter(posts.chain(one.neighbours.iter().map(|stock| stock.attention)))
    };
    let gap = mansf::check::Finding::of_values(
        "attention",
        &weights(on_hardware),
        &weights(explainer.explain("ZAAA", None).unwrap()),
    )
    .error;
    assert!(gap < 1e-4, "{gap}");
}
