//! The rules that shape a book, its costs, and what holds for every book on ragged markets.

use mansf::evaluate::{Backtest, Costs, Entry, Neutral, Picks, Strategy, Trading};
use mansf::market::{Holdings, IndexedScore};
use proptest::option::of;
use proptest::prelude::{ProptestConfig, any, prop_assert, prop_assert_eq, proptest};
use proptest::strategy::Strategy as Generator;
use proptest::test_runner::RngSeed;

use crate::folder::{Folder, HEADER, weekdays};
use crate::tape::{Bar, Noise, Tape, assert_near, book, calls, evaluate, flat, free, gross, locked, raw_scores};

/// The books for these days' scores, on a market that stands still.
fn books<const N: usize>(days: &[[f64; N]], strategy: Strategy) -> Vec<Vec<f64>> {
    let market = Tape::new(N, days.len() + 1, |_, _| flat(100.0)).read();
    let scores = raw_scores(1..=days.len(), N, |day, stock| days[day - 1][stock]);
    let backtest = Backtest::new(&market, &scores, free(strategy)).unwrap();
    (1..=days.len()).map(|day| book(&backtest, day, N)).collect()
}

#[test]
fn a_buffer_keeps_a_stock_until_it_falls_well_down() {
    let days = [[6., 5., 4., 3., 2., 1.], [5., 6., 4., 3., 1., 2.], [4., 6., 5., 3., 1., 2.]];
    let held = books(&days, Strategy { k: Some(1), buffer: Some(2.0), ..Strategy::default() });
    assert_eq!(held[1], [0.5, 0.0, 0.0, 0.0, 0.0, -0.5]);
    assert_eq!(held[2], [0.0, 0.5, 0.0, 0.0, 0.0, -0.5]);
    assert_eq!(books(&days, Strategy { k: Some(1), ..Strategy::default() })[1], [0.0, 0.5, 0.0, 0.0, -0.5, 0.0]);
}

#[test]
fn weights_follow_the_score_up_to_the_cap() {
    let (day, by_score) =
        ([[110., 102., 101., 99., 88.]], Strategy { picks: Some(Picks::Score), ..Strategy::default() });
    assert_near(books(&day, by_score).concat(), &[10., 2., 1., -1., -12.].map(|distance| distance / 26.0));
    let capped = |cap| books(&day, Strategy { long_only: true, max_weight: Some(cap), ..by_score }).concat();
    assert_near(capped(0.4), &[0.4, 0.4, 0.2, 0.0, 0.0]);
    assert_near(capped(0.2), &[0.2, 0.2, 0.2, 0.0, 0.0]);
}

#[test]
fn a_sector_neutral_book_ranks_stocks_against_their_peers() {
    // Stocks 0 and 3 share a sector, and so do 1 and 4, and 2 and 5.
    let neutral = Neutral { sector: true, beta: false };
    let held = books(&[[60., 40., 10., 50., 30., 20.]], Strategy { k: Some(3), neutral, ..Strategy::default() });
    assert_near(held.concat(), &[1., 1., -1., -1., -1., 1.].map(|side| side / 6.0));
}

#[test]
fn a_beta_neutral_book_does_not_move_with_the_market() {
    let (market, mut noise) = (Tape::random(0, 40, 400).read(), Noise::new(1));
    let scores = raw_scores(200..399, 40, |_, stock| stock as f64 + 5.0 * noise.normal());
    let beta = |beta| {
        let strategy = Strategy { k: Some(10), neutral: Neutral { beta, sector: false }, ..Strategy::default() };
        Backtest::new(&market, &scores, free(strategy)).unwrap().beta.unwrap()
    };
    assert!(beta(false) > 0.25 && beta(true).abs() < 0.06, "{} and {}", beta(false), beta(true));
}

#[test]
fn shorts_pay_a_fee_and_large_trades_move_the_price() {
    let market = Tape::new(2, 4, |_, _| flat(100.0)).read();
    let scores = calls(1..3, 2, |_, stock| [0.9, 0.1][stock]);
    let net = |costs| {
        let backtest = Backtest::new(&market, &scores, Trading { costs, ..Trading::default() }).unwrap();
        Vec::from_iter(backtest.daily_returns.iter().map(|day| day.net))
    };
    let none = Costs { cost_bps: 0.0, ..Costs::default() };
    assert_near(net(Costs { borrow_bps: 252.0, ..none }), &[-0.5e-4; 2]);
    // Each stock trades 100 million a day, and is too new for a volatility of its own, so it is taken for 2%.
    assert_near(net(Costs { capital: Some(2e6), ..none }), &[-0.02 * 0.1, 0.0]);
    assert_near(net(Costs { capital: Some(8e6), impact: 0.5, ..none }), &[-0.01 * 0.2, 0.0]);
}

