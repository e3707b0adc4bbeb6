//! Correlated normal scores for a batch of cells.

use multiversion::multiversion;

use super::Copula;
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

    /// Draws the size and the factors of each cell from its own stream.
    pub(crate) fn begin_batch(&mut self, copula: &Copula, cells: impl ExactSizeIterator<Item = Stream>) {
        let (n_cells, n_members, rank) = (cells.len(), copula.members.len(), copula.rank());
        self.factors.resize(rank * n_cells, 0.0);
        self.noise.clear();
        self.sizes.clear();
        for (cell, mut stream) in cells.enumerate() {
            self.noise.push(WideStream::new(&mut stream));
            self.sizes.push(1.0);
            WideStream::new(&mut stream).fill_normal(&mut self.factors[cell * rank..][..rank]);
        }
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
    if copula.members.len() == scores.len() {
        scores.iter_mut().zip(parts).for_each(|(score, (shared, residual))| *score = shared + residual * *score);
    } else {
        for (&member, (shared, residual)) in copula.members.iter().zip(parts) {
            scores[member as usize] = shared + residual * scores[member as usize];
        }
    }
}
