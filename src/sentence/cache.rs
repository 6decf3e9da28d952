//! One model's vectors on disk, by the hash of their text.
//!
//! Two files grow in step: `vectors` holds the floats, and `index` a key and a checksum for each vector. So a search
//! reads only the index and the vectors that it finds. A record counts only if its checksum holds, whatever a crash
//! has left. Writers take turns under a lock; whole records never move, so readers need none. Where the file system
//! has no locks, one writer can overwrite another, so the checksum is held against each vector that is read too.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::table::whole::has_no_locks;
use crate::{Error, Result};

/// A key's two halves, and the checksum.
type Entry = [u64; 3];

const ENTRY_BYTES: u64 = size_of::<Entry>() as u64;
const ABSENT: u64 = u64::MAX;

/// The vectors of a set of texts. They stay on disk, and are read one at a time.
pub struct Vectors {
    folder: PathBuf,
    width: usize,
    /// The texts' hashes, in order.
    keys: Vec<u128>,
    /// Each key's record, or [`ABSENT`].
    records: Vec<u64>,
    checksums: Vec<u64>,
    index: File,
    vectors: Mutex<File>,
}

impl Vectors {
    /// Looks these keys up, and makes the cache if there is none.
    pub(super) fn open(folder: PathBuf, width: usize, keys: impl Iterator<Item = u128>) -> Result<Self> {
        let mut keys: Vec<_> = keys.collect();
        keys.sort_unstable();
        keys.dedup();
        keys.shrink_to_fit();
        let open = || {
            fs::create_dir_all(&folder)?;
            let (index, vectors) = (open_file(&folder, "index")?, Mutex::new(open_file(&folder, "vectors")?));
            let (records, checksums) = (vec![ABSENT; keys.len()], vec![0; keys.len()]);
            let mut cache = Self { folder: folder.clone(), width, records, checksums, keys, index, vectors };
            cache.search().map(|()| cache)
        };
        open().map_err(|error| unusable(&folder, error))
    }

    /// Writes the vector of the text with this [`content`](crate::market::Posts::content) hash.
    pub fn read(&self, key: u128, vector: &mut [f32]) -> Result<()> {
        Error::within("the width of a sentence vector", vector.len(), self.width..=self.width)?;
        let slot = self.keys.binary_search(&key).ok().filter(|&slot| self.records[slot] != ABSENT);
        let slot = slot.ok_or_else(|| Error::Setting("a post was read that has not been encoded".into()))?;
        self.read_record(self.records[slot], vector).map_err(|error| unusable(&self.folder, error))?;
        if entry(key, vector)[2] != self.checksums[slot] {
            let cause = "another process has written over a vector here, since this file system has no locks. Try again, or \
                give each process its own MANSF_CACHE";
            return Err(Error::file(&self.folder, cause));
        }
        Ok(())
    }

    pub(super) fn distinct(&self) -> usize {
        self.keys.len()
    }

    /// For each key without a vector, the first of the `rows` that has that key.
    pub(super) fn missing(&self, rows: impl Iterator<Item = usize>, key: impl Fn(usize) -> u128) -> Vec<usize> {
        let mut wanted: Vec<_> = self.records.iter().map(|&record| record == ABSENT).collect();
        rows.filter(|&row| self.keys.binary_search(&key(row)).is_ok_and(|slot| std::mem::take(&mut wanted[slot])))
            .collect()
    }

    /// Adds a vector for each key.
    pub(super) fn append(&mut self, keys: &[u128], floats: &[f32]) -> Result<()> {
        let entries: Vec<_> =
            keys.iter().zip(floats.chunks(self.width)).map(|(&key, vector)| entry(key, vector)).collect();
        let first = self.write(&entries, floats).map_err(|error| unusable(&self.folder, error))?;
        for ((key, [.., checksum]), record) in keys.iter().zip(entries).zip(first..) {
            if let Ok(slot) = self.keys.binary_search(key) {
                (self.records[slot], self.checksums[slot]) = (record, checksum);
            }
        }
        Ok(())
    }

