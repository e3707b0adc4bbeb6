//! The negative binomial likelihood ratio test, with library sizes as offsets.
//!
//! Apart from its gamma functions, the likelihood sums a smooth function of each cell's log size. That function is
//! interpolated between a dozen Chebyshev nodes, so a step of the fit costs a dozen terms and not one a cell.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::{Cells, MIN_CELLS, tails};
use crate::counts::{Column, Columns};
use crate::marginal::{Exposures, Histogram};
use crate::math::rising::{log_rising, log_rising_slopes};
use crate::math::root::falling_root;
use crate::{MAX_THETA, MIN_THETA, Result};

/// Of Newton's last step in a logarithm. The likelihood's error is about its fourth power.
const TOLERANCE: f64 = 1e-2;

pub(super) fn p_values(cells: &Cells<'_>) -> Result<Vec<f64>> {
    let (columns, nodes) = (Columns::new(cells.counts, cells.control)?, Nodes::new(cells));
    let one_bin = Exposures::new(&[1.0]);
    let test = |histogram: &mut Histogram, gene| {
        cells.control.check()?;
        let column = columns.column(gene);
        if (column.len() as f64) < MIN_CELLS {
            return Ok(f64::NAN);
        }
        histogram.fill(column, &one_bin);
        let apart = nodes.groups(cells, column);
        let together = Group::new(apart[0].terms.iter().zip(&apart[1].terms).map(|(a, b)| Term {
            size: a.size,
            n_cells: a.n_cells + b.n_cells,
            sum: a.sum + b.sum,
        }));
        let (null, theta) = maximum(&mut [together], histogram, None);
        let mut expressed: Vec<Group> = apart.into_iter().filter(|group| group.sum > 0.5).collect();
        Ok(tails::chi_square(2.0 * (maximum(&mut expressed, histogram, theta).0 - null).max(0.0)))
    };
    (0..cells.counts.n_genes()).into_par_iter().map_init(Histogram::default, test).collect()
}

/// Stand-ins for the cells' sizes, between which each cell is divided by its interpolation weights.
struct Nodes {
    sizes: Vec<f64>,
    /// Cells x nodes. Empty cells have none.
    weights: Vec<f64>,
    /// For each group and node.
    n_cells: [Vec<f64>; 2],
}

impl Nodes {
    fn new(cells: &Cells<'_>) -> Self {
        let logs = cells.sizes.iter().filter(|&&size| size > 0.0).map(|size| size.ln());
        let (low, high) = (logs.clone().fold(f64::MAX, f64::min), logs.fold(0.0, f64::max));
        let (middle, radius) = (0.5 * (low.min(high) + high), (0.5 * (high - low)).max(0.01));
        let n = 6 + (4.0 * radius) as usize;
        let logs: Vec<f64> = (0..n).map(|at| middle + radius * (PI * (at as f64 + 0.5) / n as f64).cos()).collect();
        let lagrange = |at: usize, x: f64| -> f64 {
            logs.iter().enumerate().filter(|other| other.0 != at).map(|(_, other)| x - other).product()
        };
        let scales: Vec<f64> = (0..n).map(|at| lagrange(at, logs[at])).collect();
        let (mut weights, mut n_cells) = (vec![0.0; n * cells.sizes.len()], [vec![0.0; n], vec![0.0; n]]);
        for (cell, size) in cells.sizes.iter().enumerate().filter(|(_, size)| **size > 0.0) {
            let log_size = size.ln();
            for (at, weight) in weights[cell * n..][..n].iter_mut().enumerate() {
                *weight = lagrange(at, log_size) / scales[at];
                n_cells[cells.group(cell)][at] += *weight;
            }
        }
        Self { sizes: logs.iter().map(|log| log.exp()).collect(), weights, n_cells }
    }

    fn groups(&self, cells: &Cells<'_>, column: &Column) -> [Group; 2] {
        let n = self.sizes.len();
        let mut sums = vec![0.0; 2 * n];
        for &[cell, count] in column {
            let (cell, count) = (cell as usize, f64::from(count));
            let (sums, weights) = (&mut sums[cells.group(cell) * n..][..n], &self.weights[cell * n..][..n]);
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += count * weight);
        }
        let term = |group: usize, at: usize| Term {
            size: self.sizes[at],
            n_cells: self.n_cells[group][at],
            sum: sums[group * n + at],
        };
        [0, 1].map(|group| Group::new((0..n).map(|at| term(group, at))))
    }
}

