//! From real counts to a model: survey every cell, gather a sample of each type, and fit the types.

mod cells;
mod factor;
mod options;
mod pilot;
mod scdesign2;
mod subsample;
mod survey;

use rayon::prelude::*;

pub use options::{FitOptions, Method};
pub use pilot::{Labels, Pilot};

use crate::counts::{Columns, RowBlocks};
use crate::model::{CellType, Parameters, Sample};
use crate::random::Streams;
use crate::{Control, Model, Result};
use cells::TypeCells;
use survey::Survey;

/// Learns a model from counts, which are read twice.
///
/// The same counts, pilot and options give the same model, however the counts are split into blocks.
pub fn fit(counts: &dyn RowBlocks, pilot: &Pilot, options: &FitOptions, control: &Control) -> Result<Model> {
    options.validate()?;
    pilot.validate()?;
    let members = pilot.cell_types.members("cell type")?;
    control.install(|| {
        let survey = Survey::new(counts, pilot, control)?;
        let chosen = subsample::choose(&members, &survey, options);
        let gathered = subsample::gather(counts, pilot, &chosen, &survey, control)?;

        let arrange = |(cell_type, rows): (usize, crate::counts::Csr)| {
            let columns = Columns::new(rows.rows(), control)?;
            let sizes = match options.method {
                Method::Factor => factor::relative_sizes(&survey.library_sizes_of(&chosen[cell_type])),
                Method::Scdesign2 => vec![1.0; columns.n_cells()],
            };
            Ok(TypeCells::new(columns, sizes, members[cell_type].len(), &survey.totals[cell_type]))
        };
        let cells = gathered.into_par_iter().with_max_len(1).enumerate().map(arrange).collect::<Result<Vec<_>>>()?;

        control.begin("Fitting", survey.totals.iter().map(|genes| 2 * genes.len() as u64).sum());
        let streams = Streams::new(options.seed, "fit");
        let fitted: Vec<_> = match options.method {
            Method::Factor => {
                let library_sizes: Vec<_> = members.iter().map(|cells| survey.library_sizes_of(cells)).collect();
                factor::fit(&cells, &library_sizes, options, streams, control)?
            }
            Method::Scdesign2 => (cells.par_iter().with_max_len(1).enumerate())
                .map(|(cell_type, cells)| scdesign2::fit(cells, options, streams.child(cell_type as u64), control))
                .collect::<Result<_>>()?,
        };

        let describe = |(cell_type, (genes, copula)): (usize, _)| CellType {
            name: pilot.cell_types.names[cell_type].clone(),
            n_cells: members[cell_type].len() as u64,
            library_size: survey.mean_library_size(&members[cell_type]),
            n_cells_used: chosen[cell_type].len() as u64,
            genes,
            copula,
        };
        let composition = members.iter().map(|cells| cells.len() as f64 / pilot.n_cells() as f64).collect();
        Model::new(Parameters {
            options: options.clone(),
            genes: pilot.genes.clone(),
            cell_types: fitted.into_iter().enumerate().map(describe).collect(),
            covariates: Vec::new(),
            samples: vec![Sample { levels: Vec::new(), share: 1.0, composition }],
            effects: Vec::new(),
            contrast: None,
        })
    })
}
