//! Which counts of similar cells are dropouts, by the rule of scImpute (Li and Li, Nature Communications 9:997, 2018).

use rayon::prelude::*;

use crate::counts::{Columns, Rows};
use crate::mixture::{GammaNormal, log_expression};
use crate::{Control, Result, Status};

/// The genes that are expressed enough to tell, and for each in turn, whether it dropped out of each cell.
///
/// A dropout is a log count per million that is at most the Normal's mean and more likely from the Gamma.
pub fn dropouts(counts: Rows<'_>, control: &Control) -> Result<(Vec<usize>, Vec<bool>)> {
    let per_million = |(_, counts): (_, &[u32])| 1e6 / counts.iter().map(|&count| f64::from(count)).sum::<f64>();
    let (scales, columns): (Vec<f64>, _) = (counts.iter().map(per_million).collect(), Columns::new(counts, control)?);
    let of_gene = |gene: usize| -> Result<Option<(usize, Vec<bool>)>> {
        control.check()?;
        let column = columns.column(gene);
        let to_log = |&[cell, count]: &[u32; 2]| log_expression(f64::from(count) * scales[cell as usize]);
        let positives: Vec<f64> = column.iter().map(to_log).collect();
        let (mixture, status) = GammaNormal::fit(&positives, scales.len() - column.len());
        if matches!(status, Status::TooRare | Status::Boundary) || mixture.mu <= log_expression(1.0) {
            return Ok(None);
        }
        let posterior = mixture.posteriors();
        let is_dropout = |y: f64| y <= mixture.mu && posterior(y) > 0.5;
        let mut cells = vec![is_dropout(log_expression(0.0)); scales.len()];
        for (&[cell, _], &y) in column.iter().zip(&positives) {
            cells[cell as usize] = is_dropout(y);
        }
        Ok(Some((gene, cells)))
    };
    let found: Vec<_> =
        control.install(|| (0..counts.n_genes()).into_par_iter().map(of_gene).collect::<Result<_>>())?;
    let (genes, cells): (_, Vec<_>) = found.into_iter().flatten().unzip();
    Ok((genes, cells.concat()))
}
