//! The sampler's kernel and the engine's calls, on made-up models: `cargo bench`.

use divan::Bencher;
use divan::counter::ItemsCount;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use scmimic::counts::Csr;
use scmimic::sample::{Quantiles, Shapes};
use scmimic::{Control, FitOptions, Labels, Marginal, Model, Pilot, Plan, Request};

const GENES: usize = 10_000;
/// Shallow droplets, deep droplets, and plates with read counts.
const DEPTHS: [u32; 3] = [2_000, 30_000, 2_000_000];

fn main() {
    divan::main();
}

fn normals(seed: u64) -> Vec<f32> {
    Xoshiro256PlusPlus::seed_from_u64(seed).sample_iter(StandardNormal).take(GENES).collect()
}

/// Log-normal means that add up to about `depth`, with more dispersion in read counts.
fn genes(depth: u32) -> (Vec<f32>, Shapes) {
    let log_means: Vec<f32> = normals(0).iter().map(|z| (depth as f32 / GENES as f32).ln() + 1.8 * z - 1.62).collect();
    let theta = if depth > 100_000 { 0.3 } else { 3.0 };
    (log_means, Shapes::new(vec![Marginal { mu: 1.0, theta, pi: 0.0 }; GENES]))
}

fn pilot(depth: u32) -> (Csr, Pilot) {
    let (log_means, shapes) = genes(depth);
    let mut quantiles = Quantiles::default();
    let cells = (1..=500).map(|cell| {
        let scores = normals(cell);
        let (positions, counts) = quantiles.counts(&scores, &log_means, 0.3 * scores[0], &shapes);
        let mut row = vec![0; GENES];
        positions.iter().zip(counts).for_each(|(&gene, &count)| row[gene as usize] = count);
        row
    });
    let labels = Labels::new((0..500).map(|cell| ["A", "B"][cell % 2]));
    (Csr::from_dense(GENES, cells).unwrap(), Pilot::new((0..GENES).map(|gene| gene.to_string()), labels))
}

fn fitted((counts, pilot): &(Csr, Pilot)) -> Model {
    scmimic::fit(&counts.rows(), pilot, &FitOptions::default(), &Control::default()).unwrap()
}

/// Items are genes, on one thread.
#[divan::bench(args = DEPTHS)]
fn quantiles(bencher: Bencher, depth: u32) {
    let ((log_means, shapes), scores) = (genes(depth), normals(1));
    let mut quantiles = Quantiles::default();
    bencher.counter(ItemsCount::new(GENES)).bench_local(|| quantiles.counts(&scores, &log_means, 0.0, &shapes).0.len());
}

/// Items are cells, on all threads.
#[divan::bench(args = DEPTHS, sample_count = 5)]
fn fit(bencher: Bencher, depth: u32) {
    let pilot = pilot(depth);
    bencher.counter(ItemsCount::new(500_usize)).bench_local(|| fitted(&pilot));
}

/// Items are cells, on all threads.
#[divan::bench(args = DEPTHS, sample_count = 5)]
fn simulate(bencher: Bencher, depth: u32) {
    let (model, control) = (fitted(&pilot(depth)), Control::default());
    let simulate = || Plan::new(&model, &Request::cells(5_000), 0, &control)?.collect(&control);
    bencher.counter(ItemsCount::new(5_000_usize)).bench_local(|| simulate().unwrap());
}
