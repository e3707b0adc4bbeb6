//! Correlated normal scores: the factors of a batch of cells, and then each cell's own noise.

use super::amplitude::{Amplifier, amplify};
use super::{Copula, Population};
use crate::math::panels::{GROUP, Panels};
use crate::random::{Stream, WideStream};

/// A copula as it is drawn from, with its calibration folded in.
#[derive(Debug, Default)]
pub(crate) struct Weights {
    /// Of the members, on the factors.
    loadings: Panels,
    /// Of all genes, on their own noise.
    spreads: Vec<f32>,
    amplifier: Option<Amplifier>,
}

impl Weights {
    /// With positions, `follows` tells for each gene whether it follows the amplitude.
    pub(crate) fn new(copula: &Copula, n_genes: usize, follows: Option<&[bool]>) -> Self {
        let affine = |member| copula.shift_and_scale(member);
        let mut spreads = vec![1.0; n_genes];
        for (member, (&gene, residual)) in copula.members.iter().zip(&copula.residual).enumerate() {
            spreads[gene as usize] = affine(member)[1] * residual;
        }
        let amplifier = follows.filter(|_| copula.rank() > 1).map(|follows| Amplifier::new(copula, follows));
        Self { loadings: Panels::new(&copula.loadings, affine), spreads, amplifier }
    }
}

/// Reusable from batch to batch.
#[derive(Default)]
pub(crate) struct Batch {
    factors: Vec<[f32; GROUP]>,
    of_cell: Vec<f32>,
    /// Members x cells: the part of the scores that the factors give.
    shared: Vec<f32>,
    /// That of one cell among all genes, if some are not members.
    scattered: Vec<f32>,
    amplified: [Vec<f32>; 2],
    streams: Vec<Stream>,
    /// Each cell's size factor.
    pub(crate) sizes: Vec<f32>,
}

/// The scores of one cell's genes: shared + spread · standard normal noise.
pub(crate) struct Scores<'a> {
    pub(crate) shared: &'a [f32],
    pub(crate) spreads: &'a [f32],
    pub(crate) noise: WideStream,
}

impl Batch {
    /// Enough cells to pay for reading the loadings, and few enough to stay in the cache.
    pub(crate) fn n_cells(copula: &Copula) -> usize {
        (copula.rank() / 4).clamp(2 * GROUP, 64).next_multiple_of(GROUP)
    }

    /// Draws the size and the factors of each cell from its own stream. A size that is given is kept.
    pub(crate) fn begin(
        &mut self,
        copula: &Copula,
        weights: &Weights,
        cells: impl Iterator<Item = (Stream, Option<f32>)>,
    ) {
        let rank = copula.rank();
        // A population draws its factors even if no gene follows them.
        self.of_cell.resize(copula.population.as_ref().map_or(rank, Population::n_factors), 0.0);
        self.factors.clear();
        self.streams.clear();
        self.sizes.clear();
        for (cell, (mut stream, size)) in cells.enumerate() {
            self.sizes.push(match &copula.population {
                Some(population) => population.draw(size, &mut stream, &mut self.of_cell),
                None => {
                    WideStream::new(&mut stream).fill_normal(&mut self.of_cell);
                    size.unwrap_or(1.0)
                }
            });
            self.streams.push(stream);
            self.factors.resize((cell / GROUP + 1) * rank, [0.0; GROUP]);
            let rows = &mut self.factors[cell / GROUP * rank..];
            rows.iter_mut().zip(&self.of_cell).for_each(|(row, &factor)| row[cell % GROUP] = factor);
        }
        self.shared.resize(weights.loadings.padded_rows() * self.sizes.len().next_multiple_of(GROUP), 0.0);
        weights.loadings.multiply(&self.factors, &mut self.shared);
    }

    pub(crate) fn scores<'a>(
        &'a mut self,
        copula: &Copula,
        weights: &'a Weights,
        cell: usize,
        amplitude: f32,
    ) -> Scores<'a> {
        let mut shared = &self.shared[cell * weights.loadings.padded_rows()..];
        if copula.members.len() < weights.spreads.len() {
            if cell == 0 {
                self.scattered.clear();
                self.scattered.resize(weights.spreads.len(), 0.0);
            }
            copula.members.iter().zip(shared).for_each(|(&gene, &part)| self.scattered[gene as usize] = part);
            shared = &self.scattered;
        }
        let mut spreads = &weights.spreads;
        if let Some(genes) = weights.amplifier.as_ref().filter(|_| amplitude != 1.0) {
            let depth = self.factors[cell / GROUP * copula.rank()][cell % GROUP];
            amplify(genes, amplitude, depth, [shared, spreads], &mut self.amplified);
            (shared, spreads) = (&self.amplified[0], &self.amplified[1]);
        }
        Scores { shared, spreads, noise: WideStream::new(&mut self.streams[cell]) }
    }
}

impl Scores<'_> {
    /// All at once.
    pub(crate) fn fill(mut self, scores: &mut [f32]) {
        self.noise.fill_normal(scores);
        for ((noise, shared), spread) in scores.iter_mut().zip(self.shared).zip(self.spreads) {
            *noise = shared + spread * *noise;
        }
    }
}