/// The cells of one size, and the sum of their counts.
struct Term {
    size: f64,
    n_cells: f64,
    sum: f64,
}

/// Cells whose mean count is `rate` times their size.
struct Group {
    terms: Vec<Term>,
    sum: f64,
    rate: f64,
}

impl Group {
    /// With the Poisson estimate of the rate.
    fn new(terms: impl Iterator<Item = Term>) -> Self {
        let terms: Vec<Term> = terms.collect();
        let sum: f64 = terms.iter().map(|term| term.sum).sum();
        Self { rate: sum / terms.iter().map(|term| term.n_cells * term.size).sum::<f64>(), sum, terms }
    }

    fn fit_rate(&mut self, theta: f64) {
        let slopes = |log_rate: f64| {
            let rate = log_rate.exp();
            self.terms.iter().fold((self.sum, 0.0), |(slope, curvature), term| {
                let (share, weight) = (rate * term.size / (rate * term.size + theta), term.sum + theta * term.n_cells);
                (slope - weight * share, curvature - weight * share * (1.0 - share))
            })
        };
        self.rate = falling_root(slopes, self.rate.ln(), (-60.0, 20.0), 0.1 * TOLERANCE).0.exp();
    }

    /// The first two derivatives in ln theta, without the gamma functions, as the rate follows its optimum.
    fn profile_slopes(&mut self, theta: f64) -> (f64, f64) {
        self.fit_rate(theta);
        let (mut slope, mut curvature, mut mixed, mut information) = (0.0, 0.0, 0.0, 0.0);
        for term in &self.terms {
            let (mean, scaled) = (self.rate * term.size, theta * term.n_cells);
            let (share, exponent) = (mean / (mean + theta), scaled * (mean / theta).ln_1p());
            let spread = (term.sum + scaled) * share * (1.0 - share);
            slope += (term.sum + scaled) * share - exponent;
            curvature += 2.0 * scaled * share - spread - exponent;
            mixed += spread - scaled * share;
            information += spread;
        }
        (slope, curvature + mixed * mixed / information)
    }

    /// Without the gamma functions, and up to a term that depends on the counts alone.
    fn log_likelihood(&self, theta: f64) -> f64 {
        let cost = |term: &Term| (term.sum + theta * term.n_cells) * (self.rate * term.size / theta).ln_1p();
        self.sum * self.rate.ln() - self.terms.iter().map(cost).sum::<f64>()
    }
}

/// The largest log-likelihood with a rate for each group, and its theta unless that is at the Poisson limit.
fn maximum(groups: &mut [Group], histogram: &Histogram, start: Option<f64>) -> (f64, Option<f64>) {
    let steps = histogram.steps();
    let total = |of: fn(&Term, f64) -> f64| -> f64 {
        groups.iter().flat_map(|group| group.terms.iter().map(|term| of(term, group.rate * term.size))).sum()
    };
    let squared_means = total(|term, mean| term.n_cells * mean * mean);
    // The squared deviations beyond Poisson's, which is also the slope in 1 / theta at that limit.
    let excess =
        histogram.total(|bin| bin.squares - bin.sum) - 2.0 * total(|term, mean| term.sum * mean) + squared_means;
    let theta = (excess > 0.0).then(|| {
        let slopes = |log_theta: f64| {
            let theta = log_theta.exp();
            let rising = steps.clone().map(|(from, to, n_cells)| {
                let slopes = log_rising_slopes(theta, from, to);
                (n_cells * slopes.0, n_cells * slopes.1)
            });
            let all = rising.chain(groups.iter_mut().map(|group| group.profile_slopes(theta)));
            all.fold((0.0, 0.0), |sum, slopes| (sum.0 + slopes.0, sum.1 + slopes.1))
        };
        let start = start.unwrap_or(squared_means / excess).max(MIN_THETA).ln();
        falling_root(slopes, start, (MIN_THETA.ln(), MAX_THETA.ln()), TOLERANCE).0.exp()
    });
    let at = theta.unwrap_or(1e6 * MAX_THETA);
    groups.iter_mut().for_each(|group| group.fit_rate(at));
    let rising: f64 = steps.map(|(from, to, n_cells)| n_cells * log_rising(at, from, to)).sum();
    (rising + groups.iter().map(|group| group.log_likelihood(at)).sum::<f64>(), theta)
}
