//! Containers for values that a market computes on first use.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, OnceLock, PoisonError};

/// One lazily computed value for each day.
#[derive(Debug)]
pub(super) struct DayCache<T>(Box<[OnceLock<T>]>);

impl<T> DayCache<T> {
    pub fn new(day_count: usize) -> Self {
        Self((0..day_count).map(|_| OnceLock::new()).collect())
    }

    /// Returns `None` if `day` is out of range.
    ///
    /// `compute` must not call rayon: its thread could steal a task that waits for the same day, and deadlock.
    #[inline]
    pub fn get_or_compute(&self, day: usize, compute: impl FnOnce() -> T) -> Option<&T> {
        Some(self.0.get(day)?.get_or_init(compute))
    }
}

/// Small values by key.
#[derive(Debug)]
pub(super) struct KeyedCache<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for KeyedCache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> KeyedCache<K, V> {
    /// No lock is held during `compute`, so it may call rayon. Concurrent callers may each compute the value.
    pub fn get_or_compute(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let lock_entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = lock_entries().get(&key).cloned();
        cached.unwrap_or_else(|| {
            let value = compute();
            lock_entries().entry(key).or_insert(value).clone()
        })
    }
}
