//! How much batches and donors vary: moderated across genes, and put together across cell types.

use statrs::function::gamma::checked_gamma_ur;

use super::pseudobulk::Evidence;
use super::type_effects::TypeEffect;
use super::{Design, TypeEffects};
use crate::model::{CellType, Effect, Spread};
use crate::smooth::{Goodness, Smooth};
use crate::{Matrix, Result};

const GENES_PER_BIN: usize = 150;
/// The weight of the trend, in degrees of freedom.
const PRIOR_DEGREES: f64 = 3.0;
/// Genes with fewer than about ten counts a level are too noisy to set the trend.
const MAX_NOISE: f64 = 0.1;

/// What a pilot that cannot tell is taken to have: a standard deviation of 0.14 in log2 units.
const MIN_VARIANCE: f64 = 0.01;

fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Each gene's variance, shrunk toward that of genes with similar totals as far as its evidence is weak.
pub(super) fn moderated(evidence: &[Evidence], totals: &[f64], degrees: usize) -> Vec<f64> {
    let degrees = degrees as f64;
    // Wilson and Hilferty's median of a mean square, as a share of its expectation.
    let median_share = (1.0 - 2.0 / (9.0 * degrees)).powi(3);
    let mut by_total: Vec<usize> = (0..evidence.len()).collect();
    by_total.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
    let mut variances = vec![0.0; evidence.len()];
    let mut trend = None;
    for bin in by_total.chunks(GENES_PER_BIN) {
        let informative = || bin.iter().map(|&gene| evidence[gene]).filter(|gene| gene.noise.is_finite());
        let noise = median(informative().map(|gene| gene.noise).collect());
        if trend.is_none() || noise.is_some_and(|noise| noise < MAX_NOISE) {
            trend = median(informative().map(|gene| gene.mean_square / median_share - gene.noise).collect());
        }
        // A variance that the pilot is too small to see is not zero: the trend is at least its standard error.
        let unseen = noise.map_or(MIN_VARIANCE, |noise| MIN_VARIANCE.min(0.15 * noise / degrees.sqrt()));
        let trend = trend.unwrap_or(0.0).max(unseen);
        for &gene in bin {
            let Evidence { mean_square, noise } = evidence[gene];
            // A gene whose variance stands clear of its noise is trusted, however small the trend is.
            let signal = trend.max(mean_square - noise * (1.0 + 4.0 * (2.0 / degrees).sqrt()));
            let weight = degrees * (signal / (signal + noise)).powi(2);
            let departure =
                if weight > 0.0 { weight / (weight + PRIOR_DEGREES) * (mean_square - noise - trend) } else { 0.0 };
            variances[gene] = (trend + departure).max(0.25 * trend);
        }
    }
    variances
}

/// For an effect that a few genes answer strongly and most not at all: zero, unless the gene stands out from noise.
pub(super) fn sparse(evidence: &[Evidence], degrees: usize) -> Vec<f64> {
    // Lenient, because the genes that barely pass are shrunk much.
    const FALSE_DISCOVERY_RATE: f64 = 0.3;
    let half = 0.5 * degrees as f64;
    let p_value = |gene: &Evidence| checked_gamma_ur(half, half * gene.mean_square / gene.noise).unwrap_or(1.0);
    let p_values: Vec<f64> = evidence.iter().map(p_value).collect();
    let mut sorted = p_values.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let passes = |(rank, p): &(usize, f64)| *p <= FALSE_DISCOVERY_RATE * (rank + 1) as f64 / p_values.len() as f64;
    let cutoff = sorted.into_iter().enumerate().rfind(passes).map_or(-1.0, |(_, p)| p);
    let variance =
        |(gene, &p): (&Evidence, &f64)| if p <= cutoff { (gene.mean_square - gene.noise).max(0.0) } else { 0.0 };
    evidence.iter().zip(&p_values).map(variance).collect()
}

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
        let typical = |of_type: &TypeEffect| median(of_type.sd.iter().flatten().map(|&sd| sd.into()).collect());
        let spread = median(of_types().filter_map(|(of_type, _)| typical(of_type)).collect()).map(|overall| {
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
