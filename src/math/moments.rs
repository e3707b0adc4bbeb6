//! Summaries of a sample.

/// The mean of one value or more, and the sum of squared deviations from it.
pub(crate) fn mean_and_deviations(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let mean = values.clone().sum::<f64>() / values.len() as f64;
    (mean, values.map(|value| (value - mean).powi(2)).sum())
}

/// A single value has a standard deviation of zero.
pub(crate) fn mean_and_sd(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let (degrees, (mean, deviations)) = (values.len().max(2) - 1, mean_and_deviations(values));
    (mean, (deviations / degrees as f64).sqrt())
}

/// Of an even number of values, the upper of the middle two.
pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
