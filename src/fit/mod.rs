//! From real counts to a model: survey every cell, gather a sample of each type, and fit the types.

mod cells;
mod factor;
mod options;
mod pilot;
mod scdesign;
mod scdesign2;
mod subsample;
mod survey;

use rayon::prelude::*;

pub use options::{FitOptions, Method};
pub use pilot::{Labels, Pilot};
pub(crate) use survey::GeneTotal;

use crate::counts::{Columns, RowBlocks};
use crate::effects::{self, Design, TypeEffects};
use crate::error::ensure;
use crate::model::{CellType, Parameters};
use crate::random::Streams;
use crate::smooth::Goodness;
use crate::{Control, Copula, Model, Result};
use cells::TypeCells;
use survey::Survey;

/// Learns a model from counts, which are read twice.
///
/// The same counts, pilot and options give the same model, however the counts are split into blocks.
pub fn fit(counts: &dyn RowBlocks, pilot: &Pilot, options: &FitOptions, control: &Control) -> Result<Model> {
    options.validate()?;
    pilot.validate()?;
    ensure!(
        options.method != Method::Scdesign || pilot.conditions.is_none(),
        "scDesign gives each state dropout rates of its own, so it takes no condition; make the conditions cell types"
    );
    ensure!(
        pilot.positions.is_none() || options.method != Method::Scdesign,
        "the method \"scdesign\" cannot learn positions; use \"factor\" or \"scdesign2\""
    );
    let members = pilot.cell_types.members("cell type")?;
    let design = Design::new(pilot)?;
    control.install(|| {
        let survey = Survey::new(counts, pilot, control)?;
        let chosen = subsample::choose(&members, &survey, options);
        let gathered = subsample::gather(counts, pilot, &chosen, &survey, control)?;

        let n_seen: u64 = survey.totals.iter().map(|genes| genes.len() as u64).sum();
        control.begin("Fitting effects", design.curve_rounds() * n_seen);
        let arrange = |(cell_type, rows): (usize, crate::counts::Csr)| {
            let columns = Columns::new(rows.rows(), control)?;
            let (totals, chosen) = (&survey.totals[cell_type], &chosen[cell_type]);
            let mut sizes = factor::relative_sizes(&survey.library_sizes_of(chosen));
            let effects = TypeEffects::new(&design, chosen, &sizes, &columns, (&survey.totals, cell_type), control)?;
            match options.method {
                Method::Factor => {
                    sizes.iter_mut().zip(effects.depths(&design, chosen)).for_each(|(size, depth)| *size /= depth)
                }
                Method::Scdesign2 | Method::Scdesign => {
                    sizes = chosen.iter().map(|&cell| effects.usual_size(cell)).collect()
                }
            }
            Ok(TypeCells::new(columns, sizes, effects, members[cell_type].len(), totals))
        };
        let cells = gathered.into_par_iter().with_max_len(1).enumerate().map(arrange).collect::<Result<Vec<_>>>()?;

        control.begin("Fitting", 2 * n_seen);
        let streams = Streams::new(options.seed, "fit");
        let without_batches = |cell_type: usize, of: &[u32]| -> Vec<u64> {
            let effects = &cells[cell_type].effects;
            let depths =
                effects.depths(&design, of).into_iter().zip(of).map(|(depth, &cell)| depth * effects.usual_size(cell));
            let sizes = survey.library_sizes_of(of).into_iter().zip(depths);
            sizes.map(|(size, depth)| (size as f64 / f64::from(depth)).round() as u64).collect()
        };
        let mut fitted: Vec<_> = match options.method {
            Method::Factor => {
                let library_sizes: Vec<_> = (0..cells.len()).map(|at| without_batches(at, &members[at])).collect();
                let fitted = factor::fit(&cells, &library_sizes, options, streams, control)?;
                fitted.into_iter().map(|(genes, copula)| (genes, copula, None)).collect()
            }
            Method::Scdesign2 => (cells.par_iter().with_max_len(1).enumerate())
                .map(|(cell_type, cells)| scdesign2::fit(cells, options, streams.child(cell_type as u64), control))
                .map(|fitted| fitted.map(|(genes, copula)| (genes, copula, None)))
                .collect::<Result<_>>()?,
            Method::Scdesign => (cells.par_iter().with_max_len(1).enumerate())
                .map(|(at, cells)| {
                    scdesign::fit(cells, &without_batches(at, &members[at]), &without_batches(at, &chosen[at]), control)
                })
                .map(|fitted| fitted.map(|(genes, mixture)| (genes, Copula::default(), Some(mixture))))
                .collect::<Result<_>>()?,
        };

        let mut goodness = Goodness::default();
        if pilot.positions.is_some() {
            cells.iter().zip(&fitted).for_each(|(cells, (genes, ..))| cells.add_goodness(genes, &mut goodness));
        }
        cells.iter().zip(&mut fitted).for_each(|(cells, (genes, ..))| cells.remove_effects(genes));

        let describe = |(cell_type, (genes, copula, mixture)): (usize, _)| CellType {
            name: pilot.cell_types.names[cell_type].clone(),
            n_cells: members[cell_type].len() as u64,
            library_size: survey.mean_library_size(&members[cell_type]),
            n_cells_used: chosen[cell_type].len() as u64,
            genes,
            copula,
            mixture,
        };
        let cell_types: Vec<_> = fitted.into_iter().enumerate().map(describe).collect();
        let effects: Vec<_> = cells.iter().map(|cells| &cells.effects).collect();
        Model::new(Parameters {
            options: options.clone(),
            genes: pilot.genes.clone(),
            effects: effects::assemble(&design, &effects, &cell_types, pilot.genes.len(), goodness)?,
            cell_types,
            library_size: survey.mean_library_size(&members.concat()),
            covariates: design.covariates.clone(),
            samples: design.samples.clone(),
            contrast: None,
        })
    })
}
