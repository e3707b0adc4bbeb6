//! Masking: turning a share of the non-zero counts into zeros.
//!
//! Every count gets a key that depends on the seed and not on the share, and those below a threshold go.
//! So under one seed a higher share contains the lower one.

use std::ops::Range;

use rayon::prelude::*;
use serde::Deserialize;

use super::threshold::{self, Keys};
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
    ensure!((0.0..=1.0).contains(&proportion), "proportion must lie from 0 to 1, not {proportion}");
    memory::ensure_room(8.0 * rows.n_nonzero() as f64, "the masked counts", "mask fewer cells at a time")?;
    let n_removed = (proportion * rows.n_nonzero() as f64).round() as usize;
    let streams = Streams::new(seed, "mask");
    let keys = Keys::new(streams, !matches!(scheme, Scheme::RandomAll | Scheme::RandomPerGene));
    let chunks = rows.chunks(CHUNK);
    control.install(|| {
        let thresholds = match scheme {
            Scheme::RandomAll | Scheme::QuantileAll => {
                vec![threshold::overall(rows, &chunks, keys, n_removed, control)?; rows.n_genes()]
            }
            _ => threshold::by_gene(rows, keys, n_removed, scheme != Scheme::QuantileSame, streams, control)?,
        };
        split(rows, &chunks, |cell, gene, count| keys.of(cell, gene, count) < thresholds[gene as usize], control)
    })
}

fn split(
    rows: Rows<'_>,
    chunks: &[Range<usize>],
    goes: impl Fn(usize, u32, u32) -> bool + Sync,
    control: &Control,
) -> Result<Masked> {
    control.begin("Masking", 2 * chunks.len() as u64);
    let flag = |cells: &Range<usize>| {
        let mut flags = Vec::with_capacity(rows.slice(cells.clone()).n_nonzero());
        let in_row = |cell| {
            let ((genes, counts), start) = (rows.row(cell), flags.len());
            flags.extend(genes.iter().zip(counts).map(|(&gene, &count)| u8::from(goes(cell, gene, count))));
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
        for ((target_genes, target_counts), wanted) in [(kept, 0), (removed, 1)] {
            // Writing every entry and advancing on some avoids a branch that cannot be predicted.
            let mut next = 0;
            for ((&gene, &count), &flag) in genes.iter().zip(counts).zip(flags) {
                let (Some(target_gene), Some(target_count)) = (target_genes.get_mut(next), target_counts.get_mut(next))
                else {
                    break;
                };
                (*target_gene, *target_count) = (gene, count);
                next += usize::from(flag == wanted);
            }
        }
        control.advance(1)
    })?;
    Ok(Masked { kept, removed })
}
