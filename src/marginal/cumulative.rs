//! A marginal's distribution function at many counts, most of them small.

use super::Marginal;

/// Beyond this, a continued fraction is cheaper than summing on.
const MAX_SUMMED: u32 = 255;

/// Sums the mass recurrence as far as it is asked to, and keeps the sums.
#[derive(Clone)]
pub(crate) struct Cumulative {
    marginal: Marginal,
    /// P(X = 0), which is all that most genes need.
    zero: f64,
    /// P(X <= count), from a count of one.
    sums: Vec<f64>,
    /// The mass of the last count summed, without the extra zeros.
    mass: f64,
}

impl Cumulative {
    pub(crate) fn new(marginal: Marginal) -> Self {
        let mass = (1.0 - marginal.pi) * (-marginal.zero_exponent()).exp();
        Self { marginal, zero: marginal.pi + mass, sums: Vec::new(), mass }
    }

    /// P(X <= count).
    pub(crate) fn at(&mut self, count: u32) -> f64 {
        if count == 0 {
            return self.zero;
        }
        if count > MAX_SUMMED {
            return self.marginal.cdf(count);
        }
        if self.sums.len() < count as usize {
            self.sum_to(count as usize);
        }
        self.sums[count as usize - 1]
    }

    /// P(X < count) and P(X <= count), for a positive count.
    pub(crate) fn around(&mut self, count: u32) -> (f64, f64) {
        let upper = self.at(count);
        (if count > MAX_SUMMED { upper - self.marginal.pmf(count) } else { self.at(count - 1) }, upper)
    }

    fn sum_to(&mut self, count: usize) {
        let Marginal { mu, theta, .. } = self.marginal;
        let (rate, ratio) = (mu / (1.0 + mu / theta), mu / (mu + theta));
        let mut sum = self.sums.last().copied().unwrap_or(self.zero);
        for k in self.sums.len()..count {
            self.mass *= (rate + ratio * k as f64) / (k + 1) as f64;
            sum += self.mass;
            self.sums.push(sum);
        }
    }
}