    /// Writes after the last whole record, and so over a torn one. Returns the first new record's number.
    fn write(&self, entries: &[Entry], floats: &[f32]) -> io::Result<u64> {
        // A file of its own, because on Windows a lock also shuts readers out.
        let turn = open_file(&self.folder, "lock")?;
        turn.lock().or_else(|error| if has_no_locks(&error) { Ok(()) } else { Err(error) })?;
        let first = self.whole_records()?;
        let vectors = self.vectors.lock().unwrap_or_else(PoisonError::into_inner);
        let parts: [(&File, u64, &[u8]); 2] = [
            (&vectors, self.vector_bytes(), bytemuck::cast_slice(floats)),
            (&self.index, ENTRY_BYTES, bytemuck::cast_slice(entries)),
        ];
        for (mut file, record_bytes, bytes) in parts {
            file.seek(SeekFrom::Start(first * record_bytes))?;
            file.write_all(bytes)?;
        }
        Ok(first)
    }

    fn search(&mut self) -> io::Result<()> {
        let mut index = BufReader::with_capacity(1 << 20, &self.index);
        let (mut found, mut vector) = (Entry::default(), vec![0.0; self.width]);
        for record in 0..self.whole_records()? {
            index.read_exact(bytemuck::bytes_of_mut(&mut found))?;
            let key = u128::from(found[0]) << 64 | u128::from(found[1]);
            // The first sound record wins, so a text's vector stays the same once it has been read back.
            if let Some(slot) = self.keys.binary_search(&key).ok().filter(|&slot| self.records[slot] == ABSENT) {
                self.read_record(record, &mut vector)?;
                if entry(key, &vector) == found {
                    (self.records[slot], self.checksums[slot]) = (record, found[2]);
                }
            }
        }
        Ok(())
    }

    fn read_record(&self, record: u64, vector: &mut [f32]) -> io::Result<()> {
        let mut file = self.vectors.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(record * self.vector_bytes()))?;
        file.read_exact(bytemuck::cast_slice_mut(vector))
    }

    fn whole_records(&self) -> io::Result<u64> {
        let vectors = self.vectors.lock().unwrap_or_else(PoisonError::into_inner).metadata()?.len();
        Ok((vectors / self.vector_bytes()).min(self.index.metadata()?.len() / ENTRY_BYTES))
    }

    fn vector_bytes(&self) -> u64 {
        (self.width * size_of::<f32>()) as u64
    }
}

fn entry(key: u128, vector: &[f32]) -> Entry {
    let [high, low] = [(key >> 64) as u64, key as u64];
    [high, low, xxh3_64_with_seed(bytemuck::cast_slice(vector), high ^ low)]
}

fn open_file(folder: &Path, name: &str) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(folder.join(name))
}

fn unusable(folder: &Path, error: io::Error) -> Error {
    Error::file(folder, format!("cannot keep vectors here: {error}; set MANSF_CACHE to a folder with room"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(folder: &Path, keys: u128) -> Vectors {
        Vectors::open(folder.to_owned(), 2, 0..keys).unwrap()
    }

    fn add(cache: &mut Vectors, key: usize) {
        cache.append(&[key as u128], &[key as f32, 1.0]).unwrap();
    }

    fn missing(cache: &Vectors) -> Vec<usize> {
        cache.missing(0..cache.distinct(), |row| row as u128)
    }

    fn assert_whole(cache: &Vectors) {
        for key in 0..cache.distinct() {
            let mut vector = [0.0; 2];
            cache.read(key as u128, &mut vector).unwrap();
            assert_eq!(vector, [key as f32, 1.0]);
        }
    }

    #[test]
    fn a_torn_or_damaged_record_is_encoded_again_and_the_rest_are_kept() {
        let damages: [fn(&mut Vec<u8>); 2] = [|bytes| _ = bytes.pop(), |bytes| *bytes.last_mut().unwrap() ^= 1];
        for (file, damage) in ["index", "vectors"].into_iter().flat_map(|file| damages.map(|damage| (file, damage))) {
            let folder = tempfile::tempdir().unwrap();
            (0..3).for_each(|key| add(&mut open(folder.path(), 4), key));
            let mut bytes = fs::read(folder.path().join(file)).unwrap();
            damage(&mut bytes);
            fs::write(folder.path().join(file), bytes).unwrap();

            let mut cache = open(folder.path(), 4);
            assert_eq!(missing(&cache), [2, 3], "{file}");
            assert!(cache.read(2, &mut [0.0; 2]).is_err());
            [3, 2].into_iter().for_each(|key| add(&mut cache, key));
            assert_whole(&cache);
            assert_whole(&open(folder.path(), 4));
        }
    }

    #[test]
    fn writers_with_their_own_handles_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for first in 0..4 {
                let mut cache = open(folder.path(), 2000);
                scope.spawn(move || (first..2000).step_by(4).for_each(|key| add(&mut cache, key)));
            }
        });
        assert_whole(&open(folder.path(), 2000));
    }
}
