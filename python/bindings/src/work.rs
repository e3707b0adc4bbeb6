//! Running engine calls: threads, the GIL, progress, Ctrl-C and errors.

use std::num::NonZeroUsize;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyError, PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use scmimic::{Control, Error};

const POLL: Duration = Duration::from_millis(100);
/// Shorter work shows no progress.
const QUIET: Duration = Duration::from_secs(1);

/// `n_threads` as every parallel call takes it: a positive number, or None for all cores.
pub(crate) struct Threads(Option<NonZeroUsize>);

impl<'py> FromPyObject<'_, 'py> for Threads {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        value.extract().map(Self).map_err(|_: PyErr| {
            PyValueError::new_err(format!(
                "n_threads must be a positive whole number, or None for all cores, not {}",
                *value
            ))
        })
    }
}

impl Threads {
    pub(crate) const ALL: Self = Self(None);
}

/// Runs `work` on another thread without the GIL, while this one answers signals and shows progress.
pub(crate) fn run<T: Send>(
    py: Python<'_>,
    threads: Threads,
    work: impl FnOnce(&Control) -> scmimic::Result<T> + Send,
) -> PyResult<T> {
    let control = &threads.0.map_or_else(Control::default, |n_threads| Control::with_threads(n_threads.get()));
    let mut bar = None;
    let result = py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || sender.send(work(control)).ok());
            let started = Instant::now();
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(result) => return result.map_err(to_python),
                    // The worker panicked, which the scope passes on.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("the work ended early"));
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| attend(py, control, started, &mut bar))
                            .inspect_err(|_| control.cancel())?;
                    }
                }
            }
        })
    });
    if let Some(bar) = bar {
        bar.call_method0(py, "close")?;
    }
    result
}

fn attend(py: Python<'_>, control: &Control, started: Instant, bar: &mut Option<Py<PyAny>>) -> PyResult<()> {
    py.check_signals()?;
    let progress = control.progress();
    if started.elapsed() > QUIET && progress.total > 0 {
        let bar = match bar {
            Some(bar) => bar,
            None => bar.insert(py.import("scmimic._progress")?.call_method0("Bar")?.unbind()),
        };
        bar.call_method1(py, "show", (progress.stage, progress.done, progress.total))?;
    }
    Ok(())
}

pub(crate) fn to_python(error: Error) -> PyErr {
    match error {
        Error::UnknownName(message) => PyKeyError::new_err(message),
        Error::TooLarge(message) => PyMemoryError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Io(cause) => cause.into(),
        Error::Source(cause) => {
            cause.downcast().map_or_else(|other| PyValueError::new_err(other.to_string()), |cause| *cause)
        }
        other => PyValueError::new_err(other.to_string()),
    }
}
