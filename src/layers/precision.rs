//! Choosing the arithmetic of a sentence encoder's products, by a test with a known answer.

use super::Tape;
use super::matmul::Matmul;
use crate::gpu::{Engine, Gpu, KernelConfig, Memory, Output, Pool, Precision};
use crate::{Error, Result};

/// M, K and N, in floats, that cover several tiles and stages, and fill none of the last ones.
const SHAPE: [usize; 3] = [301, 212, 140];

/// The adapter's configuration, with the precision that it was opened for, if it computes correctly in that.
pub(crate) fn select_precision(gpu: &Gpu) -> Result<KernelConfig> {
    let config =
        KernelConfig { precision: if gpu.is_half { Precision::Half } else { Precision::Single }, ..gpu.config };
    if !gpu.is_half || gpu.has_f16() && multiplies_exactly(gpu, config)? {
        return Ok(config);
    }
    let problem = if gpu.has_f16() { "computes wrong answers in f16" } else { "offers no f16 arithmetic" };
    Err(Error::Gpu(format!("{} {problem}: leave out `half`", gpu.adapter().name)))
}

/// The operands are small integers, so every partial sum is exact even in f16, and the answer must be too.
fn multiplies_exactly(gpu: &Gpu, config: KernelConfig) -> Result<bool> {
    let [rows, k_size, columns] = SHAPE;
    let integers =
        |count: usize, step: usize| Vec::from_iter((0..count).map(|at| (at * at / 7 * step % 11) as f32 - 5.0));
    let (a, b) = (integers(rows * k_size, 3), integers(k_size * columns, 5));

    let mut memory = Memory::new(gpu.binding_limit);
    let weights = memory.allocate(Pool::Parameters, k_size, columns / 4);
    let [source, output] = [k_size, columns].map(|floats| memory.allocate(Pool::Results, rows, floats / 4));
    let mut tape = Tape::new(&mut memory, config, false);
    tape.push(Matmul::new(source, weights, Output::store(output)).launch(&config, "known answer"));
    let recording = tape.finish();
    if !recording.kernels().all(|kernel| gpu.compiles(kernel)) {
        return Ok(false);
    }
    let engine = Engine::new(gpu, memory, &[], 1, 1, 0)?;
    engine.write(source, 0, &a);
    engine.write(weights, 0, &b);
    engine.replay(&[engine.load(vec![recording])?.iter().collect()], &mut |_| {})?;

    let known = |at: usize| (0..k_size).map(|k| a[at / columns * k_size + k] * b[k * columns + at % columns]).sum();
    Ok(engine.read(&[output], 0)?.into_iter().flatten().eq((0..rows * columns).map::<f32, _>(known)))
}
