//! Binomial thinning: the same cells at a lower depth.

use rand::distr::Bernoulli;
use rand_distr::{Binomial, Distribution};
use rayon::prelude::*;

use crate::counts::{Csr, Rows};
use crate::random::{Stream, Streams};
use crate::{Control, Error, Result};

const CELLS_PER_BLOCK: usize = 256;
/// Up to this count, tossing a coin for each molecule is quicker than setting up a binomial.
const MAX_TOSSES: u32 = 24;

/// Keeps each counted molecule with the chance `fraction`.
pub fn thin(rows: Rows<'_>, fraction: f64, seed: u64, control: &Control) -> Result<Csr> {
    let coin = Bernoulli::new(fraction).map_err(|_| {
        Error::Invalid(format!("fraction must lie between 0 and 1, not {fraction:?}; to gain depth, fit and simulate"))
    })?;
    let kept = |count: u32, stream: &mut Stream| match count {
        ..=MAX_TOSSES => (0..count).map(|_| u32::from(coin.sample(stream))).sum(),
        _ => Binomial::new(count.into(), fraction).map_or(0, |binomial| binomial.sample(stream) as u32),
    };
    let streams = Streams::new(seed, "thin");
    let thin_block = |start: usize| {
        let cells = rows.slice(start..rows.n_cells().min(start + CELLS_PER_BLOCK));
        let (mut block, mut stream) = (Csr::empty(rows.n_genes()), streams.stream(start as u64));
        for (genes, counts) in cells.iter() {
            block.push_row(genes.iter().zip(counts).map(|(&gene, &count)| (gene, kept(count, &mut stream))));
        }
        control.advance(cells.n_cells() as u64).map(|()| block)
    };
    control.begin("Thinning", rows.n_cells() as u64);
    let starts = (0..rows.n_cells()).into_par_iter().step_by(CELLS_PER_BLOCK);
    let blocks: Vec<Csr> = control.install(|| starts.map(thin_block).collect())?;
    let mut thinned = Csr::with_capacity(rows.n_genes(), blocks.iter().map(|block| block.rows().n_nonzero()).sum())?;
    for block in blocks {
        block.rows().iter().for_each(|row| thinned.copy_row(row));
    }
    Ok(thinned)
}
