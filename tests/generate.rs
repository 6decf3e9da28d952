//! The planted signals are in the written files, and nothing else is.

use std::fs;

use mansf::market::synthetic::{Planted, Recipe, Signal, generate};
use mansf::market::{Dropped, Market, Rules};
use tempfile::TempDir;

fn generated(recipe: &Recipe) -> (TempDir, Planted, Market) {
    let folder = TempDir::new().unwrap();
    let planted = generate(folder.path(), recipe).unwrap();
    let market = Market::read(folder.path(), &Rules::default()).unwrap();
    (folder, planted, market)
}

/// Each signal's direction, worked out from the target's inputs alone.
fn signals(market: &Market, target: usize, stock: usize) -> [f64; 4] {
    let day = target - 1;
    let says =
        |word| f64::from(market.posts().rows(day, stock).any(|row| market.posts().text(row).unwrap().contains(word)));
    let moved = |stock| market.day_return(day, stock).unwrap();
    let both_ways = market.edges().iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
    let neighbours = both_ways.filter(|&(a, _)| a as usize == stock).map(|(_, b)| moved(b as usize));
    let spill: f64 = neighbours.filter(|moved| moved.abs() > 0.04).map(f64::signum).sum();
    let last = moved(stock).signum();
    [last, says("bullish") - says("bearish"), (says("hold") - says("reverse")) * last, spill.clamp(-1.0, 1.0)]
}

fn samples(market: &Market, targets: std::ops::Range<usize>) -> Vec<([f64; 4], bool)> {
    let cells = targets.flat_map(|target| (0..market.tickers().len()).map(move |stock| (target, stock)));
    cells
        .filter_map(|(target, stock)| market.label(target, stock).map(|up| (signals(market, target, stock), up)))
        .collect()
}

fn logit(signals: [f64; 4]) -> f64 {
    signals.iter().zip([0.9, 2.0, 2.0, 2.5]).map(|(direction, weight)| direction * weight).sum()
}

#[test]
fn the_best_accuracy_can_be_reached_from_the_files() {
    let (_folder, planted, market) = generated(&Recipe::default());
    let summary = market.summary();
    assert_eq!(
        (summary.stocks, summary.days, summary.posts, summary.edges, summary.samples.test),
        (planted.stocks, planted.days, planted.posts, planted.edges, planted.test_samples)
    );
    let only_the_truth = Dropped { files: vec![market.folder().join("truth.csv")], ..Dropped::default() };
    assert_eq!((summary.dropped, summary.isolated_stocks), (only_the_truth, 3));

    let test = samples(&market, market.splits().unwrap().test);
    let hits = test.iter().filter(|&&(signals, up)| (logit(signals) > 0.0) == up).count();
    assert_eq!(hits as f64 / test.len() as f64, planted.best_accuracy);
    assert!((0.80..0.85).contains(&planted.best_accuracy), "{planted}");
    for signal in Signal::ALL {
        assert!(planted.best_accuracy - planted.best_accuracy_without[&signal] > 0.03, "{planted}");
    }
}

#[test]
fn only_the_chosen_signal_predicts() {
    for chosen in Signal::ALL.map(Some).into_iter().chain([None]) {
        let (_folder, planted, market) = generated(&Recipe { signals: Vec::from_iter(chosen), ..Recipe::default() });
        assert_eq!(planted.best_accuracy == 0.5, chosen.is_none());
        let samples = samples(&market, 0..market.dates().len());
        for (slot, signal) in Signal::ALL.into_iter().enumerate() {
            let fired = samples.iter().filter(|(signals, _)| signals[slot] != 0.0);
            let agrees = fired.clone().filter(|&&(signals, up)| (signals[slot] > 0.0) == up);
            let share = agrees.count() as f64 / fired.count() as f64;
            let expected = if chosen == Some(signal) { 0.69..0.95 } else { 0.475..0.525 };
            assert!(expected.contains(&share), "{signal} agrees {share} of the time with {chosen:?} planted");
        }
    }
}

#[test]
fn the_truth_names_the_odds_the_post_and_the_neighbour() {
    // More posts than the cap keeps: the planted one must survive it.
    let (folder, _, market) = generated(&Recipe { stocks: 8, days: 30, posts_per_day: 50.0, ..Recipe::default() });
    let posts = fs::read_to_string(folder.path().join("posts.jsonl")).unwrap();
    let posts: Vec<_> = posts.lines().collect();
    let truth = fs::read_to_string(folder.path().join("truth.csv")).unwrap();
    assert_eq!(truth.lines().count(), 1 + 8 * 30);
    for line in truth.lines().skip(1 + 8 * 2) {
        let [date, ticker, p_up, .., post, neighbour, _, _] = line.split(',').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let target = market.dates().binary_search(&date.parse().unwrap()).unwrap();
        let signals = signals(&market, target, market.stock(ticker).unwrap());
        assert!((p_up.parse::<f64>().unwrap() - 1.0 / (1.0 + (-logit(signals)).exp())).abs() < 1e-6, "{line}");

        let post = posts[post.parse::<usize>().unwrap() - 1];
        assert!(
            post.contains(ticker) && ["bullish", "bearish", "hold", "reverse"].iter().any(|word| post.contains(word))
        );
        let spill = market.stock(neighbour).map_or(0.0, |other| market.day_return(target - 1, other).unwrap().signum());
        assert_eq!(spill, signals[3], "{line}");
    }
}

#[test]
fn one_seed_gives_the_same_bytes() {
    let bytes = |seed| {
        let (folder, ..) = generated(&Recipe { stocks: 6, days: 20, seed, ..Recipe::default() });
        ["posts.jsonl", "truth.csv", "relations.csv", "prices/ZAAF.csv"]
            .map(|name| fs::read(folder.path().join(name)).unwrap())
    };
    assert_eq!(bytes(1), bytes(1));
    assert_ne!(bytes(1), bytes(2));
}

#[test]
fn one_stock_without_posts_is_a_market() {
    let (_folder, planted, market) =
        generated(&Recipe { stocks: 1, days: 16, posts_per_day: 0.0, ..Recipe::default() });
    assert_eq!((planted.posts, planted.edges, planted.test_samples), (0, 0, market.summary().samples.test));
    assert_eq!(market.warnings(), [""; 0]);
}

#[test]
fn refuses_a_used_folder_and_a_bad_recipe() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("notes"), "").unwrap();
    for (recipe, cause) in [
        (Recipe::default(), "not empty"),
        (Recipe { stocks: 0, ..Recipe::default() }, "`stocks` must"),
        (Recipe { days: 3, ..Recipe::default() }, "`days` must"),
        (Recipe { posts_per_day: f64::NAN, ..Recipe::default() }, "`posts_per_day` must"),
    ] {
        assert!(generate(folder.path(), &recipe).unwrap_err().to_string().contains(cause), "{cause}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
