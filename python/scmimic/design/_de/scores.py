"""Scoring p-values against the true genes."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from .._experiment import Row
from .._goal import Breakdown

BREAKDOWNS = {
    "expression": Breakdown("Power by expression", "Mean count at the pilot's depth", "recall"),
    "log2_fold_change": Breakdown("Power by fold change", "Size of the log2 fold change", "recall"),
    "at_recall": Breakdown("Precision against recall", "Recall", "precision"),
}
# A gene counts toward the level that is nearest on a log scale.
_LEVELS = {
    "expression": np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]),
    "log2_fold_change": np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6]),
}
_RECALLS = np.arange(1, 21) / 20


class DeScore:
    """`truth` has `is_de`, `log2_fold_change` and `expression`. Genes that are never expressed are not scored."""

    def __init__(self, truth: pd.DataFrame, fdrs: Sequence[float]) -> None:
        self._fdrs = fdrs
        self._is_scored = ((truth["expression"] > 0) | truth["is_de"]).to_numpy()
        self._is_de = truth["is_de"].to_numpy()[self._is_scored]
        self._level_of = {
            name: np.searchsorted(np.sqrt(levels[1:] * levels[:-1]), truth.loc[truth["is_de"], name].abs())
            for name, levels in _LEVELS.items()
        }

    def __call__(self, p_values: NDArray[np.float64], _: AnnData) -> Iterator[Row]:
        p_values = p_values[self._is_scored]
        q_values = adjusted(p_values)
        area: float = np.nan
        if self._is_de.any():
            precisions, recalls = _curve(np.nan_to_num(p_values, nan=2), self._is_de)
            area = float(precisions @ np.diff(recalls, prepend=0))
            for recall, precision in zip(_RECALLS, precisions[np.searchsorted(recalls, _RECALLS)], strict=True):
                yield {"at_recall": recall, "precision": precision}
        for fdr in self._fdrs:
            is_called = q_values <= fdr
            yield {"fdr": fdr, **accuracy(is_called, self._is_de), "auprc": area, "n_called": is_called.sum()}
            for name, level_of in self._level_of.items():
                n_genes, n_found = np.bincount(level_of), np.bincount(level_of, is_called[self._is_de])
                for at in np.flatnonzero(n_genes):
                    yield {
                        "fdr": fdr,
                        name: _LEVELS[name][at],
                        "recall": n_found[at] / n_genes[at],
                        "n_genes": n_genes[at],
                    }


def adjusted(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """By Benjamini and Hochberg's procedure, among the genes that were tested. The others stay NaN."""
    q_values = p_values.copy()
    if (is_tested := ~np.isnan(p_values)).any():
        q_values[is_tested] = false_discovery_control(p_values[is_tested])
    return q_values


def accuracy(is_called: NDArray[np.bool_], is_de: NDArray[np.bool_]) -> dict[str, float]:
    """As in the paper, precision is 1 when nothing is called."""
    precision = is_de[is_called].mean() if is_called.any() else 1.0
    recall = is_called[is_de].mean() if is_de.any() else np.nan
    true_negative_rate = np.nan if is_de.all() else 1 - is_called[~is_de].mean()
    return {
        "precision": precision,
        "recall": recall,
        "true_negative_rate": true_negative_rate,
        "f1": _harmonic_mean(precision, recall),
        "harmonic_recall_tnr": _harmonic_mean(recall, true_negative_rate),
        "realised_fdr": 1 - precision,
    }


def _harmonic_mean(a: float, b: float) -> float:
    return 2 * a * b / (a + b) if a + b else 0.0


def _curve(p_values: NDArray[np.float64], is_de: NDArray[np.bool_]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Precision and recall at each distinct p-value."""
    ranks = np.unique(p_values, return_inverse=True)[1]
    found = np.bincount(ranks, is_de).cumsum()
    return found / np.bincount(ranks).cumsum(), found / found[-1]
