//! Makes the copula keep its promises.
//!
//! Scores are normal and independent of size only if the factors are. Since the factors are neither, each gene's
//! score gets a shift and a scale under which its counts have the mean and the second moment of its marginal, and
//! loadings under which they follow the factors as closely as was estimated.

use multiversion::multiversion;
use rayon::prelude::*;

use super::MAX_RANK;
use super::ladder::{BySize, Ladder, SIZES, by_size, rises};
use crate::copula::Population;
use crate::math::lanes::{self, dot};
use crate::model::Gene;
use crate::{Control, Copula, Matrix, Result};

/// Between the classes of size, on the first factor. They are finer where cells are large and give more counts.
const EDGES: [f32; SIZES - 1] = [-1.5, -0.8, -0.2, 0.35, 0.9, 1.5, 2.1];
/// The largest share of a score's variance that the factors may explain.
const MAX_COMMUNALITY: f32 = 0.95;
const GENES_PER_TASK: usize = 512;

type ByFactor = [f32; MAX_RANK];

/// A sub-population, cut into classes of size.
#[derive(Default)]
struct Slices {
    mean: ByFactor,
    /// The columns of the covariance's root, and its rows.
    columns: Vec<ByFactor>,
    rows: Vec<ByFactor>,
    /// Each class's share of all cells, and the mean and variance in it of the first standard normal.
    shares: BySize,
    centres: BySize,
    variances: BySize,
}

struct Quadrature {
    components: Vec<Slices>,
    shares: BySize,
    sizes: BySize,
}

#[derive(Clone, Copy)]
struct Score {
    loadings: ByFactor,
    shift: f32,
    scale: f32,
}

/// What a gene's counts x would be like, in cells of size s.
#[derive(Default)]
struct Outcome {
    /// E[x] and E[x(x - 1) / s], with the derivatives of their logarithms in the shift and in ln scale.
    moments: [f32; 2],
    by_shift: [f32; 2],
    by_scale: [f32; 2],
    /// The covariance of E[score | count] with each factor, and its derivative in the loading.
    covariances: ByFactor,
    slope: f32,
}

/// For each sub-population and step: the share of all cells whose score exceeds the threshold, and its density there.
#[derive(Default)]
struct Crossings {
    tails: Vec<BySize>,
    densities: Vec<BySize>,
    /// For each sub-population: the score's slope in its standard normals, and one over the score's spread.
    slopes: Vec<ByFactor>,
    precisions: Vec<BySize>,
}

pub(super) fn calibrate(
    genes: &[Gene],
    loadings: &Matrix,
    population: Population,
    control: &Control,
) -> Result<Copula> {
    let quadrature = Quadrature::new(&population);
    let task =
        |(task, genes)| control.check().map(|()| calibrate_genes(genes, task * GENES_PER_TASK, loadings, &quadrature));
    let scores = genes.par_chunks(GENES_PER_TASK).enumerate().map(task).collect::<Result<Vec<_>>>()?.concat();
    Ok(Copula {
        members: (0..genes.len() as u32).collect(),
        loadings: Matrix::from_fn(genes.len(), loadings.columns(), |gene, factor| scores[gene].loadings[factor]),
        residual: scores.iter().map(|score| (1.0 - dot(&score.loadings, &score.loadings)).sqrt()).collect(),
        calibration: Matrix::from_fn(genes.len(), 2, |gene, at| [scores[gene].shift, scores[gene].scale][at]),
        population: Some(population),
    })
}

#[multiversion(targets = "simd")]
fn calibrate_genes(genes: &[Gene], first: usize, loadings: &Matrix, quadrature: &Quadrature) -> Vec<Score> {
    let (mut ladder, mut crossings) = (Ladder::default(), Crossings::default());
    let mut scores = Vec::with_capacity(genes.len());
    for (row, gene) in (first..).zip(genes) {
        let mut estimated = [0.0; MAX_RANK];
        (0..loadings.columns()).for_each(|factor| estimated[factor] = loadings.get(row, factor));
        ladder.fill(gene.marginal, &quadrature.sizes);
        scores.push(quadrature.solve(&ladder, bounded(estimated), &mut crossings));
    }
    scores
}

#[inline(always)]
fn bounded(loadings: ByFactor) -> ByFactor {
    let scale = (MAX_COMMUNALITY / dot(&loadings, &loadings).max(MAX_COMMUNALITY)).sqrt();
    combination(&[loadings], &[scale])
}

/// The sum of the vectors, each times its weight.
#[inline(always)]
fn combination(vectors: &[ByFactor], weights: &[f32]) -> ByFactor {
    let mut sum = [0.0; MAX_RANK];
    for (vector, weight) in vectors.iter().zip(weights) {
        for factor in 0..MAX_RANK {
            sum[factor] += weight * vector[factor];
        }
    }
    sum
}

