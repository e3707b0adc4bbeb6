//! Weighted least squares with many rows and few columns.

use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef, Side};

use super::products::product;

/// The normal equations of a weighted regression of each column of `responses` on `design`.
pub(crate) struct NormalEquations {
    gram: Mat<f64>,
    moments: Mat<f64>,
}

impl NormalEquations {
    pub(crate) fn new(design: MatRef<'_, f32>, weights: &[f32], responses: MatRef<'_, f32>) -> Self {
        let weighted = Mat::from_fn(design.nrows(), design.ncols(), |row, column| weights[row] * design[(row, column)]);
        let against = |right| {
            let sums = product(weighted.transpose(), right);
            Mat::from_fn(sums.nrows(), sums.ncols(), |row, column| f64::from(sums[(row, column)]))
        };
        Self { gram: against(design), moments: against(responses) }
    }

    /// The coefficients, with a ridge that is slight beside the typical column.
    pub(crate) fn solve(mut self) -> Mat<f32> {
        let (n, n_responses) = self.moments.shape();
        let ridge = 1e-4 * (0..n).map(|at| self.gram[(at, at)]).sum::<f64>() / n as f64;
        (0..n).for_each(|at| self.gram[(at, at)] += ridge);
        let solution = self.gram.llt(Side::Lower).map(|root| root.solve(&self.moments));
        Mat::from_fn(n, n_responses, |row, column| solution.as_ref().map_or(0.0, |found| found[(row, column)] as f32))
    }

    /// The best coefficients of the first response that are not negative, by coordinate descent.
    pub(crate) fn solve_non_negative(self) -> Mat<f32> {
        let n = self.gram.nrows();
        let mut solution = vec![0.0; n];
        for at in (0..n).cycle().take(500 * n).filter(|&at| self.gram[(at, at)] > 0.0) {
            let explained: f64 = (0..n).map(|other| self.gram[(other, at)] * solution[other]).sum();
            solution[at] = (solution[at] + (self.moments[(at, 0)] - explained) / self.gram[(at, at)]).max(0.0);
        }
        Mat::from_fn(n, 1, |row, _| solution[row] as f32)
    }
}
