//! The tiles that tuning may choose, and the file in which an adapter's winners are kept.

use std::fmt;
use std::fs;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64;

use super::{Gpu, KernelConfig, Tile, Tiles};
use crate::cache_folder::cache_folder;
use crate::{Error, Result};

/// A value for one of the [`Tiles`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Candidate {
    Small(Tile),
    Medium(Tile),
    Large(Tile),
    Gradient(Tile),
    Bilinear(Tile),
    Sequences(usize),
    RegisterBlocks(usize),
}

impl Candidate {
    pub fn apply(self, tiles: Tiles) -> Tiles {
        match self {
            Self::Small(small) => Tiles { small, ..tiles },
            Self::Medium(medium) => Tiles { medium, ..tiles },
            Self::Large(large) => Tiles { large, ..tiles },
            Self::Gradient(gradient) => Tiles { gradient, ..tiles },
            Self::Bilinear(bilinear) => Tiles { bilinear, ..tiles },
            Self::Sequences(sequences) => Tiles { sequences, ..tiles },
            Self::RegisterBlocks(register_blocks) => Tiles { register_blocks, ..tiles },
        }
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (products, tile) = match self {
            Self::Small(tile) => ("small products", tile),
            Self::Medium(tile) => ("medium products", tile),
            Self::Large(tile) => ("large products", tile),
            Self::Gradient(tile) => ("weight gradients", tile),
            Self::Bilinear(tile) => ("the bilinear tensor", tile),
            Self::Sequences(count) => return write!(f, "recurrences, {count} sequences together"),
            Self::RegisterBlocks(count) => return write!(f, "recurrences, {} weights in registers", 16 * count),
        };
        let (rows, columns, k_size) = (tile.rows(), 4 * tile.columns(), 4 * tile.tile_k);
        write!(
            f,
            "{products}, {rows} x {columns} x {k_size} on {} invocations",
            tile.invocations[0] * tile.invocations[1]
        )
    }
}

impl KernelConfig {
    /// The alternatives to the default tiles, those most likely to matter first. All keep within wgpu's default limits.
    pub fn candidates(&self) -> Vec<Candidate> {
        use Candidate::{Bilinear, Gradient, Large, Medium, RegisterBlocks, Sequences, Small};
        let tile = Tile::new;
        if self.is_cpu {
            let wide = self.tiles.bilinear;
            let narrow = Tile { blocks: [1, (wide.columns() / 2).max(self.lanes)], ..wide };
            let other = if self.tiles.large == wide { narrow } else { wide };
            return vec![Large(other), Gradient(other), Sequences(2)];
        }
        vec![
            Gradient(tile([16, 16], [1, 1], 4)),
            Large(tile([16, 16], [2, 1], 4)),
            Sequences(2),
            Bilinear(tile([8, 16], [1, 1], 4)),
            Small(tile([8, 8], [1, 1], 8)),
            Medium(tile([8, 16], [2, 1], 4)),
            RegisterBlocks(4),
            Gradient(tile([8, 8], [2, 2], 4)),
            Large(tile([16, 16], [2, 2], 4)),
            Bilinear(tile([16, 16], [1, 1], 4)),
            Small(tile([8, 16], [1, 1], 4)),
            Medium(tile([16, 16], [1, 1], 8)),
            Gradient(tile([8, 8], [1, 1], 8)),
            Large(tile([8, 8], [2, 2], 4)),
            RegisterBlocks(2),
        ]
    }
}

impl Gpu {
    /// The winners hold for one adapter, driver, kernel target and version of mansf.
    fn tiles_path(&self) -> Result<PathBuf> {
        let KernelConfig { is_cpu, lanes, .. } = self.config;
        let key = format!("{} {is_cpu} {lanes} {} {}", self.adapter(), self.images, env!("CARGO_PKG_VERSION"));
        Ok(cache_folder()?.join("tiles").join(format!("{:016x}.json", xxh3_64(key.as_bytes()))))
    }

    /// The default tiles with the remembered winners. The file names them, so that it can choose only among the
    /// candidates: the kernels trust their tiles.
    pub(super) fn remembered_tiles(&self) -> Option<Tiles> {
        let names: Vec<String> = serde_json::from_slice(&fs::read(self.tiles_path().ok()?).ok()?).ok()?;
        let winners = self.config.candidates().into_iter().filter(|candidate| names.contains(&candidate.to_string()));
        Some(winners.fold(self.config.tiles, |tiles, winner| winner.apply(tiles)))
    }

    /// Keeps the winners for later runs on this adapter, and returns where.
    pub(crate) fn remember(&self, winners: &[Candidate]) -> Result<PathBuf> {
        let (path, names) = (self.tiles_path()?, winners.iter().map(ToString::to_string).collect::<Vec<_>>());
        let written = path.parent().map_or(Ok(()), fs::create_dir_all);
        let written = written.and_then(|()| fs::write(&path, serde_json::Value::from(names).to_string()));
        written.map_err(|error| Error::file(&path, error)).map(|()| path)
    }
}
