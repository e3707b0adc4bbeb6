//! A user's program, built on the packaged crate alone: it loads a model, simulates, and fits what it drew.

use scmimic::{Control, FitOptions, Labels, Model, Pilot, Plan, Request};

fn main() -> scmimic::Result<()> {
    let (model, control) = (Model::load(std::env::args().nth(1).expect("a model file"))?, Control::default());
    let drawn = Plan::new(&model, &Request::cells(3_000), 0, &control)?.collect(&control)?;
    let labels = Labels::new(drawn.cells.cell_type.iter().map(|&index| &model.cell_types[index as usize].name));
    let pilot = Pilot::new(&model.genes, labels);
    let refitted = scmimic::fit(&drawn.counts.rows(), &pilot, &FitOptions::default(), &control)?;

    println!("{:.0} counts a cell were saved, and {:.0} refitted", model.library_size, refitted.library_size);
    assert!((refitted.library_size / model.library_size - 1.0).abs() < 0.05);
    Ok(())
}
