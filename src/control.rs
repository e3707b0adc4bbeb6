//! Threads, progress and cancellation of one call.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// How far a call has come in its current stage.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    pub stage: &'static str,
    pub done: u64,
    pub total: u64,
}

/// Sets the threads of a call, and lets another thread watch or stop it. Results never depend on it.
///
/// The default uses every core.
#[derive(Debug, Default)]
pub struct Control {
    n_threads: Option<usize>,
    cancelled: AtomicBool,
    progress: Mutex<Progress>,
}

impl Control {
    pub fn with_threads(n_threads: usize) -> Self {
        Self { n_threads: Some(n_threads), ..Self::default() }
    }

    /// Makes the call return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn progress(&self) -> Progress {
        *self.lock()
    }

    /// Runs `work` on a pool of its own, because rayon's global pool hangs in a forked child.
    pub(crate) fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new()
            // Threads far beyond the cores only cost memory.
            .num_threads(self.n_threads.unwrap_or(cores).clamp(1, 4 * cores))
            .thread_name(|index| format!("scmimic-{index}"))
            .build()
            .map_err(std::io::Error::other)?;
        pool.install(work)
    }

    pub(crate) fn begin(&self, stage: &'static str, total: u64) {
        *self.lock() = Progress { stage, done: 0, total };
    }

    /// Records finished work, and fails if the call was cancelled.
    pub(crate) fn advance(&self, amount: u64) -> Result<()> {
        let mut progress = self.lock();
        // Work that runs until it converges may take more than was expected.
        progress.done = progress.total.min(progress.done + amount);
        self.check()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