#[test]
fn tomorrows_positions_start_from_the_holdings() {
    // Stock 3 has no last bar, and stock 1 gains a fifth on the last day.
    let tape = Tape::new(4, 3, |stock, day| match (stock, day) {
        (3, 2) => None,
        (1, 2) => crate::tape::bar(100.0, 120.0),
        _ => flat(100.0),
    });
    let market = tape.read();
    let held = Holdings { weights: vec![0.0, 0.5, 0.0, 0.22], since: 2 }.at_last_close(&market);
    assert_near(held.clone(), &[0.0, 0.6 / 1.1, 0.0, 0.2]);
    let strategy = Strategy { k: Some(1), long_only: true, buffer: Some(2.0), ..Strategy::default() };
    let positions = strategy.positions(&market, &raw_scores([3], 3, |_, stock| -(stock as f64)), Some(&held)).unwrap();
    assert_eq!(Vec::from_iter(positions.iter().map(|one| (one.day, one.stock))), [(3, 1), (3, 3)]);
    assert_near(positions.iter().map(|one| one.weight), &[0.8, 0.2]);
}

const STOCKS: usize = 18;
const DAYS: usize = 50;
const FIRST: usize = 25;

/// A third of the stocks have halts, locked days, missing opens and thin days, and some list late or leave early.
fn ragged(seed: u64) -> Tape {
    let (mut tape, mut noise) = (Tape::random(seed, STOCKS, DAYS), Noise::new(!seed));
    for bars in tape.0.iter_mut().step_by(3) {
        let (mut close, thin) = (50.0, noise.chance(0.3));
        for bar in bars.iter_mut() {
            let real = bar.map(|bar| Bar { volume: if thin { 200.0 + 20.0 * noise.normal() } else { 1e6 }, ..bar });
            *bar = match noise.normal() {
                ..-1.0 => None,
                ..-0.7 => real.map(|bar| Bar { open: None, ..bar }),
                ..1.2 => real,
                _ => locked(close * if noise.chance(0.5) { 1.06 } else { 0.94 }),
            };
            close = bar.map_or(close, |bar| bar.close);
        }
    }
    tape.0[1][..FIRST + 3].fill(None);
    tape.0[4][FIRST + 10..].fill(None);
    tape
}

fn random_calls(seed: u64, step: usize) -> Vec<IndexedScore> {
    let mut noise = Noise::new(seed);
    calls((FIRST..DAYS).step_by(step), STOCKS, |_, _| 0.5 + 0.1 * noise.normal())
}

fn strategies() -> impl Generator<Value = Strategy> {
    let sides = (0..3usize, 0..5usize);
    (sides, of(1..6usize), of(1.0..3.0), of(0.03..0.3), 2..6usize).prop_map(
        |((picks, sides), hold, buffer, max_weight, k)| {
            let picks = [Picks::Paper, Picks::TopK, Picks::Score][picks];
            Strategy {
                picks: Some(picks),
                k: (picks == Picks::TopK).then_some(k),
                long_only: sides == 4,
                hold,
                buffer: buffer.filter(|_| picks == Picks::TopK),
                neutral: Neutral { sector: sides & 1 != 0, beta: sides & 2 != 0 },
                max_weight,
                min_dollar_volume: None,
            }
        },
    )
}