impl Quadrature {
    fn new(population: &Population) -> Self {
        let rank = population.n_factors();
        let padded = |value: &dyn Fn(usize) -> f32| std::array::from_fn(|at| if at < rank { value(at) } else { 0.0 });
        let (mut components, mut shares, mut sizes) = (Vec::new(), [0.0; SIZES], [0.0; SIZES]);
        for component in &population.components {
            let mut sums = [[1e-12, 0.0, 0.0]; SIZES];
            for (normal, share) in component.quadrature() {
                let factor = component.first_factor(normal);
                let class = EDGES.partition_point(|&edge| edge < factor);
                (0..).zip(&mut sums[class]).for_each(|(power, sum)| *sum += share * normal.powi(power));
                shares[class] += share;
                sizes[class] += share * population.size_at(factor);
            }
            let centres = sums.map(|[share, first, _]| first / share);
            components.push(Slices {
                mean: padded(&|factor| component.mean[factor]),
                columns: (0..rank).map(|column| padded(&|row| component.root.get(row, column))).collect(),
                rows: (0..rank).map(|row| padded(&|column| component.root.get(row, column))).collect(),
                shares: sums.map(|[share, ..]| share),
                centres,
                variances: by_size(|at| (sums[at][2] / sums[at][0] - centres[at].powi(2)).max(0.0)),
            });
        }
        let sizes = by_size(|at| if shares[at] > 0.0 { sizes[at] / shares[at] } else { 1.0 });
        Self { components, shares, sizes }
    }

    /// Newton's method for the shift and the scale, beside damped steps for the loadings.
    #[inline(always)]
    fn solve(&self, ladder: &Ladder, estimated: ByFactor, crossings: &mut Crossings) -> Score {
        const FREE_ROUNDS: usize = 5;
        const MAX_ROUNDS: usize = 12;
        let weights = [self.shares, by_size(|at| self.shares[at] / self.sizes[at])];
        let targets = [0, 1].map(|moment| -> f32 {
            ladder.tails.iter().enumerate().map(|(step, tail)| rises(step)[moment] * dot(tail, &weights[moment])).sum()
        });
        let information = dot(&ladder.information, &self.shares);
        let mut score = Score { loadings: estimated, shift: 0.0, scale: 1.0 };
        // Weak loadings leave the score all but normal, and only the shift matters.
        let mut is_free = dot(&estimated, &estimated) > 0.02 && ladder.tails.len() > 2;
        for round in 0..MAX_ROUNDS {
            let outcome = self.outcome(ladder, &score, is_free, crossings);
            let Outcome { moments, by_shift, by_scale, covariances, slope } = outcome;
            let gaps = [0, 1].map(|at| lanes::ln(targets[at] / moments[at].max(1e-30)));
            let (mut stretch, mut moved) = (0.0, 0.0);
            if is_free {
                let ratio = by_shift[1] / by_shift[0];
                let step = (gaps[1] - ratio * gaps[0]) / (by_scale[1] - ratio * by_scale[0]).max(0.01);
                let scale = (score.scale * (1.0 + step.clamp(-0.2, 0.2))).clamp(0.6, 1.5);
                (stretch, score.scale) = (scale / score.scale - 1.0, scale);
                if round > 0 {
                    let rate = 0.6 / slope.max(information);
                    let step = combination(&[estimated, covariances], &[rate * information, -rate]);
                    score.loadings = bounded(combination(&[score.loadings, step], &[1.0, 1.0]));
                    moved = dot(&step, &step).sqrt();
                }
            }
            let step = ((gaps[0] - by_scale[0] * stretch) / by_shift[0]).clamp(-1.0, 1.0);
            score.shift = (score.shift + step).clamp(-4.0, 4.0);
            if !is_free && gaps[0].abs() < 0.1 && step.abs() < 0.1 {
                break;
            }
            is_free &= round == 0 || round + 1 < FREE_ROUNDS && moved + stretch.abs() > 0.02;
        }
        score
    }

