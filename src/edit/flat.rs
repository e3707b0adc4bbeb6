//! Making genes independent of position.

use crate::model::Effect;
use crate::smooth::{Curve, CurveStatus};
use crate::{Model, Result};

impl Model {
    /// Gives these genes one mean in each cell type, whatever the position, lineage or section.
    pub fn with_flat(&self, genes: &[usize]) -> Result<Self> {
        let (of_position, _) = self.required_smooth()?;
        self.ensure_genes(genes)?;
        self.edit(|model| {
            for (index, cell_type) in model.cell_types.iter_mut().enumerate() {
                let rows: Vec<_> = genes.iter().filter_map(|&gene| cell_type.position(gene)).collect();
                for effect in &mut model.effects {
                    if effect.is_level_of(of_position) {
                        // A curve keeps its gene's mean, but the levels of the parts need not.
                        let shares = self.part_shares(effect, index);
                        for &row in &rows {
                            let factor = |(part, share): (usize, &f64)| {
                                share
                                    * f64::from(std::mem::take(&mut effect.coefficients[index].column_mut(part)[row]))
                                        .exp()
                            };
                            cell_type.genes[row].marginal.mu *= shares.iter().enumerate().map(factor).sum::<f64>();
                        }
                    } else if let Some(smooth) = &mut effect.smooth {
                        for term in 0..effect.coefficients[index].columns() {
                            rows.iter().for_each(|&row| effect.coefficients[index].column_mut(term)[row] = 0.0);
                        }
                        let flattened = Curve { status: CurveStatus::Flattened, ..Curve::default() };
                        rows.iter().for_each(|&row| smooth.cell_types[index].curves[row] = flattened);
                    }
                }
            }
            Ok(())
        })
    }

    /// The share of a type's cells in each term of an effect. They are equal for a type without cells.
    fn part_shares(&self, effect: &Effect, cell_type: usize) -> Vec<f64> {
        let mut shares = vec![f64::MIN_POSITIVE; effect.coefficients[cell_type].columns()];
        for sample in &self.samples {
            shares[effect.term(&self.covariates, &sample.levels)] += sample.share * sample.composition[cell_type];
        }
        let total: f64 = shares.iter().sum();
        shares.iter().map(|share| share / total).collect()
    }
}
