//! On ragged markets with listings, halts, glitches and three calendars, later data changes no earlier prediction:
//! no later price, post, feature or edge, at any horizon.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use jiff::ToSpan;
use jiff::civil::{Date, Weekday, date};
use mansf::market::{Labels, Market, Rules, Standardise};
use mansf::schedule::Loss;
use mansf::train::{Prediction, Stale, StopOn};
use mansf::{Gpu, Model, Run, Targets, Training, Variant};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

use crate::support::{each_target_and_family, small};

const FIRST: Date = date(2024, 1, 4);
const TEST_FROM: Date = date(2024, 2, 19);
const DAYS: usize = 66;
const FOLD_DAYS: usize = 8;
/// Each with the hour of UTC at which its day closes. Those at either end list only after the cut.
const STOCKS: [(&str, i8); 12] = [
    ("0NEW", 21),
    ("7203.T", 6),
    ("9984.T", 6),
    ("AAA", 21),
    ("BBB", 21),
    ("CCC", 21),
    ("DDD", 21),
    ("EEE", 21),
    ("FFF", 21),
    ("GGG", 21),
    ("XCA-USD", 24),
    ("ABC.L", 16),
];

/// What happens to the data after the close of the cut.
#[derive(Clone, Copy, PartialEq)]
enum Later {
    Nothing,
    /// Drawn from this seed.
    Drawn(u64),
}

fn trades(ticker: &str, day: Date) -> bool {
    let holidays = if ticker.ends_with(".T") { [(1, 8), (2, 12), (2, 23)] } else { [(1, 15), (2, 19), (2, 19)] };
    let is_weekend = matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday);
    ticker.ends_with("-USD") || !(is_weekend || holidays.contains(&(day.month(), day.day())))
}

