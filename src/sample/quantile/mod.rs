//! The one sampler: from normal scores and means to counts, for all the genes of a cell at once.
//!
//! Each stage is SIMD and hands fewer genes to the next. A bound screens out most zeros, the mass
//! recurrence finds small counts, and a Gamma quantile gives large ones in constant time.

mod large;
mod shapes;
mod walk;

use fearless_simd::prelude::*;

pub use shapes::Shapes;

use crate::math::lanes::{self, LANES};
use crate::math::simd::{Floats, Words, counting_from, load, store_chosen, vectorised};
use walk::Walk;

/// What is known of the genes that may be positive.
#[derive(Default)]
struct Candidates {
    score: Vec<f32>,
    /// The logarithm of the mean until the walk starts, and then the mean without zero inflation.
    mu: Vec<f32>,
    /// 1 / theta.
    dispersion: Vec<f32>,
    /// 1 - pi.
    keep: Vec<f32>,
}

/// The buffers of the sampler, reusable from cell to cell.
///
/// A count up to 48 is the exact quantile at a score within 0.001 of the given one. A larger count is
/// within one count or 0.001% of that.
#[derive(Default)]
pub struct Quantiles {
    positions: Vec<u32>,
    candidates: Candidates,
    walk: Walk,
    counts: Vec<u32>,
}

impl Quantiles {
    /// The positions of the genes with a positive count, ascending, and those counts.
    ///
    /// A gene's mean, zero inflation included, is exp(`log_means` + `log_scale`).
    pub fn counts(&mut self, scores: &[f32], log_means: &[f32], log_scale: f32, shapes: &Shapes) -> (&[u32], &[u32]) {
        grow(&mut self.positions, scores.len() + 2 * LANES);
        grow(&mut self.counts, scores.len() + 2 * LANES);
        let found = vectorised!(fill(self, scores, &log_means[..scores.len()], log_scale, shapes));
        (&self.positions[..found], &self.counts[..found])
    }
}

#[inline(always)]
fn fill<S: Simd>(
    simd: S,
    buffers: &mut Quantiles,
    scores: &[f32],
    log_means: &[f32],
    log_scale: f32,
    shapes: &Shapes,
) -> usize {
    let Quantiles { positions, candidates, walk, counts } = buffers;
    let (positions, counts) = (&mut positions[..], &mut counts[..]);
    let found = screen(simd, scores, log_means, log_scale, positions);
    let padded = found.next_multiple_of(LANES);
    candidates.gather(&positions[..found], scores, log_means, log_scale, shapes);
    let unfinished = walk.run(simd, candidates, padded, counts);
    large::finish(candidates, unfinished, walk::LAST_COUNT, counts);

    let mut n_positive = 0;
    for at in (0..padded).step_by(LANES) {
        let count = Words::from_slice(simd, &counts[at..at + LANES]);
        let is_positive = !count.simd_eq(0);
        store_chosen(Words::from_slice(simd, &positions[at..at + LANES]), is_positive, positions, n_positive);
        n_positive = store_chosen(count, is_positive, counts, n_positive);
    }
    n_positive
}

impl Candidates {
    /// Pads the columns to a multiple of `LANES` with genes whose count is zero.
    #[inline(never)]
    fn gather(&mut self, positions: &[u32], scores: &[f32], log_means: &[f32], log_scale: f32, shapes: &Shapes) {
        let Self { score, mu, dispersion, keep } = self;
        let padded = positions.len().next_multiple_of(LANES);
        for (column, padding) in [(&mut *score, 0.0), (&mut *mu, f32::MIN), (&mut *dispersion, 0.0), (&mut *keep, 1.0)]
        {
            grow(column, padded);
            column[positions.len()..padded].fill(padding);
        }
        let (log_means, shapes) = (&log_means[..scores.len()], &shapes.0[..scores.len()]);
        for ((((&at, score), mu), dispersion), keep) in positions.iter().zip(score).zip(mu).zip(dispersion).zip(keep) {
            let (at, shape) = (at as usize, shapes[at as usize]);
            (*score, *mu, *dispersion, *keep) = (scores[at], log_means[at] + log_scale, shape.dispersion, shape.keep);
        }
    }
}

/// Buffers only grow, because shrinking and growing again would write zeros for every cell.
fn grow<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
}

/// Writes the positions of the genes that may be positive, and returns how many there are.
#[inline(always)]
fn screen<S: Simd>(simd: S, scores: &[f32], log_means: &[f32], log_scale: f32, positions: &mut [u32]) -> usize {
    let whole = scores.len() - scores.len() % LANES;
    let mut last = [[f32::MIN; LANES]; 2];
    last[0][..scores.len() - whole].copy_from_slice(&scores[whole..]);
    last[1][..scores.len() - whole].copy_from_slice(&log_means[whole..]);
    let (mut found, mut genes) = (0, counting_from(simd, 0));
    for (scores, log_means) in [(&scores[..whole], &log_means[..whole]), (&last[0], &last[1])] {
        for (scores, log_means) in scores.chunks_exact(LANES).zip(log_means.chunks_exact(LANES)) {
            let bound = zero_bound(load(simd, log_means, 0) + log_scale);
            found = store_chosen(genes, load(simd, scores, 0).simd_gt(bound), positions, found);
            genes += LANES as u32;
        }
    }
    found
}

/// A score below this gives zero in every family with this mean, since none has fewer zeros than Poisson.
///
/// The cubic lies under Φ⁻¹(exp(-mean)) for log means from -14 to 1.5.
#[inline(always)]
fn zero_bound<S: Simd>(log_mean: Floats<S>) -> Floats<S> {
    let cubic = lanes::polynomial(log_mean.max(-14.0), [-0.453, -1.022101, -0.127857, -0.005825]);
    log_mean.simd_lt(1.5).select(cubic, Floats::splat(log_mean.simd, f32::MIN))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::normal_tail;

    #[test]
    fn the_screen_never_hides_a_positive_count() {
        fn bound<S: Simd>(simd: S, log_mean: f32) -> f32 {
            zero_bound(Floats::splat(simd, log_mean))[0]
        }
        for log_mean in (-3000..300).map(|step| step as f32 / 100.0) {
            let positive = -(-f64::from(log_mean).exp()).exp_m1();
            assert!(normal_tail(vectorised!(bound(log_mean)).into()) >= positive, "{log_mean}");
        }
    }
}
