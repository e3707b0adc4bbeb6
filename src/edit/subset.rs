//! Keeping some cell types or genes, with all that belongs to them.

use crate::error::ensure;
use crate::model::{Gene, Parameters, keep};
use crate::{Model, Result};

impl Model {
    /// Keeps these cell types, in this order. Their shares are scaled to add up to one.
    pub fn with_cell_types(&self, names: &[String]) -> Result<Self> {
        let kept = self.cell_type_indices(names)?;
        self.edit(|model| {
            keep(&mut model.cell_types, &kept);
            model.effects.iter_mut().for_each(|effect| effect.select_types(&kept));
            for sample in &mut model.samples {
                keep(&mut sample.composition, &kept);
                sample.share *= sample.composition.iter().sum::<f64>();
            }
            model.contrast.take_if(|pair| !pair.iter().all(|name| names.contains(name)));
            model.normalise_samples();
            Ok(())
        })
    }

    /// Keeps these genes, in this order.
    pub fn with_genes(&self, genes: &[usize]) -> Result<Self> {
        let mut sorted = genes.to_vec();
        sorted.sort_unstable();
        self.ensure_genes(genes)?;
        ensure!(sorted.is_sorted_by(|a, b| a < b), "a gene is named twice");
        self.edit(|model| {
            keep(&mut model.genes, genes);
            for (index, cell_type) in self.cell_types.iter().enumerate() {
                let listed = (0..).zip(genes).filter_map(|(index, &gene)| {
                    let position = cell_type.position(gene)?;
                    Some((Gene { index, ..cell_type.genes[position] }, Some(position)))
                });
                model.relist(index, listed);
            }
            Ok(())
        })
    }
}

impl Parameters {
    /// Replaces a type's list of genes. Each comes with its old position, or none if it is new:
    /// a new gene is independent, and no effect touches it.
    pub(super) fn relist(&mut self, cell_type: usize, listed: impl Iterator<Item = (Gene, Option<usize>)>) {
        let (genes, old): (Vec<_>, Vec<_>) = listed.unzip();
        let of_type = &mut self.cell_types[cell_type];
        (of_type.genes, of_type.copula) = (genes, of_type.copula.select(&old));
        of_type.mixture = of_type.mixture.as_ref().map(|mixture| mixture.select(&old, &of_type.genes));
        self.effects.iter_mut().for_each(|effect| effect.select_genes(cell_type, &old));
    }
}
