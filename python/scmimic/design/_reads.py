"""Reads are not UMIs: R usable reads of M molecules see M (1 - exp(-R / M)) of them."""

import math
from dataclasses import dataclass

from scipy.optimize import brentq

from .._model import Model


@dataclass(frozen=True)
class Saturation:
    """The pilot's curve. A `depth` is in units of the pilot's UMIs, and a `size` in units of its mean cell."""

    reads_per_cell: float
    reads_per_molecule: float

    @classmethod
    def of(cls, model: Model) -> "Saturation | None":
        """None unless the fit was told the pilot's reads per cell and saturation."""
        if (saturation := model.options.get("saturation")) is None:
            return None
        # Saturation is the share of usable reads that repeat a molecule.
        rate = brentq(lambda rate: 1 + math.expm1(-rate) / rate - saturation, saturation, 2 / (1 - saturation))
        return cls(model.options["reads_per_cell"], rate)

    @property
    def most_depth(self) -> float:
        """With every molecule seen."""
        return -1 / math.expm1(-self.reads_per_molecule)

    def depth(self, reads_per_cell: float, size: float = 1.0) -> float:
        return -self.most_depth * math.expm1(-self.reads_per_molecule * reads_per_cell / self.reads_per_cell / size)

    def reads(self, depth: float, size: float = 1.0) -> float:
        """The reads per cell that reach a depth."""
        return -math.log1p(-depth / self.most_depth) * size * self.reads_per_cell / self.reads_per_molecule
