//! Opens the adapter in the background while a command reads its files. A GPU's driver is slow to start.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

use crate::gpu::GpuOptions;
use crate::{Gpu, Result};

type Pending = Option<(GpuOptions, JoinHandle<Result<Gpu>>)>;

fn lock_pending() -> MutexGuard<'static, Pending> {
    static PENDING: Mutex<Pending> = Mutex::new(None);
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start_opening(options: GpuOptions) {
    let requested = options.clone();
    *lock_pending() = Builder::new().spawn(move || Gpu::with_options(&options)).ok().map(|thread| (requested, thread));
}

/// Waits for the adapter that is being opened, if there is one. A process must not exit while a driver starts.
pub fn finish_opening() -> Option<(GpuOptions, Result<Gpu>)> {
    let (options, thread) = lock_pending().take()?;
    Some((options, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
}
