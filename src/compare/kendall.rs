//! Kendall's tau-b of all pairs of genes.
//!
//! The cells are taken away in order of one gene, from its highest count down. Each is concordant with the remaining
//! cells that have less of the other gene, and discordant with those that have more. The zeros are never visited.

use rayon::prelude::*;

use crate::counts::{Column, Columns, Rows};
use crate::{Control, Matrix, Result};

/// Genes x genes: Kendall's tau-b, which allows for ties. A constant gene has zero throughout.
pub fn kendall(rows: Rows<'_>, control: &Control) -> Result<Matrix> {
    super::ensure_room_for_pairs(rows)?;
    let (columns, n_genes) = (Columns::new(rows, control)?, rows.n_genes());
    control.begin("Ranking gene pairs", n_genes as u64);
    let triangle: Vec<Vec<f32>> = control.install(|| {
        let genes: Vec<_> =
            (0..n_genes).into_par_iter().map(|gene| Ranks::new(columns.column(gene), rows.n_cells())).collect();
        let row_of = |gene: usize| {
            let mut scratch = Scratch::default();
            let row = genes[..=gene].iter().map(|other| tau(&genes[gene], other, &mut scratch)).collect();
            control.advance(1).map(|()| row)
        };
        (0..n_genes).into_par_iter().with_max_len(1).map(row_of).collect()
    })?;
    Ok(Matrix::from_fn(n_genes, n_genes, |row, column| triangle[row.max(column)][row.min(column)]))
}

/// A gene's counts as levels: 0 for zero, then 1, 2, ... for its distinct counts.
struct Ranks {
    level_of_cell: Vec<u32>,
    /// The number of cells at each level.
    sizes: Vec<i32>,
    /// The cells with a positive count, highest first.
    descending: Vec<u32>,
    untied_pairs: f64,
}

impl Ranks {
    fn new(column: &Column, n_cells: usize) -> Self {
        let mut entries = column.to_vec();
        entries.sort_unstable_by_key(|&[cell, count]| (count, cell));
        let (mut level_of_cell, mut sizes) = (vec![0; n_cells], vec![(n_cells - entries.len()) as i32]);
        for tied in entries.chunk_by(|a, b| a[1] == b[1]) {
            for &[cell, _] in tied {
                level_of_cell[cell as usize] = sizes.len() as u32;
            }
            sizes.push(tied.len() as i32);
        }
        let untied_pairs = sizes.iter().map(|&size| f64::from(size) * (n_cells as f64 - f64::from(size)) / 2.0).sum();
        Self { level_of_cell, sizes, descending: entries.iter().rev().map(|&[cell, _]| cell).collect(), untied_pairs }
    }

    /// The cells of each positive level, highest first.
    fn ties(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = &self.descending[..];
        self.sizes[1..].iter().rev().filter_map(move |&size| rest.split_off(..size as usize))
    }
}

#[derive(Default)]
struct Scratch {
    remaining: Vec<i32>,
    work: Vec<i32>,
}

fn tau(a: &Ranks, b: &Ranks, scratch: &mut Scratch) -> f32 {
    if a.untied_pairs == 0.0 || b.untied_pairs == 0.0 {
        return 0.0;
    }
    let (a, b) = if a.descending.len() <= b.descending.len() { (a, b) } else { (b, a) };
    scratch.remaining.clone_from(&b.sizes);
    scratch.work.clear();
    scratch.work.resize(b.sizes.len(), 0);
    // UMI counts have few levels, and read counts nearly one for each cell.
    let has_few_levels = a.sizes.len() * b.sizes.len() < 20 * a.descending.len();
    let surplus = if has_few_levels { surplus_by_table(a, b, scratch) } else { surplus_by_tree(a, b, scratch) };
    (surplus as f64 / (a.untied_pairs * b.untied_pairs).sqrt()) as f32
}

/// Concordant less discordant pairs, from one row of the contingency table at a time.
fn surplus_by_table(a: &Ranks, b: &Ranks, Scratch { remaining, work: row }: &mut Scratch) -> i64 {
    let (mut surplus, mut left) = (0, a.level_of_cell.len() as i64);
    for cells in a.ties() {
        left -= cells.len() as i64;
        for &cell in cells {
            row[b.level_of_cell[cell as usize] as usize] += 1;
        }
        let mut below = 0;
        for (taken, level) in row.iter_mut().zip(remaining.iter_mut()) {
            *level -= *taken;
            surplus += i64::from(std::mem::take(taken)) * (2 * below + i64::from(*level) - left);
            below += i64::from(*level);
        }
    }
    surplus
}

/// The same, with a Fenwick tree whose prefix sums are the remaining cells below each level.
fn surplus_by_tree(a: &Ranks, b: &Ranks, Scratch { remaining, work: tree }: &mut Scratch) -> i64 {
    let lowest_bit = |node: usize| node & node.wrapping_neg();
    for node in 1..tree.len() {
        tree[node] += remaining[node - 1];
        if node + lowest_bit(node) < tree.len() {
            tree[node + lowest_bit(node)] += tree[node];
        }
    }
    let (mut surplus, mut left) = (0, a.level_of_cell.len() as i64);
    for cells in a.ties() {
        left -= cells.len() as i64;
        let levels = cells.iter().map(|&cell| b.level_of_cell[cell as usize] as usize);
        for level in levels.clone() {
            remaining[level] -= 1;
            let mut node = level + 1;
            while node < tree.len() {
                tree[node] -= 1;
                node += lowest_bit(node);
            }
        }
        for level in levels {
            let (mut below, mut node) = (0, level);
            while node > 0 {
                below += i64::from(tree[node]);
                node -= lowest_bit(node);
            }
            surplus += 2 * below + i64::from(remaining[level]) - left;
        }
    }
    surplus
}
