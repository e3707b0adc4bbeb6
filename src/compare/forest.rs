//! A random forest that only votes out of bag, so no tree is ever stored.

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::error::ensure;
use crate::random::{Stream, Streams};
use crate::{Control, Matrix, Result};

const TREES: u64 = 100;
const MIN_LEAF: usize = 3;

/// For each row of `features`, the chance that its label is true according to the trees that did not see it.
pub fn out_of_bag_votes(features: &Matrix, labels: &[bool], seed: u64, control: &Control) -> Result<Vec<f64>> {
    ensure!(features.rows() == labels.len() && features.columns() > 0, "a forest needs features for each label");
    let streams = Streams::new(seed, "forest");
    control.begin("Growing a forest", TREES);
    let grow = |tree| control.advance(1).map(|()| votes_of_tree(features, labels, &mut streams.stream(tree)));
    let trees: Vec<_> = control.install(|| (0..TREES).into_par_iter().map(grow).collect())?;
    let mut sums = vec![(0.0, 0.0); labels.len()];
    for &(cell, vote) in trees.iter().flatten() {
        sums[cell] = (sums[cell].0 + vote, sums[cell].1 + 1.0);
    }
    Ok(sums.into_iter().map(|(total, n)| if n > 0.0 { total / n } else { 0.5 }).collect())
}

/// How often cells were drawn into a tree's bag: those with a true label, and all.
type Draws = [f32; 2];

fn total(draws: impl Iterator<Item = Draws>) -> Draws {
    draws.fold([0.0; 2], |sum, draws| [sum[0] + draws[0], sum[1] + draws[1]])
}

/// (cell, vote) of the cells outside the bag, which go down the tree as it grows.
fn votes_of_tree(features: &Matrix, labels: &[bool], stream: &mut Stream) -> Vec<(usize, f64)> {
    let mut draws = vec![[0.0; 2]; labels.len()];
    for _ in labels {
        let cell = stream.random_range(0..labels.len());
        draws[cell] = total([draws[cell], [labels[cell].into(), 1.0]].into_iter());
    }
    let mut nodes: Vec<(Vec<usize>, Vec<usize>)> = vec![(0..labels.len()).partition(|&cell| draws[cell][1] > 0.0)];
    let mut columns: Vec<_> = (0..features.columns()).map(|column| features.column(column)).collect();
    let mut votes = Vec::new();
    while let Some((inside, outside)) = nodes.pop() {
        let [true_ones, all] = total(inside.iter().map(|&cell| draws[cell]));
        let is_settled = outside.is_empty() || true_ones == 0.0 || true_ones == all || inside.len() < 2 * MIN_LEAF;
        columns.shuffle(stream);
        let best = (columns.iter())
            .filter_map(|&values| Some((best_cut(values, &inside, &draws, [true_ones, all])?, values)))
            .take(if is_settled { 0 } else { columns.len().isqrt() })
            .max_by(|(a, _), (b, _)| a.purity.total_cmp(&b.purity));
        if let Some((cut, values)) = best {
            let part = |cells: Vec<usize>| cells.into_iter().partition(|&cell| f64::from(values[cell]) < cut.threshold);
            let ((low_inside, high_inside), (low_outside, high_outside)) = (part(inside), part(outside));
            nodes.extend([(low_inside, low_outside), (high_inside, high_outside)]);
        } else {
            votes.extend(outside.into_iter().map(|cell| (cell, f64::from(true_ones / all))));
        }
    }
    votes
}

struct Cut {
    /// It rises as Gini's impurity falls.
    purity: f32,
    threshold: f64,
}

fn best_cut(values: &[f32], cells: &[usize], draws: &[Draws], [true_ones, all]: Draws) -> Option<Cut> {
    let mut sorted: Vec<_> = cells.iter().map(|&cell| (values[cell], draws[cell])).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut low, mut best) = ([0.0; 2], None::<Cut>);
    for (n_low, pair) in (1..).zip(sorted.windows(2)) {
        low = total([low, pair[0].1].into_iter());
        let purity = low[0].powi(2) / low[1] + (true_ones - low[0]).powi(2) / (all - low[1]);
        let threshold = f64::midpoint(pair[0].0.into(), pair[1].0.into());
        let is_allowed = f64::from(pair[0].0) < threshold && n_low.min(cells.len() - n_low) >= MIN_LEAF;
        if is_allowed && best.as_ref().is_none_or(|best| purity > best.purity) {
            best = Some(Cut { purity, threshold });
        }
    }
    best
}
