//! Whether an adapter gives the same bits for the same arithmetic in other batches and tiles.
//!
//! The kernels add the terms of a sum in a fixed order, but WGSL lets a compiler reorder and fuse arithmetic, and Metal
//! compiles with fast math. So this is a property of the driver, which only a test can show.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::model::Fixture;
use crate::gpu::Tiles;
use crate::schedule::{Output, Scheduler, Work};
use crate::{Gpu, Result, Weights};

/// One way of computing the same result twice.
#[derive(Clone, Debug, Serialize)]
pub struct BitCheck {
    /// What differs between the two.
    pub what: String,
    /// Whether they gave the same bits.
    pub is_identical: bool,
}

impl fmt::Display for BitCheck {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (verdict, bits) = if self.is_identical { ("ok", "the same bits") } else { ("note", "other bits") };
        write!(f, "{verdict:5}  {:38} {bits}", self.what)
    }
}

/// Runs the case in `directory` twice, beside other seeds, in batches of one window, and in each size of tile.
pub(super) fn check_bits(gpu: &Gpu, directory: &Path) -> Result<Vec<BitCheck>> {
    let fixture = Fixture::read(directory)?;
    let (data, mut work) = fixture.prepare()?;
    let single_windows = work.predict[0].concat().into_iter().map(|window| vec![window]).collect();
    work.predict.push(single_windows);
    let train = |gpu: &Gpu, work: &Work, seeds: &[u32]| -> Result<(Weights, Vec<Vec<Output>>)> {
        let mut scheduler = Scheduler::new(gpu, &data, &fixture.model(), work, seeds.len())?;
        let last = seeds.len().min(scheduler.capacity()) - 1;
        scheduler.start_fresh(&seeds[seeds.len() - 1 - last..])?;
        scheduler.train(&[0, 1], &mut |_| {})?;
        let predict = |set| Ok(scheduler.predict(set)?.remove(last));
        Ok((scheduler.weights(last)?, (0..work.predict.len()).map(predict).collect::<Result<_>>()?))
    };
    let expected = train(gpu, &work, &[2])?;
    // A batch's size selects one of these tiles, and `adapters --tune` may have replaced them.
    let Tiles { small, medium, large, .. } = gpu.config.tiles;
    let forced =
        [small, medium, large].map(|tile| Tiles { small: tile, medium: tile, large: tile, ..gpu.config.tiles });
    let mut has_same_tile_bits = true;
    for tiles in forced.into_iter().chain([gpu.default_config.tiles]).filter(|&tiles| tiles != gpu.config.tiles) {
        has_same_tile_bits &= train(&gpu.with_tiles(tiles), &work, &[2])? == expected;
    }
    let checks = [
        ("a second run", train(gpu, &work, &[2])? == expected),
        ("beside other seeds", train(gpu, &work, &[0, 1, 2])? == expected),
        ("in other batches", expected.1[0] == expected.1[1]),
        ("in other tiles", has_same_tile_bits),
    ];
    Ok(checks.map(|(what, is_identical)| BitCheck { what: what.into(), is_identical }).into())
}
