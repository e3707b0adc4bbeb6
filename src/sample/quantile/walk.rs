//! Small counts: subtract the masses of 0, 1, 2, ... from a gene's probability until it is used up.

use multiversion::multiversion;

use super::shapes::spared_tails;
use super::{Candidates, grow};
use crate::math::lanes::{self, LANES, flagged_positions};

/// Single precision loses about a millionth of P(X > 0) on the way, so tails much smaller than it are left unfinished.
const SMALLEST_TAIL: f32 = 1e-3;

/// The state of each gene whose count is not yet known. All have reached the same count k.
#[derive(Default)]
pub(super) struct Walk {
    len: usize,
    /// Its position among the candidates.
    slot: Vec<u32>,
    /// Its probability less P(X <= k). The count exceeds k while this is positive.
    left: Vec<f32>,
    /// P(X = k). The next mass is this times (rate + ratio · k) / (k + 1).
    mass: Vec<f32>,
    rate: Vec<f32>,
    ratio: Vec<f32>,
    log_zero: Vec<f32>,
    steps: Vec<u32>,
    goes_on: Vec<u8>,
    kept: Vec<u32>,
}

impl Walk {
    pub(super) fn start(&mut self, candidates: &mut Candidates, len: usize, log_scale: f32) {
        let padded = len.next_multiple_of(LANES);
        self.len = len;
        [&mut self.left, &mut self.mass, &mut self.rate, &mut self.ratio, &mut self.log_zero]
            .into_iter()
            .for_each(|column| grow(column, padded));
        [&mut self.slot, &mut self.steps, &mut self.kept].into_iter().for_each(|column| grow(column, padded));
        grow(&mut self.goes_on, padded);
        let Candidates { score, mu, dispersion, keep } = candidates;
        // The columns hold other values on the way to the state at a count of zero.
        let (below, above, log_zero) =
            (&mut self.left[..padded], &mut self.mass[..padded], &mut self.log_zero[..padded]);
        to_tails(score, keep, below, above);
        to_rates(&mut mu[..padded], log_scale, dispersion, keep, &mut self.rate, &mut self.ratio);
        to_log_zeros(mu, dispersion, log_zero);
        subtract_zero(log_zero, below, above);
    }

    /// Walks from count `from` to `to`, records how far each gene came, and drops those that are done.
    pub(super) fn advance(&mut self, from: u32, to: u32, counts: &mut [u32]) {
        let padded = self.len.next_multiple_of(LANES);
        let is_first = from == 0;
        // In the first round the slots are 0, 1, 2, ..., so nothing need be scattered.
        let steps = if is_first { &mut *counts } else { &mut self.steps[..] };
        take_steps(
            from,
            to,
            &mut self.left[..padded],
            &mut self.mass,
            &self.rate,
            &self.ratio,
            steps,
            &mut self.goes_on,
        );
        if !is_first {
            self.slot[..self.len].iter().zip(&self.steps).for_each(|(&slot, &count)| counts[slot as usize] = count);
        }
        self.goes_on[self.len..padded].fill(0);
        self.len = flagged_positions(&self.goes_on[..padded], &mut self.kept);
        let (left, mass) = (&mut self.left[..padded], &mut self.mass[..padded]);
        let (rate, ratio, slot) = (&mut self.rate[..padded], &mut self.ratio[..padded], &mut self.slot[..padded]);
        for (to, &from) in (0..padded).zip(&self.kept[..self.len]) {
            let at = from as usize;
            (left[to], mass[to], rate[to], ratio[to]) = (left[at], mass[at], rate[at], ratio[at]);
            slot[to] = if is_first { from } else { slot[at] };
        }
    }

    pub(super) fn unfinished(&self) -> &[u32] {
        &self.slot[..self.len]
    }
}

