//! Sparse counts: borrowed rows, an owned matrix, and sources that are read block by block.

mod columns;

use std::ops::Range;

pub(crate) use columns::{Column, Columns};

use crate::error::ensure;
use crate::{Result, memory};

/// The largest count, so that counts are also valid 32-bit signed integers.
pub const MAX_COUNT: u32 = i32::MAX as u32;

/// Borrowed cells x genes counts in compressed sparse row form, known to be well formed.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    n_genes: usize,
    indptr: &'a [usize],
    genes: &'a [u32],
    counts: &'a [u32],
}

impl<'a> Rows<'a> {
    /// Row `i` is `indptr[i]..indptr[i + 1]` of `genes` and `counts`.
    ///
    /// Within a row the genes increase, and counts lie between 1 and [`MAX_COUNT`].
    pub fn new(n_genes: usize, indptr: &'a [usize], genes: &'a [u32], counts: &'a [u32]) -> Result<Self> {
        ensure!(
            genes.len() == counts.len() && indptr.is_sorted() && indptr.last().is_some_and(|&end| end <= genes.len()),
            "the row pointers of the sparse matrix do not match its entries"
        );
        let rows = Self { n_genes, indptr, genes, counts };
        for (cell, (genes, counts)) in rows.iter().enumerate() {
            // Folds without an early exit become SIMD.
            let increasing = genes.iter().zip(genes.iter().skip(1)).fold(true, |all, (a, b)| all & (a < b));
            ensure!(
                increasing && genes.last().is_none_or(|&gene| (gene as usize) < n_genes),
                "the gene indices of row {cell} must increase and stay below {n_genes}"
            );
            ensure!(
                counts.iter().fold(true, |all, count| all & (count.wrapping_sub(1) < MAX_COUNT)),
                "the stored counts of row {cell} must lie between 1 and {MAX_COUNT}"
            );
        }
        Ok(rows)
    }

    pub fn n_cells(&self) -> usize {
        self.indptr.len() - 1
    }

    pub fn n_genes(&self) -> usize {
        self.n_genes
    }

    pub fn n_nonzero(&self) -> usize {
        self.indptr[self.n_cells()] - self.indptr[0]
    }

    /// The genes that a cell expresses, and their counts.
    pub fn row(&self, cell: usize) -> (&'a [u32], &'a [u32]) {
        let entries = self.indptr[cell]..self.indptr[cell + 1];
        (&self.genes[entries.clone()], &self.counts[entries])
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a [u32], &'a [u32])> + Clone {
        (0..self.n_cells()).map(move |cell| self.row(cell))
    }

    pub fn slice(self, cells: Range<usize>) -> Self {
        Self { indptr: &self.indptr[cells.start..=cells.end], ..self }
    }

    /// The genes and counts of all rows, one after another.
    pub fn entries(self) -> (&'a [u32], &'a [u32]) {
        let entries = self.indptr[0]..self.indptr[self.n_cells()];
        (&self.genes[entries.clone()], &self.counts[entries])
    }

    /// Consecutive cells, about `n_nonzero` entries at a time.
    pub(crate) fn chunks(self, n_nonzero: usize) -> Vec<Range<usize>> {
        let after = |start: usize| {
            let end = self.indptr.partition_point(|&entry| entry < self.indptr[start] + n_nonzero);
            (start < self.n_cells()).then(|| start..end.clamp(start + 1, self.n_cells()))
        };
        std::iter::successors(after(0), |last| after(last.end)).collect()
    }
}

/// Owned cells x genes counts in compressed sparse row form.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr {
    pub(crate) n_genes: usize,
    pub(crate) indptr: Vec<usize>,
    pub(crate) genes: Vec<u32>,
    pub(crate) counts: Vec<u32>,
}

