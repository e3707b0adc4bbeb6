//! How each effect groups some samples, and what that leaves to estimate.

use std::collections::HashMap;

use super::Design;

pub(super) struct Grouping {
    /// For each sample, its position in `terms`.
    pub(super) level_of: Vec<usize>,
    /// The effect's terms that occur.
    pub(super) terms: Vec<usize>,
}

/// One for each effect, from the coarsest to the finest.
pub(super) struct Groupings(pub(super) Vec<Grouping>);

impl Groupings {
    pub(super) fn new(design: &Design<'_>, samples: &[usize]) -> Self {
        let grouping = |effect: &crate::model::Effect| {
            let term_of: Vec<_> =
                samples.iter().map(|&at| effect.term(&design.covariates, &design.samples[at].levels)).collect();
            let mut terms = term_of.clone();
            terms.sort_unstable();
            terms.dedup();
            Grouping {
                level_of: term_of.iter().map(|term| terms.partition_point(|other| other < term)).collect(),
                terms,
            }
        };
        Self(design.effects.iter().map(grouping).collect())
    }

    /// Whether each level of `inner`, a later effect, lies within one level of `outer`.
    pub(super) fn is_nested(&self, inner: usize, outer: usize) -> bool {
        let mut outer_of = HashMap::new();
        let mut pairs = self.0[inner].level_of.iter().zip(&self.0[outer].level_of);
        inner > outer && pairs.all(|(inner, outer)| *outer_of.entry(inner).or_insert(outer) == outer)
    }

    /// The degrees of freedom that an effect adds to a mean and some other effects.
    pub(super) fn degrees_beyond(&self, effect: usize, others: &[usize]) -> usize {
        self.rank(&[others, &[effect]].concat()).saturating_sub(self.rank(others))
    }

    /// Of the design matrix. The largest grouping is projected out first, which leaves few columns.
    fn rank(&self, effects: &[usize]) -> usize {
        let Some(&largest) = effects.iter().max_by_key(|&&effect| self.0[effect].terms.len()) else { return 1 };
        let groups = &self.0[largest];
        let mut first_of_group = vec![0; groups.terms.len()];
        groups.level_of.iter().enumerate().rev().for_each(|(sample, &group)| first_of_group[group] = sample);
        // Gaussian elimination on the differences from each group's first sample.
        let mut pivots: Vec<(usize, Vec<f64>)> = Vec::new();
        for other in effects.iter().filter(|&&effect| effect != largest).map(|&effect| &self.0[effect]) {
            for level in 0..other.terms.len() {
                let indicator = |sample: usize| f64::from(u8::from(other.level_of[sample] == level));
                let mut column: Vec<f64> = groups
                    .level_of
                    .iter()
                    .enumerate()
                    .map(|(sample, &group)| indicator(sample) - indicator(first_of_group[group]))
                    .collect();
                for (row, pivot) in &pivots {
                    let multiple = column[*row] / pivot[*row];
                    if multiple != 0.0 {
                        column.iter_mut().zip(pivot).for_each(|(value, pivot)| *value -= multiple * pivot);
                    }
                }
                let row = (0..column.len()).max_by(|&a, &b| column[a].abs().total_cmp(&column[b].abs()));
                pivots.extend(row.filter(|&row| column[row].abs() > 1e-9).map(|row| (row, column)));
            }
        }
        groups.terms.len() + pivots.len()
    }
}
