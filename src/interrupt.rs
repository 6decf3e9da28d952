//! Stopping a long call from another thread, or from its own callback.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// A handle on the calls that were given it, through [`Gpu::interruptible`](crate::Gpu::interruptible) or
/// [`Market::from_tables_interruptible`](crate::market::Market::from_tables_interruptible). Clones are the same handle.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<Flags>);

#[derive(Debug, Default)]
struct Flags {
    cancelled: AtomicBool,
    stop_early: AtomicBool,
}

impl Interrupt {
    /// Makes those calls end with [`Error::Cancelled`], at their next chunk of rows or submission to the adapter. A run
    /// folder keeps its last checkpoint.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    /// Makes the seeds in training stop after this epoch, as if their patience had run out. Each keeps its best epoch, and
    /// any later fold is still trained.
    pub fn stop_early(&self) {
        self.0.stop_early.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Whether [`Self::stop_early`] has been called since this last was.
    pub(crate) fn take_stop(&self) -> bool {
        self.0.stop_early.swap(false, Ordering::Relaxed)
    }
}
