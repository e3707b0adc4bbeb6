//! The functions that all genes of a patch share, ordered from smooth to rough (Demmler and Reinsch).

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{ColRef, Mat, Par, Side};

use super::patch::Stencil;
use super::{Patch, Point};
use crate::math::lanes;

/// The penalty on slope, against that on curvature, over a patch of length one. It shrinks noisy lines to flat ones.
const CURVE_TENSION: f64 = 4.0;
/// Tissues have thin layers, whose detail fades more slowly than that of a trajectory.
const SURFACE_TENSION: f64 = 300.0;
/// The powers of the penalty that a gene may have. A large but simple trend takes the higher, and gains no wiggles.
pub(super) const ROUGHNESSES: [f64; 2] = [1.0, 1.7];
/// Cells at a few positions are dealt into about this many bins, whose scatter tells chance from a trend.
const MIN_BINS: usize = 100;
const MAX_FUNCTIONS: usize = 120;
/// Functions whose prior variance is a smaller share of the first's are not determined by the cells.
const MIN_VARIANCE: f64 = 1e-8;

#[derive(Clone)]
pub(super) struct Basis {
    /// At the mean position of the cells in each bin. Empty bins are left out.
    pub(super) stencils: Vec<Stencil>,
    /// Of the cells' sizes, in each bin.
    pub(super) shares: Vec<f64>,
    /// Bins x functions. The first is constant; the others have mean zero, variance one and no correlation, over cells
    /// that are weighted by their sizes, as the information in small counts is.
    pub(super) values: Mat<f64>,
    /// Terms x functions: each as a spline, up to a constant.
    pub(super) splines: Mat<f64>,
    /// By roughness, the prior variance of each function's coefficient: infinite for the constant, then falling from one.
    pub(super) variances: [Vec<f64>; ROUGHNESSES.len()],
    /// Bins x the smoothest functions, the constant included: those that the test for variation looks at.
    pub(super) tested: Mat<f64>,
}

impl Basis {
    /// Also returns the bin of each point.
    pub(super) fn new(patch: &Patch, points: &[Point], sizes: &[f32]) -> (Self, Vec<usize>) {
        let is_curve = patch.knots[1].n_segments() == 0;
        let (bins, bin_of_point) = pool(patch, points, if is_curve { 8 } else { 2 });
        let stencils: Vec<_> = bins.iter().map(|(sum, n_cells)| patch.stencil(sum.map(|x| x / n_cells))).collect();
        let (mut shares, total) = (vec![0.0; bins.len()], lanes::sum_of(sizes, |size| size));
        bin_of_point.iter().zip(sizes).for_each(|(&bin, &size)| shares[bin] += f64::from(size) / total);

        let design = centred_design(&stencils, &shares, patch.n_terms());
        let mut functions = by_smoothness(&design, &shares, penalty(patch.shape())).unwrap_or_default();
        // More than this could follow single cells.
        functions.truncate(MAX_FUNCTIONS.min(points.len() / 2));
        let splines = Mat::from_fn(patch.n_terms(), functions.len() + 1, |term, at| {
            at.checked_sub(1).map_or(0.0, |at| functions[at].1[term])
        });
        let mut values = &design * &splines;
        values.col_as_slice_mut(0).fill(1.0);
        let variances = by_roughness(&Vec::from_iter(functions.iter().map(|function| function.0)));
        let n_tested = values.ncols().min(1 + (points.len() / 5).min(if is_curve { 5 } else { 20 }));
        let tested = values.subcols(0, n_tested).to_owned();
        (Self { stencils, shares, values, splines, variances, tested }, bin_of_point)
    }

    pub(super) fn n_tested(&self) -> usize {
        self.tested.ncols()
    }

    /// By the value of the smoothest function that is not constant.
    pub(super) fn ordered_bins(&self) -> Vec<usize> {
        let values = self.values.col_as_slice(1.min(self.values.ncols() - 1));
        let mut bins: Vec<usize> = (0..values.len()).collect();
        bins.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        bins
    }

    /// The same curves in other functions: the eigenvectors of a prior covariance of all coefficients but the constant's.
    pub(super) fn with_prior(&self, covariance: &Mat<f64>) -> Option<Self> {
        let (prior, n) = (covariance.self_adjoint_eigen(Side::Lower).ok()?, self.values.ncols());
        let mut rotation = Mat::<f64>::identity(n, n);
        rotation.get_mut(1.., 1..).copy_from(prior.U().reverse_cols());
        Some(Self {
            values: &self.values * &rotation,
            splines: &self.splines * &rotation,
            variances: by_roughness(&Vec::from_iter(prior.S().column_vector().iter().rev().copied())),
            ..self.clone()
        })
    }

    /// One step from the flat curve estimates a ratio less one, which overstates a rise in the logarithm.
    ///
    /// Returns the coefficients of the logarithm, and the highest rise of the step.
    pub(super) fn logarithm(&self, step: &[f64]) -> (Vec<f64>, f64) {
        let mut rises = &self.values * ColRef::from_slice(step);
        let highest = rises.iter().copied().fold(0.0, f64::max);
        for (rise, share) in rises.iter_mut().zip(&self.shares) {
            *rise = share * if *rise > 0.0 { lanes::ln(1.0 + *rise as f32).into() } else { *rise };
        }
        ((self.values.transpose() * rises).iter().copied().collect(), highest)
    }
}

