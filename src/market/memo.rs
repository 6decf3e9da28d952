//! A cache of what later stages have computed from a market, kept for the next call.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Entry = (bool, Arc<dyn Any + Send + Sync>);

/// It holds one large and one small value of each type, so that predicting a day does not push out what training needs.
#[derive(Default)]
pub(crate) struct Memo(Mutex<Vec<Entry>>);

impl Memo {
    pub fn find<T: Any + Send + Sync>(&self, suits: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        self.entries().iter().filter_map(|(_, value)| value.clone().downcast().ok()).find(|value: &Arc<T>| suits(value))
    }

    pub fn keep<T: Any + Send + Sync>(&self, value: Arc<T>, is_large: bool) {
        let mut entries = self.entries();
        entries.retain(|(other_is_large, other)| !(other.is::<T>() && *other_is_large == is_large));
        entries.push((is_large, value));
    }

    pub fn clear(&self) {
        self.entries().clear();
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Memo of {} values", self.entries().len())
    }
}
