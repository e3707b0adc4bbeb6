//! A few sub-populations that give the factors the skew and the clusters that they have in the real cells.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, MatRef, Par, Side};

use crate::Matrix;
use crate::copula::Component;

const MAX_COMPONENTS: usize = 4;
const CELLS_PER_COMPONENT: usize = 25;
/// A smaller sub-population is dissolved, because its mean would describe single cells.
const MIN_MEMBERS: f64 = 5.0;
/// More cells would not change so few parameters.
const MAX_CELLS: usize = 2000;
/// The weight, in cells, that pulls a sub-population's correlations toward zero.
const PRIOR_CELLS: f64 = 10.0;
/// Rounds of k-means on the strongest factors, and then of EM on all.
const ROUNDS: (usize, usize) = (8, 20);

struct Gaussian {
    members: f64,
    mean: Mat<f64>,
    root: Mat<f64>,
}

/// Independent standard normal factors.
pub(super) fn standard(rank: usize) -> Vec<Component> {
    let root = Matrix::from_fn(rank, rank, |row, column| f32::from(row == column));
    vec![Component { share: 1.0, mean: vec![0.0; rank], root }]
}

/// From cells x factors. The mixture has mean zero and unit covariance.
pub(super) fn fit(factors: MatRef<'_, f32>) -> Vec<Component> {
    let (n_cells, rank) = (factors.nrows().min(MAX_CELLS), factors.ncols());
    let n_components = (n_cells / CELLS_PER_COMPONENT).min(MAX_COMPONENTS);
    // Without a spread of depth, the first factor is all zeros.
    if n_components < 2 || factors.col(0).norm_max() == 0.0 {
        return standard(rank);
    }
    let cells = Mat::from_fn(rank, n_cells, |factor, at| f64::from(factors[(at * factors.nrows() / n_cells, factor)]));
    let quadrant =
        |cell: usize| 2 * usize::from(cells[(0, cell)] > 0.0) + usize::from(cells[(rank.min(2) - 1, cell)] > 0.0);
    let membership = |of| (0..n_cells).map(|cell| f64::from(quadrant(cell) % n_components == of)).collect();
    let mut memberships: Vec<Vec<f64>> = (0..n_components).map(membership).collect();
    let mut gaussians = Vec::new();
    for round in 0..ROUNDS.0 + ROUNDS.1 {
        gaussians = memberships.iter().filter_map(|weights| Gaussian::new(cells.as_ref(), weights)).collect();
        let affinities = |gaussian: &Gaussian| match round < ROUNDS.0 {
            true => gaussian.nearness(cells.as_ref()),
            false => gaussian.log_densities(cells.as_ref()),
        };
        memberships = gaussians.iter().map(affinities).collect();
        for cell in 0..n_cells {
            let best = memberships.iter().map(|logs| logs[cell]).fold(f64::MIN, f64::max);
            memberships.iter_mut().for_each(|logs| logs[cell] = (logs[cell] - best).max(-50.0).exp());
            let total: f64 = memberships.iter().map(|weights| weights[cell]).sum();
            memberships.iter_mut().for_each(|weights| weights[cell] /= total);
        }
    }
    standardised(&gaussians).unwrap_or_else(|| standard(rank))
}

impl Gaussian {
    /// `cells` is factors x cells. None if too few of them belong.
    fn new(cells: MatRef<'_, f64>, weights: &[f64]) -> Option<Self> {
        let members = Some(weights.iter().sum::<f64>()).filter(|&members| members >= MIN_MEMBERS)?;
        let (rank, n_cells) = cells.shape();
        let mean = cells * MatRef::from_column_major_slice(weights, n_cells, 1) / (members + 1.0);
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let gaps =
            Mat::from_fn(rank, n_cells, |factor, cell| roots[cell] * (cells[(factor, cell)] - mean[(factor, 0)]));
        let scatter = &gaps * gaps.transpose();
        let covariance = Mat::from_fn(rank, rank, |row, column| {
            let prior = if row == column { (scatter[(row, row)] + 2.0) / (members + 2.0) } else { 0.0 };
            (scatter[(row, column)] + PRIOR_CELLS * prior) / (members + PRIOR_CELLS)
        });
        Some(Self { members, mean, root: covariance.llt(Side::Lower).ok()?.L().to_owned() })
    }

    /// So steep in the distance that a cell goes to the nearest mean.
    fn nearness(&self, cells: MatRef<'_, f64>) -> Vec<f64> {
        let gap = |factor: usize, cell: usize| (cells[(factor, cell)] - self.mean[(factor, 0)]).powi(2);
        let distance = |cell| (0..cells.nrows().min(4)).map(|factor| gap(factor, cell)).sum::<f64>();
        (0..cells.ncols()).map(|cell| -10.0 * distance(cell)).collect()
    }

    /// Times the number of members, and up to a constant.
    fn log_densities(&self, cells: MatRef<'_, f64>) -> Vec<f64> {
        let (rank, n_cells) = cells.shape();
        let mut normals = Mat::from_fn(rank, n_cells, |factor, cell| cells[(factor, cell)] - self.mean[(factor, 0)]);
        solve_lower_triangular_in_place(self.root.as_ref(), normals.as_mut(), Par::Seq);
        let peak = self.members.ln() - (0..rank).map(|at| self.root[(at, at)].ln()).sum::<f64>();
        (0..n_cells).map(|cell| peak - 0.5 * normals.col_as_slice(cell).iter().map(|x| x * x).sum::<f64>()).collect()
    }
}

/// A triangular map keeps the roots triangular, and the first factor that of depth.
fn standardised(gaussians: &[Gaussian]) -> Option<Vec<Component>> {
    let rank = gaussians.first()?.root.nrows();
    let total: f64 = gaussians.iter().map(|gaussian| gaussian.members).sum();
    let centre = gaussians.iter().fold(Mat::zeros(rank, 1), |sum, of| sum + &of.mean * (of.members / total));
    let covariance = gaussians.iter().fold(Mat::zeros(rank, rank), |sum: Mat<f64>, of| {
        let gap = &of.mean - &centre;
        sum + (&of.root * of.root.transpose() + &gap * gap.transpose()) * (of.members / total)
    });
    let whole = covariance.llt(Side::Lower).ok()?;
    let whiten = |mut matrix: Mat<f64>| {
        solve_lower_triangular_in_place(whole.L(), matrix.as_mut(), Par::Seq);
        Matrix::from_fn(rank, matrix.ncols(), |row, column| matrix[(row, column)] as f32)
    };
    let component = |of: &Gaussian| Component {
        share: (of.members / total) as f32,
        mean: whiten(&of.mean - &centre).into_values(),
        root: whiten(of.root.clone()),
    };
    Some(gaussians.iter().map(component).collect())
}
