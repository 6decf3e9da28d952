//! What the scheduler promises, whatever the model computes.

use mansf::bench::{RandomMarket, Shape, Topology};
use mansf::check::Finding;
use mansf::gpu::GpuOptions;
use mansf::schedule::{Observations, Output, Scheduler, Window, Work};
use mansf::{Gpu, Model, Variant, Weights};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::adapters::{HARDWARE, NATIVE, SOFTWARE, open};
use crate::support::{assert_passed, each_target_and_family, market, small, work};

fn started(gpu: &Gpu, market: &RandomMarket, model: &Model, work: &Work, seeds: &[u32]) -> Scheduler {
    let mut scheduler = Scheduler::new(gpu, market, model, work, seeds.len()).unwrap();
    scheduler.start_fresh(seeds).unwrap();
    scheduler
}

fn logits(outputs: &[Output]) -> Vec<f32> {
    outputs.iter().flat_map(|output| output.logits).collect()
}

#[test]
fn a_seed_trains_to_the_same_bits_alone_and_beside_others() {
    let market = market(11, 6, 0.4);
    let mut work = work(&market, 2);
    work.optimiser.clip_norm = 0.1;
    for (gpu, name) in each_target_and_family() {
        let model = small(name);
        let train = |seeds: &[u32]| -> Vec<Weights> {
            let mut scheduler = started(gpu, &market, &model, &work, seeds);
            scheduler.train(&[2, 0, 1], &mut |_| {}).unwrap();
            (0..seeds.len()).map(|index| scheduler.weights(index).unwrap()).collect()
        };
        let together = train(&[4, 5, 6]);
        assert_ne!(together[0], together[1]);
        assert_eq!(together, [4, 5, 6].map(|seed| train(&[seed]).remove(0)));
    }
}

#[test]
fn a_prediction_does_not_depend_on_its_batch() {
    let market = market(23, 9, 0.5);
    let mut work = work(&market, 9);
    let all = work.predict[0][0].clone();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for size in [1, 2, 7, 32, 100] {
        let mut samples: Vec<Window> = all.sample(&mut random, size).copied().collect();
        samples.sort();
        work.predict.push(vec![samples]);
    }
    for (gpu, name) in each_target_and_family() {
        let model = small(name);
        let scheduler = started(gpu, &market, &model, &work, &[0]);
        let whole = scheduler.predict(0).unwrap().remove(0);
        for (set, steps) in work.predict.iter().enumerate().skip(1) {
            let expected: Vec<_> = steps[0].iter().map(|window| whole[all.binary_search(window).unwrap()]).collect();
            assert_eq!(scheduler.predict(set).unwrap()[0], expected);
        }
    }
}

#[test]
fn steps_of_scattered_samples_add_up_to_their_block() {
    let market = market(12, 4, 0.5);
    let mut work = work(&market, 4);
    let (thirds, rest) = work.train[0].iter().partition(|window| (window.target + window.stock) % 3 == 0);
    work.train.extend([thirds, rest]);
    let scheduler = started(&NATIVE, &market, &small(Variant::ManSf), &work, &[0]);
    let [block, mut mean, rest] = [0, 1, 2].map(|step| scheduler.gradients(step).unwrap().remove(0));
    for (third, rest) in mean.values_mut().zip(rest.values()) {
        third.values.iter_mut().zip(&rest.values).for_each(|(third, rest)| *third = (*third + 2.0 * rest) / 3.0);
    }
    assert_passed(&Finding::of_gradients(&mean, &block), "samples");
}

#[test]
fn an_epoch_uploads_only_its_step_uniforms_and_reads_nothing_back() {
    let market = market(11, 24, 1.0);
    let mut scheduler = started(&NATIVE, &market, &small(Variant::ManSf), &work(&market, 2), &[0]);
    let before = scheduler.transfer_stats();
    scheduler.train(&Vec::from_iter(0..12), &mut |_| {}).unwrap();
    let after = scheduler.transfer_stats();
    assert_eq!((after.uploads - before.uploads, after.readbacks - before.readbacks), (1, 0));
    assert!((12 * 20..=12 * 32).contains(&(after.dispatches - before.dispatches)), "{after:?}");
}

#[test]
fn five_hundred_stocks_take_at_most_34_dispatches_a_step_within_default_limits() {
    let shape = Shape { stocks: 500, days: 24, posts_per_day: 8.0, degree: 20, ..Shape::default() };
    let market = RandomMarket::new(shape).unwrap();
    let work = Work { predict: Vec::new(), ..work(&market, 8) };
    for gpu in [&*NATIVE, &*HARDWARE] {
        let dispatches = Scheduler::new(gpu, &market, &Model::default(), &work, 1).unwrap().dispatches_per_step();
        assert!(dispatches <= 34, "{dispatches}");
    }
}

