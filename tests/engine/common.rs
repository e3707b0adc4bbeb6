//! Models with known parameters, and summaries of counts.

use scmimic::counts::Csr;
use scmimic::model::{CellType, Gene, Parameters, Sample};
use scmimic::sample::Block;
use scmimic::{Control, Copula, FitOptions, Marginal, Matrix, Model, Plan, Request};

pub const MARGINALS: [Marginal; 5] = [
    Marginal::poisson(0.05),
    Marginal { mu: 3.0, theta: 2.0, pi: 0.0 },
    Marginal { mu: 40.0, theta: 5.0, pi: 0.3 },
    Marginal { mu: 5_000.0, theta: 0.8, pi: 0.0 },
    Marginal::poisson(200.0),
];

/// Types "A" and "B", the second twice as deep. The last three genes share one factor.
pub fn known_model() -> Model {
    let loadings = [0.8_f32, 0.5, -0.6];
    let cell_type = |name: &str, depth: f64| CellType {
        name: name.into(),
        n_cells: 0,
        library_size: 0.0,
        n_cells_used: 0,
        genes: (0..).zip(MARGINALS).map(|(index, marginal)| Gene::new(index, marginal.scaled(depth))).collect(),
        mixture: None,
        copula: Copula {
            members: vec![2, 3, 4],
            loadings: Matrix::from_fn(3, 1, |row, _| loadings[row]),
            residual: loadings.map(|loading| (1.0 - loading * loading).sqrt()).into(),
            ..Copula::default()
        },
    };
    let parameters = Parameters {
        options: FitOptions::default(),
        genes: (0..6).map(|gene| format!("g{gene}")).collect(),
        cell_types: vec![cell_type("A", 1.0), cell_type("B", 2.0)],
        covariates: Vec::new(),
        samples: vec![Sample { levels: Vec::new(), share: 1.0, composition: vec![0.75, 0.25] }],
        effects: Vec::new(),
        contrast: None,
        edit_seeds: Vec::new(),
        library_size: 0.0,
    };
    Model::new(parameters).unwrap()
}

pub fn simulate(model: &Model, request: &Request) -> Block {
    let control = Control::default();
    Plan::new(model, request, 7, &control).unwrap().collect(&control).unwrap()
}

pub fn gene_counts(counts: &Csr, gene: u32) -> Vec<f64> {
    let count_in = |(genes, counts): (&[u32], &[u32])| genes.binary_search(&gene).map_or(0.0, |at| counts[at].into());
    counts.rows().iter().map(count_in).collect()
}

/// Within four standard errors of the marginal's mean.
pub fn has_mean_of(counts: impl Iterator<Item = f64>, marginal: Marginal) -> bool {
    let (n, sum) = counts.fold((0.0, 0.0), |(n, sum), count| (n + 1.0, sum + count));
    let variance = marginal.mean() * (1.0 + marginal.mu * (marginal.pi + 1.0 / marginal.theta));
    (sum / n - marginal.mean()).abs() < 4.0 * (variance / n).sqrt()
}
