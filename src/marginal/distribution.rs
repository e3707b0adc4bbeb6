//! Masses, distribution function and quantiles of a marginal, in double precision.

use statrs::function::gamma::gamma_ur;

use super::exposure::Bin;
use super::{Cumulatives, Marginal};
use crate::math::rising::{log_gamma_growth, log_rising};

impl Marginal {
    /// P(X = count).
    pub fn pmf(&self, count: u32) -> f64 {
        (1.0 - self.pi) * self.plain_log_pmf(count).exp() + if count == 0 { self.pi } else { 0.0 }
    }

    /// P(X <= count).
    pub fn cdf(&self, count: u32) -> f64 {
        self.pi + (1.0 - self.pi) * self.plain_cdf(count)
    }

    /// The smallest count whose [`cdf`](Self::cdf) reaches `probability`, or `u32::MAX` if none does.
    pub fn quantile(&self, probability: f64) -> u32 {
        let cumulatives = Cumulatives::new(*self, &[Bin { exposure: 1.0, n_cells: 1.0 }], 64);
        first_count(|count| cumulatives.at(0, count) >= probability)
    }

    /// -ln P(0) without zero inflation.
    pub(crate) fn zero_exponent(&self) -> f64 {
        if self.theta.is_infinite() { self.mu } else { self.theta * (self.mu / self.theta).ln_1p() }
    }

    fn plain_log_pmf(&self, count: u32) -> f64 {
        if count == 0 {
            return -self.zero_exponent();
        }
        let k = f64::from(count);
        if k > self.theta.max(30.0) {
            // Of the three gamma functions, the two largest are taken as a ratio.
            let ways = log_gamma_growth(k + 1.0, self.theta - 1.0) + (self.theta - 1.0) * (k + self.theta).ln();
            return ways - libm::lgamma(self.theta) - k * (self.theta / self.mu).ln_1p() - self.zero_exponent();
        }
        let rate = self.mu / (1.0 + self.mu / self.theta);
        log_rising(self.theta, 0, count) - libm::lgamma(k + 1.0) + k * rate.ln() - self.zero_exponent()
    }

    fn plain_cdf(&self, count: u32) -> f64 {
        if count == 0 || self.mu == 0.0 {
            return (-self.zero_exponent()).exp();
        }
        let next = f64::from(count) + 1.0;
        if self.theta.is_infinite() {
            return gamma_ur(next, self.mu);
        }
        let (p, q) = (self.theta / (self.theta + self.mu), self.mu / (self.theta + self.mu));
        let next_mass = self.plain_log_pmf(count).exp() * q * (self.theta + next - 1.0) / next;
        // Each fraction converges on its own side of the mean.
        if q * (self.theta + next + 2.0) > next + 1.0 {
            next_mass * next / self.theta * beta_fraction(self.theta, next, p)
        } else {
            1.0 - next_mass * beta_fraction(next, self.theta, q)
        }
    }
}

/// The first count that has `reached`, by doubling and bisection: at most 64 calls, monotone or not.
fn first_count(mut reached: impl FnMut(u32) -> bool) -> u32 {
    let (mut low, mut high) = (0, 0_u32);
    while high < u32::MAX && !reached(high) {
        (low, high) = (high + 1, 2 * high + 1);
    }
    while low < high {
        let middle = low + (high - low) / 2;
        if reached(middle) { high = middle } else { low = middle + 1 }
    }
    high
}

/// The continued fraction of the incomplete beta function (DLMF 8.17.22).
///
/// statrs stops it after 140 terms, too soon for read counts, which need about √min(a, b).
fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    // Each convergent is rescaled to a denominator of one.
    let (mut earlier_top, mut earlier_bottom, mut value) = (0.0, 1.0, 1.0_f64);
    for m in (0..200_000).map(f64::from) {
        let odd = -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0));
        let even = (m + 1.0) * (b - m - 1.0) * x / ((a + 2.0 * m + 1.0) * (a + 2.0 * m + 2.0));
        let (top, bottom) = (value + odd * earlier_top, 1.0 + odd * earlier_bottom);
        let scale = 1.0 / (bottom + even);
        let last = value;
        (earlier_top, earlier_bottom, value) = (top * scale, bottom * scale, (top + even * last) * scale);
        if (value - last).abs() <= 1e-13 * value.abs() {
            break;
        }
    }
    value
}
