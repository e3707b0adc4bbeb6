//! Gamma quantiles of any shape in constant time, from one table that all models share.
//!
//! The table holds √shape · ln(quantile / shape), which is smooth and tends to the normal score as the
//! shape grows. Rows are computed on first use and interpolated by cubics.

use std::sync::OnceLock;

use statrs::function::gamma::{gamma_lr, gamma_ur, ln_gamma};

use super::lanes::LANES;
use super::root::falling_root;
use super::{lanes, normal_tail};

const MAX_SCORE: f32 = 7.5;
const COLUMNS_PER_UNIT: f32 = 16.0;
const COLUMNS: usize = (2.0 * MAX_SCORE * COLUMNS_PER_UNIT) as usize + 1;
const ROWS_PER_UNIT: f32 = 32.0;
/// Enough for shapes down to 1e-7.
const ROWS: usize = 284;

type Lanes = [f32; LANES];

/// Each row side by side with the next three, so that a lookup reads 64 bytes in a row.
static TABLE: [OnceLock<Box<[[f32; 4]; COLUMNS]>>; ROWS] = [const { OnceLock::new() }; ROWS];

/// ln(quantile / mean) of Gamma distributions with these coefficients of variation, at normal scores.
///
/// Only the first `len` are computed.
#[inline(always)]
pub(crate) fn log_relative_quantiles(cv: &Lanes, score: &Lanes, len: usize) -> Lanes {
    let (tops, row_weights) = stencils(cv, ROWS, |cv| lanes::ln(1.0 + 2.0 * cv) * ROWS_PER_UNIT);
    let (lefts, column_weights) = stencils(score, COLUMNS, |score| (score + MAX_SCORE) * COLUMNS_PER_UNIT);
    let mut columns = [[0.0; 4]; LANES];
    for lane in 0..len.min(LANES) {
        let rows = TABLE[tops[lane] as usize].get_or_init(|| four_rows(tops[lane] as usize));
        let (near, mut sums) = (&rows[lefts[lane] as usize..][..4], [0.0; 4]);
        for column in 0..4 {
            (0..4).for_each(|row| sums[row] += column_weights[column][lane] * near[column][row]);
        }
        columns[lane] = sums;
    }
    let mut quantiles = *cv;
    for lane in 0..LANES {
        let term = |row: usize| row_weights[row][lane] * columns[lane][row];
        quantiles[lane] *= (term(0) + term(1)) + (term(2) + term(3));
    }
    quantiles
}

/// The first of four grid points around each position, and their Lagrange weights.
#[inline(always)]
fn stencils(values: &Lanes, len: usize, position: impl Fn(f32) -> f32) -> ([u32; LANES], [Lanes; 4]) {
    const SIXTH: f32 = 1.0 / 6.0;
    /// Adding this rounds to an integer and leaves it in the low bits.
    const ROUNDER: f32 = 8_388_608.0;
    let (mut firsts, mut weights) = ([0; LANES], [[0.0; LANES]; 4]);
    for lane in 0..LANES {
        let position = lanes::at_most(lanes::at_least(position(values[lane]), 0.0), (len - 1) as f32);
        let first = lanes::at_most(lanes::at_least(position - 1.5, 0.0), (len - 4) as f32) + ROUNDER;
        let a = position - (first - ROUNDER);
        let (b, c, d) = (a - 1.0, a - 2.0, a - 3.0);
        firsts[lane] = first.to_bits() - ROUNDER.to_bits();
        (weights[0][lane], weights[1][lane]) = (-SIXTH * b * (c * d), 0.5 * a * (c * d));
        (weights[2][lane], weights[3][lane]) = (-0.5 * d * (a * b), SIXTH * c * (a * b));
    }
    (firsts, weights)
}

#[cold]
fn four_rows(top: usize) -> Box<[[f32; 4]; COLUMNS]> {
    static SINGLE: [OnceLock<Box<[f32; COLUMNS]>>; ROWS] = [const { OnceLock::new() }; ROWS];
    let rows = [0, 1, 2, 3].map(|at| SINGLE[top + at].get_or_init(|| Box::new(table_row(top + at))));
    Box::new(std::array::from_fn(|column| rows.map(|row| row[column])))
}

fn table_row(row: usize) -> [f32; COLUMNS] {
    let cv = 0.5 * (row as f64 / f64::from(ROWS_PER_UNIT)).exp_m1();
    let shape = cv.powi(-2);
    let mut last = shape.ln();
    std::array::from_fn(|column| {
        let score = column as f32 / COLUMNS_PER_UNIT - MAX_SCORE;
        if row == 0 {
            return score;
        }
        last = log_quantile(shape, score.into(), last);
        ((last - shape.ln()) / cv) as f32
    })
}

fn log_quantile(shape: f64, score: f64, guess: f64) -> f64 {
    let outer = normal_tail(score.abs());
    let log_below = if score < 0.0 { outer.ln() } else { (-outer).ln_1p() };
    // The first term of the lower tail's series: a bound always, and exact for tiny quantiles.
    let floor = (log_below + libm::lgamma(shape + 1.0)) / shape;
    if floor < -16.0 {
        return floor;
    }
    let log_gamma = ln_gamma(shape);
    let mismatch = |log_x: f64| {
        let x = log_x.exp();
        let (tail, sign) = if score < 0.0 { (gamma_lr(shape, x), -1.0) } else { (gamma_ur(shape, x), 1.0) };
        (sign * (tail / outer).ln(), -(shape * log_x - x - log_gamma).exp() / tail)
    };
    falling_root(mismatch, guess, (floor, (shape + 9.0 * shape.sqrt() + 45.0).ln()), 1e-6).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_invert_the_distribution_function() {
        for shape in [1e-5_f64, 0.003, 0.07, 0.6, 1.0, 4.2, 90.0, 7e3, 1e6] {
            for step in -55..=55 {
                let score = 0.107 * f64::from(step);
                let log_relative = log_relative_quantiles(&[shape.powf(-0.5) as f32; LANES], &[score as f32; LANES], 1);
                let x = shape * f64::from(log_relative[0]).exp();
                if x > 1e-12 {
                    let tail = if score < 0.0 { gamma_lr(shape, x) } else { gamma_ur(shape, x) };
                    assert!((tail / normal_tail(score.abs()) - 1.0).abs() < 1e-3, "{shape} {score}");
                }
            }
        }
    }
}
