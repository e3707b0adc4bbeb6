//! Checks of what Cell Ranger reported for the pilot, with which studies turn reads into UMIs.

use super::Parameters;
use crate::error::ensure;
use crate::{FitOptions, Result};

impl FitOptions {
    pub(crate) fn validate_sequencing(&self) -> Result<()> {
        ensure!(
            self.reads_per_cell.is_some() == self.saturation.is_some(),
            "give both reads_per_cell and saturation: together they tell how many molecules the pilot's cells had"
        );
        let Some((reads, saturation)) = self.reads_per_cell.zip(self.saturation) else { return Ok(()) };
        ensure!(reads > 0.0 && reads.is_finite(), "reads_per_cell must be a positive number, not {reads:?}");
        ensure!(
            (0.001..=0.9999).contains(&saturation),
            "saturation must be a share from 0.001 to 0.9999, such as 0.65 for 65%, not {saturation:?}"
        );
        Ok(())
    }
}

impl Parameters {
    pub(super) fn validate_sequencing(&self) -> Result<()> {
        let Some((reads, saturation)) = self.options.reads_per_cell.zip(self.options.saturation) else { return Ok(()) };
        let needed = self.library_size / (1.0 - saturation);
        // The margin is for figures that were rounded, and for small cells that were filtered out.
        ensure!(
            needed > 0.0 && needed <= 1.25 * reads,
            "the pilot has {:.0} counts a cell, which at a saturation of {saturation:?} take at least {needed:.0} reads, \
             but reads_per_cell is {reads:?}; give the mean reads per cell of the run",
            self.library_size
        );
        Ok(())
    }
}
