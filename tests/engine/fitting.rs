use scmimic::counts::{Csr, RowBlocks, Rows};
use scmimic::{Control, Error, FitOptions, Labels, Method, Model, Pilot, Request, Result};

use crate::common::{gene_counts, known_model, simulate};

fn known_pilot(n_cells: u64) -> (Csr, Pilot) {
    let truth = known_model();
    let block = simulate(&truth, &Request::cells(n_cells));
    let labels = Labels::new(block.cells.cell_type.iter().map(|&code| &truth.cell_types[code as usize].name));
    (block.counts, Pilot::new(&truth.genes, labels))
}

fn scdesign2() -> FitOptions {
    FitOptions { method: Method::Scdesign2, ..FitOptions::default() }
}

#[test]
fn a_fit_recovers_the_model_that_made_the_cells() {
    let (counts, pilot) = known_pilot(80_000);
    let model = scmimic::fit(&counts.rows(), &pilot, &scdesign2(), &Control::default()).unwrap();
    for (fitted, truth) in model.cell_types.iter().zip(&known_model().cell_types) {
        assert_eq!(fitted.genes.len(), truth.genes.len());
        for (fitted, truth) in fitted.genes.iter().zip(&truth.genes).map(|(a, b)| (a.marginal, b.marginal)).skip(1) {
            assert!((fitted.mu / truth.mu - 1.0).abs() < 0.03, "{fitted:?}");
            assert!((fitted.pi - truth.pi).abs() < 0.015, "{fitted:?}");
            assert!((1.0 / fitted.theta - 1.0 / truth.theta).abs() < 0.001 + 0.05 / truth.theta, "{fitted:?}");
        }
    }
    let correlation = model.correlation("A", &[1, 3, 4]).unwrap();
    assert!((correlation.get(1, 2) + 0.3).abs() < 0.015 && correlation.get(0, 1).abs() < 0.015);
}

struct InBlocksOf<'a>(usize, Rows<'a>);

impl RowBlocks for InBlocksOf<'_> {
    fn read(&self, visit: &mut (dyn FnMut(Rows<'_>) -> Result<()> + Send)) -> Result<()> {
        let Self(step, rows) = *self;
        (0..rows.n_cells())
            .step_by(step)
            .try_for_each(|start| visit(rows.slice(start..rows.n_cells().min(start + step))))
    }
}

#[test]
fn a_sampled_fit_has_the_means_of_all_cells_whatever_the_blocks_and_threads() {
    let (counts, pilot) = known_pilot(20_000);
    let options = FitOptions { max_nonzeros: 4_000, ..scdesign2() };
    let fit = |step, n_threads| -> Model {
        scmimic::fit(&InBlocksOf(step, counts.rows()), &pilot, &options, &Control::with_threads(n_threads)).unwrap()
    };
    let model = fit(7, 1);
    assert_eq!(model, fit(20_000, 3));
    let first = &model.cell_types[0];
    assert!(first.n_cells > 14_000 && (400..700).contains(&first.n_cells_used));
    for gene in &first.genes {
        let mean =
            gene_counts(&counts, gene.index)[..first.n_cells as usize].iter().sum::<f64>() / first.n_cells as f64;
        assert!((gene.marginal.mean() / mean - 1.0).abs() < 1e-9);
    }
}

#[test]
fn malformed_counts_are_refused() {
    for (indptr, genes, counts) in
        [([0, 3], [0, 1], [1, 1]), ([0, 2], [1, 1], [1, 1]), ([0, 2], [0, 2], [1, 1]), ([0, 2], [0, 1], [1, 0])]
    {
        assert!(matches!(Rows::new(2, &indptr, &genes, &counts), Err(Error::Invalid(_))));
    }
    let (counts, pilot) = known_pilot(50);
    let error = scmimic::fit(&counts.rows().slice(0..49), &pilot, &scdesign2(), &Control::default()).unwrap_err();
    assert_eq!(error.to_string(), "the counts have 49 cells but there are 50 labels");
}
