//! A marginal's distribution function at many counts, most of them small, in cells of several exposures.

use multiversion::multiversion;

use super::Marginal;
use super::exposure::Bin;
use crate::math::lanes;

/// Beyond this, a continued fraction is cheaper than summing on.
const MAX_SUMMED: u32 = 255;
/// Up to here, single precision gives P(0) to two parts in a million, far below what binning the exposures changes.
const MAX_ROUGH_MEAN: f64 = 4.0;

/// The sums of the mass recurrence, for all bins side by side.
pub(crate) struct Cumulatives<'a> {
    marginal: Marginal,
    bins: &'a [Bin],
    /// Bins x counts: P(X <= count).
    sums: Vec<f64>,
}

impl<'a> Cumulatives<'a> {
    /// Quick for counts up to `largest`.
    pub(crate) fn new(marginal: Marginal, bins: &'a [Bin], largest: u32) -> Self {
        Self { marginal, bins, sums: sums(marginal, bins, largest.min(MAX_SUMMED) as usize) }
    }

    /// P(X = 0) in each bin.
    pub(crate) fn zeros(&self) -> &[f64] {
        &self.sums[..self.bins.len()]
    }

    /// P(X <= count).
    pub(crate) fn at(&self, bin: usize, count: u32) -> f64 {
        self.summed(bin, count).unwrap_or_else(|| self.in_bin(bin).cdf(count))
    }

    /// P(X < count) and P(X <= count), for a positive count.
    #[inline]
    pub(crate) fn around(&self, bin: usize, count: u32) -> (f64, f64) {
        self.summed(bin, count - 1).zip(self.summed(bin, count)).unwrap_or_else(|| {
            let upper = self.in_bin(bin).cdf(count);
            (upper - self.in_bin(bin).pmf(count), upper)
        })
    }

    #[inline]
    fn summed(&self, bin: usize, count: u32) -> Option<f64> {
        self.sums.get(count as usize * self.bins.len() + bin).copied()
    }

    fn in_bin(&self, bin: usize) -> Marginal {
        self.marginal.scaled(self.bins[bin].exposure)
    }
}

#[multiversion(targets = "simd")]
fn sums(marginal: Marginal, bins: &[Bin], largest: usize) -> Vec<f64> {
    let (Marginal { mu, theta, pi }, n) = (marginal, bins.len());
    let (dispersion, mut values) = (theta.recip(), vec![0.0; (largest + 3) * n]);
    let (sums, state) = values.split_at_mut((largest + 1) * n);
    let (masses, rates) = state.split_at_mut(n);
    for ((mass, rate), bin) in masses.iter_mut().zip(&mut *rates).zip(bins) {
        let mean = mu * bin.exposure;
        *mass = lanes::exp(-mean as f32 * lanes::ln_1p_ratio((mean * dispersion) as f32)).into();
        *rate = mean / (1.0 + mean * dispersion);
    }
    for ((mass, sum), bin) in masses.iter_mut().zip(&mut *sums).zip(bins) {
        if n == 1 || mu * bin.exposure > MAX_ROUGH_MEAN {
            *mass = (-marginal.scaled(bin.exposure).zero_exponent()).exp();
        }
        *mass *= 1.0 - pi;
        *sum = pi + *mass;
    }
    for count in 0..largest {
        let growth = (1.0 + count as f64 * dispersion) / (count + 1) as f64;
        let (before, next) = sums[count * n..].split_at_mut(n);
        for (((sum, before), mass), rate) in next.iter_mut().zip(before).zip(&mut *masses).zip(&*rates) {
            // The floor keeps products out of the slow subnormal range.
            *mass = if *mass < 1e-280 { 0.0 } else { *mass * (rate * growth) };
            *sum = *before + *mass;
        }
    }
    values.truncate((largest + 1) * n);
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_match_the_continued_fraction() {
        let bins = [0.1, 1.0, 7.0].map(|exposure| Bin { exposure, n_cells: 1.0 });
        for (mu, theta) in [(0.01, 0.1), (3.9, f64::INFINITY), (30.0, 2.0), (900.0, 1e4)] {
            let marginal = Marginal { mu, theta, pi: 0.2 };
            let cumulatives = Cumulatives::new(marginal, &bins, 300);
            for (bin, count) in (0..3).flat_map(|bin| (1..300).map(move |count| (bin, count))) {
                let (exact, (lower, upper)) = (marginal.scaled(bins[bin].exposure), cumulatives.around(bin, count));
                assert!((lower - exact.cdf(count - 1)).abs() < 2e-6 && (upper - exact.cdf(count)).abs() < 2e-6);
            }
        }
    }
}
