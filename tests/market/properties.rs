//! What holds for any input.

use mansf::market::{Market, Rules};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::folder::{Folder, bars, texts, weekdays, zigzag};

const DAYS: usize = 20;

fn closes() -> impl Strategy<Value = Vec<f64>> {
    vec(prop_oneof![12 => 1.0..2.0, 1 => Just(f64::NAN)], DAYS)
}

/// `B` trades every day and so holds the calendar still. Each post is a day and an hour of UTC.
fn market(closes: &[f64], posts: &[(usize, u8)]) -> Market {
    let time = |&(day, hour): &(usize, u8)| format!("{}T{hour:02}:30:00Z", weekdays("2024-01-01").nth(day).unwrap());
    let times: Vec<_> = posts.iter().map(time).collect();
    let posts: Vec<_> = times.iter().map(|time| (time.as_str(), time.as_str())).collect();
    let folder = Folder::new().stock("A", "2024-01-01", closes).stock("B", "2024-01-01", &zigzag(closes.len()));
    folder.posts(&posts).read_by(&Rules { max_posts: 2, ..Rules::default() })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_target_has_the_inputs_that_it_had_the_evening_before(
        closes in closes(),
        posts in vec((0..DAYS, 0..24u8), 0..80),
        target in 6..DAYS,
    ) {
        let known: Vec<_> = posts.iter().copied().filter(|&post| post < (target - 1, 21)).collect();
        let (then, later) = (market(&closes[..target], &known), market(&closes, &posts));
        prop_assert_eq!(then.present(target, 0), later.present(target, 0));
        for day in 0..target {
            prop_assert_eq!(then.features(day, 0), later.features(day, 0));
            // A day without a bar is in no window, and its posts go to the next bar once there is one.
            prop_assert!(then.quote(day, 0).is_none() || texts(&then, day, 0) == texts(&later, day, 0));
        }
    }

    #[test]
    fn every_post_is_kept_or_counted(posts in vec((0..DAYS + 2, 0..24u8), 0..80)) {
        let summary = market(&zigzag(DAYS), &posts).summary();
        let dropped = summary.dropped.posts_over_cap + summary.dropped.posts_after_last_day;
        prop_assert_eq!(summary.posts + dropped, posts.len());
    }

    #[test]
    fn a_damaged_price_file_is_named_or_gives_finite_features(at in 0..200usize, damage in "[-,;:./\"\r\n 0-9eTé]{1,4}") {
        let mut content = bars("2024-01-01", &zigzag(6));
        content.insert_str(at, &damage);
        match Market::read(Folder::new().file("prices/A.csv", content).0.path(), &Rules::default()) {
            Ok(market) => prop_assert!((0..6).filter_map(|day| market.features(day, 0)).flatten().all(f32::is_finite)),
            Err(error) => prop_assert!(error.to_string().contains("A.csv:"), "{error}"),
        }
    }
}
