//! Finds factors in the real cells, of each type and of all types together, and regresses every gene on them.

use std::ops::Range;

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::transform::{Transform, information};
use super::{MAX_RANK, MIN_CELLS, subspace};
use crate::fit::cells::TypeCells;
use crate::math::products::product;
use crate::math::{lanes, noise_edge};
use crate::model::Gene;
use crate::random::{Stream, Streams};
use crate::{Control, Result, memory};

/// Factors are sought in this many of the most detected genes, or fewer where that would exceed `MAX_ENTRIES`.
const LEADING_GENES: usize = 2000;
const MAX_ENTRIES: usize = 200_000_000;
/// Factors of all types together, besides that of depth.
const N_SHARED: usize = 16;
/// A factor that rests on fewer cells would describe those cells, and is dropped.
const MIN_SUPPORT: f32 = 4.0;
const GENES_PER_TASK: usize = 128;

/// The regressions of one type's genes.
pub(super) struct TypeRegression {
    /// Cells x factors, uncorrelated and of variance one. The first is the normal score of depth.
    pub(super) factors: Mat<f32>,
    /// For each cell, its sum of squares along the factors besides depth, were its counts as revealing as the others'.
    pub(super) squares: Vec<f32>,
    /// For every gene.
    pub(super) information: Vec<f32>,
    /// The positions of the genes that are detected often enough to be regressed.
    pub(super) scored: Vec<usize>,
    /// The variance of each one's scores.
    pub(super) variances: Vec<f32>,
    /// Scored genes x (own factors, then shared ones): the sums over cells of score times factor.
    pub(super) sums: Mat<f32>,
    /// The sum of squares of each shared factor over this type's cells.
    pub(super) shared_squares: Vec<f32>,
}

pub(super) struct Regressions {
    pub(super) types: Vec<TypeRegression>,
    /// Genes x shared factors, over all types: the sums of score times factor, and of information times factor².
    pub(super) shared_sums: Mat<f32>,
    pub(super) shared_weights: Mat<f32>,
}

/// The scores of the leading genes in all sampled cells, type after type.
struct Leading {
    genes: Vec<usize>,
    rows: Vec<Range<usize>>,
    scores: Vec<f32>,
    /// For each gene, in each type. Zero where it is not scored.
    variances: Vec<Vec<f32>>,
}

fn is_scored(cells: &TypeCells<'_>, gene: &Gene) -> bool {
    cells.n_sampled() >= MIN_CELLS && cells.column(gene.index).len() >= 5
}