impl Csr {
    /// From the counts of each cell, which has one for every gene.
    pub fn from_dense<Row: AsRef<[u32]>>(n_genes: usize, cells: impl IntoIterator<Item = Row>) -> Result<Self> {
        let mut matrix = Self::empty(n_genes);
        for cell in cells {
            ensure!(cell.as_ref().len() == n_genes, "every cell needs {n_genes} counts");
            matrix.push_row((0..).zip(cell.as_ref().iter().copied()));
        }
        Rows::new(n_genes, &matrix.indptr, &matrix.genes, &matrix.counts)?;
        Ok(matrix)
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows { n_genes: self.n_genes, indptr: &self.indptr, genes: &self.genes, counts: &self.counts }
    }

    /// The row pointers, gene indices and counts.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<u32>) {
        (self.indptr, self.genes, self.counts)
    }

    pub(crate) fn empty(n_genes: usize) -> Self {
        Self { n_genes, indptr: vec![0], genes: Vec::new(), counts: Vec::new() }
    }

    pub(crate) fn with_capacity(n_genes: usize, n_nonzero: usize) -> Result<Self> {
        let mut matrix =
            Self { genes: memory::zeros(n_nonzero)?, counts: memory::zeros(n_nonzero)?, ..Self::empty(n_genes) };
        matrix.clear();
        Ok(matrix)
    }

    /// With rows of these lengths, whose entries are still to be written.
    pub(crate) fn with_row_lengths(n_genes: usize, lengths: impl Iterator<Item = usize>) -> Result<Self> {
        let mut indptr = vec![0];
        let n_nonzero = lengths.fold(0, |start, length| {
            indptr.push(start + length);
            start + length
        });
        Ok(Self { n_genes, indptr, genes: memory::zeros(n_nonzero)?, counts: memory::zeros(n_nonzero)? })
    }

    /// The genes and counts of each of consecutive chunks of cells, from the first cell on.
    pub(crate) fn entries_mut(&mut self, chunks: &[Range<usize>]) -> Vec<(&mut [u32], &mut [u32])> {
        let (mut genes, mut counts) = (&mut self.genes[..], &mut self.counts[..]);
        let lengths = chunks.iter().map(|cells| self.indptr[cells.end] - self.indptr[cells.start]);
        lengths.filter_map(|length| genes.split_off_mut(..length).zip(counts.split_off_mut(..length))).collect()
    }

    pub(crate) fn clear(&mut self) {
        self.indptr.truncate(1);
        self.genes.clear();
        self.counts.clear();
    }

    /// Appends a cell from (gene, count) pairs in gene order, leaving out the zeros.
    pub(crate) fn push_row(&mut self, entries: impl Iterator<Item = (u32, u32)>) {
        let (start, most) = (self.genes.len(), entries.size_hint().1.unwrap_or(self.n_genes));
        self.genes.resize(start + most, 0);
        self.counts.resize(start + most, 0);
        let (genes, counts) = (&mut self.genes[start..][..most], &mut self.counts[start..][..most]);
        // Writing every entry and keeping some avoids a branch that cannot be predicted.
        let kept = entries.fold(0, |kept, (gene, count)| {
            (genes[kept], counts[kept]) = (gene, count);
            kept + usize::from(count > 0)
        });
        self.genes.truncate(start + kept);
        self.counts.truncate(start + kept);
        self.indptr.push(start + kept);
    }

    /// Appends a row of another matrix.
    pub(crate) fn copy_row(&mut self, (genes, counts): (&[u32], &[u32])) {
        self.genes.extend_from_slice(genes);
        self.counts.extend_from_slice(counts);
        self.indptr.push(self.genes.len());
    }
}

/// Counts that can be read more than once, from the first cell to the last, in blocks of any size.
pub trait RowBlocks: Sync {
    fn read(&self, visit: &mut (dyn FnMut(Rows<'_>) -> Result<()> + Send)) -> Result<()>;
}

impl RowBlocks for Rows<'_> {
    fn read(&self, visit: &mut (dyn FnMut(Rows<'_>) -> Result<()> + Send)) -> Result<()> {
        // Work is cancelled and reported between blocks.
        const CELLS: usize = 4096;
        (0..self.n_cells())
            .step_by(CELLS)
            .try_for_each(|start| visit(self.slice(start..self.n_cells().min(start + CELLS))))
    }
}
