//! One gene's curve in one patch.

use faer::{ColRef, RowRef};

use super::basis::Basis;
use super::patch::value;
use super::prior::Prior;
use super::regression::{Regression, Residuals, Sums, mean_rate};
use super::{Curve, CurveStatus};
use crate::math::lanes;

/// The cells that must express a gene for it to get a curve, and for its statistic to be about chi-square.
const MIN_POSITIVES: f64 = 5.0;
const MIN_TESTED: f64 = 10.0;
/// In squared standard errors. A curve that is nearer to the flat one is made flat.
const MIN_DISTANCE: f64 = 0.1;
/// Beyond this gain in log marginal likelihood, or this relative rise of the mean, one step from the flat curve is too few.
const GENTLE_GAIN: f32 = 10.0;
const GENTLE_RISE: f64 = 2.0;
/// In natural logarithms: how far a curve may go below its mean, and above the highest bin that has cells.
pub(super) const MAX_FALL: f32 = 9.0;
const MAX_OVERSHOOT: f32 = 1.0;
const MAX_CLAMPS: usize = 30;

fn at_flat<'a>(basis: &'a Basis, bins: &'a [Sums]) -> Option<Regression<'a>> {
    (basis.n_tested() > 1 && positives(bins) >= MIN_POSITIVES).then(|| Regression::flat(basis, bins))
}

fn positives(bins: &[Sums]) -> f64 {
    bins.iter().map(|bin| bin.positives).sum()
}

/// What the prior learns from a gene, unless it is too rare.
pub(super) fn residuals(basis: &Basis, bins: &[Sums]) -> Option<Residuals> {
    Some(at_flat(basis, bins)?.residuals())
}

/// Also returns the spline's coefficients, unless it is flat. They leave the gene's expected total as it is.
pub(super) fn fit(prior: &Prior, hints: RowRef<'_, f32>, bins: &[Sums]) -> (Curve, Option<Vec<f32>>) {
    let basis = &prior.basis;
    let Some(mut regression) = at_flat(basis, bins) else { return (Curve::default(), None) };
    let residuals = regression.residuals();
    let (statistic, degrees) = if positives(bins) < MIN_TESTED {
        (0.0, 0)
    } else {
        (residuals.score_statistic(basis) as f32, basis.n_tested() as u32 - 1)
    };
    let flat = Curve { status: CurveStatus::Flat, statistic, degrees, edf: 0.0 };
    let posterior = prior.posterior(hints, &residuals);
    if residuals.information * posterior.coefficients.iter().map(|x| x * x).sum::<f64>() < MIN_DISTANCE {
        return (flat, None);
    }
    let step = (posterior.gain < GENTLE_GAIN).then(|| basis.logarithm(&posterior.coefficients));
    let fitted = match step {
        Some((coefficients, rise)) if rise < GENTLE_RISE => Some((coefficients, posterior.edf)),
        _ => {
            let (centres, _) = basis.logarithm(&posterior.predicted);
            regression.converge(&centres, &basis.variances[posterior.roughness], posterior.scale)
        }
    };
    fitted.map_or((flat, None), |(coefficients, edf)| {
        let varies = Curve { status: CurveStatus::Varies, edf: edf as f32, ..flat };
        (varies, Some(spline(basis, bins, ColRef::from_slice(&coefficients))))
    })
}

/// A spline lies between its coefficients, so bounding them bounds the mean where there were no cells.
fn spline(basis: &Basis, bins: &[Sums], coefficients: ColRef<'_, f64>) -> Vec<f32> {
    let terms = basis.splines.subcols(0, coefficients.nrows()) * coefficients;
    let mut spline: Vec<f32> = terms.iter().map(|&term| term as f32).collect();
    // Lowering a coefficient may lower the highest bin, and with it the bound.
    for _ in 0..MAX_CLAMPS {
        let highest = basis.stencils.iter().map(|stencil| value(stencil, &spline)).fold(f32::MIN, f32::max);
        spline.iter_mut().for_each(|term| *term = (*term - highest).clamp(-2.0 * MAX_FALL, MAX_OVERSHOOT));
        if highest.abs() < 0.01 {
            break;
        }
    }
    // The fit itself can run far above a lone cell beyond a steep rise, so the counts set a bound too.
    let exposure: f64 = bins.iter().map(|bin| bin.exposure).sum();
    let highest_rate = bins.iter().map(|bin| bin.count / bin.exposure).fold(0.0, f64::max);
    let ceiling = (highest_rate / mean_rate(bins)).ln() as f32 + MAX_OVERSHOOT;
    for _ in 0..MAX_CLAMPS {
        let expected = |(stencil, bin): (_, &Sums)| bin.exposure * f64::from(lanes::exp(value(stencil, &spline)));
        let log_mean = (basis.stencils.iter().zip(bins).map(expected).sum::<f64>() / exposure).ln() as f32;
        let is_bounded = spline.iter().all(|term| term - log_mean < ceiling + 0.01);
        spline.iter_mut().for_each(|term| *term = (*term - log_mean).min(ceiling + 0.01));
        if is_bounded {
            break;
        }
    }
    spline.iter().map(|term| term.clamp(-MAX_FALL, MAX_FALL)).collect()
}
