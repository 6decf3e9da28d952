//! Predicting from files that have moved on since training, or have failed to.

use std::sync::LazyLock;

use jiff::civil::Date;
use mansf::market::{Absence, Graph, Rules};
use mansf::train::{Forecast, Stale};
use mansf::{Run, Targets};

use crate::folder::{Folder, bars, date, weekdays, zigzag};
use crate::tiny::{GPU, train};

const FIRST: &str = "2024-01-01";
/// The evening of the 50th weekday.
const NOW: &str = "2024-03-08T23:00:00Z";

/// Stocks `A`, `B` and `C` with this many bars, and a post about `A` on each of the first days.
fn market(lengths: [usize; 3], post_days: usize) -> Folder {
    let times: Vec<_> = weekdays(FIRST).take(post_days).map(|day| format!("{day}T15:00:00Z")).collect();
    let folder = Folder::new().posts(&Vec::from_iter(times.iter().map(|time| (time.as_str(), "up"))));
    ["A", "B", "C"]
        .into_iter()
        .zip(lengths)
        .fold(folder, |folder, (ticker, days)| folder.stock(ticker, FIRST, &zigzag(days)))
}

fn saved(run: &Run) -> Run {
    let folder = Folder::new();
    run.save(folder.0.path(), false).unwrap();
    Run::open(folder.0.path()).unwrap()
}

fn forecast(folder: &Folder, now: &str, stale: Stale) -> mansf::Result<Forecast> {
    static RUN: LazyLock<Run> = LazyLock::new(|| saved(&train(&market([40; 3], 40).read())));
    RUN.forecast(&GPU, &RUN.read_market_at(Some(folder.0.path()), now.parse().unwrap())?, Targets::Tomorrow, stale)
}

fn warning(folder: &Folder, now: &str, stale: Stale) -> String {
    forecast(folder, now, stale).unwrap().basis.warnings.join("\n")
}

#[test]
fn new_stocks_join_and_the_rest_have_a_reason() {
    let mut gap = zigzag(50);
    gap[43..47].fill(f64::NAN);
    let folder = market([50, 50, 49], 50)
        .stock("NEW", "2024-03-01", &zigzag(6))
        .stock("NEWER", "2024-03-04", &zigzag(5))
        .stock("GAP", FIRST, &gap)
        .file("companies.csv", "ticker,end\nB,2024-03-08\n");
    let Forecast { predictions, basis } = forecast(&folder, NOW, Stale::Refuse).unwrap();
    assert_eq!(Vec::from_iter(predictions.iter().map(|prediction| &prediction.ticker)), ["A", "NEW"]);
    let reasons = [
        ("B", Absence::NotMember),
        ("C", Absence::PricesEnd(date("2024-03-07"))),
        ("GAP", Absence::MissingBar),
        ("NEWER", Absence::TooNew(date("2024-03-04"))),
    ];
    assert_eq!(basis.left_out, reasons.map(|(ticker, why)| (ticker.to_owned(), why)));
    assert!(basis.to_string().starts_with("last bar: 2024-03-08\nposts in the window: 5, against 3 in training\n"));
    assert_eq!((basis.warnings, predictions[0].target_date), (Vec::new(), Some(date("2024-03-11"))));
}

#[test]
fn a_gap_in_the_window_that_was_taken_for_a_split_is_named() {
    let closes =
        Vec::from_iter(zigzag(50).iter().enumerate().map(|(day, close)| if day < 48 { 2.0 * close } else { *close }));
    assert!(
        warning(&market([50; 3], 50).stock("B", FIRST, &closes), NOW, Stale::Refuse)
            .ends_with("`real_moves=B:2024-03-07`")
    );
}

#[test]
fn past_days_keep_the_edges_that_the_run_had_and_tomorrow_takes_todays() {
    let files = [
        ("relations.csv", "source,target\nA,B\n", "source,target\nA,C\n"),
        ("companies.csv", "ticker,sector\nA,x\nB,x\nC,\n", "ticker,sector\nA,x\nB,y\nC,x\n"),
    ];
    for (name, then, now) in files {
        let folder = correlated(60, 0).file(name, then);
        let run = saved(&train(&folder.read()));
        let predict = |targets| run.predict(&GPU, &run.read_market(None).unwrap(), targets).unwrap();
        let days = [Targets::Between(date("2024-02-20"), date("2024-02-22")), Targets::Tomorrow];
        let before = days.map(predict);
        let _changed = folder.file(name, now);
        let after = days.map(predict);
        assert!(after[0] == before[0] && after[1] != before[1], "{name}");
    }
}

