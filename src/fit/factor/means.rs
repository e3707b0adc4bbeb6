//! Gene means, shrunk toward what the other cell types predict.
//!
//! The noise of thousands of means adds up to a direction in which all simulated cells differ from real ones.

use faer::{Mat, MatRef};
use multiversion::multiversion;

use crate::fit::cells::TypeCells;
use crate::math::empirical_bayes::{posteriors, similar_genes};
use crate::math::lanes;
use crate::math::least_squares::NormalEquations;
use crate::math::products::product;
use crate::math::rising::log_rising;
use crate::model::Gene;
use crate::{Result, memory};

/// A type is predicted from this many of the most similar types, and from all others pooled.
const MAX_NEIGHBOURS: usize = 8;
/// Of the Gamma priors for a gene's true mean over its prediction: from a marker gene to an exact prediction.
const SHAPES: [f32; 8] = [0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 150.0, 2000.0];
/// Their means. A Gamma's tail ends near mean / shape, but a marker can exceed its prediction by any factor.
const MEANS: [f32; SHAPES.len()] = [1e9, 10.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];

/// The total counts of each gene in each type.
pub(super) struct Profiles {
    /// The genes seen in any type. Every type lists them all.
    pub(super) genes: Vec<u32>,
    /// Genes x types.
    counts: Mat<f32>,
    type_totals: Vec<f64>,
    gene_totals: Vec<f64>,
    neighbours: Vec<Vec<usize>>,
}

impl Profiles {
    pub(super) fn new(cells: &[&TypeCells<'_>]) -> Result<Self> {
        let mut genes: Vec<u32> = cells.iter().flat_map(|cells| cells.totals).map(|total| total.gene).collect();
        genes.sort();
        genes.dedup();
        let (n_genes, n_types) = (genes.len(), cells.len());
        memory::ensure_room(
            250.0 * n_genes as f64 * n_types as f64,
            &format!("a model of {n_genes} genes in {n_types} cell types"),
            "use fewer genes or types",
        )?;
        let mut counts = Mat::zeros(n_genes, n_types);
        let (mut type_totals, mut gene_totals) = (vec![0.0; n_types], vec![0.0; n_genes]);
        for (cell_type, cells) in cells.iter().enumerate() {
            let mut at = 0;
            for total in cells.totals {
                while genes[at] < total.gene {
                    at += 1;
                }
                counts[(at, cell_type)] = total.sum as f32;
                type_totals[cell_type] += total.sum as f64;
                gene_totals[at] += total.sum as f64;
            }
        }
        let roots = Mat::from_fn(n_genes, n_types, |gene, of| (counts[(gene, of)] / type_totals[of] as f32).sqrt());
        let overlaps = product(roots.transpose(), roots.as_ref());
        let nearest = |cell_type: usize| {
            let mut others: Vec<usize> = (0..n_types).filter(|&other| other != cell_type).collect();
            others.sort_by(|&a, &b| overlaps[(b, cell_type)].total_cmp(&overlaps[(a, cell_type)]));
            others.into_iter().take(MAX_NEIGHBOURS).collect()
        };
        Ok(Self { genes, counts, type_totals, gene_totals, neighbours: (0..n_types).map(nearest).collect() })
    }

    /// Genes x neighbours: the log ratio of a gene's share in each to its share in the type, damped where it is rare.
    pub(super) fn contrasts(&self, cell_type: usize) -> Mat<f32> {
        let neighbours = &self.neighbours[cell_type];
        let share = |gene, of: usize| self.counts[(gene, of)] / self.type_totals[of] as f32;
        Mat::from_fn(self.genes.len(), neighbours.len(), |gene, at| {
            let floor = 3.0 / self.type_totals[cell_type].min(self.type_totals[neighbours[at]]) as f32;
            lanes::ln((share(gene, neighbours[at]) + floor) / (share(gene, cell_type) + floor))
        })
    }

    /// Replaces the observed means with posterior ones, which have the same sum.
    pub(super) fn shrink(&self, cell_type: usize, cells: &TypeCells<'_>, genes: &mut [Gene]) {
        if self.neighbours[cell_type].is_empty() {
            return;
        }
        let observed = self.counts.col_as_slice(cell_type);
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

    /// Each gene's total in the type, as the blend of the other types that fits best.
    fn predict(&self, cell_type: usize, variance_ratios: &[f32]) -> Vec<f32> {
        let (observed, neighbours) = (self.counts.col_as_slice(cell_type), &self.neighbours[cell_type]);
        let (n_genes, total) = (self.genes.len(), self.type_totals[cell_type]);
        let others = self.type_totals.iter().sum::<f64>() - total;
        let design = Mat::from_fn(n_genes, neighbours.len() + 2, |gene, column| match column {
            0 => ((self.gene_totals[gene] - f64::from(observed[gene])).max(0.0) * total / others) as f32,
            1 => (total / n_genes as f64) as f32,
            _ => {
                self.counts[(gene, neighbours[column - 2])] * (total / self.type_totals[neighbours[column - 2]]) as f32
            }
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
