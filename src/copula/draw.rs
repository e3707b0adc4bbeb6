//! Correlated normal scores for a batch of cells.

use multiversion::multiversion;

use super::{Copula, Population};
use crate::random::{Stream, WideStream};

/// Reusable from batch to batch.
#[derive(Default)]
pub(crate) struct Scores {
    factors: Vec<f32>,
    /// Members x cells: the part of the scores that the factors give.
    shared: Vec<f32>,
    noise: Vec<WideStream>,
    /// Each cell's size factor.
    pub(crate) sizes: Vec<f32>,
}

impl Scores {
    /// Enough cells to pay for reading the loadings, and few enough to stay in the cache.
    pub(crate) fn cells_per_batch(copula: &Copula) -> usize {
        copula.rank().clamp(16, 128)
    }

    /// Draws the size and the factors of each cell from its own stream. A size that is given is kept.
    pub(crate) fn begin_batch(&mut self, copula: &Copula, cells: impl ExactSizeIterator<Item = (Stream, Option<f32>)>) {
        let (n_cells, n_members, rank) = (cells.len(), copula.members.len(), copula.rank());
        // A population draws its factors even if no gene follows them.
        let n_factors = copula.population.as_ref().map_or(rank, Population::n_factors);
        self.factors.resize(n_factors * n_cells, 0.0);
        self.noise.clear();
        self.sizes.clear();
        for (cell, (mut stream, size)) in cells.enumerate() {
            self.noise.push(WideStream::new(&mut stream));
            let factors = &mut self.factors[cell * n_factors..][..n_factors];
            self.sizes.push(match &copula.population {
                Some(population) => population.draw(size, &mut stream, factors),
                None => {
                    WideStream::new(&mut stream).fill_normal(factors);
                    size.unwrap_or(1.0)
                }
            });
        }
        self.factors.truncate(rank * n_cells);
        self.shared.resize(n_members * n_cells, 0.0);
        copula.loadings.multiply(&self.factors, n_cells, &mut self.shared);
    }

    /// The score of every gene in one cell of the batch.
    pub(crate) fn fill(&mut self, copula: &Copula, cell: usize, scores: &mut [f32]) {
        self.noise[cell].fill_normal(scores);
        mix(copula, &self.shared[cell * copula.members.len()..][..copula.members.len()], scores);
    }
}

#[multiversion(targets = "simd")]
fn mix(copula: &Copula, shared: &[f32], scores: &mut [f32]) {
    let parts = shared.iter().zip(&copula.residual);
    if copula.calibration.columns() == 0 {
        update(&copula.members, scores, parts, |noise, (shared, residual)| shared + residual * noise);
    } else {
        let parts = parts.zip(copula.calibration.column(0).iter().zip(copula.calibration.column(1)));
        update(&copula.members, scores, parts, |noise, ((shared, residual), (shift, scale))| {
            shift + scale * (shared + residual * noise)
        });
    }
}

/// Turns each member's noise into its score.
#[inline(always)]
fn update<T>(members: &[u32], scores: &mut [f32], parts: impl Iterator<Item = T>, score: impl Fn(f32, T) -> f32) {
    if members.len() == scores.len() {
        scores.iter_mut().zip(parts).for_each(|(noise, part)| *noise = score(*noise, part));
    } else {
        members.iter().zip(parts).for_each(|(&at, part)| scores[at as usize] = score(scores[at as usize], part));
    }
}