/// A file for each stock, with an adjusted close. Every other stock splits by `ratio` on `day`.
fn with_split(tape: &Tape, day: usize, ratio: f64) -> Folder {
    let file = |folder: Folder, (stock, bars): (usize, &Vec<Option<Bar>>)| {
        let row = |(at, (date, bar)): (usize, (_, &Option<Bar>))| {
            let Bar { open, close: adjusted, volume, has_range } = (*bar)?;
            let factor = if stock % 2 == 0 && at >= day { ratio } else { 1.0 };
            let (close, reach) = (adjusted / factor, if has_range { 1.2 } else { 1.0 });
            let open = open.map_or(String::new(), |open| (open / factor).to_string());
            Some(format!("{date},{open},{},{},{close},{adjusted},{}\n", close * reach, close / reach, volume * factor))
        };
        let rows: String = weekdays("2019-01-07").zip(bars).enumerate().filter_map(row).collect();
        folder.file(&format!("prices/S{stock:03}.csv"), HEADER.to_owned() + &rows)
    };
    let sectors: String = (0..STOCKS).map(|stock| format!("S{stock:03},{}\n", stock % 3)).collect();
    tape.0.iter().enumerate().fold(Folder::new(), file).file("companies.csv", format!("ticker,sector\n{sectors}"))
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn exposure_never_passes_its_limit(seed: u64, strategy in strategies(), step in 1..4usize, from_close: bool) {
        let (tape, entry) = (ragged(seed), if from_close { Entry::Close } else { Entry::Open });
        let backtest = Backtest::new(&tape.read(), &random_calls(seed, step), Trading { entry, ..free(strategy) }).unwrap();
        for day in FIRST..FIRST + backtest.daily_returns.len() {
            let weights = book(&backtest, day, STOCKS);
            let bar = |stock: usize| tape.0[stock][day - usize::from(from_close)];
            let is_free = |stock| weights[stock] != 0.0 && bar(stock).is_some_and(|bar| bar.has_range);
            // A short that rises makes a book grow while it is not traded: between predictions, while all of it is
            // stuck, and while an order waits for the close.
            let waits = !from_close && (0..STOCKS).any(|stock| bar(stock).is_some_and(|bar| bar.open.is_none()));
            let may_drift = !(day - FIRST).is_multiple_of(step) || !(0..STOCKS).any(is_free) || waits;
            let gross: f64 = weights.iter().map(|weight| weight.abs()).sum();
            prop_assert!(gross <= 1.0 + 1e-9 || (may_drift && !strategy.long_only), "{gross} on day {day}");
            prop_assert!(!strategy.long_only || weights.iter().all(|&weight| weight >= 0.0));
        }
    }

    #[test]
    fn a_book_that_can_be_traded_keeps_its_cap_and_its_neutrality(seed: u64, strategy in strategies()) {
        let backtest = Backtest::new(&Tape::random(seed, STOCKS, DAYS).read(), &random_calls(seed, 1), free(strategy)).unwrap();
        for day in FIRST..DAYS {
            let weights = book(&backtest, day, STOCKS);
            prop_assert!(weights.iter().all(|weight| weight.abs() <= strategy.max_weight.unwrap_or(1.0) + 1e-12));
            let sectors = [0, 1, 2].map(|sector| weights.iter().skip(sector).step_by(3).sum::<f64>());
            prop_assert!(!strategy.neutral.sector || sectors.iter().all(|sum| sum.abs() < 1e-9), "{sectors:?}");
            let is_balanced = strategy.neutral.beta || (!strategy.long_only && strategy.picks != Some(Picks::Paper));
            prop_assert!(!is_balanced || sectors.iter().sum::<f64>().abs() < 1e-9, "{sectors:?}");
        }
    }

    /// Of the entry day, a position knows the price that it is filled at, and whether the stock is locked.
    #[test]
    fn no_position_depends_on_anything_later_than_its_entry(
        seed: u64, strategy in strategies(), step in 1..4usize, day in FIRST..DAYS - 1, gone in any::<[bool; 6]>(),
    ) {
        let (tape, other) = (ragged(seed), ragged(seed.wrapping_add(1)));
        let changed = Tape::new(STOCKS, DAYS, |stock, at| match tape.0[stock][at] {
            Some(bar) if at == day && bar.has_range && bar.open.is_some() => {
                Some(Bar { close: 1.03 * bar.close, volume: 7.0, ..bar })
            }
            bar if at <= day => bar,
            _ => other.0[stock][at].filter(|_| stock % 3 != 0 || !gone[stock / 3]),
        });
        let scores = random_calls(seed, step);
        let (earlier, later) = (scores.iter().filter(|one| one.target <= day), random_calls(!seed, 1));
        let changed_scores = Vec::from_iter(earlier.chain(later.iter().filter(|one| one.target > day)).copied());
        let [before, after] = [(tape, scores.clone()), (changed, changed_scores)].map(|(tape, scores)| {
            let mut positions = Backtest::new(&tape.read(), &scores, free(strategy)).unwrap().positions;
            positions.retain(|one| one.day <= day.min(DAYS - step));
            positions
        });
        prop_assert_eq!(before, after);
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn splitting_a_stock_changes_nothing(seed: u64, strategy in strategies(), day in 1..DAYS, power in -7..8i32) {
        let (tape, scores) = (ragged(seed), random_calls(seed, 1));
        let trading = Trading { strategy, costs: Costs { capital: Some(1e6), ..Costs::default() }, ..Trading::default() };
        let [plain, split] = [1.0, 2f64.powi(power)].map(|ratio| {
            let market = with_split(&tape, day, ratio).read();
            (Backtest::new(&market, &scores, trading).unwrap(), evaluate(&market, &scores, Default::default()).test)
        });
        prop_assert!(gross(&plain.0).any(|change| change != 0.0));
        prop_assert_eq!(plain, split);
    }
}
