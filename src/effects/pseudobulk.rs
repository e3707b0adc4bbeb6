//! One gene's sums over the samples of a cell type, and multiplicative effects fitted to them.

use super::groupings::Groupings;
use crate::counts::Column;

/// Enough for crossed effects to settle when the design is far from balanced.
const SWEEPS: usize = 6;

/// The cell sizes of one sample, summed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SampleSizes {
    pub(super) n_cells: f64,
    pub(super) sum: f64,
    pub(super) squares: f64,
}

impl SampleSizes {
    pub(super) fn of(sample_of_cell: &[u32], cell_sizes: &[f32], n_samples: usize) -> Vec<Self> {
        let mut samples = vec![Self::default(); n_samples];
        for (&sample, size) in sample_of_cell.iter().zip(cell_sizes.iter().map(|&size| f64::from(size))) {
            let Self { n_cells, sum, squares } = samples[sample as usize];
            samples[sample as usize] = Self { n_cells: n_cells + 1.0, sum: sum + size, squares: squares + size * size };
        }
        samples
    }
}

/// One entry for each sample.
pub(super) struct Pseudobulk {
    sums: Vec<f64>,
    /// Without any effect: the expected sum, and what the dispersion of cells adds to its relative variance.
    expected: Vec<[f32; 2]>,
}

impl Pseudobulk {
    pub(super) fn new(column: &Column, sample_of_cell: &[u32], cell_sizes: &[f32], samples: &[SampleSizes]) -> Self {
        let mut moments = vec![[0.0; 3]; samples.len()];
        for &[cell, count] in column {
            let (count, [sum, squares, with_size]) =
                (f64::from(count), &mut moments[sample_of_cell[cell as usize] as usize]);
            *sum += count;
            *squares += count * count;
            *with_size += count * f64::from(cell_sizes[cell as usize]);
        }
        let (mut excess, mut per_dispersion) = (0.0, 0.0);
        for (&[sum, squares, with_size], sizes) in moments.iter().zip(samples) {
            // The second factor is the share of the variance that fitting the sample's own mean leaves.
            let (rate, left) = (sum / sizes.sum, 1.0 - sizes.squares / (sizes.sum * sizes.sum));
            excess += squares - 2.0 * rate * with_size + rate * rate * sizes.squares - sum * left;
            per_dispersion += rate * (sum - 1.0) / sizes.sum * sizes.squares * left;
        }
        let dispersion = if per_dispersion > 1e-9 { (excess / per_dispersion).clamp(0.0, 100.0) } else { 0.0 };
        let sums: Vec<f64> = moments.iter().map(|moments| moments[0]).collect();
        let rate = sums.iter().sum::<f64>() / samples.iter().map(|sizes| sizes.sum).sum::<f64>();
        let expected = |sizes: &SampleSizes| [rate * sizes.sum, dispersion * sizes.squares / (sizes.sum * sizes.sum)];
        Self { sums, expected: samples.iter().map(|sizes| expected(sizes).map(|value| value as f32)).collect() }
    }

    /// For a gene that has exposures of its own.
    pub(super) fn exposed(column: &Column, sample_of_cell: &[u32], exposures: &[f32], n_samples: usize) -> Self {
        Self::new(column, sample_of_cell, exposures, &SampleSizes::of(sample_of_cell, exposures, n_samples))
    }

    pub(super) fn total(&self) -> f64 {
        self.sums.iter().sum()
    }
}

/// What one gene says about the variance of an effect's factors (DerSimonian and Laird).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evidence {
    /// The weighted mean square between levels. Its expectation is the variance plus `noise`.
    pub(super) mean_square: f64,
    /// Infinite if the gene says nothing.
    pub(super) noise: f64,
}

/// The structure that all genes of a cell type share.
pub(super) struct Structure {
    pub(super) groupings: Groupings,
    pub(super) samples: Vec<SampleSizes>,
    /// For each effect, the others that are not nested in it. Those that are count as its noise.
    pub(super) contexts: Vec<Vec<usize>>,
    /// For each effect, its degrees of freedom beyond its context.
    pub(super) degrees: Vec<usize>,
}

impl Structure {
    pub(super) fn new(groupings: Groupings, samples: Vec<SampleSizes>) -> Self {
        let effects = || 0..groupings.0.len();
        let context =
            |effect| effects().filter(|&other| other != effect && !groupings.is_nested(other, effect)).collect();
        let contexts: Vec<Vec<usize>> = effects().map(context).collect();
        let degrees = effects().map(|effect| groupings.degrees_beyond(effect, &contexts[effect])).collect();
        Self { groupings, samples, contexts, degrees }
    }

