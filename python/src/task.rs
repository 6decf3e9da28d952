//! Work on a thread of its own, and the messages by which Python follows it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mansf::commands::{EpochReport, Frontend};
use mansf::gpu::GpuOptions;
use mansf::{Error, Gpu, Interrupt, Result};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde::Serialize;

/// Progress is passed on no more often than this, so that drawing it takes no core from the work.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Adapters stay open between calls, with their compiled kernels.
static ADAPTERS: Mutex<Vec<(GpuOptions, Gpu)>> = Mutex::new(Vec::new());

/// A message's kind, and a function that turns its content into a Python object once the GIL is held.
type Message = (&'static str, Box<dyn FnOnce(Python) -> PyResult<Py<PyAny>> + Send>);

/// A call that is under way.
#[pyclass(frozen, generic, module = "mansf._core")]
pub struct Task {
    messages: Mutex<Receiver<Message>>,
    go_on: Sender<()>,
    interrupt: Interrupt,
    thread: JoinHandle<()>,
}

/// The working thread's side of a [`Task`].
pub struct Worker {
    messages: Sender<Message>,
    go_on: Receiver<()>,
    interrupt: Interrupt,
    last_progress: Cell<Option<Instant>>,
}

/// Starts the work. Its last message is `done`, `error` or `panic`.
pub fn start<T>(work: impl FnOnce(&Worker) -> Result<T> + Send + 'static) -> PyResult<Task>
where
    T: for<'py> IntoPyObject<'py> + Send + 'static,
{
    // A panic becomes an exception, and so need not be printed. The hook is this module's own.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| panic::set_hook(Box::new(|_| {})));
    let ((sender, messages), (go_on, receiver), interrupt) = (channel(), channel(), Interrupt::default());
    let worker =
        Worker { messages: sender, go_on: receiver, interrupt: interrupt.clone(), last_progress: Cell::new(None) };
    let thread =
        thread::Builder::new().name("mansf".into()).stack_size(STACK_BYTES).spawn(
            move || match panic::catch_unwind(AssertUnwindSafe(|| work(&worker))) {
                Ok(Ok(result)) => worker.send("done", result),
                Ok(Err(error)) => worker.send("error", describe(&error)),
                Err(cause) => {
                    let text =
                        cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
                    worker.send("panic", text.unwrap_or_default().to_owned());
                }
            },
        )?;
    Ok(Task { messages: Mutex::new(messages), go_on, interrupt, thread })
}

/// Takes an error apart into its kind, its message, the setting at fault, the file or table, and the line.
fn describe(error: &Error) -> (&'static str, String, Option<String>, Option<PathBuf>, Option<u64>) {
    let setting = error.setting().map(String::from);
    let kind = match error {
        Error::File { path, line, cause } => return ("data", cause.clone(), setting, Some(path.clone()), *line),
        Error::Busy(_) => "busy",
        Error::Setting(_) => "setting",
        Error::Gpu(_) => "adapter",
        Error::Network(_) => "network",
        _ => "other",
    };
    (kind, error.to_string(), setting, None, None)
}

pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Setting(error.to_string()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pymethods]
impl Task {
    /// The next message, unless none comes within so many seconds.
    fn poll(&self, py: Python, seconds: f64) -> PyResult<Option<(&'static str, Py<PyAny>)>> {
        match py.detach(|| lock(&self.messages).recv_timeout(Duration::from_secs_f64(seconds))) {
            Ok((kind, content)) => Ok(Some((kind, content(py)?))),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Ok(Some(("panic", "the task has ended".into_py_any(py)?))),
        }
    }

    /// Answers an `epoch` message, which the work waits for.
    fn go_on(&self, stop_early: bool) {
        if stop_early {
            self.interrupt.stop_early();
        }
        _ = self.go_on.send(());
    }

    /// Makes the work end soon.
    fn cancel(&self) {
        self.interrupt.cancel();
        self.go_on(false);
    }

    /// Whether its thread has ended.
    fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }
}

impl Worker {
    fn send(&self, kind: &'static str, content: impl for<'py> IntoPyObject<'py> + Send + 'static) {
        _ = self.messages.send((kind, Box::new(|py| content.into_py_any(py))));
    }
}

impl Frontend for Worker {
    fn note(&self, text: &str) {
        self.send("note", text.to_owned());
    }

    fn warn(&self, text: &str) {
        self.send("warning", text.to_owned());
    }

    fn progress(&self, task: &str, done: usize, steps: usize) {
        if done == steps || self.last_progress.get().is_none_or(|last| last.elapsed() >= PROGRESS_INTERVAL) {
            self.last_progress.set(Some(Instant::now()));
            self.send("progress", (task.to_owned(), done, steps));
        }
    }

    fn epoch(&self, epoch: &EpochReport) {
        self.send("epoch", (epoch.to_string(), json(epoch).unwrap_or_default()));
        _ = self.go_on.recv();
    }

    fn open(&self, options: &GpuOptions) -> Result<Gpu> {
        let mut adapters = lock(&ADAPTERS);
        adapters.retain(|(_, gpu)| !gpu.has_failed());
        if let Some((_, gpu)) = adapters.iter().find(|(opened_with, _)| opened_with == options) {
            return Ok(gpu.clone());
        }
        Gpu::with_options(options).inspect(|gpu| adapters.push((options.clone(), gpu.clone())))
    }

    fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }
}

/// This machine's adapters, as JSON.
#[pyfunction]
pub fn adapters() -> PyResult<Task> {
    start(|_| json(&Gpu::adapters()?))
}
