//! Gathers posts from many threads, keeping a few words of each in memory and the rest on disk.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_128;

use crate::Result;
use crate::table::Spill;

/// 128 bits that sort as a number, without the padding that a `u128`'s alignment would add to each entry.
pub(super) type Key = [u64; 2];

pub(super) const NO_ID: Key = [0; 2];

/// One post about one stock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// `day * stocks + stock`.
    pub cell: u32,
    pub microsecond: i64,
    pub id: Key,
    /// A hash of the embedding, or without one of the text.
    pub content: Key,
    /// Where the embedding lies in the spill. The text follows it.
    pub start: u64,
    pub text_bytes: u32,
}

/// One thread's posts, on their way to the [`Collector`].
#[derive(Default)]
pub(super) struct Packet {
    entries: Vec<Entry>,
    bytes: Vec<u8>,
}

impl Packet {
    /// Adds a post to each cell, with the time that it has there.
    pub fn push(&mut self, cells: impl Iterator<Item = (usize, Timestamp)>, id: &str, text: &str, vector: &[f32]) {
        let (text, vector) = (text.as_bytes(), bytemuck::cast_slice::<f32, u8>(vector));
        let entry = Entry {
            cell: 0,
            microsecond: 0,
            id: halves(id_key(id)),
            content: halves(xxh3_128(if vector.is_empty() { text } else { vector })),
            start: self.bytes.len() as u64,
            text_bytes: text.len() as u32,
        };
        self.bytes.extend_from_slice(vector);
        self.bytes.extend_from_slice(text);
        self.entries.extend(cells.map(|(cell, time)| Entry {
            cell: cell as u32,
            microsecond: time.as_microsecond(),
            ..entry
        }));
    }
}

#[derive(Default)]
pub(super) struct Collector {
    entries: Mutex<Vec<Entry>>,
    spill: Spill,
}

impl Collector {
    pub fn add(&self, packet: Packet) -> Result<()> {
        if !packet.entries.is_empty() {
            let offset = self.spill.append(&packet.bytes)?;
            let placed = packet.entries.into_iter().map(|entry| Entry { start: offset + entry.start, ..entry });
            self.entries.lock().unwrap_or_else(PoisonError::into_inner).extend(placed);
        }
        Ok(())
    }

    /// The entries come in no set order.
    pub fn finish(self) -> (Vec<Entry>, Spill) {
        (self.entries.into_inner().unwrap_or_else(PoisonError::into_inner), self.spill)
    }
}

fn halves(bits: u128) -> Key {
    [(bits >> 64) as u64, bits as u64]
}

/// Numbers sort by value, before other ids, which sort by length and then text. A hash stands in for the end of an
/// id that is too long to fit.
fn id_key(id: &str) -> u128 {
    const KEPT: usize = 9;
    if id.is_empty() {
        return 0;
    }
    if let Ok(number) = id.parse::<u64>() {
        return u128::from(number) + 1;
    }
    let mut key = if id.len() < 16 { [0; 16] } else { xxh3_128(id.as_bytes()).to_be_bytes() };
    let kept = if id.len() < 16 { id.len() } else { KEPT };
    key[0] = id.len().min(255) as u8;
    key[1..=kept].copy_from_slice(&id.as_bytes()[..kept]);
    u128::from_be_bytes(key)
}