/// The bins that have cells, each as the sum of their points and their number, and the bin of each point.
fn pool(patch: &Patch, points: &[Point], steps_per_segment: u32) -> (Vec<(Point, f64)>, Vec<usize>) {
    let steps = patch.knots.each_ref().map(|knots| (knots.n_segments() as u32 * steps_per_segment).max(1));
    let slots: Vec<usize> = points.iter().map(|&point| patch.bin(point, steps)).collect();
    let mut n_cells_in_slot = vec![0; (steps[0] * steps[1]) as usize];
    slots.iter().for_each(|&slot| n_cells_in_slot[slot] += 1);
    let n_replicates = (MIN_BINS / n_cells_in_slot.iter().filter(|&&n_cells| n_cells > 0).count().max(1)).max(1);
    let mut bin_of_replicate = vec![None; n_cells_in_slot.len() * n_replicates];
    let mut bins: Vec<(Point, f64)> = Vec::new();
    let place = |(point, slot): (&Point, usize)| {
        n_cells_in_slot[slot] -= 1;
        let replicate = slot * n_replicates + n_cells_in_slot[slot] % n_replicates;
        let bin = *bin_of_replicate[replicate].get_or_insert_with(|| {
            bins.push(Default::default());
            bins.len() - 1
        });
        let ([x, y], n_cells) = bins[bin];
        bins[bin] = ([x + point[0], y + point[1]], n_cells + 1.0);
        bin
    };
    let bin_of_point = points.iter().zip(slots).map(place).collect();
    (bins, bin_of_point)
}

/// From descending variances.
fn by_roughness(variances: &[f64]) -> [Vec<f64>; ROUGHNESSES.len()] {
    ROUGHNESSES.map(|power| {
        let falling = variances.iter().map(|variance| (variance / variances[0]).max(MIN_VARIANCE).powf(power));
        [f64::INFINITY].into_iter().chain(falling).collect()
    })
}

/// Bins x terms, each term with mean zero over the cells.
fn centred_design(stencils: &[Stencil], shares: &[f64], n_terms: usize) -> Mat<f64> {
    let mut design = Mat::zeros(stencils.len(), n_terms);
    for (bin, stencil) in stencils.iter().enumerate() {
        stencil.iter().for_each(|&(term, weight)| design[(bin, term)] += f64::from(weight));
    }
    for term in 0..n_terms {
        let values = design.col_as_slice_mut(term);
        let mean: f64 = values.iter().zip(shares).map(|(value, share)| value * share).sum();
        values.iter_mut().for_each(|value| *value -= mean);
    }
    design
}

/// The squared differences of the coefficients: a thin plate under tension.
fn penalty([width, height]: [usize; 2]) -> Mat<f64> {
    let tension = if height == 1 { CURVE_TENSION } else { SURFACE_TENSION } / (width.max(height) as f64).powi(2);
    /// Steps along x and y, each with its weight.
    type Stencil = &'static [(usize, usize, f64)];
    let differences: [(f64, Stencil); 5] = [
        (tension, &[(0, 0, -1.0), (1, 0, 1.0)]),
        (tension, &[(0, 0, -1.0), (0, 1, 1.0)]),
        (1.0, &[(0, 0, 1.0), (1, 0, -2.0), (2, 0, 1.0)]),
        (1.0, &[(0, 0, 1.0), (0, 1, -2.0), (0, 2, 1.0)]),
        (2.0, &[(0, 0, 1.0), (1, 0, -1.0), (0, 1, -1.0), (1, 1, 1.0)]),
    ];
    let n_terms = width * height;
    // A penalty on the constant makes it invertible, and changes nothing because the design is centred.
    let mut penalty = Mat::full(n_terms, n_terms, 1.0 / n_terms as f64);
    for term in 0..n_terms {
        let fits = |&(x, y, _): &(usize, usize, f64)| term % width + x < width && term / width + y < height;
        for (weight, difference) in differences.iter().filter(|(_, difference)| difference.iter().all(fits)) {
            for (x, y, factor) in *difference {
                for (other_x, other_y, other) in *difference {
                    penalty[(term + y * width + x, term + other_y * width + other_x)] += weight * factor * other;
                }
            }
        }
    }
    penalty
}

/// The splines of variance one that diagonalise the penalty, each after the reciprocal of its penalty.
fn by_smoothness(design: &Mat<f64>, shares: &[f64], penalty: Mat<f64>) -> Option<Vec<(f64, Vec<f64>)>> {
    let root = penalty.llt(Side::Lower).ok()?;
    let mut whitened =
        Mat::from_fn(design.ncols(), design.nrows(), |term, bin| design[(bin, term)] * shares[bin].sqrt());
    solve_lower_triangular_in_place(root.L(), whitened.as_mut(), Par::Seq);
    let eigen = (&whitened * whitened.transpose()).self_adjoint_eigen(Side::Lower).ok()?;
    let mut splines = eigen.U().to_owned();
    solve_upper_triangular_in_place(root.L().transpose(), splines.as_mut(), Par::Seq);
    let variances = eigen.S().column_vector();
    let floor = MIN_VARIANCE * variances[design.ncols() - 1].max(1e-3);
    let function =
        |at: usize| (variances[at], splines.col_as_slice(at).iter().map(|x| x / variances[at].sqrt()).collect());
    Some((0..design.ncols()).rev().take_while(|&at| variances[at] > floor).map(function).collect())
}
