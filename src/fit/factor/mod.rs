//! The factor model: marginals with cell sizes, and a low-rank copula over all genes.
//!
//! What a type's own cells leave uncertain is shrunk toward what similar genes and the other types predict.

mod calibration;
mod covariates;
mod dispersions;
mod ladder;
mod loadings;
mod means;
mod mixture;
mod profiles;
mod scores;
mod sizes;
mod subspace;
mod transform;

use rayon::prelude::*;

use super::cells::TypeCells;
use super::{FitOptions, Fitted};
use crate::model::Gene;
use crate::random::Streams;
use crate::{Control, Copula, Matrix, Result};
use covariates::Covariates;
use profiles::Profiles;
use scores::Regressions;
use sizes::LogSizes;
pub(super) use sizes::relative_sizes;

/// The most factors that a type can have, that of depth included. Each one slows the sampler a little.
const MAX_RANK: usize = 16;
/// A type with fewer cells takes the other types' factors, since its own would describe single cells.
const MIN_CELLS: usize = 10;

/// Fits all types together, from their sampled cells and the library sizes of all their cells.
///
/// Reports two units of progress for each gene seen in a type.
pub(super) fn fit(
    cells: &mut [TypeCells<'_>],
    library_sizes: &[Vec<u64>],
    options: &FitOptions,
    streams: Streams,
    control: &Control,
) -> Result<Vec<Fitted>> {
    // A type without any count expresses nothing, and has nothing to lend.
    let (cells_with_counts, library_sizes): (Vec<_>, Vec<_>) =
        cells.iter_mut().zip(library_sizes).filter(|(cells, _)| !cells.totals.is_empty()).unzip();
    let mut fitted = fit_types(cells_with_counts, LogSizes::of_types(&library_sizes), options, streams, control)?;
    fitted.reverse();
    Ok(cells.iter().map(|cells| fitted.pop_if(|_| !cells.totals.is_empty()).unwrap_or_default()).collect())
}

fn fit_types(
    mut cells: Vec<&mut TypeCells<'_>>,
    log_sizes: Vec<LogSizes>,
    options: &FitOptions,
    streams: Streams,
    control: &Control,
) -> Result<Vec<Fitted>> {
    let of_types: Vec<_> = cells.iter().map(|cells| &**cells).collect();
    let profiles = Profiles::new(&of_types)?;
    let marginals = |(cell_type, cells): (usize, &&TypeCells<'_>)| {
        let mut genes = dispersions::fit(cells, &profiles.genes, options, control)?;
        profiles.shrink(cell_type, cells, &mut genes);
        Ok(genes)
    };
    let genes: Vec<Vec<Gene>> =
        of_types.par_iter().with_max_len(1).enumerate().map(marginals).collect::<Result<_>>()?;

    let regressions = options.copula.then(|| Regressions::new(&of_types, &genes, streams, control)).transpose()?;
    let copula = |(cell_type, cells): (usize, &mut &mut TypeCells<'_>)| {
        let genes = &genes[cell_type];
        let (loadings, components) = match &regressions {
            Some(regressions) => {
                let (own, covariates) =
                    (&regressions.types[cell_type], Covariates::new(cell_type, genes, regressions, &profiles));
                let loadings = loadings::fit(own, genes, &covariates);
                let components = if own.scored.is_empty() {
                    mixture::standard(loadings.columns())
                } else {
                    let mut factors = own.factors.clone();
                    cells.effects.remove_amplitudes(&own.squares, factors.get_mut(.., 1..));
                    mixture::fit(factors.as_ref())
                };
                (loadings, components)
            }
            None => (Matrix::zeros(genes.len(), 1), mixture::standard(1)),
        };
        let population = log_sizes[cell_type].population(components, genes, &loadings);
        let copula = match regressions {
            Some(_) => calibration::calibrate(genes, &loadings, population, control)?,
            None => Copula { population: Some(population), ..Copula::default() },
        };
        control.advance(cells.totals.len() as u64).map(|()| copula)
    };
    let copulas: Vec<Copula> = cells.par_iter_mut().with_max_len(1).enumerate().map(copula).collect::<Result<_>>()?;
    Ok(genes.into_iter().zip(copulas).map(|(genes, copula)| Fitted { genes, copula, mixture: None }).collect())
}
