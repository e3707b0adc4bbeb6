//! The expression levels of scDesign: log-normal, in the genes that do not drop out.

use std::f64::consts::{LN_10, TAU};

use multiversion::multiversion;
use rand_distr::{Distribution, Gamma, StandardNormal};

use super::super::block::Cell;
use super::super::means::mean_of;
use crate::math::lanes::{self, LANES, flagged_positions};
use crate::math::normal_tail;
use crate::mixture::{Expression, PSEUDOCOUNT};
use crate::model::{CellType, Gene};
use crate::random::{Stream, Streams, WideStream};

/// A mixture as the sampler reads it, in natural logarithms.
#[derive(Debug)]
pub(in crate::sample) struct MixtureLevels {
    genes: Vec<GeneLevels>,
    /// A gene escapes dropout with the chance exp(-hazard · the cell's proneness).
    ///
    /// That is the limit, for many cells, of drawing its dropouts without replacement by the cells' rates.
    hazards: Vec<f32>,
    /// Has a mean of one. `None` if the cells are all alike.
    proneness: Option<Gamma<f64>>,
    ceiling: f32,
    size_cv: f64,
    min_size: f64,
    /// Of the Normal library sizes after those below the smallest were raised to it.
    mean_size: f64,
    /// Names the type's streams, so that types simulated one by one with the same seed are independent.
    name: String,
}

#[derive(Clone, Copy, Debug)]
struct GeneLevels {
    index: u32,
    mu: f32,
    sigma: f32,
    /// Of the expected level, dropouts included.
    log_mean: f32,
}

#[derive(Default)]
pub(super) struct Buffers {
    draws: Vec<f32>,
    flags: Vec<u8>,
    spared: Vec<u32>,
}

impl MixtureLevels {
    pub(super) fn new(cell_type: &CellType) -> Option<Self> {
        let mixture = cell_type.mixture.as_ref()?;
        let variance = mixture.dropout_cv.powi(2).max(1e-12);
        // Inverts the Gamma distribution's Laplace transform, so that the mean chance of a dropout is pi.
        let hazard = |gene: &Gene| ((-variance * (-gene.marginal.pi).ln_1p()).exp_m1() / variance) as f32;
        let levels = |(gene, &expression): (&Gene, &Expression)| GeneLevels {
            index: gene.index,
            mu: (expression.mu * LN_10) as f32,
            sigma: (expression.sigma * LN_10) as f32,
            log_mean: ((1.0 - gene.marginal.pi) * mixture.mean_level(expression).max(1e-6)).ln() as f32,
        };
        let cut = (1.0 - mixture.min_size) / mixture.size_cv.max(1e-12);
        Some(Self {
            genes: cell_type.genes.iter().zip(&mixture.genes).map(levels).collect(),
            hazards: cell_type.genes.iter().map(hazard).collect(),
            proneness: Gamma::new(variance.recip(), variance).ok(),
            ceiling: (mixture.ceiling * LN_10) as f32,
            size_cv: mixture.size_cv,
            min_size: mixture.min_size,
            mean_size: 1.0 + mixture.size_cv * ((-0.5 * cut * cut).exp() / TAU.sqrt() - cut * normal_tail(cut)),
            name: cell_type.name.clone(),
        })
    }

    /// The size factor of a cell, by its number in the simulation, and the stream for its levels.
    pub(in crate::sample) fn begin(&self, streams: Streams, cell: u64) -> (f32, Stream) {
        let mut stream = streams.named(&self.name).stream(cell);
        let score: f64 = StandardNormal.sample(&mut stream);
        (((1.0 + self.size_cv * score).max(self.min_size) / self.mean_size) as f32, stream)
    }

    /// Appends the genes that escape dropout in a cell, and their levels.
    pub(super) fn push(
        &self,
        cell: &Cell<'_>,
        mut stream: Stream,
        buffers: &mut Buffers,
        genes: &mut Vec<u32>,
        levels: &mut Vec<f32>,
    ) {
        let Buffers { draws, flags, spared } = buffers;
        let proneness = self.proneness.map_or(1.0, |gamma| gamma.sample(&mut stream)) as f32;
        let mut noise = WideStream::new(&mut stream);
        let padded = self.genes.len().next_multiple_of(LANES);
        draws.resize(padded, 0.0);
        flags.resize(padded, 0);
        spared.resize(padded, 0);
        noise.fill_uniform(draws);
        flags[self.genes.len()..].fill(0);
        flag_spared(draws, &self.hazards, proneness, flags);
        let n_spared = flagged_positions(flags, spared);

        let start = levels.len();
        genes.resize(start + n_spared, 0);
        levels.resize(start + n_spared, 0.0);
        let (genes, values) = (&mut genes[start..], &mut levels[start..]);
        noise.fill_normal(values);
        let log_factors = &mut draws[..n_spared];
        for (((&at, index), value), log_factor) in spared.iter().zip(genes).zip(&mut *values).zip(&mut *log_factors) {
            let gene = self.genes[at as usize];
            (*index, *value) = (gene.index, gene.mu + gene.sigma * *value);
            *log_factor = cell.log_means[at as usize] - gene.log_mean;
        }
        to_levels(values, self.ceiling, log_factors, cell.log_scale);
    }
}

#[multiversion(targets = "simd")]
fn flag_spared(uniforms: &[f32], hazards: &[f32], proneness: f32, flags: &mut [u8]) {
    for ((flag, &uniform), hazard) in flags.iter_mut().zip(uniforms).zip(hazards) {
        *flag = u8::from(uniform < lanes::exp(-hazard * proneness));
    }
}

#[multiversion(targets = "simd")]
fn to_levels(values: &mut [f32], ceiling: f32, log_factors: &[f32], log_scale: f32) {
    for value in values.iter_mut() {
        *value = lanes::at_least(lanes::exp(lanes::at_most(*value, ceiling)) - PSEUDOCOUNT as f32, 0.0);
    }
    for (value, log_factor) in values.iter_mut().zip(log_factors) {
        *value = lanes::at_most(*value * mean_of(log_factor + log_scale), 1e30);
    }
}
