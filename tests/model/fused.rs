//! The default model, which runs in one fused kernel, and jobs that train in the same dispatches.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use mansf::bench::{RandomMarket, Shape};
use mansf::check::Finding;
use mansf::compare::{Comparison, Shard};
use mansf::gpu::{GpuOptions, KernelTarget};
use mansf::market::synthetic;
use mansf::schedule::{Loss, Scheduler, Work};
use mansf::train::{Config, Preset};
use mansf::{Model, Run, Variant, check};
use tempfile::TempDir;

use crate::adapters::{HARDWARE, NATIVE, open, portable};
use crate::support::{assert_passed, small, work};

fn create_ranking_work() -> (RandomMarket, Work) {
    let shape = Shape { stocks: 600, days: 2, lookback: 1, features: 28, posts_per_day: 0.0, ..Shape::default() };
    let market = RandomMarket::new(shape).unwrap();
    let work = Work { loss: Loss::Rank, ..work(&market, 2) };
    (market, work)
}

#[test]
fn a_step_takes_two_dispatches_and_a_prediction_one() {
    let (market, work) = create_ranking_work();
    let model = Model { name: Variant::Price, hidden: Some(32), ..Model::default() };
    for gpu in [&*NATIVE, &*HARDWARE] {
        let mut scheduler = Scheduler::new(gpu, &market, &model, &work, 1).unwrap();
        scheduler.start_fresh(&[0]).unwrap();
        assert_eq!(scheduler.predict(0).unwrap()[0].len(), 1200);
        assert_eq!((scheduler.dispatches_per_step(), scheduler.transfer_stats().dispatches), (2, 1));
    }
}

#[test]
fn a_step_over_several_pages_of_features_gives_the_same_predictions_and_gradients() {
    let (market, work) = create_ranking_work();
    let model = Model { name: Variant::Price, hidden: Some(8), ..Model::default() };
    for options in [GpuOptions::default(), portable(KernelTarget::Gpu)] {
        let [(expected_logits, expected_gradients, dispatches), (logits, gradients, paged_dispatches)] =
            [None, Some(96 << 10)].map(|binding_limit| {
                let gpu = open(GpuOptions { binding_limit, ..options.clone() });
                let mut scheduler = Scheduler::new(&gpu, &market, &model, &work, 1).unwrap();
                scheduler.start_fresh(&[0]).unwrap();
                let logits = Vec::from_iter(scheduler.predict(0).unwrap()[0].iter().map(|output| output.logits));
                (logits, scheduler.gradients(0).unwrap().remove(0), scheduler.dispatches_per_step())
            });
        assert!(paged_dispatches > dispatches, "the features fit one page");
        assert_eq!(logits, expected_logits);
        assert_passed(&Finding::of_gradients(&gradients, &expected_gradients), "pages");
    }
}

#[test]
fn the_gpu_target_gives_the_same_bits_in_any_batch_and_tile() {
    let checks = check::reproducibility(&HARDWARE).unwrap();
    assert!(checks.len() == 12 && checks.iter().all(|check| check.is_identical), "{checks:?}");
}

#[test]
fn jobs_that_train_together_get_the_bytes_that_they_get_alone() {
    let directory = TempDir::new().unwrap();
    let mut base = Config { data: directory.path().join("data"), ..Config::default() };
    synthetic::generate(&base.data, &synthetic::Recipe { stocks: 8, days: 50, ..Default::default() }).unwrap();
    Preset::Ranking.apply(&mut base);
    (base.training.seeds, base.training.patience, base.training.retrain_every) = (2, 1, Some(6));
    base.training.epochs = 3;
    let cases = [
        (&*NATIVE, Variant::Price, ["learning_rate=0.03,0.001", "weight_decay=0,0.1", "average_steps=3,9"]),
        (&*HARDWARE, Variant::Price, ["learning_rate_decay=0,0.5", "epochs=1,3", "seed=0,7"]),
        (&*NATIVE, Variant::ManSf, ["dropout=0,0.4", "clip_norm=0.01,5", "epochs=2"]),
    ];
    for (index, (gpu, name, grid)) in cases.into_iter().enumerate() {
        let (base, out) = (Config { model: small(name), ..base.clone() }, directory.path().join(index.to_string()));
        let comparison = Comparison::plan(&base, &[name], &grid.map(|axis| axis.parse().unwrap()), &out).unwrap();
        let groups = comparison.group_jobs(&comparison.pending(Shard::ALL).unwrap()).unwrap();
        assert!(groups.len() == 1 && groups[0].len() >= 4, "{name}: {groups:?}");
        assert!(comparison.train_group(gpu, &groups[0], |_| {}).unwrap().iter().all(Result::is_ok));

        let read_predictions = |run: &Path| fs::read(run.join("predictions.csv")).unwrap();
        let distinct = BTreeSet::from_iter(groups[0].iter().map(|job| read_predictions(&job.folder)));
        assert!(distinct.len() >= 4, "{name}: {} distinct predictions", distinct.len());
        // The first job and the last differ in every setting of the grid.
        for job in [&groups[0][0], groups[0].last().unwrap()] {
            let Config { model, training, .. } = &job.config;
            let alone = TempDir::new().unwrap();
            Run::train(gpu, comparison.market(), model, training, |_| {}).unwrap().save(alone.path(), false).unwrap();
            assert!(read_predictions(&job.folder) == read_predictions(alone.path()), "{name}: {:?}", job.settings);
        }
    }
}