#[test]
fn the_running_day_changes_nothing() {
    let noon = "2024-03-08T17:00:00Z";
    let [with, without] = [50, 49].map(|days| forecast(&market([days; 3], days), noon, Stale::Refuse).unwrap());
    assert_eq!(with, without);
}

#[test]
fn a_dead_feed_is_refused() {
    for (post_days, cause) in [(45, "the posts end on 2024-03-01"), (0, "the market has no posts")] {
        let folder = market([50; 3], post_days);
        let message = forecast(&folder, NOW, Stale::Refuse).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("`allow_stale`"), "{message}");
        assert!(warning(&folder, NOW, Stale::Allow).contains(cause));
    }
    assert!(warning(&market([50; 3], 46), NOW, Stale::Refuse).contains("has the feed stopped?"));
    let resumed = market([50; 3], 0).posts(&[("2024-01-02", "early"), ("2024-03-08T22:00:00Z", "late")]);
    let message = forecast(&resumed, NOW, Stale::Refuse).unwrap_err().to_string();
    assert!(message.contains("the posts end on 2024-01-03, but for some after the last close"), "{message}");
}

#[test]
fn passing_over_old_posts_changes_no_forecast_and_serves_no_earlier_day() {
    let run = saved(&train(&market([40; 3], 40).read()));
    let past = Targets::Between(date("2024-02-20"), date("2024-02-22"));
    for (post_days, targets) in [(50, Targets::Tomorrow), (46, Targets::Tomorrow), (20, Targets::Tomorrow), (50, past)]
    {
        let folder = market([50; 3], post_days);
        let (whole, recent) =
            (run.read_market(Some(folder.0.path())), run.read_market_for(Some(folder.0.path()), targets));
        let [whole, recent] = [whole, recent].map(Result::unwrap);
        assert!(recent.posts().len() < whole.posts().len());
        let forecast = |market, targets| run.forecast(&GPU, market, targets, Stale::Allow);
        assert_eq!(forecast(&recent, targets).unwrap(), forecast(&whole, targets).unwrap());

        let earlier = forecast(&recent, Targets::Between(date("2024-01-15"), Date::MAX)).unwrap_err();
        assert!(earlier.to_string().contains("without its posts before") && recent.splits().is_err());
    }
}

#[test]
fn a_stocknet_checkout_only_warns() {
    let checkout = Folder::new()
        .file("price/raw/A.csv", bars("2014-01-01", &zigzag(600)))
        .file("tweet/raw/A/2014-01-02", r#"{"created_at":"Thu Jan 02 15:00:00 +0000 2014","text":"up"}"#);
    assert!(warning(&checkout, NOW, Stale::Refuse).starts_with("no stock has a post in the window up to 2016-04-19"));
}

#[test]
fn stale_prices_do_not_pass_unnoticed() {
    for days in [49, 40] {
        let message = forecast(&market([50, days, days], 50), NOW, Stale::Refuse).unwrap_err().to_string();
        assert!(message.contains("the prices of 2 end earlier (B, C)"), "{message}");
    }
    assert_eq!(warning(&market([50, 20, 20], 50), NOW, Stale::Refuse), "", "delisted before the run's last day");
    assert!(warning(&market([49; 3], 49), NOW, Stale::Refuse).contains("2024-03-08 has closed"));
}

/// `A` and `C` follow two patterns. `B` follows `A` until the day `switch` and then `C`, which `D` always does.
fn correlated(days: usize, switch: usize) -> Folder {
    let (a, c) = (|day: usize| [100.0, 102.0][day % 2], |day: usize| [100.0, 100.0, 109.0, 109.0][day % 4]);
    let closes = |close: &dyn Fn(usize) -> f64| Vec::from_iter((0..days).map(close));
    let b = closes(&|day| if day < switch { a(day) } else { c(day) });
    Folder::new().stock("A", FIRST, &closes(&a)).stock("B", FIRST, &b).stock("C", FIRST, &closes(&c)).stock(
        "D",
        FIRST,
        &closes(&c),
    )
}

#[test]
fn correlations_come_from_training_days_and_stay_with_the_run() {
    let rules = Rules { graph: Some(Graph::Correlation), neighbours: 1, ..Rules::default() };
    let market = correlated(60, 44).read_by(&rules);
    assert_eq!((market.splits().unwrap().train.end, market.edges()), (43, &[(0, 1), (2, 3)][..]));
    let run = saved(&train(&market));

    let later = correlated(80, 0);
    let (recomputed, kept) = (later.read_by(&rules), run.read_market(Some(later.0.path())).unwrap());
    assert_ne!(recomputed.edges(), market.edges());
    assert_eq!(kept.edges(), market.edges());
    let predict = |market| run.predict(&GPU, market, Targets::Tomorrow).unwrap();
    assert_eq!(predict(&recomputed), predict(&kept));
}
