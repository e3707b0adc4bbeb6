//! The order in which counts are masked. It depends on the seed and not on the share.

use multiversion::multiversion;
use rand::Rng;

use crate::math::lanes;
use crate::random::Streams;

#[derive(Clone, Copy)]
pub(super) enum Order<'a> {
    Random,
    /// And at random among equal counts.
    ByCount,
    /// At random, but so that a gene with steepness c has the chance exp(-λc) of coming before the key of λ.
    Weighted(&'a [f32]),
}

/// Every key is below `u64::MAX`. Two of a hundred million can be equal, and then stay or go together.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a> {
    salts: [u32; 2],
    order: Order<'a>,
}

impl<'a> Keys<'a> {
    pub(super) fn new(streams: Streams, order: Order<'a>) -> Self {
        Self { salts: bytemuck::cast(streams.stream(0).next_u64()), order }
    }

    /// Replaces `keys` with those of a cell's entries.
    pub(super) fn of_row(self, cell: usize, (genes, counts): (&[u32], &[u32]), keys: &mut Vec<u64>) {
        keys.resize(genes.len(), 0);
        fill(self, cell, genes, counts, keys);
    }

    /// The key of one entry in [`Order::ByCount`].
    #[inline(always)]
    pub(super) fn by_count(self, cell: usize, gene: u32, count: u32) -> u64 {
        u64::from(count) << 32 | u64::from(self.bits(cell, gene))
    }

    #[inline(always)]
    fn bits(self, cell: usize, gene: u32) -> u32 {
        mixed(mixed(cell as u32 ^ self.salts[0]).wrapping_add(gene.wrapping_mul(0x9e37_79b9) ^ self.salts[1]))
    }
}

/// MurmurHash3's finaliser, whose 32-bit products suit SIMD.
#[inline(always)]
fn mixed(mut bits: u32) -> u32 {
    bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}

#[multiversion(targets = "simd")]
fn fill(of: Keys<'_>, cell: usize, genes: &[u32], counts: &[u32], keys: &mut [u64]) {
    let entries = genes.iter().zip(counts);
    match of.order {
        Order::Random => keys.iter_mut().zip(genes).for_each(|(key, &gene)| *key = of.bits(cell, gene).into()),
        Order::ByCount => {
            keys.iter_mut().zip(entries).for_each(|(key, (&gene, &count))| *key = of.by_count(cell, gene, count));
        }
        Order::Weighted(steepness) => {
            // Looked up in a loop of its own, so that the next becomes SIMD.
            keys.iter_mut().zip(genes).for_each(|(key, &gene)| *key = steepness[gene as usize].to_bits().into());
            for (key, &gene) in keys.iter_mut().zip(genes) {
                let bits = of.bits(cell, gene);
                let uniform = ((bits >> 1) as i32 as f32 + 0.5) / (1_u32 << 31) as f32;
                let lambda = lanes::ln(uniform).abs() / f32::from_bits(*key as u32);
                *key = u64::from(i32::MAX as u32 - lambda.to_bits()) << 32 | u64::from(bits);
            }
        }
    }
}
