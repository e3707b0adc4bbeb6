use scmimic::counts::Csr;
use scmimic::{Control, Copula, FitOptions, Labels, Matrix, Model, Pilot, Population, Request};

use crate::common::{gene_counts, has_mean_of, known_model, simulate};

/// 700 genes that follow two factors, in enough cells to be split among threads at every stage.
fn wide_pilot() -> (Csr, Pilot) {
    const GENES: usize = 700;
    let widen = |parameters: &mut scmimic::model::Parameters| {
        parameters.genes = (0..GENES).map(|gene| format!("g{gene}")).collect();
        for cell_type in &mut parameters.cell_types {
            let gene = |index: u32| scmimic::model::Gene { index, ..cell_type.genes[index as usize % 3] };
            cell_type.genes = (0..GENES as u32).map(gene).collect();
            cell_type.copula = Copula {
                members: (0..GENES as u32).collect(),
                loadings: Matrix::from_fn(GENES, 2, |gene, factor| [0.6, 0.0, -0.6, 0.0][(gene + factor) % 4]),
                residual: vec![0.8; GENES],
                ..Copula::default()
            };
        }
        Ok(())
    };
    let truth = known_model().edit(widen).unwrap();
    let block = simulate(&truth, &Request::cells(1_500));
    let labels = Labels::new(block.cells.cell_type.iter().map(|&code| &truth.cell_types[code as usize].name));
    (block.counts, Pilot::new(&truth.genes, labels))
}

fn fitted(n_threads: usize) -> Model {
    let (counts, pilot) = wide_pilot();
    scmimic::fit(&counts.rows(), &pilot, &FitOptions::default(), &Control::with_threads(n_threads)).unwrap()
}

#[test]
fn finds_the_factors_whatever_the_threads() {
    let model = fitted(1);
    assert_eq!(model, fitted(3));
    let correlation = model.correlation("A", &[2, 14, 8, 5]).unwrap();
    for (other, truth) in [(1, 0.36), (2, -0.36), (3, 0.0)] {
        assert!((correlation.get(0, other) - truth).abs() < 0.08, "{correlation:?}");
    }
}

#[test]
fn a_copula_of_fewer_genes_keeps_their_correlations_and_means() {
    let model = fitted(2);
    let kept = [Some(2), None, Some(14)];
    let subset = model.edit(|parameters| {
        for cell_type in &mut parameters.cell_types {
            cell_type.genes = [2, 8, 14].map(|gene| cell_type.genes[gene]).into();
            cell_type.copula = cell_type.copula.select(&kept);
        }
        parameters.samples[0].composition = vec![1.0, 0.0];
        Ok(())
    });
    let subset = subset.unwrap();
    assert_eq!(subset.correlation("A", &[2, 14]).unwrap(), model.correlation("A", &[2, 14]).unwrap());
    assert_eq!(subset.correlation("A", &[2, 8]).unwrap().get(0, 1), 0.0);
    let counts = simulate(&subset, &Request::cells(20_000)).counts;
    for gene in &subset.cell_types[0].genes {
        assert!(has_mean_of(gene_counts(&counts, gene.index).into_iter(), gene.marginal));
    }
}

#[test]
fn a_damaged_population_is_refused() {
    let model = fitted(2);
    let damages: [fn(&mut Population); 6] = [
        |population| population.components.clear(),
        |population| population.components[0].mean.clear(),
        |population| population.components[0].root = Matrix::zeros(1, 1),
        |population| population.log_sizes.truncate(1),
        |population| population.log_sizes[3] = f32::NAN,
        |population| population.log_sizes.iter_mut().for_each(|log_size| *log_size += 0.1),
    ];
    for damage in damages {
        let edited = model.edit(|parameters| {
            damage(parameters.cell_types[0].copula.population.as_mut().unwrap());
            Ok(())
        });
        assert!(edited.is_err());
    }
}
