//! States along a differentiation path, with known genes that go up or down at each step.

use rand::RngExt;
use rand::seq::SliceRandom;
use serde::Deserialize;

use crate::error::ensure;
use crate::model::{CellType, Covariate, Effect, Parameters};
use crate::random::Streams;
use crate::{Matrix, Model, Result, memory};

/// The name of the covariate and of its effect.
const STATE: &str = "state";
const MAX_STATES: usize = 1000;

/// What changes from each state to the next.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PathOptions {
    pub n_states: usize,
    /// The share of the expressed genes that change.
    pub fraction: f64,
    /// The share of the changes that go up.
    pub up: f64,
    /// The bounds of the uniform factor by which a gene's mean is multiplied or divided.
    pub fold_change: (f64, f64),
    pub seed: u64,
}

impl PathOptions {
    fn validate(&self) -> Result<()> {
        let Self { n_states, fraction, up, fold_change: (low, high), .. } = *self;
        ensure!((2..=MAX_STATES).contains(&n_states), "n_states must lie from 2 to {MAX_STATES}, not {n_states}");
        for (name, share) in [("fraction", fraction), ("up", up)] {
            ensure!((0.0..=1.0).contains(&share), "{name} must lie from 0 to 1, not {share:?}");
        }
        ensure!(
            1.0 < low && low <= high && high.is_finite(),
            "fold_change must be above 1, with the lower bound first, not ({low}, {high})"
        );
        Ok(())
    }

    /// Genes x states: the log of each mean over that in the first state.
    fn draw(&self, model: &Parameters) -> Matrix {
        let is_expressed = |gene: &usize| {
            (model.cell_types.iter()).any(|of| of.position(*gene).is_some_and(|at| of.genes[at].marginal.mu > 0.0))
        };
        let mut genes: Vec<usize> = (0..model.genes.len()).filter(is_expressed).collect();
        let [n_up, n_down] =
            [self.up, 1.0 - self.up].map(|share| (share * self.fraction * genes.len() as f64).round() as usize);
        let mut stream = Streams::new(self.seed, "path").stream(0);
        let mut changes = Matrix::zeros(model.genes.len(), self.n_states);
        let mut reached = vec![0.0; model.genes.len()];
        for state in 1..self.n_states {
            genes.shuffle(&mut stream);
            for (rank, &gene) in genes.iter().take(n_up + n_down).enumerate() {
                let step = stream.random_range(self.fold_change.0..=self.fold_change.1).ln() as f32;
                reached[gene] += if rank < n_up { step } else { -step };
            }
            changes.column_mut(state).copy_from_slice(&reached);
        }
        changes
    }
}

impl Model {
    /// Adds the covariate "state", whose levels are equally common. Every cell type takes the same path.
    pub fn with_path(&self, path: &PathOptions) -> Result<Self> {
        path.validate()?;
        ensure!(self.covariate(STATE).is_none(), "the model already has states");
        let n_values = self.genes.len() * (self.cell_types.len() + 1) * path.n_states;
        memory::ensure_room(4.0 * n_values as f64, "the path", "use fewer states")?;
        let changes = path.draw(self);
        let of_type = |of: &CellType| {
            Matrix::from_fn(of.genes.len(), path.n_states, |row, state| {
                changes.get(of.genes[row].index as usize, state)
            })
        };
        self.random_edit("with_path", path.seed, |model| {
            let states = Covariate::new(STATE, (1..=path.n_states).map(|state| format!("state_{state}")));
            let covariates = vec![model.add_covariate(states, None, |_, _| true)?];
            let coefficients = self.cell_types.iter().map(of_type).collect();
            model.effects.push(Effect::new(STATE, covariates, coefficients));
            Ok(())
        })
    }
}

impl Parameters {
    /// Genes x steps: the log2 fold change into each state but the first. `None` without a path.
    pub fn path_steps(&self) -> Option<Matrix> {
        let effect = self.effect(STATE).ok()?;
        let mut steps = Matrix::zeros(self.genes.len(), effect.coefficients.first()?.columns().checked_sub(1)?);
        for (cell_type, changes) in self.cell_types.iter().zip(&effect.coefficients) {
            for step in 0..steps.columns() {
                for (row, gene) in cell_type.genes.iter().enumerate() {
                    let change = changes.get(row, step + 1) - changes.get(row, step);
                    steps.column_mut(step)[gene.index as usize] = change * std::f32::consts::LOG2_E;
                }
            }
        }
        Some(steps)
    }
}
