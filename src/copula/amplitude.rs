//! Scores for a cell at a position where cells spread more or less along the factors than in the whole type.

use multiversion::multiversion;

use super::Copula;

/// For each gene, the parts of its score. The amplitude multiplies the part that the factors besides depth give.
#[derive(Debug)]
pub(super) struct Amplifier {
    shifts: Vec<f32>,
    on_depth: Vec<f32>,
    /// Of the variance that depth leaves, the share of the other factors.
    shares: Vec<f32>,
    /// One, or zero for a gene that is to be the same at all positions.
    follows: Vec<f32>,
}

impl Amplifier {
    /// For a copula that has factors.
    pub(super) fn new(copula: &Copula, follows: &[bool]) -> Self {
        let [mut shifts, mut on_depth, mut shares] = std::array::from_fn(|_| vec![0.0; follows.len()]);
        for (member, (&gene, residual)) in copula.members.iter().zip(&copula.residual).enumerate() {
            let ([shift, scale], gene) = (copula.shift_and_scale(member), gene as usize);
            let loading = copula.loadings.get(member, 0);
            (shifts[gene], on_depth[gene]) = (shift, scale * loading);
            shares[gene] = (1.0 - residual * residual / (1.0 - loading * loading).max(1e-6)).clamp(0.0, 1.0);
        }
        Self { shifts, on_depth, shares, follows: follows.iter().map(|&follows| follows.into()).collect() }
    }
}

/// From the shared part of a cell's scores and their spreads, new ones that give each score the same variance.
#[multiversion(targets = "simd")]
pub(super) fn amplify(
    genes: &Amplifier,
    amplitude: f32,
    depth: f32,
    plain: [&[f32]; 2],
    amplified: &mut [Vec<f32>; 2],
) {
    let n_genes = genes.follows.len();
    amplified.iter_mut().for_each(|values| values.resize(n_genes, 0.0));
    let [new_shared, new_spreads] = amplified.each_mut().map(|values| &mut values[..n_genes]);
    let [shared, spreads, shifts, on_depth, shares, follows] =
        [plain[0], plain[1], &genes.shifts, &genes.on_depth, &genes.shares, &genes.follows]
            .map(|values| &values[..n_genes]);
    for gene in 0..n_genes {
        let own = 1.0 + follows[gene] * (amplitude - 1.0);
        let scale = (1.0 + (own * own - 1.0) * shares[gene]).sqrt().recip();
        let by_factors = shared[gene] - shifts[gene] - on_depth[gene] * depth;
        new_shared[gene] = shared[gene] + (scale * own - 1.0) * by_factors;
        new_spreads[gene] = scale * spreads[gene];
    }
}
