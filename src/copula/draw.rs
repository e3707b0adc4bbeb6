//! Correlated normal scores: the factors of a batch of cells, and then each cell's own noise.

use multiversion::multiversion;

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
    /// Of all genes: the mean of the score, and the share of its variance that is due to the factors besides depth.
    shifts: Vec<f32>,
    shares: Vec<f32>,
}

impl Weights {
    pub(crate) fn new(copula: &Copula, n_genes: usize) -> Self {
        let is_calibrated = copula.calibration.columns() > 0;
        let affine =
            |member| if is_calibrated { [0, 1].map(|at| copula.calibration.get(member, at)) } else { [0.0, 1.0] };
        let (mut spreads, mut shifts, mut shares) = (vec![1.0; n_genes], vec![0.0; n_genes], vec![0.0; n_genes]);
        for (member, (&gene, residual)) in copula.members.iter().zip(&copula.residual).enumerate() {
            let ([shift, scale], gene) = (affine(member), gene as usize);
            let on_depth = if copula.rank() > 0 { copula.loadings.get(member, 0) } else { 0.0 };
            (spreads[gene], shifts[gene]) = (scale * residual, shift);
            shares[gene] = (1.0 - residual * residual - on_depth * on_depth).clamp(0.0, 1.0);
        }
        Self { loadings: Panels::new(&copula.loadings, affine), spreads, shifts, shares }
    }
}

/// What is settled about a cell before its factors are drawn.
pub(crate) struct Given {
    pub(crate) stream: Stream,
    pub(crate) size: Option<f32>,
    /// Multiplies the factors besides depth.
    pub(crate) amplitude: f32,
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
    /// The shared part and the spreads of one cell whose amplitude is not one.
    rescaled: [Vec<f32>; 2],
    streams: Vec<Stream>,
    amplitudes: Vec<f32>,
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
    pub(crate) fn begin(&mut self, copula: &Copula, weights: &Weights, cells: impl Iterator<Item = Given>) {
        let rank = copula.rank();
        // A population draws its factors even if no gene follows them.
        self.of_cell.resize(copula.population.as_ref().map_or(rank, Population::n_factors), 0.0);
        self.factors.clear();
        self.streams.clear();
        self.amplitudes.clear();
        self.sizes.clear();
        for (cell, Given { mut stream, size, amplitude }) in cells.enumerate() {
            self.sizes.push(match &copula.population {
                Some(population) => population.draw(size, &mut stream, &mut self.of_cell),
                None => {
                    WideStream::new(&mut stream).fill_normal(&mut self.of_cell);
                    size.unwrap_or(1.0)
                }
            });
            self.of_cell.iter_mut().skip(1).for_each(|factor| *factor *= amplitude);
            self.streams.push(stream);
            self.amplitudes.push(amplitude);
            self.factors.resize((cell / GROUP + 1) * rank, [0.0; GROUP]);
            let rows = &mut self.factors[cell / GROUP * rank..];
            rows.iter_mut().zip(&self.of_cell).for_each(|(row, &factor)| row[cell % GROUP] = factor);
        }
        self.shared.resize(weights.loadings.padded_rows() * self.sizes.len().next_multiple_of(GROUP), 0.0);
        weights.loadings.multiply(&self.factors, &mut self.shared);
    }

    pub(crate) fn scores<'a>(&'a mut self, copula: &Copula, weights: &'a Weights, cell: usize) -> Scores<'a> {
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
        if self.amplitudes[cell] != 1.0 {
            keep_variance(shared, weights, self.amplitudes[cell], &mut self.rescaled);
            (shared, spreads) = (&self.rescaled[0], &self.rescaled[1]);
        }
        Scores { shared, spreads, noise: WideStream::new(&mut self.streams[cell]) }
    }
}

/// Scales the scores back to their usual variance, so that an amplitude changes correlations and not marginals.
#[multiversion(targets = "simd")]
fn keep_variance(shared: &[f32], weights: &Weights, amplitude: f32, rescaled: &mut [Vec<f32>; 2]) {
    let (n_genes, excess) = (weights.spreads.len(), amplitude * amplitude - 1.0);
    rescaled.iter_mut().for_each(|values| values.resize(n_genes, 0.0));
    let [new_shared, new_spreads] = rescaled.each_mut().map(|values| &mut values[..n_genes]);
    let [shared, shifts, spreads, shares] =
        [shared, &weights.shifts, &weights.spreads, &weights.shares].map(|values| &values[..n_genes]);
    for gene in 0..n_genes {
        let scale = (1.0 + excess * shares[gene]).sqrt().recip();
        new_shared[gene] = shifts[gene] + scale * (shared[gene] - shifts[gene]);
        new_spreads[gene] = scale * spreads[gene];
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
