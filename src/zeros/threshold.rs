//! The keys of counts, and the thresholds that leave a given number of keys below them.

use std::ops::Range;

use rand::{Rng, RngExt};
use rayon::prelude::*;

use crate::counts::{Columns, Rows};
use crate::random::Streams;
use crate::{Control, Result, memory};

/// A random key for each entry, or one that orders by count and at random among equal counts.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    salt: u64,
    by_count: bool,
}

impl Keys {
    pub(super) fn new(streams: Streams, by_count: bool) -> Self {
        Self { salt: streams.stream(0).next_u64(), by_count }
    }

    /// Always below `u64::MAX`.
    #[inline(always)]
    pub(super) fn of(self, cell: usize, gene: u32, count: u32) -> u64 {
        // SplitMix64's mixer; its last step touches only low bits, which hardly affect the order.
        let mut bits =
            ((cell as u64) << 32 | u64::from(gene)).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(self.salt);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        if self.by_count { u64::from(count - 1) << 33 | bits >> 31 } else { bits >> 1 }
    }
}

/// The key that has `rank` smaller ones, or one above all keys if there are no more than that.
fn key_of_rank(keys: &mut [u64], rank: usize) -> u64 {
    if rank < keys.len() { *keys.select_nth_unstable(rank).1 } else { u64::MAX }
}

/// One threshold for the whole matrix. A sample brackets it, so that only the keys near it are held.
pub(super) fn overall(
    rows: Rows<'_>,
    chunks: &[Range<usize>],
    keys: Keys,
    rank: usize,
    control: &Control,
) -> Result<u64> {
    const SAMPLED: usize = 1 << 16;
    let step = rows.n_nonzero().div_ceil(SAMPLED).max(1);
    let mut sample = Vec::new();
    let mut skip = 0;
    for (cell, (genes, counts)) in rows.iter().enumerate() {
        while skip < genes.len() {
            sample.push(keys.of(cell, genes[skip], counts[skip]));
            skip += step;
        }
        skip -= genes.len();
    }
    let mut margin = 3 * sample.len().isqrt() + 1;
    loop {
        let low = (rank / step).checked_sub(margin).map_or(0, |rank| key_of_rank(&mut sample, rank));
        let high = key_of_rank(&mut sample, rank / step + margin);
        let scan = |cells: &Range<usize>| {
            let (mut below, mut near) = (0, Vec::new());
            for cell in cells.clone() {
                let (genes, counts) = rows.row(cell);
                for key in genes.iter().zip(counts).map(|(&gene, &count)| keys.of(cell, gene, count)) {
                    below += usize::from(key < low);
                    if key.wrapping_sub(low) < high - low {
                        near.push(key);
                    }
                }
            }
            control.check().map(|()| (below, near))
        };
        let (below, near): (Vec<usize>, Vec<_>) = chunks.par_iter().map(scan).collect::<Result<_>>()?;
        let mut near = near.concat();
        match rank.checked_sub(below.iter().sum()) {
            Some(rank) if rank <= near.len() => return Ok(key_of_rank(&mut near, rank).min(high)),
            _ => margin *= 8,
        }
    }
}

/// A threshold for each gene. With `by_mean`, genes with higher counts lose a smaller share.
pub(super) fn by_gene(
    rows: Rows<'_>,
    keys: Keys,
    n_removed: usize,
    by_mean: bool,
    streams: Streams,
    control: &Control,
) -> Result<Vec<u64>> {
    memory::ensure_room(8.0 * rows.n_nonzero() as f64, "the counts by gene", "mask fewer cells at a time")?;
    // Parts that fit the cache are quicker to transpose than the whole.
    let transpose = |cells: Range<usize>| Ok((cells.start, Columns::new(rows.slice(cells), control)?));
    let parts: Vec<_> =
        rows.chunks((32 * rows.n_genes()).max(1 << 20)).into_par_iter().map(transpose).collect::<Result<_>>()?;
    let columns = |gene: usize| parts.iter().map(move |(first, columns)| (*first, columns.column(gene)));

    let describe = |gene| {
        let n = columns(gene).map(|(_, column)| column.len()).sum::<usize>() as f64;
        let sum =
            || columns(gene).flat_map(|(_, column)| column).map(|&[_, count]| u64::from(count)).sum::<u64>() as f64;
        (n, if by_mean { (sum() / n.max(1.0) + 1.01).ln().powi(2) } else { 1.0 })
    };
    let genes: Vec<(f64, f64)> = (0..rows.n_genes()).into_par_iter().map(describe).collect();
    let ranks = quotas(&genes, n_removed, streams);

    let threshold = |buffer: &mut Vec<u64>, (gene, rank): (usize, usize)| {
        buffer.clear();
        for (first, column) in columns(gene) {
            buffer.extend(column.iter().map(|&[cell, count]| keys.of(first + cell as usize, gene as u32, count)));
        }
        control.check().map(|()| key_of_rank(buffer, rank))
    };
    ranks.into_par_iter().enumerate().map_init(Vec::new, threshold).collect()
}

/// Splits `total` between genes, each given as its non-zeros n and steepness c, as n · exp(-λc) rounded at random.
fn quotas(genes: &[(f64, f64)], total: usize, streams: Streams) -> Vec<usize> {
    let mut stream = streams.stream(1);
    let roundings: Vec<f64> = genes.iter().map(|_| stream.random()).collect();
    let at = |log_lambda: f64| {
        let lambda = log_lambda.exp();
        let quota = move |(&(n, steepness), rounding): (&(f64, f64), &f64)| {
            if n > 0.0 { (n * (-lambda * steepness).exp() + rounding) as usize } else { 0 }
        };
        genes.iter().zip(&roundings).map(quota)
    };
    let (mut low, mut high) = (-45.0, 8.0);
    for _ in 0..60 {
        let middle = 0.5 * (low + high);
        match at(middle).sum::<usize>().cmp(&total) {
            std::cmp::Ordering::Greater => low = middle,
            std::cmp::Ordering::Less => high = middle,
            std::cmp::Ordering::Equal => return at(middle).collect(),
        }
    }
    at(low).collect()
}