impl Leading {
    fn new(cells: &[&TypeCells<'_>], genes: &[Vec<Gene>], control: &Control) -> Result<Self> {
        let mut rows = Vec::new();
        let mut n_cells = 0;
        for cells in cells {
            rows.push(n_cells..n_cells + cells.n_sampled());
            n_cells += cells.n_sampled();
        }
        let detection = |gene: &Gene| -> f32 {
            cells.iter().map(|cells| cells.column(gene.index).len() as f32 / cells.n_sampled() as f32).sum()
        };
        let mut leading: Vec<usize> = (0..genes[0].len()).collect();
        leading.sort_by_cached_key(|&at| std::cmp::Reverse(detection(&genes[0][at]).to_bits()));
        leading.truncate((MAX_ENTRIES / n_cells).clamp(100, LEADING_GENES));
        leading.sort_unstable();

        let n_entries = n_cells * leading.len();
        memory::ensure_room(4.0 * n_entries as f64, &format!("the scores of {n_cells} cells"), "lower max_nonzeros")?;
        let mut scores = memory::zeros(n_entries)?;
        let fill = |transform: &mut Transform, (scores, &at): (&mut [f32], &usize)| {
            let in_type = |((cells, genes), rows): ((&&TypeCells<'_>, &Vec<Gene>), &Range<usize>)| {
                let gene = &genes[at];
                if is_scored(cells, gene) { transform.fill(cells, gene, &mut scores[rows.clone()]) } else { 0.0 }
            };
            control.check().map(|()| cells.iter().zip(genes).zip(&rows).map(in_type).collect())
        };
        let columns = scores.par_chunks_mut(n_cells).zip(&leading);
        let variances = columns.map_init(Transform::default, fill).collect::<Result<_>>()?;
        Ok(Self { genes: leading, rows, scores, variances })
    }

    fn all(&self) -> MatRef<'_, f32> {
        MatRef::from_column_major_slice(&self.scores, self.scores.len() / self.genes.len(), self.genes.len())
    }

    /// Depth, and then the type's principal components that stand out from noise. Also each cell's `squares`.
    fn factors(
        &self,
        cell_type: usize,
        cells: &TypeCells<'_>,
        information: &[f32],
        stream: Stream,
        control: &Control,
    ) -> Result<(Mat<f32>, Vec<f32>)> {
        let has_positions = cells.effects.curves.is_some();
        let (n_cells, depth) = (cells.n_sampled(), depth_direction(&cells.effects.beyond_position(&cells.sizes)));
        // Genes whose counts reveal more of their scores weigh more.
        let noise = |(&gene, variances): (&usize, &Vec<f32>)| {
            if variances[cell_type] > 1e-4 { information[gene].powf(1.5) } else { 0.0 }
        };
        let noises: Vec<f32> = self.genes.iter().zip(&self.variances).map(noise).collect();
        let weight = |(noise, variances): (&f32, &Vec<f32>)| (noise / variances[cell_type].max(1e-4)).sqrt();
        let weights: Vec<f32> = noises.iter().zip(&self.variances).map(weight).collect();
        let scores = self.all().get(self.rows[cell_type].clone(), ..);
        let found = subspace::leading(scores, &weights, &depth, 2, stream, control)?;

        let (total, squares) = (lanes::sum_of(&noises, |noise| noise), lanes::sum_of(&noises, |noise| noise * noise));
        let edge = noise_edge(total, squares, n_cells) as f32;
        let strong = (0..found.strengths.len()).take_while(|&at| found.strengths[at] > edge);
        let is_supported = |direction: &&[f32]| lanes::sum_of(direction, |x| x.powi(4)) as f32 * MIN_SUPPORT < 1.0;
        let mut kept = vec![&depth[..]];
        kept.extend(strong.map(|at| found.directions.col_as_slice(at)).filter(is_supported));
        kept.truncate(MAX_RANK.min(1 + n_cells / 3));
        let factors = Mat::from_fn(n_cells, kept.len(), |cell, factor| kept[factor][cell] * (n_cells as f32).sqrt());
        let squares =
            if has_positions { squares_at_equal_depth(factors.get(.., 1..), scores, &weights) } else { Vec::new() };
        Ok((factors, squares))
    }
}

/// Shallow counts weaken a cell's factors, as they will a simulated cell's, so that is not part of the amplitude.
///
/// The noise in a factor's square goes with the variance of the cell's scores, and the signal with its square.
fn squares_at_equal_depth(factors: MatRef<'_, f32>, scores: MatRef<'_, f32>, weights: &[f32]) -> Vec<f32> {
    let mut variances = vec![0.0; scores.nrows()];
    for (scores, weight) in scores.col_iter().zip(weights) {
        variances.iter_mut().zip(scores.iter()).for_each(|(sum, score)| *sum += (weight * score).powi(2));
    }
    let mean = lanes::mean(&variances);
    factors
        .row_iter()
        .zip(variances)
        .map(|(cell, variance)| cell.squared_norm_l2() / (variance / mean).max(0.1).powf(1.5))
        .collect()
}

/// The normal scores of the sizes' ranks, with mean zero and length one, or zeros if all sizes are equal.
fn depth_direction(sizes: &[f32]) -> Vec<f32> {
    let mut sorted = sizes.to_vec();
    sorted.sort_unstable_by(f32::total_cmp);
    let score = |size: &f32| {
        let twice_rank = sorted.partition_point(|other| other < size) + sorted.partition_point(|other| other <= size);
        let below = twice_rank as f32 / (2 * sizes.len()) as f32;
        lanes::normal_score(below, 1.0 - below)
    };
    let scores: Vec<f32> = sizes.iter().map(score).collect();
    let mean = lanes::mean(&scores);
    let length = lanes::sum_of(&scores, |score| (score - mean).powi(2)).sqrt() as f32;
    scores.iter().map(|score| if length > 0.01 { (score - mean) / length } else { 0.0 }).collect()
}

impl Regressions {
    pub(super) fn new(
        cells: &[&TypeCells<'_>],
        genes: &[Vec<Gene>],
        streams: Streams,
        control: &Control,
    ) -> Result<Self> {
        let leading = Leading::new(cells, genes, control)?;
        let n_cells = leading.all().nrows();
        let pooled = if cells.len() > 1 {
            let (weights, stream) = (vec![1.0; leading.genes.len()], streams.named("shared").stream(0));
            subspace::leading(leading.all(), &weights, &[], 1, stream, control)?.directions
        } else {
            Mat::zeros(n_cells, 0)
        };
        let n_shared = 1 + pooled.ncols().min(N_SHARED);

        let regress = |cell_type: usize| {
            let (cells, genes, rows) = (cells[cell_type], &genes[cell_type], &leading.rows[cell_type]);
            let information = information(genes, &cells.sizes);
            let stream = streams.stream(cell_type as u64);
            let (factors, squares) = leading.factors(cell_type, cells, &information, stream, control)?;
            let rank = factors.ncols();
            let regressors = Mat::from_fn(rows.len(), rank + n_shared, |cell, at| match at.checked_sub(rank) {
                None => factors[(cell, at)],
                Some(0) => factors[(cell, 0)],
                Some(shared) => pooled[(rows.start + cell, shared - 1)] * (n_cells as f32).sqrt(),
            });
            let scored: Vec<usize> = (0..genes.len()).filter(|&at| is_scored(cells, &genes[at])).collect();
            let task = |(transform, scores): &mut (Transform, Vec<f32>), scored: &[usize]| {
                scores.resize(rows.len() * scored.len(), 0.0);
                let fill = |(scores, at): (&mut [f32], &usize)| match leading.genes.binary_search(at) {
                    Ok(column) => {
                        scores.copy_from_slice(&leading.scores[column * n_cells..][rows.clone()]);
                        leading.variances[column][cell_type]
                    }
                    Err(_) => transform.fill(cells, &genes[*at], scores),
                };
                let variances: Vec<f32> = scores.chunks_mut(rows.len()).zip(scored).map(fill).collect();
                let scores = MatRef::from_row_major_slice(scores, scored.len(), rows.len());
                control.check().map(|()| (variances, product(scores, regressors.as_ref())))
            };
            let tasks = scored.par_chunks(GENES_PER_TASK).map_init(Default::default, task);
            let (variances, sums): (Vec<_>, Vec<_>) = tasks.collect::<Result<_>>()?;
            let sums = Mat::from_fn(scored.len(), regressors.ncols(), |gene, factor| {
                sums[gene / GENES_PER_TASK][(gene % GENES_PER_TASK, factor)]
            });
            let shared_squares = (rank..rank + n_shared).map(|at| regressors.col(at).squared_norm_l2()).collect();
            Ok(TypeRegression {
                factors,
                squares,
                information,
                scored,
                variances: variances.concat(),
                sums,
                shared_squares,
            })
        };
        let types: Vec<_> = (0..cells.len()).into_par_iter().with_max_len(1).map(regress).collect::<Result<_>>()?;

        let mut shared_sums = Mat::zeros(genes[0].len(), n_shared);
        let mut shared_weights = shared_sums.clone();
        types.iter().for_each(|regression| regression.add_shared(1.0, &mut shared_sums, &mut shared_weights));
        Ok(Self { types, shared_sums, shared_weights })
    }

    /// Genes x shared factors, depth first: the loadings that all types but one give.
    pub(super) fn loadings_without(&self, cell_type: usize) -> Mat<f32> {
        /// The precision of a prior that puts loadings near 0.1.
        const RIDGE: f32 = 100.0;
        let (mut sums, mut weights) = (self.shared_sums.clone(), self.shared_weights.clone());
        self.types[cell_type].add_shared(-1.0, &mut sums, &mut weights);
        Mat::from_fn(sums.nrows(), sums.ncols(), |gene, factor| {
            sums[(gene, factor)] / (weights[(gene, factor)] + RIDGE)
        })
    }
}

impl TypeRegression {
    fn add_shared(&self, sign: f32, sums: &mut Mat<f32>, weights: &mut Mat<f32>) {
        for (factor, squares) in self.shared_squares.iter().enumerate() {
            for (&gene, sum) in self.scored.iter().zip(self.sums.col_as_slice(self.factors.ncols() + factor)) {
                sums[(gene, factor)] += sign * sum;
                weights[(gene, factor)] += sign * squares * self.information[gene];
            }
        }
    }
}