fn write_market(seed: u64, cut: Date, later: Later) -> TempDir {
    let (mut prices, mut posts) =
        ("ticker,date,open,high,low,close,volume\n".to_owned(), "ticker,created_at,text\n".to_owned());
    let mut relations = "source,target,relation,start,end\n".to_owned();
    let mut features = "date,ticker,daily,sparse\n".to_owned();
    for (stock, (ticker, closes_at)) in STOCKS.into_iter().enumerate() {
        for (other, _) in STOCKS[..stock].iter().step_by(2) {
            writeln!(relations, "{other},{ticker},peer,,").unwrap();
        }
        let stream = |seed: u64| ChaCha8Rng::seed_from_u64(seed << 8 | stock as u64);
        let (mut known, mut unknown) = (stream(seed), stream(if let Later::Drawn(seed) = later { seed } else { 0 }));
        let listed = match stock {
            0 | 11 => cut + 1.day(),
            4 | 7 => FIRST + known.random_range(1..40i64).days(),
            _ => FIRST,
        };
        let (mut close, mut halted) = (50.0, 0);
        for day in
            FIRST.series(1.day()).take(DAYS).filter(|&day| day >= listed && (day <= cut || later != Later::Nothing))
        {
            for hour in [2, 12, 22] {
                let is_known = (day, hour) < (cut, closes_at);
                let random = if is_known { &mut known } else { &mut unknown };
                if (is_known || later != Later::Nothing) && random.random_bool(0.3) {
                    let word = ["up", "down", "flat"][random.random_range(0..3)];
                    writeln!(posts, "{ticker},{day}T{hour:02}:10:00Z,${ticker} {word}").unwrap();
                }
            }
            let random = if day <= cut { &mut known } else { &mut unknown };
            let sparse = if random.random_bool(0.1) { random.random::<f32>().to_string() } else { String::new() };
            writeln!(features, "{day},{ticker},{},{sparse}", random.random::<f32>()).unwrap();
            if random.random_bool(0.2) {
                // A kind can be new after the cut, and an end after the cut is not known before it.
                let kind = if day <= cut { ["owner", "supplier"][random.random_range(0..2)] } else { "later" };
                let (other, end) =
                    (STOCKS[random.random_range(0..STOCKS.len())].0, day + random.random_range(0..20i64).days());
                let end = match later {
                    Later::Nothing if end > cut => String::new(),
                    Later::Drawn(seed) if end > cut => (end + (3 * seed as i64).days()).to_string(),
                    _ => end.to_string(),
                };
                writeln!(relations, "{other},{ticker},{kind},{day},{end}").unwrap();
            }
            let (open, luck) = (close * random.random_range(0.99..1.01), random.random_range(0..100));
            let is_delisted = stock == 8 && day > FIRST + 30.days() && (day <= cut || later == Later::Drawn(1));
            if !trades(ticker, day) || is_delisted || luck < 3 {
                continue;
            } else if halted > 0 || luck < 5 {
                halted = if halted > 0 { halted - 1 } else { random.random_range(0..5) };
                writeln!(prices, "{ticker},{day},{close},{close},{close},{close},0").unwrap();
                continue;
            }
            let open = if luck < 7 { open / 2.0 } else { open };
            close = open * random.random_range(0.96..1.04);
            let volume = random.random_range(900..1100);
            let low = if luck == 7 { 0.0 } else { f64::min(open, close) };
            writeln!(prices, "{ticker},{day},{open},{},{low},{close},{volume}", f64::max(open, close)).unwrap();
        }
    }
    let folder = TempDir::new().unwrap();
    for (name, text) in
        [("prices.csv", prices), ("posts.csv", posts), ("relations.csv", relations), ("features.csv", features)]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// The bits of each probability and score, by its source, the day that it was made on, and the ticker.
type Predictions = BTreeMap<(&'static str, Date, String), [u32; 2]>;

/// The papers' settings with either family, and all features with each loss that ranks.
fn settings(case: u64, name: Variant) -> (Rules, Model, Training) {
    let (rules, training) = (Rules { lookback: 3, ..Rules::default() }, Training { epochs: 2, ..Training::default() });
    let model = Model { features: vec!["all".into()], relation_bias: true, ..small(name) };
    let ranking = Training { stop_on: StopOn::RankIc, average_steps: 5, batch_days: 2, ..training.clone() };
    match (case / 4, name) {
        (0, _) => (rules, small(name), training),
        (1, Variant::ManSf) => {
            (Rules { horizon: Some(3), ..rules }, model, Training { loss: Loss::Correlation, ..ranking })
        }
        (1, _) => (
            Rules { horizon: Some(2), labels: Labels::Relative, ..rules },
            Model { standardise: Standardise::History, ..model },
            ranking,
        ),
        _ => (Rules { lookback: 1, ..rules }, model, Training { loss: Loss::Rank, ..ranking }),
    }
}

fn predictions(gpu: &Gpu, (rules, model, training): (Rules, Model, Training), data: &TempDir) -> Predictions {
    let (train_from, valid_from) = (Some(date(2024, 1, 12)), Some(date(2024, 2, 12)));
    let rules = Rules { train_from, valid_from, test_from: Some(TEST_FROM), ..rules };
    let (market, mut all) = (Market::read(data.path(), &rules).unwrap(), Predictions::new());
    for (source, retrain_every) in [("train", None), ("walk-forward", Some(FOLD_DAYS))] {
        let training = Training { retrain_every, ..training.clone() };
        let run = Run::train(gpu, &market, &model, &training, |_| {}).unwrap();
        let folder = TempDir::new().unwrap();
        run.save(folder.path(), false).unwrap();
        for row in csv::Reader::from_path(folder.path().join("predictions.csv")).unwrap().deserialize() {
            let Prediction { as_of, ticker, p_up, score, .. } = row.unwrap();
            all.insert((source, as_of, ticker), [p_up, score].map(f32::to_bits));
        }
        for targets in
            [Targets::Between(Date::MIN, Date::MAX), Targets::Tomorrow].into_iter().filter(|_| source == "train")
        {
            let forecast = run.forecast(gpu, &market, targets, Stale::Allow).unwrap();
            all.extend(
                forecast
                    .predictions
                    .into_iter()
                    .map(|one| (("predict", one.as_of, one.ticker), [one.p_up, one.score].map(f32::to_bits))),
            );
        }
    }
    all
}

fn eve_of_second_fold(seed: u64) -> Date {
    let data = write_market(seed, FIRST + (DAYS as i64).days(), Later::Nothing);
    let market = Market::read(data.path(), &Rules::default()).unwrap();
    market.dates()[market.targets(TEST_FROM, Date::MAX).start + FOLD_DAYS - 1]
}

#[test]
fn cutting_or_changing_what_follows_a_day_changes_no_prediction_up_to_the_next() {
    let mut on_the_next_day = 0;
    let ranked =
        each_target_and_family().map(|(gpu, name)| (gpu, if name.is_stocknet() { Variant::Price } else { name }));
    for (case, (gpu, name)) in (0..).zip(each_target_and_family().chain(each_target_and_family()).chain(ranked)) {
        let seed = 10 + case;
        let cut = TEST_FROM + ChaCha8Rng::seed_from_u64(seed).random_range(4..16i64).days();
        // Where returns look ahead, those of the days just before a fold would reach past the eve of its first day.
        let cut = if case < 4 { cut } else { eve_of_second_fold(seed) };
        let [whole, others @ ..] = [Later::Drawn(1), Later::Drawn(2), Later::Nothing]
            .map(|later| predictions(gpu, settings(case, name), &write_market(seed, cut, later)));
        // The cut may fall on a day without trading.
        let cut = whole.keys().map(|key| key.1).filter(|&as_of| as_of <= cut).max().unwrap();
        for other in others {
            let before =
                |all: &Predictions| Vec::from_iter(all.clone().into_iter().filter(|((_, as_of, _), _)| *as_of < cut));
            assert_eq!(before(&other), before(&whole), "{name}, seed {seed}");
            // Whether an exchange trades on the next day may differ, and with it which stocks are predicted for that day.
            let next_day = other.iter().filter(|((_, as_of, _), _)| *as_of == cut);
            let both: Vec<_> = next_day.filter_map(|(key, bits)| Some((key, bits, whole.get(key)?))).collect();
            assert!(both.iter().all(|(_, bits, expected)| bits == expected), "{name}, seed {seed}: {both:?}");
            assert!(before(&whole).len() > 200 && other != whole, "{name}, seed {seed}");
            on_the_next_day += both.len();
        }
    }
    assert!(on_the_next_day > 100, "{on_the_next_day}");
}
