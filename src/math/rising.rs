//! The logarithm of Γ(θ + to) / Γ(θ + from) / θ^(to - from), and its derivatives in ln θ.
//!
//! Differences of log-gamma values lose every digit as θ grows toward the Poisson limit. These sums
//! of ln(1 + j / θ) over `from..to` do not: short runs are added up, and long ones use Stirling's series.

/// Where the terms added one by one end. Beyond it θ + j is at least ten, and the series is good to 1e-10.
fn series_start(theta: f64, from: u32, to: u32) -> u32 {
    if to - from <= 4 { to } else { ((10.0 - theta).ceil() as u32).clamp(from, to) }
}

pub(crate) fn log_rising(theta: f64, from: u32, to: u32) -> f64 {
    if theta.is_infinite() {
        return 0.0;
    }
    let start = series_start(theta, from, to);
    let product: f64 = (from..start).map(|j| 1.0 + f64::from(j) / theta).product();
    let mut sum = product.ln();
    if start < to {
        let span = f64::from(to - start);
        sum += log_gamma_growth(theta + f64::from(start), span) + span * (f64::from(to) / theta).ln_1p();
    }
    sum
}

/// ln Γ(x + span) - ln Γ(x) - span · ln(x + span), where x and x + span are at least ten.
pub(crate) fn log_gamma_growth(x: f64, span: f64) -> f64 {
    let stirling = |v: f64| (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * v * v)) / (v * v)) / v;
    (x - 0.5) * (span / x).ln_1p() - span + stirling(x + span) - stirling(x)
}

/// The first and second derivative of [`log_rising`] in ln θ, for a finite θ.
pub(crate) fn log_rising_slopes(theta: f64, from: u32, to: u32) -> (f64, f64) {
    let start = series_start(theta, from, to);
    let (mut first, mut second) = (0.0, 0.0);
    for j in from.max(1)..start {
        let share = f64::from(j) / (theta + f64::from(j));
        first -= share;
        second += share * (1.0 - share);
    }
    if start < to {
        let span = f64::from(to - start);
        let (x, y) = (1.0 / (theta + f64::from(start)), 1.0 / (theta + f64::from(to)));
        let digamma_rest = |v: f64| v * v * (1.0 / 12.0 - v * v * (1.0 / 120.0 - v * v / 252.0));
        let trigamma_rest = |v: f64| v * v * (0.5 + v * (1.0 / 6.0 - v * v * (1.0 / 30.0 - v * v / 42.0)));
        let reciprocals = (span * x).ln_1p() + 0.5 * span * x * y + digamma_rest(x) - digamma_rest(y);
        let squares = span * x * y + trigamma_rest(x) - trigamma_rest(y);
        first += theta * reciprocals - span;
        second += theta * (reciprocals - theta * squares);
    }
    (first, second)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_match_the_plain_sums() {
        for theta in [1e-6, 0.3, 9.5, 40.0, 1e4, 1e9] {
            for (from, to) in [(0, 1), (0, 7), (3, 60), (500, 510), (2, 30_000)] {
                let sum = |term: &dyn Fn(f64) -> f64| (from..to).map(|j| term(j.into())).sum::<f64>();
                let close = |ours: f64, plain: f64| (ours - plain).abs() < 1e-8 * (1.0 + plain.abs());
                let (first, second) = log_rising_slopes(theta, from, to);
                assert!(close(log_rising(theta, from, to), sum(&|j| (j / theta).ln_1p())));
                assert!(close(first, sum(&|j| -j / (theta + j))));
                assert!(close(second, sum(&|j| j * theta / (theta + j).powi(2))));
            }
        }
    }
}
