//! Newton's method with a bracket, so that it always ends.

const MAX_STEPS: usize = 100;

/// Where a function that falls through zero crosses it, or the bound nearest to the crossing.
///
/// `function` gives its value and slope. The variable is a logarithm, so a step of two is long.
/// The second result is false if the steps ran out first.
pub(crate) fn falling_root(
    mut function: impl FnMut(f64) -> (f64, f64),
    start: f64,
    (min, max): (f64, f64),
    tolerance: f64,
) -> (f64, bool) {
    let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
    let mut x = start.max(min).min(max);
    let mut last_step = f64::INFINITY;
    for _ in 0..MAX_STEPS {
        let (value, slope) = function(x);
        let direction = if value > 0.0 { 1.0 } else { -1.0 };
        (low, high) = if value > 0.0 { (x, high) } else { (low, x) };
        let newton = if slope < 0.0 { (value / slope).abs().min(2.0) } else { 2.0 };
        let mut next = x + direction * newton;
        let stalls = newton > 0.5 * last_step && (high - low).is_finite();
        if newton > tolerance && (stalls || next <= low || next >= high) {
            next = 0.5 * (low + high);
        }
        next = next.max(min).min(max);
        last_step = (next - x).abs();
        x = next;
        if last_step <= tolerance {
            return (x, true);
        }
    }
    (x, false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_root_where_plain_newton_diverges() {
        let function = |x: f64| (-(10.0 * (x - 3.0)).atan(), -10.0 / (1.0 + 100.0 * (x - 3.0).powi(2)));
        let (root, converged) = falling_root(function, -9.0, (-20.0, 20.0), 1e-10);
        assert!(converged && (root - 3.0).abs() < 1e-9);
    }

    #[test]
    fn stops_at_the_bound_nearest_to_a_root_outside() {
        assert_eq!(falling_root(|x| (50.0 - x, -1.0), 0.0, (-5.0, 5.0), 1e-10), (5.0, true));
        assert_eq!(falling_root(|_| (-1.0, 0.0), 0.0, (-5.0, 5.0), 1e-10), (-5.0, true));
    }
}
