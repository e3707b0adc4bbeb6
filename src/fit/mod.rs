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

use crate::counts::{Columns, Csr, RowBlocks};
use crate::effects::{self, Design, TypeEffects};
use crate::mixture::Mixture;
use crate::model::{CellType, Gene, Parameters};
use crate::random::Streams;
use crate::smooth::Goodness;
use crate::{Control, Copula, Model, Result};
use cells::TypeCells;
use survey::Survey;

/// What a method learns of one cell type.
#[derive(Default)]
struct Fitted {
    genes: Vec<Gene>,
    copula: Copula,
    mixture: Option<Mixture>,
}

/// What is known after the first pass over the counts.
struct Surveyed<'a> {
    options: &'a FitOptions,
    design: Design<'a>,
    survey: Survey,
    /// For each type: all its cells, and those that are gathered.
    members: Vec<Vec<u32>>,
    chosen: Vec<Vec<u32>>,
}

/// Learns a model from counts, which are read twice.
///
/// The same counts, pilot and options give the same model, however the counts are split into blocks.
pub fn fit(counts: &dyn RowBlocks, pilot: &Pilot, options: &FitOptions, control: &Control) -> Result<Model> {
    options.validate()?;
    pilot.validate()?;
    if options.method == Method::Scdesign {
        scdesign::ensure_fits(pilot)?;
    }
    let members = pilot.cell_types.members("cell type")?;
    let design = Design::new(pilot)?;
    control.install(|| {
        let survey = Survey::new(counts, pilot, control)?;
        let chosen = subsample::choose(&members, &survey, options);
        let gathered = subsample::gather(counts, pilot, &chosen, &survey, control)?;
        let n_seen: u64 = survey.totals.iter().map(|genes| genes.len() as u64).sum();
        let surveyed = Surveyed { options, design, survey, members, chosen };

        control.begin("Fitting effects", surveyed.design.curve_rounds() * n_seen);
        let arrange = |(cell_type, rows)| surveyed.fit_effects(cell_type, rows, control);
        let mut cells =
            gathered.into_par_iter().with_max_len(1).enumerate().map(arrange).collect::<Result<Vec<_>>>()?;

        control.begin("Fitting", 2 * n_seen);
        let fitted = surveyed.fit_types(&mut cells, control)?;
        surveyed.assemble(pilot, &cells, fitted)
    })
}

impl Surveyed<'_> {
    fn fit_effects(&self, cell_type: usize, rows: Csr, control: &Control) -> Result<TypeCells<'_>> {
        let Self { design, survey, .. } = self;
        let (columns, chosen) = (Columns::new(rows.rows(), control)?, &self.chosen[cell_type]);
        drop(rows);
        let relative = factor::relative_sizes(&survey.library_sizes_of(chosen));
        let effects = TypeEffects::new(design, chosen, &relative, &columns, (&survey.totals, cell_type), control)?;
        // Only the factor model gives a cell a size of its own.
        let sizes = match self.options.method {
            Method::Factor => relative.iter().zip(effects.depths(design, chosen)).map(|(size, by)| size / by).collect(),
            Method::Scdesign2 | Method::Scdesign => chosen.iter().map(|&cell| effects.usual_size(cell)).collect(),
        };
        Ok(TypeCells::new(columns, sizes, effects, self.members[cell_type].len(), &survey.totals[cell_type]))
    }

    fn fit_types(&self, cells: &mut [TypeCells<'_>], control: &Control) -> Result<Vec<Fitted>> {
        let Self { options, members, chosen, .. } = self;
        let streams = Streams::new(options.seed, "fit");
        let sizes = |at: usize, of: &[Vec<u32>]| self.own_library_sizes(&cells[at].effects, &of[at]);
        let types = (0..cells.len()).into_par_iter().with_max_len(1);
        match options.method {
            Method::Factor => {
                let library_sizes: Vec<_> = types.map(|at| sizes(at, members)).collect();
                factor::fit(cells, &library_sizes, options, streams, control)
            }
            Method::Scdesign2 => {
                types.map(|at| scdesign2::fit(&cells[at], options, streams.child(at as u64), control)).collect()
            }
            Method::Scdesign => {
                types.map(|at| scdesign::fit(&cells[at], &sizes(at, members), &sizes(at, chosen), control)).collect()
            }
        }
    }

    /// Without what is due to a cell's batch and position.
    fn own_library_sizes(&self, effects: &TypeEffects<'_>, cells: &[u32]) -> Vec<u64> {
        let own = |(&cell, depth): (&u32, f32)| {
            (self.survey.library_sizes[cell as usize] as f64 / f64::from(depth * effects.usual_size(cell))).round()
                as u64
        };
        cells.iter().zip(effects.depths(&self.design, cells)).map(own).collect()
    }

    fn assemble(&self, pilot: &Pilot, cells: &[TypeCells<'_>], fitted: Vec<Fitted>) -> Result<Model> {
        let Self { design, survey, members, .. } = self;
        let mut goodness = Goodness::default();
        let describe = |(at, Fitted { mut genes, copula, mixture }): (usize, Fitted)| {
            if pilot.positions.is_some() {
                cells[at].add_goodness(&genes, &mut goodness);
            }
            cells[at].remove_effects(&mut genes);
            CellType {
                name: pilot.cell_types.names[at].clone(),
                n_cells: members[at].len() as u64,
                library_size: survey.mean_library_size(&members[at]),
                n_cells_used: self.chosen[at].len() as u64,
                genes,
                copula,
                mixture,
            }
        };
        let cell_types: Vec<_> = fitted.into_iter().enumerate().map(describe).collect();
        let effects: Vec<_> = cells.iter().map(|cells| &cells.effects).collect();
        Model::new(Parameters {
            options: self.options.clone(),
            genes: pilot.genes.clone(),
            effects: effects::assemble(design, &effects, &cell_types, pilot.genes.len(), goodness)?,
            cell_types,
            library_size: survey.mean_library_size(&members.concat()),
            covariates: design.covariates.clone(),
            samples: design.samples.clone(),
            contrast: None,
            edit_seeds: Vec::new(),
        })
    }
}
