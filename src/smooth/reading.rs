//! Reading a model's curves.

use super::{Curve, Point, Smooth};
use crate::error::ensure;
use crate::model::{Effect, Parameters};
use crate::{Error, Matrix, Result, memory};

impl Parameters {
    /// The effect of position, if there is one.
    pub fn smooth(&self) -> Option<(&Effect, &Smooth)> {
        self.effects.iter().find_map(|effect| Some((effect, effect.smooth.as_ref()?)))
    }

    pub(crate) fn required_smooth(&self) -> Result<(&Effect, &Smooth)> {
        self.smooth()
            .ok_or_else(|| Error::Invalid("the model has no positions; fit it with pseudotime or spatial".into()))
    }

    /// Fails unless the point in a row of a table lies in the fitted range of its part.
    pub(crate) fn ensure_in_range(&self, row: usize, part: usize, point: Point) -> Result<()> {
        let (effect, smooth) = self.required_smooth()?;
        let range = &smooth.ranges[part];
        let show = |[x, y]: Point| if range.widths()[1] > 0.0 { format!("({x}, {y})") } else { x.to_string() };
        let of_part = |&at: &usize| format!(" in {} {:?}", self.covariates[at].name, self.covariates[at].levels[part]);
        ensure!(
            range.admits(point),
            "the {} position in row {row} is {}, outside the fitted range from {} to {}{}; leave such cells out",
            effect.name,
            show(point),
            show(range.low),
            show(range.high),
            effect.covariates.first().map_or(String::new(), of_part)
        );
        Ok(())
    }

    /// Places x genes: the mean count in a cell of a type, in a part, at a point, before the effects of other labels.
    ///
    /// The cell has size one if `relative`, and otherwise the mean size of the cells there.
    pub fn curves(&self, places: &[(usize, usize, Point)], genes: &[usize], relative: bool) -> Result<Matrix> {
        let (effect, smooth) = self.required_smooth()?;
        self.ensure_genes(genes)?;
        let what = format!("the curves of {} genes at {} positions", genes.len(), places.len());
        memory::ensure_room(8.0 * genes.len() as f64 * places.len() as f64, &what, "name fewer genes")?;
        let place = |(row, &(cell_type, part, point)): (usize, &(usize, usize, Point))| {
            ensure!(cell_type < self.cell_types.len() && part < smooth.ranges.len(), "row {row} has an unknown label");
            self.ensure_in_range(row, part, point)?;
            let (patch, first) = smooth.cell_types[cell_type].patch(part);
            Ok((patch.stencil(point), first, if relative { 1.0 } else { patch.size(point) }))
        };
        let splines = places.iter().enumerate().map(place).collect::<Result<Vec<_>>>()?;
        let of_parts: Vec<_> = self.effects.iter().filter(|other| other.is_level_of(effect)).collect();
        Ok(Matrix::from_fn(places.len(), genes.len(), |row, gene| {
            let ((cell_type, part, _), (stencil, first, size)) = (places[row], &splines[row]);
            self.cell_types[cell_type].position(genes[gene]).map_or(0.0, |at| {
                let curve =
                    stencil.iter().map(|&(term, weight)| weight * effect.coefficients[cell_type].get(at, first + term));
                let levels = of_parts.iter().map(|other| other.coefficients[cell_type].get(at, part));
                self.cell_types[cell_type].genes[at].marginal.mean() as f32
                    * size
                    * curve.chain(levels).sum::<f32>().exp()
            })
        }))
    }

    /// For every gene, in one cell type or added up over all.
    pub fn curve_tests(&self, cell_type: Option<&str>) -> Result<Vec<Curve>> {
        let (_, smooth) = self.required_smooth()?;
        let chosen = cell_type.map(|name| self.cell_type_index(name)).transpose()?;
        let mut curves = vec![Curve::default(); self.genes.len()];
        for index in (0..self.cell_types.len()).filter(|&index| chosen.is_none_or(|chosen| chosen == index)) {
            for (gene, &curve) in self.cell_types[index].genes.iter().zip(&smooth.cell_types[index].curves) {
                curves[gene.index as usize].add(curve);
            }
        }
        Ok(curves)
    }
}

impl Effect {
    /// Whether this is how the parts of a smooth effect differ as a whole.
    pub(crate) fn is_level_of(&self, smooth: &Self) -> bool {
        self.smooth.is_none() && !self.covariates.is_empty() && self.covariates == smooth.covariates
    }
}
