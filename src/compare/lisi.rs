//! The local inverse Simpson's index (Korsunsky et al., Nature Methods 16:1289, 2019).

use std::collections::BinaryHeap;

use rayon::prelude::*;

use crate::error::ensure;
use crate::math::root::falling_root;
use crate::{Control, Result};

/// For each point of a plane, the effective number of labels around it: from 1 to the number of labels.
///
/// A neighbourhood is the `3 * perplexity` nearest points less the point itself, weighted by exp(-beta x distance).
pub fn lisi(points: &[[f64; 2]], labels: &[u32], perplexity: f64, control: &Control) -> Result<Vec<f64>> {
    ensure!(points.len() == labels.len() && points.len() > 1, "LISI needs two or more points, each with a label");
    ensure!(points.as_flattened().iter().all(|x| x.abs() < 1e100), "LISI needs finite coordinates");
    ensure!(perplexity >= 1.0, "the perplexity must be at least 1, not {perplexity:?}");
    let n_neighbours = ((3.0 * perplexity) as usize).min(points.len()) - 1;
    let mut sorted: Vec<(usize, [f64; 2])> = points.iter().copied().enumerate().collect();
    sorted.sort_by(|(_, a), (_, b)| a[0].total_cmp(&b[0]));
    control.begin("Mixing neighbours", points.len() as u64);
    let index_at = |position: usize| {
        let mut neighbours = nearest(&sorted, position, n_neighbours);
        weigh(&mut neighbours, perplexity);
        neighbours.sort_by_key(|&(point, _)| labels[point]);
        let by_label = neighbours.chunk_by(|a, b| labels[a.0] == labels[b.0]);
        let simpson: f64 = by_label.map(|same| same.iter().map(|(_, weight)| weight).sum::<f64>().powi(2)).sum();
        control.advance(1).map(|()| 1.0 / simpson)
    };
    let found: Vec<f64> = control.install(|| (0..points.len()).into_par_iter().map(index_at).collect())?;
    let mut indices = vec![0.0; points.len()];
    for (&(point, _), index) in sorted.iter().zip(found) {
        indices[point] = index;
    }
    Ok(indices)
}

/// (point, distance), nearest first. The search moves outward along the sorted axis until no point can be nearer.
fn nearest(sorted: &[(usize, [f64; 2])], position: usize, n_neighbours: usize) -> Vec<(usize, f64)> {
    let [x, y] = sorted[position].1;
    // The bits of non-negative numbers sort as the numbers do.
    let mut heap: BinaryHeap<(u64, usize)> = BinaryHeap::with_capacity(n_neighbours + 1);
    for step in 1.. {
        let mut is_done = true;
        let sides = [position.wrapping_sub(step), position + step];
        for &(point, [other_x, other_y]) in sides.iter().filter_map(|&side| sorted.get(side)) {
            let limit = heap.peek().filter(|_| heap.len() == n_neighbours).map_or(u64::MAX, |&(farthest, _)| farthest);
            let along = (other_x - x).powi(2);
            let squared = (along + (other_y - y).powi(2)).to_bits();
            is_done &= along.to_bits() >= limit;
            if squared < limit {
                heap.push((squared, point));
                if heap.len() > n_neighbours {
                    heap.pop();
                }
            }
        }
        if is_done {
            break;
        }
    }
    heap.into_sorted_vec().into_iter().map(|(squared, point)| (point, f64::from_bits(squared).sqrt())).collect()
}

/// Turns distances into weights that sum to one and whose entropy is ln(perplexity).
fn weigh(neighbours: &mut [(usize, f64)], perplexity: f64) {
    // Distances from 0 to 1 give the same weights, and keep beta in a known range.
    let (near, far) = (neighbours[0].1, neighbours[neighbours.len() - 1].1);
    neighbours
        .iter_mut()
        .for_each(|(_, distance)| *distance = (*distance - near) / (far - near).max(f64::MIN_POSITIVE));
    let sums_at = |beta: f64| {
        neighbours.iter().fold([0.0; 3], |[total, first, second], &(_, distance)| {
            let weight = (-beta * distance).exp();
            [total + weight, first + weight * distance, second + weight * distance * distance]
        })
    };
    let excess_entropy = |log_beta: f64| {
        let beta = log_beta.exp();
        let [total, first, second] = sums_at(beta);
        let mean = first / total;
        ((total / perplexity).ln() + beta * mean, -beta * beta * (second / total - mean * mean))
    };
    let beta = falling_root(excess_entropy, 2.0, (-10.0, 30.0), 1e-7).0.exp();
    let [total, ..] = sums_at(beta);
    neighbours.iter_mut().for_each(|(_, value)| *value = (-beta * *value).exp() / total);
}
