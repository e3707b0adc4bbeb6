//! A multinomial draw at the speed of SIMD.
//!
//! Independent Poisson counts are multinomial given their sum. They aim a little short of the total, and the
//! few counts that are missing are then placed one by one.

use multiversion::multiversion;
use rand::RngExt;

use crate::counts::MAX_COUNT;
use crate::math::lanes::{self, LANES};
use crate::random::{Stream, WideStream};

/// The values whose columns fit the fastest cache together.
const CHUNK: usize = 64 * LANES;
/// The values that are summed, or walked, together.
const RUN: usize = 4 * LANES;
/// From this mean on, a count comes from the expansion of the quantile.
const LARGE: f32 = 8.0;

/// Splits `total` in proportion to the levels, or stops at a count that is too large to store.
pub(super) fn fill_multinomial(levels: &[f32], total: u64, stream: &mut Stream, counts: &mut [u32]) {
    let sums: Vec<f64> = levels.chunks(RUN).map(sum).collect();
    let sum: f64 = sums.iter().sum();
    let mut margin = 3.0 * (total as f64).sqrt();
    let missing = loop {
        if margin >= total as f64 {
            counts.fill(0);
            break total;
        }
        let (mut noise, mut uniforms) = (WideStream::new(stream), [0.0; CHUNK]);
        let mut drawn = 0;
        for (levels, counts) in levels.chunks(CHUNK).zip(counts.chunks_mut(CHUNK)) {
            noise.fill_uniform(&mut uniforms);
            let (sum, largest) = fill_poisson(levels, (total as f64 - margin) / sum, &uniforms, counts);
            if largest > MAX_COUNT {
                return;
            }
            drawn += sum;
        }
        if let Some(missing) = total.checked_sub(drawn) {
            break missing;
        }
        margin *= 2.0;
    };

    let mut targets: Vec<f64> = (0..missing).map(|_| sum * stream.random::<f64>()).collect();
    targets.sort_unstable_by_key(|target| target.to_bits());
    let (mut run, mut before) = (0, 0.0);
    for target in targets {
        while run + 1 < sums.len() && before + sums[run] <= target {
            before += sums[run];
            run += 1;
        }
        // The last positive level of the run also takes what rounding leaves beyond it.
        let (mut chosen, mut reached) = (RUN * run, before);
        for (position, &level) in levels.iter().enumerate().skip(chosen).take(RUN) {
            chosen = if level > 0.0 { position } else { chosen };
            reached += f64::from(level);
            if reached > target {
                break;
            }
        }
        counts[chosen] = counts[chosen].saturating_add(1);
    }
}

#[multiversion(targets = "simd")]
pub(super) fn sum(levels: &[f32]) -> f64 {
    lanes::sum_of(levels, |level| level)
}

/// The Poisson quantiles of up to a chunk of means, each a level times `scale`. Returns their sum and the largest.
#[multiversion(targets = "simd")]
fn fill_poisson(levels: &[f32], scale: f64, uniforms: &[f32; CHUNK], counts: &mut [u32]) -> (u64, u32) {
    let [mut means, mut large, mut small] = [[0.0_f32; CHUNK]; 3];
    means.iter_mut().zip(levels).for_each(|(mean, &level)| *mean = (f64::from(level) * scale) as f32);
    for ((large, means), uniforms) in large.chunks_mut(RUN).zip(means.chunks(RUN)).zip(uniforms.chunks(RUN)) {
        if means.iter().fold(false, |any, &mean| any | (mean >= LARGE)) {
            large.iter_mut().zip(uniforms).for_each(|(score, &u)| *score = lanes::normal_score(1.0 - u, u));
            large.iter_mut().zip(means).for_each(|(value, &mean)| *value = expanded_quantile(mean, *value));
        }
    }
    walk(&means, uniforms, &mut small);
    for (((count, &mean), &large), &small) in counts.iter_mut().zip(&means).zip(&large).zip(&small) {
        *count = whole_part(if mean < LARGE { small } else { large });
    }
    (counts.iter().map(|&count| u64::from(count)).sum(), counts.iter().fold(0, |most, &count| count.max(most)))
}

/// Its whole part is the count at a normal score: the Cornish-Fisher expansion of the incomplete gamma function.
#[inline(always)]
fn expanded_quantile(mean: f32, score: f32) -> f32 {
    let (sd, square) = (lanes::at_least(mean, LARGE).sqrt(), score * score);
    let terms = [
        lanes::polynomial(square, [1.0 / 3.0, 1.0 / 6.0]),
        score * lanes::polynomial(square, [-1.0 / 36.0, -1.0 / 72.0]),
        lanes::polynomial(square, [-8.0 / 405.0, 7.0 / 810.0, 1.0 / 270.0]),
    ];
    mean + (sd * score + lanes::polynomial(1.0 / sd, terms))
}

