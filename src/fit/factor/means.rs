//! Gene means, shrunk toward what the other cell types predict.
//!
//! The noise of thousands of means adds up to a direction in which all simulated cells differ from real ones.

use faer::{Mat, MatRef};
use multiversion::multiversion;

use super::profiles::{Profile, Profiles};
use crate::fit::cells::TypeCells;
use crate::math::empirical_bayes::{posteriors, similar_genes};
use crate::math::lanes;
use crate::math::least_squares::NormalEquations;
use crate::math::products::product;
use crate::math::rising::log_rising;
use crate::model::Gene;

/// Of the Gamma priors for a gene's true mean over its prediction: from a marker gene to an exact prediction.
const SHAPES: [f32; 8] = [0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 150.0, 2000.0];
/// Their means. A Gamma's tail ends near mean / shape, but a marker can exceed its prediction by any factor.
const MEANS: [f32; SHAPES.len()] = [1e9, 10.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];

impl Profiles {
    /// Replaces the observed means with posterior ones, which have the same sum.
    pub(super) fn shrink(&self, cell_type: usize, cells: &TypeCells<'_>, genes: &mut [Gene]) {
        if self.types.len() < 2 {
            return;
        }
        let observed = &self.types[cell_type].counts;
        let mean_square =
            cells.sizes.iter().map(|&size| f64::from(size * size)).sum::<f64>() / cells.n_sampled() as f64;
        let variance_ratio = |gene: &Gene| 1.0 + gene.marginal.mean() * gene.marginal.excess_variation() * mean_square;
        let ratios: Vec<f32> = genes.iter().map(|gene| variance_ratio(gene) as f32).collect();
        let predicted = self.predict(cell_type, &ratios);

        let mut totals = vec![0.0; genes.len()];
        for group in similar_genes((0..genes.len()).collect(), |gene| predicted[gene]) {
            // Overdispersed counts carry the information of fewer Poisson ones.
            let effective = |&gene: &usize| {
                let count = (observed[gene] / ratios[gene]).ceil();
                (count, predicted[gene] * if count > 0.0 { count / observed[gene] } else { ratios[gene].recip() })
            };
            let factors = posterior_factors(&group.iter().map(effective).collect::<Vec<_>>());
            group.iter().zip(factors).for_each(|(&gene, factor)| totals[gene] = f64::from(predicted[gene] * factor));
        }
        let scale = genes.iter().map(|gene| gene.marginal.mean()).sum::<f64>() / totals.iter().sum::<f64>();
        for (gene, total) in genes.iter_mut().zip(totals) {
            gene.marginal.mu = scale * total / (1.0 - gene.marginal.pi);
        }
    }

    /// Each gene's total in the type, as the blend that fits best: of all other types, similar ones, and their stretches.
    fn predict(&self, cell_type: usize, variance_ratios: &[f32]) -> Vec<f32> {
        let Profile { counts: observed, total } = &self.types[cell_type];
        let similar: Vec<_> = self.neighbours(cell_type).chain(self.stretches_of_neighbours(cell_type)).collect();
        let (n_genes, others) = (self.genes.len(), self.types.iter().map(|of| of.total).sum::<f64>() - total);
        let design = Mat::from_fn(n_genes, similar.len() + 2, |gene, column| match column {
            0 => ((self.gene_totals[gene] - f64::from(observed[gene])).max(0.0) * total / others) as f32,
            1 => (total / n_genes as f64) as f32,
            _ => similar[column - 2].counts[gene] * (total / similar[column - 2].total) as f32,
        });
        let mut predicted: Vec<f32> = design.col_as_slice(0).iter().map(|pooled| pooled + 0.5).collect();
        for _ in 0..4 {
            // Student weights, with a 17% error besides that of counting, so that marker genes do not steer the blend.
            let weight = |gene: usize| {
                let (expected, gap) = (predicted[gene], observed[gene] - predicted[gene]);
                (expected * (variance_ratios[gene] + 0.03 * expected) + gap * gap / 8.0).recip()
            };
            let weights: Vec<f32> = (0..n_genes).map(weight).collect();
            let responses = MatRef::from_column_major_slice(observed, n_genes, 1);
            let blend = NormalEquations::new(design.as_ref(), &weights, responses).solve_non_negative();
            predicted = product(design.as_ref(), blend.as_ref()).col_as_slice(0).iter().map(|sum| sum + 0.02).collect();
        }
        predicted
    }
}

/// For Poisson counts and their predictions: the posterior mean of each true rate over its prediction.
#[multiversion(targets = "simd")]
fn posterior_factors(genes: &[(f32, f32)]) -> Vec<f32> {
    let rising_at = |count: f32| SHAPES.map(|shape| log_rising(shape.into(), 0, count as u32));
    let small: Vec<_> = (0..64).map(|count| rising_at(count as f32)).collect();
    // Each shape's log-likelihood where the prediction equals the count, which keeps the rest small.
    let at_count = |&(count, _): &(f32, f32)| {
        let rising = small.get(count as usize).copied().unwrap_or_else(|| rising_at(count));
        let decay = |shape: f64| {
            if count > 0.0 { (shape + f64::from(count)) * (f64::from(count) / shape).ln_1p() } else { 0.0 }
        };
        std::array::from_fn(|at| (rising[at] - decay(SHAPES[at].into()) + f64::from(count)) as f32)
    };
    let peaks: Vec<[f32; SHAPES.len()]> = genes.iter().map(at_count).collect();
    let rates: [f32; SHAPES.len()] = std::array::from_fn(|at| SHAPES[at] / MEANS[at]);
    let (mut prior, mut centre) = ([1.0; SHAPES.len()], 1.0);
    let mut factors = vec![0.0; genes.len()];
    // The second round corrects a bias that the predictions of the whole group share.
    for _ in 0..2 {
        let mut weights = peaks.clone();
        for (weights, &(count, predicted)) in weights.iter_mut().zip(genes) {
            for at in 0..SHAPES.len() {
                let expected = centre * predicted * MEANS[at];
                weights[at] += count * lanes::ln(expected / lanes::at_least(count, 1.0))
                    - (count + SHAPES[at]) * lanes::ln((expected + SHAPES[at]) / (count + SHAPES[at]));
            }
        }
        posteriors(&mut weights, &mut prior, 20);
        let (mut found, mut expected) = (0.0, 0.0);
        for ((factor, weights), &(count, predicted)) in factors.iter_mut().zip(&mut weights).zip(genes) {
            let ratios: [f32; SHAPES.len()] =
                std::array::from_fn(|at| (count + SHAPES[at]) / (centre * predicted + rates[at]));
            *factor = centre * lanes::dot(weights, &ratios);
            (0..SHAPES.len())
                .for_each(|at| weights[at] *= rates[at] / (rates[at] + centre * predicted) * centre * predicted);
            found += lanes::dot(weights, &ratios);
            expected += lanes::dot(weights, &MEANS);
        }
        centre *= found / expected;
    }
    factors
}
