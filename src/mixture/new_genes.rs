//! Genes that are not the pilot's, but are distributed like them.

use rand::RngExt;
use rand_distr::{Distribution, Gamma};
use serde::Deserialize;

use super::{Expression, Mixture, log_expression};
use crate::error::ensure;
use crate::math::moments::mean_and_sd;
use crate::model::{CellType, Gene, Parameters, Sample};
use crate::random::Streams;
use crate::{Error, Marginal, Model, Result, memory};

const N_BINS: f64 = 15.0;

/// Where the means of new genes come from.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NewGenes {
    /// This many, or as many as are real, from a Gamma distribution with the moments of the real means.
    Drawn(Option<u32>),
    /// The name and the mean log expression of each.
    Given(Vec<(String, f64)>),
}

impl Model {
    /// A model of one cell type with new genes and no effects.
    ///
    /// Each gene takes its sigma and dropout rate from a random real gene with a similar mean.
    pub fn with_new_genes(&self, cell_type: &str, genes: &NewGenes, seed: u64) -> Result<Self> {
        let real = &self.cell_types[self.cell_type_index(cell_type)?];
        let Some(mixture) = &real.mixture else {
            return Err(Error::Invalid("new genes need a model that was fitted with method=\"scdesign\"".into()));
        };
        ensure!(!real.genes.is_empty(), "the cell type {cell_type:?} has no fitted genes to learn from");
        let streams = Streams::new(seed, "new genes");
        let (names, means): (Vec<String>, Vec<f64>) = match genes {
            NewGenes::Drawn(n_genes) => {
                let n_genes = n_genes.unwrap_or(real.genes.len() as u32);
                memory::ensure_room(200.0 * f64::from(n_genes), &format!("{n_genes} genes"), "ask for fewer")?;
                (1..=n_genes).map(|gene| format!("gene_{gene}")).zip(mixture.drawn_means(streams)).unzip()
            }
            NewGenes::Given(genes) => {
                for (name, mu) in genes {
                    ensure!(
                        (0.0..=mixture.ceiling).contains(mu),
                        "the mean of gene {name:?} is {mu:?}; means are log10(count + 1.01), from 0 to the pilot's \
                         largest value, {:.3}",
                        mixture.ceiling
                    );
                }
                genes.iter().cloned().unzip()
            }
        };

        let (mut genes, mut rows) = (Vec::new(), Vec::new());
        for ((index, &mu), like) in (0..).zip(&means).zip(mixture.similar_genes(&means, streams)) {
            genes.push(Gene::new(index, Marginal { pi: real.genes[like].marginal.pi, ..Marginal::ZERO }));
            rows.push(Expression { mu, ..mixture.genes[like] });
        }
        let mixture = Mixture { genes: rows, ..*mixture };
        mixture.set_marginals(&mut genes, real.library_size);
        Self::new(Parameters {
            genes: names,
            cell_types: vec![CellType { genes, mixture: Some(mixture), ..real.clone() }],
            covariates: Vec::new(),
            samples: vec![Sample { levels: Vec::new(), share: 1.0, composition: vec![1.0] }],
            effects: Vec::new(),
            contrast: None,
            edit_seeds: [&self.edit_seeds[..], &[("with_new_genes".into(), seed)]].concat(),
            ..Parameters::clone(self)
        })
    }
}

impl Mixture {
    fn drawn_means(&self, streams: Streams) -> impl Iterator<Item = f64> {
        let (mean, sd) = mean_and_sd(self.genes.iter().map(|gene| gene.mu));
        // Real means that do not vary give no Gamma distribution.
        let gamma = Gamma::new((mean / sd).powi(2), sd * sd / mean).ok();
        let mut stream = streams.stream(0);
        std::iter::repeat_with(move || gamma.map_or(mean, |gamma| gamma.sample(&mut stream)))
            .map(|mu| mu.max(log_expression(0.0)).min(self.ceiling))
    }

    /// For each mean, a random gene from the bin of the nearest real mean. The bins are equally wide.
    fn similar_genes(&self, means: &[f64], streams: Streams) -> Vec<usize> {
        let mut real: Vec<(f64, usize)> = self.genes.iter().map(|gene| gene.mu).zip(0..).collect();
        real.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (low, high) = (real[0].0, real[real.len() - 1].0);
        let bin_of = |mu: f64| (N_BINS * (mu - low) / (high - low)).min(N_BINS - 1.0) as usize;
        let mut stream = streams.stream(1);
        let choose = |&mu: &f64| {
            let next = real.partition_point(|gene| gene.0 < mu).min(real.len() - 1);
            let (below, above) = (real[next.saturating_sub(1)].0, real[next].0);
            let bin = bin_of(if mu - below < above - mu { below } else { above });
            let start_of = |bin| real.partition_point(|gene| bin_of(gene.0) < bin);
            real[stream.random_range(start_of(bin)..start_of(bin + 1))].1
        };
        means.iter().map(choose).collect()
    }
}