/// For the small means: how many of P(X > 0), P(X > 1), ... exceed the uniform.
#[inline(always)]
fn walk(means: &[f32; CHUNK], uniforms: &[f32; CHUNK], counts: &mut [f32; CHUNK]) {
    let [mut left, mut mass] = [[0.0_f32; CHUNK]; 2];
    for (((left, mass), &mean), &uniform) in left.iter_mut().zip(&mut mass).zip(means).zip(uniforms) {
        let (zero, minus_positive) = lanes::exp_and_expm1(-mean);
        (*left, *mass) = if mean < LARGE { (-minus_positive - uniform, zero) } else { (0.0, 0.0) };
    }
    let state = left.as_chunks_mut::<RUN>().0.iter_mut().zip(mass.as_chunks_mut::<RUN>().0);
    for (((left, mass), means), counts) in state.zip(means.as_chunks::<RUN>().0).zip(counts.as_chunks_mut::<RUN>().0) {
        for weights in RECIPROCALS.as_chunks::<2>().0 {
            let mut any_mass = 0;
            for (((left, mass), mean), count) in left.iter_mut().zip(&mut *mass).zip(means).zip(&mut *counts) {
                for weight in weights {
                    // Rounding may leave more than all later masses add up to, so a vanishing mass ends the walk.
                    let step = f32::from(u8::from(lanes::at_most(*left, *mass - 1e-8) > 0.0));
                    *count += step;
                    *mass *= step * (mean * weight);
                    *left -= *mass;
                }
                any_mass |= mass.to_bits();
            }
            if any_mass == 0 {
                break;
            }
        }
    }
}

/// As `as u32` gives it, but that does not become SIMD.
#[inline(always)]
fn whole_part(value: f32) -> u32 {
    let bits = lanes::at_most(lanes::at_least(value, 0.5), 4e9).to_bits();
    (bits << 8 | 1 << 31).unbounded_shr(158 - (bits >> 23))
}

/// 1 / k, for as many steps as a small mean can take.
static RECIPROCALS: [f32; 32] = {
    let mut reciprocals = [0.0; 32];
    let mut k = 0;
    while k < 32 {
        reciprocals[k] = 1.0 / (k + 1) as f32;
        k += 1;
    }
    reciprocals
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Marginal;
    use crate::random::Streams;

    #[test]
    fn counts_are_the_exact_quantiles_at_a_nearby_probability() {
        let mut uniforms: [f32; CHUNK] = std::array::from_fn(|at| (at as f32 + 0.5) / CHUNK as f32);
        (uniforms[0], uniforms[CHUNK - 1]) = (6e-8, 1.0 - 6e-8);
        for mean in (-120..120).map(|step| (step as f32 / 10.0).exp()).chain([0.0, 7.999, 8.0]) {
            let (exact, mut counts) = (Marginal::poisson(mean.into()), [0; CHUNK]);
            fill_poisson(&[mean; CHUNK], 1.0, &uniforms, &mut counts);
            for (&count, probability) in counts.iter().zip(uniforms.map(|tail| 1.0 - f64::from(tail))) {
                let below = count.checked_sub(1).map_or(0.0, |count| exact.cdf(count));
                assert!(below - 1e-4 < probability && probability < exact.cdf(count) + 1e-4, "{mean} {probability}");
            }
            assert!(counts[0] <= exact.quantile(1.0 - 1e-10) + 1, "{mean}");
        }
    }

    #[test]
    fn the_split_is_multinomial() {
        let levels: Vec<f32> = (0..3_000).map(|at| (at % 7 * (at % 5)) as f32).collect();
        let (sum, n_positive) = (sum(&levels), levels.iter().filter(|&&level| level > 0.0).count() as f64);
        // With the smallest total every count is placed on its own.
        for (total, repeats) in [(8, 4_000), (10_000, 1), (100_000_000, 1)] {
            let (mut counts, mut all) = (vec![9; levels.len()], vec![0; levels.len()]);
            for repeat in 0..repeats {
                fill_multinomial(&levels, total, &mut Streams::new(total, "test").stream(repeat), &mut counts);
                assert_eq!(counts.iter().map(|&count| u64::from(count)).sum::<u64>(), total);
                all.iter_mut().zip(&counts).for_each(|(sum, count)| *sum += count);
            }
            let pearson = |(&level, &count): (&f32, &u32)| {
                let expected = (total * repeats) as f64 * f64::from(level) / sum;
                (f64::from(count) - expected).powi(2) / expected.max(1e-30)
            };
            let statistic: f64 = levels.iter().zip(&all).map(pearson).sum();
            assert!((statistic - n_positive).abs() < 4.5 * (2.0 * n_positive).sqrt(), "{total}: {statistic}");
        }
    }
}
