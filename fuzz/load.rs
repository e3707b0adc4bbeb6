//! Any bytes are refused, or give a model that can be inspected, simulated and edited: `make fuzz`.
//!
//! An input is tried as a file and as the encoding inside one, since few changes get past the checksum.

#![no_main]

mod mutate;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
use scmimic::counts::Rows;
use scmimic::edit::DonorOptions;
use scmimic::sample::Depth;
use scmimic::{Control, Model, Plan, Request};

const HEADER: &[u8] = b"\x89SCMIMIC\x01\0\0\0";

fuzz_target!(|input: &[u8]| -> Corpus {
    let mut packed = GzEncoder::new(HEADER.to_vec(), Compression::none());
    packed.write_all(input).unwrap();
    let Ok(model) = Model::from_reader(input).or_else(|_| Model::from_reader(&packed.finish().unwrap()[..])) else {
        // The many ways to be refused would crowd the models out of the corpus.
        return Corpus::Reject;
    };
    assert!(*model == *model.clone(), "the model holds a NaN");
    inspect(&model);
    simulate(&model);
    edit(&model);
    Corpus::Keep
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match mutate::one_value(&data[..size], seed).filter(|changed| !seed.is_multiple_of(4) && changed.len() <= max_size)
    {
        Some(changed) => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

fn inspect(model: &Model) {
    model.summary();
    model.fold_changes();
    model.curve_tests(None).ok();
    for cell_type in &model.cell_types {
        model.correlation(&cell_type.name, &[0, model.genes.len() - 1]).ok();
        for effect in &model.effects {
            model.log2_effect(&effect.name, &cell_type.name).ok();
            model.log2_spread(&effect.name).ok();
        }
    }
}

fn edit(model: &Model) {
    model.with_genes(&[0]).ok();
    model.with_cell_types(&[model.cell_types[0].name.clone()]).ok();
    model.with_donors(&DonorOptions { n_donors: 2, ..Default::default() }).ok();
    for effect in &model.effects {
        model.without(&effect.name).ok();
    }
}

/// A request may be refused. What is drawn must be well formed.
fn simulate(model: &Model) {
    let control = Control::with_threads(1);
    let exact = Request { depth: Depth::CountsPerCell(100.0), exact_total: true, ..Request::cells(8) };
    for request in [Request::cells(8), exact] {
        if let Ok(block) = Plan::new(model, &request, 0, &control).and_then(|plan| plan.collect(&control)) {
            assert!(block.cells.size_factor.iter().all(|size| size.is_finite()));
            assert!(block.cells.position.iter().flatten().all(|x| x.is_finite()));
            let (indptr, genes, counts) = block.counts.into_parts();
            let rows = Rows::new(model.genes.len(), &indptr, &genes, &counts).unwrap();
            assert_eq!(rows.n_cells(), 8);
        }
    }
}