#[multiversion(targets = "simd")]
fn to_tails(scores: &[f32], keep: &[f32], below: &mut [f32], above: &mut [f32]) {
    above.iter_mut().zip(scores).for_each(|(outer, &score)| *outer = lanes::outer_tail(score));
    for (((&score, &keep), below), above) in scores.iter().zip(keep).zip(below).zip(above) {
        (*below, *above) = spared_tails(score, *above, keep);
    }
}

#[multiversion(targets = "simd")]
fn to_rates(mu: &mut [f32], log_scale: f32, dispersion: &[f32], keep: &[f32], rate: &mut [f32], ratio: &mut [f32]) {
    mu.iter_mut().for_each(|mu| *mu = lanes::exp(lanes::at_most(lanes::at_least(*mu + log_scale, -50.0), 30.0)));
    for ((((mu, dispersion), keep), rate), ratio) in mu.iter_mut().zip(dispersion).zip(keep).zip(rate).zip(ratio) {
        *mu /= keep;
        *rate = *mu / (1.0 + *mu * dispersion);
        *ratio = *rate * dispersion;
    }
}

#[multiversion(targets = "simd")]
fn to_log_zeros(mu: &[f32], dispersion: &[f32], log_zeros: &mut [f32]) {
    for ((log_zero, mu), dispersion) in log_zeros.iter_mut().zip(mu).zip(dispersion) {
        *log_zero = -mu * lanes::ln_1p_ratio(mu * dispersion);
    }
}

/// Takes the two tails in `left` and `mass`, and leaves the state at a count of zero there.
#[multiversion(targets = "simd")]
fn subtract_zero(log_zeros: &[f32], left: &mut [f32], mass: &mut [f32]) {
    for ((&log_zero, left), mass) in log_zeros.iter().zip(left).zip(mass) {
        let (below, above) = (*left, *mass);
        let (zero, minus_positive) = lanes::exp_and_expm1(log_zero);
        // Where P(0) underflows, the whole walk has no mass to speak of.
        *mass = if log_zero > -80.0 { zero } else { 0.0 };
        *left = if below < 0.5 { below - zero } else { -minus_positive - above };
        *left = if above < -SMALLEST_TAIL * minus_positive { f32::MAX } else { *left };
    }
}

#[multiversion(targets = "simd")]
#[expect(clippy::too_many_arguments, reason = "separate slices tell the compiler that they do not overlap")]
fn take_steps(
    from: u32,
    to: u32,
    left: &mut [f32],
    mass: &mut [f32],
    rate: &[f32],
    ratio: &[f32],
    counts: &mut [u32],
    goes_on: &mut [u8],
) {
    /// 1 / (k + 1) and k / (k + 1).
    static WEIGHTS: [(f32, f32); 64] = {
        let mut weights = [(0.0, 0.0); 64];
        let mut k = 0;
        while k < 64 {
            weights[k] = (1.0 / (k + 1) as f32, k as f32 / (k + 1) as f32);
            k += 1;
        }
        weights
    };
    let state = left.as_chunks_mut::<LANES>().0.iter_mut().zip(mass.as_chunks_mut::<LANES>().0);
    let parameters = rate.as_chunks::<LANES>().0.iter().zip(ratio.as_chunks::<LANES>().0);
    for (((left, mass), (rate, ratio)), counts) in state.zip(parameters).zip(counts.as_chunks_mut::<LANES>().0) {
        let (mut now_left, mut now_mass, mut count) = (*left, *mass, [from; LANES]);
        for &(of_rate, of_ratio) in &WEIGHTS[from as usize..to as usize] {
            for lane in 0..LANES {
                count[lane] += u32::from(now_left[lane] > 0.0);
                now_mass[lane] *= rate[lane] * of_rate + ratio[lane] * of_ratio;
                now_left[lane] -= now_mass[lane];
            }
        }
        (*left, *mass, *counts) = (now_left, now_mass, count);
    }
    goes_on.iter_mut().zip(left).for_each(|(goes_on, left)| *goes_on = u8::from(*left > 0.0));
}
