//! Gamma quantiles of any shape in constant time, from one table that all models share.
//!
//! The table holds √shape · ln(quantile / shape), which is smooth and tends to the normal score as the
//! shape grows. Rows are computed on first use and interpolated by cubics.

use std::sync::OnceLock;

use statrs::function::gamma::{gamma_lr, gamma_ur, ln_gamma};

use super::root::falling_root;
use super::{lanes, normal_tail};

const MAX_SCORE: f32 = 7.5;
const COLUMNS_PER_UNIT: f32 = 16.0;
const COLUMNS: usize = (2.0 * MAX_SCORE * COLUMNS_PER_UNIT) as usize + 1;
const ROWS_PER_UNIT: f32 = 32.0;
/// Enough for shapes down to 1e-7.
const ROWS: usize = 284;

static TABLE: [OnceLock<[f32; COLUMNS]>; ROWS] = [const { OnceLock::new() }; ROWS];

/// ln(quantile / mean) of a Gamma distribution with coefficient of variation `cv`, at a normal score.
#[inline]
pub(crate) fn log_relative_quantile(cv: f32, score: f32) -> f32 {
    let (top, row_weights) = stencil(lanes::ln(1.0 + 2.0 * cv) * ROWS_PER_UNIT, ROWS);
    let (left, column_weights) = stencil((score + MAX_SCORE) * COLUMNS_PER_UNIT, COLUMNS);
    let mut sums = [0.0; 4];
    for (index, weight) in (top..).zip(row_weights) {
        let row = &TABLE[index].get_or_init(|| table_row(index))[left..left + 4];
        for (sum, value) in sums.iter_mut().zip(row) {
            *sum += weight * value;
        }
    }
    cv * sums.iter().zip(column_weights).map(|(sum, weight)| sum * weight).sum::<f32>()
}

/// The first of four grid points around `position`, and their Lagrange weights.
#[inline(always)]
fn stencil(position: f32, len: usize) -> (usize, [f32; 4]) {
    let position = lanes::at_most(lanes::at_least(position, 0.0), (len - 1) as f32);
    let first = (position as i32 - 1).clamp(0, len as i32 - 4);
    let [a, b, c, d] = [0.0, 1.0, 2.0, 3.0].map(|node| position - first as f32 - node);
    const SIXTH: f32 = 1.0 / 6.0;
    (first as usize, [-SIXTH * b * (c * d), 0.5 * a * (c * d), -0.5 * d * (a * b), SIXTH * c * (a * b)])
}

#[cold]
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
                let x = shape * f64::from(log_relative_quantile(shape.powf(-0.5) as f32, score as f32)).exp();
                if x > 1e-12 {
                    let tail = if score < 0.0 { gamma_lr(shape, x) } else { gamma_ur(shape, x) };
                    assert!((tail / normal_tail(score.abs()) - 1.0).abs() < 1e-3, "{shape} {score}");
                }
            }
        }
    }
}
