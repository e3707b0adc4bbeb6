//! The one sampler: from normal scores and means to counts, for all the genes of a cell at once.
//!
//! Each stage is SIMD and hands fewer genes to the next. A bound screens out most zeros, the mass
//! recurrence finds small counts, and a Gamma quantile gives large ones in constant time.

mod large;
mod screen;
mod shapes;
mod walk;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

pub(super) use shapes::Shapes;

use crate::Marginal;
use crate::copula::Scores;
use crate::counts::Csr;
use crate::math::lanes::LANES;
use crate::math::simd::{Words, store_chosen, vectorised};
use crate::random::{Streams, WideStream};
use screen::screen;
use shapes::Shape;
use walk::Walk;

/// Genes are screened this many at a time, and finished once this many have passed, all within the fastest cache.
const TILE: usize = 512;
const ENOUGH: usize = 512;

/// A value for each candidate, and room for a store of all lanes after the last.
type Column<T> = [T; ENOUGH + TILE + LANES];

/// What is known of the genes that may be positive.
#[derive(Zeroable)]
struct Candidates {
    gene: Column<u32>,
    score: Column<f32>,
    /// The logarithm of the mean until the walk starts, and then the mean without zero inflation.
    mu: Column<f32>,
    /// 1 / theta.
    dispersion: Column<f32>,
    /// 1 - pi.
    keep: Column<f32>,
}

/// The buffers of the sampler, reusable from cell to cell.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(super) struct Quantiles {
    scores: [f32; TILE],
    positions: [u32; TILE + LANES],
    counts: Column<u32>,
    candidates: Candidates,
    walk: Walk,
}

impl Default for Quantiles {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl Marginal {
    /// The counts that a simulation gives at these normal scores.
    ///
    /// A count up to 48 is the exact quantile at a score within 0.001 of the given one. A larger count is
    /// within one count or 0.001% of that.
    pub fn sampled_quantiles(&self, scores: &[f32]) -> Vec<u32> {
        let n = scores.len();
        let (mut counts, mut row) = (vec![0; n], Csr::empty(n));
        let noise = WideStream::new(&mut Streams::new(0, "unused").stream(0));
        let scores = Scores { shared: scores, spreads: &vec![0.0; n], noise };
        let shapes = Shapes::new((0..n as u32).map(|gene| (gene, *self)));
        Quantiles::default().push_row(scores, &vec![self.mean().ln() as f32; n], 0.0, &shapes, &mut row);
        row.genes.iter().zip(row.counts).for_each(|(&gene, count)| counts[gene as usize] = count);
        counts
    }
}

impl Quantiles {
    /// Appends a cell. A gene's mean, zero inflation included, is exp(`log_means` + `log_scale`).
    pub(super) fn push_row(
        &mut self,
        mut scores: Scores<'_>,
        log_means: &[f32],
        log_scale: f32,
        shapes: &Shapes,
        matrix: &mut Csr,
    ) {
        let mut len = 0;
        for (first, shapes) in (0..).step_by(TILE).zip(shapes.0.chunks(TILE)) {
            if len >= ENOUGH {
                self.finish(std::mem::take(&mut len), matrix);
            }
            let Self { scores: tile, positions, candidates, .. } = self;
            let (tile, log_means) = (&mut tile[..shapes.len()], &log_means[first..][..shapes.len()]);
            scores.noise.fill_normal(tile);
            let parts = [&scores.shared[first..], &scores.spreads[first..], log_means];
            let found = vectorised!(screen(parts, log_scale, tile, positions));
            candidates.gather(len, &positions[..found], tile, log_means, log_scale, shapes);
            len += found;
        }
        self.finish(len, matrix);
        matrix.indptr.push(matrix.genes.len());
    }

    /// Appends the positive counts of `len` candidates.
    #[inline(never)]
    fn finish(&mut self, len: usize, matrix: &mut Csr) {
        let Candidates { score, mu, dispersion, keep, .. } = &mut self.candidates;
        // Whole lanes are filled up with genes whose count is zero.
        for (column, padding) in [(score, 0.0), (mu, f32::MIN), (dispersion, 0.0), (keep, 1.0)] {
            column[len..len + LANES].fill(padding);
        }
        let n_positive = vectorised!(count(self, len.next_multiple_of(LANES)));
        matrix.genes.extend_from_slice(&self.candidates.gene[..n_positive]);
        matrix.counts.extend_from_slice(&self.counts[..n_positive]);
    }
}

impl Candidates {
    /// Writes the genes at these positions in a tile from `start` on.
    #[inline(never)]
    fn gather(
        &mut self,
        start: usize,
        positions: &[u32],
        scores: &[f32],
        log_means: &[f32],
        log_scale: f32,
        shapes: &[Shape],
    ) {
        let (scores, log_means) = (&scores[..shapes.len()], &log_means[..shapes.len()]);
        // This spares the loop its bounds checks.
        assert!(start < ENOUGH && positions.len() <= TILE);
        for (slot, &at) in (start..).zip(positions) {
            let (at, shape) = (at as usize, shapes[at as usize]);
            (self.gene[slot], self.dispersion[slot], self.keep[slot]) = (shape.gene, shape.dispersion, shape.keep);
            (self.score[slot], self.mu[slot]) = (scores[at], log_means[at] + log_scale);
        }
    }
}

/// Moves the positive counts and their genes to the front, and returns how many there are.
#[inline(always)]
fn count<S: Simd>(simd: S, buffers: &mut Quantiles, len: usize) -> usize {
    let Quantiles { candidates, walk, counts, .. } = buffers;
    let unfinished = walk.run(simd, candidates, len, counts);
    large::finish(candidates, unfinished, walk::LAST_COUNT, counts);

    let (genes, mut n_positive) = (&mut candidates.gene, 0);
    for at in (0..len).step_by(LANES) {
        let count = Words::from_slice(simd, &counts[at..at + LANES]);
        let is_positive = !count.simd_eq(0);
        store_chosen(Words::from_slice(simd, &genes[at..at + LANES]), is_positive, genes, n_positive);
        n_positive = store_chosen(count, is_positive, counts, n_positive);
    }
    n_positive
}
