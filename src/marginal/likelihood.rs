//! The log-likelihood of a histogram and its derivatives, with the gene's mean held at the observed one.
//!
//! Two parameters remain: t = ln theta, and the inflation b = -ln(1 - pi), which makes mu = mean · e^b.
//! With equal exposures the maximum has the observed mean anyway, so nothing is given up.

use super::{Histogram, Marginal};
use crate::math::rising::{log_rising, log_rising_slopes};

/// Derivatives, named by the parameters that they are taken in.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slopes {
    pub(super) b: f64,
    pub(super) t: f64,
    pub(super) bb: f64,
    pub(super) bt: f64,
    pub(super) tt: f64,
}

pub(super) struct Likelihood<'a> {
    histogram: &'a Histogram,
    mean: f64,
}

impl<'a> Likelihood<'a> {
    pub(super) fn new(histogram: &'a Histogram) -> Self {
        Self { histogram, mean: histogram.mean() }
    }

    pub(super) fn marginal(&self, theta: f64, inflation: f64) -> Marginal {
        Marginal { mu: self.mean * inflation.exp(), theta, pi: -(-inflation).exp_m1() }
    }

    /// Up to a term that depends on the counts alone.
    pub(super) fn value(&self, theta: f64, inflation: f64) -> f64 {
        let marginal = self.marginal(theta, inflation);
        let rising: f64 = self.histogram.steps().map(|(from, to, cells)| cells * log_rising(theta, from, to)).sum();
        rising
            + self.histogram.total(|bin| {
                let exponent = marginal.scaled(bin.exposure).zero_exponent();
                let log_zero =
                    if inflation > 0.0 { (marginal.pi + (-inflation - exponent).exp()).ln() } else { -exponent };
                bin.sum * (inflation - exponent / theta) - bin.positives * (inflation + exponent)
                    + (bin.n_cells - bin.positives) * log_zero
            })
    }

    /// The first two derivatives in t of the gamma functions, which [`Self::slopes`] leaves out.
    pub(super) fn rising_slopes(&self, theta: f64) -> (f64, f64) {
        self.histogram.steps().fold((0.0, 0.0), |(first, second), (from, to, cells)| {
            let slopes = log_rising_slopes(theta, from, to);
            (first + cells * slopes.0, second + cells * slopes.1)
        })
    }

    /// At an inflation of exactly zero, only the derivatives in t alone are meaningful.
    pub(super) fn slopes(&self, theta: f64, inflation: f64) -> Slopes {
        let marginal = self.marginal(theta, inflation);
        let keep = 1.0 - marginal.pi;
        let mut total = Slopes::default();
        for bin in &self.histogram.bins {
            let scaled = marginal.scaled(bin.exposure);
            // h = -ln P(0) without inflation, and r = mu / (mu + theta).
            let (exponent, r) = (scaled.zero_exponent(), scaled.mu / (scaled.mu + theta));
            let rate = scaled.mu * (1.0 - r);
            let h = Slopes {
                b: rate,
                t: exponent - rate,
                bb: rate * (1.0 - r),
                bt: rate * r,
                tt: exponent - rate - rate * r,
            };
            let curve = bin.sum * r * (1.0 - r);
            let plain = if inflation > 0.0 { bin.positives } else { bin.n_cells };
            total.b += bin.sum * (1.0 - r) - plain * (1.0 + h.b);
            total.t += bin.sum * r - plain * h.t;
            total.bb -= curve + plain * h.bb;
            total.bt += curve - plain * h.bt;
            total.tt -= curve + plain * h.tt;
            let zeros = bin.n_cells - plain;
            if zeros > 0.0 {
                let sampled = keep * (-exponent).exp();
                let (kept, sampled) = (keep / (marginal.pi + sampled), sampled / (marginal.pi + sampled));
                let (b, t) = (kept - sampled * (1.0 + h.b), -sampled * h.t);
                total.b += zeros * b;
                total.t += zeros * t;
                total.bb += zeros * (sampled * ((1.0 + h.b).powi(2) - h.bb) - kept - b * b);
                total.bt += zeros * (sampled * ((1.0 + h.b) * h.t - h.bt) - b * t);
                total.tt += zeros * (sampled * (h.t * h.t - h.tt) - t * t);
            }
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::marginal::Exposures;

    #[test]
    fn derivatives_match_finite_differences() {
        let mut histogram = Histogram::default();
        let exposures = Exposures::new(&[0.4, 0.4, 1.0, 1.0, 1.0, 2.5, 2.5, 2.5]);
        histogram.fill(&[[0, 1], [2, 3], [3, 3], [6, 90]], &exposures);
        let likelihood = Likelihood::new(&histogram);
        let (t, b, step) = (0.3_f64, 0.4, 1e-3);
        let at = |dt: f64, db: f64| likelihood.value((t + dt * step).exp(), b + db * step);
        let (slopes, rising) = (likelihood.slopes(t.exp(), b), likelihood.rising_slopes(t.exp()));
        for (analytic, numerical) in [
            (slopes.b, (at(0.0, 1.0) - at(0.0, -1.0)) / (2.0 * step)),
            (slopes.t + rising.0, (at(1.0, 0.0) - at(-1.0, 0.0)) / (2.0 * step)),
            (slopes.bb, (at(0.0, 1.0) + at(0.0, -1.0) - 2.0 * at(0.0, 0.0)) / (step * step)),
            (slopes.tt + rising.1, (at(1.0, 0.0) + at(-1.0, 0.0) - 2.0 * at(0.0, 0.0)) / (step * step)),
            (slopes.bt, (at(1.0, 1.0) + at(-1.0, -1.0) - at(1.0, -1.0) - at(-1.0, 1.0)) / (4.0 * step * step)),
        ] {
            assert!((analytic - numerical).abs() < 1e-4, "{analytic} {numerical}");
        }
    }
}
