//! The verdict: it finds skill that can be traded, and nothing else.

use mansf::evaluate::{Entry, Evaluation, Finding, Measure, Scoring, Skill};
use mansf::market::{Cutoff, IndexedScore, Market, Rules};
use rayon::prelude::*;

use crate::tape::{Bar, Noise, Tape, assert_near, bar, calls, evaluate, flat, locked, raw_scores};

const FROM_CLOSE: Scoring =
    Scoring { entry: Entry::Close, horizon: None, quantiles: 5, min_dollar_volume: None, by_group: false };

fn findings(evaluation: &Evaluation) -> [Option<Finding>; 2] {
    [evaluation.skill.ranking, evaluation.skill.direction].map(|skill| skill.map(|Skill { chance, .. }| chance))
}

fn claims_skill(evaluation: &Evaluation) -> bool {
    let claims = findings(evaluation).contains(&Some(Finding::Better));
    assert_eq!(evaluation.verdict.contains("is better than chance"), claims, "{}", evaluation.verdict);
    claims
}

/// From the open of the day to the next.
fn traded_return(market: &Market, day: usize, stock: usize) -> f64 {
    let open = |day| market.quote(day, stock).unwrap().open.unwrap();
    open(day + 1) / open(day) - 1.0
}

fn last_return(market: &Market, day: usize, stock: usize) -> f64 {
    market.day_return(day - 1, stock).unwrap_or(0.0)
}

