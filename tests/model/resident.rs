//! One market for many calls, and calls that are stopped.

use mansf::market::{Cutoff, Graph, Labels, Market, Rules, Tables, synthetic};
use mansf::train::Event;
use mansf::{Error, Gpu, Interrupt, Model, Run, Targets, Training};
use tempfile::TempDir;

fn generated() -> TempDir {
    let folder = TempDir::new().unwrap();
    synthetic::generate(folder.path(), &synthetic::Recipe { stocks: 8, days: 80, ..Default::default() }).unwrap();
    folder
}

fn small() -> (Model, Training) {
    let model = Model { hidden: Some(8), heads: 2, features: vec!["all".into()], ..Model::default() };
    (model, Training { epochs: 2, ..Training::default() })
}

#[test]
fn a_resident_market_under_other_rules_is_the_one_that_they_would_read() {
    let (folder, gpu, (model, training)) = (generated(), Gpu::open().unwrap(), small());
    let resident = Market::read(folder.path(), &Rules::default()).unwrap().resident();
    let usual = Rules::default;
    for rules in [
        usual(),
        Rules { lookback: 2, horizon: Some(2), labels: Labels::Relative, ..usual() },
        Rules { train_from: Some(resident.dates()[20]), graph: Some(Graph::Correlation), ..usual() },
        Rules { cutoff: Cutoff::Open, max_posts: 2, graph: Some(Graph::Sector), ..usual() },
        Rules { cutoff: Cutoff::Open, max_posts: 2, lookback: 3, ..usual() },
    ] {
        let markets = [Market::read(folder.path(), &rules), resident.with_rules(&rules, &Interrupt::default())];
        let [read, adapted] = markets.map(|market| {
            let market = market.unwrap();
            let run = Run::train(&gpu, &market, &model, &training, |_| {}).unwrap();
            (market.summary(), run.test_predictions().unwrap(), run.predict(&gpu, &market, Targets::Tomorrow).unwrap())
        });
        assert!(read == adapted, "{rules:?}");
    }
}

#[test]
fn a_cancelled_call_ends_and_leaves_the_adapter_and_the_market_usable() {
    let (folder, gpu, (model, training)) = (generated(), Gpu::open().unwrap(), small());
    let (market, interrupt) = (Market::read(folder.path(), &Rules::default()).unwrap(), Interrupt::default());
    let train =
        |market: &Market| Run::train(&gpu, market, &model, &training, |_| {}).unwrap().test_predictions().unwrap();
    let (expected, market, mut epochs) = (train(&market), market.resident(), 0);
    let cancelled = Run::train(&gpu.interruptible(&interrupt), &market, &model, &training, |event| match event {
        Event::Steps { .. } => interrupt.cancel(),
        Event::Epoch { .. } => epochs += 1,
        _ => {}
    });
    std::assert_matches!(cancelled.err(), Some(Error::Cancelled));
    assert_eq!(epochs, 0);
    assert_eq!(train(&market), expected);

    let read = Market::from_tables_interruptible(Tables::find(folder.path()).unwrap(), &Rules::default(), &interrupt);
    std::assert_matches!(read.err(), Some(Error::Cancelled));
}