    #[inline(always)]
    fn cross(&self, ladder: &Ladder, score: &Score, crossings: &mut Crossings) {
        let (Score { loadings, shift, scale }, Crossings { tails, densities, slopes, precisions }) = (score, crossings);
        let (n_components, n_steps) = (self.components.len(), ladder.thresholds.len());
        slopes.resize(n_components, [0.0; MAX_RANK]);
        precisions.resize(n_components, [0.0; SIZES]);
        tails.resize(n_components * n_steps, [0.0; SIZES]);
        densities.resize(n_components * n_steps, [0.0; SIZES]);
        let residual = 1.0 - dot(loadings, loadings);
        for (of, slices) in self.components.iter().enumerate() {
            slopes[of] = combination(&slices.rows, loadings);
            let (mean, first) = (dot(&slices.mean, loadings), slopes[of][0]);
            let rest = dot(&slopes[of], &slopes[of]) - first * first + residual;
            let centre = by_size(|at| shift + scale * (mean + first * slices.centres[at]));
            let precision = by_size(|at| 1.0 / (scale * (rest + first * first * slices.variances[at]).sqrt()));
            precisions[of] = precision;
            for (gap, &threshold) in tails[of * n_steps..].iter_mut().zip(&ladder.thresholds) {
                *gap = by_size(|at| (threshold[at] - centre[at]) * precision[at]);
            }
        }
        for (tail, density) in tails.as_flattened_mut().iter_mut().zip(densities.as_flattened_mut()) {
            // The bound keeps products out of the slow subnormal range.
            let gap = lanes::at_most(lanes::at_least(*tail, -8.0), 8.0);
            let outer = lanes::outer_tail(gap);
            (*tail, *density) = (if gap > 0.0 { outer } else { 1.0 - outer }, lanes::normal_density(gap));
        }
        for (of, slices) in self.components.iter().enumerate() {
            let (shares, precision) = (slices.shares, precisions[of]);
            for (tail, density) in tails[of * n_steps..][..n_steps].iter_mut().zip(&mut densities[of * n_steps..]) {
                let unweighted = (*tail, *density);
                *tail = by_size(|at| unweighted.0[at] * shares[at]);
                *density = by_size(|at| unweighted.1[at] * shares[at] * precision[at]);
            }
        }
    }

    /// Only the mean and its derivative in the shift, unless `is_full`.
    #[inline(always)]
    fn outcome(&self, ladder: &Ladder, score: &Score, is_full: bool, crossings: &mut Crossings) -> Outcome {
        self.cross(ladder, score, crossings);
        let (mut outcome, n_steps) = (Outcome::default(), ladder.thresholds.len());
        let weights = [[1.0; SIZES], by_size(|at| self.sizes[at].recip())];
        let mut sums = [[[0.0; SIZES]; 3]; 2];
        for (step, threshold) in ladder.thresholds.iter().enumerate() {
            let (tail, density) =
                (strided_sum(&crossings.tails[step..], n_steps), strided_sum(&crossings.densities[step..], n_steps));
            let terms = [tail, density, by_size(|at| density[at] * (threshold[at] - score.shift))];
            for (sums, rise) in sums.iter_mut().zip(rises(step)) {
                sums.as_flattened_mut()
                    .iter_mut()
                    .zip(terms.as_flattened())
                    .for_each(|(sum, term)| *sum += rise * term);
            }
        }
        for at in 0..1 + usize::from(is_full) {
            let moment = dot(&sums[at][0], &weights[at]).max(1e-30);
            outcome.moments[at] = moment;
            outcome.by_shift[at] = (dot(&sums[at][1], &weights[at]) / moment).max(1e-3);
            outcome.by_scale[at] = dot(&sums[at][2], &weights[at]) / moment;
        }
        for (of, slices) in self.components.iter().enumerate().filter(|_| is_full) {
            let (mut level, mut slope) = (by_size(|at| slices.shares[at] * ladder.zero_score[at]), [0.0; SIZES]);
            let steps = crossings.tails[of * n_steps..].iter().zip(&crossings.densities[of * n_steps..]);
            for (rise, (tail, density)) in ladder.score_rises.iter().zip(steps) {
                level = by_size(|at| level[at] + rise[at] * tail[at]);
                slope = by_size(|at| slope[at] + rise[at] * density[at] * score.scale);
            }
            // Stein's lemma gives the covariance with each standard normal.
            let (slopes, total_slope) = (crossings.slopes[of], dot(&slope, &[1.0; SIZES]));
            let mut with_normals = combination(&[slopes], &[total_slope]);
            with_normals[0] = dot(&level, &slices.centres) + slopes[0] * dot(&slope, &slices.variances);
            let parts = [outcome.covariances, slices.mean, combination(&slices.columns, &with_normals)];
            outcome.covariances = combination(&parts, &[1.0, dot(&level, &[1.0; SIZES]), 1.0]);
            outcome.slope += total_slope;
        }
        outcome
    }
}

#[inline(always)]
fn strided_sum(values: &[BySize], stride: usize) -> BySize {
    let mut sum = [0.0; SIZES];
    for value in values.iter().step_by(stride) {
        sum = by_size(|at| sum[at] + value[at]);
    }
    sum
}
