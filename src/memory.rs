//! Large allocations: refused when they cannot fit, and cheap to fill when they can.

use bytemuck::Zeroable;
use sysinfo::System;

use crate::{Error, Result};

/// Asking the system costs more than a small job does.
const ALWAYS_FITS: f64 = 2e8;

/// Fails unless `bytes` are free. Systems grant more than they have and then kill the process.
pub(crate) fn ensure_room(bytes: f64, what: &str, remedy: &str) -> Result<()> {
    if bytes < ALWAYS_FITS {
        return Ok(());
    }
    let mut system = System::new();
    system.refresh_memory();
    let in_container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    let free = system.available_memory().min(in_container) as f64;
    if bytes <= free {
        return Ok(());
    }
    Err(Error::TooLarge(format!(
        "{what} would take about {:.1} GB of memory, and {:.1} GB are free; {remedy}",
        bytes / 1e9,
        free / 1e9
    )))
}

/// Zeros whose pages are not touched until they are written.
pub(crate) fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| {
        Error::TooLarge(format!("could not allocate {:.1} GB", len as f64 * size_of::<T>() as f64 / 1e9))
    })?;
    prefer_huge_pages(&mut values);
    Ok(values)
}

/// Faulting in 4 KB pages takes about as long as drawing the counts that fill them.
#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    if let Some(len) = size_of_val(values).checked_sub(skipped).filter(|&len| len >= HUGE_PAGE) {
        // SAFETY: the range lies inside `values`, and the advice leaves its contents as they are.
        unsafe { libc::madvise(start.add(skipped).cast(), len - len % HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}
