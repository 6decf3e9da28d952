//! Nothing from a target day or later reaches its prediction, and a signal that a model cannot see scores chance.

use std::fs;
use std::path::Path;

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use mansf::market::synthetic::{Recipe, Signal, generate};
use mansf::market::{Market, Rules};
use mansf::train::Metrics;
use mansf::{Gpu, Run, Targets, Training, Variant};

use crate::adapters::{HARDWARE, NATIVE};
use crate::support::{each_target_and_family, small};

fn train(gpu: &Gpu, data: &Path, name: Variant, epochs: usize) -> (Market, Run) {
    let market = Market::read(data, &Rules::default()).unwrap();
    let training = Training { epochs, batch_days: 4, learning_rate: Some(5e-3), ..Training::default() };
    let run = Run::train(gpu, &market, &small(name), &training, |_| {}).unwrap();
    (market, run)
}

fn rewrite(path: &Path, line: impl FnMut(&str) -> String) {
    let lines: Vec<_> = fs::read_to_string(path).unwrap().lines().map(line).collect();
    fs::write(path, lines.join("\n")).unwrap();
}

/// Changes every price after `day` and every post after its close, and adds a post one second after that close.
fn change_what_follows(data: &Path, market: &Market, day: Date) {
    for ticker in market.tickers() {
        let mut factor = 1.0;
        rewrite(&data.join(format!("prices/{ticker}.csv")), |line| {
            let (date, prices) = line.split_once(',').unwrap();
            if date.parse::<Date>().ok().is_none_or(|date| date <= day) {
                return line.to_owned();
            }
            factor = 2.1 - factor;
            let prices: Vec<_> =
                prices.split(',').map(|cell| (cell.parse::<f64>().unwrap() * factor).to_string()).collect();
            format!("{date},{}", prices.join(","))
        });
    }
    let close = day.at(16, 0, 0, 0).in_tz("America/New_York").unwrap().timestamp();
    let mut extra =
        Some(serde_json::json!({"ticker": market.tickers()[0], "created_at": close + 1.second(), "text": "soaring"}));
    rewrite(&data.join("posts.jsonl"), |line| {
        let mut post: serde_json::Value = serde_json::from_str(line).unwrap();
        if post["created_at"].as_str().unwrap().parse::<Timestamp>().unwrap() > close {
            post["text"] = format!("crash ahead {}", post["id"]).into();
        }
        extra.take().map_or(post.to_string(), |extra| format!("{extra}\n{post}"))
    });
}

#[test]
fn changing_anything_after_a_cutoff_leaves_the_next_days_predictions_the_same_to_the_bit() {
    each_target_and_family().for_each(assert_predictions_ignore_what_follows);
}

fn assert_predictions_ignore_what_follows((gpu, name): (&Gpu, Variant)) {
    let scratch = tempfile::tempdir().unwrap();
    let data = scratch.path().join("data");
    generate(&data, &Recipe { stocks: 12, days: 60, posts_per_day: 0.4, ..Recipe::default() }).unwrap();
    let (mut market, run) = train(gpu, &data, name, 2);
    let everything = Targets::Between(Date::MIN, Date::MAX);
    let mut before = run.predict(gpu, &market, everything).unwrap();

    for day in [55, 40, 9].map(|day| market.dates()[day]) {
        change_what_follows(&data, &market, day);
        market = run.read_market(None).unwrap();
        let after = run.predict(gpu, &market, everything).unwrap();
        let known = before.partition_point(|prediction| prediction.as_of <= day);
        assert_eq!(before[known - 1].as_of, day);
        assert_eq!(after[..known], before[..known]);
        assert!((known..known + 12).all(|row| after[row].p_up != before[row].p_up), "the change was not seen");
        before = after;
    }
}

#[test]
fn changing_the_test_days_leaves_training_the_same_to_the_bit() {
    each_target_and_family().for_each(assert_training_ignores_the_test_days);
}

