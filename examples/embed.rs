//! Fits a model and simulates from it, with no Python: `cargo run --release --example embed`.

use scmimic::counts::Csr;
use scmimic::sample::Depth;
use scmimic::{Control, FitOptions, Labels, Model, Pilot, Plan, Request};

fn main() -> scmimic::Result<()> {
    // A real program passes its own arrays to `Rows::new`, or implements `RowBlocks` to read from disk.
    let cells = [
        ("B", [9, 14, 0, 31]),
        ("B", [4, 6, 0, 17]),
        ("B", [12, 22, 1, 48]),
        ("B", [7, 8, 0, 25]),
        ("NK", [0, 1, 18, 22]),
        ("NK", [1, 0, 35, 41]),
        ("NK", [0, 0, 11, 19]),
    ];
    let counts = Csr::from_dense(4, cells.map(|cell| cell.1))?;
    let pilot = Pilot::new(["CD79A", "CD74", "NKG7", "ACTB"], Labels::new(cells.map(|cell| cell.0)));
    let control = Control::default();
    let model = scmimic::fit(&counts.rows(), &pilot, &FitOptions::default(), &control)?;
    println!("CD79A in B cells: {:?}", model.cell_types[0].genes[0].marginal);

    // These are the bytes of the file that Python's `scmimic.load` opens.
    let model = Model::from_reader(&model.to_bytes()?[..])?;

    // Each block is a pure function of the plan, so blocks can be drawn in any order, or on other machines.
    let request = Request { depth: Depth::CountsPerCell(200.0), ..Request::cells(100_000) };
    let plan = Plan::new(&model, &request, 1, &control)?;
    let mut total = 0;
    for index in 0..plan.n_blocks() {
        let block = plan.block(index)?;
        total += block.counts.rows().iter().flat_map(|(_, counts)| counts).map(|&count| u64::from(count)).sum::<u64>();
    }
    println!("{} cells with {:.1} counts each", plan.n_cells(), total as f64 / plan.n_cells() as f64);
    Ok(())
}
