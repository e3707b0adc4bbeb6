//! The total counts of the types, and of stretches of them, which tell what a gene is like in a similar type.

use faer::Mat;
use rayon::prelude::*;

use crate::fit::cells::TypeCells;
use crate::math::lanes;
use crate::math::products::product;
use crate::{Result, memory};

/// A type is compared with this many of the most similar types.
const MAX_NEIGHBOURS: usize = 8;
/// With positions, a type is cut into stretches, because on a trajectory it resembles the near end of its neighbour.
const MAX_STRETCHES: usize = 8;
const CELLS_PER_STRETCH: usize = 12;

/// The total count of each gene in some cells.
pub(super) struct Profile {
    pub(super) counts: Vec<f32>,
    pub(super) total: f64,
}

pub(super) struct Profiles {
    /// The genes seen in any type. Every type lists them all.
    pub(super) genes: Vec<u32>,
    /// Of each gene, over all types.
    pub(super) gene_totals: Vec<f64>,
    pub(super) types: Vec<Profile>,
    /// For each type.
    stretches: Vec<Vec<Profile>>,
    neighbours: Vec<Vec<usize>>,
}

impl Profile {
    fn of_type(cells: &TypeCells<'_>, genes: &[u32]) -> Self {
        let (mut counts, mut at) = (vec![0.0; genes.len()], 0);
        for total in cells.totals {
            while genes[at] < total.gene {
                at += 1;
            }
            counts[at] = total.sum as f32;
        }
        Self { counts, total: cells.totals.iter().map(|total| total.sum as f64).sum() }
    }

    /// Those that have counts. None without positions.
    fn of_stretches(cells: &TypeCells<'_>, genes: &[u32]) -> Vec<Self> {
        let n = (cells.n_sampled() / CELLS_PER_STRETCH).min(MAX_STRETCHES);
        let Some(curves) = cells.effects.curves.as_ref().filter(|_| n > 1) else { return Vec::new() };
        let stretch_of_cell = curves.stretches(n);
        let mut stretches = vec![vec![0.0; genes.len()]; n];
        for (at, &gene) in genes.iter().enumerate() {
            for &[cell, count] in cells.column(gene) {
                stretches[stretch_of_cell[cell as usize]][at] += count as f32;
            }
        }
        let profile = |counts: Vec<f32>| Self { total: lanes::sum_of(&counts, |count| count), counts };
        stretches.into_iter().map(profile).filter(|profile| profile.total > 0.0).collect()
    }

    fn share(&self, gene: usize) -> f32 {
        self.counts[gene] / self.total as f32
    }
}

impl Profiles {
    pub(super) fn new(cells: &[&TypeCells<'_>]) -> Result<Self> {
        let mut genes: Vec<u32> = cells.iter().flat_map(|cells| cells.totals).map(|total| total.gene).collect();
        genes.sort();
        genes.dedup();
        let (n_genes, n_types) = (genes.len(), cells.len());
        memory::ensure_room(
            250.0 * n_genes as f64 * n_types as f64,
            &format!("a model of {n_genes} genes in {n_types} cell types"),
            "use fewer genes or types",
        )?;
        let of_type = |cells: &&TypeCells<'_>| (Profile::of_type(cells, &genes), Profile::of_stretches(cells, &genes));
        let (types, stretches): (Vec<_>, _) = cells.par_iter().map(of_type).unzip();
        let gene_totals = (0..n_genes).map(|gene| types.iter().map(|of| f64::from(of.counts[gene])).sum()).collect();
        let roots = Mat::from_fn(n_genes, n_types, |gene, of| types[of].share(gene).sqrt());
        let overlaps = product(roots.transpose(), roots.as_ref());
        let nearest = |cell_type: usize| {
            let mut others: Vec<usize> = (0..n_types).filter(|&other| other != cell_type).collect();
            others.sort_by(|&a, &b| overlaps[(b, cell_type)].total_cmp(&overlaps[(a, cell_type)]));
            others.into_iter().take(MAX_NEIGHBOURS).collect()
        };
        Ok(Self { genes, gene_totals, types, stretches, neighbours: (0..n_types).map(nearest).collect() })
    }

    /// The most similar types, nearest first.
    pub(super) fn neighbours(&self, cell_type: usize) -> impl Iterator<Item = &Profile> {
        self.neighbours[cell_type].iter().map(|&other| &self.types[other])
    }

    pub(super) fn stretches_of_neighbours(&self, cell_type: usize) -> impl Iterator<Item = &Profile> {
        self.neighbours[cell_type].iter().flat_map(|&other| &self.stretches[other])
    }

    /// Genes x (the neighbours, then up to `n_stretches` of the type's and theirs): the log ratio of a gene's share in
    /// each to its share in the type, damped where it is rare.
    pub(super) fn contrasts(&self, cell_type: usize, n_stretches: usize) -> Mat<f32> {
        // In a small type, a stretch shares too much of its noise with the factors.
        let own = Some(&self.stretches[cell_type]).filter(|own| own.len() == MAX_STRETCHES);
        let stretches = own.into_iter().flatten().chain(self.stretches_of_neighbours(cell_type));
        let others: Vec<_> = self.neighbours(cell_type).chain(stretches.take(n_stretches)).collect();
        let own = &self.types[cell_type];
        Mat::from_fn(self.genes.len(), others.len(), |gene, at| {
            let floor = 3.0 / own.total.min(others[at].total) as f32;
            lanes::ln((others[at].share(gene) + floor) / (own.share(gene) + floor))
        })
    }
}
