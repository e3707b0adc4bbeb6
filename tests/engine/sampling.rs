use scmimic::model::{Covariate, Effect, Sample};
use scmimic::sample::{CellTable, Cells, Depth};
use scmimic::{Control, Error, Matrix, Plan, Request};
use statrs::distribution::{DiscreteCDF, NegativeBinomial, Poisson};

use crate::common::{MARGINALS, gene_counts, has_mean_of, known_model, simulate};

#[test]
fn counts_follow_their_marginals() {
    let n = 200_000;
    let block = simulate(&known_model(), &Request::new(Cells::PerType(vec![("A".into(), n)])));
    for (gene, marginal) in (0..).zip(MARGINALS) {
        let plain = |count: u64| match marginal.theta {
            f64::INFINITY => Poisson::new(marginal.mu).unwrap().cdf(count),
            theta => NegativeBinomial::new(theta, theta / (theta + marginal.mu)).unwrap().cdf(count),
        };
        let mut counts = gene_counts(&block.counts, gene);
        counts.sort_by(f64::total_cmp);
        for &count in counts.iter().step_by(500) {
            let observed = counts.partition_point(|&other| other <= count) as f64 / n as f64;
            let expected = marginal.pi + (1.0 - marginal.pi) * plain(count as u64);
            assert!((observed - expected).abs() < 1.95 / (n as f64).sqrt(), "gene {gene} at {count}");
        }
    }
    assert!(gene_counts(&block.counts, 5).iter().all(|&count| count == 0.0));
}

#[test]
fn cell_sizes_and_an_effect_multiply_the_means() {
    let fold_changes = [4.0_f32, 0.5, 1.0, 2.0, 1.5];
    let with_treatment = |model: &mut scmimic::model::Parameters| {
        let coefficients = Matrix::from_fn(5, 2, |gene, term| term as f32 * fold_changes[gene].ln());
        model.covariates.push(Covariate::new("condition", ["control", "treated"]));
        model.samples =
            (0..2).map(|level| Sample { levels: vec![level], share: 0.5, composition: vec![0.5; 2] }).collect();
        model.effects.push(Effect::new("condition", vec![0], vec![coefficients; 2]));
        Ok(())
    };
    let model = known_model().edit(with_treatment).unwrap();
    // All eight kinds of cell alternate, so every block has to restore the table's order.
    let cells = || 0..80_000_u32;
    let table = CellTable {
        cell_type: cells().map(|cell| cell % 2).collect(),
        levels: vec![cells().map(|cell| cell / 2 % 2).collect()],
        size_factor: cells().map(|cell| [0.25, 3.0][cell as usize / 4 % 2]).collect(),
        position: Vec::new(),
    };
    let block = simulate(&model, &Request::new(Cells::Table(table.clone())));
    assert_eq!(block.cells, table);
    for (gene, marginal) in MARGINALS.into_iter().enumerate() {
        let counts = gene_counts(&block.counts, gene as u32);
        for kind in 0..8 {
            let effect = fold_changes[gene].powi(table.levels[0][kind] as i32);
            let factor = (1 + table.cell_type[kind]) as f32 * table.size_factor[kind] * effect;
            let of_kind = counts.iter().copied().skip(kind).step_by(8);
            assert!(has_mean_of(of_kind, marginal.scaled(factor.into())), "gene {gene}, kind {kind}");
        }
    }
}

#[test]
fn threads_and_the_order_of_blocks_change_nothing() {
    for exact_total in [false, true] {
        let request = Request { exact_total, ..Request::cells(30_000) };
        let plan = |control: &Control| Plan::new(&known_model(), &request, 3, control).unwrap();
        let (one, many) = (Control::with_threads(1), Control::with_threads(81));
        let whole = plan(&one).collect(&one).unwrap();
        let plan = plan(&many);
        assert_eq!(plan.collect(&many).unwrap(), whole);
        for index in [plan.n_blocks() - 1, 0, 7] {
            let block = plan.block(index).unwrap();
            let rows = whole.counts.rows().iter().skip(index * plan.cells_per_block() as usize);
            assert!(block.counts.rows().iter().eq(rows.take(block.cells.cell_type.len())));
        }
    }
}

#[test]
fn an_exact_total_is_exact_at_any_depth() {
    for total in [1, 40, 5_000, 123_456_789_012] {
        let request = Request { depth: Depth::TotalCounts(total as f64), exact_total: true, ..Request::cells(3_000) };
        let (_, _, counts) = simulate(&known_model(), &request).counts.into_parts();
        assert_eq!(counts.into_iter().map(u64::from).sum::<u64>(), total);
    }
}

#[test]
fn an_output_larger_than_estimated_is_whole() {
    // The cells that the estimate looks at are nearly empty.
    let size_factor = (0..128_000).map(|cell| if cell % 1_000 == 0 { 1e-9 } else { 1.0 }).collect();
    let table = CellTable { cell_type: vec![0; 128_000], size_factor, ..CellTable::default() };
    let block = simulate(&known_model(), &Request::new(Cells::Table(table)));
    let counts = gene_counts(&block.counts, 4);
    assert!(has_mean_of(counts.into_iter(), MARGINALS[4].scaled(0.999)));
    assert!(block.counts.rows().n_nonzero() > 400_000);
}

#[test]
fn a_cancelled_call_says_so() {
    let control = Control::default();
    let plan = Plan::new(&known_model(), &Request::cells(100_000), 0, &control).unwrap();
    control.cancel();
    assert!(matches!(plan.collect(&control), Err(Error::Cancelled)));
}
