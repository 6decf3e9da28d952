//! The published data sets. `MANSF_DATA` names a folder with `stocknet/`, `stocknet-relations.csv`, `sp500/`,
//! `nasdaq/` and `wikidata/`.

use std::path::PathBuf;

use mansf::market::wikidata::{self, Settings};
use mansf::market::{Graph, Market, PerSplit, Rules};

fn data() -> PathBuf {
    std::env::var_os("MANSF_DATA").expect("set MANSF_DATA to the folder of unpacked data").into()
}

#[test]
#[ignore = "needs MANSF_DATA"]
fn stocknet_has_the_benchmark_samples() {
    let rules = Rules { graph: Some(Graph::File(data().join("stocknet-relations.csv"))), ..Rules::default() };
    let summary = Market::read(&data().join("stocknet"), &rules).unwrap().summary();
    assert_eq!(summary.samples, PerSplit { train: 20_340, valid: 2_555, test: 3_720 });
    assert_eq!((summary.stocks, summary.edges, summary.isolated_stocks), (88, 631, 35));
    assert_eq!((summary.dropped.blank_bars, summary.dropped.duplicate_posts), (3, 203));
    assert_eq!(summary.posts + summary.dropped.posts_over_cap + summary.dropped.duplicate_posts, 119_844);
}

#[test]
#[ignore = "needs MANSF_DATA"]
fn sp500_reads_as_it_is() {
    let summary = Market::read(&data().join("sp500"), &Rules::default()).unwrap().summary();
    assert_eq!((summary.stocks, summary.days, summary.posts, summary.edges), (489, 1_260, 0, 5_302));
    assert_eq!(summary.split_error, None);
}

#[test]
#[ignore = "needs MANSF_DATA"]
fn sp500_shows_its_jumps_and_trains() {
    let market = Market::read(&data().join("sp500"), &Rules::default()).unwrap();
    let jumps = market.jumps();
    assert!(market.split_gaps().iter().any(|gap| gap.to_string() == "UA:2016-03-23 as 2-for-1"));
    for ticker in ["DLPH", "DXC", "DHR", "AMD", "VRTX"] {
        assert!(jumps.iter().any(|jump| jump.ticker == ticker), "{ticker}");
    }
    assert_eq!(crate::tiny::train(&market).metrics.test_samples, market.summary().samples.test);
}

#[test]
#[ignore = "needs MANSF_DATA"]
fn nasdaq_trains_as_it_is() {
    let market = Market::read(&data().join("nasdaq"), &Rules::default()).unwrap();
    let summary = market.summary();
    assert!(summary.stocks == 1_026 && summary.dropped.bad_bars + summary.dropped.bad_opens >= 1_264);
    assert_eq!(crate::tiny::train(&market).metrics.test_samples, summary.samples.test);
}

#[test]
#[ignore = "needs MANSF_DATA"]
fn the_claims_give_the_relations_of_sp500() {
    let (scratch, sp500) = (tempfile::tempdir().unwrap(), data().join("sp500"));
    let out = scratch.path().join("relations.csv");
    let claims = Some(data().join("wikidata/claims.csv"));
    let settings = Settings { out: Some(out.clone()), claims, ..crate::wikidata::offline() };
    assert_eq!(wikidata::build(&sp500, &settings, |_| {}).unwrap().edges, 5_302);
    let edges = |graph| Market::read(&sp500, &Rules { graph, ..Rules::default() }).unwrap().edges().to_vec();
    assert_eq!(edges(Some(Graph::File(out))), edges(None));
}
