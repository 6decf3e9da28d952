//! Layers put together in ways that no model has yet.

use super::*;
use crate::gpu::{Engine, Gpu, GpuOptions, KernelTarget, Memory, ModelUniform, NONE, Pool, StepUniform};

const ROWS: usize = 6;
const HIDDEN: usize = 7;

/// One value, made by a layer with this activation, is read by every kind of layer: whole, in part and twice. The gradient of the
/// layer that makes it must be the slope of the loss, by central differences.
fn assert_fan_out_adds_up(gpu: &Gpu, activation: Activation) {
    let (mut memory, mut parameters) = (Memory::new(gpu.binding_limit), Parameters::new(gpu.config));
    let (p, m) = (&mut parameters, &mut memory);
    let table = p.lookup_table(m, "input", [ROWS, 3], false);
    let stem = Linear::new(p, m, &[3], &[("stem", HIDDEN)], Bias::With, activation);
    let gat = Gat::new(p, m, "gat", (1, HIDDEN), (2, 2));
    let gcn = Gcn::new(p, m, "gcn", HIDDEN, 2);
    let gru = Gru::new(p, m, "gru", &[HIDDEN], HIDDEN, Readout::Pooled);
    let additive = AdditiveAttention::new(p, m, "additive", HIDDEN);
    let bilinear = Bilinear::new(p, m, "bilinear", HIDDEN);
    let classifier = Classifier::new(p, m, "classifier", &[HIDDEN]);
    let lists: Ragged = (0..ROWS as u32).map(|stock| [stock, stock ^ 1]).collect();
    let graph = Neighbours {
        resident: m.allocate(Pool::Graph, 3, 1),
        lists,
        first_days: (0..ROWS).map(|_| [0]).collect(),
        ranks: (0..ROWS).collect(),
        by_rank: (0..ROWS).collect(),
    };

    let mut recorder = Tape::new(m, gpu.config, true);
    let tape = &mut recorder;
    let input = tape.variable(ROWS, 1);
    look_up(tape, "input", &table, 0..ROWS as u32, input, Dropout::OFF);
    let x = stem.apply(tape, input);
    let nodes = Nodes::new(
        tape,
        &graph,
        &Vec::from_iter((0..ROWS).map(|stock| (0, stock))),
        &[(0..ROWS as u32).collect()],
        &[ROWS],
    );
    let degrees = tape.table([2; ROWS]);
    let (fused, _) = bilinear.fuse(tape, x, x, 2, Dropout::OFF);
    let heads = [
        (x, Some(gat.attend(tape, x, &nodes, Activation::Elu, Dropout::OFF))),
        (x, Some(gcn.convolve(tape, x, &nodes, degrees))),
        (sum_rows(tape, "one", x, &[[0, 1], [1, 5]].into_iter().collect(), 0.5), None),
        (sum_rows(tape, "other", x.rows(2..5), &[[0, 2], [2, 2]].into_iter().collect(), 1.0), None),
        (gru.encode(tape, &x.into(), &[vec![4, NONE, 1], vec![1]].into_iter().collect()), None),
        (additive.pool(tape, x, &[0, 2, 6]), None),
        (elu(tape, "elu", x.rows(1..4), Dropout::OFF), None),
        (fused, None),
    ];
    let results = heads.map(|(features, head_logits)| {
        let labels = Vec::from_iter((0..features.data.rows).map(|row| Some(row % 3 == 0)));
        let labels = Labels::new(tape, &labels, 1);
        classifier.classify(tape, features, head_logits, labels, None)
    });
    let recording = recorder.finish();

    let engine = Engine::new(gpu, memory, &[], 1, 1, 0).unwrap();
    engine.write(graph.resident, 0, &graph.lists.indices);
    let programs = engine.load(vec![recording]).unwrap();
    let loss = |weights: &Weights| {
        parameters.write(&engine, std::slice::from_ref(weights)).unwrap();
        engine.replay(&[programs.iter().collect()], &mut |_| {}).unwrap();
        engine.read(&results, 0).unwrap().iter().map(|row| f64::from(row[3])).sum::<f64>()
    };
    // The second replay finds the first one's gradients in the scratch, so a missing store or clear shows.
    let weights = parameters.initial(1);
    (0..2).for_each(|_| _ = loss(&weights));
    let gradient = parameters.take_gradients(&engine, 0).unwrap().remove("stem.weight").unwrap().values;
    assert!(gradient.iter().any(|slope| slope.abs() > 0.3), "{gradient:?}");
    for (index, &found) in gradient.iter().enumerate() {
        let [below, above] = [-1e-3, 1e-3].map(|step| {
            let mut moved = weights.clone();
            moved.get_mut("stem.weight").unwrap().values[index] += step;
            loss(&moved)
        });
        let slope = (above - below) / 2e-3;
        assert!((f64::from(found) - slope).abs() < 5e-3, "weight {index}: {found}, and by differences {slope}");
    }
}

#[test]
fn a_value_with_many_readers_gets_the_sum_of_their_gradients() {
    for (target, activation) in [(KernelTarget::Gpu, Activation::Tanh), (KernelTarget::Cpu, Activation::Identity)] {
        let gpu = Gpu::with_options(&GpuOptions { target: Some(target), ..GpuOptions::default() }).unwrap();
        assert_fan_out_adds_up(&gpu, activation);
    }
}

#[test]
fn a_column_is_permuted_across_pages_and_then_restored() {
    let gpu = Gpu::open().unwrap();
    // Nine rows to a page, so that the saved column has padding between pages.
    let mut memory = Memory::new(9 * 2 * 16);
    let matrix = Pages::allocate(&mut memory, Pool::Features, 13, 2);
    let column = ColumnPermutation::new(&mut memory, matrix.clone());
    let source_rows = Vec::from_iter((0..13).map(|row| (5 * row + 3) % 13));
    let mut tape = Tape::new(&mut memory, gpu.config, false);
    column.permute(&mut tape, &source_rows);
    let permute = tape.finish();
    let mut tape = Tape::new(&mut memory, gpu.config, false);
    column.restore(&mut tape);
    let recordings = vec![permute, tape.finish()];

    let engine = Engine::new(&gpu, memory, &[], 2, 1, 0).unwrap();
    engine.select_models(&[0, 1].map(|slot| ModelUniform { slot, ..ModelUniform::default() }));
    engine.write_step_uniforms([StepUniform { column: 6, ..StepUniform::default() }]);
    let fill = |row: usize, floats: &mut [f32]| {
        floats.iter_mut().enumerate().for_each(|(index, float)| *float = (8 * row + index) as f32);
        Ok(())
    };
    matrix.upload(&engine, fill).unwrap();
    let original = engine.read(&matrix.pages, 0).unwrap().into_flattened();
    let mut permuted = original.clone();
    source_rows.iter().enumerate().for_each(|(row, &source)| permuted[8 * row + 6] = original[8 * source as usize + 6]);
    for (program, expected) in engine.load(recordings).unwrap().iter().zip([permuted, original]) {
        engine.replay(&[vec![program]], &mut |_| {}).unwrap();
        assert_eq!(engine.read(&matrix.pages, 0).unwrap().into_flattened(), expected);
    }
}
