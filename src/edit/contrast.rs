//! The zeros paper's truth between two real types: keep their largest differences and make the rest equal.

use crate::error::ensure;
use crate::model::{CellType, Parameters};
use crate::{MAX_THETA, Marginal, Model, Result};

impl Model {
    /// Keeps the `n_genes` largest differences in mean between two types, after scaling both to one depth.
    ///
    /// Every other gene gets the same marginal in both. So that these stay null after normalisation, the kept genes
    /// have the same total in both types, and `other` takes the cell sizes, copula and effects of `reference`,
    /// and is spread over the samples as that is.
    pub fn with_top_differences(&self, reference: &str, other: &str, n_genes: usize) -> Result<Self> {
        let indices = self.cell_type_indices(&[reference.into(), other.into()])?;
        ensure!(
            self.contrast.as_ref().is_none_or(|pair| pair[0] == reference && pair[1] == other),
            "the model has the truth of another pair of types, and holds one; start from the model before that edit"
        );
        let (first, second) = (indices[0], indices[1]);
        let depths = [first, second].map(|index| self.cell_types[index].counts_per_cell());
        ensure!(depths.iter().all(|&depth| depth > 0.0), "{reference:?} and {other:?} must both express some gene");
        let depth = (depths[0] + depths[1]) / 2.0;
        let mut pairs: Vec<(usize, [Marginal; 2])> = (self.genes_of(first).zip(self.genes_of(second)))
            .map(|(a, b)| {
                (a.index as usize, [a.marginal.scaled(depth / depths[0]), b.marginal.scaled(depth / depths[1])])
            })
            .filter(|(_, [a, b])| a.mu + b.mu > 0.0)
            .collect();
        ensure!(n_genes <= pairs.len(), "n_genes is {n_genes}, but the two types express only {} genes", pairs.len());
        let difference = |[a, b]: &[Marginal; 2]| (a.mean() - b.mean()).abs();
        pairs.sort_by(|a, b| difference(&b.1).total_cmp(&difference(&a.1)));

        let (kept, equal) = pairs.split_at_mut(n_genes);
        equal.iter_mut().for_each(|(_, pair)| *pair = [average(*pair); 2]);
        for (_, pair) in kept.iter_mut() {
            *pair = [0, 1].map(|side| never_zero(pair[side], pair[1 - side], &self.cell_types[indices[side]]));
        }
        let totals = [0, 1].map(|side| kept.iter().map(|(_, pair)| pair[side].mean()).sum::<f64>());
        for (_, pair) in kept.iter_mut() {
            *pair = [0, 1].map(|side| pair[side].scaled((totals[0] + totals[1]) / (2.0 * totals[side])));
        }

        self.edit(|model| {
            let CellType { genes, copula, mixture, .. } = model.cell_types[first].clone();
            (model.cell_types[second].genes, model.cell_types[second].copula) = (genes, copula);
            model.cell_types[second].mixture = mixture;
            let sources: Vec<_> = (0..self.cell_types.len()).map(|at| if at == second { first } else { at }).collect();
            model.effects.iter_mut().for_each(|effect| effect.select_types(&sources));
            for (side, &index) in indices.iter().enumerate() {
                model.set_marginals(index, pairs.iter().map(|(gene, pair)| (*gene, pair[side])));
            }
            model.spread_like(second, first);
            model.contrast = Some([reference.into(), other.into()]);
            Ok(())
        })
    }
}

impl Parameters {
    /// Gives a type the shares of the samples that another has. Both keep their shares of all cells.
    fn spread_like(&mut self, cell_type: usize, other: usize) {
        let shares = self.type_shares();
        if shares[other] == 0.0 {
            return;
        }
        for sample in &mut self.samples {
            sample.composition[cell_type] = sample.composition[other] * shares[cell_type] / shares[other];
            sample.share *= sample.composition.iter().sum::<f64>();
        }
        self.normalise_samples();
    }
}

/// With the average mean. Dispersion and zero inflation are weighted by the means, which tell how well they are known.
fn average([a, b]: [Marginal; 2]) -> Marginal {
    let weight = a.mean() / (a.mean() + b.mean());
    let pi = weight * a.pi + (1.0 - weight) * b.pi;
    let theta = (weight / a.theta + (1.0 - weight) / b.theta).recip();
    let theta = if theta > MAX_THETA { f64::INFINITY } else { theta.max(a.theta.min(b.theta)) };
    Marginal { mu: (a.mean() + b.mean()) / (2.0 * (1.0 - pi)), theta, pi }
}

/// A gene that was never seen gets half a count in all the type's cells, which keeps its fold change finite.
fn never_zero(marginal: Marginal, other: Marginal, cell_type: &CellType) -> Marginal {
    let floor = (0.5 / cell_type.n_cells.max(1) as f64).min(0.5 * other.mean());
    if marginal.mu > 0.0 { marginal } else { Marginal::poisson(floor) }
}
