//! Making planted fold changes leave the library size as it was.
//!
//! Changes are natural logarithms, and a gene's weight is its share of the library.

use rand::RngExt;

use crate::random::Stream;

/// A shift of the library size that no experiment would notice.
const NEGLIGIBLE: f64 = 0.005;
/// Drawn genes are drawn again while balancing would scale their changes by more than this.
pub(super) const SLIGHT: f64 = 1.2;
/// Beyond this, the changes would no longer be those that were asked for.
pub(super) const MAX_DISTORTION: f64 = 1.5;
/// No search goes beyond this factor.
const WIDEST: f64 = 10.0;

/// The relative change of the library size.
pub(super) fn shift(changes: impl Iterator<Item = f64>, weights: &[f64]) -> f64 {
    changes.zip(weights).map(|(change, weight)| weight * change.exp_m1()).sum()
}

/// Lets pairs of genes trade directions while that brings the cell types nearer to balance.
///
/// This keeps the size of every change and the number that go up, so little is left for [`factor`].
pub(super) fn exchange_directions(changes: &mut [f64], weights_by_type: &[Vec<f64>], stream: &mut Stream) {
    let mut shifts: Vec<f64> = weights_by_type.iter().map(|weights| shift(changes.iter().copied(), weights)).collect();
    let mut proposed = shifts.clone();
    let squares = |shifts: &[f64]| shifts.iter().map(|shift| shift * shift).sum::<f64>();
    for _ in 0..20 * changes.len() {
        if shifts.iter().all(|shift| shift.abs() < 0.1 * NEGLIGIBLE) {
            return;
        }
        let pair = [(); 2].map(|()| stream.random_range(0..changes.len()));
        if changes[pair[0]] * changes[pair[1]] >= 0.0 {
            continue;
        }
        let gains = pair.map(|gene| -2.0 * changes[gene].sinh());
        for ((proposed, shift), weights) in proposed.iter_mut().zip(&shifts).zip(weights_by_type) {
            *proposed = shift + gains[0] * weights[pair[0]] + gains[1] * weights[pair[1]];
        }
        // Trades that gain little are skipped, or all well-expressed genes would end up going down.
        if squares(&proposed) < 0.98 * squares(&shifts) {
            pair.into_iter().for_each(|gene| changes[gene] = -changes[gene]);
            shifts.copy_from_slice(&proposed);
        }
    }
}

/// A change that goes up is multiplied by the factor, and one that goes down divided by it.
pub(super) fn scaled(change: f64, factor: f64) -> f64 {
    if change > 0.0 { change * factor } else { change / factor }
}

/// The factor that balances the changes, or infinity if none does.
///
/// Changes that the user chose are left alone if their shift is negligible.
pub(super) fn factor(changes: &[f64], weights: &[f64], are_drawn: bool) -> f64 {
    let shift_at = |factor: f64| shift(changes.iter().map(|&change| scaled(change, factor)), weights);
    let (mut low, mut high) = (WIDEST.recip(), WIDEST);
    let is_reachable = shift_at(low) < 0.0 && shift_at(high) > 0.0;
    for _ in 0..32 {
        let middle = (low * high).sqrt();
        if shift_at(middle) < 0.0 { low = middle } else { high = middle }
    }
    let is_slight = is_reachable && distortion(low) < SLIGHT;
    match is_reachable {
        _ if shift_at(1.0).abs() <= NEGLIGIBLE && !(are_drawn && is_slight) => 1.0,
        true => low,
        false => f64::INFINITY,
    }
}

pub(super) fn distortion(factor: f64) -> f64 {
    factor.max(factor.recip())
}
