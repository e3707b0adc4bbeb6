//! From transcription to reads, molecule by molecule, to see at which stage each zero arises.

use rand_distr::{Beta, Binomial, Distribution, Poisson};
use rayon::prelude::*;
use serde::Deserialize;

use crate::counts::MAX_COUNT;
use crate::error::ensure;
use crate::random::{Stream, Streams, multinomial};
use crate::{Control, Result, memory};

/// With these limits the copies of a gene stay below 2^63.
const MAX_CYCLES: u32 = 35;
const MAX_MOLECULES: f64 = 1e7;

/// A gene that switches between an active and an inactive state, and how well its molecules are handled.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct GeneKinetics {
    /// The rate of switching on, k_a. A gene with zero is never expressed.
    pub activation: f64,
    /// The rate of switching off, k_i.
    pub inactivation: f64,
    /// The rate of transcription while active, s_m.
    pub transcription: f64,
    /// The rate at which an mRNA decays, δ.
    pub degradation: f64,
    /// The chance that an mRNA becomes cDNA.
    pub capture: f64,
    /// The chance that a cDNA is copied in a PCR cycle.
    pub amplification: f64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Protocol {
    pub n_cells: usize,
    pub pcr_cycles: u32,
    pub reads_per_cell: u64,
}

/// The copies of one gene in one cell after each stage.
///
/// A zero is biological without mRNA, technical with mRNA but no cDNA, and otherwise due to sampling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stages {
    pub mrna: u64,
    pub cdna: u64,
    pub amplified: u64,
    pub reads: u64,
}

/// Cell by cell, the stages of every gene.
pub fn simulate_stages(
    genes: &[GeneKinetics],
    protocol: Protocol,
    seed: u64,
    control: &Control,
) -> Result<Vec<Stages>> {
    let Protocol { n_cells, pcr_cycles, reads_per_cell } = protocol;
    ensure!(n_cells > 0 && !genes.is_empty(), "at least one cell and one gene are needed");
    ensure!(pcr_cycles <= MAX_CYCLES, "pcr_cycles can be at most {MAX_CYCLES}, not {pcr_cycles}");
    ensure!(reads_per_cell <= MAX_COUNT.into(), "reads_per_cell can be at most {MAX_COUNT}");
    genes.iter().enumerate().try_for_each(|(index, gene)| gene.validate(index))?;
    memory::ensure_room(80.0 * n_cells as f64 * genes.len() as f64, "the molecules", "use fewer cells or genes")?;
    let streams = Streams::new(seed, "molecules");
    let mut stages = vec![Stages::default(); n_cells * genes.len()];
    let fill_cell = |(cell, stages): (usize, &mut [Stages])| {
        let mut stream = streams.stream(cell as u64);
        for (stages, gene) in stages.iter_mut().zip(genes) {
            let mrna = gene.steady_state(&mut stream);
            let cdna = binomial(mrna, gene.capture, &mut stream);
            let amplified =
                (0..pcr_cycles).fold(cdna, |copies, _| copies + binomial(copies, gene.amplification, &mut stream));
            *stages = Stages { mrna, cdna, amplified, reads: 0 };
        }
        let library: Vec<f64> = stages.iter().map(|stages| stages.amplified as f64).collect();
        stages
            .iter_mut()
            .zip(multinomial(reads_per_cell, &library, &mut stream))
            .for_each(|(stages, reads)| stages.reads = reads);
        control.advance(1)
    };
    control.begin("Simulating molecules", n_cells as u64);
    control.install(|| stages.par_chunks_mut(genes.len()).enumerate().try_for_each(fill_cell))?;
    Ok(stages)
}

fn binomial(trials: u64, chance: f64, stream: &mut Stream) -> u64 {
    if trials == 0 { 0 } else { Binomial::new(trials, chance).map_or(0, |binomial| binomial.sample(stream)) }
}

impl GeneKinetics {
    /// Poisson(s_m / δ · Beta(k_a / δ, k_i / δ)).
    fn steady_state(&self, stream: &mut Stream) -> u64 {
        let never_switches = f64::from(u8::from(self.activation > 0.0));
        let active = Beta::new(self.activation / self.degradation, self.inactivation / self.degradation)
            .map_or(never_switches, |beta| beta.sample(stream));
        Poisson::new(self.transcription / self.degradation * active).map_or(0, |poisson| poisson.sample(stream) as u64)
    }

    fn validate(&self, index: usize) -> Result<()> {
        ensure!(self.degradation > 0.0 && self.degradation.is_finite(), "degradation of gene {index} must be positive");
        for (name, rate) in [
            ("activation", self.activation),
            ("inactivation", self.inactivation),
            ("transcription", self.transcription),
        ] {
            ensure!(
                (0.0..=MAX_MOLECULES).contains(&(rate / self.degradation)),
                "{name} of gene {index} must lie from 0 to {MAX_MOLECULES:e} times its degradation, not {rate:?}"
            );
        }
        for (name, chance) in [("capture", self.capture), ("amplification", self.amplification)] {
            ensure!((0.0..=1.0).contains(&chance), "{name} of gene {index} must lie from 0 to 1, not {chance:?}");
        }
        Ok(())
    }
}
