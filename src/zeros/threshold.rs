//! The thresholds that leave a given number of keys below them.

use std::ops::Range;

use rand::RngExt;
use rayon::prelude::*;

use super::keys::Keys;
use crate::counts::{Columns, Rows};
use crate::random::Streams;
use crate::{Control, Result, memory};

/// The key that has `rank` smaller ones, or one above all keys if there are no more than that.
fn key_of_rank(keys: &mut [u64], rank: usize) -> u64 {
    if rank < keys.len() { *keys.select_nth_unstable(rank).1 } else { u64::MAX }
}

/// One threshold for the whole matrix. A sample brackets it, so that only the keys near it are held.
pub(super) fn overall(
    rows: Rows<'_>,
    chunks: &[Range<usize>],
    keys: Keys<'_>,
    rank: usize,
    control: &Control,
) -> Result<u64> {
    const SAMPLED: usize = 1 << 16;
    let step = rows.n_nonzero().div_ceil(SAMPLED).max(1);
    let (mut sample, mut one) = (Vec::new(), Vec::new());
    let mut skip = 0;
    for (cell, (genes, counts)) in rows.iter().enumerate() {
        while skip < genes.len() {
            keys.of_row(cell, (&genes[skip..=skip], &counts[skip..=skip]), &mut one);
            sample.extend(&one);
            skip += step;
        }
        skip -= genes.len();
    }
    let mut margin = 3 * sample.len().isqrt() + 1;
    loop {
        let low = (rank / step).checked_sub(margin).map_or(0, |rank| key_of_rank(&mut sample, rank));
        let high = key_of_rank(&mut sample, rank / step + margin);
        let scan = |cells: &Range<usize>| {
            let (mut below, mut near, mut of_row) = (0, Vec::<u64>::new(), Vec::new());
            for cell in cells.clone() {
                keys.of_row(cell, rows.row(cell), &mut of_row);
                below += of_row.iter().filter(|&&key| key < low).count();
                near.extend(of_row.iter().filter(|key| key.wrapping_sub(low) < high - low));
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

/// A threshold for each gene, among keys by count. Genes that are steeper lose a smaller share.
pub(super) fn by_gene(
    rows: Rows<'_>,
    keys: Keys<'_>,
    n_removed: usize,
    steepness: &[f32],
    streams: Streams,
    control: &Control,
) -> Result<Vec<u64>> {
    memory::ensure_room(8.0 * rows.n_nonzero() as f64, "the counts by gene", "mask fewer cells at a time")?;
    // Parts that fit the cache are quicker to transpose than the whole.
    let transpose = |cells: Range<usize>| Ok((cells.start, Columns::new(rows.slice(cells), control)?));
    let parts: Vec<_> =
        rows.chunks((32 * rows.n_genes()).max(1 << 20)).into_par_iter().map(transpose).collect::<Result<_>>()?;
    let columns = |gene: usize| parts.iter().map(move |(first, columns)| (*first, columns.column(gene)));

    let n_positive = |gene| columns(gene).map(|(_, column)| column.len()).sum::<usize>() as f64;
    let genes: Vec<(f64, f64)> = (0..rows.n_genes()).map(|gene| (n_positive(gene), steepness[gene].into())).collect();
    let ranks = quotas(&genes, n_removed, streams);

    let threshold = |buffer: &mut Vec<u64>, (gene, rank): (usize, usize)| {
        buffer.clear();
        for (first, column) in columns(gene) {
            buffer.extend(column.iter().map(|&[cell, count]| keys.by_count(first + cell as usize, gene as u32, count)));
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