#[test]
fn stocknet_takes_at_most_45_dispatches_a_step() {
    let market = market(32, 1, 3.0);
    let mut work = Work { predict: Vec::new(), ..work(&market, 1) };
    work.optimiser.clip_norm = 15.0;
    for gpu in [&*NATIVE, &*HARDWARE] {
        let model = Model { name: Variant::Stocknet, ..Model::default() };
        let dispatches = Scheduler::new(gpu, &market, &model, &work, 1).unwrap().dispatches_per_step();
        assert!(dispatches <= 45, "{dispatches}");
    }
}

/// The two kernel targets cut every loop differently, and each is checked against PyTorch on small sizes.
fn assert_targets_agree(market: &RandomMarket, model: &Model, days: usize) {
    assert_agrees_with_hardware(&NATIVE, market, model, days);
}

fn assert_agrees_with_hardware(gpu: &Gpu, market: &RandomMarket, model: &Model, days: usize) {
    let [(native_logits, native), (hardware_logits, hardware)] = [gpu, &HARDWARE].map(|gpu| {
        let scheduler = started(gpu, market, model, &work(market, days), &[0]);
        (logits(&scheduler.predict(0).unwrap()[0]), scheduler.gradients(0).unwrap().remove(0))
    });
    assert_passed(&Finding::of_values("logits", &native_logits, &hardware_logits), "targets");
    assert_passed(&Finding::of_gradients(&native, &hardware), "targets");
}

#[test]
fn a_model_of_the_greatest_width_stays_within_lavapipes_loop_limit() {
    let market = RandomMarket::new(Shape { stocks: 3, days: 1, posts_per_day: 20.0, ..Shape::default() }).unwrap();
    for (gpu, hidden) in [(&NATIVE, 256), (&SOFTWARE, 256), (&NATIVE, 139)] {
        assert_agrees_with_hardware(gpu, &market, &Model { hidden: Some(hidden), heads: 1, ..Model::default() }, 1);
    }
}

#[test]
fn both_targets_agree_at_the_widths_of_stocknets_paper() {
    for gpu in [&NATIVE, &SOFTWARE] {
        assert_agrees_with_hardware(
            gpu,
            &market(16, 2, 2.3),
            &Model { name: Variant::Stocknet, ..Model::default() },
            2,
        );
    }
}

#[test]
fn a_step_of_more_posts_than_one_loop_can_sum_is_right() {
    let shape = Shape { stocks: 1200, days: 4, posts_per_day: 1000.0, degree: 2, embedding: 10, ..Shape::default() };
    let market = RandomMarket::new(shape).unwrap();
    assert!(market.posts(7, 1199).end > 4 * 65_535);
    assert_targets_agree(&market, &small(Variant::ManSf), 4);
}

#[test]
fn hubs_and_complete_graphs_are_right_with_any_split_count() {
    for (stocks, topology) in [(600, Topology::Hub), (150, Topology::Complete)] {
        let shape = Shape { stocks, topology, days: 1, posts_per_day: 0.2, embedding: 10, ..Shape::default() };
        assert_targets_agree(&RandomMarket::new(shape).unwrap(), &small(Variant::ManSf), 1);
    }
}

#[test]
fn seeds_run_in_groups_that_fit_and_a_market_that_cannot_fit_is_refused() {
    let market = market(11, 6, 1.0);
    let work = work(&market, 2);
    let one_seed = Scheduler::new(&NATIVE, &market, &small(Variant::ManSf), &work, 1).unwrap().resident_bytes();
    let limited = |bytes| open(GpuOptions { memory_limit: Some(bytes), ..GpuOptions::default() });
    assert_eq!(
        Scheduler::new(&limited(2 * one_seed), &market, &small(Variant::ManSf), &work, 6).unwrap().capacity(),
        2
    );

    let error =
        Scheduler::new(&limited(one_seed - 1), &market, &small(Variant::ManSf), &work, 1).err().unwrap().to_string();
    assert!(error.contains(&format!("needs {one_seed} bytes")) && error.contains("lower `max_posts`"), "{error}");
}

#[test]
fn windows_that_the_market_does_not_have_are_refused() {
    let market = market(3, 2, 1.0);
    let window = |target, stock| Window { target, stock };
    for step in [vec![], vec![window(5, 3)], vec![window(4, 0)], vec![window(7, 0)], vec![window(6, 0), window(5, 0)]] {
        let work = Work { train: vec![step], ..Work::default() };
        assert!(Scheduler::new(&NATIVE, &market, &small(Variant::ManSf), &work, 1).is_err(), "{:?}", work.train);
    }
}
