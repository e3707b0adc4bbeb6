//! The effects of all cell types, put together as a model holds them.

use super::type_effects::TypeEffect;
use super::{Design, TypeEffects};
use crate::math::moments::median;
use crate::model::{CellType, Effect, Spread};
use crate::smooth::{Goodness, Smooth};
use crate::{Matrix, Result};

/// The model's effects, with rows for the genes that each fitted type lists. `goodness` has yet to count them.
pub(crate) fn assemble(
    design: &Design<'_>,
    fitted: &[&TypeEffects<'_>],
    cell_types: &[CellType],
    n_genes: usize,
    goodness: Goodness,
) -> Result<Vec<Effect>> {
    let rows_of = |(fitted, cell_type): (&&TypeEffects<'_>, &CellType)| -> Vec<_> {
        cell_type.genes.iter().map(|gene| fitted.genes.binary_search(&gene.index).ok()).collect()
    };
    let rows: Vec<_> = fitted.iter().zip(cell_types).map(rows_of).collect();
    let assembled = |(index, effect): (usize, &Effect)| {
        let of_types = || fitted.iter().map(|fitted| &fitted.effects[index]).zip(&rows);
        let coefficients = of_types().map(|(of_type, rows)| {
            let selected = of_type.coefficients.select_rows(rows);
            Matrix::from_fn(rows.len(), selected.columns(), |row, term| {
                selected.get(row, term) + of_type.log_depths[term]
            })
        });
        // A type or a gene that could not tell varies as much as the others typically do.
        let typical = |of_type: &TypeEffect| median(of_type.sd.iter().flatten().map(|&sd| sd.into()));
        let spread = median(of_types().filter_map(|(of_type, _)| typical(of_type))).map(|overall| {
            let sd = of_types().map(|(of_type, rows)| {
                let fallback = typical(of_type).unwrap_or(overall) as f32;
                rows.iter().map(|&row| of_type.sd.as_ref().zip(row).map_or(fallback, |(sd, row)| sd[row])).collect()
            });
            Spread { sd: sd.collect(), shared: correlation_between_types(fitted, index, n_genes) }
        });
        Effect { coefficients: coefficients.collect(), spread, ..effect.clone() }
    };
    let mut effects: Vec<_> = design.effects.iter().enumerate().map(assembled).collect();
    if let Some((positions, ranges)) = &design.positions {
        let of_types = fitted.iter().zip(&rows).filter_map(|(fitted, rows)| Some(fitted.curves.as_ref()?.select(rows)));
        let (coefficients, cell_types) = of_types.collect::<Result<_>>()?;
        let mut smooth = Smooth { columns: positions.columns.clone(), ranges: ranges.clone(), cell_types, goodness };
        let curves = smooth.cell_types.iter().flat_map(|of_type| &of_type.curves);
        smooth.goodness.n_parameters += curves.map(|curve| f64::from(curve.edf)).sum::<f64>();
        smooth.goodness.n_parameters += fitted.iter().flat_map(|of| &of.effects).map(|of| of.n_parameters).sum::<f64>();
        let covariates = design.position(positions.space.part_name()).into_iter().collect();
        effects.push(Effect { smooth: Some(smooth), ..Effect::new(positions.space.name(), covariates, coefficients) });
    }
    Ok(effects)
}

/// Shrinkage scales a coefficient c by its reliability r, so cov(c, c') = ρ · (sd · r)(sd' · r') and var(c) = sd² · r.
fn correlation_between_types(fitted: &[&TypeEffects<'_>], effect: usize, n_genes: usize) -> f32 {
    let n_terms = fitted[0].effects[effect].coefficients.columns();
    let (mut earlier_coefficients, mut earlier_scales) = (Matrix::zeros(n_terms, n_genes), vec![0.0; n_genes]);
    let (mut covariance, mut per_correlation) = (0.0, 0.0);
    for of_type in fitted {
        let TypeEffect { coefficients, sd, .. } = &of_type.effects[effect];
        for (row, (&gene, &sd)) in
            of_type.genes.iter().zip(sd.iter().flatten()).enumerate().filter(|(_, (_, sd))| **sd > 0.0)
        {
            // In units of the gene's spread, so that a few wild genes do not decide.
            let mut squares = 0.0;
            for (term, earlier) in earlier_coefficients.column_mut(gene as usize).iter_mut().enumerate() {
                let standard = coefficients.get(row, term) / sd;
                covariance += f64::from(standard * *earlier) / n_terms as f64;
                squares += f64::from(standard * standard) / n_terms as f64;
                *earlier += standard;
            }
            per_correlation += squares * earlier_scales[gene as usize];
            earlier_scales[gene as usize] += squares;
        }
    }
    if per_correlation > 0.0 { (covariance / per_correlation).clamp(0.0, 1.0) as f32 } else { 1.0 }
}
