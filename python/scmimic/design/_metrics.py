"""The scores of each study. The command line lists them, so nothing heavy is imported here."""

import math
from typing import NamedTuple

_SHARE, _AGREEMENT, _NUMBER = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf)


class Metric(NamedTuple):
    label: str
    # Confidence intervals are cut at these.
    bounds: tuple[float, float] = (-math.inf, math.inf)
    lower_is_better: bool = False
    is_plotted: bool = True
    # A key whose value is drawn as a line, such as the nominal FDR beside the realised one.
    reference: str | None = None

    @property
    def sign(self) -> int:
        """A score times this is its merit, which is higher for better."""
        return -1 if self.lower_is_better else 1

    def ensure_reachable(self, target: float) -> None:
        low, high = self.bounds
        if not math.isfinite(target):
            raise ValueError(f"target must be a finite number, not {target}")
        if not low <= target <= high:
            hint = f"; for {target:g}%, give {target / 100:g}" if high == 1 < target <= 100 else ""
            raise ValueError(f"{self.label} lies from {low:g} to {high:g}, so target cannot be {target:g}{hint}")


# The first score of a study is the one that its answers go by.
_CALLS = {"f1": Metric("F1", _SHARE), "precision": Metric("precision", _SHARE), "recall": Metric("recall", _SHARE)}
RARE_CELLS = {
    **_CALLS,
    "auprc": Metric("AUPRC", _SHARE),
    "n_rare": Metric("rare cells captured", _NUMBER, is_plotted=False),
}
DE = {
    **_CALLS,
    "true_negative_rate": Metric("true negative rate", _SHARE),
    # The F2 of the scDesign paper, which is not the usual F2.
    "harmonic_recall_tnr": Metric("harmonic mean of recall and TNR", _SHARE, is_plotted=False),
    "realised_fdr": Metric("realised FDR", _SHARE, lower_is_better=True, reference="fdr"),
    "auprc": RARE_CELLS["auprc"],
    "n_called": Metric("genes called", _NUMBER, is_plotted=False),
}
CLUSTERING = {
    "ari": Metric("ARI", _AGREEMENT),
    "ami": Metric("AMI", _AGREEMENT),
    "n_clusters": Metric("clusters found", _NUMBER, is_plotted=False),
    "silhouette": Metric("silhouette", _AGREEMENT),
}
ZEROS = {
    **CLUSTERING,
    **{name: metric._replace(label=f"DE {metric.label}") for name, metric in _CALLS.items()},
    "zero_share": Metric("share of zeros", _SHARE, lower_is_better=True),
}
# By the names that `budget` has for its goals.
OF_GOAL = {"clustering": CLUSTERING, "rare_cells": RARE_CELLS, "de": DE}