    /// `variances` has those of the finer effects.
    pub(super) fn evidence(&self, gene: &Pseudobulk, effect: usize, variances: &[f64]) -> Evidence {
        let (context, noise) = (&self.contexts[effect], self.nested_variance(effect, variances));
        let mut factors = self.unit_factors();
        // The context is fitted freely; without one, only the mean is, and that happens below.
        for &other in context.iter().cycle().take(if context.len() > 1 { SWEEPS * context.len() } else { 2 }) {
            let levels = self.compare(gene, other, &factors, context, noise);
            for (factor, (observed, expected)) in factors[other].iter_mut().zip(levels) {
                *factor *= if expected > 0.0 { observed / expected } else { 1.0 };
            }
        }
        let levels = self.compare(gene, effect, &factors, context, noise);
        let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
            levels.iter().filter(|level| level.1 > 0.0).map(|&(observed, expected)| term(observed, expected)).sum()
        };
        let weight = sum(&|_, expected| expected);
        let mean = sum(&|observed, _| observed) / weight;
        let statistic = sum(&|observed, expected| (observed / mean - expected).powi(2) / expected);
        let typical_weight = (weight - sum(&|_, expected| expected * expected) / weight) / (levels.len() - 1) as f64;
        if typical_weight > 1e-9 {
            Evidence {
                mean_square: statistic / (self.degrees[effect] as f64 * typical_weight),
                noise: typical_weight.recip(),
            }
        } else {
            Evidence { mean_square: 0.0, noise: f64::INFINITY }
        }
    }

    /// For each effect and level, the posterior mean of its factor under a Gamma prior with the effect's variance.
    pub(super) fn factors(&self, gene: &Pseudobulk, variances: &[f64]) -> Vec<Vec<f64>> {
        let mut factors = self.unit_factors();
        for _ in 0..if factors.len() > 1 { SWEEPS } else { 1 } {
            for effect in (0..factors.len()).filter(|&effect| variances[effect] > 0.0) {
                let noise = self.nested_variance(effect, variances);
                // A level is weighed at its current factor, so that a strong effect is not mistaken for noise.
                let levels =
                    self.compare(gene, effect, &factors, &[&self.contexts[effect][..], &[effect]].concat(), noise);
                let prior = variances[effect].recip();
                for (factor, (observed, expected)) in factors[effect].iter_mut().zip(levels) {
                    *factor = (prior + observed) / (prior + expected / *factor);
                }
            }
        }
        factors
    }

    fn unit_factors(&self) -> Vec<Vec<f64>> {
        self.groupings.0.iter().map(|grouping| vec![1.0; grouping.terms.len()]).collect()
    }

    /// The variance that nested effects add to a sample, as if each sample had its own.
    fn nested_variance(&self, effect: usize, variances: &[f64]) -> f64 {
        let nested = (effect + 1..variances.len()).filter(|other| !self.contexts[effect].contains(other));
        nested
            .map(|other| variances[other] * self.samples.len() as f64 / self.groupings.0[other].terms.len() as f64)
            .sum()
    }

    /// For each level of an effect, the weighted counts that were observed and that the `included` effects expect.
    fn compare(
        &self,
        gene: &Pseudobulk,
        effect: usize,
        factors: &[Vec<f64>],
        included: &[usize],
        noise: f64,
    ) -> Vec<(f64, f64)> {
        let mut expected: Vec<f64> = gene.expected.iter().map(|plain| plain[0].into()).collect();
        for &other in included {
            let (level_of, factors) = (&self.groupings.0[other].level_of, &factors[other]);
            expected.iter_mut().zip(level_of).for_each(|(expected, &level)| *expected *= factors[level]);
        }
        let mut levels = vec![(0.0, 0.0); factors[effect].len()];
        let samples = expected.iter().zip(&gene.sums).zip(&gene.expected);
        for (((expected, sum), plain), &level) in samples.zip(&self.groupings.0[effect].level_of) {
            let (weight, level) = (1.0 / (1.0 + (f64::from(plain[1]) + noise) * expected), &mut levels[level]);
            *level = (level.0 + weight * sum, level.1 + weight * expected);
        }
        levels
    }
}
