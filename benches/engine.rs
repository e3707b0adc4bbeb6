//! Prints the seconds of one call of the crate. `benches/run.py` writes its input and chooses the call.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use scmimic::counts::Rows;
use scmimic::differential::{Groups, p_values};
use scmimic::edit::{BatchOptions, DeGenes, DeOptions, DonorOptions};
use scmimic::sample::Depth;
use scmimic::smooth::{Positions, Space};
use scmimic::zeros::{GeneKinetics, Protocol, mask, simulate_stages};
use scmimic::{Control, FitOptions, Labels, Model, Pilot, Plan, Request, Result};
use serde::de::value::StrDeserializer;

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let control = &Control::default();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["load", path] => time(|| Model::load(path)),
        ["save", path, output] => Model::load(path).and_then(|model| time(|| model.save(output))),
        ["edit", path, name] => Model::load(path).and_then(|model| time(|| edit(&model, name))),
        ["simulate", path, n_cells, ref options @ ..] => {
            let (model, mut request) = (Model::load(path)?, Request::cells(n_cells.parse().unwrap()));
            request.exact_total = options == ["--exact-total"];
            if let ["--counts-per-cell", depth] = options {
                request.depth = Depth::CountsPerCell(depth.parse().unwrap());
            }
            time(|| Plan::new(&model, &request, 0, control)?.collect(control))
        }
        ["zero_sources", n_cells] => {
            let protocol = Protocol { n_cells: n_cells.parse().unwrap(), pcr_cycles: 14, reads_per_cell: 50 };
            time(|| simulate_stages(&[KINETICS], protocol, 0, control))
        }
        [call, folder, ref options @ ..] => on_counts(call, Path::new(folder), options, control),
        _ => {
            eprintln!("Run `make bench`.");
            Ok(())
        }
    }
}

const KINETICS: GeneKinetics = GeneKinetics {
    activation: 1.0,
    inactivation: 1.0,
    transcription: 200.0,
    degradation: 1.0,
    capture: 0.2,
    amplification: 0.8,
};

/// The best of a few rounds, by the rule of measure.py.
fn time<T>(mut call: impl FnMut() -> Result<T>) -> Result<()> {
    let mut rounds = Vec::new();
    while rounds.iter().sum::<f64>() < 0.3 && rounds.len() < 5 {
        let start = Instant::now();
        let _result = black_box(call()?);
        rounds.push(start.elapsed().as_secs_f64());
    }
    println!("{}", rounds.into_iter().fold(f64::INFINITY, f64::min));
    Ok(())
}

fn on_counts(call: &str, folder: &Path, options: &[&str], control: &Control) -> Result<()> {
    let indptr: Vec<usize> = array::<u32>(folder, "indptr").into_iter().map(|entry| entry as usize).collect();
    let (genes, counts) = (array(folder, "genes"), array(folder, "counts"));
    let rows = Rows::new(array::<u32>(folder, "shape")[1] as usize, &indptr, &genes, &counts)?;
    match (call, options) {
        ("thin", []) => time(|| scmimic::thin(rows, 0.25, 0, control)),
        ("mask", [scheme]) => time(|| mask(rows, variant(scheme), 0.5, 0, control)),
        ("test", [test]) => {
            let is_second: Vec<bool> = array::<u32>(folder, "condition").iter().map(|&code| code == 1).collect();
            let groups = Groups { is_second: &is_second, donors: &array(folder, "donor") };
            time(|| p_values(rows, groups, variant(test), control))
        }
        ("fit", [kind]) => {
            let (pilot, options) = fit_of(kind, folder, rows.n_genes());
            time(|| scmimic::fit(&rows, &pilot, &options, control))
        }
        _ => panic!("there is no call {call} {options:?}"),
    }
}

fn fit_of(kind: &str, folder: &Path, n_genes: usize) -> (Pilot, FitOptions) {
    let labels = |name| Labels::new(array::<u32>(folder, name).iter().map(u32::to_string));
    let positions = |space, points| Some(Positions { space, points, parts: None, columns: Vec::new() });
    let axis = |name| array::<f64>(folder, name).into_iter();
    let mut pilot = Pilot::new((0..n_genes).map(|gene| gene.to_string()), labels("cell_type"));
    let mut options = FitOptions::default();
    match kind {
        "effects" => {
            [pilot.conditions, pilot.batches, pilot.donors] = ["condition", "batch", "donor"].map(labels).map(Some)
        }
        "pseudotime" => pilot.positions = positions(Space::Pseudotime, axis("pseudotime").map(|t| [t, 0.0]).collect()),
        "spatial" => {
            let points = axis("spatial_x").zip(axis("spatial_y")).map(Into::into).collect();
            pilot.positions = positions(Space::Spatial, points);
        }
        method => options.method = variant(method),
    }
    (pilot, options)
}

fn edit(model: &Model, name: &str) -> Result<Model> {
    match name {
        "with_de" => model.with_de(&DeOptions {
            genes: DeGenes::Fraction(0.2),
            log2_fold_change: (1.0, 2.0),
            up: 0.5,
            cell_types: None,
            balance: false,
            seed: 0,
        }),
        "with_batches" => model.with_batches(&BatchOptions { n_batches: 4, log2_sd: Some(0.3), ..Default::default() }),
        "with_donors" => model.with_donors(&DonorOptions { n_donors: 40, log2_sd: Some(0.2), ..Default::default() }),
        "with_top_differences" => model.with_top_differences(&model.cell_types[0].name, &model.cell_types[1].name, 10),
        "without_correlation" => model.without_correlation(),
        "subset" => model.with_genes(&(0..model.genes.len()).step_by(2).collect::<Vec<_>>()),
        _ => panic!("there is no edit {name}"),
    }
}

fn array<T: bytemuck::Pod>(folder: &Path, name: &str) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&std::fs::read(folder.join(name)).unwrap())
}

/// By the name that Python gives it.
fn variant<T: serde::de::DeserializeOwned>(name: &str) -> T {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).unwrap()
}