/// `MANSF_MARKETS` asks for more simulated markets.
fn markets(usual: u64) -> u64 {
    std::env::var("MANSF_MARKETS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn a_perfect_ranker_whose_calls_are_all_up_ranks_better_than_chance() {
    let market = Tape::random(0, 10, 60).read();
    let scores = calls(10..59, 10, |day, stock| 0.75 + traded_return(&market, day, stock));
    let evaluation = evaluate(&market, &scores, Scoring::default());
    assert_near(evaluation.test[Measure::RankIc].value, &[1.0]);
    assert_eq!(findings(&evaluation), [Some(Finding::Better), Some(Finding::Unclear)]);
    let verdict = &evaluation.verdict;
    assert!(verdict.contains("ranking of stocks is better than chance"), "{verdict}");
    assert!(verdict.contains("direction cannot be told from chance"), "{verdict}");
}

#[test]
fn a_few_lucky_or_unlucky_calls_of_down_say_nothing_of_direction() {
    let market = Tape::random(0, 10, 200).read();
    // Every call is up, but for one stock on some days, which is called down only when it falls, or only when it rises.
    let direction = |last_day: usize, sign: f64| {
        let is_down = |day, stock| stock == 0 && day < last_day && sign * traded_return(&market, day, stock) < 0.0;
        let scores = calls(10..199, 10, |day, stock| if is_down(day, stock) { 0.4 } else { 0.6 });
        findings(&evaluate(&market, &scores, Scoring::default()))[1]
    };
    assert_eq!([direction(29, 1.0), direction(29, -1.0)], [Some(Finding::Unclear); 2]);
    assert_eq!([direction(199, 1.0), direction(199, -1.0)], [Some(Finding::Better), Some(Finding::Worse)]);
}

#[test]
fn calling_the_whole_market_is_direction_and_no_ranking() {
    let market = Tape::random(0, 10, 60).read();
    let scores = calls(10..59, 10, |day, _| 0.5 + (0..10).map(|stock| traded_return(&market, day, stock)).sum::<f64>());
    assert_eq!(findings(&evaluate(&market, &scores, Scoring::default())), [None, Some(Finding::Better)]);
}

const STOCKS: usize = 24;
const TEST: std::ops::Range<usize> = 30..130;

/// Values that are random walks, with a common part. A third of the stocks often do not move, and the others bounce
/// between bid and ask. Of those, half are now and then halted, or repeat a stale close at no volume.
fn rough_market(seed: u64) -> Market {
    let mut noise = Noise::new(seed);
    let common: Vec<f64> = (0..TEST.end + 10).map(|_| noise.normal()).collect();
    let (mut value, mut close, mut halt) = (0.0, 0.0, 0..0);
    let tape = Tape::new(STOCKS, common.len(), |stock, day| {
        if day == 0 {
            (value, close, halt) = (50.0, 50.0, 0..0);
        }
        let is_quiet = stock % 3 == 0;
        if is_quiet && noise.chance(0.7) {
            return flat(close);
        }
        let mut trade = |change: f64| {
            value *= (change + 0.007 * noise.normal()).exp();
            value
                * if is_quiet {
                    1.0
                } else if noise.chance(0.5) {
                    1.005
                } else {
                    1.0 / 1.005
                }
        };
        let prices = [trade(0.0), trade(0.01 * common[day])];
        if stock % 3 == 1 && day > 0 && noise.chance(0.02) {
            halt = day..day + 8;
        }
        if halt.contains(&day) {
            return None;
        }
        if stock % 3 == 1 && day > 0 && noise.chance(0.2) {
            return locked(close).map(|bar| Bar { volume: 0.0, ..bar });
        }
        close = prices[1];
        bar(prices[0], close)
    });
    tape.read()
}

/// Four models that know nothing of use: yesterday's reversal, which stocks are quiet, a fixed taste in stocks with a
/// lasting mood, and the last month's trend.
fn idle_calls(market: &Market, model: u64, seed: u64) -> Vec<IndexedScore> {
    let mut noise = Noise::new(!seed);
    let (tastes, mut mood): (Vec<f64>, f64) = ((0..STOCKS).map(|_| 0.02 * noise.normal()).collect(), 0.0);
    calls(TEST, STOCKS, |day, stock| {
        mood = if stock == 0 { 0.9 * mood + 0.01 * noise.normal() } else { mood };
        0.5 + match model {
            0 => -last_return(market, day, stock),
            1 => 0.2 * f64::from(stock % 3 == 0) - 0.1 + 0.01 * noise.normal(),
            2 => tastes[stock] + mood,
            _ => (day - 20..=day).map(|day| last_return(market, day, stock)).sum(),
        }
    })
}

#[test]
fn on_rough_markets_without_a_signal_the_verdict_seldom_claims_skill() {
    let claims = |seed: u64| {
        let market = rough_market(seed);
        let horizon = [1, 1, 5, 10][seed as usize / 4 % 4];
        let scoring = Scoring { horizon: Some(horizon), by_group: false, ..Scoring::default() };
        let evaluation = evaluate(&market, &idle_calls(&market, seed % 4, seed), scoring);
        assert!(findings(&evaluation).iter().all(Option::is_some), "{}", evaluation.verdict);
        (claims_skill(&evaluation), findings(&evaluation) != [Some(Finding::Unclear); 2])
    };
    let all: Vec<_> = (0..markets(400)).into_par_iter().map(claims).collect();
    let (claimed, alarms) = (all.iter().filter(|one| one.0).count(), all.iter().filter(|one| one.1).count());
    println!("of {} markets, skill is claimed in {claimed}, and either finding is made in {alarms}", all.len());
    assert!(100 * claimed <= 6 * all.len());
}

#[test]
fn the_bounce_between_bid_and_ask_passes_only_from_the_close() {
    let market = rough_market(0);
    let reversal = idle_calls(&market, 0, 0);
    let from_close = evaluate(&market, &reversal, FROM_CLOSE);
    assert!(claims_skill(&from_close) && from_close.verdict.contains("nobody could have traded"), "{from_close}");
    assert!(!claims_skill(&evaluate(&market, &reversal, Scoring::default())));
}

#[test]
fn knowing_which_stocks_stay_unchanged_is_no_skill() {
    let market = rough_market(0);
    for scoring in [Scoring::default(), FROM_CLOSE] {
        assert!(!claims_skill(&evaluate(&market, &idle_calls(&market, 1, 0), scoring)));
    }
}

#[test]
fn reading_the_nights_news_is_no_skill() {
    let market = Tape::random(0, 20, 120).read_by(&Rules { cutoff: Cutoff::Open, ..Rules::default() });
    let gap = |day: usize, stock| {
        market.quote(day, stock).unwrap().open.unwrap() / market.quote(day - 1, stock).unwrap().close
    };
    let evaluation = evaluate(&market, &calls(10..119, 20, |day, stock| gap(day, stock) - 0.5), Scoring::default());
    assert!(evaluation.test[Measure::Mcc].interval.unwrap()[0] > 0.1 && !claims_skill(&evaluation), "{evaluation}");
    assert!(evaluation.notes[0].contains("overnight"));
}

/// The scores also lean on a style whose return swings, as real ones do, which more than doubles the IC's noise.
#[test]
fn a_rank_ic_of_three_hundredths_is_found_nine_times_in_ten() {
    const STOCKS: usize = 500;
    let trial = |seed: u64| {
        let mut noise = Noise::new(seed);
        let mut draw = |count: usize| Vec::from_iter((0..count).map(|_| noise.normal()));
        let (styles, swings, own, mut price) = (draw(STOCKS), draw(252), draw(252 * STOCKS), 0.0);
        let tape = Tape::new(STOCKS, 252, |stock, day| {
            let change = 0.2 * styles[stock] * swings[day] + own[day * STOCKS + stock];
            price = if day == 0 { 50.0 } else { price * (0.015 * change).exp() };
            flat(price)
        });
        let scores = raw_scores(1..251, STOCKS, |day, stock| {
            0.032 * own[(day + 1) * STOCKS + stock] + 0.5 * styles[stock] + 0.866 * noise.normal()
        });
        let evaluation = evaluate(&tape.read(), &scores, Scoring { by_group: false, ..Scoring::default() });
        (evaluation.test[Measure::RankIc].value.unwrap(), claims_skill(&evaluation))
    };
    let all: Vec<_> = (0..markets(10)).into_par_iter().map(trial).collect();
    let (planted, found) =
        (all.iter().map(|one| one.0).sum::<f64>() / all.len() as f64, all.iter().filter(|one| one.1).count());
    println!("a mean rank IC of {planted:.4} is found in {found} of {} markets", all.len());
    assert!((planted - 0.03).abs() < 0.005 && 10 * found >= 9 * all.len());
}

#[test]
fn overlapping_returns_need_more_days() {
    let (market, mut noise) = (Tape::random(0, 10, 60).read(), Noise::new(1));
    let scores = Vec::from_iter(
        calls(10..50, 10, |_, _| 0.5 + 0.1 * noise.normal())
            .into_iter()
            .map(|one| IndexedScore { until: Some(one.target + 4), ..one }),
    );
    let evaluation = evaluate(&market, &scores, Scoring::default());
    assert!(evaluation.horizon == 5 && evaluation.verdict.contains("it takes 50 days"), "{evaluation}");
}

#[test]
fn a_known_factor_is_not_taken_for_news() {
    // Each day takes back a third of the last, and also moves by news that the second model has heard.
    let mut noise = Noise::new(0);
    let news: Vec<f64> = (0..40 * 120).map(|_| 0.01 * noise.normal()).collect();
    let (mut close, mut change) = (0.0, 0.0);
    let tape = Tape::new(40, 120, |stock, day| {
        let open = if day == 0 { 50.0 } else { close };
        change = -change / 3.0 + news[40 * day + stock] + 0.01 * noise.normal();
        close = open * (1.0 + change);
        bar(open, close)
    });
    let market = tape.read();
    let judge =
        |score: &dyn Fn(usize, usize) -> f64| evaluate(&market, &raw_scores(30..119, 40, score), Scoring::default());

    let reversal = judge(&|day, stock| -last_return(&market, day, stock));
    let parts = reversal.ranking.attribution.unwrap();
    assert!(
        claims_skill(&reversal) && reversal.verdict.contains("no gain from the ranking can be shown"),
        "{reversal}"
    );
    assert!((parts.reversal.value.unwrap() / parts.total.value.unwrap() - 1.0).abs() < 0.1, "{reversal}");
    assert!(parts.residual.value.unwrap().abs() < 1e-6, "{reversal}");

    let informed = judge(&|day, stock| news[40 * day + stock]);
    let parts = informed.ranking.attribution.unwrap();
    assert!(informed.skill.beyond_factors == Some(Finding::Better), "{informed}");
    assert!(parts.residual.value.unwrap() > 0.8 * parts.total.value.unwrap(), "{informed}");
    // The news is of one day, and the next takes some of it back.
    let decay = Vec::from_iter(informed.ranking.decay.iter().map(|day| day.on_day.value.unwrap()));
    assert!(decay[0] > 0.5 && decay[1] < -0.1 && decay[7].abs() < 0.05, "{decay:?}");
}

#[test]
fn a_universe_in_which_nearly_every_stock_survives_is_remarked_on() {
    let notes = |lost: usize| {
        let mut tape = Tape::random(0, 90, 560);
        tape.0[..lost].iter_mut().for_each(|bars| bars[300..].fill(None));
        evaluate(&tape.read(), &raw_scores(20..40, 90, |_, stock| stock as f64), Scoring::default()).notes
    };
    assert!(notes(1)[0].contains("89 of 90 stocks still trade"), "{:?}", notes(1));
    assert_eq!(notes(8), [""; 0]);
}

#[test]
fn a_halt_is_scored_by_its_gap_and_a_locked_day_not_at_all() {
    let tape = Tape::new(3, 6, |stock, day| match (stock, day) {
        (0, 2 | 3) => None,
        (0, 4..) => flat(80.0),
        (1, 2) => locked(110.0),
        (1, 3..) => flat(121.0),
        _ => flat(100.0),
    });
    let scoring = Scoring { quantiles: 3, ..Scoring::default() };
    let evaluation = evaluate(&tape.read(), &raw_scores(1..3, 3, |_, stock| stock as f64), scoring);
    assert_eq!((evaluation.predictions, evaluation.left_out.no_price, evaluation.left_out.locked), (4, 1, 1));
    let returns = evaluation.ranking.quantile_returns.iter().map(|quantile| quantile.value.unwrap());
    assert_near(returns, &[-0.2, 0.1, 0.0].map(|change| change + 0.1 / 3.0));
}
