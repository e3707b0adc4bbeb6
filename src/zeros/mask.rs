//! Masking: turning a share of the non-zero counts into zeros.
//!
//! Every count gets a key that depends on the seed and not on the share, and those below a threshold go.
//! So under one seed a higher share contains the lower one.

use std::ops::Range;

use rayon::prelude::*;
use serde::Deserialize;

use super::keys::{Keys, Order};
use super::threshold;
use crate::counts::{Csr, Rows};
use crate::error::ensure;
use crate::random::Streams;
use crate::{Control, Result, memory};

/// Non-zeros in one piece of work.
const CHUNK: usize = 1 << 20;

/// Which counts go. Ties are broken at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    /// Any, with equal chance.
    RandomAll,
    /// The lowest of the whole matrix.
    QuantileAll,
    /// Any, with a chance that falls with the mean m of the gene's non-zeros: exp(-λ ln(m + 1.01)²).
    RandomPerGene,
    /// The lowest of each gene, the same share of each.
    QuantileSame,
    /// The lowest of each gene, in the shares of `RandomPerGene`.
    QuantilePerGene,
}

/// The two add up to the input.
#[derive(Clone, Debug, PartialEq)]
pub struct Masked {
    pub kept: Csr,
    pub removed: Csr,
}

/// Removes `proportion` of the non-zero counts, rounded to a whole number.
pub fn mask(rows: Rows<'_>, scheme: Scheme, proportion: f64, seed: u64, control: &Control) -> Result<Masked> {
    ensure!((0.0..=1.0).contains(&proportion), "proportion must lie from 0 to 1, not {proportion:?}");
    memory::ensure_room(8.0 * rows.n_nonzero() as f64, "the masked counts", "mask fewer cells at a time")?;
    let n_removed = (proportion * rows.n_nonzero() as f64).round() as usize;
    let streams = Streams::new(seed, "mask");
    let chunks = rows.chunks(CHUNK);
    control.install(|| {
        let steepness = match scheme {
            Scheme::RandomPerGene | Scheme::QuantilePerGene => steepness(rows, &chunks),
            _ => vec![1.0; rows.n_genes()],
        };
        let order = match scheme {
            Scheme::RandomAll => Order::Random,
            Scheme::RandomPerGene => Order::Weighted(&steepness),
            _ => Order::ByCount,
        };
        let keys = Keys::new(streams, order);
        if matches!(scheme, Scheme::QuantileSame | Scheme::QuantilePerGene) {
            let thresholds = threshold::by_gene(rows, keys, n_removed, &steepness, streams, control)?;
            split(rows, &chunks, keys, |gene| thresholds[gene as usize], control)
        } else {
            let threshold = threshold::overall(rows, &chunks, keys, n_removed, control)?;
            split(rows, &chunks, keys, |_| threshold, control)
        }
    })
}

/// ln(m + 1.01)² for each gene, where m is the mean of its non-zeros.
fn steepness(rows: Rows<'_>, chunks: &[Range<usize>]) -> Vec<f32> {
    let zeros = || vec![[0_u64; 2]; rows.n_genes()];
    let add_chunk = |mut totals: Vec<[u64; 2]>, cells: &Range<usize>| {
        let (genes, counts) = rows.slice(cells.clone()).entries();
        for (&gene, &count) in genes.iter().zip(counts) {
            let [sum, positives] = totals[gene as usize];
            totals[gene as usize] = [sum + u64::from(count), positives + 1];
        }
        totals
    };
    let add = |a: Vec<[u64; 2]>, b: Vec<[u64; 2]>| a.iter().zip(b).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]).collect();
    let totals = chunks.par_iter().fold(zeros, add_chunk).reduce(zeros, add);
    totals.iter().map(|&[sum, positives]| (sum as f32 / positives.max(1) as f32 + 1.01).ln().powi(2)).collect()
}

/// Removes the entries whose key is below their gene's threshold.
fn split(
    rows: Rows<'_>,
    chunks: &[Range<usize>],
    keys: Keys<'_>,
    threshold: impl Fn(u32) -> u64 + Sync,
    control: &Control,
) -> Result<Masked> {
    control.begin("Masking", 2 * chunks.len() as u64);
    let flag = |cells: &Range<usize>| {
        let (mut flags, mut of_row) = (Vec::with_capacity(rows.slice(cells.clone()).n_nonzero()), Vec::new());
        let in_row = |cell| {
            let (row, start) = (rows.row(cell), flags.len());
            keys.of_row(cell, row, &mut of_row);
            flags.extend(row.0.iter().zip(&of_row).map(|(&gene, &key)| u8::from(key < threshold(gene))));
            flags[start..].iter().map(|&flag| u32::from(flag)).sum::<u32>() as usize
        };
        let n_removed: Vec<usize> = cells.clone().map(in_row).collect();
        control.advance(1).map(|()| (flags, n_removed))
    };
    let flagged: Vec<(Vec<u8>, Vec<usize>)> = chunks.par_iter().map(flag).collect::<Result<_>>()?;
    let n_removed = || flagged.iter().flat_map(|(_, n_removed)| n_removed).copied();
    let mut kept = Csr::with_row_lengths(rows.n_genes(), rows.iter().zip(n_removed()).map(|(row, n)| row.0.len() - n))?;
    let mut removed = Csr::with_row_lengths(rows.n_genes(), n_removed())?;

    let targets = kept.entries_mut(chunks).into_par_iter().zip(removed.entries_mut(chunks));
    targets.zip(chunks).zip(&flagged).try_for_each(|(((kept, removed), cells), (flags, _))| {
        let (genes, counts) = rows.slice(cells.clone()).entries();
        let (mut n_kept, mut n_removed) = (0, 0);
        let ((kept_genes, kept_counts), (removed_genes, removed_counts)) = (kept, removed);
        // Writing every entry to both and advancing in one avoids a branch that cannot be predicted.
        for ((&gene, &count), &flag) in genes.iter().zip(counts).zip(flags) {
            if let (Some(to_gene), Some(to_count)) = (kept_genes.get_mut(n_kept), kept_counts.get_mut(n_kept)) {
                (*to_gene, *to_count) = (gene, count);
            }
            if let (Some(to_gene), Some(to_count)) =
                (removed_genes.get_mut(n_removed), removed_counts.get_mut(n_removed))
            {
                (*to_gene, *to_count) = (gene, count);
            }
            (n_kept, n_removed) = (n_kept + usize::from(1 - flag), n_removed + usize::from(flag));
        }
        control.advance(1)
    })?;
    Ok(Masked { kept, removed })
}