fn assert_training_ignores_the_test_days((gpu, name): (&Gpu, Variant)) {
    let scratch = tempfile::tempdir().unwrap();
    let data = scratch.path().join("data");
    generate(&data, &Recipe { stocks: 12, days: 60, ..Recipe::default() }).unwrap();
    let (market, before) = train(gpu, &data, name, 3);
    change_what_follows(&data, &market, market.dates()[market.splits().unwrap().test.start - 1]);
    let (_, after) = train(gpu, &data, name, 3);
    assert_ne!(after.metrics.test, before.metrics.test);
    assert_eq!(after.metrics.seeds[0].epochs, before.metrics.seeds[0].epochs);
    let [after, before] = [after, before].map(|run| run.predict(gpu, &market, Targets::Tomorrow).unwrap());
    assert_eq!(after, before);
}

/// The posterior reads labels, so this is where StockNet would leak.
#[test]
fn stocknets_prediction_is_the_same_to_the_bit_whatever_its_label_is() {
    let scratch = tempfile::tempdir().unwrap();
    generate(scratch.path(), &Recipe { stocks: 12, days: 60, ..Recipe::default() }).unwrap();
    let variants = Variant::ALL.into_iter().filter(|name| name.is_stocknet()).map(|name| (&*NATIVE, name));
    for (gpu, name) in variants.chain([(&*HARDWARE, Variant::Stocknet)]) {
        let (market, run) = train(gpu, scratch.path(), name, 1);
        let targets = Targets::Between(Date::MIN, Date::MAX);
        let predictions = run.predict(gpu, &market, targets).unwrap();
        // These bands leave the prices alone, and make every label up, down or missing.
        for (up, down, label) in [(-0.5, -0.6, Some(true)), (0.6, 0.5, Some(false)), (0.5, -0.5, None)] {
            let market = Market::read(scratch.path(), &Rules { up, down, ..Rules::default() }).unwrap();
            assert!((6..60).all(|day| (0..12).all(|stock| market.label(day, stock) == label)));
            assert_eq!(run.predict(gpu, &market, targets).unwrap(), predictions, "{name}");
        }
    }
}

#[test]
fn a_market_without_a_signal_scores_chance() {
    let scratch = tempfile::tempdir().unwrap();
    let data = scratch.path().join("data");
    generate(&data, &Recipe { signals: Vec::new(), ..Recipe::default() }).unwrap();
    assert_chance(&train(&NATIVE, &data, Variant::ManSf, 6).1.metrics);
    assert_chance(&train(&NATIVE, &data, Variant::Stocknet, 2).1.metrics);
}

/// `tools/planted_signals.py` does the same for every model and signal.
#[test]
fn a_model_finds_the_planted_signal_only_if_it_reads_its_source() {
    use Variant::{Price, PriceGat, PriceGcn, StocknetFundamental, StocknetTechnical, Text};
    let cases = [
        (Signal::Neighbour, [PriceGat, PriceGcn], [Price, StocknetTechnical]),
        (Signal::Text, [Text, StocknetFundamental], [PriceGat, StocknetTechnical]),
    ];
    for (signal, seeing, blind) in cases {
        let scratch = tempfile::tempdir().unwrap();
        let recipe = Recipe { signals: vec![signal], ..Recipe::default() };
        let best = generate(scratch.path(), &recipe).unwrap().best_accuracy;
        for name in seeing {
            let accuracy = train(&NATIVE, scratch.path(), name, 5).1.metrics.test.accuracy;
            assert!(accuracy > best.midpoint(0.5), "{name} on the {signal} signal: {accuracy} of {best}");
        }
        blind.iter().for_each(|&name| assert_chance(&train(&NATIVE, scratch.path(), name, 5).1.metrics));
    }
}

fn assert_chance(metrics: &Metrics) {
    // Three standard errors of a fair coin.
    let margin = 1.5 / (metrics.test_samples as f64).sqrt();
    assert!(margin < 0.03 && (metrics.test.accuracy - 0.5).abs() < margin, "{metrics}");
}
